"""Waking followers: at once for this process's own writes, and by one shared poll for other processes'."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from hermes import Delta, HermesError, Record
from hermes_builtins.stores.sqlite.database import Database

POLL_SECONDS = 0.05


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queues: dict[tuple[str, str], set[asyncio.Queue[Record | Delta | None]]] = {}
        self._polling: asyncio.Task[None] | None = None
        self._seen = -1

    @contextmanager
    def watch(self, topic: str, session_id: str) -> Iterator[asyncio.Queue[Record | Delta | None]]:
        """A queue of this process's records and deltas, and of None when it is time to read again."""
        queue: asyncio.Queue[Record | Delta | None] = asyncio.Queue()
        self._queues.setdefault((topic, session_id), set()).add(queue)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            yield queue
        finally:
            self._queues[topic, session_id].discard(queue)
            if not self._queues[topic, session_id]:
                del self._queues[topic, session_id]

    def tell(self, topic: str, session_id: str, news: Record | Delta | None = None) -> None:
        for queue in self._queues.get((topic, session_id), ()):
            queue.put_nowait(news)

    async def aclose(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.gather(self._polling, return_exceptions=True)

    async def _poll(self) -> None:
        while self._queues:
            await asyncio.sleep(POLL_SECONDS)
            try:
                (version,) = await self._database.read(lambda db: db.execute("PRAGMA data_version").fetchone())
            except HermesError:
                version = self._seen + 1  # each follower then reads, and meets the error itself
            if version != self._seen:
                self._seen = version
                for key, queues in self._queues.items():
                    if any(queue.empty() for queue in queues):
                        self.tell(*key)
