"""The folders that a session works on: its project, and those of `--add-dir` and `/add-dir`."""

import os
from pathlib import Path

from hermes import HermesError, Note, Session
from hermes_builtins.lib.system.api import real_path
from hermes_builtins.lib.trusted_programs import TEMP_FOLDERS
from hermes_builtins.terminal import TerminalOptions
from hermes_builtins.terminal.api import workplace
from hermes_builtins.terminal.sandbox.api import Sandbox

# A person starts these in a folder of their project. A job or a program is given just the folder that it may change.
STARTED_BY_A_PERSON = ("cli", "acp", "dashboard")


def project_of(session: Session, start: str) -> str:
    inherited = session.read_options(TerminalOptions).project
    if inherited and Path(start).is_relative_to(inherited) and _top_of_repository(session, start) == inherited:
        return inherited
    return _top_of_repository(session, start) if session.source in STARTED_BY_A_PERSON else start


def _top_of_repository(session: Session, start: str) -> str:
    """A repository of the whole home, or of the temp folder, is no project. Nor is one that holds Hermes's home."""
    environ = session.profile.environ
    top = next((folder for folder in (Path(start), *Path(start).parents) if os.path.lexists(folder / ".git")), None)
    if not top:
        return start
    home = Path(real_path(environ.get("HOME") or str(Path.home())))
    too_wide = [home, home / ".config", session.profile.root, *TEMP_FOLDERS, environ.get("TMPDIR") or "/tmp"]
    is_too_wide = any(Path(real_path(str(folder))).is_relative_to(top) for folder in too_wide)
    return start if is_too_wide else top.as_posix()


async def add_dir(session: Session, typed: str) -> str:
    """`/add-dir`."""
    place = workplace(session)
    if typed.strip():
        await place.add_folder(typed.strip().strip("\"'"))
    return f"This session can change: {', '.join(place.folders)}"


async def add_folder(session: Session, folder: str) -> None:
    _check_folder(session, folder)
    place = workplace(session)
    if not any(Path(folder).is_relative_to(other) for other in place.folders):
        data = {"version": 1, "paths": [*place.added_folders, folder], "outlasts_rewind": True}
        await session.append(Note("terminal", "folders", data))


def _check_folder(session: Session, folder: str) -> None:
    if workplace(session).backend_name != "local":
        raise HermesError("Folders can be added only on the local backend. For a container, mount the folder.")
    if not os.path.isdir(folder):
        raise HermesError(f"{folder} is not a folder. Check the path.")
    sandbox = session.profile.find(Sandbox)
    verdict = sandbox.judge_path(session, folder, writing=True) if sandbox else None
    if verdict and verdict.action == "deny":
        raise HermesError(f"That folder cannot be added. {verdict.reason}")
    if Path(workplace(session).resolve("~")).is_relative_to(folder):
        raise HermesError(f"{folder} holds all of your home. Add a folder in it, or start Hermes there.")


async def news_of_folders(session: Session) -> str:
    """Return a line about the added folders that the model has not heard of."""
    folders = list(workplace(session).added_folders)
    note = session.history.note("terminal", "folders told", newest=1)
    told = note.data["paths"] if note else []
    new = [folder for folder in folders if folder not in told]
    if not new:
        return ""
    # The first note also keeps the folders of `--add-dir` past this run.
    await session.append(
        Note("terminal", "folders", {"version": 1, "paths": folders, "outlasts_rewind": True}),
        Note("terminal", "folders told", {"version": 1, "paths": folders}),
    )
    return f"(You may also read and change {', '.join(new)}.)"
