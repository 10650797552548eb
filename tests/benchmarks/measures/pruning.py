"""The CPU time of `hermes sessions prune`, for ten times as many sessions. The start of the process is left out."""

import io
import json
import statistics
import tempfile
import time
from pathlib import Path

from hermes.testing import TemporaryHome
from hermes_builtins.sessions.transfer import import_sessions
from tests.benchmarks.table import Row, ratio
from tests.helpers import invoke

FEW, MANY = 1000, 10_000
MOST_TIMES = 12


def seconds_to_prune(count):
    messages = [
        {"role": role, "content": f"What grows in bed {at}?"} for at, role in enumerate(["user", "assistant"] * 2)
    ]
    rows = (json.dumps({"id": f"s{at}", "started_at": 1.6e9 + at, "messages": messages}) for at in range(count))
    with tempfile.TemporaryDirectory() as folder:
        home = TemporaryHome(Path(folder))
        profile = home.profile()
        profile.run(import_sessions(profile, io.BytesIO("\n".join(rows).encode()), "the set"))
        invoke(home, "sessions", "search", "bed")  # so that all are in the index
        began = time.process_time()
        said = invoke(home, "sessions", "prune", "--yes").stdout
        assert f"Deleted {count:,} sessions" in said, said
        return time.process_time() - began


def measure(bench):
    few = statistics.median(seconds_to_prune(FEW) for _ in range(bench.rounds))
    many = seconds_to_prune(MANY)
    figures = f"{few:.2f} s", f"{many:.2f} s", ratio(many, few)
    title = f"pruning {MANY:,} sessions: CPU time"
    yield Row(title, f"{FEW:,}", *figures, f"{MOST_TIMES}x or less", many <= few * MOST_TIMES)
