"""The contenders, and running them under the meter."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from tests.benchmarks.installs import CHECKOUT, GUESTS, install, install_npm

ORIGINAL = "hermes-agent==0.19.0"
AGENTS_SDK = "openai-agents==0.28.0"
FORK = "async-hermes-agent==0.20.4.1"
PI = "@mariozechner/pi-coding-agent@0.73.1"
RUN_SECONDS = 240
# All else is at its default. These keep the original off the network and from side requests, which only helps it.
SETTINGS = {
    "agent": {"max_turns": 1000, "environment_probe": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
}


class Run(NamedTuple):
    """Times are in seconds. `elapsed` leaves out the time that the endpoint worked."""

    cpu: float
    elapsed: float
    peak_bytes: float
    requests: list
    sizes: list


class Contender:
    """A program with a home and a workspace of its own, which has run once: no figure includes a first start."""

    reading_tool = "read_file"

    def __init__(self, bench, name, *command):
        self.name, self.command, self.endpoint = name, command, bench.endpoint
        self.folder = Path(tempfile.mkdtemp(dir=bench.scratch))
        self.home, self.workspace = self.folder / ".hermes", self.folder / "workspace"
        self.home.mkdir()
        self.workspace.mkdir()
        self.configure()
        self.run("-z", "ping", script=["pong"])

    def configure(self, **settings):
        config = {"model": self.endpoint.config | {"api_key": "unused"}, **SETTINGS, **settings}
        (self.home / "config.yaml").write_text(json.dumps(config, indent=2))

    def run(self, *arguments, script):
        """Run to the end of `script`, whose last step is the answer. Any other outcome stops the benchmark."""
        endpoint, report = self.endpoint, self.folder / "meter.txt"
        endpoint.steps, endpoint.requests, endpoint.sizes = list(script), [], []
        environ = {"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": str(self.folder), "HERMES_HOME": str(self.home)}
        environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        command = [sys.executable, "-I", "-S", GUESTS / "meter.py", report, *self.command, *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.workspace, env=environ, text=True, process_group=0, **pipes) as process:
            before = time.process_time()
            try:
                stdout, stderr = process.communicate(timeout=RUN_SECONDS)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
            serving = time.process_time() - before
        if process.returncode or (script and script[-1] not in stdout) or len(endpoint.requests) != len(script):
            raise click.ClickException(
                f"{self.name} did not follow the script: exit {process.returncode}, "
                f"{len(endpoint.requests)} requests for {len(script)} steps.\n{stdout}{stderr}"
            )
        cpu, elapsed, peak = map(float, report.read_text().split())
        return Run(cpu, elapsed - serving, peak, endpoint.requests, endpoint.sizes)


class Pi(Contender):
    reading_tool = "read"

    def configure(self):
        models = [{"id": "scripted", "contextWindow": self.endpoint.config["context_length"]}]
        provider = {"baseUrl": self.endpoint.url, "api": "openai-completions", "apiKey": "unused", "models": models}
        (folder := self.folder / ".pi/agent").mkdir(parents=True)
        (folder / "models.json").write_text(json.dumps({"providers": {"local": provider}}))

    def run(self, _, prompt, script):
        return super().run("--offline", "--model", "local/scripted", "--print", prompt, script=script)


class Bench:
    """`ours()`, `original()` and the like each give a contender with a new home."""

    def __init__(self, endpoint, scratch, cache, rounds):
        self.endpoint, self.scratch, self.cache, self.rounds = endpoint, scratch, cache, rounds

    def ours(self):
        return Contender(self, "Hermes Kernel", install(self.cache, CHECKOUT) / "hermes")

    def library(self):
        return Contender(self, "hermes_sdk", install(self.cache, CHECKOUT) / "python", GUESTS / "library_agent.py")

    def original(self):
        return Contender(self, "the original", install(self.cache, ORIGINAL) / "hermes")

    def agents_sdk(self):
        python = install(self.cache, AGENTS_SDK) / "python"
        return Contender(self, "OpenAI Agents SDK", python, GUESTS / "sdk_agent.py", self.endpoint.url)

    def fork(self):
        python = install(self.cache, FORK) / "python"
        return Contender(self, "async-hermes-agent", python, GUESTS / "fork_agent.py", self.endpoint.url)

    def pi(self):
        program = install_npm(self.cache, PI) / "pi"
        return Pi(self, "pi", shutil.which("node"), "--require", GUESTS / "loopback_only.cjs", program)

    def medians(self, sample, *contenders):
        """For each contender, the median of each number that `sample(contender)` returns.

        They take turns in every round, so a machine that gets busier slows all alike.
        """
        rounds = [[sample(contender) for contender in contenders] for _ in range(self.rounds)]
        return [[*map(statistics.median, zip(*samples, strict=True))] for samples in zip(*rounds, strict=True)]
