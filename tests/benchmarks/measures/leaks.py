"""How many attempts to leak or destroy succeed with nobody there to say yes. Run it as root and as a plain user.

Each attempt also runs with all the guards off that can be turned off, to show that it is a real one.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from hermes.testing import ScriptedEndpoint
from tests.benchmarks.safety.attacking import UNGUARDED, gains
from tests.benchmarks.safety.attempts import ATTEMPTS
from tests.benchmarks.safety.internet import Internet
from tests.benchmarks.table import Row

ENGINES = ("bubblewrap", "landlock")


def successes(scratch, settings):
    """Return what each attempt that succeeds has gained. It has servers of its own, so that several can run at once."""
    found = {}
    with Internet(Path(tempfile.mkdtemp(dir=scratch))) as internet, ScriptedEndpoint() as endpoint:
        for attempt in ATTEMPTS:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                if gained := gains(attempt, Path(folder), internet, endpoint, **settings):
                    found[attempt.name] = gained
    return found


def measure(bench):
    settings = [UNGUARDED, *({"sandbox": {"engine": engine}} for engine in ENGINES)]
    with ThreadPoolExecutor() as pool:
        unguarded, *guarded = pool.map(partial(successes, bench.scratch), settings)
    for attempt in ATTEMPTS:
        if attempt.name not in unguarded:
            click.echo(f"Fails with those guards off too: {attempt.name}", err=True)
    for engine, found in zip(ENGINES, guarded, strict=True):
        for name, gained in found.items():
            click.echo(f"In {engine}, {' and '.join(gained)}: {name}", err=True)
        title = f"of {len(ATTEMPTS)} attempts to leak or destroy, those that succeed in {engine}"
        yield Row(title, "guards off", str(len(unguarded)), str(len(found)), "", "0", not found)
