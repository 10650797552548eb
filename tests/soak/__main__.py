"""`kill -9` across turns, config writes, updates and installs: `python -m tests.soak [KILLS]`, 1,000 unless given.

Only a kill that ended a live process counts. The first broken promise ends the run with its assertion.
"""

import sys
import tempfile
import time

from tests.soak import installs, kills, settings, updates

PARTS = [
    ("turns, by the last entry in the log", kills, 0.55),
    ("writes of config.yaml and .env", settings, 0.3),
    ("updates of a distribution", updates, 0.09),
    ("installs of a plugin", installs, 0.06),
]

wanted, total = int(sys.argv[1]) if sys.argv[1:] else 1000, 0
for title, part, share in PARTS:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        landed = part.run(scratch, max(1, round(wanted * share)))
    total += landed.total()
    print(f"{landed.total()} kills in {title} ({time.monotonic() - began:.0f} s)")
    print("".join(f"{count:7}  {place}\n" for place, count in sorted(landed.items())), flush=True)
print(f"In {total} kills no finished step was lost, no side effect repeated, and no file was left half changed.")
