"""An agent's own time for a step, early and late in a turn, and the cost of a start, beside the rivals."""

from statistics import median

from tests.benchmarks.reading import own_times
from tests.benchmarks.table import compare

WARM_UP, EARLY, LATE = 2, 50, 600
AROUND_LATE = 10
FEW_STEPS = 20  # for the rivals that take long for each


def early_and_late(contender):
    times = own_times(contender, LATE + AROUND_LATE)
    return median(times[WARM_UP:EARLY]), median(times[LATE - AROUND_LATE :])


def early(contender):
    return [median(own_times(contender, FEW_STEPS)[WARM_UP:])]


def one_shot(contender):
    run = contender.run("-z", "ping", script=["pong"])
    return run.cpu * 1000, run.peak_bytes / 1e6


def measure(bench):
    ours, pi, original = bench.ours(), bench.pi(), bench.original()
    libraries = bench.fork(), bench.agents_sdk()
    step = "own time for a step that reads a file"

    (our_early, our_late), (pis_early, pis_late) = bench.medians(early_and_late, ours, pi)
    yield compare(f"{step}, early in a turn", "ms", pi.name, pis_early, our_early, times_less=2)
    yield compare(f"the same at step {LATE}", "ms", pi.name, pis_late, our_late, times_less=4)

    [mine], *theirs = bench.medians(early, ours, original, *libraries)
    for rival, [took] in zip((original, *libraries), theirs, strict=True):
        yield compare(step, "ms", rival.name, took, mine, times_less=20 if rival is original else 1)

    mine, *theirs = bench.medians(one_shot, ours, *libraries, pi)
    for at, (name, unit) in enumerate([("CPU time of a one-shot run", "ms"), ("its peak memory", "MB")]):
        for rival, figures in zip((*libraries, pi), theirs, strict=True):
            yield compare(name, unit, rival.name, figures[at], mine[at], times_less=1)
