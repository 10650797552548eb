"""A session's boundary: the table of rules, filled from its workspace, its profile and the user's settings."""

import copy
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from hermes import Profile
from hermes.files import is_settled
from hermes_builtins.lib.paths import within
from hermes_builtins.lib.system.api import user_ids
from hermes_builtins.lib.tool_output.api import saved_folder
from hermes_builtins.lib.trusted_programs import find_trusted_program
from hermes_builtins.lib.uploads import uploads_folder
from hermes_builtins.terminal.sandbox import archives, places, stray_secrets
from hermes_builtins.terminal.sandbox.home import hide_private, open_settings, open_skills, open_toolchains
from hermes_builtins.terminal.sandbox.survey import Survey, changed_at, identity_of
from hermes_builtins.terminal.sandbox.table import Level, Table, children, cover, lineage

if TYPE_CHECKING:
    from hermes_builtins.terminal.api import Program
    from hermes_builtins.terminal.sandbox.options import SandboxSettings

__all__ = ["Boundary", "Level", "children", "cover", "lineage"]

PACKAGES = ("hermes", "hermes_builtins", "hermes_providers", "hermes_memory")


class Boundary(Table):
    """The sandbox's rules for one workspace, built anew once they are not `current`.

    folders: the project and the folders that the user added, which are writable as the workspace is.
    own: Hermes's code and plugins. sockets: never to be connected to.
    variables: what commands need in their environment to do without the hidden settings files.
    """

    def __init__(
        self,
        profile: Profile,
        settings: "SandboxSettings",
        workspace: str,
        survey: Survey | None = None,
        folders: Sequence[str] = (),
        user: str = "",
    ) -> None:
        self._began = time.time_ns()
        super().__init__(profile.environ, workspace, survey or Survey())
        self.own: set[str] = set()
        self.sockets = {self.real(path) for path in self._sockets()} - self.missing
        self.opened.update(map(self.real, (*settings.readable, *settings.writable)))

        if within(self.home, workspace):
            self.rules[self.home] = Level.WRITE
        homes = self._homes(profile)
        if self.real(workspace) == workspace and self._can_be_workspace(homes):  # a command may have left a link there
            self.rules[workspace] = Level.WRITE
        for path in (*homes, *(f"{home}/{name}" for home in homes for name in places.SECRETS)):
            self.protect(path, Level.HIDDEN)
        for path in (*self._credentials(), *settings.hidden):
            self.protect(path, Level.HIDDEN)
        self._protect_code(homes)
        hide_private(self, homes)

        excepted = {*map(self.real, settings.readable)}
        self._open_profiles(profile, homes, user)
        open_toolchains(self)
        self.variables = open_settings(self, profile, excepted)
        self.folders = [folder for folder in folders if self.real(folder) == folder and not self.is_secret(folder)]
        self._open_project()
        caches = list(self._caches())
        self._scratch = self.temps | set(map(self.real, caches))
        for path in caches:
            self.open(path, Level.WRITE)
        for paths, level in ((settings.readable, Level.READ), (settings.writable, Level.WRITE)):
            for path in paths:
                self.grant(path, level, overrule=self.real(path) not in map(self.real, homes))
        if self.rules[self.home] == Level.WRITE:
            self.links.update(filter(self.is_dot_file, self.survey.listing(self.home).links))

        records = [self.real(f"{home}/{archives.FOLDER}") for home in homes]
        self.listed.update(records)
        self._archives = archives.Archives(records, excepted)
        for path in (*(f"{home}/profiles" for home in homes), f"{workspace}/.git"):
            self.real(path)  # what these hold was read above
        self._take_stamps()

    def _take_stamps(self) -> None:
        """Record the change times that tell when the boundary is out of date.

        Entries come and go all the time in the workspace, above it and in the temp folders.

        So unless one of those was listed, only the names that were looked up in it count, and its `.git`.
        """
        busy = {*lineage(self.workspace), *self.temps} & self.looked_at()
        busy = {folder for folder in busy - self.listed if self.survey.listed_at.get(folder, 0) < self._began}
        identities = {folder: identity_of(folder) for folder in busy}
        self._identities = {folder: identity for folder, identity in identities.items() if identity}
        busy = set(self._identities)
        watched = (self.looked_at() - busy) | self.looked_for(busy) | {os.path.join(each, ".git") for each in busy}
        self._stamps = {path: changed_at(path) for path in watched}
        self._is_settled = all(is_settled(stamp, self._began) for stamp in self._stamps.values())

    @property
    def current(self) -> bool:
        """Whether all that it was built from is unchanged, and had been for longer than a file clock's tick."""
        if any(identity_of(folder) != identity for folder, identity in self._identities.items()):
            return False
        return self._is_settled and all(changed_at(path) == stamp for path, stamp in self._stamps.items())

    def read_only(self) -> "Boundary":
        """Return a copy in which only the temp folders and package caches can be written."""
        scratch = self._scratch - {self.workspace, *self.folders}
        narrower = copy.copy(self)
        # A repository in the temp folder is writable through that folder's rule, unless it has one of its own.
        rules = {path: self.level(path) for path in (self.project, *self.git)} | self.rules
        narrower.rules = {path: level if path in scratch else min(level, Level.READ) for path, level in rules.items()}
        return narrower

    def widened(self, program: "Program") -> "Boundary":
        """Return a copy that also opens a program's own places."""
        wider = copy.copy(self)
        for name in ("rules", "aliases", "missing", "_private", "_resolved"):
            setattr(wider, name, copy.copy(getattr(self, name)))
        for path in program.readable:
            wider.grant(path, Level.READ)
        for path in program.writable:
            wider.open(path, Level.WRITE)
        if program.data:
            wider.grant(program.data, Level.WRITE)
        return wider

    def find_program(self, name: str, search_path: str) -> str | None:
        """Return a program on this search path that no command could have written."""
        environ = {**self.environ, "PATH": search_path}
        return find_trusted_program(name, environ, self.workspace, lambda path: self.level(path) == Level.WRITE)

    def is_archive(self, path: str) -> bool:
        """Return whether the file is a backup or an export.

        `level` does not tell, since that takes a look into the file.
        """
        return path in self._archives

    def archives(self) -> list[str]:
        """Return the archives that can be found without a search outside the workspace."""
        return stray_secrets.archives(self, self._archives, ())

    def edges(self) -> dict[str, Level]:
        """Return the rules that differ from their folder's and whose paths exist, outermost first."""
        around = stray_secrets.around_the_project(self)
        found = [*stray_secrets.env_files(self, around), *stray_secrets.archives(self, self._archives, around)]
        rules = self.rules | dict.fromkeys(found, Level.HIDDEN)
        return {
            path: level
            for path, level in sorted(rules.items())
            if path == "/" or (path not in self.missing and level != self.level(os.path.dirname(path)))
        }

    def _open_profiles(self, profile: Profile, homes: list[str], user: str) -> None:
        skills = profile.config.get("skills.external_dirs", [])
        skills = [str(path) for path in (skills if isinstance(skills, list) else [skills])]
        skills = [path if path.startswith("~") else os.path.join(profile.home, path) for path in skills]
        readable = places.READABLE if user else (*places.READABLE, *places.READABLE_BY_THE_OWNER)
        for path in (*(f"{home}/{name}" for home in homes for name in readable), *skills):
            self.grant(path, Level.READ)
        if user:
            self.grant(str(saved_folder(profile, user)), Level.READ)
            self.grant(str(uploads_folder(profile, user)), Level.READ)
        open_skills(self, [*skills, *(f"{home}/skills" for home in homes), "~/.agents/skills"])
        for _, paths in profile.hooks.declared("private_paths", profile=profile, user=user) if user else ():
            for private in paths:
                self.protect(str(private), Level.HIDDEN)

    def _open_project(self) -> None:
        for folder in self.folders:
            self.open(folder, Level.WRITE)
            if self.level(folder) == Level.WRITE:  # in the temp folder, it has no rule of its own yet
                self.rules[folder] = Level.WRITE
        self.opened.update(self.folders)
        self.open(self.project, Level.READ)
        for folder in self.git[-1:]:
            # A repository of all ~/.config holds every program's settings in its history.
            if os.path.dirname(folder) not in self.shared or within(folder, self.workspace):
                self.open(folder, Level.WRITE)

    def _homes(self, profile: Profile) -> list[str]:
        roots = dict.fromkeys([str(profile.root.absolute()), f"{self.home}/.hermes"])
        entries = [entry for root in roots for entry in self.children(f"{root}/profiles")]
        return [*roots, *(entry.path for entry in entries if entry.is_dir())]

    def _can_be_workspace(self, homes: Iterable[str]) -> bool:
        """Return whether the workspace may be opened to commands.

        A project may be kept in a profile's home, but starting among its secrets does not open them.
        """
        around = [home for home in map(self.real, homes) if within(self.workspace, home)]
        if not around:
            return not any(within(self.workspace, self.real(path)) for path in self._credentials())
        return self.workspace[len(max(around, key=len)) + 1 :].split("/")[0] not in places.NEVER_A_WORKSPACE

    def _protect_code(self, homes: list[str]) -> None:
        folders = [f"{home}/{name}" for home in homes for name in places.CODE]
        entries = [entry for folder in folders for entry in self.children(folder)]
        linked = [entry.path for entry in entries if entry.is_symlink()]
        packages = [path for name in PACKAGES for path in getattr(sys.modules.get(name), "__path__", ())]
        for path in (*folders, *linked, *packages, sys.prefix, sys.base_prefix):
            self.own.add(self.protect(path, Level.READ))
        for folder in folders:
            self.grant(folder, Level.READ)

    def _credentials(self) -> Iterator[str]:
        yield from (f"{self.home}/{name}" for name in places.CREDENTIALS)
        for config in {f"{self.home}/.config", self.environ.get("XDG_CONFIG_HOME") or f"{self.home}/.config"}:
            yield from (f"{config}/{name}" for name in places.CONFIG_CREDENTIALS)
        yield from (path for path in places.SYSTEM_CREDENTIALS if os.access(path, os.R_OK))  # each mount takes time
        if cargo := self.environ.get("CARGO_HOME"):
            yield from (f"{cargo}/{name}" for name in places.CARGO_CREDENTIALS)
        yield from ("{data}/uv/credentials", "{data}/keyrings")

    def _sockets(self) -> Iterator[str]:
        ids = user_ids()
        if not ids:
            return
        yield from places.SOCKETS
        runtime = self.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{ids[0]}"
        yield from (f"{runtime}/{name}" for name in places.RUNTIME_SOCKETS)
        for name in places.SOCKET_VARIABLES:
            if found := re.match(r"(?:unix:path=|unix://)?(/[^,;]+)", self.environ.get(name, "")):
                yield found[1]

    def _caches(self) -> Iterator[str]:
        named = [*(path for paths in places.CACHES.values() for path in paths), *places.OTHER_CACHES]
        yield from named
        if sys.platform == "darwin":
            yield from (path.replace("{cache}", "~/Library/Caches") for path in named)
        yield from filter(None, map(self.environ.get, places.CACHE_VARIABLES))
