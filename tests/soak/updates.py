"""`kill -9` at random points of distribution updates. Full size: `python -m tests.soak.updates 60`.

After each, one command starts in the profile; then every shipped file must be of one version.
"""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from hermes.testing import TemporaryHome
from tests.helpers import lay_out

FILES = 100


def ship(folder, version):
    files = {f"skills/s{number}/notes.md": f"{version} {number}" for number in range(FILES)}
    lay_out(folder, files | {"distribution.yaml": f"name: bot\nversion: {version}\n", "SOUL.md": f"{version} soul"})


def run(folder, kills, seed=1):
    home, chance, landed = TemporaryHome(Path(folder)), random.Random(seed), Counter()
    source, bot, installed = home.workspace / "agent", home.path / "profiles/bot", "1"
    ship(source, 1)
    assert home.run("profile", "install", str(source), "-y").returncode == 0
    lay_out(bot, {"skills/mine/SKILL.md": "mine"})
    journal, version = bot / ".distribution/journal.json", installed
    while landed.total() < kills:
        ship(source, version := str(int(version) + 1))
        with home.start("profile", "update", "bot", "-y") as process:
            process.stdout.readline()  # it has fetched, and is about to write
            early = chance.random() < 0.4
            while not early and not journal.exists() and process.poll() is None:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
        stage = "while files were replaced" if journal.exists() else ""
        assert home.run("-p", "bot", "config", "path").returncode == 0
        found = {path.read_text().split()[0] for path in (bot / "SOUL.md", *bot.glob("skills/s*/notes.md"))}
        assert found in ({installed}, {version}) and (bot / "skills/mine/SKILL.md").read_text() == "mine", found
        if process.returncode == -9:
            landed[stage or ("after the end" if found == {version} else "before the journal")] += 1
        [installed] = found
        assert json.loads(home.run("profile", "info", "bot", "--json").stdout)["version"] == installed
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(run(scratch, int(sys.argv[1]))), "Each left the old state or the new.")
