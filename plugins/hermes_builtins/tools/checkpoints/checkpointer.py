"""Taking a turn's checkpoint, and saving what each call is about to replace or delete."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from hermes import Call, Session, ToolError, ToolResult, Verdict
from hermes.hooks import describe, invoke, log
from hermes_builtins.lib.shell_risks.api import Reading
from hermes_builtins.terminal.api import command_of, workplace
from hermes_builtins.tools.checkpoints import CheckpointOptions
from hermes_builtins.tools.checkpoints.losses import files_lost
from hermes_builtins.tools.checkpoints.mentions import Held, destroyed, hold
from hermes_builtins.tools.checkpoints.saver import Saver, listed
from hermes_builtins.tools.checkpoints.scanner import TooLarge
from hermes_builtins.tools.checkpoints.scope import Scope, Scopes


class _Plan(NamedTuple):
    """What to save before a call.

    `files` are saved, `outputs` are what it writes itself, and `mentions` are what it may write.
    """

    files: Sequence[str]
    outputs: Sequence[str]
    too_much: Sequence[str] = ()
    mentions: Sequence[str] = ()


class Checkpointer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._scopes = session.local(Scopes)
        self._scope = self._scopes.project  # for the options and the backend, which all folders share
        self._savers: dict[Scope, Saver] = {}
        self._lock = asyncio.Lock()
        self._failure = ""

    def _saver(self, scope: Scope) -> Saver:
        if scope not in self._savers:
            self._savers[scope] = Saver(self._session, scope)
        return self._savers[scope]

    def tips_before(self, scope: Scope, turn: int) -> list[str]:
        """Return where the repository of a folder stood before a turn's first command, if that is known."""
        repository = self._scopes.project if scope is self._scopes.main else scope
        return self._saver(repository).tips_before(turn)

    @property
    def is_on(self) -> bool:
        chosen = self._session.read_options(CheckpointOptions).checkpoints
        return self._scope.options.enabled if chosen is None else chosen

    async def judge(self, call: Call) -> Verdict | None:
        """Ask before a call destroys what cannot be saved first."""
        plan = await self._plan(call)
        if plan.too_much:
            what = listed(plan.too_much, "; ")
            return Verdict("ask", f"It would delete or replace {what}. That is too much to save for /rollback.")
        existing = await invoke(self._existing, plan.files) if self._failure else []
        if existing:
            return Verdict("ask", f"It would change {existing[0]}, and no checkpoint can be taken: {self._failure}")
        return None

    async def around(self, call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
        plan = await self._plan(call)
        if command_of(call):
            for scope in self._scopes.repositories:
                await self._saver(scope).keep_commits()
        ids: dict[Scope, int] = {}
        try:
            await self._save(plan.files, ids)
            self._failure = ""
        except Exception as error:
            self._report(error)
            await self._refuse_unless_agreed(call, plan.files)
        held: Mapping[str, Held] = {}
        if plan.mentions:
            held = await invoke(hold, self._scope, plan.mentions, set(plan.files), self._session.profile.root)
        try:
            result = await proceed(call)
        finally:  # an interrupted program may have written too
            if held:
                await self._save_destroyed(held, ids)
            if command_of(call) or call.name == "process":
                for scope, id in ids.items():
                    await self._saver(scope).note_destroyed_data(id)
        if plan.outputs:
            await invoke(self._note_outputs, plan.outputs)
        return result

    async def _plan(self, call: Call) -> _Plan:
        declared = _declared(call)
        # What is typed into a running program is left out, since nobody knows that program's folder.
        if call.name == "process" or not command_of(call).strip():
            return _Plan(declared, outputs=declared)
        reading = await workplace(self._session).read_command(call)
        if not declared and not reading.losses:  # there is no file to look at, so it takes no thread
            return _Plan([], [], mentions=reading.mentions)
        plan: _Plan = await invoke(self._plan_command, declared, reading)
        return plan

    def _plan_command(self, declared: Sequence[str], reading: Reading) -> _Plan:
        # A command also declares what it only touches or adds to, which may be a log of any size.
        declared = [path for path in declared if (self._scope.size_of(path) or 0) <= self._scope.largest_file]
        lost = files_lost(self._scope, reading.losses)
        outputs = [*declared, *(loss.path for loss in reading.losses if not loss.is_pattern)]
        return _Plan(list(dict.fromkeys([*declared, *lost.files])), outputs, lost.too_much, reading.mentions)

    async def _save_destroyed(self, held: Mapping[str, Held], ids: dict[Scope, int]) -> None:
        try:
            if gone := await invoke(destroyed, self._scope, held):
                await self._save(list(gone), ids, gone)
                await invoke(self._note_outputs, list(gone))
        except Exception as error:
            self._report(error)

    def _report(self, error: Exception) -> None:
        log.debug("No checkpoint was taken", exc_info=error)
        if not self._failure:
            self._session.notify(f"No checkpoint was taken, so /rollback cannot undo what follows. {describe(error)}")
        self._failure = describe(error)

    async def _refuse_unless_agreed(self, call: Call, files: Sequence[str]) -> None:
        is_agreed = any(verdict.plugin == "checkpoints" for verdict in call.approved)
        existing = [] if is_agreed else await invoke(self._existing, files)
        if existing:
            raise ToolError(
                f"Not run: {existing[0]} could not be saved first. Make the same call again, to ask the user."
            )

    def _existing(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if self._scope.size_of(path) is not None]

    async def _save(self, files: Sequence[str], ids: dict[Scope, int], held: Mapping[str, Held] | None = None) -> None:
        """Take the turn's checkpoint of each folder, and save files as they are, or as they were `held`.

        `ids` gets the checkpoints. A folder that fails does not keep the others from theirs.
        """
        failure = None
        async with self._lock:
            for scope in self._scopes.covered:
                try:
                    await self._save_in(scope, files, ids, held or {})
                except Exception as error:
                    failure = failure or error
        if failure:
            raise failure

    async def _save_in(
        self, scope: Scope, files: Sequence[str], ids: dict[Scope, int], held: Mapping[str, Held]
    ) -> None:
        own = [path for path in files if self._scopes.holding(path) is scope]
        try:
            ids[scope] = await self._saver(scope).save(own, held, ids.get(scope, 0))
        except TooLarge:
            await self._save_in(self._narrow(scope), files, ids, held)

    def _narrow(self, scope: Scope) -> Scope:
        """Give up the snapshot of a folder that is past the limits, and return the scope to use in its place."""
        scopes = self._scopes
        covered = "the files that calls name"
        narrower = scope
        if scope is scopes.main and scope is not scopes.start:
            narrower = scopes.main = scopes.start
            covered = f"{narrower.root}, and elsewhere {covered}"
        else:
            scope.whole = False
        self._session.notify(
            f"{scope.root} is over {scope.options.max_files:,} files or {scope.options.max_workspace_mb} MB, so "
            f"checkpoints cover only {covered}. "
            f"To change that, see `{self._session.profile.command} config get checkpoints`."
        )
        return narrower

    def _note_outputs(self, paths: Sequence[str]) -> None:
        for path in set(paths):
            self._saver(self._scopes.holding(path)).note_output(path)


def _declared(call: Call) -> list[str]:
    return [path for path in map(str, call.access.writes) if path != "/" and (path[:1] == "/" or os.path.isabs(path))]
