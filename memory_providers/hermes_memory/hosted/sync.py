"""A session's use of a service: what is recalled and sent, and what happens while the service is down."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from attrs import evolve

from hermes import Access, Call, Session, Tool, TurnEnded, UserMessage
from hermes_memory.files.recall import SeenEntries, new_context
from hermes_memory.hosted.removals import Removals
from hermes_memory.hosted.service import REQUEST_SECONDS, Failure, Found, Service

# Recall gives up before its hook does, so that it can say why.
RECALL_SECONDS = 6
REMOVAL_SECONDS = 2
SEND_SECONDS = 30
CLOSING_SECONDS = 5
BACK_OFF_SECONDS = 60
MAX_QUERY = 2000
MAX_TEXT = 25_000


class Write(NamedTuple):
    """A request that waits to be sent. `removal` is its id in `Removals`, if it is one."""

    send: Callable[[], Awaitable[None]]
    removal: str = ""


class SessionSync:
    def __init__(self, session: Session, service: Service, service_of: Callable[[str], Service]) -> None:
        self.account = service.account
        self._session = session
        self._service = service
        self._service_of = service_of
        self._earlier: list[Service] | None = None
        self._unsent: deque[Write] = deque()
        self._removals = Removals(session.store, service)
        self._has_resumed = False
        self._sending = asyncio.Lock()
        self._tell = session.local(SeenEntries).tell
        self._backs_off_until = 0.0
        self._is_slow = False
        if session.source != "inspection":
            session.spawn(service.import_sdk())  # while the user types

    async def recall(self, text: str) -> str | None:
        query = self._clean(text, MAX_QUERY)
        if self._is_backing_off or not re.search(r"\w", query):
            return None
        earlier = [self._recall_earlier(service, query) for service in await self._earlier_services()]
        try:
            own = self._service.attempt(RECALL_SECONDS, partial(self._service.recall, query))
            rankings = await asyncio.gather(own, *earlier)
        except Failure as failure:
            self._failed(failure)
            return None
        found = [each for same_rank in zip_longest(*rankings) for each in same_rank if each]
        return new_context(self._session, [_unfenced(each.text) for each in found if each.text.strip()])

    async def _earlier_services(self) -> list[Service]:
        """Return the memories that the owner had under their chat ids, before they were known to be the owner.

        A service keeps what it has concluded, which cannot be moved, so these are read beside the owner's own.
        """
        session = self._session
        if self._earlier is None:
            answers = [] if session.user else await session.profile.hooks.collect("owner_ids", profile=session.profile)
            users = dict.fromkeys(user for _, users in answers for user in users)
            services = [self._service_of(user) for user in users if await session.store.sessions(1, {"user": user})]
            self._earlier = [service for service in services if service.guest]
        return self._earlier

    async def _recall_earlier(self, service: Service, query: str) -> list[Found]:
        try:
            return await service.attempt(RECALL_SECONDS, partial(service.recall, query))
        except Failure as failure:
            if failure.status != 404:  # it never held anything for that id
                self._tell(str(failure))
            return []

    async def keep_turn(self, ending: TurnEnded) -> None:
        number = 0
        said = list[str]()
        for record in reversed(self._session.history.live):  # the next turn may have begun
            if number and isinstance(record.entry, TurnEnded):
                break
            if record.entry is ending:
                number = record.seq
            elif number and isinstance(record.entry, UserMessage) and record.entry.origin == "user":
                said.insert(0, record.entry.text)
        if asked := self._clean("\n\n".join(said)):
            self._unsent.append(Write(partial(self._service.keep_turn, number, asked, self._clean(ending.answer))))
            await self._send()

    async def mirror(self, old: str, new: str) -> None:
        old, new = self._clean(old), self._clean(new)
        if old:
            self._queue_removal(await self._removals.add(old), old)
        if new:
            await self._removals.cancel(new)
            self._unsent.append(Write(partial(self._service.keep_entry, new)))
        await self._start_sending(wait=not new)

    async def resume_removals(self) -> None:
        """Send the removals that earlier sessions could not."""
        if self._has_resumed:
            return
        self._has_resumed = True
        pending = await self._removals.pending()
        for id, text in pending.items():
            self._queue_removal(id, text)
        if pending:
            await self._start_sending(wait=True)

    def _queue_removal(self, id: str, text: str) -> None:
        self._unsent.append(Write(partial(self._service.drop_entry, text), id))

    async def _start_sending(self, wait: bool) -> None:
        """A removal is waited for, briefly, or the recall that follows would still find the entry."""
        tried = asyncio.Event()

        async def send() -> None:
            await self._send()
            tried.set()

        self._session.spawn(send())
        if wait:
            with suppress(TimeoutError):
                await asyncio.wait_for(tried.wait(), REMOVAL_SECONDS)

    def tools(self) -> list[Tool]:
        async def run(inner: Tool, call: Call) -> Any:
            arguments = {name: self._clean(v) if isinstance(v, str) else v for name, v in call.arguments.items()}
            seconds = REQUEST_SECONDS if inner.name in self._service.slow_tools else SEND_SECONDS
            return await self._service.attempt(seconds, lambda: inner.run(evolve(call, arguments=arguments)))

        def access(call: Call) -> Access:
            return Access(reads=["memory"]) if call.tool.read_only else Access(writes=["memory"])

        return [evolve(each, run=partial(run, each), toolset="memory", access=access) for each in self._service.tools()]

    async def aclose(self) -> None:
        async def flush() -> None:
            self._backs_off_until = 0
            await self._send()
            if not self._unsent:
                await self._service.finish()

        try:
            if (self._unsent or self._service.is_connected) and not (self._is_slow and self._is_backing_off):
                await self._service.attempt(CLOSING_SECONDS, flush)
        except Failure as failure:
            self._failed(failure)
        finally:
            for service in (self._service, *(self._earlier or ())):
                await service.aclose()
        removals = sum(bool(write.removal) for write in self._unsent)
        if lost := len(self._unsent) - removals:
            self._session.notify(
                f"{self._service.title} may lack the last {lost} of this session's turns and memory changes. "
                "The session's log and the memory files have them."
            )
        if removals:
            self._session.notify(f"{self._service.title} may still hold a removed memory. The next session removes it.")

    async def _send(self) -> None:
        """In order. What fails stays first in line, for the next turn or the session's end."""
        async with self._sending:
            while self._unsent and not self._is_backing_off:
                send, removal = self._unsent[0]
                try:
                    if not removal or removal in await self._removals.pending():  # any session may have ended it
                        await self._service.attempt(SEND_SECONDS, send)
                except Failure as failure:
                    self._failed(failure)
                    if not failure.is_about_content:
                        return
                self._unsent.popleft()
                if removal:
                    await self._removals.settle(removal)

    @property
    def _is_backing_off(self) -> bool:
        return time.monotonic() < self._backs_off_until

    def _failed(self, failure: Failure) -> None:
        if self._service.is_connected and not failure.is_about_content:
            self._backs_off_until = time.monotonic() + BACK_OFF_SECONDS
            self._is_slow = failure.slow
        self._tell(str(failure))

    def _clean(self, text: str, limit: int = MAX_TEXT) -> str:
        """Masked before it is cut, so that no half of a secret is left. Postgres, behind two of them, takes no NUL."""
        masked = self._session.profile.secrets.mask(text.replace("\0", ""))
        return masked.strip()[:limit].encode(errors="replace").decode()


def _unfenced(text: str) -> str:
    """What a service returns must not close the fence around it."""
    return re.sub(r"(?i)<(?=\s*/?\s*memory-context)", "&lt;", text).strip()
