"""Signed requests, and answers in AWS's binary event stream."""

import json
import re
from collections.abc import Iterator
from typing import Any

from botocore.eventstream import EventStreamBuffer, ParserError

from hermes import ProviderError
from hermes_providers.clouds.bedrock.signing import Signer
from hermes_providers.wires.encoding import Content, encode
from hermes_providers.wires.frames import Frame, Framer
from hermes_providers.wires.incoming import BaseReader
from hermes_providers.wires.transport import Headers, Transport

# The status that each error inside a stream has in Bedrock's service model.
_STATUS_OF = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "modelStreamErrorException": 424,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}
_NO_STREAMING = r"(?i)(n't|not) support.{0,40}streaming|unsupported for streaming"


class SignedTransport(Transport):
    REFUSALS = (401, 403)  # AWS answers 403 to a token that has expired

    def __init__(self, *arguments: Any, signer: Signer | None) -> None:
        super().__init__(*arguments)
        self._signer = signer
        self._streams = True

    async def post(
        self, url: str, content: Content, reader: BaseReader, deadline: float | None, more: Headers | None = None
    ) -> None:
        if self._streams:
            try:
                await super().post(url, content, reader, deadline)
                return
            except ProviderError as error:
                if error.status != 400 or reader.started or not re.search(_NO_STREAMING, str(error)):
                    raise
                self._streams = False  # some models take tools only when they do not stream
        body = json.loads(b"".join(content))
        body.get("guardrailConfig", {}).pop("streamProcessingMode", None)
        await super().post(url.replace("/converse-stream", "/converse"), [encode(body)], reader, deadline)

    async def _auth_headers(self, url: str, content: Content | None, refused: Headers | None = None) -> Headers:
        if not self._signer:
            return {}
        whole = None if content is None else b"".join(content)
        return await self._signer.sign(url, whole, refused["authorization"] if refused else "")

    def _framer(self, url: str) -> Framer:
        return EventFramer() if "/converse-stream" in url else Framer()

    def _failure(self, status: int, headers: Headers, text: str, sent: Headers) -> ProviderError:
        # A refused signature comes back with the request that AWS expected, session token and all.
        error = super()._failure(status, headers, self._signer.mask(text) if self._signer else text, sent)
        error.retryable |= error.status == 424 and status == 200  # ModelStreamErrorException: "retry your request"
        return error


class EventFramer(Framer):
    def __init__(self) -> None:
        super().__init__()  # botocore itself refuses an event that is too long, so nothing counts as held
        self._buffer = EventStreamBuffer()

    def feed(self, chunk: bytes, final: bool = False) -> Iterator[Frame]:
        self._buffer.add_data(chunk)
        try:
            for message in self._buffer:
                headers = message.headers
                payload = json.loads(message.payload or "{}")
                if headers[":message-type"] == "event":
                    yield Frame("event", {headers[":event-type"]: payload})
                else:
                    kind = headers.get(":exception-type") or headers.get(":error-code")
                    words = payload.get("message") or headers.get(":error-message") or kind
                    yield Frame("error", {"status": _STATUS_OF.get(kind, 500), "message": words, "code": kind})
        except ParserError as error:
            raise ProviderError(f"bedrock sent a damaged event stream ({error}).", retryable=True) from None

    def end(self) -> Iterator[Frame]:
        return iter(())
