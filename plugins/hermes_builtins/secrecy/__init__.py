"""Learns the secrets of the workspace's `.env` files, and keeps known secrets out of calls.

See docs/reference/safety.md.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from hermes import Call, Session, ToolError, ToolResult, Verdict, hookimpl
from hermes.hooks import invoke
from hermes_builtins.secrecy.env_files import EnvFiles, paths_named_by


@hookimpl
def settings() -> Mapping[str, str]:
    return {"security": "hermes_builtins.secrecy.options:Options"}


@hookimpl
def provides() -> Mapping[str, str]:
    queue = f"{__name__}.search_queue:SearchQueue"
    return {queue: queue}


@hookimpl
def prompt_section(session: Session) -> str | None:
    session.local(EnvFiles).glance()  # the prompt is masked once all sections are in
    if not session.profile.config.get("security.tool_secrets"):
        return None
    from hermes_builtins.secrecy.arguments import describe_grants

    return describe_grants(session)


@hookimpl(tryfirst=True)
def before_message(session: Session) -> None:
    session.local(EnvFiles).glance()


@hookimpl(tryfirst=True)
async def judge_call(call: Call) -> Verdict | None:
    from hermes_builtins.secrecy.arguments import judge
    from hermes_builtins.secrecy.search_queue import SearchQueue

    files = call.session.local(EnvFiles)
    named = paths_named_by(call)
    reads_one_file = call.name == "read_file"
    if not (reads_one_file and files.is_up_to_date(named)):
        await call.session.profile.get(SearchQueue).look_around(files, named, reads_one_file)
    return judge(call)


@hookimpl(trylast=True)
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    from hermes_builtins.secrecy.arguments import with_granted_values
    from hermes_builtins.secrecy.remote import RemoteFiles, runs_elsewhere
    from hermes_builtins.secrecy.search_queue import SearchQueue

    remote = call.session.local(RemoteFiles) if runs_elsewhere(call) else None
    if remote:  # not sooner: a call that is refused must start no container
        await invoke(remote.look_around, call)
    filled = with_granted_values(call)
    if call.tool.read_only:
        return await proceed(filled)
    files, named = call.session.local(EnvFiles), paths_named_by(call)
    async with call.session.profile.get(SearchQueue).searching_after(files, named):  # it may write a file, and show it
        result = await proceed(filled)
    if remote:
        with suppress(ToolError):  # the result matters more, and the next call says that the backend is gone
            await invoke(remote.look_around, call)
    return result
