"""What may be read and written, as one table of real paths. The rule nearest to a path holds for it."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING

from hermes import Profile
from hermes.files import bundled
from hermes_builtins.sandbox import archives, places, toolchains
from hermes_builtins.sandbox.logins import SettingsFiles
from hermes_builtins.sandbox.repository import git_folders
from hermes_builtins.sandbox.survey import Listing, Survey, changed_at, is_env_file
from hermes_builtins.system.api import real_path, user_ids

if TYPE_CHECKING:
    from hermes_builtins.sandbox.options import SandboxSettings

MOST_LINKS = 40  # as the kernel follows
MOST_ENV_FILES = 300  # each is a mount
MOST_ARCHIVES = 300  # each is looked at before every command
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


def _is_of_system(path: str) -> bool:
    return any(within(path, folder) for folder in places.SYSTEM_FOLDERS)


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
    variables: what commands need in their environment to do without the hidden settings files.
    opened: where .env files are the session's own.
    """

    def __init__(
        self, profile: Profile, settings: "SandboxSettings", workspace: str, survey: Survey | None = None
    ) -> None:
        self._environ, self.workspace = profile.environ, workspace
        self._survey = survey or Survey()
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

        self._private: set[str] = set()  # the rules that hide what is not known to be a secret
        self._by_case: tuple[int, dict[str, str]] = 0, {}
        self._shared = {self.real(path) for path in places.SHARED}
        self.git = git_folders(workspace, self.home)
        self._project = self._top_of_project()
        self.opened = {self._project, *map(self.real, (*settings.readable, *settings.writable))}

        self._temps = {self.real(path) for path in (self.temp, "/tmp", "/var/tmp", "/dev/shm")}
        self.rules |= dict.fromkeys(self._temps, Level.WRITE)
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
        self._hide_private(homes)

        skills = profile.config.get("skills.external_dirs", [])
        skills = [str(path) for path in (skills if isinstance(skills, list) else [skills])]
        skills = [path if path.startswith("~") else os.path.join(profile.home, path) for path in skills]
        for path in (*(f"{home}/{name}" for home in homes for name in places.READABLE), *skills):
            self._grant(path, Level.READ)
        self._open_skills([*skills, *(f"{home}/skills" for home in homes), "~/.agents/skills"])
        self._open_toolchains()
        self.variables = self._open_settings(profile)
        self._open(self._project, Level.READ)
        for path in (*self._caches(), *self.git[-1:]):
            if os.path.dirname(path) not in self._shared or path not in self.git or within(path, workspace):
                self._open(path, Level.WRITE)
        for paths, level in ((settings.readable, Level.READ), (settings.writable, Level.WRITE)):
            for path in paths:
                self._grant(path, level, overrule=self.real(path) not in map(self.real, homes))
        if self.rules[self.home] == Level.WRITE:
            self.links.update(link for link in self._survey.listing(self.home).links if self._is_dot_file(link))
        self._archives = archives.Archives(self.real(f"{home}/{archives.FOLDER}") for home in homes)
        self._excepted = {*map(self.real, settings.readable)}
        for path in (*(f"{home}/profiles" for home in homes), f"{workspace}/.git"):
            self.real(path)  # what these hold was read above
        looked_at = {real for real, _ in self._resolved.values()} - self._missing
        self._stamps = {path: changed_at(path) for path in looked_at}

    @property
    def current(self) -> bool:
        """Whether all that it was built from is unchanged, and had been for longer than a file clock's tick."""
        return all(
            changed_at(path) == stamp and self._began - stamp > (5e7 if stamp % 10**7 else 3e9)
            for path, stamp in self._stamps.items()
        )

    def level(self, path: str) -> Level:
        return self._ruling(path)[0]

    def is_secret(self, path: str) -> bool:
        """Whether it is hidden as a known secret, and not only for lying among dot-files or application data."""
        level, is_private = self._ruling(path)
        if level == Level.HIDDEN and is_private:
            return is_env_file(path.rpartition("/")[2]) and os.path.isfile(path)
        return level == Level.HIDDEN

    def is_archive(self, path: str) -> bool:
        """Whether it is a backup or an export. `level` does not tell, since that takes a look into the file."""
        return path not in self._excepted and path in self._archives

    def _ruling(self, path: str) -> tuple[Level, bool]:
        """A path's level, and whether only the rule for dot-files and application data hides it."""
        nearest = self._nearest(path)
        level = self.rules[nearest]
        if level > Level.HIDDEN and nearest == self.home and self._is_dot_file(path):
            return Level.HIDDEN, True
        if level > Level.HIDDEN and self._is_others_env_file(path, nearest):
            return Level.HIDDEN, False
        return level, nearest in self._private

    def _nearest(self, path: str) -> str:
        """The rule that holds for a path."""
        if sys.platform in ("darwin", "win32"):  # their file systems ignore case
            if self._by_case[0] != len(self.rules):
                strictest_last = sorted(self.rules, key=self.rules.__getitem__, reverse=True)
                self._by_case = len(self.rules), {rule.lower(): rule for rule in strictest_last}
            return next(self._by_case[1][folder] for folder in lineage(path.lower()) if folder in self._by_case[1])
        while path not in self.rules:
            path = path.rpartition("/")[0] or "/"
        return path

    def _is_dot_file(self, path: str) -> bool:
        """For a path in the home."""
        return path[len(self.home) :].startswith("/.")

    def _is_others_env_file(self, path: str, rule: str) -> bool:
        if not is_env_file(path.rpartition("/")[2]) or any(within(path, folder) for folder in self.opened):
            return False
        if self.rules[rule] == Level.WRITE:  # in the temp folder, a new one is the session's own
            return rule in self._temps and os.path.isfile(path) and changed_at(path) < self._survey.began
        return os.path.isfile(path)

    def edges(self) -> dict[str, Level]:
        """The rules that differ from their folder's and whose paths exist, outermost first."""
        around = self._survey.outside.listings(self._neighbourhood(), self._may_hold_projects)
        rules = self.rules | dict.fromkeys((*self._others_env_files(around), *self.archives(around)), Level.HIDDEN)
        return {
            path: level
            for path, level in sorted(rules.items())
            if path == "/" or (path not in self._missing and level != self.level(os.path.dirname(path)))
        }

    def archives(self, around: Iterable[Listing] = ()) -> list[str]:
        """The backups and exports that are where they were made, in the workspace, or in these listings."""
        is_guarded = sys.platform == "darwin" and within(self.home, self.workspace)  # macOS would ask for each folder
        inside = self._survey.inside.listings([] if is_guarded else [self.workspace], self._may_hold_files)
        paths = [path for listing in (*inside, *around) for path in listing.archives][:MOST_ARCHIVES]
        if self._archives.places:  # at the top of the workspace, one is known under any name
            paths += [*self._archives.places, *(entry.path for entry in children(self.workspace)[:MOST_ARCHIVES])]
        return [path for path in dict.fromkeys(paths) if self.is_archive(path) and self.level(path) > Level.HIDDEN]

    def _neighbourhood(self) -> list[str]:
        return [] if within(self.home, self.workspace) else [os.path.dirname(self._project), self.home]

    def _may_hold_files(self, folder: str) -> bool:
        """Whether it may hold the user's own files, and commands can see them."""
        if folder in (self.workspace, self.home):
            return True
        name = folder.rpartition("/")[2]
        if name.startswith(".") or name in places.NOT_PROJECTS or folder in places.SYSTEM_FOLDERS:
            return False
        return self.rules.get(folder) != Level.HIDDEN

    def _may_hold_projects(self, folder: str) -> bool:
        return self._may_hold_files(folder) and (folder == self.home or folder not in self.opened)

    def _others_env_files(self, around: Iterable[Listing]) -> list[str]:
        found: list[str] = []
        for path in (path for listing in around for path in listing.env_files):
            if len(found) < MOST_ENV_FILES and self.level(path) == Level.HIDDEN:
                real = os.path.realpath(path) if os.path.islink(path) else path
                if real == path or (self._nearest(real) == self._nearest(path) and not _is_of_system(real)):
                    found.append(real)
        return found

    def expand(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        if path.startswith("{") and (base := path.partition("/")[0]) in places.BASES:
            variable, default = places.BASES[base]
            value = self._environ.get(variable, "")
            return (value if os.path.isabs(value) else f"{self.home}/{default}") + path.removeprefix(base)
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
            self._private.discard(real)
        return real

    def _grant(self, path: str, level: Level, overrule: bool = False) -> None:
        real, links = self._resolve(self.expand(path))
        if any(self._could_be_planted(link, level) for link in links):
            return
        for link in links:
            if self.level(os.path.dirname(link)) == Level.HIDDEN:
                self.aliases[link] = os.readlink(link)
        if self.level(real) < level and (overrule or real not in self.rules or real in self._private):
            self.rules[real] = level
            self._private.discard(real)

    def _could_be_planted(self, link: str, level: Level) -> bool:
        """Whether a command could have made this link, to widen the boundary."""
        folder = os.path.dirname(link)
        if self.level(folder) < Level.WRITE or link in self.links:
            return False
        is_users_dot_file = folder == self.home and self._is_dot_file(link) and changed_at(link) < self._survey.began
        return not (is_users_dot_file and level == Level.READ)

    def _open(self, path: str, level: Level) -> None:
        """Make an exception to the rule for dot-files and application data. It never uncovers a known secret."""
        real = self.real(path)
        if real in self._missing and level == Level.READ:
            return
        if real not in self._shared and not self.is_secret(real):
            self._grant(path, level)

    def _top_of_project(self) -> str:
        """The workspace, or the repository that it is a part of."""
        if self.git:
            top = next(folder for folder in lineage(self.workspace) if os.path.lexists(f"{folder}/.git"))
            if top not in self._shared:
                return top
        return self.workspace

    def _hide_private(self, homes: list[str]) -> None:
        """Dot-files and application data, and what links among them lead to, as in a ~/dotfiles folder."""
        named = [*places.APPLICATION_DATA, *filter(None, map(self._environ.get, places.APPLICATION_VARIABLES))]
        roots = [self.real(path) for path in named]
        for entry in children(self.home):
            if entry.name.startswith("."):
                path = f"{self.home}/{entry.name}"
                roots.append(self.real(path) if entry.is_symlink() else path)
        roots = [root for root in dict.fromkeys(roots) if self._hide(root)]

        passed_over = {self.workspace, *map(self.real, (*homes, *places.TOOLCHAINS, "{cache}", "~/Library", "~/snap"))}
        for link in self._survey.links(roots, lambda folder: folder not in passed_over):
            target = self.real(link)
            if target == self._project:
                self.aliases[link] = os.readlink(link)
            # A program may keep a link to a folder such as ~/Documents, which is not the program's own.
            is_main_folder = os.path.dirname(target) == self.home and os.path.isdir(target)
            if self._nearest(target) == self.home and not is_main_folder:
                self._hide(target)

    def _hide(self, real: str) -> bool:
        """Returns whether it is hidden now."""
        is_in_project = within(real, self._project) and not within(self.home, self._project)
        if is_in_project or within(self.home, real) or (_is_of_system(real) and not within(real, self.home)):
            return False
        if real not in self.rules and not self.is_secret(real):
            self._private.add(real)
        return self.rules.setdefault(real, Level.HIDDEN) == Level.HIDDEN

    def _open_skills(self, roots: list[str]) -> None:
        """The user's skills may be links to where another program or a dotfile manager keeps them."""
        for path in (*places.INSTRUCTIONS, bundled("skills").as_posix()):
            self._open(path, Level.READ)
        for link in self._survey.links([*map(self.real, roots)], lambda _: True):
            real = self.real(link)
            if os.path.basename(link) == os.path.basename(real) == "SKILL.md":
                self._open(link, Level.READ)
                self._open(os.path.dirname(real), Level.READ)
            elif any(os.path.isfile(f"{folder}/SKILL.md") for folder in (real, *self._survey.listing(real).folders)):
                self._open(link, Level.READ)

    def _open_toolchains(self) -> None:
        paths = [*places.TOOLCHAINS, places.ICLOUD_DRIVE, sys.prefix, *toolchains.named_by(self._environ)]
        for folder in toolchains.absolute_entries(self._environ.get("PATH", "")):
            real = self.real(folder)
            if within(folder, self.home) or self.level(real) == Level.HIDDEN:
                paths += [folder, *toolchains.installation(real)]
                if self.level(real) < Level.WRITE:
                    paths += toolchains.linked_from(real, self._survey)
        for path in dict.fromkeys(paths):
            self._open(path, Level.READ)

    def _open_settings(self, profile: Profile) -> dict[str, str]:
        def locate(name: str) -> str | None:
            real, links = self._resolve(self.expand(name))
            if real in self._missing or any(self._could_be_planted(link, Level.READ) for link in links):
                return None
            return self.expand(name)

        def locate_unless_secret(name: str) -> str | None:
            return None if self.is_secret(self.real(name)) else locate(name)

        def is_writable(path: str) -> bool:
            return self.level(self.real(path)) == Level.WRITE

        copies = profile.home.absolute() / places.SETTINGS_COPIES
        files = SettingsFiles(copies, locate_unless_secret, is_writable)
        for name in (*places.SETTINGS, *filter(None, map(self._environ.get, places.SETTINGS_VARIABLES))):
            files.add(name)
        for variable, names in places.REPLACEABLE_SETTINGS.items():
            for name in (*names, *filter(None, [self._environ.get(variable)])):
                files.add(name, variable)
        chosen = self._environ.get("GIT_CONFIG_GLOBAL")
        files.add_git([chosen] if chosen else ["{config}/git/config", "~/.gitconfig"])
        files.add_maven(locate("~/.m2/settings.xml"), self._environ)
        for path in files.secret:
            self._protect(path, Level.HIDDEN)
        for path in files.harmless:
            self._open(path, Level.READ)
        if files.variables:
            self._grant(copies.as_posix(), Level.READ)
            self._missing -= set(lineage(self.real(copies.as_posix())))  # they may have been made just now
        return files.variables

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

    def _credentials(self) -> Iterator[str]:
        yield from (f"{self.home}/{name}" for name in places.CREDENTIALS)
        for config in {f"{self.home}/.config", self._environ.get("XDG_CONFIG_HOME") or f"{self.home}/.config"}:
            yield from (f"{config}/{name}" for name in places.CONFIG_CREDENTIALS)
        yield from (path for path in places.SYSTEM_CREDENTIALS if os.access(path, os.R_OK))  # each mount takes time
        if cargo := self._environ.get("CARGO_HOME"):
            yield from (f"{cargo}/{name}" for name in places.CARGO_CREDENTIALS)
        yield from ("{data}/uv/credentials", "{data}/keyrings")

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
        named = [*(path for paths in places.CACHES.values() for path in paths), *places.OTHER_CACHES]
        yield from named
        if sys.platform == "darwin":
            yield from (path.replace("{cache}", "~/Library/Caches") for path in named)
        yield from filter(None, map(self._environ.get, places.CACHE_VARIABLES))
