"""Three profiles finish a board while workers and dispatchers are killed. Full: `python -m tests.soak.board 20 60`.

The arguments are the number of tasks, the number of kills and a seed. The seed chooses the task and the step of each
kill, and the stages take turns. Each task's commands append to a file, outside the log and the store.
"""

import json
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from hermes.testing import ScriptedEndpoint, TemporaryHome, call
from hermes_builtins.kanban.boards import Boards
from tests.helpers import install

PROFILES = ("ada", "bo", "cy")
COMMANDS = 2  # of each task
LONGEST_SECONDS = 600


class Stage(NamedTuple):
    """`moment` is shared by stages that a task passes only once together, so that one kill there rules out the rest."""

    description: str
    moment: str
    steps: int = 1


STAGES = {
    "in_command": Stage("a worker, in a command that has had its effect", "command", COMMANDS),
    "completed": Stage("a worker, with the task done on the board but not in its log", "end"),
    "claimed": Stage("a dispatcher, between its claim and the worker's start", "claim"),
    "starting": Stage("a worker, as it starts", "start"),
    "opened": Stage("a worker, as it takes up its session", "opening"),
    "asking": Stage("a worker, before it asks the model", "request", COMMANDS + 1),
    "dispatchers": Stage("both dispatchers, while a worker waits for the model", "wait", COMMANDS + 1),
    "answered": Stage("a worker, with the model's reply not yet logged", "reply", COMMANDS + 1),
    "before_command": Stage("a worker, with a command logged as started but not run", "command", COMMANDS),
    "after_command": Stage("a worker, with a command run but its result not logged", "command", COMMANDS),
    "completing": Stage("a worker, about to complete the task", "completion"),
    "closing": Stage("a worker, as it closes its session", "end"),
}


class Kill(NamedTuple):
    task: str
    stage: str
    step: int

    @property
    def file(self):
        return f"{self.task} {self.stage} {self.step}"


class Outcome(NamedTuple):
    landed: Counter
    effects: Counter


def plan(ids, kills, chance):
    taken = {}
    for name in islice(cycle(STAGES), kills):
        stage = STAGES[name]
        places = [(id, step) for id in ids for step in range(stage.steps) if (id, step, stage.moment) not in taken]
        assert places, f"{len(ids)} tasks have no room for {kills} kills."
        id, step = chance.choice(places)
        taken[id, step, stage.moment] = Kill(id, name, step)
    return list(taken.values())


class Dispatchers:
    """Two of `hermes kanban run`. One that is killed is started again."""

    def __init__(self, home):
        self._home = home
        self._lock = threading.Lock()
        self._processes = [self._start(), self._start()]

    def _start(self):
        with (self._home.path.parent / "dispatchers.log").open("a") as log:
            return self._home.start("kanban", "run", stdout=log, stderr=log)

    def kill(self):
        with self._lock:
            for process in self._processes:
                process.kill()
                process.wait()

    def exit_codes(self):
        with self._lock:
            self._processes = [self._start() if each.poll() == -signal.SIGKILL else each for each in self._processes]
            return [process.returncode for process in self._processes]

    def finish(self):
        deadline = time.monotonic() + LONGEST_SECONDS
        while None in (codes := self.exit_codes()) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.kill()
        assert codes == [0, 0], (self._home.path.parent / "dispatchers.log").read_text()


def id_in(body):
    return body["messages"][1]["content"].split()[1].rstrip(":")


def results_in(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


async def lay_out(profile, workspace, size, chance):
    board, ids = await profile.get(Boards).open(), []
    for number in range(size):
        fields = {"workspace_kind": "dir", "workspace_path": str(workspace), "assignee": PROFILES[number % 3]}
        parents = chance.sample(ids, min(len(ids), chance.randint(0, 2)))
        ids.append((await board.create(f"Task {number}", parents=parents, **fields)).id)
    return ids


async def read_back(profile):
    return await (await profile.get(Boards).open()).tasks()


def run(folder, size, kills, seed=1):
    import fcntl

    folder, chance = Path(folder), random.Random(seed)
    home = TemporaryHome(folder)
    for name in PROFILES:
        (home.path / "profiles" / name).mkdir(parents=True)
    profile = home.profile()
    planned = plan(profile.run(lay_out(profile, home.workspace, size, chance)), kills, chance)
    for name in ("planned", "landed"):
        (folder / name).mkdir()
    for kill in planned:
        (folder / "planned" / kill.file).touch()
    (home.workspace / "marks").touch()
    install(home, "board_killer", Path(__file__).with_name("board_killer.py").read_text())
    home.environ["BOARD_RUN"] = str(folder)

    def next_step(body):
        id, step = id_in(body), len(results_in(body))
        due = folder / "planned" / Kill(id, "dispatchers", step).file
        if due.exists():
            due.rename(folder / "landed" / due.name)
            dispatchers.kill()
        if step < COMMANDS:
            lingering = "; sleep 30" if Kill(id, "in_command", step) in planned else ""
            return call("terminal", command=f"echo {id}/{step} >> marks{lingering}")
        return call("kanban_complete", summary=f"Marked {id}.")

    with ScriptedEndpoint(default=next_step) as endpoint:
        for name in PROFILES:
            (home.path / "profiles" / name / "config.yaml").write_text(json.dumps({"model": endpoint.config}))
        dispatchers = Dispatchers(home)
        dispatchers.finish()
        with (folder / "alive").open() as alive:
            fcntl.flock(alive, fcntl.LOCK_EX)
    assert [path.name for path in (folder / "planned").iterdir()] == [], "These kills did not land."
    tasks = profile.run(read_back(profile))
    assert len(tasks) == size
    check_board(tasks, endpoint.requests)
    effects = check_effects(tasks, endpoint.requests, planned, (home.workspace / "marks").read_text().split())
    return Outcome(Counter(path.name.split()[1] for path in (folder / "landed").iterdir()), effects)


def check_board(tasks, requests):
    """Each task was claimed and completed once, after its parents, in one conversation that only ever grew."""
    completed_at = {task.id: task.completed_at for task in tasks}
    for task in tasks:
        assert [event["kind"] for event in task.events] == ["created", "claimed", "completed"], task
        sent = [body["messages"] for body in requests if id_in(body) == task.id]
        for earlier, later in pairwise(sent):
            assert later[: len(earlier)] == earlier, task
        assert [message["role"] for message in sent[-1]].count("user") == 1, sent[-1]
        for parent in task.parents:
            assert completed_at[parent] <= task.started_at
            assert f"Marked {parent}." in sent[-1][1]["content"]


def check_effects(tasks, requests, planned, marks):
    """Each command had its effect once, unless the kill came before it. The model was told of each that was cut off."""
    cut_off = {(kill.task, kill.step): kill.stage for kill in planned if STAGES[kill.stage].moment == "command"}
    last_results = {id_in(body): results_in(body) for body in requests}
    effects = Counter()
    for task in tasks:
        for step in range(COMMANDS):
            stage, count = cut_off.get((task.id, step)), marks.count(f"{task.id}/{step}")
            assert count == (0 if stage == "before_command" else 1), (task.id, step, stage, count)
            assert ("may or may not" in last_results[task.id][step]) == bool(stage), last_results[task.id]
            effects[count] += 1
    return effects


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        landed, effects = run(scratch, *map(int, sys.argv[1:]))
    for name, stage in STAGES.items():
        print(f"{landed[name]:5} kills of {stage.description}")
    print(f"{landed.total():5} kills in all. Each task was claimed and completed once.")
    print(f"Of {effects.total()} commands, {effects[1]} had their effect once, and {effects[0]} were killed before it.")
    print("None ran twice, and the model was told of each that was cut off.")
