import importlib
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click

from hermes.testing import ScriptedEndpoint
from tests.benchmarks.bench import Bench
from tests.benchmarks.table import Row, render

# The headings of docs/figures.md, each with the modules of `measures/` that fill its table.
TABLES = {
    "Beside the rivals": ("start", "rivals", "library", "prefix", "chat"),
    "Many at once": ("server", "agents", "batch"),
    "Ten times the size": ("unattended", "pruning", "scale"),
    "What a feature adds": (
        "sandbox",
        "providers",
        "long_work",
        "checkpoints",
        "mcp",
        "skills",
        "durability",
        "dashboard",
    ),
    "Long turns": ("long_turn",),
    "Word search": ("search_quality",),
    "Workers": ("cluster",),
    "Safety": ("leaks", "everyday"),
}
NAMES = [name for names in TABLES.values() for name in names]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hermes-kernel" / "benchmarks"


def run(name, cache, rounds):
    """Return a benchmark's rows. If it fails, the rows that it has given are kept, and a last one says so."""
    rows = []
    began = time.monotonic()
    try:
        with ScriptedEndpoint() as endpoint, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            module = importlib.import_module(f"tests.benchmarks.measures.{name}")
            for row in module.measure(Bench(endpoint, Path(scratch), cache, rounds)):
                rows.append(row)
    except Exception as error:
        traceback.print_exc()
        cause = str(error).partition("\n")[0] or type(error).__name__
        rows.append(Row(f"FAILED: {cause}", "", "", "", "", "", False))
    click.echo(f"{name} took {time.monotonic() - began:.0f} s.", err=True)
    return rows


@click.command()
@click.argument("chosen", nargs=-1, type=click.Choice(NAMES))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Runs behind each median.")
@click.option("--cache", default=CACHE, type=click.Path(path_type=Path), help="Where the contenders are installed.")
def main(chosen, rounds, cache):
    """Run the named benchmarks, or all, and print Markdown. Exits with 1 if one fails or misses a target."""
    click.echo(
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f}, {rounds} rounds."
    )
    is_all_met = True
    for heading, names in TABLES.items():
        results = {name: run(name, cache.absolute(), rounds) for name in names if name in (chosen or NAMES)}
        if results:
            click.echo(f"\n## {heading}\n\n{render(results)}")
        if any(row.met is False for rows in results.values() for row in rows):
            is_all_met = False
    sys.exit(0 if is_all_met else 1)


if __name__ == "__main__":
    main()
