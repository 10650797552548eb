"""What a plugin needs to offer a tool."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, get_type_hints, overload

from attrs import evolve, field, frozen

from hermes.entries import Answer, CallStatus, Image, ToolSpec, Value, Verdict
from hermes.errors import ToolError
from hermes.model import Delta
from hermes.schema import check_arguments, object_schema, read_docstring
from hermes.timeouts import pause_timeout, reset_timeout

if TYPE_CHECKING:
    from hermes.session import Session


class Access(NamedTuple):
    """The paths that a call reads and writes; a folder covers all that is in it, and "/" everything."""

    reads: Sequence[PurePath | str] = ()
    writes: Sequence[PurePath | str] = ()

    def conflicts_with(self, other: "Access") -> bool:
        """Return whether one of the two writes a path that the other reads or writes."""
        pairs = [(mine, theirs) for mine in self.writes for theirs in (*other.reads, *other.writes)]
        pairs += [(mine, theirs) for mine in self.reads for theirs in other.writes]
        return any("/" in (a, b) or PurePath(a).is_relative_to(b) or PurePath(b).is_relative_to(a) for a, b in pairs)


@frozen(eq=False, repr=False)
class ToolResult(Value):
    """What a call gives the model. A tool may also return text, or any JSON value."""

    content: str
    status: CallStatus = "ok"
    images: tuple[Image, ...] = ()


@frozen(eq=False, repr=False)
class Tool(Value):
    """A tool. Build one from a typed function with `@tool`, or directly from a JSON Schema.

    run: takes the `Call`; `def` or `async def`.
    read_only: it changes nothing. reentrant: running it again, after a crash or a wait, does no harm.
    access: what a call touches. Calls that do not conflict run side by side. Without it, a read-only
        tool reads everything and any other runs alone.
    check: converts the model's arguments, or raises `ValueError`. Without it, the schema's top level is checked.
    plugin: set by the kernel.
    local: its arguments go nowhere but into the user's own files, so they may hold a secret.
    rare: parameters that requests leave out. They still work, and `tool_search` describes them.
    render: turns a result that is a JSON object into the text that the model reads. The log, hooks and scripts
        keep the JSON. It runs again when a session is resumed, so it must depend on nothing but the result.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Callable[["Call"], Any]
    toolset: str = ""
    read_only: bool = False
    reentrant: bool = False
    access: Callable[["Call"], Access] | None = None
    check: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None
    plugin: str = ""
    local: bool = False
    rare: tuple[str, ...] = ()
    render: Callable[[Mapping[str, Any]], str] | None = None

    @cached_property
    def spec(self) -> ToolSpec:
        """The tool as the model sees it."""
        return ToolSpec(self.name, self.description, self.parameters)


@frozen
class Call:
    """A call on its way through the hooks. `approved` holds the "ask" verdicts that were answered yes."""

    session: "Session" = field(repr=False)
    id: str
    name: str
    arguments: Mapping[str, Any]
    parent: str = ""
    approved: tuple[Verdict, ...] = ()

    @property
    def tool(self) -> Tool:
        """The tool that is called."""
        return self.session.tools[self.name]

    @property
    def access(self) -> Access:
        """The paths that this call reads and writes. Raises `HermesError` if the tool's `access` fails."""
        if not self.tool.access:
            return Access(reads=["/"]) if self.tool.read_only else Access(writes=["/"])
        access: Access = self.session.hooks.run_now(
            self.tool.plugin, f"the access of {self.name}", partial(self.tool.access, self)
        )
        paths = [*access.reads, *access.writes] if isinstance(access, Access) else [None]
        if not all(isinstance(path, PurePath | str) for path in paths):
            raise ToolError(f"The plugin {self.tool.plugin} is faulty: the access of {self.name} is no list of paths.")
        return access

    def output(self, text: str) -> None:
        """Show live output to whoever is watching. Safe to call from a thread."""
        reset_timeout()
        self.session.emit(Delta("output", str(text), self.id))

    async def ask(self, text: str, choices: Sequence[str] = ()) -> str:
        """Ask the user. With no answer at hand the turn parks, so the tool must be `reentrant`."""
        from hermes.questions import ask

        with pause_timeout():
            return (await ask(self, text, tuple(choices))).text

    async def approve(self, verdict: Verdict) -> Answer | None:
        """Ask for a yes in the middle of the call, as a guard would before it. With nobody there, it is refused.

        The turn does not park. None means that the call or its turn ended before an answer came.
        """
        from hermes.questions import approve_now

        with pause_timeout():
            return await approve_now(self, verdict)

    async def nested(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Call another tool, through the same approvals and log. The model does not see it."""
        from hermes.calls import run_nested

        return await run_nested(self.session, name, arguments, parent=self.id)


@overload
def tool(function: Callable[..., Any], /, **fields: Any) -> Tool: ...
@overload
def tool(**fields: Any) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **fields: Any) -> Any:
    """Make a `Tool` of a typed function. Keywords set its other fields.

    The docstring describes it, and an `Args:` section or `Annotated[str, "..."]` its parameters.
    A parameter of type `Call` is filled in by the kernel.
    """
    if function is None:
        return partial(tool, **fields)
    types = get_type_hints(function, include_extras=True)
    wants_call = [name for name, kind in types.items() if kind is Call]
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in wants_call]
    description, descriptions = read_docstring(function)
    schema = object_schema(parameters, types, descriptions)

    def keywords(call: Call) -> dict[str, Any]:
        return check_arguments(call.arguments, schema, types) | dict.fromkeys(wants_call, call)

    def check(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        # Guards and the log get JSON values; the function gets its own types.
        typed = check_arguments(arguments, schema, types)
        return {name: value if _is_json(value) else arguments[name] for name, value in typed.items()}

    def run(call: Call) -> Any:
        return function(**keywords(call))

    async def run_async(call: Call) -> Any:
        return await function(**keywords(call))

    runner = run_async if inspect.iscoroutinefunction(function) else run
    return evolve(Tool(function.__name__, description, schema, runner, check=check), **fields)


def _is_json(value: Any) -> bool:
    if type(value) in (list, dict):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or type(value) in (str, int, float, bool)
