import asyncio
import contextvars
import threading

import pytest

from hermes import threads
from hermes.hooks import invoke


async def test_blocking_calls_in_a_row_share_a_thread_and_no_context():
    mark = contextvars.ContextVar("mark", default="unset")

    def swap():
        before = mark.get()
        mark.set("set")
        return threading.current_thread(), before

    (first, _), (second, seen) = await invoke(swap), await invoke(swap)
    assert first is second and first is not threading.current_thread()
    assert seen == "unset"


async def test_no_blocking_call_waits_for_another():
    together = threading.Barrier(100, timeout=30)
    assert sorted(await asyncio.gather(*(invoke(together.wait) for _ in range(100)))) == list(range(100))


async def test_a_thread_whose_call_was_given_up_takes_no_work_while_it_hangs():
    released = threading.Event()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(invoke(released.wait), 0.01)
    await asyncio.wait_for(invoke(released.set), 30)
    assert released.is_set()


async def test_idle_threads_end_and_no_call_is_lost_as_they_do(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.0005)
    used = set()
    async with asyncio.timeout(30):
        for number in range(200):
            used.add(await invoke(threading.current_thread))
            await asyncio.sleep(number % 3 * 0.0005)
    for thread in used:
        thread.join(30)
    assert len(used) > 1 and not any(thread.is_alive() for thread in used)


async def test_a_closed_profile_leaves_no_idle_thread(home):
    async with home.profile():
        thread = await invoke(threading.current_thread)
    assert not thread.is_alive()
