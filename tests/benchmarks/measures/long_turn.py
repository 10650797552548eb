"""The tokens of a turn of 200 steps, with old results dropped by rule and with summaries alone.

A scripted model reads, searches and edits a copy of the kernel's source with the real tools. Tokens are estimated, as
compaction does it. What is uncached is all of a request after the start that it shares with the one before, and all of
a request for a summary. Each summary is 600 words.
"""

import json
import random
import shutil
import tempfile
from itertools import takewhile
from pathlib import Path

import hermes
from hermes import Compacted, Session
from hermes.testing import ScriptedModel, TemporaryHome, call
from hermes_builtins.context.compaction.token_counter import estimate, size_of
from tests.benchmarks.table import Row

STEPS = 200
WINDOWS = (32_000, 64_000, 200_000)


def work(folder):
    chance = random.Random(0)
    names = sorted(path.name for path in folder.glob("*.py"))
    for step in range(STEPS):
        name = chance.choice(names)
        word = chance.choice(["session", "secrets", "raise", "async def", "profile", "yield"])
        choices = [
            call("read_file", path=name, limit=200),
            call("search_files", pattern=word, path=name),
            call("terminal", command=f"grep -n '{word}' *.py | head -40"),
            call("write_file", path=f"notes/{step}.md", content=f"What {name} does with {word}.\n" * 10),
        ]
        yield [f"Step {step}: I will look at {word} in {name}.", *chance.choices(choices, weights=[4, 2, 2, 2])]


class Meter:
    def __init__(self, steps):
        self.steps = steps
        self.sent = self.uncached = self.summaries = self.changes = 0
        self.last = []

    def answer(self, request):
        tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
        parts = [(text, estimate(text)) for text in (tools, request.prompt)]
        parts += [(message, size_of(message)) for message in request.messages]
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(parts, self.last, strict=False))
        total = sum(size for _, size in parts)
        self.sent += total
        self.uncached += total - sum(size for (_, size), _ in shared)
        if request.task:
            self.summaries += 1
            return "word " * 600
        self.last = parts
        return next(self.steps, "Done.")


def metered(window, drops):
    with tempfile.TemporaryDirectory() as folder:
        home = TemporaryHome(Path(folder))
        home.configure(compression={"drop_old_results": drops}, agent={"max_turns": 2 * STEPS})
        for path in Path(hermes.__file__).parent.glob("*.py"):
            shutil.copy(path, home.workspace)
        meter = Meter(work(home.workspace))
        profile = home.profile(scripted=ScriptedModel(*[meter.answer] * 2 * STEPS, window=window))

        async def turn():
            async with await Session.open(profile, workspace=home.workspace) as session:
                assert (await session.send("Study this code, and keep notes.")).answer == "Done."
                meter.changes = len(list(session.history.entries(Compacted)))

        profile.run(turn())
    return meter


def measure(bench):
    for window in WINDOWS:
        without, ours = metered(window, drops=False), metered(window, drops=True)
        for title, theirs, mine in (
            (f"tokens sent in a window of {window:,}", without.sent, ours.sent),
            ("those uncached", without.uncached, ours.uncached),
        ):
            figures = f"{theirs:,}", f"{mine:,}", f"{mine / theirs - 1:+.0%}"
            yield Row(title, "summaries alone", *figures, "less", mine < theirs)
        counts = (f"{meter.summaries}; {meter.changes}" for meter in (without, ours))
        yield Row("summaries; breaks of the cache", "summaries alone", *counts, "", "", None)
