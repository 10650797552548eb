"""A short view of the current folder and its git branch, which saves the model its first look around.

No program is started for it. Even `git status` runs the filters that a repository's own config names.
"""

import json
import os
from collections import deque
from collections.abc import Container
from pathlib import Path

from hermes import Note, Opened, Session
from hermes.hooks import invoke
from hermes_builtins.terminal.api import workplace
from hermes_builtins.tools.files.api import hidden_from

MOST_NAMES = 40
MOST_CHARS = 700
MOST_SCANNED = 2000
NEVER_OPENED = {"node_modules/", "__pycache__/", "venv/", "build/", "dist/", "target/"}
BRANCH = b"ref: refs/heads/"
# A small model heeds what stands next to the task, and the first advice most. Without this it tries to move, join
# and count files with the file tools.
HOW_TO_WORK = "Work by calling tools. If one shell command can do it, call terminal. Read a file before you edit it."


async def overview_if_new(session: Session) -> str | None:
    """Return what the model does not know yet about its folder."""
    if not session.history.messages:
        return await _overview(session)
    told = session.history.note("files", "workspace", newest=1)
    before = told.data["path"] if told else next(session.history.entries(Opened)).workspace
    if before == str(session.workspace):
        return None
    await session.append(Note("files", "workspace", {"version": 1, "path": str(session.workspace)}))
    moved = f"(The session has moved from {before} to {session.workspace}. Paths are now relative to that.)"
    return "\n".join(filter(None, (moved, await _overview(session))))


async def _overview(session: Session) -> str | None:
    place = workplace(session)
    if place.backend_name != "local":  # a look would start the container
        return None
    folder = place.resolve(".")
    if Path(place.resolve("~")).is_relative_to(folder):  # a home is no project, and its names are private
        return None
    if not await invoke(_names_in, folder, "", ()):  # working out what is hidden takes longer than this look
        return None
    hidden = await hidden_from(session)
    names = await invoke(_listing, folder, hidden)
    if not names:
        return None
    branch = _branch(Path(place.project))
    in_git = f" It is a git repository, on the branch {_quoted(branch)}." if branch else ""
    view = f"(Files in the current folder: {', '.join(names)}.{in_git})"
    return f"{view}\n{HOW_TO_WORK}" if "terminal" in session.tools else view


def _listing(root: str, hidden: Container[str]) -> list[str]:
    """List the folder, and put each subfolder's content in its place for as long as there is room."""
    names = _names_in(root, "", hidden)
    if not _fits(names):
        shown = sorted(names, key=lambda name: not name.endswith("/"))[:MOST_NAMES]
        while not _fits(shown):
            shown.pop()
        return [*map(_quoted, shown), "and more"]
    folders = deque(name for name in names if name.endswith("/"))
    while folders:
        folder = folders.popleft()
        if f"{Path(folder).name}/" in NEVER_OPENED:
            continue
        inside = _names_in(root, folder, hidden)
        opened = [name for name in names if name != folder] + inside
        if inside and _fits(opened):
            names = opened
            folders += [name for name in inside if name.endswith("/")]
    return [_quoted(name) for name in sorted(names)]


def _names_in(root: str, folder: str, hidden: Container[str]) -> list[str]:
    """Return what a folder holds, relative to `root`. A subfolder ends in a slash, and links are not followed."""
    names: list[str] = []
    try:
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                if len(names) == MOST_SCANNED:
                    break
                if not entry.name.startswith(".") and entry.name.isprintable() and entry.path not in hidden:
                    names.append(folder + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else ""))
    except OSError:  # a tool that goes there will meet the same, and say so
        return []
    return sorted(names)


def _fits(names: list[str]) -> bool:
    return len(names) <= MOST_NAMES and len(", ".join(names).encode()) <= MOST_CHARS


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if set(name) & set(' ,()"') else name


def _branch(project: Path) -> str:
    head = project / ".git" / "HEAD"
    try:
        if not head.is_file():
            return ""
        with head.open("rb") as file:
            line = file.readline(200)
    except OSError:
        return ""
    return line.removeprefix(BRANCH).decode(errors="replace").strip() if line.startswith(BRANCH) else ""
