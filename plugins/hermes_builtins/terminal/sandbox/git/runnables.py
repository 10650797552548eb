"""What git would run in a repository: its settings that hold commands, its hooks, and the scripts that those name."""

import os
import re
import stat
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hermes_builtins.lib.paths import within
from hermes_builtins.terminal.sandbox.boundary import Boundary, children, lineage
from hermes_builtins.terminal.sandbox.git import settings
from hermes_builtins.terminal.sandbox.git.settings import Values

LARGEST_FILE = 4_000_000
SET_ASIDE = ".taken-back"  # ends the name of a file that is taken back, and is too large to hold in memory
MOST_LINKS = 40  # as Linux has it
DEEPEST_INCLUDE = 10  # as git has it
SUBMODULE_MODE = b"\0\0\xe0\0"  # 160000, as the index stores it
# See githooks(5). A folder of general scripts can be `core.hooksPath`, and there only these count.
_HOOK_NAMES = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
    pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
    reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-changelist
    p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change
"""
HOOK_NAMES = frozenset(_HOOK_NAMES.split())


class Runnable(NamedTuple):
    """A setting in the config file at `path`, or with no `key`, the whole file."""

    path: str
    key: str = ""


class Content(NamedTuple):
    """A file's bytes and mode, or where a link leads. Of a large file, `data` is the start, and `stamp` is not 0."""

    data: bytes = b""
    mode: int = 0
    link: str = ""
    stamp: int = 0


class Repository(NamedTuple):
    """A git repository, and all that git may run in it.

    `shared` holds its config and hooks. `named` are files that count only because a hook or setting leads to them.

    A file that would be run if it were there has the value None.
    """

    entry: str
    shared: str
    runnables: dict[Runnable, Values | Content | None]
    configs: list[str]
    hook_folders: list[str]
    named: set[str]


class Git:
    """The user's git, with the settings that hold for all of their repositories. `scratch` is hidden from commands."""

    def __init__(self, program: str, boundary: Boundary, environ: Mapping[str, str], scratch: Path) -> None:
        self.program = program
        self.scratch = scratch
        self._home = boundary.home
        self._workspace = boundary.workspace
        folder = environ.get("XDG_CONFIG_HOME") or f"{self._home}/.config"
        files = (
            "/etc/gitconfig",
            f"{folder}/git/config",
            environ.get("GIT_CONFIG_GLOBAL") or f"{self._home}/.gitconfig",
        )
        self._users: dict[str, Values] = {}
        for path in files:
            for _, found in self._configs(path):
                self._users.update(found)
        self._submodules: dict[str, tuple[int, list[str]]] = {}

    @classmethod
    def find(cls, boundary: Boundary, environ: Mapping[str, str], scratch: Path) -> "Git | None":
        """Find the `git` program, skipping any that a command could have written."""
        program = boundary.find_program("git", environ.get("PATH", "") + os.pathsep + os.defpath)
        return cls(program, boundary, environ, scratch) if program else None

    @property
    def template(self) -> str:
        """The folder that the user has each new repository start from, if any."""
        return self._path(self._users["init.templatedir"][-1], self._home) if "init.templatedir" in self._users else ""

    def read(self, entry: str) -> Repository:
        """Read what git may run in a repository. `entry` is a `.git`, or a bare repository."""
        top = os.path.dirname(entry) if entry.endswith("/.git") else entry
        own = _follow(entry, "gitdir:") or os.path.realpath(entry)
        shared = _follow(f"{own}/commondir", "") or own
        repository = Repository(entry, shared, {}, [], [os.path.realpath(f"{shared}/hooks")], set())
        hook_paths = list(self._users.get("core.hookspath", ()))
        ways = [f"{shared}/hooks"]  # paths as git opens them, with their links
        for way, found in (*self._configs(f"{shared}/config"), *self._configs(f"{own}/config.worktree")):
            ways.append(way)
            path = os.path.realpath(way)
            repository.configs.append(path)
            hook_paths += found.get("core.hookspath", ())
            for key, values in found.items():
                if any(self._counts(key, value, own) for value in values):
                    repository.runnables[Runnable(path, key)] = values
                    repository.named.update(_files_named(values, top))
        for folder in (self._path(path, top) for path in hook_paths):
            repository.hook_folders.append(folder)
            if folder.endswith("/_"):  # husky's hooks each run their namesake one folder up
                repository.hook_folders.append(os.path.dirname(folder))
        hooks = [hook for folder in repository.hook_folders for hook in _hooks_in(folder)]
        linked_hooks = list(filter(os.path.islink, hooks))
        repository.named.update(map(os.path.realpath, linked_hooks))
        ways += linked_hooks + [self._joined(path, top) for path in hook_paths]
        repository.named.update(link for way in ways for link in _links_on_the_way(way, top))
        repository.named.difference_update(hooks, repository.configs)
        repository.runnables.update({Runnable(path): content_of(path) for path in (*hooks, *repository.named)})
        if repository.runnables and not is_in_dot_git(shared):
            # A clone can bring a bare repository as ordinary files, and a pointer to it would put it in force.
            pointers = {Runnable(path): content_of(path) for path in (entry, f"{own}/commondir")}
            repository.runnables.update({pointer: content for pointer, content in pointers.items() if content})
        return repository

    def submodules(self, entry: str) -> list[str]:
        """Return the `.git` of each repository that the index names, which `git status` enters."""
        index = f"{_follow(entry, 'gitdir:') or entry}/index"
        if not entry.endswith("/.git") or not os.path.isfile(index):
            return []
        stamp = os.stat(index).st_ctime_ns
        if self._submodules.get(entry, (0,))[0] != stamp:
            found = self._list_submodules(entry, index)
            if found is None:  # git may read it again once its config is mended, with the same stamp
                return []
            self._submodules[entry] = stamp, found
        return self._submodules[entry][1]

    def _list_submodules(self, entry: str, index: str) -> list[str] | None:
        if SUBMODULE_MODE not in _read(index, limit=-1):
            return []
        top = os.path.dirname(entry)
        # The monitor is the only program that git starts for this.
        command = [self.program, "-c", "core.fsmonitor=", f"--git-dir={entry}", "ls-files", "--stage", "-z"]
        listed = subprocess.run(command, capture_output=True, cwd=top, env={}, timeout=settings.SECONDS)
        if listed.returncode:
            return None
        names = [line.partition(b"\t")[2] for line in listed.stdout.split(b"\0") if line.startswith(b"160000 ")]
        return [f"{os.path.realpath(os.path.join(top, os.fsdecode(name)))}/.git" for name in names]

    def _counts(self, key: str, value: str, git_folder: str) -> bool:
        if key == "core.worktree":  # every submodule has one. Elsewhere, a checkout would write there.
            return not within(self._path(value, git_folder), self._workspace)
        return settings.may_run(key, value)

    def _configs(self, path: str, depth: int = 0) -> Iterator[tuple[str, dict[str, Values]]]:
        """Yield the settings of a config file and of those that it includes, whatever their conditions."""
        text = _read(path)
        found = settings.parse(self.program, text) if text else {}
        if len(text) > LARGEST_FILE:
            found = found | {"config.toolarge": (f"{len(text)} bytes or more",)}
        yield path, found
        include_keys = [key for key in found if re.fullmatch(r"include(if\..*)?\.path", key)]
        included = {value for key in include_keys for value in found[key]}
        most = DEEPEST_INCLUDE >> depth  # fewer at each level, as they may include each other
        for value in sorted(included)[:most]:
            yield from self._configs(self._joined(value, os.path.dirname(path)), depth + 1)

    def _path(self, written: str, base: str) -> str:
        return os.path.realpath(self._joined(written, base))

    def _joined(self, written: str, base: str) -> str:
        return os.path.join(base, self._home + written[1:] if written.startswith("~/") else written)


def is_hook(path: str) -> bool:
    """Return whether a file in a hooks folder counts as a hook.

    In a folder that is only for hooks, nearly any file does, since hooks may load it.
    """
    folder, name = os.path.split(path)
    if name in HOOK_NAMES:
        return True
    is_dedicated = folder.endswith(("/.git/hooks", "/_"))
    return is_dedicated and not name.endswith((".sample", SET_ASIDE)) and name != ".gitignore"


def is_in_dot_git(path: str) -> bool:
    """Return whether the path is in a `.git` folder. Git never checks out such a path, so no clone brought it."""
    return "/.git/" in f"{path}/"


def content_of(path: str) -> Content | None:
    """Read a file or a link. Return None for anything else."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return Content(link=os.readlink(path))
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    data = _read(path)
    return Content(data, stat.S_IMODE(status.st_mode), stamp=status.st_ctime_ns if len(data) > LARGEST_FILE else 0)


def _hooks_in(folder: str) -> list[str]:
    """List the hooks in a folder. Git runs a hook by its name, also from a folder that cannot be listed."""
    names = [entry.name for entry in children(folder)] if os.access(folder, os.R_OK) else sorted(HOOK_NAMES)
    paths = [f"{folder}/{name}" for name in names]
    return [path for path in paths if is_hook(path) and os.path.lexists(path)]


def _files_named(values: Values, top: str) -> Iterator[str]:
    for word in re.findall(r"[\w./-]+", " ".join(values))[:100]:
        path = os.path.join(top, word)
        if os.path.isfile(path):
            yield from _links_on_the_way(path, top)
            real = os.path.realpath(path)
            if within(real, top):
                yield real


def _links_on_the_way(path: str, top: str) -> list[str]:
    """Return the repository's links that a path passes through. To change one is to change what the path names."""
    links: list[str] = []
    pending = [path]
    while pending and len(links) < MOST_LINKS:
        for step in filter(os.path.islink, lineage(pending.pop())):
            folder, name = os.path.split(step)
            link = os.path.join(os.path.realpath(folder), name)
            content = None if link in links else content_of(link)
            if content:
                links.append(link)
                pending.append(os.path.join(os.path.dirname(link), content.link))
    return [link for link in links if within(link, top)]


def _follow(pointer: str, label: str) -> str:
    """Return the folder that a `.git` file or a `commondir` names, or "" if there is no such file."""
    named = os.fsdecode(_read(pointer, limit=5000)).removeprefix(label).strip().partition("\0")[0]
    return os.path.realpath(os.path.join(os.path.dirname(pointer), named)) if named else ""


def _read(path: str, limit: int = LARGEST_FILE + 1) -> bytes:
    """Read the start of a file, or return b"" if it is missing, unreadable or not a plain file.

    Opening a named pipe must not wait.
    """
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            return file.read(limit) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
    except OSError:
        return b""
