"""Threads for blocking code. There is no limit to them, and none holds up the exit, as a standard pool's would."""

import asyncio
import contextvars
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

IDLE_SECONDS = 2  # starting a thread takes longer than most of the work that it is given

Outcome = tuple[Any, BaseException | None]


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="hermes-worker", daemon=True)
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()  # None ends it

    def run(self) -> None:
        while True:
            try:
                job = self.jobs.get(timeout=IDLE_SECONDS)
            except Empty:
                with suppress(ValueError):  # it has just been taken, so a job is on its way
                    _idle.remove(self)
                    return
                continue
            if job is None:
                return
            job()
            del job  # or its arguments and result would live for as long as the thread waits


_idle: list[_Worker] = []  # the newest last
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


async def on_a_thread(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Run a function on an idle thread, or else on a new one, and return its result."""
    loop = asyncio.get_running_loop()
    context = contextvars.copy_context()
    done: asyncio.Future[Outcome] = loop.create_future()
    worker = _free_worker()

    def settle(outcome: Outcome) -> None:
        if not done.done():
            done.set_result(outcome)

    def job() -> None:
        outcome = context.run(_outcome_of, function, args)
        _idle.append(worker)  # before the caller goes on, since it often has more to run
        with suppress(RuntimeError):  # the loop has closed, so nobody waits
            loop.call_soon_threadsafe(settle, outcome)

    worker.jobs.put(job)
    result, error = await done
    if error:
        raise error
    return result


def _outcome_of(function: Callable[..., Any], args: tuple[Any, ...]) -> Outcome:
    try:
        return function(*args), None
    except (KeyboardInterrupt, GeneratorExit, StopIteration) as error:  # each means something else to the loop
        return None, RuntimeError(repr(error))
    except BaseException as error:
        return None, error


def _free_worker() -> _Worker:
    with suppress(IndexError):
        return _idle.pop()
    worker = _Worker()
    worker.start()
    return worker


def end_idle_threads() -> None:
    """End the threads that wait for work."""
    with suppress(IndexError):
        while worker := _idle.pop():
            worker.jobs.put(None)
            worker.join()
