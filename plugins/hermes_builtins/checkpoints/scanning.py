"""Reading a workspace on this machine into a tree."""

import hashlib
import json
import marshal
import math
import os
import stat
import time
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_builtins.checkpoints.archive import Archive, Tree
from hermes_builtins.checkpoints.options import Options
from hermes_builtins.system.api import PLAIN_READING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Ignores = tuple[tuple[str, GitIgnoreSpec], ...]

NEVER_COVERED = {".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__"}
MARKS_OF_MADE_FOLDERS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
LARGEST_FILE = 900 * 2**20  # SQLite holds no value over a gigabyte


class TooLarge(Exception):
    pass


class Scan:
    """`like` is a tree to be restored: all that it holds is covered, whatever it has become, and nothing it skipped."""

    def __init__(self, root: str, hermes_root: Path, options: Options, like: Tree | None = None) -> None:
        self._root, self._options, self._like = root.rstrip("/") + "/", options, like
        self._forced: Container[str] = like.nodes if like else ()
        self._left_out = {os.path.relpath(hermes_root.resolve(), root), *(like.skipped if like else ())}
        self._largest = options.max_file_size_mb * 2**20
        self._skipped: list[str] = []

    def into(self, archive: Archive) -> str:
        """Store the tree, and return its hash."""
        found, size, began = [], 0, time.time_ns()
        most = (math.inf, math.inf) if self._like else (self._options.max_files, self._options.max_workspace_mb * 2**20)
        for path, status in self._walk():
            found.append((path, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            size += status.st_size
            if len(found) > most[0] or size > most[1]:
                raise TooLarge
        whole = hashlib.sha256(marshal.dumps((found, self._skipped), 2)).hexdigest()
        if tree := archive.tree_stamped(whole):
            return tree
        known, stamps, nodes = archive.stamps, {}, {}
        for path, mode, size, modified, changed in found:
            stamp = f"{size} {modified} {changed} {path}"
            content = "" if stat.S_ISDIR(mode) else known.get(stamp) or self._store(archive, path, mode)
            # A second change within the same tick of the file system's clock would have the same stamp.
            if content is None or began - changed < (5e7 if changed % 10**7 else 3e9):
                whole = ""
            elif content:
                stamps[stamp] = content
            if content is not None:
                nodes[path] = mode, content
        tree = archive.put(json.dumps(Tree(nodes, sorted(self._skipped))).encode())
        archive.keep_stamps(whole, tree, stamps)
        return tree

    def _store(self, archive: Archive, path: str, mode: int) -> str | None:
        try:
            if stat.S_ISLNK(mode):
                return archive.put(os.fsencode(os.readlink(self._root + path)))
            with open(os.open(self._root + path, PLAIN_READING), "rb") as file:
                return archive.put(file.read())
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
                if not self._covers(path := prefix + name, name, status, ignores):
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
            return path in self._forced or not next((ignored for ignored in verdicts if ignored is not None), False)
        fits = status.st_size <= self._largest or (path in self._forced and status.st_size <= LARGEST_FILE)
        return fits and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))


def _read_ignores(path: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    # git passes over the lines that pathspec refuses.
    return GitIgnoreSpec.from_lines(line for line in lines if line.strip() != "!" and not line.rstrip().endswith("\\"))
