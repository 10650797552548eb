"""What the original's sessions cost: nothing at a plain start, and one import when they are needed."""

from types import SimpleNamespace

from tests.benchmarks.measures.start import ping
from tests.benchmarks.table import Row, ratio
from tests.plugins.admin.from_original.originals import OriginalDatabase

SESSIONS, TURNS = 2000, 10


def measure(bench):
    switched, plain = bench.ours(), bench.ours()
    original = OriginalDatabase(SimpleNamespace(path=switched.home, workspace=switched.workspace))
    original.db.execute("BEGIN")
    for number in range(SESSIONS):
        said = [f"Bed {number} row {row} has kohlrabi, leeks and beans. " * 10 for row in range(2 * TURNS)]
        original.session(f"s{number}", *said, title=f"Bed {number}")
    original.db.execute("CREATE INDEX by_session ON messages (session_id, active, timestamp)")
    original.db.execute("COMMIT")
    original.db.close()
    (with_them, *_), (without, *_) = bench.medians(ping, switched, plain)
    name, figures = f"CPU time of a start beside {SESSIONS:,} of the original's sessions", (without, with_them)
    shown = *(f"{figure:.0f} ms" for figure in figures), ratio(with_them, without)
    yield Row(name, "an empty home", *shown, "within 10%", with_them <= without * 1.1)
    for name, arguments, script, seconds in (
        ("first resume by title", ("-c", "Bed 7", "-z", "ping"), ["pong"], 2),
        ("first list", ("sessions", "list"), [], 2),
        (f"first search, which imports {SESSIONS * TURNS * 2:,} messages", ("sessions", "search", "leeks"), [], 60),
    ):
        took = switched.run(*arguments, script=script).cpu * 1000
        shown = f"{without:.0f} ms", f"{took:,.0f} ms", ratio(took, without)
        yield Row(f"CPU time of the {name}", "a plain start", *shown, f"under {seconds} s", took < seconds * 1000)
