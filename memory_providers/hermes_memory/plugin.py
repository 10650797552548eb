"""The `memory` plugin: MEMORY.md and USER.md, and beside them the provider that `memory.provider` names."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from hermes import Access, Call, HermesError, Profile, Session, SlashCommand, Tool, UserMessage, Verdict, hookimpl
from hermes.convert import KeyPath, did_you_mean
from hermes_memory.api import GROUP, MemoryHooks, MemoryProviders
from hermes_memory.files import SessionOptions, current_notebooks, notebooks, options_of

if TYPE_CHECKING:
    from hermes_builtins.learning.api import Change

DESCRIPTION = (
    "Save a lasting fact for later sessions, unasked when the user states a preference or corrects you. One short "
    "sentence each; no task progress or secrets. target: user (who they are, what they prefer), project (this "
    "workspace only) or memory (the rest). old_text is a piece of the entry to replace or remove."
)
_OPERATION = {
    "action": {"type": "string", "enum": ["add", "replace", "remove"]},
    "content": {"type": "string"},
    "old_text": {"type": "string"},
}


@hookimpl
def hookspecs() -> object:
    return MemoryHooks


@hookimpl
def provides() -> Mapping[type, str]:
    return {MemoryProviders: "hermes_memory.selection:InstalledProviders"}


@hookimpl
def session_options() -> list[type]:
    return [SessionOptions]


@hookimpl
def settings() -> Mapping[str, str]:
    return {"memory": "hermes_memory.options:Options"}


@hookimpl
def plugins_loaded(profile: Profile) -> None:
    try:
        name = profile.config.section("memory.provider", str)
    except HermesError:  # `profile.check` names the line
        return
    if name:
        from hermes_memory.selection import load_chosen

        load_chosen(profile)


@hookimpl
def check_config(profile: Profile) -> Iterator[tuple[KeyPath, str]]:
    from hermes_memory.selection import chosen

    name = chosen(profile)
    known = profile.plugins.names(GROUP)
    installed = [info.name.lower() for info in profile.plugins.found.values()]
    if name and name.lower() not in installed and not profile.safe_mode:
        advice = did_you_mean(name, known) or " Install it first, with `hermes plugins install`."
        yield ("memory", "provider"), f"memory.provider: the memory provider {name!r} is not installed.{advice}"


@hookimpl
def commands() -> Mapping[str, str]:
    return {"memory": "hermes_memory.command:memory"}


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    from hermes_memory.command import run_slash

    return [SlashCommand("memory", "Show or search what the agent remembers.", run_slash, "[WORDS]")]


@hookimpl
async def tools(session: Session) -> list[Tool]:
    targets = [book.target for book in notebooks(session) if book.writable]
    if not targets:
        return []
    properties = {
        "target": {"type": "string", "enum": targets},
        **_OPERATION,
        "operations": {"type": "array", "items": {"type": "object", "properties": _OPERATION}},
    }
    schema = {"type": "object", "properties": properties, "required": ["target"]}
    rare = ("operations",)
    return [Tool("memory", DESCRIPTION, schema, _run, "memory", access=_access, check=_check, rare=rare)]


def _access(call: Call) -> Access:
    return Access(writes=["memory"])


def _check(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    from hermes_memory.files.tool import check

    return check(arguments)


async def _run(call: Call) -> Any:
    from hermes_memory.files.tool import run

    return await run(call)


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    edits_files = call.tool.access and not call.tool.read_only and call.name != "terminal"
    if not (call.name == "memory" or edits_files) or not options_of(call.session.profile).write_approval:
        return None
    from hermes_memory.files.tool import question

    reason = question(call)
    return Verdict("ask", f"memory.write_approval is on, and {reason}.", {"always_ask": True}) if reason else None


@hookimpl
async def prompt_section(session: Session) -> tuple[int, str] | None:
    books = [book for book in await current_notebooks(session) if book.path.exists()]
    if not books:
        return None
    from hermes_memory.files.recall import snapshot

    return 85, snapshot(session, books)


@hookimpl
async def before_message(session: Session) -> None:
    if not session.hooks.impls("memory_written") or session.parent:
        return
    from hermes_memory.files.copies import announce_removals

    try:
        for book in await current_notebooks(session):
            if book.writable:
                await announce_removals(session, book)
    except HermesError as error:  # raised from this hook, it would refuse the message
        session.notify(str(error))


@hookimpl
async def recall(session: Session, message: UserMessage) -> str | None:
    is_owners = not session.user and not session.parent
    if is_owners and (session.profile.home / "memories" / "users").is_dir() and notebooks(session):
        from hermes_memory.files.merge import merge_owners_chats

        await merge_owners_chats(session)
    books = [book for book in await current_notebooks(session) if book.path.exists() or book.archive.exists()]
    if not books:
        return None
    from hermes_memory.files.recall import recalled

    return await recalled(session, books, message.text)


@hookimpl(optionalhook=True)
def undo_change(profile: Profile, change: "Change", force: bool) -> bool | None:
    if change.kind != "memory":
        return None
    from hermes_memory.files.undo import undo

    undo(profile, change.data, force)
    return True
