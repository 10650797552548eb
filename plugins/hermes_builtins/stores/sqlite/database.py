"""The SQLite file: its schema, and one connection, whose slow work runs on a thread of its own."""

import asyncio
import os
import re
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from hermes import Entry, HermesError
from hermes.entries import decode_entry
from hermes.files import locked
from hermes.hooks import log
from hermes_builtins.stores.sqlite.api import reading_uri
from hermes_builtins.stores.sqlite.rounds import Rounds

T = TypeVar("T")

BUSY_SECONDS = 30
CHECKPOINT_PAGES = 1000
BRIEF_WRITES = 200  # then a write goes to the thread, where the WAL may be checkpointed
# WAL needs memory that every process shares, which these file systems cannot give.
NO_SHARED_MEMORY = re.compile(r"virtiofs|9p|v9fs|nfs\d?|cifs|smb\w*|vboxsf|drvfs|fakeowner|ceph|lustre|fuse(\..*)?")

# One script for each version of the schema; `user_version` counts those that have run.
MIGRATIONS = [
    """
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY, size REAL NOT NULL DEFAULT 0,
        id TEXT NOT NULL UNIQUE, title TEXT NOT NULL DEFAULT '', source TEXT NOT NULL, user TEXT NOT NULL,
        parent TEXT NOT NULL, workspace TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
        updated REAL NOT NULL, messages INTEGER NOT NULL DEFAULT 0, preview TEXT NOT NULL DEFAULT '',
        epoch INTEGER NOT NULL DEFAULT 0, holder TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX sessions_by_activity ON sessions (updated);
    CREATE INDEX sessions_by_user ON sessions (user);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, seq INTEGER NOT NULL, time REAL NOT NULL,
        body TEXT NOT NULL, UNIQUE (session, seq)
    );
    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, steer INTEGER NOT NULL, body TEXT
    );
    CREATE INDEX inbox_by_session ON inbox (session);
    CREATE TABLE inbox_keys (session TEXT, key TEXT, PRIMARY KEY (session, key)) WITHOUT ROWID;
    CREATE TABLE state (
        namespace TEXT, key TEXT, version INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (namespace, key)
    ) WITHOUT ROWID;
    CREATE VIRTUAL TABLE search USING fts5 (
        words, text UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2', columnsize = 0
    );
    CREATE TABLE indexed (entry INTEGER NOT NULL, size REAL NOT NULL);
    INSERT INTO indexed VALUES (0, 0);
    """,
]


def file_system_of(path: Path, mount_table: str) -> str:
    """Return the type of the deepest mount that holds `path`, from text in the format of /proc/mounts."""
    mounts = [line.split()[1:3] for line in mount_table.splitlines()]
    holding = [mount for mount in mounts if path.is_relative_to(mount[0].replace("\\040", " "))]
    return max(reversed(holding), key=lambda mount: len(mount[0]))[1] if holding else ""


def connect(path: Path, mount_table: Path = Path("/proc/mounts")) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    writable = os.access(path.parent, os.W_OK)
    uri = path.absolute().as_uri() if writable else reading_uri(path)
    db = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        if not writable and _pragma(db, "user_version") == len(MIGRATIONS):
            return db
        mounts = mount_table.read_text(errors="replace") if mount_table.exists() else ""
        journal = "delete" if NO_SHARED_MEMORY.fullmatch(file_system_of(path.resolve(), mounts)) else "wal"
        db.execute(f"PRAGMA synchronous = {'NORMAL' if journal == 'wal' else 'FULL'}")
        if (_pragma(db, "user_version"), _pragma(db, "journal_mode")) != (len(MIGRATIONS), journal):
            with locked(path):  # changing the journal mode does not wait for other processes
                _upgrade(db, path, journal)
    except BaseException:
        db.close()
        raise
    return db


def _in_memory() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    db.executescript("".join(MIGRATIONS))
    return db


def _pragma(db: sqlite3.Connection, name: str) -> object:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def _upgrade(db: sqlite3.Connection, path: Path, journal: str) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise HermesError(f"{path} was written by a newer Hermes. Upgrade Hermes to open it.")
    db.execute(f"PRAGMA journal_mode = {journal}")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")


class CorruptRow(sqlite3.DatabaseError):
    """Damage inside a row, which SQLite's own checks do not see."""


def decoded(body: Any) -> Entry:
    try:
        return decode_entry(body)
    except (ValueError, LookupError, TypeError, ExceptionGroup) as error:
        raise CorruptRow("an entry cannot be read") from error


class _Busy(Exception):
    pass


class Database:
    """An SQLite connection, with a thread that runs its work.

    Handing a few rows to the thread costs more than the rows. So `brief` work runs at once, where nothing can make it
    wait: the thread is idle, no other process holds the file, and no commit syncs the disk.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="hermes-sqlite")
        self._db: sqlite3.Connection | None = None
        self._in_use = threading.Lock()
        self._latest: Future[Any] | None = None
        self._rounds = Rounds(self._under_way)
        self._brief_left = 0
        self._patient = self._syncs = True

    @property
    def is_local(self) -> bool:
        """Whether the file is open, and on a file system of this machine alone."""
        return not self._syncs

    async def read(self, work: Callable[[sqlite3.Connection], T], brief: bool = False) -> T:
        return await self._do(work, False, brief)

    async def write(self, work: Callable[[sqlite3.Connection], T], brief: bool = False) -> T:
        """Run `work` in one transaction."""
        return await self._do(work, True, brief)

    async def write_durably(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Write as `write` does, and wait until the disk has this and all that came before."""

        def durably(db: sqlite3.Connection) -> T:
            usual = _pragma(db, "synchronous")
            db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")  # macOS needs the second
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    return work(db)
            finally:
                db.executescript(f"PRAGMA synchronous = {usual}; PRAGMA fullfsync = OFF")

        return await self._do(durably, False, brief=False)

    def write_later(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """Queue a write without waiting for it. Use this only for work that is done again if it fails."""

        def note_failure(done: Future[object]) -> None:
            if error := done.exception():
                log.debug("A write to %s was put off: %s", self.path, error)

        self._submit(work, True).add_done_callback(note_failure)

    async def aclose(self) -> None:
        await self._rounds.wait(is_brief=False)
        if self._db or self._under_way():
            await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _close(self) -> None:
        with self._in_use:
            self._brief_left = 0
            if self._db:
                self._db.close()

    async def _do(self, work: Callable[[sqlite3.Connection], T], transaction: bool, brief: bool) -> T:
        await self._rounds.wait(brief)
        if brief and self._brief_left and not self._under_way() and self._in_use.acquire(blocking=False):
            try:
                if transaction:
                    self._brief_left -= 1
                return self._run(work, transaction, patient=False)
            except _Busy:
                self._brief_left = 0
            finally:
                self._in_use.release()
        return await asyncio.wrap_future(self._submit(work, transaction))

    def _under_way(self) -> Future[Any] | None:
        latest = self._latest
        return latest if latest and not latest.done() else None

    def _submit(self, work: Callable[[sqlite3.Connection], T], transaction: bool) -> Future[T]:
        def run() -> T:
            with self._in_use:
                return self._run(work, transaction, patient=True)

        self._latest = submitted = self._thread.submit(run)
        return submitted

    def _connection(self, patient: bool) -> sqlite3.Connection:
        if not self._db:
            self._db = connect(self.path) if self.path else _in_memory()
            self._syncs = _pragma(self._db, "journal_mode") == "delete"
        if patient != self._patient:
            busy_ms = BUSY_SECONDS * 1000 if patient else 0
            self._db.execute(f"PRAGMA busy_timeout = {busy_ms}")
            pages = CHECKPOINT_PAGES if patient else 0
            self._db.execute(f"PRAGMA wal_autocheckpoint = {pages}")
            self._patient = patient
        return self._db

    def _run(self, work: Callable[[sqlite3.Connection], T], transaction: bool, patient: bool) -> T:
        try:
            db = self._connection(patient)
            if not transaction:
                return work(db)
            if patient and not self._syncs:
                self._brief_left = BRIEF_WRITES
            with db:
                db.execute("BEGIN IMMEDIATE")
                return work(db)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY and not patient:
                raise _Busy from error
            garbled = isinstance(error, CorruptRow) or str(error).startswith("Could not decode")
            if garbled or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                cause = str(error).partition(" with text")[0]  # the rest is the whole row
                raise HermesError(
                    f"The session store {self.path} is damaged ({cause}). It is left as it is. "
                    "Run `hermes recover` to keep a copy and save what can be read."
                ) from error
            if isinstance(error, sqlite3.OperationalError):
                raise HermesError(
                    f"Cannot use the session store {self.path}: {error}. Check the disk's free space and permissions."
                ) from error
            raise
