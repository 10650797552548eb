"""A SQLite store in a file of the caller's choice, and how to read any SQLite file."""

import os
from pathlib import Path

from hermes import Store


def store_at(path: Path | None) -> Store:
    """The file is made on first use; None keeps everything in memory. The caller closes the store."""
    from hermes_builtins.stores.sqlite.store import SqliteStore

    return SqliteStore(path)


def reading_uri(path: Path) -> str:
    """For `sqlite3.connect(..., uri=True)`. It works in a read-only folder too."""
    # To read in WAL mode SQLite makes a file, unless it is told that nothing will change.
    still = not os.access(path.parent, os.W_OK) and not any(
        Path(f"{path}-{end}").exists() for end in ("wal", "journal")
    )
    return f"{path.absolute().as_uri()}?{'immutable=1' if still else 'mode=ro'}"
