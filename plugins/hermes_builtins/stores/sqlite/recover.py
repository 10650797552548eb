"""`hermes recover`: rebuild a damaged store from what can still be read."""

import json
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from hermes import HermesError, Opened, Profile, Record
from hermes.cli import warn
from hermes_builtins.lib.wording import counted
from hermes_builtins.stores.sqlite.api import reading_uri
from hermes_builtins.stores.sqlite.database import CorruptRow, connect, decoded
from hermes_builtins.stores.sqlite.holders import Holders
from hermes_builtins.stores.sqlite.index import set_title
from hermes_builtins.stores.sqlite.store import create_session

# Row ids are dense, so this many unreadable ones in a row mean that the table has ended.
MAX_GAP = 20_000
NO_DAMAGE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_BUSY)


@click.command()
@click.pass_obj
def recover(profile: Profile) -> None:
    """Rebuild a damaged session store from what can be read. The damaged file is kept.

    Example: hermes recover
    """
    path = profile.home / "sessions" / "state.db"
    if profile.config.get("database.url", raw=True):
        warn(f"database.url is set, and Postgres is not examined here: `{profile.command} doctor` checks it.")
    if _is_sound(path):
        click.echo(f"{path} is not damaged. Nothing was changed.")
        return
    holders = Holders(path.parent / "holders")
    if live := [file.name.partition("-")[0] for file in path.parent.glob("holders/*") if holders.is_alive(file.name)]:
        raise HermesError(f"Hermes is running (process {', '.join(live)}). Stop it, then run `hermes recover` again.")
    rebuilt = path.with_name("state.rebuilt.db")
    kept = path.with_name(f"state.damaged-{int(time.time())}.db")
    for leftover in path.parent.glob("state.rebuilt.db*"):
        leftover.unlink()
    try:
        with _opened(path, rebuilt) as old, closing(connect(rebuilt)) as new, new:
            new.execute("BEGIN")
            sessions, entries = _copy(old, new)
    except sqlite3.OperationalError as error:
        raise HermesError(
            f"Cannot write {rebuilt}: {error}. Nothing was changed. Check the disk's free space."
        ) from None
    for suffix in ("-wal", "-shm", "-journal", ""):
        part = Path(f"{path}{suffix}")
        if part.exists():
            part.rename(f"{kept}{suffix}")
    rebuilt.rename(path)
    saved = f"{counted(sessions, 'session')} with {counted(entries, 'entry', 'entries')}"
    click.echo(f"Saved {saved}. The damaged file is kept as {kept}.")


def _is_sound(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size:
        return True
    try:
        with closing(sqlite3.connect(reading_uri(path), uri=True)) as db:
            whole = db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
            bodies = db.execute("SELECT body FROM entries UNION ALL SELECT body FROM inbox WHERE body NOT NULL")
            records = db.execute("SELECT * FROM state")
            return whole and all(decoded(body) for (body,) in bodies) and all(_is_whole("state", r) for r in records)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in NO_DAMAGE:
            raise HermesError(f"Cannot examine {path}: {error}. Check the disk's free space and permissions.") from None
        return False


@contextmanager
def _opened(path: Path, rebuilt: Path) -> Iterator[sqlite3.Connection]:
    """Open the damaged file.

    If its first page, which lists the tables, is lost, open a copy with a new store's first page in its place.
    """
    with closing(sqlite3.connect(reading_uri(path), uri=True)) as db:
        db.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short
        if _lists_its_tables(db):
            yield db
            return
    with closing(connect(rebuilt)) as new:
        (page_size,) = new.execute("PRAGMA page_size").fetchone()
    first_page = bytearray(rebuilt.read_bytes()[:page_size])
    first_page[28:32] = bytes(4)  # the number of pages; with none, SQLite goes by the file's size
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        repaired = Path(shutil.copy(path, scratch))
        with repaired.open("r+b") as file:
            file.write(first_page)
        wal = Path(f"{path}-wal")
        if wal.exists():
            shutil.copy(wal, scratch)
        with closing(sqlite3.connect(repaired)) as db:
            db.execute("PRAGMA writable_schema = ON")
            yield db


def _lists_its_tables(db: sqlite3.Connection) -> bool:
    try:
        db.execute("SELECT 1 FROM entries, sessions, state, inbox LIMIT 0")
    except sqlite3.DatabaseError:
        return False
    return True


def _copy(old: sqlite3.Connection, new: sqlite3.Connection) -> tuple[int, int]:
    """Copy what is readable to the new store, and return the numbers of sessions and entries.

    A log is kept up to its first lost entry: what follows a gap could not be sent to a model.
    """
    logs: dict[str, list[Record]] = {}
    for _, session, seq, at, body in _readable(old, "entries", "session, seq, time, body"):
        try:
            record = Record(seq, at, decoded(body))
        except CorruptRow:
            continue
        if seq == len(logs.get(session, ())) + 1 and (seq > 1 or isinstance(record.entry, Opened)):
            logs.setdefault(session, []).append(record)
    for session, records in logs.items():
        create_session(new, session, records)
    for _, title, session in _readable(old, "sessions", "title, id"):
        set_title(new, session, title or "")
    for table in ("state", "inbox", "inbox_keys"):
        try:
            for row in old.execute(f"SELECT * FROM {table}"):
                if _is_whole(table, row):
                    new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        except sqlite3.DatabaseError as error:
            click.echo(f"The table {table} could not be read to its end: {error}.", err=True)
    return len(logs), sum(map(len, logs.values()))


def _is_whole(table: str, row: Any) -> bool:
    try:
        if table == "state":
            json.loads(row[3])
        elif table == "inbox" and row[3] is not None:
            decoded(row[3])
    except (CorruptRow, ValueError, TypeError):
        return False
    return True


def _readable(db: sqlite3.Connection, table: str, columns: str) -> Iterator[Any]:
    """Yield a table's rows in order, stepping over those on damaged pages."""
    after = misses = 0
    while misses < MAX_GAP:
        try:
            row = db.execute(f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? LIMIT 1", (after,)).fetchone()
        except sqlite3.DatabaseError:
            after += 1
            misses += 1
            continue
        if row is None:
            return
        after = max(after + 1, row[0])
        misses = 0
        yield row
