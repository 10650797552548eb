"""What a thousand skills add to a start, and to the first request."""

import random

from tests.benchmarks.measures.start import MAX_REQUEST_BYTES, fastest_ping
from tests.benchmarks.table import Row, ratio

COUNT, MAX_GROWTH_MS = 1000, 30
WORDS = "check build report deploy invoice garden server backup draft review mail chart plan notes team data"


def write_skills(agent, count):
    chance = random.Random(0)
    for number in range(count):
        (folder := agent.home / f"skills/group-{number % 20}/skill-{number}").mkdir(parents=True)
        description = " ".join(chance.choices(WORDS.split(), k=20))
        (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\nSteps.\n")
    agent.run("-z", "ping", script=["pong"])


def measure(bench):
    few, many = bench.ours(), bench.ours()
    write_skills(many, COUNT)
    (before, small), (after, size) = bench.medians(fastest_ping, few, many)
    times = f"{before:,.1f} ms", f"{after:,.1f} ms", ratio(after, before)
    rival, met = "the bundled skills alone", after - before < MAX_GROWTH_MS
    yield Row(f"CPU time of a start with {COUNT:,} skills", rival, *times, f"under {MAX_GROWTH_MS} ms more", met)
    sizes = f"{small:,.0f} B", f"{size:,.0f} B", ratio(size, small)
    yield Row("its first request", rival, *sizes, f"{MAX_REQUEST_BYTES:,} B or less", size <= MAX_REQUEST_BYTES)
