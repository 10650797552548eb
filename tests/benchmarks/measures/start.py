"""What one question costs: CPU time, peak memory and the size of the first request."""

from statistics import fmean

from tests.benchmarks.table import Row, compare, ratio

MAX_REQUEST_BYTES = 10_000
MAX_MEGABYTES = 40
SPAN_SECONDS = 2


def ping(contender):
    """The mean of enough runs to fill a span: on a shared machine, one short run may fall wholly in a slow spell."""
    runs = []
    while sum(run.cpu for run in runs) < SPAN_SECONDS:
        runs.append(contender.run("-z", "ping", script=["pong"]))
    return fmean(run.cpu for run in runs) * 1000, max(run.peak_bytes for run in runs) / 1e6, runs[0].sizes[0]


def fastest_ping(contender):
    """For a difference that is smaller than a start varies by: noise only ever adds time."""
    runs = [contender.run("-z", "ping", script=["pong"]) for _ in range(3)]
    return min(run.cpu for run in runs) * 1000, runs[0].sizes[0]


def measure(bench):
    original = bench.original()
    (their_cpu, their_peak, their_size), (cpu, peak, size) = bench.medians(ping, original, bench.ours())
    yield compare("CPU time of a one-shot run", "ms", original.name, their_cpu, cpu, times_less=15)
    peaks = f"{their_peak:.1f} MB", f"{peak:.1f} MB", ratio(peak, their_peak)
    yield Row("its peak memory", original.name, *peaks, f"under {MAX_MEGABYTES} MB", peak < MAX_MEGABYTES)
    sizes = f"{their_size:,.0f} B", f"{size:,.0f} B", ratio(size, their_size)
    yield Row("its first request", original.name, *sizes, f"{MAX_REQUEST_BYTES:,} B or less", size <= MAX_REQUEST_BYTES)
