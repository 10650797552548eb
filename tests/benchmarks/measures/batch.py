"""`python -m batch_runner` on an instant model: ours beside async-hermes-agent's, and our memory as a run grows."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from hermes import Reply, ToolCall
from tests.benchmarks.bench import FORK
from tests.benchmarks.installs import CHECKOUT, GUESTS, install
from tests.benchmarks.table import Row, compare, ratio

BESIDE_THE_FORK = 40
FEW, MANY = 100, 1000
FLAT = 1.1


def step(body):
    """Each prompt writes a file and answers."""
    if body["messages"][-1]["role"] == "tool":
        return Reply("Written.", reasoning="It worked.")
    arguments = json.dumps({"path": f"{os.urandom(4).hex()}.txt", "content": "a line\n"})
    return Reply(calls=(ToolCall("c1", "write_file", arguments),), reasoning="Write it.")


def run(endpoint, scratch, python, count):
    """CPU milliseconds for each prompt, start-up included, and peak MB."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "p.jsonl").write_text("".join(json.dumps({"prompt": f"Task {n}"}) + "\n" for n in range(count)))
    (folder / "home").mkdir()
    config = {"model": endpoint.config, "security": {"allow_lazy_installs": False, "tirith_enabled": False}}
    (folder / "home/config.yaml").write_text(json.dumps(config))
    environ = {"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": str(folder), "HERMES_HOME": str(folder / "home")}
    environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    command = [sys.executable, "-I", "-S", GUESTS / "meter.py", "meter.txt", python, "-m", "batch_runner"]
    command += ["--dataset_file=p.jsonl", "--batch_size=10", "--run_name=r", "--model=scripted", "--num_workers=4"]
    command += [f"--base_url={endpoint.url}", "--api_key=unused", "--distribution=terminal_only"]

    def answer(body):
        endpoint.requests.clear()  # there are thousands
        return step(body)

    endpoint.steps, endpoint.default = [], answer
    done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
    endpoint.default, output = None, folder / "data/r/trajectories.jsonl"
    with output.open() if output.exists() else open(os.devnull) as lines:
        good = sum(row["completed"] and row["tool_stats"]["write_file"]["success"] for row in map(json.loads, lines))
    if good != count:
        raise click.ClickException(f"{python} finished {good} of {count} prompts.\n{done.stderr[-2000:]}")
    cpu, _, peak = map(float, (folder / "meter.txt").read_text().split())
    shutil.rmtree(folder)
    return cpu / count * 1000, peak / 1e6


def measure(bench):
    ours, fork = (install(bench.cache, requirement) / "python" for requirement in (CHECKOUT, FORK))
    cpu, _ = run(bench.endpoint, bench.scratch, ours, BESIDE_THE_FORK)
    their_cpu, _ = run(bench.endpoint, bench.scratch, fork, BESIDE_THE_FORK)
    title = f"a batch of {BESIDE_THE_FORK} prompts: CPU time for each"
    yield compare(title, "ms", "async-hermes-agent", their_cpu, cpu, times_less=10)
    _, small = run(bench.endpoint, bench.scratch, ours, FEW)
    _, large = run(bench.endpoint, bench.scratch, ours, MANY)
    figures = f"{small:,.1f} MB", f"{large:,.1f} MB", ratio(large, small)
    title = f"a batch of {MANY:,} prompts: peak memory"
    yield Row(title, f"ours at {FEW}", *figures, f"{FLAT}x or less", large <= small * FLAT)
