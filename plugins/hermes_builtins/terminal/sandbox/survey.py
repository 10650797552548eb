"""What a session knows of the folders that its boundary depends on, and the bounded walks through them."""

import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hermes.files import is_settled
from hermes_builtins.terminal.sandbox import places
from hermes_builtins.terminal.sandbox.archives import ARCHIVE_NAME

MOST_FOLDERS = 5000
MOST_SECONDS = 0.2  # on a slow disk, the next walk goes on from what this one has read
DEEPEST = 6
NEAR_FOLDERS = 200  # these are looked at again before every command, and the others once a walk is stale
STALE_SECONDS = 10
MOST_LINK_FOLDERS = 300

_ENV_FILE = re.compile(r"\.env(rc)?(\..+)?", re.IGNORECASE)


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name)) and name.lower().rpartition(".")[2] not in places.ENV_TEMPLATES


def changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def identity_of(path: str) -> tuple[int, int, int] | None:
    """Return what tells one folder from another, whatever entries it gains or loses. Anything else has None."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino, status.st_mode) if stat.S_ISDIR(status.st_mode) else None


class Listing(NamedTuple):
    """What the survey found in one folder.

    `stamp` is -1 where the folder changed so lately that a further change might not show.
    """

    stamp: int
    folders: list[str]
    links: list[str]
    env_files: list[str]
    archives: list[str]


class Survey:
    """A session's cache of folder listings. A folder is read again only when it has changed."""

    def __init__(self) -> None:
        self.began = time.time_ns()
        self.project = ""
        self.env_files: list[str] = []
        self.archives: list[str] = []
        self._listings: dict[str, Listing] = {}
        self.listed_at: dict[str, int] = {}
        self.inside = Walk(self)
        self.outside = Walk(self)

    def last_listing(self, folder: str) -> Listing:
        return self._listings.get(folder) or self.listing(folder)

    def listing(self, folder: str) -> Listing:
        self.listed_at[folder] = time.time_ns()
        stamp = changed_at(folder)
        if folder not in self._listings or self._listings[folder].stamp != stamp:
            self._listings[folder] = _read(folder, stamp if is_settled(stamp, time.time_ns()) else -1)
        return self._listings[folder]

    def links(self, roots: Sequence[str], enters: Callable[[str], bool]) -> Iterator[str]:
        """Yield the links in these folders, and in the folders directly in them."""
        folders = [root for root in roots if enters(root)]
        subfolders = [folder for root in folders for folder in self.listing(root).folders]
        folders += filter(enters, subfolders)
        for folder in folders[:MOST_LINK_FOLDERS]:
            yield from self.listing(folder).links


class Walk:
    """The folders below some roots, as far as the limits go. A survey has one in the workspace, and one around it."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._walked: list[str] = []
        self._stale_at = 0.0

    def listings(self, roots: Sequence[str], enters: Callable[[str], bool]) -> list[Listing]:
        """List the folders below the roots, the nearest first."""
        if time.monotonic() > self._stale_at:
            self._walked = self._walk(roots, enters, self._survey.listing)
            self._stale_at = time.monotonic() + STALE_SECONDS
        elif self._refresh_near():
            self._walked = self._walk(roots, enters, self._survey.last_listing)
        return [*map(self._survey.last_listing, self._walked)]

    def _refresh_near(self) -> bool:
        """List the nearest folders again, and return whether a folder came or went."""
        near = self._walked[:NEAR_FOLDERS]
        before = [self._survey.last_listing(folder).folders for folder in near]
        return before != [self._survey.listing(folder).folders for folder in near]

    @staticmethod
    def _walk(roots: Sequence[str], enters: Callable[[str], bool], read: Callable[[str], Listing]) -> list[str]:
        deadline = time.monotonic() + MOST_SECONDS
        pending = deque((root, 0) for root in roots)
        walked: dict[str, None] = {}
        while pending and len(walked) < MOST_FOLDERS:
            if len(walked) >= NEAR_FOLDERS and time.monotonic() > deadline:
                break
            folder, depth = pending.popleft()
            if folder in walked or not enters(folder):
                continue
            walked[folder] = None
            below = read(folder).folders
            if depth < DEEPEST:
                pending.extend((path, depth + 1) for path in below)
        return list(walked)


def _read(folder: str, stamp: int) -> Listing:
    listing = Listing(stamp, [], [], [], [])
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    listing.folders.append(entry.path)
                    continue
                if entry.is_symlink():
                    listing.links.append(entry.path)
                if entry.name.startswith(".") and is_env_file(entry.name):
                    listing.env_files.append(entry.path)
                elif ARCHIVE_NAME.search(entry.name):
                    listing.archives.append(entry.path)
    except OSError:  # it is gone, or closed to commands as well
        pass
    return listing
