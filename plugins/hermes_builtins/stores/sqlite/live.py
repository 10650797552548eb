"""Following a log as it grows: its records and deltas in their order, from this process or from another."""

from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from hermes import Delta, Record, Reply, TurnEnded
from hermes_builtins.stores.sqlite.changes import Changes, News, Piece
from hermes_builtins.stores.sqlite.database import Database

if TYPE_CHECKING:
    from hermes_builtins.stores.sqlite.streams import Receiver, Sender

STREAM = "stream"  # a follower rings this word, its pipe's name, the last record that it has, and the session's id


class _Held:
    """A session that this process holds, and the pipes of those who follow it from elsewhere."""

    def __init__(self) -> None:
        self.last_seq = 0
        self.senders: dict[str, Sender] = {}


class LiveLogs:
    def __init__(self, database: Database, changes: Changes) -> None:
        self._database = database
        self._changes = changes
        self._pipes = database.path.parent / "doorbells" / ".streams" if database.path else None
        self._drafts: dict[str, list[Delta]] = {}  # the pieces of each reply that is on its way
        self._held: dict[str, _Held] = {}
        changes.on_listening = self._invite_followers
        changes.on_ring = self._start_stream

    def claimed(self, session_id: str) -> None:
        self._held[session_id] = _Held()

    def released(self, session_id: str) -> None:
        self._drafts.pop(session_id, None)
        for sender in self._held.pop(session_id, _Held()).senders.values():
            sender.close()

    def appended(self, session_id: str, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record.entry, Reply | TurnEnded):
                self._drafts.pop(session_id, None)
            if session_id in self._held:
                self._held[session_id].last_seq = record.seq
            self._changes.tell("log", session_id, record)
        if records:
            self._changes.ring("log", session_id)

    def relay(self, session_id: str, delta: Delta) -> None:
        if delta.kind == "reset":
            self._drafts.pop(session_id, None)
        elif delta.kind in ("text", "reasoning"):
            self._drafts.setdefault(session_id, []).append(delta)
        self._changes.tell("log", session_id, delta)
        if held := self._held.get(session_id):
            for sender in held.senders.values():
                sender.send(Piece(delta, held.last_seq))

    def close(self) -> None:
        for session_id in list(self._held):
            self.released(session_id)

    async def follow(
        self,
        session_id: str,
        after: int,
        read: Callable[[int], Awaitable[list[Record]]],
        is_held: Callable[[], Awaitable[bool]],
    ) -> AsyncGenerator[Record | Delta, None]:
        receiver: Receiver | None = None
        with self._changes.watch("log", session_id) as changes, ExitStack() as cleanup:
            news: deque[News] = deque([None, *self._drafts.get(session_id, ())])
            while True:
                item = news.popleft() if news else await changes.get()
                if isinstance(item, Delta):
                    yield item
                    continue
                if isinstance(item, Piece):
                    missing = await read(after) if item.since > after else []
                    records = [record for record in missing if record.seq <= item.since]
                elif item and item.seq <= after + 1:
                    records = [item] if item.seq > after else []
                else:
                    stored = await read(after)
                    news.extend(changes.take_all())
                    records = _not_overtaking(stored, news)
                for record in records:
                    after = record.seq
                    if receiver:
                        receiver.note(record)
                    yield record
                if isinstance(item, Piece) and receiver and receiver.is_news(item):
                    yield item.delta
                if item is None and self._may_run_elsewhere(session_id) and await is_held():
                    if not receiver:
                        receiver = self._open_receiver(changes.tell)
                        cleanup.callback(receiver.close)
                    self._changes.ring(STREAM, f"{receiver.name} {after} {session_id}")

    def _may_run_elsewhere(self, session_id: str) -> bool:
        return bool(self._pipes) and self._database.is_local and session_id not in self._held

    def _open_receiver(self, hear: Callable[[Piece], None]) -> "Receiver":
        from hermes_builtins.stores.sqlite.streams import Receiver

        assert self._pipes
        return Receiver(self._pipes, hear)

    def _invite_followers(self) -> None:
        """Have other processes' followers ask again, since this one could not hear them before."""
        for session_id in self._held:
            self._changes.ring("log", session_id)

    def _start_stream(self, subject: str) -> None:
        if not subject.startswith(f"{STREAM} ") or not self._pipes:
            return
        _, name, after, session_id = subject.split(" ", 3)
        held = self._held.get(session_id)
        if not held:
            return
        from hermes_builtins.stores.sqlite.streams import Sender

        held.last_seq = max(held.last_seq, int(after))  # it may have appended nothing since its claim
        held.senders = {known: sender for known, sender in held.senders.items() if sender.is_open}
        if name not in held.senders:
            held.senders[name] = Sender(self._pipes / name, held.last_seq, self._drafts.get(session_id, ()))


def _not_overtaking(stored: Sequence[Record], news: deque[News]) -> list[Record]:
    """Return the stored records that come before all that waits in `news`, and have the rest read again after it."""
    limits = [item.seq - 1 for item in news if isinstance(item, Record)]
    limits += [item.since for item in news if isinstance(item, Piece)]
    records = [record for record in stored if record.seq <= min(limits)] if limits else list(stored)
    if len(records) < len(stored):
        news.append(None)
    return records
