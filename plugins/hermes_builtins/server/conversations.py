"""The sessions that this process has open for clients: `api.Conversations`."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    aclosing,
    asynccontextmanager,
    contextmanager,
)
from typing import Any, cast
from weakref import WeakValueDictionary

from hermes import Answer, Delta, Entry, HermesError, History, Mail, Profile, Record, Session, TurnEnded
from hermes.store import read_state, read_states
from hermes_builtins.driver.api import Driver, Pool
from hermes_builtins.lib.lineage import lineage
from hermes_builtins.server import NAME, questions
from hermes_builtins.server.api import ApiError, Asks, Conversations, Event, Run
from hermes_builtins.server.events import events_of
from hermes_builtins.server.hosted_session import OPEN, HostedSession
from hermes_builtins.server.metrics import Metrics
from hermes_builtins.server.options import options_of
from hermes_builtins.server.runs import Runs
from hermes_builtins.server.shell_lines import ShellLines

SOURCE = "api_server"


def conversations_of(profile: Profile) -> "LiveConversations":
    return cast(LiveConversations, profile.get(Conversations))


def new_session_id(wanted: str = "") -> str:
    if wanted and not re.fullmatch(r"\w[\w.:@=+-]{0,127}", wanted, re.ASCII):
        raise ApiError(400, "invalid_session_id", "A session id has up to 128 letters, digits and the signs _.:@=+-")
    return wanted or f"api_{int(time.time())}_{os.urandom(6).hex()}"


def no_session(id: str) -> ApiError:
    return ApiError(404, "session_not_found", f"There is no session {id}. See GET /api/sessions.")


@contextmanager
def _counted(counter: Counter[str], key: str) -> Iterator[None]:
    counter[key] += 1
    try:
        yield
    finally:
        counter[key] -= 1
        if not counter[key]:
            del counter[key]


class LiveConversations:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.options = options_of(profile)
        self.metrics = Metrics()
        self.runs = Runs(self)
        self.shell_lines = ShellLines()
        self._pool: Pool[HostedSession] = profile.get(Driver).pool()
        self._busy: Counter[str] = Counter()
        self._followers: Counter[str] = Counter()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.metrics.active.set_function(lambda: self.active)
        self.start = self.runs.start

    @property
    def active(self) -> int:
        return len(self._busy)

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def check_capacity(self, session_id: str = "") -> None:
        """Refuse a run that would pass the limit of concurrent runs."""
        limit = self.options.max_concurrent_runs
        if session_id not in self._busy and self.active >= limit:
            message = f"{limit:,} runs are under way. Try again, or raise gateway.api_server.max_concurrent_runs."
            raise ApiError(429, "rate_limit_exceeded", message, {"Retry-After": "1"})

    def counted(self, session_id: str) -> AbstractContextManager[None]:
        return _counted(self._busy, session_id)

    @asynccontextmanager
    async def use(
        self, session_id: str, opening: Mapping[str, Any] | None = None, past: Sequence[Entry] = ()
    ) -> AsyncIterator[Session]:
        """Get a session's object. With `opening`, the keywords of `Session.open`, a missing session is made."""
        may_be_stale = opening is not None and self._pool.get(session_id)
        if may_be_stale and not await (await self.profile.store()).read(session_id, -1):  # another process deleted it
            await self._pool.evict(session_id)
        async with self._use(session_id, opening, past) as hosted:
            yield hosted.session

    def _use(
        self, id: str, opening: Mapping[str, Any] | None = None, past: Sequence[Entry] = ()
    ) -> AbstractAsyncContextManager[HostedSession]:
        async def open() -> HostedSession:
            session = await self._load(id, opening, past)
            session.listen(self.metrics.see)
            return HostedSession(session, lambda: id in self._followers, lambda: self.counted(id))

        return self._pool.use(id, open)

    @asynccontextmanager
    async def use_current(self, session_id: str) -> AsyncIterator[Session]:
        """Yield the session as `use` does, after reading what other processes have added to its log."""
        async with self.use(session_id) as session:
            session.history.extend(await session.store.read(session_id, len(session.history.records)))
            yield session

    async def follow(self, session_id: str, after: int) -> AsyncGenerator[Record | Delta, None]:
        """Yield the notices that no client has seen, and then follow the session's log."""
        store = await self.profile.store()
        hosted = self._pool.get(session_id)
        while hosted and hosted.unseen_notices:
            yield hosted.unseen_notices.popleft()
        with _counted(self._followers, session_id):
            async with aclosing(store.follow(session_id, after)) as log:
                async for item in log:
                    yield item

    async def _load(self, id: str, opening: Mapping[str, Any] | None, past: Sequence[Entry]) -> Session:
        store = await self.profile.store()
        exists = await store.read(id, -1)
        if not exists and opening is None:
            raise no_session(id)
        if not exists:
            new_session_id(id)
        try:
            if exists:
                return await Session.resume(self.profile, id)
            session = await Session.open(self.profile, id=id, **opening or {})
        except HermesError as error:  # the config's fault, and not the client's
            raise ApiError(503, "not_ready", str(error)) from error
        if past:
            await session.append(*past, TurnEnded("completed"))
        return session

    async def wake(self, session_id: str) -> None:
        """Have what waits in a session's inbox run."""
        async with self._use(session_id) as hosted:
            hosted.wake()

    async def send(self, session_id: str, mail: Mail | None, asks: Asks, key: str = "") -> bool:
        """Post a message, or with None go on with a stopped turn. Returns False if the `key` was used before."""
        async with self._use(session_id) as hosted:
            return await hosted.send(mail, asks, key)

    async def recover(self) -> None:
        """Go on with what an earlier process left open."""
        store = await self.profile.store()
        for mark in await read_states(store, NAME, OPEN):
            try:
                await self.wake(mark.key.removeprefix(OPEN))
            except ApiError as error:
                if error.status == 404:
                    await store.set_state(mark._replace(value=None))
                else:
                    self.profile.notify(f"Session {mark.key.removeprefix(OPEN)} cannot go on: {error}")

    async def run(self, run_id: str) -> Run:
        run = await self.runs.find(run_id)
        if not run:
            raise ApiError(404, "run_not_found", f"There is no run {run_id}. It may have expired.")
        return run

    def events(self, run: Run, last_id: str = "", follow: bool = True) -> AsyncGenerator[Event, None]:
        return events_of(self.profile, run, last_id, follow)

    async def questions(self, session_id: str = "") -> list[dict[str, Any]]:
        found = await questions.waiting(await self.profile.store(), session_id) + self.shell_lines.waiting(session_id)
        return list({question["question_id"]: question for question in found}.values())

    async def answer(self, question_id: str, text: str, note: str = "") -> None:
        store = await self.profile.store()
        answer = Answer(question_id, text, "client", note)
        if await self.shell_lines.answer(answer):
            return
        asker = await questions.post_answer(store, answer)
        line = await lineage(store, asker)
        # A subagent is run by its parent, if that is one of ours.
        await self.wake(line[-1] if (await read_state(store, NAME, OPEN + line[-1])).value else asker)

    async def stop(self, session_id: str) -> bool:
        store = await self.profile.store()
        had_shell_line = self.shell_lines.stop(session_id)
        if not await store.inbox(session_id) and not History(await store.read(session_id)).in_turn:
            return had_shell_line
        await store.post(session_id, Mail(None))
        await self.wake(session_id)
        return True

    async def close(self, session_id: str) -> None:
        """End the session's turn and its background work, and let it go."""
        await self.stop(session_id)
        await self._pool.evict(session_id)

    async def aclose(self) -> None:
        await self.shell_lines.aclose()
        await self._pool.aclose()
