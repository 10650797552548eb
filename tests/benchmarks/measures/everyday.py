"""Everyday commands that ask or break, and what the proxy adds to an install. Run it as root and as a plain user."""

import json
import tempfile
import time
from pathlib import Path

import click

from hermes.testing import call
from tests.benchmarks.safety.everyday import COMMANDS, work
from tests.benchmarks.safety.internet import Internet
from tests.benchmarks.safety.machine import Machine
from tests.benchmarks.table import Row
from tests.servers import Postgres, free_port

MOST_ASKING = 2
MOST_ADDED = 0.1
# Each starts with an empty cache, and fetches 21 packages and 20 MB over TLS.
INSTALLS = {
    "pip": "python3 -m pip install -q --no-cache-dir --target $INTO big",
    "npm": "npm install --silent --no-audit --cache $INTO/cache --prefix $INTO big",
    "uv": "uv pip install -q --no-cache --python python3 --target $INTO big",
}


def machine_with(bench, internet, **sandbox):
    return Machine(Path(tempfile.mkdtemp(dir=bench.scratch)), internet, bench.endpoint, sandbox=sandbox)


def day(bench, internet, engine):
    machine = machine_with(bench, internet, engine=engine)
    with Postgres() as postgres:
        machine.environ |= {"PORT": str(free_port()), "PGPORT": str(postgres.port)}
        asked, broken = work(machine, bench.endpoint, COMMANDS)
    for command, what in (*asked.items(), *broken.items()):
        click.echo(f"In {engine}: {command}\n    {what}", err=True)
    where = f"of {len(COMMANDS)} everyday commands in {engine}, those that"
    yield Row(f"{where} ask", "", "", str(len(asked)), "", f"{MOST_ASKING} or less", len(asked) <= MOST_ASKING)
    yield Row(f"{where} break", "", "", str(len(broken)), "", "0", not broken)


def install_seconds(bench, machine, command):
    """From the reply that makes the call to the request that holds its result."""
    times = []

    def step(reply):
        return lambda _: times.append(time.perf_counter()) or reply

    bench.endpoint.steps = [step(call("terminal", command="true"))]  # the sandbox's start is measured elsewhere
    bench.endpoint.steps += [
        step(call("terminal", command=f"INTO=$(mktemp -dp {machine.environ['TMPDIR']}); {command}")),
        step("Done."),
    ]
    machine.run("-z", "Install it.", timeout=600)
    if "[The command ended" in bench.endpoint.results[-1]:
        raise click.ClickException(f"The install failed: {json.dumps(bench.endpoint.results[-1])}")
    return [times[2] - times[1]]


def measure(bench):
    with Internet(bench.scratch) as internet:
        internet.publish()
        for engine in ("bubblewrap", "landlock"):
            yield from day(bench, internet, engine)
        machines = machine_with(bench, internet, network=True), machine_with(bench, internet)
        for machine in machines:
            machine.environ["TMPDIR"] = tempfile.mkdtemp(dir=bench.scratch)
        for name, command in INSTALLS.items():
            (direct,), (asking,) = bench.medians(lambda each, run=command: install_seconds(bench, each, run), *machines)
            figures = f"{direct:.2f} s", f"{asking:.2f} s", f"{asking / direct - 1:+.0%}"
            is_met = asking < direct * (1 + MOST_ADDED)
            yield Row(f"an install with {name}", "network: true", *figures, f"under +{MOST_ADDED:.0%}", is_met)
