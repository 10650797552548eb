"""A session's boundary, and its verdicts on the files that Hermes itself opens for the model."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import PurePath

from hermes import Access, Call, HermesError, Session, Verdict
from hermes_builtins.lib.paths import within
from hermes_builtins.lib.system.api import real_path
from hermes_builtins.terminal.api import workplace
from hermes_builtins.terminal.sandbox.boundary import Boundary, Level, lineage
from hermes_builtins.terminal.sandbox.declared import declared, in_home
from hermes_builtins.terminal.sandbox.options import SandboxSettings
from hermes_builtins.terminal.sandbox.stray_secrets import MOST_ENV_FILES
from hermes_builtins.terminal.sandbox.survey import Survey, is_env_file


class FileGuard:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._profile = session.profile
        self._last: tuple[SandboxSettings, list[str], Boundary] | None = None
        self._survey = Survey()
        self._told: set[str] = set()
        self._agreed: dict[str, Access] = {}  # by the id of the running call for which the user said yes

    @property
    def settings(self) -> SandboxSettings:
        return self._profile.config.section("sandbox", SandboxSettings)

    @property
    def applies(self) -> bool:
        return self.settings.enabled and workplace(self._session).backend_name == "local"

    @cached_property
    def workspace(self) -> str:
        """The real path of the workspace on this machine, even where commands run on another."""
        place = workplace(self._session)
        return real_path(place.start_directory if place.backend_name == "local" else str(self._session.workspace))

    def boundary(self) -> Boundary:
        place = workplace(self._session)
        folders = list(place.folders) if place.backend_name == "local" else []
        last = self._last
        if not last or last[0] is not self.settings or last[1] != folders or not last[2].current:
            user = self._session.user
            boundary = Boundary(self._profile, self.settings, self.workspace, self._survey, folders, user)
            last = self.settings, folders, boundary
            self._last = last
        return last[2]

    def find_env_files(self, named: Sequence[str]) -> None:
        """Hide the other projects' .env files among a command's paths. The search for them may not reach that far."""
        boundary = self.boundary()
        paths = (real_path(path) for pattern in named for path in islice(glob.iglob(pattern), MOST_ENV_FILES))
        env_files = (path for path in paths if is_env_file(os.path.basename(path)) and os.path.isfile(path))
        new = [
            path for path in env_files if boundary.level(path) == Level.HIDDEN and path not in self._survey.env_files
        ]
        if new:
            self._survey.env_files = [*new, *self._survey.env_files]
            self._last = None

    def judge_files(self, call: Call) -> Verdict | None:
        if not self.settings.enabled:
            return None
        try:
            access = call.access
            read = declared(call, access.reads)
            written = sorted(declared(call, access.writes))
        except HermesError:
            return None  # a path that cannot be resolved, which the tool reports itself
        if not read and not written:
            return None
        # The file tools go into a folder only as far as `hidden_paths` lets them.
        return self._judge(read, written, whole_folders=call.tool.toolset != "file")

    def real(self, path: str) -> str:
        return real_path(os.path.join(self._session.workspace, in_home(self._profile.environ, path)))

    def judge_path(self, real: str, writing: bool) -> Verdict | None:
        if not self.settings.enabled:
            return None
        verdict = self._judge([real], [real] if writing else [])
        return None if verdict and verdict.action == "ask" and self.is_agreed(real, writing) else verdict

    def is_writable(self, real: str) -> bool:
        return self.boundary().level(real) == Level.WRITE

    def is_agreed(self, real: str, writing: bool) -> bool:
        """Return whether the user has approved this access for a call that is running."""
        return any(within(real, path) for path in self._agreed_paths(writing))

    def _agreed_paths(self, writing: bool = False) -> list[str]:
        accesses = list(self._agreed.values())
        return [
            str(path) for access in accesses for path in (access.writes if writing else (*access.reads, *access.writes))
        ]

    def _judge(self, read: Sequence[str], written: Sequence[str], whole_folders: bool = False) -> Verdict | None:
        boundary = self.boundary()
        for path in (*read, *written):
            if boundary.is_secret(path) or boundary.is_archive(path) or re.match(r"/proc/(\d+/|kcore)", path):
                return Verdict("deny", f"{path} is kept from tools: it may hold secrets or Hermes's own settings.")
        reasons = {}
        for path in written:
            if boundary.level(path) == Level.WRITE:
                continue
            if boundary.own.intersection(lineage(path)):
                return Verdict("deny", f"{path} is part of Hermes or its plugins, which tools cannot change.")
            reasons[path] = f"{path} is outside the places that tools may write to."
        for path in (*read, *written):
            if boundary.level(path) == Level.HIDDEN:
                reasons[path] = f"{path} is among your dot-files and application data, which may hold secrets."
                continue
            hidden = _hidden_in(boundary, path) if whole_folders and os.path.isdir(path) else ""
            if hidden:
                reasons.setdefault(path, f"{path} holds what is kept from tools, such as {hidden}.")
        if not reasons:
            return None
        return Verdict("ask", " ".join(reasons.values()), {"scope": ", ".join(reasons)})

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """Open the approved paths to a call while it runs.

        These are the paths that the user was asked about, and not what the call's paths have come to name.
        """
        scopes = [f", {verdict.detail.get('scope')}, " for verdict in call.approved if verdict.plugin == "sandbox"]

        def asked_about(entries: Sequence[PurePath | str]) -> list[str]:
            paths = [path for path in declared(call, entries) if path != "/"]
            return [path for path in paths if any(f", {path}, " in scope for scope in scopes)]

        if scopes:
            access = call.access
            self._agreed[call.id] = Access(asked_about(access.reads), asked_about(access.writes))
        try:
            yield
        finally:
            self._agreed.pop(call.id, None)

    def hidden_paths(self) -> list[str | Callable[[str], bool]]:
        if not self.applies:
            return []
        boundary = self.boundary()
        agreed = self._agreed_paths()
        shown = [*agreed, *(path for path, level in boundary.rules.items() if level > Level.HIDDEN)]
        on_the_way = {folder for path in shown for folder in lineage(path)}

        def is_hidden(path: str) -> bool:
            if path in on_the_way or boundary.level(path) > Level.HIDDEN:
                return False
            return boundary.is_secret(path) or not any(within(path, folder) for folder in agreed)

        return [is_hidden, "/proc"]

    def warn_of_archives(self, boundary: Boundary) -> None:
        """Warn the user once of each backup or export in the workspace.

        A hidden file in the workspace gets in the way: git cannot add it, and Landlock freezes its folder.
        """
        for path in boundary.archives():
            if within(path, self.workspace) and path not in self._told:
                self._told.add(path)
                self._session.notify(
                    f"{path} is a backup or export, so commands cannot read it and may fail on its folder. "
                    "Move it out of the workspace."
                )


def _hidden_in(boundary: Boundary, folder: str) -> str:
    hidden = (path for path, level in boundary.edges().items() if level == Level.HIDDEN and within(path, folder))
    return next(hidden, "")
