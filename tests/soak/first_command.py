"""The README's first command, on a fresh home and the model that a new user gets: `python -m tests.soak.first_command`.

This environment stands in for the one that the command installs. Once the model is downloaded, the run goes on with
loopback as its only network.
"""

import json
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hermes.testing import TemporaryHome
from tests.providers.embedded.models import REAL_CACHE, real_model, without_network

README = Path(__file__).parents[2] / "README.md"


def run(folder):
    [line] = re.findall(r"<!-- run -->\n```sh\n(.*)\n", README.read_text())
    installing, _, running = line.rpartition(" && ")
    program, *arguments = shlex.split(running)
    assert "[embedded]" in installing and program == ".venv/bin/hermes"
    command = without_network(Path(sys.executable).with_name("hermes"), *arguments)
    real_model("")  # the default, or the fallback where the hub refuses it
    home = TemporaryHome(Path(folder))
    environ = home.environ | {"HF_HOME": REAL_CACHE}

    started = time.monotonic()
    done = subprocess.run(
        command, cwd=home.workspace, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    seconds = time.monotonic() - started

    system = platform.system()
    assert done.returncode == 0 and system in done.stdout, done
    # A model could guess that word, so the log must show that a command printed it.
    exported = json.loads(home.run("sessions", "export", "-").stdout)
    assert any(message["role"] == "tool" and system in message["content"] for message in exported["messages"])
    return f"In {seconds:.0f} s: {done.stdout.strip()}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(run(scratch))
