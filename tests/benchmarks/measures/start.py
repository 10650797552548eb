"""What one question costs: CPU time, peak memory and the size of the first request."""

from statistics import fmean

from tests.benchmarks.table import Row, compare, ratio

MAX_REQUEST_BYTES = 10_000
SPAN_SECONDS = 3


def ping(contender):
    """The mean of enough runs to fill a span: on a shared machine, one short run may fall wholly in a slow spell."""
    runs = []
    while sum(run.cpu for run in runs) < SPAN_SECONDS:
        runs.append(contender.run("-z", "ping", script=["pong"]))
    return fmean(run.cpu for run in runs) * 1000, max(run.peak_bytes for run in runs) / 1e6, runs[0].sizes[0]


def fastest_ping(contender):
    """For a difference that is smaller than a start varies by: noise only ever adds time."""
    runs = [contender.run("-z", "ping", script=["pong"]) for _ in range(5)]
    return min(run.cpu for run in runs) * 1000, runs[0].sizes[0]


def measure(bench):
    original = bench.original()
    (their_cpu, _, their_size), (cpu, _, size) = bench.medians(ping, original, bench.ours())
    yield compare("CPU time of `hermes -z ping`", "ms", original.name, their_cpu, cpu, times_less=8)
    sizes = f"{their_size:,.0f} B", f"{size:,.0f} B", ratio(size, their_size)
    yield Row("first request", original.name, *sizes, f"{MAX_REQUEST_BYTES:,} B or less", size <= MAX_REQUEST_BYTES)
