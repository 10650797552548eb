"""Start-up, memory and time per step, beside all four rivals."""

from tests.benchmarks.measures.start import ping
from tests.benchmarks.reading import per_step
from tests.benchmarks.table import compare

FIGURES = ("CPU time of a start", "ms"), ("peak memory", "MB"), ("CPU per step", "ms"), ("elapsed per step", "ms")
TIMES_LESS_THAN_THE_ORIGINAL = 8, 2, 20, 20


def sample(contender):
    return *ping(contender)[:2], *per_step(contender)


def measure(bench):
    rivals = bench.original(), bench.fork(), bench.agents_sdk(), bench.pi()
    ours, *theirs = bench.medians(sample, bench.ours(), *rivals)
    for at, (name, unit) in enumerate(FIGURES):
        for rival, figures in zip(rivals, theirs, strict=True):
            times_less = TIMES_LESS_THAN_THE_ORIGINAL[at] if rival is rivals[0] else 1
            yield compare(name, unit, rival.name, figures[at], ours[at], times_less=times_less)
