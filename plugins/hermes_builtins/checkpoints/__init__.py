"""A snapshot of the workspace before each turn's first change, and `/rollback`."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping

import click

from hermes import Call, Note, Session, SlashCommand, ToolResult, UserMessage, hookimpl
from hermes.store import readable

requires = ["terminal"]


@hookimpl
def settings() -> Mapping[str, str]:
    return {"checkpoints": "hermes_builtins.checkpoints.options:Section"}


@hookimpl(optionalhook=True)
def chat_options() -> Iterable[click.Option]:
    return [click.Option(["--checkpoints"], is_flag=True, help="Take checkpoints even if the config turns them off.")]


@hookimpl
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    if written := [path for path in map(str, call.access.writes) if path.startswith("/") or os.path.isabs(path)]:
        from hermes_builtins.checkpoints.taking import Taker

        await call.session.local(Taker).before_change(written)
    return await proceed(call)


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    from hermes_builtins.checkpoints.rollback import USAGE, rollback

    return [SlashCommand("rollback", "List checkpoints, compare with one, or restore its files.", rollback, USAGE)]


@hookimpl
async def recall(session: Session) -> str | None:
    """The model must not go on as if its edits were still there."""
    for _, _, entry in reversed(session.history.live):
        if isinstance(entry, UserMessage):
            break
        if isinstance(entry, Note) and (entry.plugin, entry.topic) == ("checkpoints", "restored"):
            paths = readable(entry.data, "This session's note of a rollback")["paths"]
            return f"(The user rolled these files back to an earlier state: {paths}.)"
    return None
