"""What it costs to have a call's start on the disk before the call runs, beside a bare sync of that disk."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from hermes import CallStarted, Opened, Record, Setup
from hermes_builtins.stores.sqlite.store import SqliteStore
from tests.benchmarks.table import Row, ratio

ROUNDS = 300


async def medians(folder):
    store = SqliteStore(folder / "state.db")
    await store.create("s", [Record(1, 0, Opened(Setup(), "/", "cli"))])
    epoch, seq, times = await store.claim("s"), 1, {"repeatable": [], "durable": [], "sync": []}
    with (folder / "bare").open("ab", buffering=0) as bare:
        for _ in range(ROUNDS):
            for kind, taken in times.items():
                began = time.perf_counter()
                if kind == "sync":
                    bare.write(bytes(4096))
                    os.fsync(bare.fileno())
                else:
                    seq += 1
                    await store.append("s", epoch, [Record(seq, 0, CallStarted("c", "t", {}, "", kind != "durable"))])
                taken.append(1000 * (time.perf_counter() - began))
    await store.aclose()
    return [statistics.median(taken) for taken in times.values()]


def measure(bench):
    repeatable, durable, sync = asyncio.run(medians(Path(tempfile.mkdtemp(dir=bench.scratch))))
    for title, other, took in (
        ("logging a call's start, synced to the disk", "a read's start", repeatable),
        ("the same", "a bare `fsync`", sync),
    ):
        yield Row(title, other, f"{took:.2f} ms", f"{durable:.2f} ms", ratio(durable, took), "", None)
