"""The search index: a view of the log, with one row for each passage.

A row's id holds its session's number, its sequence number, its place in the entry and its kind. So the
ids that match a word are all that ranking needs, and a session or its rewound end is a range of them.
"""

from collections import defaultdict
from collections.abc import Mapping
from sqlite3 import Connection

from hermes import Entry, Record, Rewound
from hermes_builtins.lib.fulltext import brought_back, passages, spaced
from hermes_builtins.stores.sqlite.database import decoded
from hermes_builtins.stores.sqlite.session_list import storable

SESSION_SHIFT = 36
SEQ_SHIFT = 12
PLACE_SHIFT = 2
KIND_MASK = (1 << PLACE_SHIFT) - 1
SEQ_MASK = (1 << SESSION_SHIFT - SEQ_SHIFT) - 1
# By kind. A long reply touches on many things that the session was not about, and a tool's output on more.
ROLES = ("user", "assistant", "tool", "assistant")
WEIGHTS = (1.0, 0.9, 0.25, 0.5)
LONG_REPLY = 3
TITLE_SEQ = 1  # that of `Opened`, which has no text of its own


def row_id(number: int, seq: int = 0) -> int:
    return number << SESSION_SHIFT | seq << SEQ_SHIFT


def is_behind(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM entries WHERE id > (SELECT entry FROM indexed) LIMIT 1").fetchone())


def catch_up(db: Connection, at_hand: Mapping[tuple[str, int], Entry] | None = None) -> None:
    """Index what is new. `at_hand` has entries by session and sequence number, which need no decoding."""
    sizes: defaultdict[int, float] = defaultdict(float)
    for number, session, seq, body in db.execute(
        "SELECT number, session, seq, body FROM entries CROSS JOIN sessions ON sessions.id = session"
        " WHERE entries.id > (SELECT entry FROM indexed) AND seq != ? ORDER BY entries.id",
        (TITLE_SEQ,),  # with its prompt and tools, that entry is the slowest to decode
    ):
        entry = (at_hand or {}).get((session, seq)) or decoded(body)
        if isinstance(entry, Rewound):
            _remove(db, row_id(number, max(entry.to, TITLE_SEQ) + 1), row_id(number, seq))
            _restore(db, number, session, entry.to)
        sizes[number] += _add_entry(db, number, seq, entry)
    db.executemany("UPDATE sessions SET size = size + ?2 WHERE number = ?1", sizes.items())
    db.execute(
        "UPDATE indexed SET entry = (SELECT ifnull(max(id), 0) FROM entries), size = size + ?", [sum(sizes.values())]
    )


def _add_entry(db: Connection, number: int, seq: int, entry: Entry) -> float:
    """Index an entry's passages, and return their weight."""
    weight = 0.0
    found = list(passages(entry))
    long = sum(role == "assistant" for role, _ in found) > 1
    for place, (role, text) in enumerate(found):
        kind = LONG_REPLY if long and role == "assistant" else ROLES.index(role)
        _add(db, row_id(number, seq) | place << PLACE_SHIFT | kind, text)
        weight += WEIGHTS[kind]
    return weight


def _restore(db: Connection, number: int, session_id: str, to: int) -> None:
    """Index again what comes back when a rewind takes back an earlier one."""
    rows = db.execute("SELECT seq, body FROM entries WHERE session = ? ORDER BY seq", (session_id,)).fetchall()
    for seq, _, entry in brought_back([Record(seq, 0, decoded(body)) for seq, body in rows], to):
        _add_entry(db, number, seq, entry)


def set_title(db: Connection, session_id: str, title: str) -> None:
    db.execute("UPDATE sessions SET title = ? WHERE id = ?", (storable(title), session_id))
    for (number,) in db.execute("SELECT number FROM sessions WHERE id = ?", (session_id,)).fetchall():
        _add(db, row_id(number, TITLE_SEQ), title)


def forget(db: Connection, session_id: str) -> None:
    number, size = db.execute("SELECT number, size FROM sessions WHERE id = ?", (session_id,)).fetchone()
    _remove(db, row_id(number), row_id(number + 1))
    db.execute("UPDATE indexed SET size = size - ?", (size,))


def _add(db: Connection, id: int, text: str) -> None:
    text = storable(text)
    words = spaced(text)
    db.execute(
        "REPLACE INTO search (rowid, words, text) VALUES (?, ?, ?)", (id, words, None if words == text else text)
    )


def _remove(db: Connection, start: int, end: int) -> None:
    db.execute("DELETE FROM search WHERE rowid >= ? AND rowid < ?", (start, end))
