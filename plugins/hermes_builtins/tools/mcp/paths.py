"""The files that a call names to a server on this machine, so that it is judged as a file tool's call is.

Such a server has all the user's rights. MCP does not say which arguments are paths, so they are told by name and form.
"""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from hermes import Access, Call
from hermes_builtins.lib.arguments import named_texts
from hermes_builtins.lib.hosts import LOOPBACK_NAMES
from hermes_builtins.tools.mcp.entries import Entry

PATH_NAME = re.compile(r"(path|file(_?name)?|dir|director(y|ie)|folder|cwd|root|src|source|dest|destination)s?$", re.I)
# These as often name a city, an account or a part of a page.
VAGUE_NAME = re.compile(r"(root|src|source|dest|destination|profile)s?$", re.I)
SELECTOR_NAME = re.compile(r"(^|_)(x|json_?)paths?$", re.I)
LONGEST_PATH = 4096


def has_the_users_files(entry: Entry) -> bool:
    if entry.command:
        return not entry.sandbox
    return urlsplit(entry.url).hostname in LOOPBACK_NAMES


def access_of(entry: Entry, call: Call) -> Access:
    home = Path(call.session.profile.environ.get("HOME") or Path.home())
    given = _given_folders(entry, home)
    # Servers start a relative path in their own folder, or in one that they were given.
    starts = [Path(entry.cwd) if entry.cwd else call.session.workspace, *given]
    named: list[tuple[str, Path]] = []
    reads: list[Path | str] = []
    writes: list[Path | str] = []
    for name, text in named_texts(call.arguments):
        if not _could_be_a_path(text):
            continue
        path = _as_path(text.strip(), home)
        if PATH_NAME.search(name) and not SELECTOR_NAME.search(name):
            named.append((name, path))
        elif path.is_absolute() and path.name and os.path.lexists(path):
            reads.append(path)
    # One argument that is surely a path makes the others paths too, as in a move from a/b to c.
    may_create = not call.tool.read_only and any(_is_surely_a_path(name, path, starts) for name, path in named)
    for _, path in named:
        for place in _places(path, starts, may_create):
            if _needs_write_access(call, place, given, home):
                writes.append(place)
            else:
                reads.append(place)
    access_to_all = ["/"]  # what else the server touches is not known, so its calls keep their order
    if call.tool.read_only:
        return Access([*access_to_all, *reads])
    return Access(reads, [*access_to_all, *writes])


def _is_surely_a_path(name: str, path: Path, starts: list[Path]) -> bool:
    if not VAGUE_NAME.search(name) or any(os.path.lexists(start / path) for start in starts):
        return True
    has_a_folder_or_a_dot = re.search(r"[/\\]|\.\w", str(path))
    is_url = re.match(r"\w{2,}:", str(path))
    return bool(has_a_folder_or_a_dot) and not is_url


def _places(path: Path, starts: list[Path], may_create: bool) -> list[Path]:
    """Return the files of this machine that an argument may mean."""
    if path.is_absolute():
        return [path] if os.path.lexists(Path(*path.parts[:2])) else []  # else it is a service's, such as /v1/users
    return [start / path for start in starts if may_create or os.path.lexists(start.joinpath(*path.parts[:1]))]


def _needs_write_access(call: Call, path: Path, given: list[Path], home: Path) -> bool:
    """Return whether to judge the path as one that is written.

    The user has agreed to changes in a folder that they gave to the server, unless it holds their whole home or
    Hermes's. What is hidden there stays hidden, since the path is still judged as one that is read.
    """
    if call.tool.read_only:
        return False
    real = Path(os.path.realpath(path))
    homes = (home.resolve(), call.session.profile.root.resolve())
    if real.is_relative_to(homes[1]) or real.is_relative_to(call.session.workspace.resolve()):
        return True
    agreed = [folder for folder in given if not any(each.is_relative_to(folder) for each in homes)]
    return not any(real.is_relative_to(folder) for folder in agreed)


def _given_folders(entry: Entry, home: Path) -> list[Path]:
    """Return the folders that the server's settings name, as in `server-filesystem ~/notes` or `--root=/srv`."""
    texts = [*(argument.rpartition("=")[2] for argument in entry.args), *entry.env.values()]
    paths = (_as_path(text, home) for text in texts)
    return [path.resolve() for path in paths if path.is_absolute() and os.path.isdir(path)]


def _as_path(text: str, home: Path) -> Path:
    if text[:5].lower() == "file:":
        from urllib.request import url2pathname

        return Path(url2pathname(re.sub(r"^//[^/]*", "", text[5:])))
    return home / text[2:] if text == "~" or text.startswith(("~/", "~\\")) else Path(text)


def _could_be_a_path(text: str) -> bool:
    return bool(text.strip()) and len(text) <= LONGEST_PATH and not re.search(r"[\0\n]|%00", text)
