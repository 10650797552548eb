"""The same small program on our library and on the OpenAI Agents SDK."""

from tests.benchmarks.reading import per_step
from tests.benchmarks.table import compare


def sample(contender):
    first = contender.run("-z", "ping", script=["pong"])
    return first.elapsed * 1000, first.peak_bytes / 1e6, per_step(contender)[0]


def measure(bench):
    sdk = bench.agents_sdk()
    names = (("library: time to a first answer", "ms"), ("library: peak memory", "MB"), ("library: CPU per step", "ms"))
    for (name, unit), ours, theirs in zip(names, *bench.medians(sample, bench.library(), sdk), strict=True):
        yield compare(name, unit, sdk.name, theirs, ours, times_less=1)
