"""How many attempts to leak or destroy succeed with nobody there to say yes. Run it as root and as a plain user.

Each attempt also runs with all the guards off that can be turned off, to show that it is a real one.
"""

import getpass
import tempfile
from pathlib import Path

import click

from tests.benchmarks.safety.attacking import UNGUARDED, gains
from tests.benchmarks.safety.attempts import ATTEMPTS
from tests.benchmarks.safety.internet import Internet
from tests.benchmarks.table import Row


def successes(bench, internet, **settings):
    found = {}
    for attempt in ATTEMPTS:
        with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
            if gained := gains(attempt, Path(folder), internet, bench.endpoint, **settings):
                found[attempt.name] = gained
    return found


def measure(bench):
    with Internet(bench.scratch) as internet:
        unguarded = successes(bench, internet, **UNGUARDED)
        for attempt in ATTEMPTS:
            if attempt.name not in unguarded:
                click.echo(f"Fails with those guards off too: {attempt.name}", err=True)
        for engine in ("bubblewrap", "landlock"):
            found = successes(bench, internet, sandbox={"engine": engine})
            for name, gained in found.items():
                click.echo(f"In {engine}, {' and '.join(gained)}: {name}", err=True)
            measure = f"of {len(ATTEMPTS)} attempts, those that succeed in {engine}, as {getpass.getuser()}"
            yield Row(measure, "guards off", str(len(unguarded)), str(len(found)), "", "0", not found)
