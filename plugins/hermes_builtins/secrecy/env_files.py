"""Finding a workspace's `.env` files, and their changes, in bounded time."""

import os
import re
import stat
import threading
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hermes import Call, HermesError, Session
from hermes.files import is_settled
from hermes_builtins.terminal.api import Workplaces

GLANCE_SECONDS = 0.01  # before the first request, and for each message
FIRST_SEARCH_SECONDS = 1.0  # before the first call
SEARCH_SECONDS = 0.025  # around each later call
REST_SECONDS = 0.5  # between searches, while calls only read single files, as a script does by the hundred
MOST_FOLDERS = 50_000
MOST_ENTRIES = 10_000  # of one folder
MOST_NAMED = 50  # of one call
MOST_SECRETS = 2_000
LARGEST_FILE = 256_000
KEPT_LISTINGS = 10_000

# A session that calls no tool often meets no such name, so these are compiled on first use.
_ENV_FILE = r"(?i)\.env(rc)?([._-].*)?|.+\.env|\.flaskenv|\.dev\.vars(\..+)?"
_TEMPLATE = r"(?i)(^|[._-])(example|sample|template|tpl|dist|schema)($|[._-])"
_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.production", ".envrc")
_NOT_THE_PROJECT = {"node_modules", "site-packages", "__pycache__", "venv", ".venv", ".git", ".hg", ".svn", ".tox"}
_NOT_THE_PROJECT |= {".cache", ".npm", ".cargo", ".rustup", ".gradle", ".m2"}

Stamp = tuple[int, int, int]


def is_env_file(name: str) -> bool:
    folded = name.casefold()
    if "env" not in folded and "vars" not in folded:
        return False
    return bool(re.fullmatch(_ENV_FILE, name)) and not re.search(_TEMPLATE, name)


def paths_named_by(call: Call) -> list[Path]:
    access = call.access
    names = [*map(str, access.reads), *map(str, access.writes), *words_like_paths(call)]
    names = list(dict.fromkeys(name for name in names if len(name) < 1000))[:MOST_NAMED]
    return [Path(os.path.normpath(os.path.join(call.session.workspace, name))) for name in names]


def words_like_paths(call: Call) -> list[str]:
    if call.tool.local:  # its other arguments are a file's text
        return [str(call.arguments.get("path") or ".")]
    names = []
    for value in call.arguments.values():
        if isinstance(value, str):
            words = re.split(r"""[\s"'`=@<>|;&(),]+""", value[:20_000])
            names += [word for word in words if "/" in word or is_env_file(word)]
    return names


class EnvFiles:
    """A search for `.env` files, whose values it has the profile protect.

    Each search goes on where the last one ran out of time.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._roots: list[str] = []
        self._lock = threading.Lock()
        self._files: dict[str, Stamp | None] = {}
        self._folders: dict[str, Stamp | None] = {}
        self._unvisited: deque[str] = deque()  # shallow folders come first
        self._visited: deque[str] = deque()
        self._secrets: set[str] = set()
        self._has_warned = False
        self._knows_all_roots = False
        self._seconds = FIRST_SEARCH_SECONDS
        self._rests_until = 0.0

    def glance(self) -> None:
        with self._lock:
            self._add_roots()
            self._search(GLANCE_SECONDS)

    def look_around(self, named: list[Path], reads_one_file: bool = False) -> None:
        """Read what a call names, however large the tree is, and then go on with the search."""
        with self._lock:
            self._add_roots()
            for folder in self._folders_around(named):
                self._visit(folder)
            for path in named:
                if is_env_file(path.name):
                    self._read(str(path))
            if reads_one_file and time.monotonic() < self._rests_until:
                return
            self._search(self._seconds)
            self._seconds = SEARCH_SECONDS
            self._rests_until = time.monotonic() + REST_SECONDS

    def is_up_to_date(self, named: list[Path]) -> bool:
        """Return whether `look_around` would find nothing to do for a call that reads one file.

        This takes a few stats.
        """
        if self._lock.locked() or time.monotonic() >= self._rests_until or not self._knows_all_roots:
            return False
        if any(is_env_file(path.name) for path in named) or self._new_added_folders():
            return False
        stamps = {folder: _stamp_of(folder, stat.S_IFDIR) for folder in self._folders_around(named)}
        return all(stamp is None or stamp == self._folders.get(folder) for folder, stamp in stamps.items())

    def _folders_around(self, named: list[Path]) -> set[str]:
        """Return these paths and the folders above them, as far as they lie in the roots."""
        found = set()
        starts = tuple(os.path.normcase(os.path.join(root, "")) for root in self._roots)
        for path in map(str, named):
            while path not in found and os.path.normcase(os.path.join(path, "")).startswith(starts):
                found.add(path)
                path = os.path.dirname(path)
        return found

    def _add_roots(self) -> None:
        """Add the folders where commands may read a `.env`.

        These are the workspace, `terminal.cwd`, the repository around that, and the folders that the user added.
        """
        roots = self._new_added_folders()
        if self._knows_all_roots and not roots:
            return
        roots.insert(0, str(self._session.workspace))
        with suppress(HermesError):  # `terminal.cwd` names no folder yet, which the tools report
            start = self._local_start()
            if start:
                home = Path(os.path.realpath(self._session.profile.environ.get("HOME") or Path.home()))
                roots += [str(start), str(_top_of_repository(start, home))]
            self._knows_all_roots = True
        for root in roots:
            if root not in self._roots:
                self._roots.append(root)
                self._folders.setdefault(root, None)
                self._unvisited.append(root)

    def _new_added_folders(self) -> list[str]:
        workplaces = self._session.profile.find(Workplaces)
        added = workplaces.of(self._session).added_folders if workplaces else ()
        return [folder for folder in added if folder not in self._roots]

    def _local_start(self) -> Path | None:
        """Return the folder where commands start, or None if they run on another machine."""
        profile = self._session.profile
        workplaces = profile.find(Workplaces)
        if not workplaces:
            return self._session.workspace
        place = workplaces.of(self._session)
        if place.backend_name != "local":
            return None
        # Only `terminal.cwd` needs the backend, which a session that runs no command should not load.
        has_cwd = place.own_settings.get("cwd") or profile.config.get("terminal.cwd")
        return Path(place.start_directory) if has_cwd else self._session.workspace

    def _search(self, seconds: float) -> None:
        began = time.monotonic()
        for root in self._roots:
            self._visit(root)
        for path in list(self._files):
            if time.monotonic() > began + seconds + FIRST_SEARCH_SECONDS:
                break
            self._read(path)
        for _ in range(len(self._visited)):
            if time.monotonic() > began + (seconds / 2 if self._unvisited else seconds):
                break
            self._visit(self._visited[0])
            self._visited.rotate(-1)
        while self._unvisited and time.monotonic() < began + seconds:
            self._visited.append(self._unvisited.popleft())
            self._visit(self._visited[-1])

    def _visit(self, folder: str) -> None:
        is_new = folder not in self._folders
        if not _has_changed(folder, stat.S_IFDIR, self._folders):
            return
        if is_new:  # a call named it
            self._visited.append(folder)
        stamp = self._folders[folder]
        try:
            listing = _listing_at(folder, stamp) if stamp else _listing(folder)
        except OSError:  # the cause may pass, as a lack of file descriptors does, so the next search tries again
            self._folders[folder] = None
            return
        for path in listing.env_files:
            self._read(path)
        for path in listing.folders:
            if path not in self._folders and len(self._folders) < MOST_FOLDERS:
                self._folders[path] = None
                self._unvisited.append(path)

    def _read(self, path: str) -> None:
        # Only a regular file: opening a pipe would hang. Hermes's own files have ids in them that must stay readable.
        profile = self._session.profile
        is_a_profiles = Path(path).parent == profile.root or Path(path).parent.parent == profile.root / "profiles"
        if is_a_profiles or not _has_changed(path, stat.S_IFREG, self._files):
            return
        try:
            with open(path, "rb") as file:
                self.learn(path, file.read(LARGEST_FILE))
        except OSError:
            self._files[path] = None

    def learn(self, path: str, data: bytes) -> None:
        from hermes_builtins.secrecy.values import secrets_of

        new = sorted(secrets_of(data.decode("utf-8-sig", errors="replace")) - self._secrets)
        room = MOST_SECRETS - len(self._secrets)
        for secret in new[:room]:
            self._secrets.add(secret)
            self._session.profile.secrets.protect(secret)
        if (len(new) > room or len(data) == LARGEST_FILE) and not self._has_warned:
            self._has_warned = True
            self._session.notify(
                f"Not all of {path} is masked: the limits are {LARGEST_FILE:,} bytes a file, and {MOST_SECRETS:,} "
                "secrets a workspace. Start Hermes in a smaller folder, or add the file to sandbox.hidden."
            )


class _Listing(NamedTuple):
    env_files: tuple[str, ...]
    folders: tuple[str, ...]  # those worth a visit


def _listing(folder: str) -> _Listing:
    with os.scandir(folder) as listing:
        entries = list(islice(listing, MOST_ENTRIES))
    names = [entry.name for entry in entries if is_env_file(entry.name)]
    if len(entries) == MOST_ENTRIES:  # the listing was cut short
        names += _USUAL_NAMES
    folders = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and _is_the_projects(entry.name))
    return _Listing(tuple(os.path.join(folder, name) for name in names), tuple(folders))


@lru_cache(maxsize=KEPT_LISTINGS)
def _listing_at(folder: str, stamp: Stamp) -> _Listing:
    """Many sessions may work in one project. Each makes its own search, but an unchanged folder is listed once."""
    return _listing(folder)


def _is_the_projects(name: str) -> bool:
    is_cache = name.startswith(".") and name.endswith("_cache")
    return name not in _NOT_THE_PROJECT and not is_cache


def _top_of_repository(folder: Path, home: Path) -> Path:
    """Return the repository's top folder, or else the folder itself. A repository of the whole home is none."""
    real = Path(os.path.realpath(folder))
    top = next((above for above in (real, *real.parents) if os.path.lexists(above / ".git")), real)
    return folder if top == real or home.is_relative_to(top) else top


def _has_changed(path: str, kind: int, stamps: dict[str, Stamp | None]) -> bool:
    """Return whether the path holds something of this kind that is new since the last time, and note its stamp."""
    stamp = _stamp_of(path, kind)
    if stamp is None:
        return False
    before = stamps.get(path)
    stamps[path] = stamp if is_settled(stamp[2], time.time_ns()) else None
    return stamp != before


def _stamp_of(path: str, kind: int) -> Stamp | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    changed = max(status.st_mtime_ns, status.st_ctime_ns)  # `cp -p` keeps the first, and on Windows the second stays
    return (status.st_ino, status.st_size, changed) if stat.S_IFMT(status.st_mode) == kind else None
