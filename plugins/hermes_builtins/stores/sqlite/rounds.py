"""Letting the callers of a busy database go on in rounds.

If they all queued on its thread, it would never be idle for brief work, and its answers would come back in bursts
that stall the event loop.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

MOST_IN_A_ROUND = 32


class _Caller(NamedTuple):
    is_brief: bool
    admitted: asyncio.Future[None]


class Rounds:
    """`under_way` returns the last work that the thread was given, or None if it is idle."""

    def __init__(self, under_way: Callable[[], Future[Any] | None]) -> None:
        self._under_way = under_way
        self._waiting: dict[asyncio.AbstractEventLoop, deque[_Caller]] = {}  # a program may use a store from several
        self._let_through = 0

    async def wait(self, is_brief: bool) -> None:
        """Return at once if the thread is idle and nobody waits, and otherwise with the caller's round.

        Now and then a caller waits anyway, so that brief work in a row lets other tasks run.
        """
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            if not self._under_way() and self._let_through < MOST_IN_A_ROUND:
                self._let_through += 1
                return
            self._let_through = 0
            self._waiting[loop] = deque()
            loop.call_soon(self._after_round, loop)
        caller = _Caller(is_brief, loop.create_future())
        self._waiting[loop].append(caller)
        await caller.admitted

    # These are callbacks and no task, since a program that cancels all its tasks still has its store to close.
    def _after_round(self, loop: asyncio.AbstractEventLoop) -> None:
        def when_done(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed, so nobody waits
                loop.call_soon_threadsafe(self._admit, loop)

        if not self._waiting[loop]:
            del self._waiting[loop]
        elif work := self._under_way():
            work.add_done_callback(when_done)
        else:
            self._admit(loop)

    def _admit(self, loop: asyncio.AbstractEventLoop) -> None:
        waiting = self._waiting[loop]
        callers = [waiting.popleft() for _ in range(min(len(waiting), MOST_IN_A_ROUND))]
        for caller in sorted(callers, key=lambda caller: not caller.is_brief):  # those first, while the thread is idle
            if not caller.admitted.done():
                caller.admitted.set_result(None)
        loop.call_soon(self._after_round, loop)
