"""Subagents: `delegate_task` starts child sessions, and their summaries come back. See docs/guides/long-tasks.md."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict

from hermes import Access, Call, Note, Record, Rewound, Session, SlashCommand, Tool, UserMessage, Verdict, hookimpl
from hermes.hooks import merged
from hermes_builtins.work.subagents.api import KindOptions, SubagentHooks, SubagentKind

if TYPE_CHECKING:
    from hermes_builtins.background.api import Work
    from hermes_builtins.work.subagents.children import Children

requires = ["driver"]

NAME = "delegation"
DESCRIPTION = (
    "Give work to subagents: one goal, or tasks that run side by side. Each starts with no knowledge of this "
    "conversation, so put all it needs in context. Only its summary comes back, as a later message; do not poll."
)
BRIEF = (
    "You are a subagent with one task from another agent, and cannot ask questions. Only your final answer goes back "
    "to it: say what you did and found, which files you changed, and what failed or is left."
)


class Delegation(TypedDict):
    """What a child may do. It is in the log, so the limits hold in whichever process resumes the child."""

    depth: int
    tools: list[str]
    worktree: bool


class SubagentOptions(NamedTuple):
    delegation: Annotated[Delegation | None, "Set in a subagent's session: its depth, tools and worktree."] = None
    toolsets: Any = None


def delegation_of(session: Session) -> Delegation | None:
    """Return the limits of a subagent's session, or None for any other session."""
    return session.read_options(SubagentOptions).delegation


def kinds_of(session: Session) -> dict[str, SubagentKind]:
    return merged(session.hooks.declared("subagent_kinds", session=session))


def _parameters(kinds: Mapping[str, SubagentKind]) -> dict[str, Any]:
    text = {"type": "string"}
    task = {
        "goal": text,
        "context": text,
        "role": text | {"enum": ["leaf", "orchestrator"], "description": "An orchestrator may delegate in turn"},
        "toolsets": {"type": "array", "items": text, "description": "Fewer than yours"},
        "model": text,
        "provider": text,
        "profile": text | {"description": "Run as another of the user's profiles"},
        "worktree": {"type": "boolean", "description": "Work in a git worktree of its own, made from HEAD"},
    }
    each: dict[str, Any] = {"type": "object", "properties": task, "required": ["goal"]}
    rest: dict[str, Any] = {
        "tasks": {"type": "array", "items": each},
        "background": {"type": "boolean", "description": "Ignored"},
    }
    if kinds:
        from hermes_builtins.work.subagents.kinds import in_tool

        each["properties"] = task | {"agent": text}
        rest["agent"] = text | {"description": in_tool(kinds)}
    return {"type": "object", "properties": task | rest}


def _children(session: Session) -> "Children":
    from hermes_builtins.work.subagents.children import Children

    return session.local(Children)


def _has_delegated(session: Session) -> bool:
    return session.history.note(NAME, "used", newest=1) is not None


async def _run(call: Call) -> Any:
    return await _children(call.session).delegate(call)


def _access(call: Call) -> Access:
    return Access(reads=["/"])  # a child must see what the calls before it wrote


def _check(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    from hermes_builtins.work.subagents.tasks import check

    return check(arguments)


@hookimpl
def hookspecs() -> object:
    return SubagentHooks


@hookimpl
def settings() -> Mapping[str, str]:
    return {NAME: "hermes_builtins.work.subagents.tasks:Options"}


@hookimpl
def session_options() -> list[type]:
    return [SubagentOptions, KindOptions]


@hookimpl
def provides() -> Mapping[str, str]:
    return {f"{__name__}.api:Worktrees": f"{__name__}.worktrees:GitWorktrees"}


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    from hermes_builtins.work.subagents.worktrees import worktree_command

    return [SlashCommand("worktree", "Start a new session in a git worktree of its own.", worktree_command)]


@hookimpl
async def tools(session: Session) -> list[Tool]:
    parameters = _parameters(kinds_of(session))
    return [Tool("delegate_task", DESCRIPTION, parameters, _run, NAME, reentrant=True, access=_access, check=_check)]


@hookimpl(trylast=True)
async def filter_tools(session: Session, tools: Sequence[Tool]) -> Sequence[Tool] | None:
    delegation = delegation_of(session)
    return [tool for tool in tools if tool.name in delegation["tools"]] if delegation else None


@hookimpl
async def prompt_section(session: Session) -> tuple[int, str] | None:
    if not delegation_of(session):
        return None
    name = session.read_options(KindOptions).subagent_kind
    kind = kinds_of(session).get(name) if name else None
    return 10, f"{BRIEF}\n\n{kind.prompt(session)}" if kind else BRIEF


@hookimpl(specname="prompt_section")
async def kinds_in_prompt(session: Session) -> tuple[int, str] | None:
    kinds = kinds_of(session) if "delegate_task" in session.tools and not session.info.small else {}
    if not kinds:
        return None
    from hermes_builtins.work.subagents.kinds import in_prompt

    return 61, in_prompt(kinds)


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    tasks = call.arguments["tasks"] if call.name == "delegate_task" and call.tool.plugin == NAME else ()
    profiles = {task.get("profile") or "" for task in tasks}
    others = ", ".join(sorted(profiles - {"", call.session.profile.name}))
    if others:
        reason = f"It would work with the keys and settings of the profile {others}."
        return Verdict("ask", reason, {"scope": others, "owner_only": True})
    return None


@hookimpl
async def take_up_session(session: Session) -> None:
    if _has_delegated(session):
        await _children(session).recover()


@hookimpl
async def entry_logged(session: Session, record: Record) -> None:
    if isinstance(record.entry, Rewound) and any(note.plugin == NAME for note in session.history.entries(Note)):
        await _children(session).drop_rewound()


@hookimpl
async def recall(session: Session) -> str | None:
    return await _children(session).stopped_reports() if _has_delegated(session) else None


@hookimpl(tryfirst=True)
async def finish_turn(session: Session) -> UserMessage | None:
    """Wait for the subagents if nobody is there, since nothing would run a later turn."""
    if _has_delegated(session) and not session.attended and await _children(session).wait():
        return UserMessage("Your subagents have finished. Their reports follow.")
    return None


@hookimpl(optionalhook=True)
async def background_work(session: Session) -> "list[Work] | None":
    return _children(session).work() if _has_delegated(session) else None
