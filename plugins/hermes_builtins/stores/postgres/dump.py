"""A profile's schema as one file, for backups. It needs no `pg_dump`, whose version would have to fit the server's.

The file starts with a line of JSON that names the tables and their columns. Each table's rows follow in the text
format of `COPY`, which has one row a line, and end with the line `\\.`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg import sql

from hermes import HermesError
from hermes.store import readable
from hermes_builtins.stores.postgres.address import Address
from hermes_builtins.stores.postgres.schema import MIGRATIONS, as_hermes_error, prepare

END_OF_TABLE = b"\\.\n"
# Each table's key, by which its rows are sorted, so that equal data gives equal files. `sessions` has to come first.
TABLES = {
    "sessions": "id",
    "entries": "session, seq",
    "inbox": "id",
    "inbox_keys": "session, key",
    "state": "namespace, key",
    "passages": "id",
    "documents": "path",
}
NUMBERED = ("inbox", "passages")
COLUMNS = """SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
AND attname NOT IN ('holder', 'holder_name') ORDER BY attnum"""  # who holds a session is true only of a running process


def save(address: Address, target: Path) -> bool:
    """Write one committed state of the schema. Return whether it had any rows."""
    has_rows = False
    with _transaction(address) as db, target.open("wb") as file:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # the disk may be slow
        columns = {table: [name for (name,) in db.execute(COLUMNS, [table])] for table in TABLES}
        file.write(json.dumps({"version": len(MIGRATIONS), "tables": columns}).encode() + b"\n")
        for table, key in TABLES.items():
            query = sql.SQL("COPY (SELECT {} FROM {} ORDER BY {}) TO STDOUT")
            with db.cursor().copy(query.format(_names(columns[table]), sql.Identifier(table), sql.SQL(key))) as rows:
                for row in rows:
                    file.write(row)
                    has_rows = True
            file.write(END_OF_TABLE)
    return has_rows


def load(address: Address, source: Path) -> None:
    """Replace all that the schema holds with a file's rows, in one transaction."""
    damaged = HermesError("The backup's copy of Postgres is damaged, so the database was left as it is.")
    with source.open("rb") as file, _transaction(address) as db:
        try:
            header = readable(json.loads(file.readline()), "The backup's copy of Postgres", len(MIGRATIONS))
            columns = {table: header["tables"][table] for table in TABLES}
        except (ValueError, LookupError, TypeError):
            raise damaged from None
        db.execute(sql.SQL("TRUNCATE {}").format(_names(list(TABLES))))
        for table in TABLES:
            query = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table), _names(columns[table]))
            with db.cursor().copy(query) as rows:
                while (row := file.readline()) != END_OF_TABLE:
                    if not row:
                        raise damaged
                    rows.write(row)
        for table in NUMBERED:
            renumber = sql.SQL("SELECT setval(pg_get_serial_sequence(%s, 'id'), max(id)) FROM {}")
            db.execute(renumber.format(sql.Identifier(table)), [table])


@contextmanager
def _transaction(address: Address) -> Iterator[psycopg.Connection]:
    try:
        prepare(address)
        with psycopg.connect(**address.arguments) as db:
            yield db
    except psycopg.Error as error:
        raise as_hermes_error(address, error) from None


def _names(names: list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
