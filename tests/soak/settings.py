"""`kill -9` around writes of config.yaml and .env. Full size: `python -m tests.soak.settings 300`.

A write takes a few milliseconds, so most kills are aimed: they wait for its draft to appear.
"""

import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from hermes.testing import TemporaryHome

# For each file: the key that is set, and its whole text with that key's value left open.
FILES = {
    "config.yaml": ("agent.max_turns", "# mine\nagent:\n  max_turns: {}  # why\nunknown: [kept]\n"),
    ".env": ("SOAK_API_KEY", "# mine\nexport SOAK_API_KEY={}  # why\nOTHER='kept too'\n"),
}


def drafts(home):
    return {name for name in os.listdir(home.path) if name.endswith(".tmp")}


def run(folder, kills, seed=1):
    home, chance, landed = TemporaryHome(Path(folder)), random.Random(seed), Counter()
    held, value = dict.fromkeys(FILES, 1), 1
    for name, (_, text) in FILES.items():
        (home.path / name).write_text(text.format(1))
    while landed.total() < kills:
        name, value, old_drafts = chance.choice([*FILES]), value + 1, drafts(home)
        with home.start("config", "set", FILES[name][0], str(value)) as process:
            if chance.random() < 0.1:
                time.sleep(chance.uniform(0, 0.2))
            else:
                while process.poll() is None and not drafts(home) - old_drafts:
                    time.sleep(0.0001)
                time.sleep(chance.choice([0, 0, 0.0005, 0.002]))
            process.kill()
            confirmed = process.stdout.read()
        if changed := (home.path / name).read_text() == FILES[name][1].format(value):
            held[name] = value
        assert changed or (process.returncode == -9 and not confirmed), "a confirmed write was lost"
        for each, (_, text) in FILES.items():
            assert (home.path / each).read_text() == text.format(held[each])
        if process.returncode == -9:
            stage = (
                "after the rename" if changed else "in the draft" if drafts(home) - old_drafts else "before the draft"
            )
            landed[f"{name}, {stage}"] += 1
    for name, (key, text) in FILES.items():  # no lock or cache of a dead process is in the way
        assert home.run("config", "set", key, "7").returncode == 0
        assert (home.path / name).read_text() == text.format(7)
    assert home.run("config", "get", "agent.max_turns").stdout == "7\n"
    assert not any(draft.stat().st_mode & 0o077 for draft in home.path.glob("..env.*.tmp"))
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(run(scratch, int(sys.argv[1]))), "Each left the old file or the new, whole.")
