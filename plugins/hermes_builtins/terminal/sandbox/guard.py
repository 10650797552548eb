"""A session's sandbox: its verdicts, the wrapping of its commands, and what it tells afterwards."""

import asyncio
import copy
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from hermes import Call, HermesError, Session, ToolResult, Verdict
from hermes.hooks import invoke
from hermes_builtins.lib.paths import within
from hermes_builtins.terminal.api import ProgramCall, command_of, workplace
from hermes_builtins.terminal.sandbox import own_sockets
from hermes_builtins.terminal.sandbox.boundary import Boundary, Level
from hermes_builtins.terminal.sandbox.files import FileGuard
from hermes_builtins.terminal.sandbox.git.guard import GitGuard, was_allowed
from hermes_builtins.terminal.sandbox.hints import with_notes
from hermes_builtins.terminal.sandbox.options import SandboxSettings
from hermes_builtins.terminal.sandbox.repository import git_folders, remotes

if TYPE_CHECKING:
    from hermes_builtins.terminal.sandbox.engines import Engine
    from hermes_builtins.terminal.sandbox.network.policy import NetworkPolicy

DETACHES = re.compile(r"(?<![&>|])&(?![&>])|\b(nohup|setsid|daemon)")


class Guard:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._profile = session.profile
        self._engine: Engine | None = None
        self._files = session.local(FileGuard)
        self._git = session.local(GitGuard)
        self._has_detached = False
        self._choosing = asyncio.Lock()
        self._current: dict[str, Boundary] = {}  # by the id of the call that is running in it
        self._restrictions: dict[str, list[Callable[[], None]]] = {}

    @property
    def _settings(self) -> SandboxSettings:
        return self._files.settings

    @property
    def _applies(self) -> bool:
        return self._files.applies

    @property
    def _workspace(self) -> str:
        return self._files.workspace

    @cached_property
    def _network(self) -> "NetworkPolicy":
        from hermes_builtins.terminal.sandbox.network.policy import NetworkPolicy

        return NetworkPolicy(self._session, own_sockets(self._session), self._boundary)

    async def aclose(self) -> None:
        if "_network" in vars(self):
            self._network.close()

    def _boundary(self) -> Boundary:
        return self._files.boundary()

    async def _usable_engine(self) -> "Engine | None":
        if not self._applies:
            return None
        return await self._engine_of_this_machine()

    async def _engine_of_this_machine(self) -> "Engine | None":
        wanted = self._settings.engine
        async with self._choosing:
            if self._engine is None:
                from hermes_builtins.terminal.sandbox.engines import choose

                search_path = self._profile.environ.get("PATH", os.defpath)
                self._engine = await invoke(choose, wanted, self._boundary(), search_path)
                if self._engine.problem and wanted == "auto":
                    self._session.notify(
                        f"Commands run without a sandbox: {self._engine.problem}. "
                        "Install bubblewrap, or set sandbox.enabled to false."
                    )
        if self._engine.problem and wanted != "auto":
            where = self._profile.config.where("sandbox.engine")
            raise HermesError(f"{where}: {self._engine.problem}. Set sandbox.engine to auto")
        return None if self._engine.problem else self._engine

    async def confines(self, call: Call) -> bool:
        if getattr(workplace(self._session).backend, "isolated", False):
            return True
        return bool(await self._usable_engine()) and not (call.name == "terminal" and await self.judge_command(call))

    async def judge_command(self, call: Call) -> Verdict | None:
        engine = await self._usable_engine()
        if not engine:
            return await self._judge_unconfined(call) if self._applies else None
        explicit = bool(call.arguments.get("unsandboxed"))
        directory = workplace(self._session).resolve(call.arguments.get("workdir") or ".")
        command = call.arguments["command"]
        if ".env" in command:
            reading = await workplace(self._session).read_command(call)
            self._files.find_env_files([*reading.reads, *reading.writes, *reading.mentions])
        if explicit:
            need = "The model asks for more than the sandbox allows"
        else:
            need = await self._need(call, directory, engine)
        if not need:
            return None
        reason = f"{need}, so the whole command would run outside the sandbox, with all your files and keys."
        detail: dict[str, object] = {"fresh_shell": True}
        if explicit:
            detail["explicit"] = True
        if re.search(r"\b(git|gh|glab)\b", command):
            held, state = await self._git.held_by(directory)
            if held:  # a lasting yes must not outlive a change to these
                reason += f" Git may run what the repository holds: {', '.join(held)} (state {state})."
                detail["scope"] = f"{command} (in {directory}, with git's hooks and settings in state {state})"
        return Verdict("ask", reason, detail)

    async def _judge_unconfined(self, call: Call) -> Verdict | None:
        from hermes_builtins.terminal.sandbox.exemptions import crossings

        found = crossings(await workplace(self._session).read_command(call), self._boundary())
        if not found:
            return None
        return Verdict("ask", f"There is no sandbox, and it {', and '.join(found)}.", {"explicit": True})

    async def judge_unconfined_code(self, call: Call) -> Verdict | None:
        if not self._applies or await self._usable_engine():
            return None
        from hermes_builtins.terminal.sandbox.exemptions import runs_code

        if not runs_code(await workplace(self._session).read_command(call)):
            return None
        reason = "No sandbox works on this machine, so a script or a program can read your keys and change any file."
        return Verdict("ask", reason, {"scope": "scripts and programs without a sandbox", "anywhere": True})

    async def judge_git(self, call: Call) -> Verdict | None:
        if not self._applies:
            return None
        if command_of(call):
            return await self._git.judge_command(call)
        return await self._git.judge_files(call)

    def judge_git_file(self, path: str) -> Verdict | None:
        return self._git.judge_writes([path]) if self._settings.enabled else None

    async def judge_network(self, call: Call) -> Verdict | None:
        if not self._applies or call.arguments.get("unsandboxed"):
            return None
        return await self._network.judge(call, await self._usable_engine())

    async def _need(self, call: Call, directory: str, engine: "Engine") -> str:
        from hermes_builtins.terminal.sandbox.exemptions import MAY_NEED, OVER_SSH, changed_outside, need_of

        place = workplace(self._session)
        home = place.resolve("~")
        if not MAY_NEED.search(call.arguments["command"]) and not within(home, self._workspace):
            return ""
        reading = await place.read_command(call)
        over_ssh = any(re.match(OVER_SSH, url) for url in remotes(git_folders(directory, "/")))
        for words in filter(None, reading.commands):
            need = need_of(words, over_ssh)
            if need:
                return need
        changed = changed_outside(reading, self._boundary()) if engine.name == "landlock" else ""
        if changed:
            return f"It changes the mode, owner or times of {changed}"
        for path in reading.writes:  # no mount can keep a file from being made
            if within(home, self._workspace) and path.startswith(f"{home}/."):
                name = path[len(home) + 1 :].split("/")[0]
                if not os.path.lexists(f"{home}/{name}"):
                    return f"It makes ~/{name}, and dot-files in your home are read-only"
        return ""

    async def wrap(self, call: Call, argv: Sequence[str]) -> Sequence[str] | None:
        applies = self._settings.enabled if isinstance(call, ProgramCall) else self._applies
        if _may_leave(call) or not applies:
            return None
        from hermes_builtins.terminal.sandbox.engines import with_variables

        engine = await self._engine_of_this_machine()
        if not engine and (sys.platform == "win32" or _has_whole_network(call)):
            return None
        reach = await self._network.reach(call, engine)
        if not engine:
            return [*with_variables(reach.uplink.variables if reach.uplink else {}), *argv]
        before, self._restrictions[call.id] = engine.confine(self._current.get(call.id) or self._boundary(), reach)
        return [*before, *argv]

    def take_restriction(self, call: Call) -> Callable[[], None] | None:
        limits = self._restrictions.pop(call.id, [])

        def restrict() -> None:
            for limit in limits:
                limit()

        return restrict if limits else None

    async def watch(self, call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
        """Run a call under the sandbox's watch, and add notes of what was refused to its result.

        This applies to a command, a call to the `process` tool, and any call that the user has approved.
        """
        if not self._applies:
            return await proceed(call)
        async with await self._git.allowing(call):
            if _may_leave(call) or (call.name != "process" and not command_of(call)):
                return await proceed(call)
            engine = await self._usable_engine()
            boundary = self._boundary()
            self._files.warn_of_archives(boundary)
            if engine:
                result = await self._watch_confined(call, proceed, engine, boundary)
            else:
                result = await proceed(call)
        refusals = self._network.take_refusals()
        if refusals:
            refusals.append("Do not try to reach it another way.")
        notes = {"network": " ".join(refusals), "git": " ".join(self._git.take_notices())}
        if workplace(self._session).is_read_only:  # the usual hint would advise running it unsandboxed
            engine = None
        return with_notes(result, notes, boundary, engine, is_offline=self._settings.network is False)

    @asynccontextmanager
    async def watch_program(self, call: ProgramCall) -> AsyncIterator[None]:
        """Keep a plugin's program under the same watch as a command, for as long as it runs."""
        engine = await self._engine_of_this_machine() if self._settings.enabled else None
        if not engine:
            yield
            return
        boundary = self._boundary()
        own = boundary.read_only() if call.program.read_only else boundary
        own = own.widened(call.program)
        if not call.program.read_only:
            async with self._watching(call, engine, boundary, own):
                yield
            return
        self._current[call.id] = own  # it cannot write to git's files, so they need no watch
        try:
            yield
        finally:
            del self._current[call.id]

    async def _watch_confined(
        self, call: Call, proceed: Callable[[Call], Awaitable[ToolResult]], engine: "Engine", boundary: Boundary
    ) -> ToolResult:
        own = _with_writable_hooks(boundary) if was_allowed(call) else boundary
        if workplace(self._session).is_read_only:
            own = boundary.read_only()
        async with self._watching(call, engine, boundary, own):
            return await proceed(call)

    @asynccontextmanager
    async def _watching(self, call: Call, engine: "Engine", boundary: Boundary, own: Boundary) -> AsyncIterator[None]:
        """Watch what a call sets up. `boundary` is the session's, and `own` the one that the call runs in."""
        self._current[call.id] = own
        self._has_detached |= bool(call.arguments.get("background") or DETACHES.search(command_of(call)))
        dot_files = _dot_files(boundary)
        try:
            mounts_hooks = engine.name != "landlock"
            async with await self._git.around(call, boundary, mounts_hooks, lambda: self._is_busy(engine)):
                yield
        finally:
            del self._current[call.id]
            new = sorted(_dot_files(boundary) - dot_files)
            if new:
                self._session.notify(
                    f"A sandboxed command set up what may later run outside the sandbox: {', '.join(new)}. "
                    "Check it if you did not expect that."
                )

    def _is_busy(self, engine: "Engine") -> bool:
        """Return whether a process of an earlier command may be alive.

        Only the network's filter knows that for sure.
        """
        return self._network.has_processes() if self._network.supervises(engine) else self._has_detached


def _may_leave(call: Call) -> bool:
    return any(verdict.plugin == "sandbox" and verdict.detail.get("fresh_shell") for verdict in call.approved)


def _has_whole_network(call: Call) -> bool:
    return any(verdict.plugin == "sandbox" and verdict.detail.get("whole_network") for verdict in call.approved)


def _dot_files(boundary: Boundary) -> set[str]:
    if boundary.level(boundary.home) < Level.WRITE or not os.path.isdir(boundary.home):
        return set()
    return {f"~/{name}" for name in os.listdir(boundary.home) if name.startswith(".")}


def _with_writable_hooks(boundary: Boundary) -> Boundary:
    widened = copy.copy(boundary)
    hooks = [f"{folder}/hooks" for folder in boundary.git[-1:] if boundary.level(folder) == Level.WRITE]
    widened.rules = {folder: Level.WRITE for folder in hooks if not os.path.islink(folder)} | boundary.rules
    return widened
