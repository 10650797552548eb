"""From the command line to a session, and on to a single query or the chat."""

import sys
from collections.abc import Awaitable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from hermes import HermesError, ModelChoice, Profile, Session, SessionInfo, UserMessage
from hermes.cli import for_profile
from hermes_builtins.frontends.terminal_chat.outcome import Outcome
from hermes_builtins.frontends.terminal_chat.prompt import read_message
from hermes_builtins.sessions.api import Sessions

Values = Mapping[str, Any]


def launch(profile: Profile, values: Values) -> int:
    """Run as the options say, and return the exit code."""
    outcome = Outcome()
    try:
        single = any(values[name] is not None for name in ("oneshot", "query", "query_file"))
        if not single and not values["as_json"] and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            if values["images"]:
                raise click.UsageError("--image needs a prompt. Add -z or -q.")
            return _interact(profile, values, outcome)
        profile.check()
        message = read_message(values)
        if message is None and not (values["resume"] or values["continue_"]):
            raise click.UsageError('There is no prompt. Give one with -z "...", or run hermes in a terminal to chat.')
        return profile.run(_counted(_single_query(profile, values, message, outcome), values, outcome))
    except (HermesError, click.UsageError, KeyboardInterrupt) as error:
        outcome.failure = profile.secrets.mask(str(error)) or "Interrupted."
        raise
    finally:
        if values["as_json"]:
            from hermes_builtins.frontends.terminal_chat.events import print_result

            print_result(outcome)
        if values["usage_file"]:
            from hermes_builtins.frontends.terminal_chat.usage import write_usage

            write_usage(values["usage_file"], profile, outcome)


async def _counted(run: Awaitable[int], values: Values, outcome: Outcome) -> int:
    try:
        return await run
    finally:
        if values["usage_file"]:
            from hermes_builtins.frontends.terminal_chat.usage import count_beside

            await count_beside(outcome)


async def _single_query(profile: Profile, values: Values, message: UserMessage | None, outcome: Outcome) -> int:
    from hermes_builtins.frontends.terminal_chat.one_shot import run_one_shot

    async with await _start(profile, values) as session:
        outcome.follow(session)
        return await run_one_shot(session, message, values, outcome)


def _interact(profile: Profile, values: Values, outcome: Outcome) -> int:
    interface = values["interface"] or profile.config.section("display.interface", str).strip().lower() or "cli"
    if interface not in ("cli", "tui"):
        raise HermesError(f"{profile.config.where('display.interface')}: display.interface must be cli or tui.")
    url = profile.secrets.get("HERMES_TUI_GATEWAY_URL") if interface == "tui" else None
    if url:
        from hermes_builtins.frontends.terminal_chat.thin_client import run_thin_client

        return profile.run(run_thin_client(profile, url, values))
    if sys.platform != "win32" and profile.environ.get("TERM") in ("dumb", "unknown"):
        interface = "plain"
    early: Any = None
    if sys.platform != "win32" and interface == "cli":
        from hermes_builtins.frontends.terminal_chat.early_prompt import EarlyPrompt

        early = EarlyPrompt("> " if profile.name == "default" else f"{profile.name}> ")
    try:
        profile.check()
        if not any(values[name] for name in ("provider", "model", "resume", "continue_")):
            for impl in profile.hooks.impls("before_chat"):
                arguments = [profile] if impl.argnames else []
                impl.function(*arguments)
        chat = _chat(profile, {**values, "interface": interface, "early": early}, outcome)
        return profile.run(_counted(chat, values, outcome))
    finally:
        if early:
            early.close()


async def _chat(profile: Profile, values: Values, outcome: Outcome) -> int:
    from hermes_builtins.frontends.terminal_chat.interactive import run_interactive

    notices = list[str]()
    notify = profile.notify

    def keep(text: str) -> None:
        notices.append(for_profile(profile, text))
        notify(text)

    profile.notify = keep
    session = await _start(profile, values)
    return await run_interactive(session, values, outcome, notices[:])


async def _start(profile: Profile, values: Values) -> Session:
    model = ModelChoice(values["provider"] or "", values["model"] or "")
    options = {}
    if values["toolsets"] is not None:
        options["toolsets"] = values["toolsets"].replace(",", " ").split()
    folder = values["folder"]
    reference = values["resume"] or values["continue_"]
    if reference:
        found = await _earlier_session(profile, reference, folder)
        moved = folder or await profile.get(Sessions).new_workspace(found, Path.cwd())
        moved = moved if moved != Path(found.workspace) else None
        session = await Session.resume(profile, found.id, workspace=moved, model=model, options=options)
        if session.workspace != (folder or Path.cwd()):
            profile.notify(f"This session works in {session.workspace}.")
    elif values["worktree"]:
        from hermes_builtins.work.subagents.api import Worktrees

        open_in = partial(Session.open, profile, model=model, options=options)
        session = await profile.get(Worktrees).open_session(folder or Path.cwd(), open_in)
    else:
        session = await Session.open(profile, workspace=folder, model=model, options=options)
    if values["title"]:
        await session.store.set_title(session.id, values["title"])
    session.options.update(values["options"])
    if values["added_folders"]:
        await _add_folders(session, values["added_folders"])
    return session


async def _earlier_session(profile: Profile, reference: str, folder: Path | None) -> SessionInfo:
    """Find a session. `latest` is the last one in this folder, or with none here and no `--in`, the last anywhere."""
    found = await profile.get(Sessions).find(reference)
    here = folder or Path.cwd()
    if reference.strip().lower() != "latest" or Path(found.workspace) == here:
        return found
    holder = Path(found.workspace).parent
    if not folder and holder.name == ".worktrees" and here.is_relative_to(holder.parent):
        return found  # `--worktree` started it from here
    there = await _last_in(profile, here)
    if not there and folder:
        raise HermesError(f"There is no earlier session in {folder}. Start one without -c or -r.")
    if not there:
        profile.notify("This folder has no earlier session, so the last one anywhere goes on.")
    return there or found


async def _last_in(profile: Profile, folder: Path) -> SessionInfo | None:
    where = {"source": "cli", "parent": "", "workspace": str(folder)}
    return next(iter(await (await profile.store()).sessions(1, where)), None)


async def _add_folders(session: Session, folders: Sequence[str]) -> None:
    from hermes_builtins.terminal.api import workplace

    try:
        for folder in folders:
            await workplace(session).add_folder(folder)
    except BaseException:
        await session.aclose()
        raise
