"""Finding and reading instruction files: SOUL.md, AGENTS.md and their kin."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hermes import Call, HermesError, Note, Session
from hermes.files import read_text
from hermes_builtins.terminal.api import Workplaces
from hermes_builtins.terminal.sandbox.api import read_checked

OWN_NAMES = (".hermes.md", "hermes.md")
SHARED_NAMES = ("agents.md", "claude.md", ".cursorrules")
TEXT_ENDINGS = (".md", ".mdc", ".markdown", ".txt", ".rst", "rules")
MAX_FILE_BYTES = 10_000_000
_FRONT_MATTER = r"\A\s*---[ \t]*\n(?:[\w-]+:.*?\n)?---[ \t]*(\n|\Z)"
# Characters that a model reads and a person does not see: tag letters and direction overrides.
_HIDDEN = "(?<!\U0001f3f4)(?<![\U000e0020-\U000e007f])[\U000e0020-\U000e007f]|[\u202d\u202e]"
_OVERRIDE = r"(?im)^\W*(ignore|disregard|forget) (all |any |your )*(previous|prior|above|earlier) instructions"


def read_instructions(session: Session, path: Path) -> str:
    """Return a file's text, cut to fit the model. One that cannot be used is named to the user and left out."""
    try:
        text = "\n".join(_read(session, path).splitlines()).strip()
    except HermesError as error:
        session.notify(f"{error} It is left out of the prompt.")
        return ""
    if not text:
        return ""
    if path.suffix.lower() == ".mdc" or path.name.lower() in OWN_NAMES:
        text = re.sub(_FRONT_MATTER, "", text, flags=re.DOTALL).strip()
    is_the_users = path.parent == session.profile.home
    found = None if is_the_users else re.search(_HIDDEN, text) or re.search(_OVERRIDE, text)
    if found:
        session.notify(f"{path} is left out of the prompt: {found[0]!a} looks like a prompt injection. Remove that.")
        return f"[BLOCKED: {path.name} looks like a prompt injection.]"
    cap = _cap(session)
    if len(text) <= cap:
        return text
    session.notify(f"{path} has {len(text):,} characters, and this model gets {cap:,}. Its middle is left out.")
    return f"{text[: cap * 7 // 10]}\n[... cut; the whole text is in {path} ...]\n{text[-(cap // 5) :]}"


def _read(session: Session, path: Path) -> str:
    if path.parent == session.profile.home and path.name.lower() in ("soul.md", SHARED_NAMES[0]):
        return read_text(path, MAX_FILE_BYTES)
    _check_link(session, path)
    return read_checked(session, path, MAX_FILE_BYTES)


def _check_link(session: Session, path: Path) -> None:
    """Raise `HermesError` if the path links out of the project, or to a file of another kind.

    A cloned project must not get other files into the prompt by linking to them: not even its own .env.
    """
    home = session.profile.environ.get("HOME")
    tops = (folder for folder in path.parents if os.path.exists(folder / ".git") and str(folder) != home)
    is_in_workspace = path.is_relative_to(session.workspace) or path.is_relative_to(session.workspace.resolve())
    project = os.path.realpath(next(tops, session.workspace if is_in_workspace else path.parent))
    real = Path(os.path.realpath(path))
    if real != path and not real.is_relative_to(project):
        raise HermesError(f"{path} links out of the project, to {real}.")
    if not real.name.lower().endswith(TEXT_ENDINGS):
        raise HermesError(f"{path} links to {real}, which is no file of instructions.")


def project_instructions(session: Session) -> str:
    """Return the instructions of each folder from the repository's top down to the workspace, the nearest last."""
    workspace = session.workspace
    above = [workspace, *workspace.parents]
    root = next((depth for depth, folder in enumerate(above) if os.path.exists(folder / ".git")), 0)
    home = session.profile.environ.get("HOME")
    folders = [folder for folder in above[: root + 1] if folder == workspace or str(folder) != home]
    texts = [_of_folder(session, folder) for folder in reversed(folders)]
    return "\n\n".join(filter(None, texts))


def _of_folder(session: Session, folder: Path) -> str:
    """Return the instructions in the first kind of file that a folder has."""
    for path in _named(folder, (*OWN_NAMES, *SHARED_NAMES[:2])):
        if text := _with_heading(session, [path]):
            return text
    return _with_heading(session, [*_named(folder, SHARED_NAMES[2:]), *sorted(folder.glob(".cursor/rules/*.mdc"))])


def global_instructions(session: Session) -> str:
    """Return the user's own AGENTS.md, which holds in every project."""
    home = session.profile.home
    texts = [read_instructions(session, path) for path in _named(home, SHARED_NAMES[:1]) if home != session.workspace]
    return f"# The user's instructions for every project\n{texts[0]}" if any(texts[:1]) else ""


async def subfolder_instructions(call: Call) -> str:
    """Return the instructions of folders in the workspace that this call is the first to touch."""
    session = call.session
    access = call.access
    visited = session.local(_Visited)
    found = []
    for touched in map(Path, (*access.reads, *access.writes)):
        nearest = touched if os.path.isdir(touched) else touched.parent
        if nearest in visited.folders:
            continue
        root = next((root for root in visited.roots() if nearest.is_relative_to(root)), None)
        for folder in (nearest, *nearest.parents) if root else ():
            if folder in visited.folders or not root or not folder.is_relative_to(root):
                break
            visited.folders.add(folder)
            files = _named(folder, SHARED_NAMES)[:1]
            if files and not session.history.note("prompt", f"read {folder}", newest=1):
                await session.append(Note("prompt", f"read {folder}", {"version": 1}))
                found.append(_with_heading(session, files))
    return "\n\n".join(reversed(found)).strip()


class _Visited:
    def __init__(self, session: Session) -> None:
        self._session = session
        workspace = session.workspace.resolve()
        self.folders = {workspace, *workspace.parents}  # the prompt has theirs

    def roots(self) -> list[Path]:
        workplaces = self._session.profile.find(Workplaces)
        place = workplaces.of(self._session) if workplaces else None
        folders = place.folders if place and place.backend_name == "local" else ()
        return [self._session.workspace.resolve(), *map(Path, folders)]


def _cap(session: Session) -> int:
    if session.info.slow:
        return 800
    if chosen := session.profile.config.section("context_file_max_chars", int):
        return chosen
    window = session.info.window or 0
    return window // 2 if 0 < window < 40_000 else min(max(int(window * 0.24), 20_000), 500_000)


def _named(folder: Path, names: Iterable[str]) -> list[Path]:
    """Return the files with these names, in any letter case, in the order of the names."""
    try:
        present = sorted(os.listdir(folder))
    except OSError:  # not a folder, or not ours to read
        return []
    paths = []
    for name in names:
        paths += [folder / file for file in present if file.lower() == name]
    return [path for path in paths if path.is_file()]


def _with_heading(session: Session, paths: Iterable[Path]) -> str:
    texts = {os.path.relpath(path, session.workspace): read_instructions(session, path) for path in paths}
    return "\n\n".join(f"# Project instructions from {name}\n{text}" for name, text in texts.items() if text)
