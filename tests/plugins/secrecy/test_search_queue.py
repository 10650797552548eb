import asyncio
import threading
from contextlib import AsyncExitStack

import pytest

from hermes import CallFinished, Session
from hermes.testing import call
from hermes_builtins.secrecy import search_queue
from hermes_builtins.secrecy.env_files import EnvFiles
from tests.helpers import eventually

SESSIONS = 6
SECRET = "correct-horse-battery-9731"


@pytest.fixture
async def calls(home, model, monkeypatch):
    """Gives a function that starts a call in each of several sessions, whose searches hang until the test ends."""
    searching, ended = [], threading.Event()

    def hang(files, *_):
        searching.append(files)
        ended.wait()

    monkeypatch.setattr(EnvFiles, "look_around", hang)
    async with home.profile(scripted=model) as profile, AsyncExitStack() as stack:
        opening = (Session.open(profile, workspace=home.workspace) for _ in range(SESSIONS))
        sessions = [await stack.enter_async_context(await each) for each in opening]
        running = []

        def start():
            running.extend(asyncio.create_task(session.call_tool("todo", {})) for session in sessions)
            return searching

        yield start
        ended.set()
        assert [result.status for result in await asyncio.gather(*running)] == ["ok"] * SESSIONS


async def test_only_a_few_searches_run_at_once(calls, monkeypatch):
    monkeypatch.setattr(search_queue, "LONGEST_HOLD_SECONDS", 600)
    asked, look_around = [], search_queue.SearchQueue.look_around

    async def counted(*arguments):
        asked.append(arguments)
        await look_around(*arguments)

    monkeypatch.setattr(search_queue.SearchQueue, "look_around", counted)
    searching = calls()
    await eventually(lambda: len(asked) == SESSIONS and len(searching) >= search_queue.AT_ONCE)
    assert len(searching) == search_queue.AT_ONCE


async def test_searches_that_hang_keep_no_other_from_starting(calls):
    searching = calls()
    await eventually(lambda: len(searching) == SESSIONS)
    assert len(set(searching)) == SESSIONS


async def test_a_command_that_is_interrupted_while_its_search_waits_has_its_output_masked(
    home, model, open_session, monkeypatch
):
    look_around = search_queue.SearchQueue.look_around

    async def cancelled_after_the_start(*arguments):
        if (home.workspace / "began").exists():
            raise asyncio.CancelledError  # as when the interrupt's second cancellation finds it in the queue
        await look_around(*arguments)

    monkeypatch.setattr(search_queue.SearchQueue, "look_around", cancelled_after_the_start)
    session = await open_session()
    (home.workspace / "source").write_text(f"DB_PASSWORD={SECRET}\n{SECRET} is it\n")
    printed = []
    session.listen(lambda event: printed.append(getattr(event, "text", "")))
    command = "head -1 source > .env; tail -1 source; touch began; sleep 600"
    model.script(call("terminal", command=command))
    turn = asyncio.create_task(session.send("Go."))
    await eventually(lambda: (home.workspace / "began").exists() and "is it" in "".join(printed))
    await session.cancel()
    assert (await turn).status == "interrupted"
    [result] = session.history.entries(CallFinished)
    assert "[secret] is it" in result.content
