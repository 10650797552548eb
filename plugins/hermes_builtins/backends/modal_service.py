"""Modal, for bridge.py. A sandbox cannot be stopped and started, so its files last as a snapshot."""

import asyncio
from contextlib import suppress

import modal
from modal.exception import NotFoundError, SnapshotCreationError

from hermes_builtins.backends.bridge import Plan, Record, emit_all, notify

APP = "hermes-agent"
LONGEST_SECONDS = 24 * 3600  # the most that Modal allows
IDLE_SECONDS = 60  # counted from the end of the last shell
SNAPSHOT_SECONDS = 240


class ModalService:
    def __init__(self, plan: Plan, record: Record) -> None:
        self._plan, self._record = plan, record
        self._sandbox: modal.Sandbox | None = None

    async def open(self) -> None:
        # First, so that a wrong environment is not taken for a lost snapshot.
        self._app = await modal.App.lookup.aio(APP, create_if_missing=True)
        ids = self._record.read()
        snapshot = ids.get("snapshot", "")
        if "sandbox" in ids:  # another session uses it, or nobody lived to stop it
            try:
                last = await modal.Sandbox.from_id.aio(ids["sandbox"])
                if await last.poll.aio() is None:
                    self._sandbox = last
                    return
                snapshot = (await last._experimental_get_exit_snapshot.aio(SNAPSHOT_SECONDS)).object_id
            except (NotFoundError, SnapshotCreationError) as error:
                notify(f"Modal kept no files of the sandbox {ids['sandbox']}, so its last changes are lost: {error}")
        if snapshot:
            try:
                await self._create(modal.Image.from_id(snapshot), snapshot)
                return
            except NotFoundError:
                notify(f"Modal no longer has the snapshot {snapshot}. This sandbox starts from {self._plan.image}.")
        await self._create(modal.Image.from_registry(self._plan.image).entrypoint([]), "")

    async def _create(self, image: modal.Image, snapshot: str) -> None:
        plan = self._plan
        self._sandbox = await modal.Sandbox.create.aio(
            *("sleep", str(LONGEST_SECONDS)),
            app=self._app,
            image=image,
            cpu=plan.cpu or None,
            memory=plan.memory or None,
            timeout=LONGEST_SECONDS,
            idle_timeout=IDLE_SECONDS,
            experimental_options={"enable_exit_snapshot": True} if plan.record else None,
        )
        self._record.write(sandbox=self._sandbox.object_id, snapshot=snapshot)

    async def start_shell(self) -> None:
        assert self._sandbox
        self._shell = await self._sandbox.exec.aio(*self._plan.shell, text=False)

    async def send(self, data: bytes) -> None:
        self._shell.stdin.write(data) if data else self._shell.stdin.write_eof()
        await self._shell.stdin.drain.aio()

    async def receive(self) -> None:
        await asyncio.gather(emit_all(1, aiter(self._shell.stdout)), emit_all(2, aiter(self._shell.stderr)))

    async def renew(self) -> None:
        """A sandbox is not idle while a shell runs, and the shell has a lease of its own."""

    async def stop(self) -> None:
        if not (sandbox := self._sandbox):
            return
        try:
            # If it has ended already, the record still names it, and leads to its exit snapshot.
            if self._plan.record and await sandbox.poll.aio() is None:
                image = await sandbox.snapshot_filesystem.aio(SNAPSHOT_SECONDS, ttl=None)
                self._record.write(snapshot=image.object_id)
        finally:
            with suppress(NotFoundError):
                await sandbox.terminate.aio()
