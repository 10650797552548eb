"""What five MCP servers add to a start, and to the first request."""

import json
from pathlib import Path

from tests.benchmarks.measures.start import MAX_REQUEST_BYTES, fastest_ping
from tests.benchmarks.table import Row, ratio

SERVER = Path(__file__).parents[2] / "plugins/tools/mcp/small_server.py"
MAX_GROWTH_MS = 20


def with_servers(bench, count, **env):
    contender, entry = bench.ours(), {"command": "python3", "args": [str(SERVER)], "env": env}
    (contender.home / "mcp.json").write_text(json.dumps({"mcpServers": {f"s{n}": entry for n in range(count)}}))
    return contender


def measure(bench):
    none, five = bench.ours(), with_servers(bench, 5, TOOLS=",".join(f"tool_{n}" for n in range(15)))
    for number in range(5):  # on a busy machine, a start does not wait until they have listed their tools
        five.run("mcp", "test", f"s{number}", script=[])
    assert len(list(five.home.glob("cache/mcp/*.json"))) == 5, "not every server's tools were kept"
    (before, small), (after, size) = bench.medians(fastest_ping, none, five)
    times, met = (f"{before:,.1f} ms", f"{after:,.1f} ms", ratio(after, before)), after - before < MAX_GROWTH_MS
    yield Row("CPU time of a start with 5 MCP servers", "no server", *times, f"under {MAX_GROWTH_MS} ms more", met)
    sizes = f"{small:,.0f} B", f"{size:,.0f} B", ratio(size, small)
    yield Row("its first request", "no server", *sizes, f"{MAX_REQUEST_BYTES:,} B or less", size <= MAX_REQUEST_BYTES)
