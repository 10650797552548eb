"""HTTP to one endpoint: a kept connection, bounded reading, and errors in plain words."""

import asyncio
import json
import os
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing
from typing import Any, cast
from urllib.parse import quote

import httpcore2

from hermes import HermesError, ProviderError
from hermes_providers.api import Endpoint
from hermes_providers.hosts import host_of, is_loopback, public_form
from hermes_providers.wires.client import Client
from hermes_providers.wires.encoding import Content
from hermes_providers.wires.frames import Framer
from hermes_providers.wires.incoming import SHAPE_ERRORS, BaseReader, StreamError

MAX_EVENT_BYTES = 16 * 2**20
MAX_REPLY_BYTES = 128 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
_DRAIN_SECONDS = 0.25

_BROKEN = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    ssl.SSLError,
)

Headers = Mapping[str, str]
Variables = Callable[[str], str | None]


class Transport:
    REFUSALS: tuple[int, ...] = (401,)  # the statuses after which new credentials may help
    LOADING_POLL_SECONDS = 1.0

    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str], variable: Variables) -> None:
        self._endpoint = endpoint
        given = {"user-agent": "hermes-kernel", "content-type": "application/json", **headers}
        given |= {name.lower(): value for name, value in endpoint.extra_headers.items()}
        for name, value in given.items():
            if not (name + value).isascii() or not (name + value).isprintable():
                raise HermesError(
                    f"The key or header {name!r} for {endpoint.name} holds a line break or a character that is not "
                    "ASCII. Copy it again."
                )
        tls = tls_for(endpoint, variable)
        proxy = proxy_for(endpoint.base_url, variable)
        try:
            self._client = Client({name: value.strip() for name, value in given.items()}, endpoint.timeout, tls, proxy)
        except ValueError:
            raise HermesError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Write it as http://HOST:PORT; "
                "a socks5:// proxy needs `hermes extras install socks`."
            ) from None

    async def post(
        self, url: str, content: Content, reader: BaseReader, deadline: float | None, more: Headers | None = None
    ) -> None:
        """Send a request, with `more` headers, and feed its answer to `reader`. Raises `ProviderError`."""
        auth = await self._auth_headers(url, content)
        try:
            await self._post(url, content, {**(more or {}), **auth}, reader, deadline)
        except ProviderError as error:
            if error.status not in self.REFUSALS or reader.started or not auth:
                raise
            renewed = await self._auth_headers(url, content, auth)
            if not renewed:
                raise
            await self._post(url, content, {**(more or {}), **renewed}, reader, deadline)

    async def wait_while_loading(self, status: int | None, words: str, since: float) -> bool:
        """If a server says that it is still loading its model, wait a moment and return True."""
        if status != 503 or "loading model" not in words.lower() or time.monotonic() - since > self._endpoint.timeout:
            return False
        await asyncio.sleep(self.LOADING_POLL_SECONDS)
        return True

    async def _auth_headers(self, url: str, content: Content | None, refused: Headers | None = None) -> Headers:
        """Return a login's Authorization header. After a refusal, renew the token, and return {} if it is the same."""
        if not self._endpoint.token:
            return {}
        old = refused["authorization"].removeprefix("Bearer ") if refused else ""
        token = await self._endpoint.token(old)
        if not (token.isascii() and token.isprintable() and token):
            raise HermesError(f"The login of {self._endpoint.name} gave a token that cannot be sent. Log in again.")
        return {} if token == old else {"authorization": f"Bearer {token}"}

    def _framer(self, url: str) -> Framer:
        return Framer()

    async def _post(
        self, url: str, content: Content, sent: Headers, reader: BaseReader, deadline: float | None
    ) -> None:
        try:
            async with (
                asyncio.timeout(deadline) as timer,
                self._client.stream(url, content, sent) as response,
            ):
                if response.status // 100 != 2:
                    text = (await _read(response, MAX_ERROR_BYTES))[:MAX_ERROR_BYTES].decode(errors="replace")
                    headers = {
                        name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers
                    }
                    raise self._failure(response.status, headers, text, sent)
                await self._receive(response, self._framer(url), reader, timer)
        except StreamError as error:
            raise self._failure(200, {}, json.dumps(error.args[0])[:MAX_ERROR_BYTES], sent) from None
        except (*_BROKEN, TimeoutError) as error:
            if not reader.closed:
                raise self._unreachable(error) from error
        except SHAPE_ERRORS as error:
            raise reader.misread(error) from error

    async def fetch(self, url: str, body: Any = None, on_loading: Callable[[float], None] | None = None) -> Any:
        """Return the JSON at a URL, or None if the server has no such thing. Raises `ConnectionError` if it is down.

        With `on_loading`, wait for a server that is loading its model, and pass it the seconds waited so far.
        """
        content = None if body is None else [json.dumps(body).encode()]
        began = time.monotonic()
        waited = 0.0
        try:
            while True:
                async with self._client.stream(url, content, await self._auth_headers(url, content)) as response:
                    data = await _read(response, MAX_EVENT_BYTES)
                if response.status // 100 == 2:
                    return json.loads(data)
                if not on_loading or not await self.wait_while_loading(response.status, str(data[:1000]), began):
                    return None
                on_loading(waited)
                waited = time.monotonic() - began
        except (ValueError, RecursionError):
            return None
        except _BROKEN as error:
            raise ConnectionError(str(error)) from error

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _receive(
        self, response: httpcore2.Response, framer: Framer, reader: BaseReader, timer: asyncio.Timeout
    ) -> None:
        size = 0
        async with aclosing(cast(Any, response.aiter_stream())) as chunks:
            async for chunk in chunks:
                if reader.closed:
                    continue
                for frame in framer.feed(chunk):
                    reader.take(frame)
                if framer.held > MAX_EVENT_BYTES:
                    raise self._too_large(MAX_EVENT_BYTES)
                size = size + len(chunk)
                if size > MAX_REPLY_BYTES:
                    raise self._too_large(MAX_REPLY_BYTES)
                if reader.closed:  # reading to the end keeps the connection, but some servers never end
                    timer.reschedule(asyncio.get_running_loop().time() + _DRAIN_SECONDS)
        for frame in framer.end():
            reader.take(frame)

    def _failure(self, status: int, headers: Headers, text: str, sent: Headers) -> ProviderError:
        from hermes_providers.wires.errors import failure

        keys = self._endpoint.api_key, sent.get("authorization", "").removeprefix("Bearer ")
        for key in (key for key in keys if len(key) >= 8):
            for form in (key, key.replace("/", "\\/"), quote(key, safe=""), quote(key)):
                text = text.replace(form, "[secret]")
        return failure(self._endpoint, status, headers, text)

    def _too_large(self, limit: int) -> ProviderError:
        return ProviderError(f"{self._endpoint.name} sent over {limit // 2**20} MB at once. Set model.max_tokens.")

    def _unreachable(self, error: Exception) -> ProviderError:
        where = f"{self._endpoint.name} at {public_form(self._endpoint.base_url)}"
        cause = str(error).rstrip(".") or type(error).__name__
        if "certificate" in cause.lower():
            return ProviderError(f"The certificate of {where} is not trusted ({cause}). Name its CA in ssl_ca_cert.")
        if isinstance(error, httpcore2.ConnectError | httpcore2.ConnectTimeout | httpcore2.ProxyError):
            message = f"Cannot reach {where} ({cause}). Check the address, and that the server is up."
        elif isinstance(error, httpcore2.TimeoutException | TimeoutError):
            message = f"{where} did not answer within {self._endpoint.timeout:g} s."
        else:
            message = f"The connection to {where} broke before the reply was complete ({cause})."
        return ProviderError(message, retryable=True)


async def _read(response: httpcore2.Response, limit: int) -> bytes:
    """The body, or its start if it is over the limit."""
    data = bytearray()
    async with aclosing(cast(Any, response.aiter_stream())) as chunks:
        async for chunk in chunks:
            data += chunk
            if len(data) > limit:
                break
    return bytes(data)


def tls_for(endpoint: Endpoint, variable: Variables) -> ssl.SSLContext | None:
    if endpoint.base_url.lower().startswith("http:"):
        return None  # loading the trust store is the costly part
    if not endpoint.verify:
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname = False
        trusting.verify_mode = ssl.CERT_NONE
        return trusting
    bundle = endpoint.verify if isinstance(endpoint.verify, str) else variable("SSL_CERT_FILE")
    try:
        return (
            ssl.create_default_context(cafile=os.path.expanduser(bundle)) if bundle else httpcore2.default_ssl_context()
        )
    except OSError as error:
        raise HermesError(
            f"Cannot load the certificates in {bundle}: {error.strerror}. Check ssl_ca_cert or SSL_CERT_FILE."
        ) from None


def proxy_for(url: str, variable: Variables) -> str | None:
    def setting(name: str) -> str:
        return variable(f"{name}_proxy") or variable(f"{name.upper()}_PROXY") or ""

    host = host_of(url)
    if is_loopback(host) or not (proxy := setting(url.partition(":")[0].lower()) or setting("all")):
        return None
    import urllib.request

    if urllib.request.proxy_bypass_environment(host, {"no": setting("no")}):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
