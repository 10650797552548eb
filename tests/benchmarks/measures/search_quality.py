"""How often the right session is among the first results, beside plain FTS5 with OR.

LoCoMo is measured too if its locomo10.zip is in the benchmarks' cache folder: see tests/benchmarks/locomo.py.
"""

import asyncio
import io
import json
import operator
import random
import re
import sqlite3
from contextlib import closing
from itertools import product
from statistics import fmean

from hermes import Profile
from hermes_builtins.sessions.search import search
from hermes_builtins.sessions.transfer import import_sessions
from tests.benchmarks import locomo
from tests.benchmarks.conversations import build
from tests.benchmarks.table import Row

TOP = 10
TOPS = (TOP, 3, 1)


def plain(sessions, questions, *, whole):
    """Stemmed BM25 with a row for each session, or for each message."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE said USING fts5 (text, id UNINDEXED, tokenize = porter)")
        for session in sessions:
            texts = [message["content"] for message in session["messages"]]
            rows = [(text, session["id"]) for text in ([" ".join(texts)] if whole else texts)]
            db.executemany("INSERT INTO said VALUES (?, ?)", rows)
        for question, *_ in questions:
            match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
            found = db.execute("SELECT id FROM said WHERE said MATCH ? ORDER BY rank", (match,))
            yield list(dict.fromkeys(id for (id,) in found))[:TOP]


async def ours(home, sessions, questions):
    async with Profile(home) as profile:
        await import_sessions(profile, io.BytesIO("\n".join(map(json.dumps, sessions)).encode()), "the set")
        return [[hit.session.id for hit in await search(profile, asked, TOP, {})] for asked, *_ in questions]


def recalls(questions, found):
    """Return, for each of `TOPS`, the share of the questions whose session is among that many results."""
    pairs = list(zip(questions, found, strict=True))
    return [fmean(right in ids[:top] for (_, right, _), ids in pairs) for top in TOPS]


def with_a_slip(question, chance):
    """The question, with a letter of its longest word left out, doubled, or swapped with the next."""
    word = max(re.findall("[a-z]+", question), key=len)
    at = chance.randrange(max(len(word) - 1, 1))
    start, letter, rest = word[:at], word[at], word[at + 1 :]
    slips = [start + rest, start + letter * 2 + rest, start + rest[:1] + letter + rest[1:]]
    return question.replace(word, chance.choice(slips), 1)


def sets(bench):
    yield "questions, half of them used for tuning", [build("questions.txt")]
    yield "held-out questions about work", [build("questions_at_work.txt")]
    if (path := bench.cache / "locomo10.zip").exists():
        yield "held-out questions of LoCoMo", list(locomo.build(path))[locomo.TUNING :]


def measure(bench):
    chance = random.Random(0)
    for (name, stores), has_slips in product(sets(bench), (False, True)):
        asked, by_session, by_message, own = [], [], [], []
        for number, (sessions, questions) in enumerate(stores):
            if has_slips:
                questions = [(with_a_slip(question, chance), *rest) for question, *rest in questions]
            asked += questions
            by_session += plain(sessions, questions, whole=True)
            by_message += plain(sessions, questions, whole=False)
            own += asyncio.run(ours(bench.scratch / f"{name} {number}", sessions, questions))
        theirs = list(map(max, recalls(asked, by_session), recalls(asked, by_message)))
        mine = recalls(asked, own)
        title = "the same, mistyped" if has_slips else f"{len(asked)} {name}"
        figures = (", ".join(f"{share:.0%}" for share in shares) for shares in (theirs, mine))
        yield Row(title, "plain FTS5", *figures, "", "more in each", all(map(operator.gt, mine, theirs)))
