"""Commands on a disk that is full or read-only. Full size: `python -m tests.soak.disks 4`, in steps of 4 KiB.

The home is a small tmpfs, in a mount namespace of the run's own. Each command gets more and more room until it
succeeds, so the disk runs out at each of its writes in turn.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

from hermes.testing import ScriptedEndpoint, TemporaryHome, call
from tests.helpers import lay_out, wait_until
from tests.plugins.admin.installer.making import make_wheel, use_local_index
from tests.soak.kills import log_of

PRIVATELY = ["unshare", "--map-root-user", "--mount"]
WRITES = [
    "config set agent.max_turns 40",
    "config set DISK_API_KEY a-new-value",
    "memory edit user --add Tea.",
    "cron create 30m Water --name plants",
    "skills install ./notes -y",
    "plugins install demo -y",
    "profile install ./second -y",
    "profile update bot -y",
    "profile create work --clone",
    "sessions rename latest garden",
    "kanban create Weed",
]
READS = ["config show", "memory show", "cron list", "skills list", "plugins list", "profile list", "sessions list"]
# What Hermes makes again, or sweeps away by itself.
PASSING = re.compile(r"(^|/)(cache|logs|holders|\.sites|staging|objects)/|\.(lock|next)$|\.db(-wal|-shm)?$")
CAUSES = {"full": "(?i)no space left|disk is full|free space", "read-only": "(?i)read-?only|permissions"}
NEXT_STEP = "(?i)free some space|check the disk|HERMES_HOME"


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def furnish(folder):
    home = TemporaryHome(Path(folder))
    mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", home.path)
    make_wheel(use_local_index(home, Path(folder)), "demo")
    lay_out(home.path, {"config.yaml": "# mine\n", ".env": "OLD_API_KEY=an-old-value\n", "memories/USER.md": "Ada."})
    lay_out(home.workspace, {"notes/SKILL.md": "---\nname: notes\ndescription: Keep notes.\n---\n" + "Write.\n" * 999})
    for name in ("bot", "second"):
        lay_out(home.workspace / name, {"distribution.yaml": f"name: {name}\nversion: 1\n", "SOUL.md": "Be kind."})
    assert home.run("profile", "install", "./bot", "-y").returncode == 0
    lay_out(home.workspace / "bot", {"SOUL.md": "Be brief.", "skills/a/notes.md": "A.", "skills/b/notes.md": "B."})
    return home


def leave(home, room):
    """Fill the disk but for `room` bytes. None empties it again."""
    (filler := home.path / "filler.lock").unlink(missing_ok=True)
    if room is not None:
        disk = os.statvfs(home.path)
        filler.write_bytes(bytes(max(0, disk.f_bavail * disk.f_frsize - room)))


def files_of(home):
    paths = (path for path in home.path.rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in paths if not PASSING.search(str(path.relative_to(home.path)))}


def check_refusal(done, trouble):
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said, done
    assert re.search(CAUSES[trouble], said) and re.search(NEXT_STEP, said), done


def squeeze(home, command, step):
    """Returns how often it failed before it had room enough."""
    before = files_of(home)
    for failures in range(99):
        leave(home, step * failures * max(1, failures // 4))
        done = home.run(*command.split())
        leave(home, None)
        if not done.returncode:
            assert "Traceback" not in done.stderr, done
            return failures
        check_refusal(done, "full")
        after = files_of(home)
        assert after == before, (done, [name for name in after | before if after.get(name) != before.get(name)])
    raise AssertionError(f"{command} never had room enough")


def turn_on_a_filling_disk(home, endpoint, moment):
    """The disk fills at the turn's start, at a request, or while a command runs. Then there is room again."""
    marks, full, stored = home.workspace / "marks", home.workspace / "full", log_of(home)
    marks.write_text("")

    def fill_once_it_runs():
        wait_until(marks.read_text, 60)
        leave(home, 0)
        full.touch()

    def step(body):
        number = sum(message["role"] == "assistant" for message in body["messages"])
        if filling and moment == f"at request {number + 1}":
            leave(home, 0)
        command = f"echo {number} >> marks; until [ -e full ]; do sleep 0.01; done"
        return call("terminal", command=command) if number < 2 else "Finished."

    endpoint.default, filling = step, True
    leave(home, 0 if moment == "at the start" else None)
    full.touch()
    if moment == "in a command":
        full.unlink()
        threading.Thread(target=fill_once_it_runs).start()
    check_refusal(home.run("-z", "go", "--yolo"), "full")
    leave(home, None)
    assert log_of(home)[: len(stored)] == stored
    filling = False
    done = home.run(*(["-z", "go"] if moment == "at the start" else ["-c"]))
    assert (done.stdout, marks.read_text()) == ("Finished.\n", "0\n1\n"), done


def run(folder, step):
    home, refusals = furnish(folder), Counter()
    with ScriptedEndpoint(default="Hello.") as endpoint:
        home.configure(model=endpoint.config)
        assert home.run("-z", "hi").returncode == 0
        mount("-o", "remount,ro", home.path)
        for command in ["-z hi", *WRITES]:
            check_refusal(home.run(*command.split()), "read-only")
            refusals["read-only"] += 1
        for command in [*READS, "sessions export all.jsonl", "backup -o all.zip"]:
            assert (done := home.run(*command.split())).returncode == 0, done
        mount("-o", "remount,rw", home.path)
        for command in WRITES:
            refusals[command] = squeeze(home, command, step)
            assert refusals[command], f"{command} never met the full disk"
        for moment in ("at the start", "at request 1", "in a command", "at request 2", "at request 3"):
            turn_on_a_filling_disk(home, endpoint, moment)
            refusals["a turn"] += 1
    subprocess.run(["umount", "--lazy", home.path], check=True)
    return refusals


if __name__ == "__main__":
    if sys.argv[2:] != ["inside"]:
        os.execvp("unshare", [*PRIVATELY, sys.executable, "-m", __spec__.name, sys.argv[1], "inside"])
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(run(scratch, int(sys.argv[1]) * 1024)), "Each refusal named its cause, and nothing was lost.")
