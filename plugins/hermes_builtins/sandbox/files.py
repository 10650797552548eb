"""A session's boundary, and its verdicts on the files that Hermes itself opens for the model."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from hermes import Call, HermesError, Session, Verdict
from hermes_builtins.sandbox.boundary import Boundary, Level, lineage, within
from hermes_builtins.sandbox.options import SandboxSettings
from hermes_builtins.sandbox.survey import Survey
from hermes_builtins.system.api import real_path
from hermes_builtins.terminal.api import workplace


class FileGuard:
    def __init__(self, session: Session) -> None:
        self._session, self._profile = session, session.profile
        self._last: tuple[SandboxSettings, Boundary] | None = None
        self._survey = Survey()
        self._agreed: dict[str, list[str]] = {}  # by the id of the running call for which the user said yes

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
            self._last = self.settings, Boundary(self._profile, self.settings, self.workspace, self._survey)
        return self._last[1]

    def judge_files(self, call: Call) -> Verdict | None:
        if not self.applies:
            return None
        try:
            access = call.access
        except HermesError:
            return None  # a path that cannot be resolved, which the tool reports itself
        return self._judge([*map(str, access.reads)], sorted({*map(str, access.writes)}))

    def _judge(self, read: Sequence[str], written: Sequence[str]) -> Verdict | None:
        boundary = self.boundary()
        for path in (*read, *written):
            if boundary.is_secret(path) or re.match(r"/proc/(\d+/|kcore)", path):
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
        if not reasons:
            return None
        return Verdict("ask", " ".join(reasons.values()), {"scope": ", ".join(reasons)})

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """While a call runs, what the user let it read is open to it."""
        if any(verdict.plugin == "sandbox" for verdict in call.approved):
            self._agreed[call.id] = [path for path in map(str, call.access.reads) if path != "/"]
        try:
            yield
        finally:
            self._agreed.pop(call.id, None)

    def hidden_paths(self) -> list[str | Callable[[str], bool]]:
        if not self.applies:
            return []
        boundary = self.boundary()
        agreed = [path for paths in self._agreed.values() for path in paths]
        shown = [*agreed, *(path for path, level in boundary.rules.items() if level > Level.HIDDEN)]
        on_the_way = {folder for path in shown for folder in lineage(path)}

        def is_hidden(path: str) -> bool:
            if path in on_the_way or boundary.level(path) > Level.HIDDEN:
                return False
            return boundary.is_secret(path) or not any(within(path, folder) for folder in agreed)

        return [is_hidden, "/proc"]
