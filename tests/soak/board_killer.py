"""The plugin with which the board's fault run sends SIGKILL to a worker or a dispatcher at an exact stage.

Each planned kill is a file in `planned`. The process that gets there first moves it to `landed`, and dies.
"""

import asyncio
import fcntl
import os
import signal
import sys
from pathlib import Path

from hermes import CallFinished, hookimpl

FOLDER = Path(os.environ["BOARD_RUN"])
TASK = sys.argv[-1]  # in a worker
# Workers outlive their dispatcher, so the run waits for this lock to learn that all have ended.
ALIVE = (FOLDER / "alive").open("a")
fcntl.flock(ALIVE, fcntl.LOCK_SH)


def reach(stage, step=0, task=TASK):
    name = f"{task} {stage} {step}"
    try:
        (FOLDER / "planned" / name).rename(FOLDER / "landed" / name)
    except FileNotFoundError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


def step_of(session):
    return sum(isinstance(record.entry, CallFinished) for record in session.history.records)


@hookimpl
def plugins_loaded():
    reach("starting")


@hookimpl
async def take_up_session():
    reach("opened")


@hookimpl
async def wrap_request(request, proceed):
    step = step_of(request.session)
    reach("asking", step)
    reply = await proceed(request)
    reach("answered", step)
    return reply


@hookimpl
async def wrap_call(call, proceed):
    if call.name == "kanban_complete":
        reach("completing")
        return await proceed(call)
    step = step_of(call.session)
    reach("before_command", step)
    running = asyncio.ensure_future(proceed(call))
    while not running.done():
        if f"{TASK}/{step}" in (call.session.workspace / "marks").read_text().split():
            reach("in_command", step)
        await asyncio.wait([running], timeout=0.005)
    reach("after_command", step)
    return running.result()


@hookimpl(optionalhook=True)
async def task_changed(task, event):
    reach(event, task=task.id)


@hookimpl
async def close_session():
    reach("closing")
