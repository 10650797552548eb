"""What a backup holds, and how a database is copied."""

import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import click

from hermes import Profile
from hermes_builtins.stores.sqlite.api import reading_uri

T = TypeVar("T")
MANIFEST = "hermes-backup.json"
VERSION = 2  # adds the files of `outside.PLACES`
BUSY_SECONDS = 30
# What is made again when it is missing, what belongs to a running process, and the original's own code.
# Earlier releases kept the only copy of an upload in cache/uploads, and their sessions name it there.
LEFT_OUT = re.compile(
    r"(profiles/[^/]+/)?(logs|\w+cache|cache/(?!uploads(/|$)).+|checkpoints|sandboxes|backups|bin|node|hermes-agent"
    r"|sessions/(holders|doorbells)|\.restoring-.*|gateway\.\w+|gateway_state\.json|processes\.json|hermes-backup-.*\.zip)"
    r"|(.*/)?(__pycache__|[^/]*\.(db|sqlite3?)-(wal|shm|journal)|\.[^/]*\.tmp)"
)


def profile_in(home: Path, beside: Profile) -> Profile:
    """Open a home as its files are now, with none of its installed plugins."""
    return Profile(home, safe_mode=True, environ=beside.environ, notify=beside.notify)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def copy_database(source: Path, target: Path) -> None:
    """Copy one committed state of `source`. Processes that have `target` open see it as one transaction."""
    with (
        closing(sqlite3.connect(reading_uri(source), uri=True, timeout=BUSY_SECONDS)) as reading,
        closing(sqlite3.connect(target, timeout=BUSY_SECONDS)) as writing,
    ):
        reading.backup(writing, progress=_give_up_when_busy)


def _give_up_when_busy(status: int, _remaining: int, _total: int) -> None:
    """Abort a database's backup if it is locked.

    SQLite has waited `BUSY_SECONDS` by now, and Python would try again without end.
    """
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError("another process keeps it locked")


def with_progress(items: Sequence[T], label: str) -> Iterator[T]:
    bar: Iterable[T]
    with click.progressbar(items, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield from bar
