"""Reading a workspace on this machine into a tree."""

import hashlib
import marshal
import os
import re
import stat
import time
import warnings
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hermes.files import is_settled
from hermes_builtins.lib.system.api import PLAIN_READING
from hermes_builtins.tools.checkpoints.archive import Archive, Tree, hash_of
from hermes_builtins.tools.checkpoints.options import Options

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Ignores = tuple[tuple[str, GitIgnoreSpec], ...]

NEVER_COVERED = {".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__"}
MARKS_OF_MADE_FOLDERS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
UNREAD = "unread"  # in place of a hash
LARGEST_FILE = 900 * 2**20  # SQLite holds no value over a gigabyte


class TooLarge(Exception):
    pass


class Scan:
    """One scan of the workspace's files.

    `like` is a tree to be restored: all that it holds is covered, whatever it has become, and nothing it skipped.
    """

    def __init__(self, root: str, hermes_root: Path, options: Options, like: Tree | None = None) -> None:
        self._root = root.rstrip("/") + "/"
        self._options = options
        self._forced: Container[str] = like.nodes if like else ()
        self._left_out = {os.path.relpath(hermes_root.resolve(), root), *(like.skipped if like else ())}
        self._largest = options.max_file_size_mb * 2**20
        self._skipped: list[str] = []
        self.ignored_folders: list[str] = []  # absolute, once the tree has been read

    def into(self, archive: Archive) -> str:
        """Store the tree, and return its hash."""
        found = []
        size = 0
        began = time.time_ns()
        for path, status in self._walk():
            found.append((path, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            size += status.st_size
            if len(found) > self._options.max_files or size > self._options.max_workspace_mb * 2**20:
                raise TooLarge
        whole = hashlib.sha256(marshal.dumps((found, self._skipped), 2)).hexdigest()
        if tree := archive.tree_stamped(whole):
            return tree
        known = archive.stamps
        stamps = {}
        nodes = {}
        for path, mode, size, modified, changed in found:
            stamp = _stamp(path, size, modified, changed)
            content = "" if stat.S_ISDIR(mode) else known.get(stamp) or self._read(path, mode, archive.put)
            if content is None or not is_settled(changed, began):
                whole = ""
            elif content:
                stamps[stamp] = content
            if content is not None:
                nodes[path] = mode, content
        tree = archive.put_tree(Tree(nodes, sorted(self._skipped)))
        archive.keep_stamps(whole, tree, stamps)
        return tree

    def look(self, archive: Archive) -> Tree:
        """Return the tree as it is now, to compare with `like`. Nothing is stored, and a new file is not even read."""
        known = archive.stamps
        nodes = {}
        for path, status in self._walk():
            content: str | None
            if stat.S_ISDIR(status.st_mode):
                content = ""
            elif path in self._forced:
                stamp = _stamp(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                content = known.get(stamp) or self._read(path, status.st_mode, hash_of)
            else:
                content = UNREAD
            if content is not None:
                nodes[path] = status.st_mode, content
        return Tree(nodes, sorted(self._skipped))

    def _read(self, path: str, mode: int, name: Callable[[bytes], str]) -> str | None:
        try:
            return name(content_of(self._root + path, mode))
        except OSError:  # unreadable or gone: a rollback leaves it alone
            self._skipped.append(path)
            return None

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        folders: list[tuple[str, os.stat_result | None, Ignores]] = [("", None, ())]
        while folders:
            folder, own_status, ignores = folders.pop()
            prefix = folder and f"{folder}/"
            try:
                with os.scandir(self._root + folder) as listing:
                    entries = {entry.name: entry.stat(follow_symlinks=False) for entry in listing}
            except OSError:
                if not folder:
                    raise
                self._skipped.append(folder)
                continue
            if folder and folder not in self._forced and not MARKS_OF_MADE_FOLDERS.isdisjoint(entries):
                self._skipped.append(folder)
                continue
            if own_status:
                yield folder, own_status
            if ".gitignore" in entries and stat.S_ISREG(entries[".gitignore"].st_mode):
                ignores = (*ignores, (prefix, _read_ignores(Path(self._root, folder, ".gitignore"))))
            for name, status in sorted(entries.items()):
                path = prefix + name
                if not self._covers(path, name, status, ignores):
                    self._skipped.append(path)
                elif stat.S_ISDIR(status.st_mode):
                    folders.append((path, status, ignores))
                else:
                    yield path, status

    def _covers(self, path: str, name: str, status: os.stat_result, ignores: "Ignores") -> bool:
        if name in NEVER_COVERED or path in self._left_out:
            return False
        if stat.S_ISDIR(status.st_mode):
            verdicts = (spec.check_file(f"{path[len(base) :]}/").include for base, spec in reversed(ignores))
            if path in self._forced or not next((ignored for ignored in verdicts if ignored is not None), False):
                return True
            self.ignored_folders.append(self._root + path)
            return False
        fits = status.st_size <= self._largest or (path in self._forced and status.st_size <= LARGEST_FILE)
        return fits and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))


def content_of(path: str, mode: int, limit: int = -1) -> bytes:
    """Return a file's bytes, or a link's target."""
    if stat.S_ISLNK(mode):
        return os.fsencode(os.readlink(path))
    with open(os.open(path, PLAIN_READING), "rb") as file:
        return file.read(limit)


def _stamp(path: str, size: int, modified: int, changed: int) -> str:
    return f"{size} {modified} {changed} {path}"


def _read_ignores(path: Path) -> "GitIgnoreSpec":
    """Parse a .gitignore file.

    A line that pathspec refuses is passed over. At worst, more is covered than git would track.
    """
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=FutureWarning):
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            with suppress(ValueError, re.error):
                patterns.append(GitIgnoreSpecPattern(line))
    return GitIgnoreSpec(patterns)
