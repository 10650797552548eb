"""What the kernel and a model provider say to each other."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from attrs import field, frozen

from hermes.entries import Message, Reply, ToolSpec, Value

if TYPE_CHECKING:
    from hermes.session import Session


class Delta(NamedTuple):
    """Live output, relayed but never stored.

    `text` and `reasoning` are pieces of a reply, and `reset` withdraws those sent so far. `output`
    is a piece of a running call's output. `progress` replaces the last one; `notice` is a line to keep.
    """

    kind: Literal["text", "reasoning", "reset", "output", "progress", "notice"]
    text: str = ""
    call_id: str = ""


@frozen
class ModelChoice:
    """The model to ask. Only `provider` and `model` are ever logged.

    `settings` holds what else the config or a program says about it, under the keys of the config's
    `model` section (`base_url`, `api_key`, `context_length`, ...).
    """

    provider: str = ""
    model: str = ""
    settings: Mapping[str, Any] = field(factory=dict, repr=False)

    def is_same_model(self, other: "ModelChoice") -> bool:
        """Return whether both name one model at one address. Their keys and other settings may differ."""
        is_same_address = self.settings.get("base_url") == other.settings.get("base_url")
        return is_same_address and (self.provider, self.model) == (other.provider, other.model)


@frozen(eq=False, repr=False)
class ModelInfo(Value):
    """What is known of a model. `window` is in tokens, or None if unknown. A `slow` one reads its prompt slowly."""

    window: int | None = None
    slow: bool = False

    @property
    def small(self) -> bool:
        """Whether this model should get a short prompt and few tools."""
        return self.slow or (self.window is not None and self.window <= 16_384)


@frozen(eq=False, repr=False)
class Request(Value):
    """One request to a model.

    `task` names a side job, and is empty for a session's own steps. `options` may hold `max_tokens`,
    `temperature`, `reasoning_effort`, `tool_choice` and `response_schema`.
    """

    model: ModelChoice
    prompt: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    options: Mapping[str, Any] = field(factory=dict)
    task: str = ""
    session: "Session | None" = None
    emit: Callable[[Delta], None] = lambda delta: None


class Provider(Protocol):
    """One model at one endpoint. Two async methods are optional: `aclose`, awaited when the profile closes,
    and `models`, which lists the names of the endpoint's models."""

    async def info(self) -> ModelInfo:
        """Return what is known of the model. It is asked when a session opens."""

    async def reply(self, request: Request) -> Reply:
        """Stream pieces to `request.emit` and return the whole reply, or raise `ProviderError`."""
