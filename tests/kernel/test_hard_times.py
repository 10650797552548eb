"""The real command on a disk that is full or read-only, and on a crowded home."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hermes.testing import call
from tests.soak import disks
from tests.soak.kills import log_of


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_full_or_read_only_disk_costs_nothing_and_is_explained():
    probe = [*disks.PRIVATELY, "mount", "-t", "tmpfs", "tmpfs", Path.cwd()]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own")
    done = subprocess.run([sys.executable, "-m", "tests.soak.disks", "64"], cwd=Path(__file__).parents[2], stderr=-1)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("command", ["config set agent.max_turns 40", "config set A_KEY new", "-z hi"])
def test_a_write_that_the_system_refuses_leaves_every_file_whole(home, endpoint, command):
    (home.path / ".env").write_text("A_KEY=old\n")
    before = disks.files_of(home)
    with home.start(*command.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))) as process:
        said = process.communicate()[1]
    assert (process.returncode, said.count("\n"), str(home.path) in said) == (1, 1, True), said
    assert disks.files_of(home) == before


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_twenty_processes_share_one_new_home(home, endpoint):
    def step(body):
        name, done = body["messages"][1]["content"].split()[0], len(body["messages"]) > 2
        steps = [
            call("memory", target="memory", action="add", content=name),
            call("terminal", command=f"echo {name} >>m"),
        ]
        return "Done." if done else steps

    endpoint.default, names = step, [f"n{number}x" for number in range(8)]
    commands = [["-z", name] for name in names]
    for name in names[:4]:
        commands += [["config", "set", f"mine.{name}", "1"], ["config", "set", name.upper(), "1"]]
        commands += [["cron", "create", "30m", "Water", "--name", name]]
    processes = [home.start(*command) for command in commands]
    outcomes = [(process.communicate()[1], process.returncode) for process in processes]
    assert [code for _, code in outcomes] == [0] * 20 and not any("rror" in said for said, _ in outcomes), outcomes
    assert sorted((home.workspace / "m").read_text().split()) == names
    assert sorted((home.path / "memories/MEMORY.md").read_text().replace("§", "").split()) == names
    assert [entry["status"] for entry in log_of(home) if entry["kind"] == "turn_ended"] == ["completed"] * 8
    profile, jobs = home.profile(), json.loads((home.path / "cron/jobs.json").read_text())["jobs"]
    assert sorted(profile.config.get("mine")) == sorted(job["name"] for job in jobs) == names[:4]
    assert sorted(map(str.lower, profile.secrets.file_values)) == names[:4]
