"""Finding the `.env` files below some folders, and their changes, in bounded time."""

import os
import re
import stat
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from weakref import WeakValueDictionary

from hermes import Profile
from hermes_builtins.lib.file_times import is_settled

GLANCE_SECONDS = 0.01  # before the first request, and for each message
READING_SECONDS = 1.0  # for the files that are known, beyond a search's own time
REST_SECONDS = 0.5  # between searches, while calls only read single files, as a script does by the hundred
SHARED_SECONDS = 600  # then new sessions begin anew, or folders and secrets that are long gone would fill the limits
MOST_FOLDERS = 50_000
MOST_ENTRIES = 10_000  # of one folder
MOST_SECRETS = 2_000
LARGEST_FILE = 256_000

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


class Searches:
    """A profile's searches. Sessions in the same folders share one, since what it finds is masked for all."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._by_roots: WeakValueDictionary[tuple[str, ...], Search] = WeakValueDictionary()

    def below(self, roots: tuple[str, ...]) -> "Search":
        search = self._by_roots.get(roots)
        if not search or time.monotonic() > search.began + SHARED_SECONDS:
            search = Search(self._profile, roots)
            self._by_roots[roots] = search
        return search


class Search:
    """A search for `.env` files, whose values it has the profile protect. Its methods block.

    Each look goes on where the last one ran out of time.

    Attributes:
        too_large: A file that is not masked whole, or "".
    """

    def __init__(self, profile: Profile, roots: tuple[str, ...]) -> None:
        self.roots = roots
        self.began = time.monotonic()
        self.too_large = ""
        self._profile = profile
        self._lock = threading.Lock()
        self._files: dict[str, Stamp | None] = {}
        self._folders: dict[str, Stamp | None] = dict.fromkeys(roots)
        self._unvisited = deque(roots)  # shallow folders come first
        self._visited: list[str] = []
        self._next_revisit = 0
        self._secrets: set[str] = set()
        self._glanced_at = self._rests_until = 0.0

    def glance(self) -> None:
        """Look briefly, at the shallow folders first."""
        asked_at = time.monotonic()
        with self._lock:
            if self._glanced_at <= asked_at:  # or else another session's glance has served for this one too
                self._glanced_at = time.monotonic()
                self._search(GLANCE_SECONDS, first_revisit=0)

    def look_around(self, named: Sequence[Path], seconds: float, may_rest: bool) -> None:
        """Read what a call names, however large the tree is, and then go on with the search."""
        with self._lock:
            for folder in self._folders_around(named):
                self._visit(folder)
            for path in named:
                if is_env_file(path.name):
                    self._read(str(path))
            if may_rest and time.monotonic() < self._rests_until:
                return
            self._next_revisit = self._search(seconds, self._next_revisit)
            self._rests_until = time.monotonic() + REST_SECONDS

    def is_up_to_date(self, named: Sequence[Path]) -> bool:
        """Return whether a look that may rest would find nothing to do. This takes only a few stats."""
        if self._lock.locked() or time.monotonic() >= self._rests_until:
            return False
        if any(is_env_file(path.name) for path in named):
            return False
        stamps = {folder: _stamp_of(folder, stat.S_IFDIR) for folder in self._folders_around(named)}
        return all(stamp is None or stamp == self._folders.get(folder) for folder, stamp in stamps.items())

    def learn(self, path: str, data: bytes) -> None:
        from hermes_builtins.secrecy.values import secrets_of

        new = sorted(secrets_of(data.decode("utf-8-sig", errors="replace")) - self._secrets)
        room = MOST_SECRETS - len(self._secrets)
        for secret in new[:room]:
            self._profile.secrets.protect(secret)
            self._secrets.add(secret)
        if len(new) > room or len(data) == LARGEST_FILE:
            self.too_large = self.too_large or path

    def _folders_around(self, named: Sequence[Path]) -> set[str]:
        """Return these paths and the folders above them, as far as they lie in the roots."""
        found = set()
        starts = tuple(os.path.normcase(os.path.join(root, "")) for root in self.roots)
        for path in map(str, named):
            while path not in found and os.path.normcase(os.path.join(path, "")).startswith(starts):
                found.add(path)
                path = os.path.dirname(path)
        return found

    def _search(self, seconds: float, first_revisit: int) -> int:
        """Visit known folders from the one at `first_revisit`, and then new ones. Return where to go on."""
        began = time.monotonic()
        for root in self.roots:
            self._visit(root)
        for path in list(self._files):
            if time.monotonic() > began + seconds + READING_SECONDS:
                break
            self._read(path)
        revisit = first_revisit
        for _ in range(len(self._visited)):
            if time.monotonic() > began + (seconds / 2 if self._unvisited else seconds):
                break
            self._visit(self._visited[revisit])
            revisit = (revisit + 1) % len(self._visited)
        while self._unvisited and time.monotonic() < began + seconds:
            self._visited.append(self._unvisited.popleft())
            self._visit(self._visited[-1])
        return revisit

    def _visit(self, folder: str) -> None:
        is_new = folder not in self._folders
        if not _has_changed(folder, stat.S_IFDIR, self._folders):
            return
        if is_new:  # a call named it
            self._visited.append(folder)
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError), os.scandir(folder) as listing:  # what we may not read, no command may
            entries = list(islice(listing, MOST_ENTRIES))
        names = [entry.name for entry in entries if is_env_file(entry.name)]
        if len(entries) == MOST_ENTRIES:  # the listing was cut short
            names += _USUAL_NAMES
        for name in names:
            self._read(os.path.join(folder, name))
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and self._is_worth_a_visit(entry):
                self._folders[entry.path] = None
                self._unvisited.append(entry.path)

    def _is_worth_a_visit(self, entry: os.DirEntry[str]) -> bool:
        has_room = len(self._folders) < MOST_FOLDERS
        is_cache = entry.name.startswith(".") and entry.name.endswith("_cache")
        return has_room and entry.path not in self._folders and entry.name not in _NOT_THE_PROJECT and not is_cache

    def _read(self, path: str) -> None:
        # Only a regular file: opening a pipe would hang. Hermes's own files have ids in them that must stay readable.
        root = self._profile.root
        is_a_profiles = Path(path).parent == root or Path(path).parent.parent == root / "profiles"
        if is_a_profiles or not _has_changed(path, stat.S_IFREG, self._files):
            return
        with suppress(OSError), open(path, "rb") as file:
            self.learn(path, file.read(LARGEST_FILE))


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
