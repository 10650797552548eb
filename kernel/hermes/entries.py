"""What a session's log is made of. Everything else about a session is a view of these values.

This is a stored format: a new field needs a default, and any other change a new `FORMAT_VERSION`.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from attrs import asdict, field, frozen, has

from hermes.convert import from_stored
from hermes.errors import HermesError

FORMAT_VERSION = 1
# A denied call's error. `CallFinished.refusal` reads the reason back from logs, so these words must stay.
DENIAL = "Not run: {} Do not try to reach the same end another way."

CallStatus = Literal["ok", "error", "denied", "interrupted"]
TurnStatus = Literal["completed", "unfinished", "failed", "interrupted", "refused"]


class Value:
    """The base of immutable values, which compare by their fields.

    Its methods are written once, since attrs would compile them for every class, at every start.
    """

    __slots__ = ()

    def _items(self) -> tuple[tuple[str, Any], ...]:
        return tuple((name, getattr(self, name)) for name in self.__match_args__)  # type: ignore[attr-defined]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._items() == other._items()

    def __hash__(self) -> int:
        return hash((type(self), self._items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._items())})"


@frozen(eq=False, repr=False)
class Image(Value):
    """An image in a message or a result. `media_type` is one such as `image/png`."""

    media_type: str
    base64: str

    def __repr__(self) -> str:
        return f"Image({self.media_type!r})"


@frozen(eq=False, repr=False)
class ToolSpec(Value):
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@frozen(eq=False, repr=False)
class ToolCall(Value):
    """A call as the model wrote it. `arguments` is its text, which may not be valid JSON."""

    id: str
    name: str
    arguments: str


@frozen(eq=False, repr=False)
class Usage(Value):
    """The tokens of one request.

    `input` is the whole prompt, cached parts included; `output` includes `reasoning`. `cost` is in US dollars, and set
    only where the provider states it.
    """

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float | None = None


@frozen(eq=False, repr=False)
class Setup(Value):
    """The fixed start of a session's requests. A model that is not `pinned` follows the config."""

    prompt: str = ""
    tools: tuple[ToolSpec, ...] = ()
    provider: str = ""
    model: str = ""
    pinned: bool = False
    options: Mapping[str, Any] = field(factory=dict)


@frozen(eq=False, repr=False)
class Verdict(Value):
    """A guard's judgement of a call. `detail` is JSON for whoever answers; the kernel sets `plugin`."""

    action: Literal["allow", "ask", "deny"]
    reason: str = ""
    detail: Mapping[str, Any] = field(factory=dict)
    plugin: str = ""


@frozen(eq=False, repr=False)
class Opened(Value):
    """A log's first entry. `source` is the frontend, and `parent` the session that started this one."""

    setup: Setup
    workspace: str
    source: str
    user: str = ""
    parent: str = ""


@frozen(eq=False, repr=False)
class Reconfigured(Value):
    """The prompt, tool list, model or options have changed."""

    setup: Setup


@frozen(eq=False, repr=False)
class UserMessage(Value):
    """A message to the model. `text` is what was typed. `context` is what plugins added, and is never shown."""

    text: str
    images: tuple[Image, ...] = ()
    sender: str = ""
    context: str = ""
    origin: Literal["user", "plugin", "summary"] = "user"

    @property
    def as_sent(self) -> str:
        """The text followed by the context, as the model gets it."""
        return f"{self.text}\n\n{self.context}" if self.context else self.text


@frozen(eq=False, repr=False)
class Reply(Value):
    """A model's reply. `opaque` is JSON, such as signed reasoning, that goes back only to `issuer`."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    finish: Literal["stop", "length", "refusal"] = "stop"
    usage: Usage = Usage()
    provider: str = ""
    model: str = ""
    opaque: Any = None
    issuer: str = ""

    @property
    def shortfall(self) -> str:
        """The reason why `text` is no whole answer, or "" if it is one.

        A side job checks this before it keeps or obeys it.
        """
        if self.finish == "length":
            return "The reply was cut off at the model's output or context limit."
        if self.finish == "refusal":
            return "The model or its provider refused to answer."
        return "" if self.text.strip() else "The model's reply was empty."


@frozen(eq=False, repr=False)
class CallStarted(Value):
    """The entry that is written before a call runs, as it will run. A nested call names its `parent` call.

    Unless running it twice is harmless (`repeatable`), a store has it on disk before `append` returns.
    """

    call_id: str
    name: str
    arguments: Mapping[str, Any]
    parent: str = ""
    repeatable: bool = False


@frozen(eq=False, repr=False)
class Question(Value):
    """A question to the user. With `verdicts` it asks whether the call may run: the answers
    `once`, `session` and `always` allow it, and any other refuses it."""

    id: str
    call_id: str
    tool: str
    arguments: Mapping[str, Any]
    text: str
    choices: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()


@frozen(eq=False, repr=False)
class Answer(Value):
    """The answer to a question. `by` names who answered. With a refusal, `note` tells the model why."""

    question_id: str
    text: str
    by: str = ""
    note: str = ""


@frozen(eq=False, repr=False)
class CallFinished(Value):
    """A call's result. That of a nested call names its `parent`, and is not sent to the model."""

    call_id: str
    name: str
    content: str
    status: CallStatus = "ok"
    images: tuple[Image, ...] = ()
    parent: str = ""

    @property
    def refusal(self) -> str:
        """The reason for which a rule or a hook denied the call, or "" if none did. A user's own refusal has none."""
        if self.status != "denied":
            return ""
        try:
            error = str(json.loads(self.content)["error"])
        except (ValueError, LookupError, TypeError):  # a plugin has made this result, or rewritten it
            return ""
        before, after = DENIAL.split("{}")
        return error.removeprefix(before).rpartition(after)[0] if error.startswith(before) else ""


@frozen(eq=False, repr=False)
class Compacted(Value):
    """Shrinks later requests. Messages are named by sequence number: `summary` stands in place of
    those `dropped`, and each call result in `shortened` is replaced by the text given for it."""

    dropped: tuple[int, ...] = ()
    summary: str = ""
    shortened: Mapping[int, str] = field(factory=dict)


@frozen(eq=False, repr=False)
class Rewound(Value):
    """The conversation goes on from sequence number `to`, as if nothing had come after it.

    That holds for a later `Rewound` too, so going back to just before one undoes it.
    """

    to: int


@frozen(eq=False, repr=False)
class Receipt(Value):
    """What a turn did, for the user to read under its answer. It is never sent to the model.

    `text` is one line. `public_text` is the same for a place that others read, with no names or commands in it.
    `details` is JSON for programs.
    """

    text: str
    public_text: str = ""
    details: Mapping[str, Any] = field(factory=dict)


@frozen(eq=False, repr=False)
class TurnEnded(Value):
    """The end of a turn. `answer` is the final reply, and `reason` says why it was not completed."""

    status: TurnStatus
    answer: str = ""
    reason: str = ""
    receipt: Receipt | None = None


@frozen(eq=False, repr=False)
class Note(Value):
    """A plugin's own JSON record. It is never sent to the model."""

    plugin: str
    topic: str
    data: Any = None


Message = UserMessage | Reply | CallFinished
Entry = Opened | Reconfigured | Message | CallStarted | Question | Answer | Compacted | Rewound | TurnEnded | Note

KINDS: Mapping[type, str] = {
    Opened: "opened",
    Reconfigured: "reconfigured",
    UserMessage: "user_message",
    Reply: "reply",
    CallStarted: "call_started",
    Question: "question",
    Answer: "answer",
    CallFinished: "call_finished",
    Compacted: "compacted",
    Rewound: "rewound",
    TurnEnded: "turn_ended",
    Note: "note",
}
_CLASSES = {kind: cls for cls, kind in KINDS.items()}


class Record(NamedTuple):
    """An entry in its place in the log. `seq` counts from 1; `time` is in seconds since the epoch."""

    seq: int
    time: float
    entry: Entry


def _as_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    if not has(type(value)):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return asdict(value, recurse=False)


_encoder = json.JSONEncoder(separators=(",", ":"), default=_as_json)


def encode_entry(entry: Entry) -> str:
    """Return an entry's stored form: ASCII JSON, so that any string fits any database."""
    return _encoder.encode({"v": FORMAT_VERSION, "kind": KINDS[type(entry)], **_as_json(entry)})


def decode_entry(text: str) -> Entry:
    """Return the entry that `encode_entry` stored. Raises `HermesError` if a newer release wrote it."""
    data = json.loads(text)
    if data["v"] > FORMAT_VERSION or data["kind"] not in _CLASSES:
        raise HermesError("This session was written by a newer Hermes. Upgrade Hermes to open it.")
    entry: Entry = from_stored(data, _CLASSES[data["kind"]])
    return entry
