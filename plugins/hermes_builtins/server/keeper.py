"""Running one session in this process. Nothing else in the server calls `run`; the rest speaks through the store."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from hermes import Delta, HermesError, Record, Session, SessionBusy, StateConflict, TurnEnded, UserMessage
from hermes.calls import abandoned
from hermes.hooks import describe, log
from hermes.store import read_state
from hermes_builtins.background.api import work_of
from hermes_builtins.cluster.api import run_anywhere
from hermes_builtins.server import NAME
from hermes_builtins.server.asking import Client, expect

OPEN = "open/"  # state records: the sessions to take up after a restart, and what their clients can be asked
BROKEN = "server.broken"  # marks a notice that the log can take no more
LOOK_AGAIN_SECONDS = 0.5
MOST_UNHEARD = 20


class Keeper:
    """posting: held while a message is on its way to the inbox. users: the requests that have the object.

    unheard: notices that came while no screen followed the session. The log does not keep them.
    """

    def __init__(self, session: Session, is_followed: Callable[[], bool]) -> None:
        self.unheard: deque[Delta] = deque(maxlen=MOST_UNHEARD)
        self._is_followed = is_followed
        self.session, self.posting, self.users = session, asyncio.Lock(), 0
        self.due = self.go_on = self.has_work = self.leaving = False
        self.changed = asyncio.Event()
        self.task: asyncio.Task[None] | None = None
        session.add_plugin("client", Client(session))
        session.listen(self._hear)
        expect(session, "approvals")

    def _hear(self, event: Record | Delta) -> None:
        if isinstance(event, Delta) and event.kind == "notice" and not self._is_followed():
            self.unheard.append(event)

    async def run_what_is_due(self) -> None:
        session = self.session
        while self.due:
            self.due = False
            try:
                await self._run()
            except SessionBusy:  # the other holder may leave without taking our mail
                await asyncio.sleep(LOOK_AGAIN_SECONDS)
                if self.go_on or await session.store.inbox(session.id):
                    self.due = True
            except Exception as error:
                log.error("Session %s failed", session.id, exc_info=error)
                await self._fail(session.profile.secrets.mask(describe(error)))

    async def wait_for_change(self, seconds: float) -> bool:
        self.changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.changed.wait()
        return self.changed.is_set()

    async def look_after_work(self) -> None:
        """Background work reports through the inbox."""
        await self.wait_for_change(LOOK_AGAIN_SECONDS)
        with suppress(HermesError):
            self.has_work, session = await self._is_at_work(), self.session
            if not self.has_work or (not session.history.in_turn and await session.store.inbox(session.id)):
                self.due = True

    async def _run(self) -> None:
        session, store = self.session, self.session.store
        async with self.posting:
            mark = await read_state(store, NAME, OPEN + session.id)
        if mark.value:
            expect(session, mark.value["asks"])
        ending = await run_anywhere(session, NAME, self.go_on)
        self.go_on, self.has_work = False, await self._is_at_work()
        # Behind a parked turn, messages wait.
        if any(ending or not isinstance(mail.content, UserMessage) for mail in await store.inbox(session.id)):
            self.due = True
        elif mark.value and not session.history.in_turn and not self.has_work:
            async with self.posting:
                with suppress(StateConflict):  # another message has come
                    await store.set_state(mark._replace(value=None))

    async def _is_at_work(self) -> bool:
        return any(work.active for work in await work_of(self.session))

    async def _fail(self, reason: str) -> None:
        session, self.has_work = self.session, False
        with suppress(HermesError):
            if session.history.in_turn:
                await session.append(*abandoned(session.history), TurnEnded("failed", reason=reason))
                return
        session.store.relay(session.id, Delta("notice", reason, BROKEN))
