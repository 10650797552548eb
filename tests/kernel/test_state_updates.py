import asyncio

import pytest

from hermes import HermesError, State, StateConflict
from hermes.store import retry_on_conflict, update_state


@pytest.fixture
async def store(open_session):
    return (await open_session()).store


async def test_updates_at_the_same_time_are_all_kept(store):
    await asyncio.gather(*(update_state(store, "test", "count", lambda count: (count or 0) + 1) for _ in range(10)))
    assert (await store.get_state("test", "count")).value == 10


async def test_an_unchanged_value_is_not_written(store):
    assert await update_state(store, "test", "key", lambda _: "value")
    assert not await update_state(store, "test", "key", lambda _: "value")
    assert (await store.get_state("test", "key")).version == 1


async def test_a_newer_format_is_not_overwritten(store):
    await store.set_state(State("test", "key", {"version": 2}))
    with pytest.raises(HermesError, match="newer Hermes"):
        await update_state(store, "test", "key", lambda _: None)
    assert (await store.get_state("test", "key")).value == {"version": 2}


async def test_only_a_conflict_is_tried_again():
    errors = [StateConflict("first"), HermesError("second")]

    async def attempt():
        raise errors.pop(0)

    with pytest.raises(HermesError, match="second"):
        await retry_on_conflict(attempt)
