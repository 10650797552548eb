"""The time that the sandbox adds to a command, with each engine."""

import statistics
import time
from itertools import pairwise

import click

from hermes.testing import call
from tests.benchmarks.table import Row

COMMANDS = 40
MOST_ADDED_MS = 15
ENGINES = ("bubblewrap", "landlock")


def contender_with(bench, **sandbox):
    contender = bench.ours()
    contender.configure(sandbox=sandbox)
    return contender


def per_command(contender):
    """Return the median milliseconds from one request to the next. The first command also sets the sandbox up."""
    times = []

    def step(_body):
        times.append(time.perf_counter())
        return call("terminal", command=f"echo {len(times)}")

    run = contender.run("-z", "Count.", script=[*[step] * COMMANDS, "Done."])
    result = run.requests[-1]["messages"][-1]["content"]
    if result != f"Output:\n{COMMANDS}":
        raise click.ClickException(f"The command did not run: {result}")
    return [1000 * statistics.median(after - before for before, after in pairwise(times[1:]))]


def measure(bench):
    contenders = [contender_with(bench, enabled=False), *(contender_with(bench, engine=name) for name in ENGINES)]
    [bare], *confined = bench.medians(per_command, *contenders)
    for name, [took] in zip(ENGINES, confined, strict=True):
        added = took - bare
        figures = f"{bare:.1f} ms", f"{took:.1f} ms", f"{added:+.1f} ms"
        yield Row(f"a command in {name}", "no sandbox", *figures, f"+{MOST_ADDED_MS} ms", added <= MOST_ADDED_MS)
