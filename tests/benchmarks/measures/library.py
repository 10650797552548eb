"""The same small program on our library and on the OpenAI Agents SDK."""

from statistics import median

from tests.benchmarks.reading import own_times
from tests.benchmarks.table import compare

WARM_UP, STEPS = 2, 50
FIGURES = ("the library's first answer", "ms"), ("its peak memory", "MB"), ("its own time for a step", "ms")


def sample(contender):
    first = contender.run("-z", "ping", script=["pong"])
    return first.elapsed * 1000, first.peak_bytes / 1e6, median(own_times(contender, STEPS)[WARM_UP:])


def measure(bench):
    sdk = bench.agents_sdk()
    for (name, unit), ours, theirs in zip(FIGURES, *bench.medians(sample, bench.library(), sdk), strict=True):
        yield compare(name, unit, sdk.name, theirs, ours, times_less=1)
