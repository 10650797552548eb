"""How long a thousand agents of the library hold up the event loop of the app that they run in."""

import json
import subprocess
import sys

from tests.benchmarks.installs import CHECKOUT
from tests.benchmarks.table import Row

AGENTS, MAX_SECONDS = 1000, 0.2


def measure(bench):
    command = [sys.executable, "-m", "tests.soak.agents", str(AGENTS)]
    figures = json.loads(subprocess.check_output(command, cwd=CHECKOUT, timeout=600))
    for name, seconds in (
        (f"longest pause of the event loop, with {AGENTS:,} library agents", figures["longest pause"]),
        ("the same, less Python's garbage collections", figures["longest pause, less collections"]),
    ):
        yield Row(name, "", "", f"{seconds:.2f} s", "", f"{MAX_SECONDS} s or less", seconds <= MAX_SECONDS)
