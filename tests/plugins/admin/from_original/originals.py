"""A `state.db` in the original's documented schema."""

import json
import sqlite3
import time

SCHEMA = """
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT, title TEXT UNIQUE, model TEXT, model_config TEXT, parent_session_id TEXT,
    started_at REAL, end_reason TEXT, cwd TEXT, user_id TEXT, api_call_count INTEGER, input_tokens INTEGER,
    output_tokens INTEGER, cache_read_tokens INTEGER, estimated_cost_usd REAL
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT, content TEXT, tool_calls TEXT,
    tool_call_id TEXT, tool_name TEXT, timestamp REAL, active INTEGER DEFAULT 1, compacted INTEGER DEFAULT 0
);
"""


class OriginalDatabase:
    """Open, as the running original holds it, until `db.close()`."""

    def __init__(self, home):
        self.path, self.workspace, self.now = home.path / "state.db", str(home.workspace), time.time() - 3600
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(f"PRAGMA journal_mode = wal; PRAGMA synchronous = off; {SCHEMA}")

    def session(self, id, *said, **columns):
        self.insert("sessions", **{"id": id, "source": "cli", "started_at": self.now, "cwd": self.workspace} | columns)
        self.say(id, *said)

    def say(self, id, *said):
        for number, text in enumerate(said):
            self.message(id, ("user", "assistant")[number % 2], text)

    def call(self, id, call_id, result=None):
        asked = {"id": call_id, "type": "function", "function": {"name": "terminal", "arguments": "{}"}}
        self.message(id, "assistant", "", tool_calls=json.dumps([asked]))
        if result:
            self.message(id, "tool", result, tool_call_id=call_id, tool_name="terminal")

    def message(self, id, role, content, **columns):
        self.now += 0.5
        self.insert("messages", session_id=id, role=role, content=content, timestamp=self.now, **columns)

    def insert(self, table, **row):
        self.db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
