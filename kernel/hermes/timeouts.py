"""Running other people's code, so that it can neither hold up a session for ever nor end the process."""

import asyncio
import contextvars
import inspect
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FunctionType
from typing import Any

from hermes.threads import on_a_thread

GRACE_SECONDS = 5  # for code that was cancelled to clean up


class Overdue(BaseException):
    """Raised when a time limit has passed.

    It is no `Exception`, so that the code which it interrupts does not catch it.
    """


_PASSED_ON = (Exception, Overdue, KeyboardInterrupt, GeneratorExit)


def is_async(function: Callable[..., Any]) -> bool:
    """Return whether the function is a coroutine function.

    Each step asks this of a hundred hooks, so the usual case does not take `inspect`'s long way.
    """
    if type(function) is FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True
    return inspect.iscoroutinefunction(function)


async def invoke(function: Callable[..., Any], *args: Any) -> Any:
    """Call a `def` or an `async def` function, and return its result.

    A blocking one never waits for a free thread, so however many hang, they stall neither other sessions nor the exit.
    """
    try:
        if is_async(function):
            return await function(*args)
        result = await on_a_thread(function, args)
        return await result if inspect.isawaitable(result) else result
    except _PASSED_ON:
        raise
    except BaseException as error:
        task = asyncio.current_task()
        if not isinstance(error, SystemExit) and (not task or task.cancelling()):
            raise
        raise _as_exception(error) from error


def invoke_now(seconds: float, function: Callable[..., Any], *args: Any) -> Any:
    """Call a plain function on this thread. Raises `Overdue` after `seconds`, where `alarm` can."""
    try:
        if seconds == math.inf:
            return function(*args)
        with alarm(seconds):
            return function(*args)
    except _PASSED_ON:
        raise
    except BaseException as error:
        raise _as_exception(error) from error


def _as_exception(error: BaseException) -> Exception:
    """Turn a `BaseException` into a plain error.

    As it is, it would pass every handler, and end the process or look as if the user had stopped the turn.
    """
    if isinstance(error, asyncio.CancelledError):
        return RuntimeError("it waited for something that was cancelled")
    return RuntimeError(repr(error))


class _Clock:
    """How long code may still go without a sign of life."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.waits = 0
        self.restart()

    def restart(self) -> None:
        self._ends = time.monotonic() + self.seconds

    @property
    def left(self) -> float:
        return self.seconds if self.waits else self._ends - time.monotonic()


_clocks: contextvars.ContextVar[tuple[_Clock, ...]] = contextvars.ContextVar("clocks", default=())


def reset_timeout() -> None:
    """Start the time limit of the calling code again."""
    for clock in _clocks.get():
        clock.restart()


def pause_timeout() -> AbstractContextManager[None]:
    """Stop the caller's time limit for a block that waits for a person, a model or another tool."""
    return _Pause(_clocks.get())


class _Pause:
    """It is no generator, since each request that is under way holds several of these."""

    __slots__ = ("_clocks",)

    def __init__(self, clocks: tuple[_Clock, ...]) -> None:
        self._clocks = clocks

    def __enter__(self) -> None:
        for clock in self._clocks:
            clock.waits += 1

    def __exit__(self, *_: object) -> None:
        for clock in self._clocks:
            clock.waits -= 1
            clock.restart()


async def run_isolated(seconds: float, function: Callable[..., Any], *args: Any) -> Any:
    """Call `invoke` in a task of its own, which is left behind if it will not stop. Raise `Overdue` after `seconds`."""
    clock = _Clock(seconds)

    async def work() -> Any:
        _clocks.set((*_clocks.get(), clock))
        return await invoke(function, *args)

    steps = _Steps(work(), seconds)
    task = asyncio.create_task(steps)
    try:
        while not task.done():
            if clock.left <= 0:
                raise Overdue
            await asyncio.wait([task], timeout=None if seconds == math.inf else clock.left)
    except BaseException:
        task.add_done_callback(lambda task: task.cancelled() or task.exception())  # its outcome is of no use now
        task.cancel()
        await asyncio.wait([task], timeout=GRACE_SECONDS)
        steps.abandoned = True
        task.cancel()
        raise
    if task.cancelled():  # as a cancel scope does that is left in the wrong order
        raise RuntimeError("it cancelled its own task")
    return task.result()


class _Steps(Coroutine[Any, Any, Any]):
    """A coroutine that may block the loop for `seconds` at most, and that is not entered again once abandoned."""

    def __init__(self, inner: Coroutine[Any, Any, Any], seconds: float) -> None:
        self._inner = inner
        self._seconds = seconds
        self.abandoned = False

    def _step(self, resume: Callable[..., Any], *args: Any) -> Any:
        if self.abandoned:
            raise asyncio.CancelledError
        with alarm(self._seconds):
            return resume(*args)

    def send(self, value: Any) -> Any:
        return self._step(self._inner.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._inner.throw, *error)

    def close(self) -> None:
        self._inner.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._inner.__await__()


@contextmanager
def alarm(seconds: float) -> Iterator[None]:
    """Raise `Overdue` inside blocking code. That takes a signal, so it does nothing on Windows or on another thread."""
    if sys.platform == "win32" or seconds == math.inf or threading.current_thread() is not threading.main_thread():
        yield
    else:

        def ring(*_: object) -> None:
            raise Overdue

        began = time.monotonic()
        handler = signal.signal(signal.SIGALRM, ring)
        left, interval = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        try:
            yield
        finally:  # the host program may have an alarm of its own
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
            if left:
                signal.setitimer(signal.ITIMER_REAL, max(left - (time.monotonic() - began), 0.001), interval)


async def cancel_other_tasks() -> set[asyncio.Task[Any]]:
    """Cancel all other tasks, and return those that have not stopped after a while."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    return (await asyncio.wait(others, timeout=2 * GRACE_SECONDS))[1] if others else set()


def task_name(task: asyncio.Task[Any]) -> str:
    frames = task.get_stack(limit=1)
    return f"{frames[0].f_code.co_qualname} in {frames[0].f_code.co_filename}" if frames else task.get_name()
