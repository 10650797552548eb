"""The log, the inbox and state records in SQLite."""

import asyncio
import json
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, cast

from hermes import (
    CallStarted,
    Delta,
    HermesError,
    Hit,
    Mail,
    Opened,
    Reconfigured,
    Record,
    Reply,
    Rewound,
    SessionBusy,
    SessionInfo,
    State,
    StateConflict,
    UserMessage,
)
from hermes.entries import encode_entry
from hermes_builtins.lib.heartbeats import HeartbeatTurns
from hermes_builtins.sessions.api import preview_of
from hermes_builtins.stores.sqlite.changes import Changes
from hermes_builtins.stores.sqlite.database import CorruptRow, Database, decoded
from hermes_builtins.stores.sqlite.holders import Holders, OnlyHolder
from hermes_builtins.stores.sqlite.live import LiveLogs
from hermes_builtins.stores.sqlite.session_list import list_sessions, storable

# Entries are indexed in batches: a step seldom waits for that, and a search never for more than one.
INDEX_EVERY = 128
LARGE_WRITE = 12


class SqliteStore:
    """A session store in SQLite. See `hermes.store.Store` for the contract of each method."""

    def __init__(self, path: Path | None) -> None:
        self._db = Database(path)
        self._holders = Holders(path.parent / "holders") if path else OnlyHolder()
        self._changes = Changes(self._db)
        self._live = LiveLogs(self._db, self._changes)
        self._heartbeats = HeartbeatTurns()
        self._last_posted: dict[Any, Any] = {}  # by its stored form: a one-shot run then decodes nothing

    async def create(self, session_id: str, records: Sequence[Record]) -> bool:
        return await self._db.write(lambda db: create_session(db, session_id, records), brief=len(records) == 1)

    async def claim(self, session_id: str) -> int:
        def work(db: Connection) -> int:
            epoch = self._free_epoch(db, session_id) + 1
            holder = self._holders.own_name()
            db.execute("UPDATE sessions SET epoch = ?, holder = ? WHERE id = ?", (epoch, holder, session_id))
            return epoch

        epoch = await self._db.write(work, brief=True)
        self._live.claimed(session_id)
        return epoch

    def _free_epoch(self, db: Connection, session_id: str) -> int:
        epoch, holder = _session_row(db, session_id, "epoch, holder")
        if holder and self._holders.is_alive(holder):
            raise SessionBusy(
                f"Session {session_id} is running in process {holder.partition('-')[0]}. Wait for it, or stop it."
            )
        return int(epoch)

    async def is_held(self, session_id: str) -> bool:
        return bool(await self._live_holder(session_id))

    async def until_released(self, session_id: str) -> None:
        loop = asyncio.get_running_loop()
        with self._changes.watch("holder", session_id) as changes:
            while holder := await self._live_holder(session_id):
                self._holders.watch(holder, lambda: loop.call_soon_threadsafe(self._changes.wake))
                await changes.get()

    async def _live_holder(self, session_id: str) -> str:
        def work(db: Connection) -> str:
            row = db.execute("SELECT holder FROM sessions WHERE id = ?", (session_id,)).fetchone()
            return row[0] if row and row[0] and self._holders.is_alive(row[0]) else ""

        return await self._db.read(work, brief=True)

    async def holder_name(self) -> str:
        return await self._db.write(lambda _: self._holders.own_name(), brief=True)

    async def is_alive(self, holder: str) -> bool:
        return await self._db.read(lambda _: self._holders.is_alive(holder), brief=True)

    async def release(self, session_id: str, epoch: int) -> None:
        self._live.released(session_id)
        sql = "UPDATE sessions SET holder = '' WHERE id = ? AND epoch = ?"
        await self._db.write(lambda db: db.execute(sql, (session_id, epoch)).close(), brief=True)
        self._changes.announce("holder", session_id)

    async def append(
        self,
        session_id: str,
        epoch: int,
        records: Sequence[Record],
        taken: Sequence[int] = (),
        writes: Sequence[State] = (),
    ) -> None:
        is_activity = not self._heartbeats.note(session_id, records)

        def work(db: Connection) -> bool:
            current, holder = _session_row(db, session_id, "epoch, holder")
            if current != epoch or not holder:
                raise SessionBusy(f"Session {session_id} is no longer held by this process. Resume it.")
            is_index_due = _insert(db, session_id, records, is_activity)
            for mail_id in taken:
                db.execute("DELETE FROM inbox WHERE id = ? AND session = ?", (mail_id, session_id))
            _write_state(db, writes)
            return is_index_due

        # If a power cut took a call's start out of the log, the call would run again.
        if any(isinstance(entry, CallStarted) and not entry.repeatable for _, _, entry in records):
            is_index_due = await self._db.write_durably(work)
        else:
            is_index_due = await self._db.write(work, brief=len(records) < LARGE_WRITE)
        if is_index_due:
            self._db.write_later(_index)
        self._live.appended(session_id, records)
        self._announce_state(writes)

    async def read(self, session_id: str, after: int = 0) -> list[Record]:
        start = ":after" if after >= 0 else ":after + (SELECT max(seq) FROM entries WHERE session = :id)"
        wanted = f"FROM entries WHERE session = :id AND seq > {start}"
        values = {"id": session_id, "after": after}

        def has_any(db: Connection) -> bool:
            return bool(db.execute(f"SELECT 1 {wanted} LIMIT 1", values).fetchone())

        def work(db: Connection) -> list[Record]:
            rows = db.execute(f"SELECT seq, time, body {wanted} ORDER BY seq", values)
            return [Record(seq, time, decoded(body)) for seq, time, body in rows]

        # Most reads only make sure that no other process has written, and need no trip to the thread.
        return await self._db.read(work) if await self._db.read(has_any, brief=True) else []

    def follow(self, session_id: str, after: int = 0) -> AsyncGenerator[Record | Delta, None]:
        return self._live.follow(session_id, after, partial(self.read, session_id), partial(self.is_held, session_id))

    def relay(self, session_id: str, delta: Delta) -> None:
        self._live.relay(session_id, delta)

    async def post(self, session_id: str, mail: Mail, key: str = "") -> bool:
        def work(db: Connection) -> bool:
            _session_row(db, session_id, "id")
            if key and not db.execute("INSERT OR IGNORE INTO inbox_keys VALUES (?, ?)", (session_id, key)).rowcount:
                return False
            body = mail.content and encode_entry(mail.content)
            self._last_posted = {body: mail.content}
            db.execute("INSERT INTO inbox (session, steer, body) VALUES (?, ?, ?)", (session_id, mail.steer, body))
            if isinstance(mail.content, UserMessage):  # listed from now on, even if no holder ever takes it
                _set_preview(db, session_id, mail.content)
            return True

        posted = await self._db.write(work, brief=True)
        self._changes.announce("inbox", session_id)
        return posted

    async def inbox(self, session_id: str) -> list[Mail]:
        sql = "SELECT body, steer, id FROM inbox WHERE session = ? ORDER BY id"

        def work(db: Connection) -> list[Mail]:
            rows = db.execute(sql, (session_id,)).fetchall()
            known = self._last_posted
            contents: list[Any] = [body and (known.get(body) or decoded(body)) for body, _, _ in rows]
            return [Mail(content, bool(steer), id) for content, (_, steer, id) in zip(contents, rows, strict=True)]

        return await self._db.read(work, brief=True)

    async def watch_inbox(self, session_id: str) -> AsyncGenerator[list[Mail], None]:
        with self._changes.watch("inbox", session_id) as changes:
            waiting = await self.inbox(session_id)
            newest = -1
            while True:
                latest = waiting[-1].id if waiting else 0
                if latest > newest:
                    newest = latest
                    yield waiting
                await changes.get()
                waiting = await self.inbox(session_id)

    async def get_state(self, namespace: str, key: str) -> State:
        sql = "SELECT key, value, version FROM state WHERE namespace = ? AND key = ?"
        found = await self._db.read(lambda db: _states(db, sql, namespace, key), brief=True)
        return found[0] if found else State(namespace, key, None)

    async def list_state(self, namespace: str, prefix: str = "") -> list[State]:
        sql = "SELECT key, value, version FROM state WHERE namespace = ? AND key >= ? AND key < ? ORDER BY key"
        return await self._db.read(lambda db: _states(db, sql, namespace, prefix, prefix + "\U0010ffff"))

    async def set_state(self, *writes: State) -> None:
        await self._db.write(lambda db: _write_state(db, writes), brief=len(writes) < LARGE_WRITE)
        self._announce_state(writes)

    async def watch_state(self, namespace: str) -> AsyncGenerator[None, None]:
        with self._changes.watch("state", namespace) as changes:
            while True:
                yield
                await changes.get()
                changes.take_all()

    def _announce_state(self, writes: Sequence[State]) -> None:
        for namespace in {write.namespace for write in writes}:
            self._changes.announce("state", namespace)

    async def sessions(self, limit: int = 20, where: Mapping[str, str] | None = None) -> list[SessionInfo]:
        return await self._db.read(lambda db: list_sessions(db, limit, where or {}))

    async def set_title(self, session_id: str, title: str) -> None:
        from hermes_builtins.stores.sqlite.index import set_title

        await self._db.write(lambda db: set_title(db, session_id, title))

    async def delete(self, session_id: str) -> None:
        from hermes_builtins.stores.sqlite.index import forget

        def work(db: Connection) -> None:
            self._free_epoch(db, session_id)
            forget(db, session_id)
            for table in ("entries", "inbox", "inbox_keys"):
                db.execute(f"DELETE FROM {table} WHERE session = ?", (session_id,))
            db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))

        await self._db.write(work)

    async def search(
        self,
        query: str,
        limit: int = 10,
        where: Mapping[str, str] | None = None,
        roles: Collection[str] = (),
        skip: Mapping[str, Collection[int]] | None = None,
    ) -> list[Hit]:
        from hermes_builtins.stores.sqlite.index import catch_up, is_behind
        from hermes_builtins.stores.sqlite.search import search

        if await self._db.read(is_behind):
            await self._db.write(catch_up)
        return await self._db.read(lambda db: search(db, query, limit, where or {}, roles, skip or {}))

    async def aclose(self) -> None:
        self._live.close()
        await self._changes.aclose()
        await self._db.aclose()
        self._holders.close()


def create_session(db: Connection, session_id: str, records: Sequence[Record]) -> bool:
    opened = cast(Opened, records[0].entry)
    time = records[0].time
    texts = map(storable, (opened.source, opened.user, opened.parent, opened.workspace, opened.setup.model))
    created = db.execute(
        "INSERT OR IGNORE INTO sessions (id, source, user, parent, workspace, model, started, updated)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (session_id, *texts, time, time),
    ).rowcount
    if created:
        # A new session's one record is brief work, so it leaves the index to the next search or append.
        if _insert(db, session_id, records) and len(records) > 1:
            _index(db, session_id, records)
        if reply := next((entry for _, _, entry in records if isinstance(entry, Reply)), None):
            _set_preview(db, session_id, reply)  # an imported session may have replies alone
    return bool(created)


def _session_row(db: Connection, session_id: str, columns: str) -> Any:
    row = db.execute(f"SELECT {columns} FROM sessions WHERE id = ?", (session_id,)).fetchone()
    if not row:
        raise HermesError(f"There is no session {session_id}. See `hermes sessions list`.")
    return row


def _insert(db: Connection, session_id: str, records: Sequence[Record], is_activity: bool = True) -> bool:
    """Insert records and update the session's row. Return whether it is time to index."""
    rows = [(session_id, seq, time, encode_entry(entry)) for seq, time, entry in records]
    db.executemany("INSERT INTO entries (session, seq, time, body) VALUES (?, ?, ?, ?)", rows)
    (newest,) = db.execute("SELECT last_insert_rowid()").fetchone()
    if said := [record for record in records if isinstance(record.entry, UserMessage | Reply)]:
        sql = "UPDATE sessions SET updated = coalesce(?, updated), messages = messages + ? WHERE id = ?"
        db.execute(sql, (said[-1].time if is_activity else None, len(said), session_id))
    for _, _, entry in records:
        if isinstance(entry, UserMessage):
            _set_preview(db, session_id, entry)
        elif isinstance(entry, Reconfigured):
            db.execute("UPDATE sessions SET model = ? WHERE id = ?", (storable(entry.setup.model), session_id))
        elif isinstance(entry, Rewound):
            db.execute("UPDATE sessions SET updated = ? WHERE id = ?", (records[-1].time, session_id))
    return bool(newest % INDEX_EVERY < len(rows) or len(rows) >= LARGE_WRITE)


def _index(db: Connection, session_id: str = "", records: Sequence[Record] = ()) -> None:
    from hermes_builtins.stores.sqlite.index import catch_up

    catch_up(db, {(session_id, seq): entry for seq, _, entry in records})


def _set_preview(db: Connection, session_id: str, message: UserMessage | Reply) -> None:
    preview = storable(preview_of(message))
    db.execute("UPDATE sessions SET preview = ? WHERE id = ? AND preview = ''", (preview, session_id))


def _states(db: Connection, sql: str, namespace: str, *keys: str) -> list[State]:
    rows = db.execute(sql, (namespace, *keys)).fetchall()
    try:
        return [State(namespace, key, json.loads(value), version) for key, value, version in rows]
    except (ValueError, TypeError) as error:
        raise CorruptRow("a record cannot be read") from error


def _write_state(db: Connection, writes: Sequence[State]) -> None:
    for namespace, key, value, version in writes:
        held = db.execute("SELECT version FROM state WHERE namespace = ? AND key = ?", (namespace, key)).fetchone()
        if (held[0] if held else 0) != version:
            raise StateConflict(f"The record {key} of {namespace} was changed meanwhile. Try again.")
        if value is None:
            db.execute("DELETE FROM state WHERE namespace = ? AND key = ?", (namespace, key))
        else:
            db.execute("REPLACE INTO state VALUES (?, ?, ?, ?)", (namespace, key, version + 1, json.dumps(value)))
