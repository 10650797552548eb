"""Every hook of the kernel, with its contract.

A plugin is a module or object whose functions bear these names and the `@hookimpl` mark. It takes
only the arguments that it wants. The hooks down to `commands` are plain functions. Any other
may be `def` (it then runs on a thread) or `async def`. Returning None always means "nothing from me".

Plugins are asked in pluggy's order: a session's own, then installed ones, then the built-in ones;
`@hookimpl(tryfirst=True)` and `trylast=True` move one to either end. A plugin that needs others
names them in an attribute, `requires = ["terminal"]`, and is left out when they are. One that stands in for
another, which the user has turned off, says `replaces = ["terminal"]`. The attribute
`requires_env = ["ACME_API_KEY"]` names the keys that `hermes plugins install` should ask for.

A result of another type than the hook declares is reported and ignored; from a guard or a wrapper it is an
error. A hook may take 60 seconds, and a tool or a provider 10 minutes without output (`plugins.timeouts`).
Waiting for `proceed`, a model, a nested call or the user does not count. A plugin that needs more sets the
attribute `timeout_seconds`.
"""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

from hermes.effects import Effect

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
    from pathlib import Path
    from typing import Any

    import click

    from hermes.convert import KeyPath
    from hermes.entries import (
        Answer,
        Compacted,
        Question,
        Receipt,
        Record,
        Reply,
        ToolSpec,
        TurnEnded,
        UserMessage,
        Verdict,
    )
    from hermes.model import ModelChoice, Provider, Request
    from hermes.plugins import PluginInfo
    from hermes.profile import Profile
    from hermes.session import Session
    from hermes.slash import SlashCommand
    from hermes.store import Store
    from hermes.tools import Call, Tool, ToolResult

hookspec = pluggy.HookspecMarker("hermes")
hookimpl = pluggy.HookimplMarker("hermes")


@hookspec
def hookspecs() -> object:
    """Return a module or class of `@hookspec` functions, for other plugins to implement."""


@hookspec
def plugin_folders(profile: Profile) -> Iterable[Path]:
    """Name folders of installed packages whose entry points this profile should load too."""


@hookspec
def more_plugins(profile: Profile) -> Iterable[PluginInfo]:
    """Offer plugins that have no entry point in our groups, as a list of `hermes.plugins.PluginInfo`.

    Neither this hook nor `plugin_folders` is called in safe mode.
    """


@hookspec
def plugins_loaded(profile: Profile) -> None:
    """Every plugin that is on at start is registered: load any that the config names, with `profile.plugins.load`."""


@hookspec
def plugin_crashed(profile: Profile, text: str) -> None:
    """A hook, tool or command raised an unexpected error. `text` has its type, file and line, but not its words."""


@hookspec
def settings() -> Mapping[str, type | str]:
    """Declare config sections: each dotted key with an attrs class, or its "module:Class" name.

    Sections that the user's file has are checked before a session runs, and all are shown by
    `hermes config`. Read one with `profile.config.section(key, Class)`. A setting that runs a program, lets someone
    in, sends data elsewhere or bears on a guard says so on its type, with `Annotated` and one of `hermes.effects`.
    """


@hookspec
def session_options() -> Iterable[type | str]:
    """Declare the session options that you read: each a NamedTuple or attrs class, or its "module:Class" name.

    Each field is one key of `session.options`, with its type and default. Describe it with `Annotated[int, "..."]`.
    Several plugins may declare the same key. What a caller gives to `Session.open`, `resume` or `reconfigure` is
    checked against them all. Read yours with `session.read_options(Class)`.
    """


@hookspec
def setting_effects(profile: Profile) -> Mapping[str, Sequence[Effect]]:
    """Declare the effects of keys that have no type of their own, such as those inside a free-form map.

    Each key is dotted, with `*` for any name, and without positions in lists. It covers all beneath it, unless a
    longer key says otherwise. A plain function, called at every start: import nothing heavy.
    """


@hookspec
def check_start(profile: Profile) -> Iterable[tuple[KeyPath, str]] | None:
    """Like `check_config`, for what is unsafe to run with. It is also asked before each session, which it stops."""


@hookspec
def check_config(profile: Profile) -> Iterable[tuple[KeyPath, str]] | None:
    """Name what a section's type cannot: each wrong key's path, with a sentence that starts with the key.

    It is asked before any change is saved, with `profile.config` as it would then be, and a new problem
    refuses the change. So only read. Raising `HermesError` counts as one problem.
    """


@hookspec
def provides() -> Mapping[type | str, Callable[[Profile], object] | str]:
    """Offer services to other plugins: each type from an `api.py` with a factory, which takes the profile.

    Either may be given as "module:Name", so that it is imported only when needed. `profile.get(Type)` builds the
    service on first use, from the first plugin that offers it. Its `aclose`, if any, is awaited as the profile closes.
    """


@hookspec
def commands(profile: Profile) -> Mapping[str, click.Command | str]:
    """Add `hermes NAME` commands: each a click command, or its "module:name" to load when called.

    The profile is click's context object. The name "" is the command that runs when none is named.
    """


@hookspec
def explain_command(name: str) -> str:
    """Say what to use in place of `hermes NAME`, which no plugin offers. The first answer replaces "Did you mean"."""


@hookspec
def slash_commands(session: Session) -> Iterable[SlashCommand]:
    """Add slash commands. They work in every frontend; the first of a name wins."""


@hookspec
def services(profile: Profile) -> Mapping[str, Callable[[], Awaitable[None]]]:
    """Offer long-running services by name, for a host process to run until it cancels them."""


@hookspec
def stores(profile: Profile) -> Mapping[str, Callable[[], Store]]:
    """Offer stores by name. `database.store` chooses one; the name "" is the default."""


@hookspec
def wrap_store(profile: Profile, store: Store) -> Store | None:
    """The profile's store was opened: return one that stands in front of it. Each sees the last one's result."""


@hookspec
def choose_model(profile: Profile, wanted: ModelChoice, task: str) -> ModelChoice | None:
    """Complete a choice of model that may be partly or wholly empty. The first answer wins.

    `task` is empty for a session's model. For a side job it is the job's name, and `wanted` is the
    model to use when the job has none of its own.
    """


@hookspec
def providers(profile: Profile) -> Mapping[str, Callable[[ModelChoice], Provider]]:
    """Offer model providers by name. The first of a name wins.

    A plugin in the entry-point group `hermes.providers` is loaded only when its name is chosen.
    """


@hookspec
def wrap_request(profile: Profile, request: Request, proceed: Callable[[Request], Awaitable[Reply]]) -> Reply:
    """Wrap each model request, to retry it, send it elsewhere or refuse it. Wrappers nest, first outermost.

    In a `def` hook, `proceed` blocks and returns the reply itself.
    """


@hookspec
def edit_body(request: Request, body: dict[str, Any]) -> dict[str, Any] | None:
    """Change the JSON that a provider is about to send. The log is left alone. Each sees the last one's result."""


@hookspec
def tools(profile: Profile, session: Session) -> Iterable[Tool]:
    """Offer tools, when a session is opened or resumed. Two of one name are an error that names both plugins.

    A tool with no `toolset` is put in one named after its plugin.
    """


@hookspec
def filter_tools(session: Session, tools: Sequence[Tool]) -> Sequence[Tool] | None:
    """Narrow the tools that a session may call. Each sees the last one's result."""


@hookspec
def offer_tools(session: Session, specs: Sequence[ToolSpec]) -> Sequence[ToolSpec] | None:
    """Choose and word the tools that requests describe. The others can still be called by name.

    Called when the session's setup is fixed. Each sees the last one's result.
    """


@hookspec
def rewrite_call(call: Call) -> Call | None:
    """Change a call's name or arguments (`attrs.evolve`) before it is checked and judged. An error fails the call."""


@hookspec
def judge_call(call: Call) -> Verdict | None:
    """Judge a call just before it would run. The strictest verdict wins, and an error denies.

    All "ask" verdicts become one question. After a park or a crash the call is judged again.
    """


@hookspec
def answer_question(session: Session, question: Question) -> Answer | None:
    """Answer a question. The first answer wins, and an error passes it on. A frontend's person comes last.

    With no answer the turn is parked until one is posted to the inbox.
    """


@hookspec
def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    """Wrap the run of an allowed call, to change its result or act around it. Wrappers nest, first outermost.

    In a `def` hook, `proceed` blocks and returns the result itself.
    """


@hookspec
def prompt_section(session: Session) -> str | tuple[int, str] | None:
    """Add to the system prompt, which is then fixed for the session.

    Give a position to order it: the identity is at 0, and plain text at 50. Keep it short where
    `session.info.small` is set. Collected; each has 10 seconds.
    """


@hookspec
def before_message(session: Session, message: UserMessage) -> UserMessage | None:
    """Rewrite an incoming message, or raise `HermesError` to refuse it. Each sees the last one's result."""


@hookspec
def recall(session: Session, message: UserMessage) -> str | None:
    """Add context to an incoming message. It is logged, and replayed as sent. Collected; each has 8 seconds."""


@hookspec
def before_step(session: Session) -> UserMessage | TurnEnded | None:
    """Before each request to the model: add a message to it, or end the turn. All are asked until one ends it."""


@hookspec
def compact(session: Session, overflow: bool) -> Compacted | None:
    """Shrink the history. Asked before each request, and with `overflow` after one was too large.

    The first answer wins, and an error passes it on.
    """


@hookspec
def finish_turn(session: Session, ending: TurnEnded) -> TurnEnded | UserMessage | None:
    """The model replied without calls: replace the ending, or return a message to keep the turn going.

    Each sees the last one's ending, and the first message wins. An error fails the turn, and `Waiting` parks it.
    """


@hookspec
def receipt(session: Session) -> Receipt | None:
    """The turn is about to end, in whatever way: say what it did. Frontends show that under the answer.

    It is stored in the `TurnEnded`, and never sent to the model. The first answer wins, and an error passes it on.
    """


@hookspec
def learn(session: Session, ending: TurnEnded) -> None:
    """A turn has ended. This runs in the background; closing the session waits 5 seconds for it."""


@hookspec
def entry_logged(session: Session, record: Record) -> None:
    """Watch each entry just after it is stored. The turn waits for this, so be quick."""


@hookspec
def take_up_session(session: Session) -> None:
    """This object is about to run the session for the first time: start again what an earlier process had under way.

    A frontend that resumes a session calls `session.run()` at once, so that this happens with no new message.
    """


@hookspec
def close_session(session: Session) -> None:
    """This process is done with the session: free what was held for it. Each has 10 seconds."""
