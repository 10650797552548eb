"""What may be read and written, as one table of real paths. The rule nearest to a path holds for it."""

import os
import sys
from collections.abc import Container, Iterator, Mapping
from enum import IntEnum

from hermes_builtins.lib.paths import within
from hermes_builtins.lib.system.api import real_path
from hermes_builtins.terminal.sandbox import places
from hermes_builtins.terminal.sandbox.repository import git_folders
from hermes_builtins.terminal.sandbox.survey import Survey, changed_at, is_env_file

MOST_LINKS = 40  # as the kernel follows
SYSTEM_STARTS = tuple(f"{folder}/" for folder in places.SYSTEM_FOLDERS)


class Level(IntEnum):
    HIDDEN = 0
    READ = 1
    WRITE = 2


def lineage(path: str) -> Iterator[str]:
    """Yield a normal absolute path, then each folder above it."""
    while path != "/":
        yield path
        path = path.rpartition("/")[0] or "/"
    yield "/"


def children(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def is_of_system(path: str) -> bool:
    return f"{path}/".startswith(SYSTEM_STARTS)


def cover(chosen: Mapping[str, bool]) -> Iterator[str]:
    """Yield paths that cover what is chosen, and nothing below them that is not."""
    left_out = [path for path, yes in chosen.items() if not yes]
    mixed = {folder for path in left_out for folder in lineage(os.path.dirname(path))}
    pending = [path for path, yes in chosen.items() if yes]
    while pending:
        path = pending.pop()
        if path in mixed:
            pending += [entry.path for entry in children(path) if entry.path not in chosen and not entry.is_symlink()]
        else:
            yield path


class Table:
    """The rules, and the ways to add one. At first, all can be read and only the temp folders written.

    rules: may name paths that do not exist, which are `missing`.
    links: those on the way to something protected; to replace one would be to replace that.
    aliases: the links in hidden folders that lead to something readable, with their targets.
    project: the workspace, or the repository that it is a part of. opened: where .env files are the session's own.
    """

    def __init__(self, environ: Mapping[str, str], workspace: str, survey: Survey) -> None:
        self.environ = environ
        self.workspace = workspace
        self.survey = survey
        self._resolved: dict[str, tuple[str, tuple[str, ...]]] = {"/": ("/", ())}
        self.missing: set[str] = set()
        self.listed: set[str] = set()
        self.home = self.real(environ.get("HOME") or os.path.expanduser("~"))
        self.temp = self.real(environ.get("TMPDIR") or "/tmp")
        self.temps = {self.real(path) for path in (self.temp, "/tmp", "/var/tmp", "/dev/shm")}
        self.shared = {self.real(path) for path in places.SHARED}

        self.rules = {"/": Level.READ, self.home: Level.READ}  # a home in the temp folder is still a home
        self.rules |= dict.fromkeys(self.temps, Level.WRITE)
        self.links: set[str] = set()
        self.aliases: dict[str, str] = {}
        self._private: set[str] = set()  # the rules that hide what is not known to be a secret
        self._by_case: tuple[int, dict[str, str]] = 0, {}

        self.git = git_folders(workspace, self.home)
        survey.project = survey.project or self._top_of_project()  # a .git that a command makes later moves nothing
        self.project = survey.project
        self.opened = {self.project}

    def level(self, path: str) -> Level:
        return self._ruling(path)[0]

    def is_secret(self, path: str) -> bool:
        """Return whether the path is hidden as a known secret, and not just as a dot-file or application data."""
        level, is_private = self._ruling(path)
        if level == Level.HIDDEN and is_private:
            return is_env_file(path.rpartition("/")[2]) and os.path.isfile(path)
        return level == Level.HIDDEN

    def _ruling(self, path: str) -> tuple[Level, bool]:
        """Return a path's level, and whether only the rule for dot-files and application data hides it."""
        nearest = self.nearest(path)
        level = self.rules[nearest]
        if level > Level.HIDDEN and nearest == self.home and self.is_dot_file(path):
            return Level.HIDDEN, True
        if level > Level.HIDDEN and self._is_others_env_file(path, nearest):
            return Level.HIDDEN, False
        return level, nearest in self._private

    def nearest(self, path: str) -> str:
        """Return the path of the rule that holds for this one."""
        if sys.platform in ("darwin", "win32"):  # their file systems ignore case
            if self._by_case[0] != len(self.rules):
                strictest_last = sorted(self.rules, key=self.rules.__getitem__, reverse=True)
                self._by_case = len(self.rules), {rule.lower(): rule for rule in strictest_last}
            return next(self._by_case[1][folder] for folder in lineage(path.lower()) if folder in self._by_case[1])
        while path not in self.rules:
            path = path.rpartition("/")[0] or "/"
        return path

    def is_dot_file(self, path: str) -> bool:
        """Return whether a path in the home is a dot-file there, or lies in one."""
        return path[len(self.home) :].startswith("/.")

    def _is_others_env_file(self, path: str, rule: str) -> bool:
        if not is_env_file(path.rpartition("/")[2]) or any(within(path, folder) for folder in self.opened):
            return False
        if self.rules[rule] == Level.WRITE:  # in the temp folder, a new one is the session's own
            is_older = path in self.survey.env_files or changed_at(path) < self.survey.began
            return rule in self.temps and is_older and os.path.isfile(path)
        return os.path.isfile(path)

    def expand(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        base = path.partition("/")[0]
        if base in places.BASES:
            variable, default = places.BASES[base]
            value = self.environ.get(variable, "")
            return (value if os.path.isabs(value) else f"{self.home}/{default}") + path.removeprefix(base)
        return path if path.startswith("/") or os.path.isabs(path) else f"{self.workspace}/{path}"

    def real(self, path: str) -> str:
        return self.resolve(self.expand(path))[0]

    def resolve(self, path: str, depth: int = 0) -> tuple[str, tuple[str, ...]]:
        """Return the real path, and the links on the way. Unlike `realpath`, it looks at each folder once."""
        if sys.platform == "win32" and path not in self._resolved:  # only a sandbox needs the links
            self._resolved[path] = real_path(path), ()
        if path not in self._resolved:
            above, _, name = path.rpartition("/")
            folder, links = self.resolve(above or "/", depth)
            real = os.path.dirname(folder) if name == ".." else folder
            if name not in ("", ".", ".."):
                real = f"{folder.rstrip('/')}/{name}"
                if folder in self.missing or not os.access(real, os.F_OK, follow_symlinks=False):
                    self.missing.add(real)
                elif depth < MOST_LINKS and os.path.islink(real):
                    target, more = self.resolve(os.path.join(folder, os.readlink(real)), depth + 1)
                    links = (*links, real, *more)
                    real = target
            self._resolved[path] = real, links
        return self._resolved[path]

    def looked_at(self) -> set[str]:
        """Return the real paths that were resolved and exist."""
        return {real for real, _ in self._resolved.values()} - self.missing

    def looked_for(self, folders: Container[str]) -> set[str]:
        """Return the missing paths and the links that resolving met directly in these folders."""
        links = {link for _, links in self._resolved.values() for link in links}
        return {path for path in self.missing | links if os.path.dirname(path) in folders}

    def children(self, folder: str) -> list[os.DirEntry[str]]:
        """List a folder, and note that the rules depend on all of its entries."""
        self.listed.add(self.real(folder))
        return children(folder)

    def protect(self, path: str, level: Level) -> str:
        real, links = self.resolve(self.expand(path))
        self.links.update(links)
        if real != "/dev/null":  # people link files there to keep them empty
            self.rules[real] = min(level, self.rules.get(real, level))
            self._private.discard(real)
        return real

    def grant(self, path: str, level: Level, overrule: bool = False) -> None:
        real, links = self.resolve(self.expand(path))
        if any(self.could_be_planted(link, level) for link in links):
            return
        for link in links:
            if self.level(os.path.dirname(link)) == Level.HIDDEN:
                self.aliases[link] = os.readlink(link)
        if self.level(real) < level and (overrule or real not in self.rules or real in self._private):
            self.rules[real] = level
            self._private.discard(real)

    def could_be_planted(self, link: str, level: Level) -> bool:
        """Return whether a command could have made this link, to widen the boundary."""
        folder = os.path.dirname(link)
        if self.level(folder) < Level.WRITE:
            return False
        if folder == self.home and self.is_dot_file(link):
            return self.is_new_in_home(link) or (level == Level.WRITE and link not in self.links)
        return link not in self.links

    def is_new_in_home(self, path: str) -> bool:
        """Return whether a command may have made this file in the home.

        Started in the home, a command can make a dot-file that was not there, though it can change none.
        """
        return self.rules[self.home] == Level.WRITE and changed_at(path) >= self.survey.began

    def open(self, path: str, level: Level) -> None:
        """Make an exception to the rule for dot-files and application data. It never uncovers a known secret."""
        real = self.real(path)
        if real in self.missing and level == Level.READ:
            return
        if real not in self.shared and not self.is_secret(real):
            self.grant(path, level)

    def _top_of_project(self) -> str:
        if self.git:
            top = next(folder for folder in lineage(self.workspace) if os.path.lexists(f"{folder}/.git"))
            if top not in (*self.shared, *self.temps, *lineage(self.home)):
                return top
        return self.workspace

    def hide(self, real: str) -> bool:
        """Hide it by the rule for dot-files and application data. Returns whether it is hidden now."""
        is_in_project = within(real, self.project) and not within(self.home, self.project)
        if is_in_project or within(self.home, real) or (is_of_system(real) and not within(real, self.home)):
            return False
        if real not in self.rules and not self.is_secret(real):
            self._private.add(real)
        return self.rules.setdefault(real, Level.HIDDEN) == Level.HIDDEN
