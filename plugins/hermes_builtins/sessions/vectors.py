"""Embeddings of sessions' passages, cached in `cache/session-vectors.db`. It holds no text."""

import asyncio
import json
import re
import sqlite3
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from hermes import Entry, HermesError, History, Hit, Profile, SessionInfo
from hermes_builtins.lib.wording import counted
from hermes_builtins.ranking.api import Meaning, passages

# Meaning is compared in the latest sessions, and in older ones that share a word with the question.
RECENT, MAX_HITS = 500, 50
PATIENCE_SECONDS = 30
MAX_SENTENCES, REPLY_PASSAGES = 30, 3  # of each message
SENTENCE = re.compile(r"\S.{30,}?(?:[.?!]\s|[。\n]|$)(?:.{0,30}$)?|\S.*", re.DOTALL)  # a short one joins the next
UNRELATED, REPLY_HANDICAP = 0.2, 0.05
# Another format is another table: this is a cache, and is made again.
SCHEMA = "CREATE TABLE IF NOT EXISTS v1 (session TEXT PRIMARY KEY, model TEXT, stamp TEXT, places TEXT, vectors BLOB)"


async def _sql(profile: Profile, statement: str, *values: object) -> list[Any]:
    path = profile.home / "cache" / "session-vectors.db"

    def run() -> list[Any]:
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.executescript(f"PRAGMA secure_delete = ON; {SCHEMA}")
            return db.execute(statement, values).fetchall()

    try:
        return await asyncio.to_thread(run)
    except sqlite3.DatabaseError as error:
        raise HermesError(f"Cannot use {path}: {error}. It is only a cache: delete it.") from None


async def forget(profile: Profile, session_id: str) -> None:
    await _sql(profile, "DELETE FROM v1 WHERE session = ?", session_id)


def _stamp(session: SessionInfo) -> str:
    return f"{session.started} {session.updated} {session.messages}"


def _pieces(entry: Entry) -> list[tuple[str, str]]:
    """What is said in passing is lost in a passage's vector, so all but long replies go by sentence."""
    said = [(role, text) for role, text in islice(passages(entry), MAX_SENTENCES) if role != "tool"]
    if len(said) > 1 and said[0][0] == "assistant":
        return said[:REPLY_PASSAGES]
    return [(role, sentence) for role, text in said for sentence in SENTENCE.findall(text)][:MAX_SENTENCES]


class Vectors:
    def __init__(self, profile: Profile, model: Meaning) -> None:
        self._profile, self._model = profile, model

    async def update_all(self) -> int:
        sessions = await (await self._profile.store()).sessions(sys.maxsize, {"parent": ""})
        await self._keep_only(sessions)
        await self.update(sessions)
        return len(sessions)

    async def update(self, sessions: Sequence[SessionInfo], seconds: float = float("inf")) -> None:
        stamps = dict(await self._rows("session, stamp", sessions))
        stale, began, told = [s for s in sessions if stamps.get(s.id) != _stamp(s)], time.monotonic(), False
        for done, session in enumerate(stale):
            if (spent := time.monotonic() - began) > seconds:
                left = f"{counted(len(stale) - done, 'session is', 'sessions are')} not yet searched by meaning."
                return self._profile.notify(f"{left} Run `hermes sessions index`.")
            if spent > 3 and not told:
                told = True
                self._profile.notify(
                    f"Embedding {counted(len(stale) - done, 'more session')}. What is done is kept if you stop it."
                )
            await self._embed(session)
        return None

    async def search(
        self,
        query: str,
        matched: Sequence[SessionInfo],
        where: Mapping[str, str],
        roles: Collection[str],
        skip: Mapping[str, Collection[int]],
    ) -> list[Hit]:
        """Sessions near `query`, scored from 0 to 1. `matched` are the ones that its words found."""
        store = await self._profile.store()
        (asked,) = await self._model.embed([query])
        recent = await store.sessions(RECENT, where)
        if len(recent) < RECENT and where.keys() <= {"parent"}:
            await self._keep_only(recent)
        sessions = {session.id: session for session in (*matched, *recent)}
        await self.update(list(sessions.values()), PATIENCE_SECONDS)
        rows = await self._rows("session, stamp, places, vectors", sessions.values())
        rows = [row for row in rows if row[1] == _stamp(sessions[row[0]]) and row[3]]
        scored = zip(rows, self._model.cosines(asked, [row[3] for row in rows]), strict=True)
        ranked, hits = sorted(scored, key=lambda pair: -max(pair[1])), list[Hit]()
        for (id, _, places, _), cosines in ranked:
            skipped = set(skip.get(id, ()))
            usable = [
                (cosine if role == "user" else cosine - REPLY_HANDICAP, seq)
                for cosine, (seq, role) in zip(cosines, json.loads(places), strict=True)
                if seq not in skipped and (not roles or role in roles)
            ]
            if usable and (best := max(usable))[0] > UNRELATED:
                hits.append(Hit(sessions[id], best[1], "", best[0] - UNRELATED))
            if len(hits) == MAX_HITS or max(cosines) < UNRELATED:
                break
        top = max([0.2, *(hit.score for hit in hits)])  # a weak best match stays weak
        return [hit._replace(score=hit.score / top) for hit in hits]

    async def _embed(self, session: SessionInfo) -> None:
        """The log only grows, so passages that were embedded before keep their vectors."""
        known: dict[tuple[int, int], bytes] = {}
        for stamp, places, joined in await self._rows("stamp, places, vectors", [session]):
            seqs = [seq for seq, _ in json.loads(places)] if stamp.startswith(f"{session.started} ") else []
            for at, seq in enumerate(seqs):
                width, place = len(joined) // len(seqs), seqs[max(0, at - MAX_SENTENCES) : at].count(seq)
                known[seq, place] = joined[at * width : (at + 1) * width]
        wanted = {
            (seq, place): (role, text)
            for seq, _, entry in History(await (await self._profile.store()).read(session.id)).live
            for place, (role, text) in enumerate(_pieces(entry))
        }
        new = [key for key in wanted if key not in known]
        known.update(zip(new, await self._model.embed([wanted[key][1] for key in new]), strict=True))
        places = json.dumps([(seq, role) for (seq, _), (role, _) in wanted.items()])
        row = session.id, self._model.name, _stamp(session), places, b"".join(known[key] for key in wanted)
        await _sql(self._profile, "REPLACE INTO v1 VALUES (?, ?, ?, ?, ?)", *row)

    async def _rows(self, columns: str, sessions: Iterable[SessionInfo]) -> list[Any]:
        sql = f"SELECT {columns} FROM v1 WHERE model = ? AND session IN (SELECT value FROM json_each(?))"
        return await _sql(self._profile, sql, self._model.name, json.dumps([session.id for session in sessions]))

    async def _keep_only(self, sessions: Iterable[SessionInfo]) -> None:
        sql = "DELETE FROM v1 WHERE session NOT IN (SELECT value FROM json_each(?))"
        await _sql(self._profile, sql, json.dumps([session.id for session in sessions]))
