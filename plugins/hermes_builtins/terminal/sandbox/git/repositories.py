"""Finding the repositories in a folder, cheaply enough to do it around every command."""

import os
import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from hermes.files import is_settled
from hermes_builtins.terminal.sandbox.boundary import children

MOST_FOLDERS = 2000  # the nearest ones. Git enters a deeper repository only as a submodule, and the index names those.
NOT_ENTERED = {"node_modules", "site-packages", "__pycache__"}


class Listing(NamedTuple):
    stamp: int
    folders: list[str]
    has_git: bool
    is_git: bool


class RepositoryFinder:
    """Finds repositories, and lists a folder again only if the folder has changed."""

    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}

    def repositories(self, roots: Iterable[str]) -> list[str]:
        """Return each `.git`, and each folder that git would take for a bare repository."""
        known = self._listings
        self._listings = {}
        found = []
        pending = deque(roots)
        while pending and len(self._listings) < MOST_FOLDERS:
            folder = pending.popleft()
            listing = _list(folder, known.get(folder))
            self._listings[folder] = listing
            if listing.has_git:
                found.append(f"{folder}/.git")
            if listing.is_git:
                found.append(folder)
            pending += listing.folders
        return found


def _list(folder: str, earlier: Listing | None) -> Listing:
    try:
        stamp = os.lstat(folder).st_ctime_ns
    except OSError:
        return Listing(0, [], has_git=False, is_git=False)
    if earlier and earlier.stamp == stamp:
        return earlier
    if not is_settled(stamp, time.time_ns()):
        stamp = 0
    entries = {entry.name: entry for entry in children(folder)}
    is_git = "HEAD" in entries and ("objects" in entries or "commondir" in entries)
    names = entries.keys() & {"modules", "worktrees"} if is_git else entries.keys() - NOT_ENTERED
    folders = [entries[name].path for name in sorted(names) if entries[name].is_dir(follow_symlinks=False)]
    return Listing(stamp, folders, has_git=".git" in entries, is_git=is_git)
