"""A session's sandbox: its verdicts, the wrapping of its commands, and what it tells afterwards."""

import asyncio
import hashlib
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attrs import evolve

from hermes import Call, HermesError, Session, ToolResult, Verdict
from hermes.hooks import invoke
from hermes_builtins.sandbox import own_sockets
from hermes_builtins.sandbox.boundary import Boundary, Level, within
from hermes_builtins.sandbox.files import FileGuard
from hermes_builtins.sandbox.options import SandboxSettings
from hermes_builtins.sandbox.repository import git_folders, remotes, runnables
from hermes_builtins.terminal.api import command_of, workplace

if TYPE_CHECKING:
    from hermes_builtins.risks.api import Reading
    from hermes_builtins.sandbox.engines import Engine
    from hermes_builtins.sandbox.network.policy import NetworkPolicy

REFUSED = (
    "Read-only file system|Permission denied|Operation not permitted|resource busy|EROFS|EACCES|no new privileges"
    "|failed to sign|could not read Username|Host key verification failed"
    "|Network is unreachable|ENETUNREACH|name resolution|ould not resolve|EAI_AGAIN"
)
HINT = (
    "The sandbox may be the cause: commands can write only in {workspace}, $TMPDIR and package caches, and cannot "
    "read credentials or use the network freely. If this one needs more, send it again with unsandboxed=true, which "
    "asks the user."
)


class Guard:
    def __init__(self, session: Session) -> None:
        self._session, self._profile = session, session.profile
        self._engine: Engine | None = None
        self._files = session.local(FileGuard)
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
        from hermes_builtins.sandbox.network.policy import NetworkPolicy

        return NetworkPolicy(self._session, own_sockets(self._session), self._boundary)

    async def aclose(self) -> None:
        if "_network" in vars(self):
            self._network.close()

    def _boundary(self) -> Boundary:
        return self._files.boundary()

    async def _usable_engine(self) -> "Engine | None":
        if not self._applies:
            return None
        wanted = self._settings.engine
        async with self._choosing:
            if self._engine is None:
                from hermes_builtins.sandbox.engines import choose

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
        if not await self._usable_engine():
            return None
        explicit = bool(call.arguments.get("unsandboxed"))
        directory = workplace(self._session).resolve(call.arguments.get("workdir") or ".")
        command = call.arguments["command"]
        if not (need := "The model asks for more than the sandbox allows" if explicit else self._need(call, directory)):
            return None
        reason = f"{need}, so the whole command would run outside the sandbox, with all your files and keys."
        detail: dict[str, object] = {"fresh_shell": True} | ({"explicit": True} if explicit else {})
        if re.search(r"\b(git|gh|glab)\b", command) and (found := runnables(git_folders(directory, "/"))):
            # Sandboxed commands may have written these, so a lasting yes must not outlive a change to them.
            state = hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()[:16]
            reason += f" Git may run what the repository holds: {', '.join(sorted(found))} (state {state})."
            detail["scope"] = f"{command} (in {directory}, with git's hooks and settings in state {state})"
        return Verdict("ask", reason, detail)

    async def judge_network(self, call: Call) -> Verdict | None:
        if not self._applies or call.arguments.get("unsandboxed"):
            return None
        return self._network.judge(await self._usable_engine(), lambda: self._reading(call))

    def _reading(self, call: Call) -> "Reading":
        from hermes_builtins.risks.api import Setting, read_command

        place = workplace(self._session)
        directory = place.resolve(call.arguments.get("workdir") or ".")
        return read_command(command_of(call), Setting(directory, place.resolve("~"), self._workspace, confined=True))

    def _need(self, call: Call, directory: str) -> str:
        from hermes_builtins.sandbox.needs import MAY_NEED, OVER_SSH, need_of

        command, home = call.arguments["command"], workplace(self._session).resolve("~")
        if not MAY_NEED.search(command) and not within(home, self._workspace):
            return ""
        reading = self._reading(call)
        over_ssh = any(re.match(OVER_SSH, url) for url in remotes(git_folders(directory, "/")))
        for words in reading.commands:
            if words and (need := need_of(words, over_ssh)):
                return need
        for path in reading.writes:  # no mount can keep a file from being made
            if within(home, self._workspace) and path.startswith(f"{home}/."):
                name = path[len(home) + 1 :].split("/")[0]
                if not os.path.lexists(f"{home}/{name}"):
                    return f"It makes ~/{name}, and dot-files in your home are read-only"
        return ""

    async def wrap(self, call: Call, argv: Sequence[str]) -> Sequence[str] | None:
        if _may_leave(call) or not self._applies:
            return None
        from hermes_builtins.sandbox.engines import with_variables

        engine = await self._usable_engine()
        if not engine and (sys.platform == "win32" or _was_agreed(call)):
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
        if _may_leave(call) or not self._applies:
            return await proceed(call)
        if not await self._usable_engine():
            return _with_notes(await proceed(call), None, self._network.take_refusals())
        self._current[call.id] = boundary = self._boundary()
        before = _runs_later(boundary)
        try:
            result = await proceed(call)
        finally:
            del self._current[call.id]
            if changed := sorted(name for name, _ in _runs_later(boundary).items() - before.items()):
                self._session.notify(
                    f"A sandboxed command set up what may later run outside the sandbox: {', '.join(changed)}. "
                    "Check it if you did not expect that."
                )
        return _with_notes(result, boundary, self._network.take_refusals())


def _may_leave(call: Call) -> bool:
    return any(verdict.plugin == "sandbox" and verdict.detail.get("fresh_shell") for verdict in call.approved)


def _was_agreed(call: Call) -> bool:
    return any(verdict.plugin == "sandbox" for verdict in call.approved)


def _runs_later(boundary: Boundary) -> dict[str, str]:
    """What everyday work needs to be writable, though programs outside the sandbox take orders from it."""
    found = runnables(git_folders(boundary.workspace, boundary.home))
    found = {f"{name} in git": text for name, text in found.items()}
    if boundary.level(boundary.home) == Level.WRITE and os.path.isdir(boundary.home):
        found |= {f"~/{name}": "" for name in os.listdir(boundary.home) if name.startswith(".")}
    return found


def _with_notes(result: ToolResult, boundary: Boundary | None, refusals: Sequence[str]) -> ToolResult:
    """Tell the model what the sandbox refused, or may have."""
    try:
        value = json.loads(result.content)
    except ValueError:  # another plugin has reworded it
        value = None
    if not isinstance(value, dict):
        return evolve(result, content="\n".join([result.content, *refusals]))
    if refusals:
        value["network"] = " ".join([*refusals, "Do not try to reach it another way."])
    elif boundary and value.get("exit_code") and _looks_refused(value, boundary):
        value["hint"] = HINT.format(workspace=boundary.workspace)
    else:
        return result
    return evolve(result, content=json.dumps(value, ensure_ascii=False))


def _looks_refused(result: Mapping[str, Any], boundary: Boundary) -> bool:
    said = str(result.get("output") or result.get("output_preview") or "")
    missing = re.findall(r"(/[^\s:'\"]+)", said) if "No such file" in said else []  # a hidden folder looks empty
    is_hidden = any(boundary.level(os.path.normpath("/" + path.lstrip("/"))) == Level.HIDDEN for path in missing)
    return is_hidden or bool(re.search(REFUSED, said))
