"""Turns a second at 1, 2 and 4 workers with fixed slots on a slow model, what a turn costs, and a takeover's time.

It needs the extra `cluster`, Postgres and the `temporal` command here, and Linux for the CPU times.
"""

import asyncio
import os
import signal
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

import click

from hermes import Session, TurnEnded
from hermes.testing import ScriptedEndpoint, TemporaryHome, call
from tests import servers
from tests.benchmarks.table import Row
from tests.helpers import eventually
from tests.soak.cluster import hand_over, workers_of

SLOTS = 4
MODEL_SECONDS = 1
ROUNDS = 4
TAKEOVER_SECONDS = 15


def slow_step(body):
    time.sleep(MODEL_SECONDS)
    return "Done." if body["messages"][-1]["role"] == "tool" else call("read_file", path="notes.txt")


def cpu_of(pids):
    """Seconds, of these processes and of their children, living or not."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(path.parent.name) in pids or int(fields[1]) in pids:
            total += sum(map(int, fields[11:15]))
    return total / os.sysconf("SC_CLK_TCK")


async def turn(session):
    await session.post("Read the notes.")
    await hand_over(session)
    async with aclosing(session.store.follow(session.id)) as events:
        async for event in events:
            if isinstance(ending := getattr(event, "entry", None), TurnEnded):
                assert ending.answer == "Done.", ending
                return


async def load(home, count, groups):
    async with home.profile() as profile:
        sessions = [await Session.open(profile, workspace=home.workspace) for _ in range(count * SLOTS * (ROUNDS + 1))]
        await asyncio.gather(*map(turn, sessions[: count * SLOTS]))  # each worker's first turn loads code
        timed, began, before = sessions[count * SLOTS :], time.perf_counter(), [*map(cpu_of, groups)]
        await asyncio.gather(*map(turn, timed))
        rate = len(timed) / (time.perf_counter() - began)
        return rate, [(cpu_of(pids) - was) * 1000 / len(timed) for pids, was in zip(groups, before, strict=True)]


async def takeover(home, endpoint, workers, number):
    async with home.profile() as profile:
        session, asked = await Session.open(profile, workspace=home.workspace), len(endpoint.requests)
        running = asyncio.create_task(turn(session))
        await eventually(lambda: len(endpoint.requests) > asked, 60)
        [(name,)] = await session.store._db.rows("SELECT holder_name FROM sessions WHERE id = %s", [session.id])
        next(worker for worker in workers if f" {worker.pid} " in name).send_signal(number)
        began = time.perf_counter()
        await eventually(lambda: len(endpoint.requests) > asked + 1, 120)
        took = time.perf_counter() - began
        await running
        return took


def measure(bench):
    if not servers.POSTGRES or not servers.TEMPORAL:
        raise click.ClickException("Install Postgres, and put the `temporal` command on PATH.")
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.Postgres(durable=True) as postgres,
        servers.Temporal() as temporal,
        ScriptedEndpoint(default=slow_step) as endpoint,
    ):
        home = TemporaryHome(Path(folder))
        (home.workspace / "notes.txt").write_text("A line.\n")
        for count in (1, 2, 4):
            cluster = {"temporal": temporal.address, "queue": f"of{count}", "slots": SLOTS}
            home.configure(model=endpoint.config, database={"url": postgres.url}, cluster=cluster)
            with workers_of(home, count) as workers:
                groups = [{worker.pid for worker in workers}, {postgres.pid}, {temporal.pid}]
                rate, costs = asyncio.run(load(home, count, groups))
                most = f"at most {count * SLOTS / (2 * MODEL_SECONDS):g}"
                yield Row(f"turns a second, with {count} of 4 workers", "", "", f"{rate:.2f}", "", most, None)
                if count < 4:
                    continue
                for name, cost in zip(("the workers", "Postgres", "Temporal"), costs, strict=True):
                    yield Row(f"CPU time for a turn, in {name}", "", "", f"{cost:.0f} ms", "", "", None)
                for name, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
                    took = asyncio.run(takeover(home, endpoint, workers, number))
                    title = f"taking over from a {name} worker"
                    target = f"under {TAKEOVER_SECONDS} s"
                    yield Row(title, "", "", f"{took:.1f} s", "", target, took < TAKEOVER_SECONDS)
