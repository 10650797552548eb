"""Stopping a turn, going on with it, and taking a waiting message back."""

import asyncio

from hermes import Delta, History, ProviderError, Reply, UserMessage
from tests.helpers import eventually, plugin


def hesitant(*deltas):
    """A plugin whose first request sends these and never ends, and an event that is set then."""
    waiting = asyncio.Event()

    async def wrap_request(request, proceed):
        if waiting.is_set():
            return await proceed(request)
        for delta in deltas:
            request.emit(delta)
        waiting.set()
        return await asyncio.Future()

    return plugin(wrap_request=wrap_request), waiting


async def test_a_stop_keeps_the_text_so_far_and_the_model_goes_on_from_it(open_session, model):
    slow, waiting = hesitant(Delta("text", "Withdrawn"), Delta("reset"), Delta("text", "So "), Delta("text", "far"))
    model.script(", so good.")
    session = await open_session({"slow": slow})
    turn = asyncio.create_task(session.send("go"))
    await waiting.wait()
    await session.cancel()
    assert (await turn).status == "interrupted"
    stored = History(await session.store.read(session.id))
    assert [reply.text for reply in stored.entries(Reply)] == ["So far"] and not stored.in_turn
    await session.run(go_on=True)
    assert [message.text for message in model.requests[-1].messages][:2] == ["go", "So far"]


async def test_a_turn_that_is_taken_up_is_open_before_the_model_answers(open_session, model):
    model.script(ProviderError("HTTP 401", status=401))
    session = await open_session()
    await session.send("go")
    slow, waiting = hesitant()
    session.add_plugin("slow", slow)
    turn = asyncio.create_task(session.run(go_on=True))
    await waiting.wait()
    assert History(await session.store.read(session.id)).in_turn
    await session.cancel()
    assert (await turn).status == "interrupted" and not [*session.history.entries(Reply)]


async def test_a_message_is_either_taken_back_or_read(open_session, model):
    recalling, done = [], asyncio.Event()

    async def recall(message):
        recalling.append(message)
        await done.wait()

    model.script("Read.")
    session = await open_session({"slow": plugin(recall=recall)})
    await session.post("first")
    await session.post("second")
    first, second = await session.store.inbox(session.id)
    turn = asyncio.create_task(session.drain())
    await eventually(lambda: recalling)
    both = asyncio.gather(session.take_back(first.id), session.take_back(second.id))
    done.set()
    assert await both == [None, UserMessage("second")]
    await turn
    assert [message.text for message in session.history.entries(UserMessage)] == ["first"]
