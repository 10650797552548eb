"""`kill -9` at random points of plugin updates. Full size: `python -m tests.soak.installs 60`.

After each, a real turn calls the plugin's tool, which reports its own version and its dependency's.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hermes.testing import ScriptedEndpoint, TemporaryHome, call
from tests.plugins.admin.installer.making import make_wheel, tool_source, use_local_index


def publish(index, version):
    make_wheel(index, "helper", f"{version}.0", f"VERSION = {version}", group="")
    source = tool_source(value=f"[{version}, helper.VERSION]", imports="import helper")
    make_wheel(index, "demo", f"{version}.0", source, [f"helper=={version}.0"])


def run(folder, kills, seed=1):
    home, chance, landed = TemporaryHome(Path(folder)), random.Random(seed), Counter()
    index, installed, version = use_local_index(home, Path(folder)), 1, 1
    publish(index, 1)
    began = time.monotonic()
    assert home.run("plugins", "install", "demo", "-y").returncode == 0
    whole = time.monotonic() - began
    with ScriptedEndpoint() as endpoint:
        home.configure(model=endpoint.config)
        while landed.total() < kills:
            publish(index, version := version + 1)
            sites = {*home.path.glob("plugins/.sites/*")}
            with home.start("plugins", "install", "demo", "-y", process_group=0) as process:
                time.sleep(chance.uniform(0.2, 1.2) * whole)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            endpoint.script(call("greet"), "Done.")
            assert home.run("-z", "go").stderr == ""
            [versions] = endpoint.results
            assert versions in ([installed] * 2, [version] * 2), versions
            building = {*home.path.glob("plugins/.sites/*")} - sites
            stage = "after the switch" if versions[0] == version else "building or trying" if building else "resolving"
            installed = versions[0]
            if process.returncode == -9:
                landed[stage] += 1
            else:
                whole *= 0.9  # it had ended, so aim earlier
    assert home.run("plugins", "install", "demo", "-y").returncode == 0
    assert len([*home.path.glob("plugins/.sites/*")]) <= 2
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(run(scratch, int(sys.argv[1]))), "Each left the old set or the new, whole.")
