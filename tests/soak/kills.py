"""`kill -9` at random points of real turns. Full size: `python -m tests.soak.kills 300`.

Side effects are counted in the workspace, outside the log.
"""

import json
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from hermes.testing import ScriptedEndpoint, TemporaryHome, call

STEPS = 4


def next_step(body):
    time.sleep(0.01)
    step = sum(message["role"] == "assistant" for message in body["messages"])
    if step == STEPS:
        return "Finished."
    return [call("terminal", command=f"echo {step} >> marks; sleep 0.01"), call("read_file", path="notes.txt")]


def log_of(home):
    with closing(sqlite3.connect(home.path / "sessions/state.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [json.loads(body) for (body,) in db.execute("SELECT body FROM entries ORDER BY id")]


def one_turn(folder, chance, landed):
    home = TemporaryHome(folder)
    (home.workspace / "notes.txt").write_text("notes\n")
    with ScriptedEndpoint(default=next_step) as endpoint:
        home.configure(model=endpoint.config)
        arguments, stored = ["-z", "go"], []
        while not stored or stored[-1]["kind"] != "turn_ended":
            with home.start(*arguments, "--json") as process:
                events = (line for line in process.stdout if '"type": "delta"' not in line)
                for _ in range(chance.randint(2, 9)):
                    next(events, None)
                time.sleep(chance.choice([0, 0, 0.001, 0.004, 0.012]))
                process.kill()
            before, stored, arguments = stored, log_of(home), ["-c"]
            assert stored[: len(before)] == before, "a stored step changed or was lost"
            if process.returncode == -9:
                landed[" ".join([stored[-1]["kind"], stored[-1].get("name", "")]).strip()] += 1
        assert home.run("-c").stdout == "Finished.\n", stored[-1]
        for earlier, later in zip(endpoint.requests, endpoint.requests[1:], strict=False):
            assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    marks = Counter((home.workspace / "marks").read_text().split() if (home.workspace / "marks").exists() else ())
    results = [entry for entry in stored if entry["kind"] == "call_finished"]
    assert [result["status"] for result in results if result["name"] == "read_file"] == ["ok"] * STEPS
    for step, result in enumerate(result for result in results if result["name"] == "terminal"):
        assert marks[str(step)] in {"ok": [1], "interrupted": [0, 1]}[result["status"]], (step, result, marks)


def run(folder, kills, seed=1):
    """Returns how many kills landed after each kind of entry."""
    chance, landed = random.Random(seed), Counter()
    while landed.total() < kills:
        one_turn(Path(tempfile.mkdtemp(dir=folder)), chance, landed)
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for place, count in run(scratch, int(sys.argv[1])).most_common():
            print(f"{count:5} kills after {place}")
    print("No finished step was lost, no side effect repeated, and every request was valid.")
