"""What may be read and written, as one table of real paths. The rule nearest to a path holds for it."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING

from hermes import Profile
from hermes_builtins.sandbox import places
from hermes_builtins.sandbox.repository import git_folders
from hermes_builtins.system.api import real_path, user_ids

if TYPE_CHECKING:
    from hermes_builtins.sandbox.options import SandboxSettings

MOST_LINKS = 40  # as the kernel follows
PACKAGES = ("hermes", "hermes_builtins", "hermes_providers", "hermes_memory")


class Level(IntEnum):
    HIDDEN = 0
    READ = 1
    WRITE = 2


def lineage(path: str) -> Iterator[str]:
    """A normal absolute path, then each folder above it."""
    while path != "/":
        yield path
        path = path.rpartition("/")[0] or "/"
    yield "/"


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def children(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def cover(chosen: Mapping[str, bool]) -> Iterator[str]:
    """Paths that cover what is chosen, and nothing below them that is not."""
    mixed = {folder for path, yes in chosen.items() if not yes for folder in lineage(os.path.dirname(path))}
    pending = [path for path, yes in chosen.items() if yes]
    while pending:
        if (path := pending.pop()) in mixed:
            pending += [entry.path for entry in children(path) if entry.path not in chosen and not entry.is_symlink()]
        else:
            yield path


class Boundary:
    """Built anew once it is not `current`, so that it covers what was made since.

    rules: may name paths that do not exist. own: Hermes's code and plugins. sockets: never to be connected to.
    links: those on the way to something protected; to replace one would be to replace that.
    aliases: the links in hidden folders that lead to something readable, with their targets.
    """

    def __init__(self, profile: Profile, settings: "SandboxSettings", workspace: str) -> None:
        self._environ, self.workspace = profile.environ, workspace
        self._began = time.time_ns()
        self._resolved: dict[str, tuple[str, tuple[str, ...]]] = {"/": ("/", ())}
        self._missing: set[str] = set()
        self.home = self.real(self._environ.get("HOME") or os.path.expanduser("~"))
        self.temp = self.real(self._environ.get("TMPDIR") or "/tmp")
        self.rules = {"/": Level.READ, self.home: Level.READ}  # a home in the temp folder is still a home
        self.own: set[str] = set()
        self.links: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.sockets = {self.real(path) for path in self._sockets()} - self._missing

        self.rules |= {self.real(path): Level.WRITE for path in (self.temp, "/tmp", "/var/tmp", "/dev/shm")}
        if within(self.home, workspace):
            self.rules[self.home] = Level.WRITE
        homes = self._homes(profile)
        if self.real(workspace) == workspace and self._can_be_workspace(homes):  # a command may have left a link there
            self.rules[workspace] = Level.WRITE
        for path in (*homes, *(f"{home}/{name}" for home in homes for name in places.SECRETS)):
            self._protect(path, Level.HIDDEN)
        for path in (*self._credentials(), *settings.hidden):
            self._protect(path, Level.HIDDEN)
        self._protect_code(homes)

        skills = profile.config.get("skills.external_dirs", [])
        skills = [str(path) for path in (skills if isinstance(skills, list) else [skills])]
        skills = [path if path.startswith("~") else os.path.join(profile.home, path) for path in skills]
        for path in (*(f"{home}/{name}" for home in homes for name in places.READABLE), *skills):
            self._grant(path, Level.READ)
        self.git = git_folders(workspace, self.home)
        for path in (*self._caches(), *self.git[-1:]):
            if self.level(self.real(path)) > Level.HIDDEN:
                self._grant(path, Level.WRITE)
        for paths, level in ((settings.readable, Level.READ), (settings.writable, Level.WRITE)):
            for path in paths:
                self._grant(path, level, overrule=self.real(path) not in map(self.real, homes))
        if self.rules[self.home] == Level.WRITE:
            self._protect_dot_files()
        for path in ("~/.npmrc", *(f"{home}/profiles" for home in homes), f"{workspace}/.git"):
            self.real(path)  # what these hold was read above
        looked_at = {real for real, _ in self._resolved.values()} - self._missing
        self._stamps = {path: _changed_at(path) for path in looked_at}

    @property
    def current(self) -> bool:
        """Whether all that it was built from is unchanged, and had been for longer than a file clock's tick."""
        return all(
            _changed_at(path) == stamp and self._began - stamp > (5e7 if stamp % 10**7 else 3e9)
            for path, stamp in self._stamps.items()
        )

    def level(self, path: str) -> Level:
        rules, home = self.rules, self.home
        if sys.platform in ("darwin", "win32"):  # their file systems ignore case
            rules, home, path = {key.lower(): level for key, level in rules.items()}, home.lower(), path.lower()
        nearest = path
        while nearest not in rules:
            nearest = nearest.rpartition("/")[0] or "/"
        if nearest == home and path.startswith(f"{home}/."):
            return min(rules[home], Level.READ)
        return rules[nearest]

    def edges(self) -> dict[str, Level]:
        """The rules that differ from their folder's and whose paths exist, outermost first."""
        return {
            path: level
            for path, level in sorted(self.rules.items())
            if path == "/" or (path not in self._missing and level != self.level(os.path.dirname(path)))
        }

    def expand(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        if path.startswith("{cache}"):
            return (self._environ.get("XDG_CACHE_HOME") or f"{self.home}/.cache") + path.removeprefix("{cache}")
        return path if path.startswith("/") or os.path.isabs(path) else f"{self.workspace}/{path}"

    def real(self, path: str) -> str:
        return self._resolve(self.expand(path))[0]

    def _resolve(self, path: str, depth: int = 0) -> tuple[str, tuple[str, ...]]:
        """The real path, and the links on the way. Unlike `realpath`, it looks at each folder once."""
        if sys.platform == "win32" and path not in self._resolved:  # only a sandbox needs the links
            self._resolved[path] = real_path(path), ()
        if path not in self._resolved:
            above, _, name = path.rpartition("/")
            folder, links = self._resolve(above or "/", depth)
            real = os.path.dirname(folder) if name == ".." else folder
            if name not in ("", ".", ".."):
                real = f"{folder.rstrip('/')}/{name}"
                if folder in self._missing or not os.access(real, os.F_OK, follow_symlinks=False):
                    self._missing.add(real)
                elif depth < MOST_LINKS and os.path.islink(real):
                    target, more = self._resolve(os.path.join(folder, os.readlink(real)), depth + 1)
                    real, links = target, (*links, real, *more)
            self._resolved[path] = real, links
        return self._resolved[path]

    def _protect(self, path: str, level: Level) -> str:
        real, links = self._resolve(self.expand(path))
        self.links.update(links)
        if real != "/dev/null":  # people link files there to keep them empty
            self.rules[real] = min(level, self.rules.get(real, level))
        return real

    def _grant(self, path: str, level: Level, overrule: bool = False) -> None:
        real, links = self._resolve(self.expand(path))
        for link in links:
            around = self.level(os.path.dirname(link))
            if around == Level.WRITE and link not in self.links:
                return  # a command could have made it, to widen the boundary
            if around == Level.HIDDEN:
                self.aliases[link] = os.readlink(link)
        if self.level(real) < level and (overrule or real not in self.rules):
            self.rules[real] = level

    def _homes(self, profile: Profile) -> list[str]:
        roots = dict.fromkeys([str(profile.root.absolute()), f"{self.home}/.hermes"])
        return [*roots, *(entry.path for root in roots for entry in children(f"{root}/profiles") if entry.is_dir())]

    def _can_be_workspace(self, homes: Iterable[str]) -> bool:
        """A project may be kept in a profile's home, but starting among its secrets does not open them."""
        around = [home for home in map(self.real, homes) if within(self.workspace, home)]
        if not around:
            return not any(within(self.workspace, self.real(path)) for path in self._credentials())
        return self.workspace[len(max(around, key=len)) + 1 :].split("/")[0] not in places.NEVER_A_WORKSPACE

    def _protect_code(self, homes: list[str]) -> None:
        folders = [f"{home}/{name}" for home in homes for name in places.CODE]
        linked = [entry.path for folder in folders for entry in children(folder) if entry.is_symlink()]
        source = os.path.dirname(os.path.dirname(__file__))
        packages = [path for name in PACKAGES for path in getattr(sys.modules.get(name), "__path__", ())]
        for path in (*folders, *linked, source, *packages, sys.prefix, sys.base_prefix):
            self.own.add(self._protect(path, Level.READ))
        for folder in folders:
            self._grant(folder, Level.READ)

    def _protect_dot_files(self) -> None:
        for entry in children(self.home):
            if entry.name.startswith("."):
                real, links = self._resolve(entry.path)
                self.links.update(links)
                if real not in self.rules and (not links or self.level(real) == Level.WRITE):
                    self._protect(real, Level.READ)

    def _credentials(self) -> Iterator[str]:
        yield from (f"{self.home}/{name}" for name in places.CREDENTIALS)
        for config in {f"{self.home}/.config", self._environ.get("XDG_CONFIG_HOME") or f"{self.home}/.config"}:
            yield from (f"{config}/{name}" for name in places.CONFIG_CREDENTIALS)
        yield from (path for path in places.SYSTEM_CREDENTIALS if os.access(path, os.R_OK))  # each mount takes time
        with suppress(OSError), open(f"{self.home}/.npmrc", "rb") as file:  # without a login, it only names a registry
            if re.search(rb"(?m)^[^#;\n]*_(auth|password)\w*\s*=\s*[^$\s]", file.read(100_000)):
                yield file.name

    def _sockets(self) -> Iterator[str]:
        if not (ids := user_ids()):
            return
        yield from places.SOCKETS
        runtime = self._environ.get("XDG_RUNTIME_DIR") or f"/run/user/{ids[0]}"
        yield from (f"{runtime}/{name}" for name in places.RUNTIME_SOCKETS)
        for name in places.SOCKET_VARIABLES:
            if found := re.match(r"(?:unix:path=|unix://)?(/[^,;]+)", self._environ.get(name, "")):
                yield found[1]

    def _caches(self) -> Iterator[str]:
        yield from (path for paths in places.CACHES.values() for path in paths)
        yield from places.OTHER_CACHES
        yield from filter(None, map(self._environ.get, places.CACHE_VARIABLES))
