"""Learns the secrets of the workspace's `.env` files, and keeps known secrets out of calls. See docs/secrets.md."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from hermes import Call, Session, ToolResult, Verdict, hookimpl
from hermes.hooks import invoke
from hermes_builtins.secrecy import arguments
from hermes_builtins.secrecy.finding import EnvFiles, paths_named_by


@hookimpl
def settings() -> Mapping[str, Any]:
    return {"security": arguments.Options}


@hookimpl
def prompt_section(session: Session) -> str | None:
    session.local(EnvFiles).glance()  # the prompt is masked once all sections are in
    return arguments.describe_grants(session)


@hookimpl(tryfirst=True)
def before_message(session: Session) -> None:
    session.local(EnvFiles).glance()


@hookimpl(tryfirst=True)
async def judge_call(call: Call) -> Verdict | None:
    await invoke(call.session.local(EnvFiles).look_around, paths_named_by(call))
    return arguments.judge(call)


@hookimpl(trylast=True)
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    filled = arguments.with_granted_values(call)
    if call.tool.read_only:
        return await proceed(filled)
    named = paths_named_by(call)
    result = await proceed(filled)
    await invoke(call.session.local(EnvFiles).look_around, named)  # it may have written a file, and shown it too
    return result
