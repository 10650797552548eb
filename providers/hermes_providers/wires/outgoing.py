"""A request made fit to send, whatever the wire. The log is never touched.

Each message is shaped without a look at later ones, so that a request begins with the one before it.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from attrs import evolve

from hermes import CallFinished, Image, Message, Reply, Session, ToolCall
from hermes_providers.api import Endpoint
from hermes_providers.wires.dialects import Dialect
from hermes_providers.wires.encoding import BodyEncoder
from hermes_providers.wires.results import rendered
from hermes_providers.wires.tool_schemas import WireTools, digest

T = TypeVar("T")
BLANK = "(empty)"  # providers refuse a message with no text
_LOST_RESULT = json.dumps({"error": "The call was interrupted, and may or may not have happened."})
_GOOD_ID = re.compile(r"[A-Za-z0-9_.:-]{1,40}")


class Outgoing(NamedTuple):
    endpoint: Endpoint
    dialect: Dialect
    prompt: str
    messages: Sequence[Message]
    tools: WireTools
    options: Mapping[str, Any]
    cache_key: str  # names the conversation; empty for a side job
    warn: Callable[[str], None]
    shaped: "MessageCache"
    max_output: int | None = None  # the model's own limit, where it is known

    def estimated_tokens(self) -> int:
        """Four bytes to a token, images aside. A digit counts as a whole one, as most open models have it."""
        texts = [self.prompt, *(f"{spec.description}{spec.parameters}" for spec in self.tools.specs)]
        for message in self.messages:
            if isinstance(message, Reply):
                texts += [message.text, *(call.arguments for call in message.calls)]
            else:
                texts.append(message.content if isinstance(message, CallFinished) else message.as_sent)
        data = "".join(texts).encode(errors="replace")
        others = len(data.translate(None, b"0123456789"))
        return len(data) - others + -(-others // 4)

    def call_id(self, id: str, good: re.Pattern[str] = _GOOD_ID) -> str:
        if self.dialect.short_ids:
            return id if len(id) == 9 and id.isascii() and id.isalnum() else digest(id, 9)
        return id if good.fullmatch(id) else f"call_{digest(id, 24)}"


class MessageCache:
    """What was made of a session's messages for its last request, so that a step works only on the new ones."""

    def __init__(self, session: Session | None = None) -> None:
        self.encoder = BodyEncoder()
        self._session = session
        self._given: Sequence[Message] = ()
        self._issuer: str | None = None
        self._sendable: list[Message] = []
        self._used: set[str] = set()
        self._shaped_from: Sequence[Message] = ()
        self._shaped_for: tuple[Endpoint, Dialect] | None = None
        self._shaped: list[Any] = []

    def sendable(self, messages: Sequence[Message], issuer: str | None) -> Sequence[Message]:
        """Return the messages rendered, paired, and with no opaque parts but this issuer's."""
        new = _added(self._given, messages) if issuer == self._issuer else None
        if new is None or any(map(_is_restart, new)):
            new = messages
            self._sendable = []
            self._used = set()
        if self._session:
            new = [rendered(self._session, message) for message in new]
        self._sendable = self._sendable + only_from(issuer, paired(new, self._used))
        self._given = messages[:]
        self._issuer = issuer
        return self._sendable

    def shape(self, out: Outgoing, shape: Callable[[Outgoing, Sequence[Message]], Iterable[T]]) -> list[T]:
        """Return `shape(out, out.messages)`, of which only the new part is made. Nobody may change the result."""
        target = out.endpoint, out.dialect
        new = _added(self._shaped_from, out.messages) if target == self._shaped_for else None
        if new is None:
            new = out.messages
            self._shaped = []
        self._shaped = [*self._shaped, *shape(out, new)]
        self._shaped_from = out.messages
        self._shaped_for = target
        return self._shaped


def _added(before: Sequence[Message], now: Sequence[Message]) -> Sequence[Message] | None:
    """Return the messages that follow `before`, or None if they cannot be worked on without those."""
    new = now[len(before) :]
    starts_with_a_result = bool(new) and isinstance(new[0], CallFinished)
    return None if starts_with_a_result or now[: len(before)] != before else new


def _is_restart(message: Message) -> bool:
    """Return whether this reply came after a refusal of the opaque parts before it."""
    return isinstance(message, Reply) and bool(message.opaque and message.opaque.get("restart"))


def paired(messages: Sequence[Message], used: set[str]) -> list[Message]:
    """The messages with one result straight after each call, and no call that lacks a name or repeats a `used` id."""
    result: list[Message] = []
    waiting: list[tuple[str, ToolCall]] = []  # each call's id in the log, and the call as it is sent

    def give_up() -> None:
        result.extend(CallFinished(call.id, call.name, _LOST_RESULT, "interrupted") for _, call in waiting)
        waiting.clear()

    for message in messages:
        if isinstance(message, CallFinished):
            for at, (id, call) in enumerate(waiting):
                if id == message.call_id:
                    result.append(message if id == call.id else evolve(message, call_id=call.id))
                    del waiting[at]
                    break
            continue
        if waiting:
            give_up()
        if isinstance(message, Reply):
            calls: tuple[ToolCall, ...] = ()
            for call in message.calls:
                if call.name.strip():
                    sent = call if call.id and call.id not in used else evolve(call, id=f"{call.id}_again{len(used)}")
                    waiting.append((call.id, sent))
                    used.add(sent.id)
                    calls += (sent,)
            if len(calls) < len(message.calls):  # its opaque parts count calls by position
                message = evolve(message, calls=calls, opaque=None)
            elif calls != message.calls:
                message = evolve(message, calls=calls)
            if not calls and not message.text.strip():
                continue
        result.append(message)
    give_up()
    return result


def only_from(issuer: str | None, messages: Sequence[Message]) -> list[Message]:
    """The messages with no opaque parts but this issuer's, and none from before its last refusal of them."""
    kept = []
    for message in reversed(messages):
        if isinstance(message, Reply) and message.opaque:
            if message.issuer != issuer:
                message = evolve(message, opaque=None)
            elif _is_restart(message):
                issuer = None
        kept.append(message)
    return kept[::-1]


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_decoder = json.JSONDecoder(parse_constant=_refuse)
_lenient_decoder = json.JSONDecoder(parse_constant=_refuse, strict=False)


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """The arguments for a replay. Those that never made an object were not run, and the result says so."""
    try:
        value = _lenient_decoder.decode(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def arguments_text(call: ToolCall) -> str:
    return call.arguments if is_object(call.arguments) else json.dumps(arguments_object(call))


def is_object(text: str) -> bool:
    try:
        return isinstance(_decoder.decode(text), dict)
    except (ValueError, RecursionError):
        return False


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def or_blank(text: str) -> str:
    return text if text and not text.isspace() else BLANK
