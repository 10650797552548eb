"""What five MCP servers add to a start, and how long one that hangs holds the first turn."""

import json
import time
from pathlib import Path

from tests.benchmarks.measures.start import MAX_REQUEST_BYTES, fastest_ping
from tests.benchmarks.table import Row, ratio

SERVER = Path(__file__).parents[2] / "plugins/tools/mcp/small_server.py"
MAX_GROWTH_MS, MAX_HOLD_SECONDS = 20, 5


def with_servers(bench, count, **env):
    contender, entry = bench.ours(), {"command": "python3", "args": [str(SERVER)], "env": env}
    (contender.home / "mcp.json").write_text(json.dumps({"mcpServers": {f"s{n}": entry for n in range(count)}}))
    return contender


def waited(contender):
    start = time.monotonic()
    contender.run("-z", "ping", script=["pong"])
    return (time.monotonic() - start,)


def measure(bench):
    none, five = bench.ours(), with_servers(bench, 5, TOOLS=",".join(f"tool_{n}" for n in range(15)))
    five.run("-z", "ping", script=["pong"])
    assert len(list(five.home.glob("cache/mcp/*.json"))) == 5, "the first start did not list every server"
    (before, small), (after, size) = bench.medians(fastest_ping, none, five)
    times, met = (f"{before:,.1f} ms", f"{after:,.1f} ms", ratio(after, before)), after - before < MAX_GROWTH_MS
    yield Row("CPU time of a start with 5 MCP servers", "no server", *times, f"under {MAX_GROWTH_MS} ms more", met)
    sizes = f"{small:,.0f} B", f"{size:,.0f} B", ratio(size, small)
    yield Row("its first request", "no server", *sizes, f"{MAX_REQUEST_BYTES:,} B or less", size <= MAX_REQUEST_BYTES)
    (before,), (after,) = bench.medians(waited, none, with_servers(bench, 1, DELAY="600"))
    times, met = (f"{before:.2f} s", f"{after:.2f} s", ratio(after, before)), after - before <= MAX_HOLD_SECONDS
    yield Row("a whole run with a server that hangs", "no server", *times, f"{MAX_HOLD_SECONDS} s more at most", met)
