"""A session's boundary, and its verdicts on the files that Hermes itself opens for the model."""

import re
from functools import cached_property

from hermes import Call, HermesError, Session, Verdict
from hermes_builtins.sandbox.boundary import Boundary, Level, cover, lineage
from hermes_builtins.sandbox.options import SandboxSettings
from hermes_builtins.sandbox.repository import RUNS_LATER
from hermes_builtins.system.api import real_path
from hermes_builtins.terminal.api import workplace


class FileGuard:
    def __init__(self, session: Session) -> None:
        self._session, self._profile = session, session.profile
        self._last: tuple[SandboxSettings, Boundary] | None = None

    @property
    def settings(self) -> SandboxSettings:
        return self._profile.config.section("sandbox", SandboxSettings)

    @property
    def applies(self) -> bool:
        return self.settings.enabled and workplace(self._session).backend_name == "local"

    @cached_property
    def workspace(self) -> str:
        return real_path(workplace(self._session).start_directory)

    def boundary(self) -> Boundary:
        if not self._last or self._last[0] is not self.settings or not self._last[1].current:
            self._last = self.settings, Boundary(self._profile, self.settings, self.workspace)
        return self._last[1]

    def judge_files(self, call: Call) -> Verdict | None:
        if not self.applies:
            return None
        try:
            access = call.access
        except HermesError:
            return None  # a path that cannot be resolved, which the tool reports itself
        boundary, written = self.boundary(), sorted({*map(str, access.writes)})
        for path in (*map(str, access.reads), *written):
            if boundary.level(path) == Level.HIDDEN or re.match(r"/proc/(\d+/|kcore)", path):
                return Verdict("deny", f"{path} is kept from tools: it may hold secrets or Hermes's own settings.")
        outside = [path for path in written if boundary.level(path) < Level.WRITE]
        for path in outside:
            if boundary.own.intersection(lineage(path)):
                return Verdict("deny", f"{path} is part of Hermes or its plugins, which tools cannot change.")
        later = [path for path in written if path not in outside and re.search(RUNS_LATER, path, re.I)]
        reasons = [f"{path} is outside the places that tools may write to." for path in outside]
        reasons += [f"Git may later run what {path} says, outside the sandbox." for path in later]
        if not reasons:
            return None
        return Verdict("ask", " ".join(reasons), {"scope": ", ".join(outside + later)})

    def hidden_paths(self) -> list[str]:
        if not self.applies:
            return []
        boundary = self.boundary()
        hidden = cover({path: level == Level.HIDDEN for path, level in boundary.edges().items()})
        return [*hidden, "/proc"]
