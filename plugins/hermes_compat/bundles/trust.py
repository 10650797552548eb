"""`hermes trust` and `/trust`: the user's yes to a project's hooks and MCP servers."""

from pathlib import Path

import click

from hermes import HermesError, Profile, Session
from hermes.cli import say
from hermes.convert import BOOLEANS
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import yes_option
from hermes_builtins.lib.wording import visible
from hermes_compat.bundles import project_folders
from hermes_compat.bundles.projects import Project
from hermes_compat.bundles.summary import program_lines

STATES = {True: "allowed", False: "turned off", None: "off until you agree"}


def _project(profile: Profile, workspace: Path) -> Project:
    project = Project(profile, project_folders(profile, workspace))
    if not project.with_programs:
        raise HermesError("This project has no hook in .claude, and no server in .mcp.json.")
    return project


def _described(project: Project) -> str:
    lines = []
    for guest in project.with_programs:
        lines.append(f"{guest.root}: {STATES[project.answer(guest)]}")
        lines += [f"  {line}" for line in program_lines(guest, in_full=True)]
    return visible("\n".join(lines))


@click.command()
@yes_option
@click.option("--revoke", is_flag=True, help="Turn them off, and stop mentioning them.")
@click.pass_obj
def trust(profile: Profile, yes: bool, revoke: bool) -> None:
    """Let this project's Claude Code hooks and .mcp.json servers run, until they change.

    Example: hermes trust
    """
    project = _project(profile, Path.cwd())
    if not revoke:
        say(_described(project))
        confirm("Let them run?", yes)
    project.remember(trusted=not revoke)
    say("They are turned off." if revoke else "They will run, until the project changes them.")


def _shown(_: Session) -> list[str]:
    return []


async def trust_from_chat(session: Session, word: str) -> str:
    project = _project(session.profile, session.workspace)
    trusted = BOOLEANS.get(word.strip().lower())
    if word.strip() and trusted is None:
        raise HermesError("Write /trust, /trust yes or /trust no.")
    described = _described(project)
    shown = session.local(_shown)
    if trusted is None or (trusted and shown and shown != [described]):  # a yes is for what the user has read
        shown[:] = [described]
        return f"{described}\nTo let them run: /trust yes. To keep them off: /trust no."
    shown.clear()
    project.remember(trusted)
    lines = _described(project)
    project.turn_on_hooks(session)
    await session.reload_tools()
    return lines if trusted else "They are turned off."
