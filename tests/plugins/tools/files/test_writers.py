"""Seeded runs of several writers of one file, and of patches that a kill cuts short."""

import asyncio
import json
import random
import subprocess
import sys

import pytest

from tests.helpers import lay_out

CALLER = """
import json, os, signal, sys, hermes
from hermes_builtins.terminal import local

calls, kill_at = json.loads(sys.argv[1])
steps = iter(range(1, 1000))

def deadly(real):
    def step(*arguments, **keywords):
        if "workspace" in os.path.realpath(arguments[0]) and next(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **keywords)
    return step

if kill_at:  # just before a file of the workspace is put in place or removed
    os.replace, os.unlink = deadly(os.replace), deadly(os.unlink)

async def main():
    async with await hermes.Session.open(profile) as session:
        print("ready", flush=True)
        sys.stdin.readline()
        for tool, arguments in calls:
            print((await session.call_tool(tool, arguments)).status)
profile = hermes.Profile()
profile.run(main())
"""


def start(home, calls, kill_at=0):
    process = subprocess.Popen(
        [sys.executable, "-c", CALLER, json.dumps([calls, kill_at])],
        cwd=home.workspace, env=home.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
    )  # fmt: skip
    assert process.stdout.readline() == "ready\n"
    return process


def edits(chance, writer, count):
    """Each marks a line of the writer's own, in one file or in both."""
    for number in range(count):
        old, new = f"{writer} {number} open", f"{writer} {number} done"
        names = chance.choice([["a"], ["a", "b"], ["b", "a"]])
        if names == ["a"]:
            yield names, new, {"path": "a", "old_string": old, "new_string": new}
        else:
            yield names, new, {"patch": "".join(f"*** Update File: {name}\n-{old}\n+{new}\n" for name in names)}


@pytest.mark.parametrize(("seed", "in_processes"), [(1, True), (2, False), (3, False)])
async def test_every_patch_that_succeeds_is_in_the_file(home, endpoint, open_session, seed, in_processes):
    chance, writers, count = random.Random(seed), "xyz", 30
    lines = [f"{writer} {number} open\n" for writer in writers for number in range(count)]
    chance.shuffle(lines)
    lay_out(home.workspace, dict.fromkeys("ab", "".join(lines)))
    home.configure(checkpoints=False)  # their lock would make the writers take turns by chance
    plans = [list(edits(chance, writer, count)) for writer in writers]

    async def write_all(plan):
        session = await open_session()
        return [(await session.call_tool("patch", arguments)).status for _, _, arguments in plan]

    if in_processes:
        processes = [start(home, [("patch", arguments) for _, _, arguments in plan]) for plan in plans]
        for process in processes:
            print(file=process.stdin, flush=True)
        statuses = [process.communicate(timeout=100)[0].split() for process in processes]
    else:
        statuses = await asyncio.gather(*map(write_all, plans))
    assert statuses == [["ok"] * count] * len(writers)
    for name in "ab":
        done = {line for line in (home.workspace / name).read_text().splitlines() if line.endswith("done")}
        assert done == {new for plan in plans for names, new, _ in plan if name in names}


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def random_patch(chance):
    operations = [
        "*** Update File: a\n-a\n+A\n",
        "*** Update File: src/b\n-b\n+B\n",
        "*** Add File: new/deep/c\n+c\n",
        "*** Delete File: d\n",
        "*** Move File: e -> moved/e\n",
    ]
    return "".join(chance.sample(operations, chance.randint(3, 5)))


@pytest.mark.parametrize("seed", range(5))
async def test_a_patch_that_a_kill_cuts_short_is_taken_back(home, endpoint, open_session, seed):
    chance = random.Random(seed)
    lay_out(home.workspace, {"a": "a\n", "src/b": "b\n", "d": "d\n", "e": "e\n"})
    before = tree(home.workspace)
    process = start(home, [("patch", {"patch": random_patch(chance)})], kill_at=chance.randint(2, 4))
    process.communicate("\n", timeout=60)
    assert process.returncode == -9 and tree(home.workspace) != before
    await (await open_session()).run()
    assert tree(home.workspace) == before
    assert "It was taken back." in home.notices[0] and not list(home.path.glob("sessions/patches/*"))


async def test_a_file_that_was_edited_after_the_crash_is_left_alone(home, endpoint, open_session):
    lay_out(home.workspace, {"a": "a\n", "b": "b\n", "c": "c\n"})
    patch = "".join(f"*** Update File: {name}\n-{name}\n+new\n" for name in "abc")
    start(home, [("patch", {"patch": patch})], kill_at=5).communicate("\n", timeout=60)
    lay_out(home.workspace, {"a": "mine\n"})
    await (await open_session()).call_tool("write_file", {"path": "z", "content": "z"})
    assert tree(home.workspace) == {"a": "mine\n", "b": "b\n", "c": "c\n", "z": "z"}
    assert f"except in {home.workspace}/a" in home.notices[0]
