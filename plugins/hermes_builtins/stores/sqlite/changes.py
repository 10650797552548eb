"""Waking followers: directly for this process's own writes, and by the doorbell for other processes'."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from hermes import Delta, HermesError, Record
from hermes_builtins.stores.sqlite.database import Database
from hermes_builtins.stores.sqlite.doorbell import Doorbell

SAFETY_SECONDS = 10  # a ring is lost if the writer dies just after its commit
POLL_SECONDS = 0.05  # where there is no doorbell


class Piece(NamedTuple):
    """A delta from another process, with the sequence number of the last record before it."""

    delta: Delta
    since: int


News = Record | Delta | Piece | None


class NewsQueue:
    """What one follower has yet to hear. Each open session has one, and an `asyncio.Queue` is three times the size."""

    def __init__(self) -> None:
        self._news: deque[News] = deque()
        self._waiter: asyncio.Future[None] | None = None

    def tell(self, news: News) -> None:
        if news is None and self._news and self._news[-1] is None:  # a slow follower needs to read again only once
            return
        self._news.append(news)
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def get(self) -> News:
        while not self._news:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        return self._news.popleft()

    def take_all(self) -> list[News]:
        taken = list(self._news)
        self._news.clear()
        return taken


class Changes:
    """Notifications of changes in the store, by topic.

    A topic is `log`, `inbox` or `holder`, with a session's id as the name; or `state`, with a namespace.

    Attributes:
        on_listening: Called when this process has begun to hear the doorbell.
        on_ring: Called with each subject that another process rings.
    """

    def __init__(self, database: Database) -> None:
        self.on_listening: Callable[[], None] = lambda: None
        self.on_ring: Callable[[str], None] = lambda _: None
        self._database = database
        self._doorbell = Doorbell(database.path.parent / "doorbells") if database.path else None
        self._queues: dict[str, set[NewsQueue]] = {}
        self._listening: asyncio.Task[None] | None = None
        self._data_version = -1

    @contextmanager
    def watch(self, topic: str, name: str) -> Iterator[NewsQueue]:
        """Yield a queue of this process's records and deltas, and of None when it is time to read again."""
        subject = f"{topic} {name}"
        queue = NewsQueue()
        self._queues.setdefault(subject, set()).add(queue)
        if self._doorbell and (self._listening is None or self._listening.done()):
            self._listening = asyncio.create_task(self._listen(self._doorbell))
        try:
            yield queue
        finally:
            self._queues[subject].discard(queue)
            if not self._queues[subject]:
                del self._queues[subject]

    def tell(self, topic: str, name: str, news: News = None) -> None:
        """Tell the followers in this process."""
        for queue in self._queues.get(f"{topic} {name}", ()):
            queue.tell(news)

    def ring(self, topic: str, name: str) -> None:
        """Tell the followers in other processes."""
        if self._doorbell:
            self._doorbell.ring(f"{topic} {name}")

    def announce(self, topic: str, name: str) -> None:
        """Tell the followers in every process to read again."""
        self.tell(topic, name)
        self.ring(topic, name)

    def wake(self, subjects: Iterable[str] | None = None) -> None:
        """Have the followers of these subjects, or of all, read again."""
        for subject in self._queues if subjects is None else subjects:
            for queue in self._queues.get(subject, ()):
                queue.tell(None)

    async def aclose(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.gather(self._listening, return_exceptions=True)

    async def _listen(self, doorbell: Doorbell) -> None:
        await asyncio.sleep(POLL_SECONDS)  # a short run is over before it needs a pipe
        await self._check()
        # A pipe joins the processes of one kernel, and a network's file system may be shared more widely.
        with doorbell.listen(self._hear) if self._database.is_local else nullcontext(False) as is_heard:
            self.on_listening()
            await self._check()
            while self._queues:
                await asyncio.sleep(SAFETY_SECONDS if is_heard else POLL_SECONDS)
                await self._check()

    def _hear(self, subjects: set[str] | None) -> None:
        self.wake(subjects)
        for subject in subjects or ():
            self.on_ring(subject)

    async def _check(self) -> None:
        """Wake all followers if another process has written since the last check."""
        try:
            (version,) = await self._database.read(lambda db: db.execute("PRAGMA data_version").fetchone())
        except HermesError:
            version = -1  # each follower then reads, and meets the error itself
        if version != self._data_version or version == -1:
            self._data_version = version
            self.wake()
