"""Random turns that die at random appends. The real `kill -9` run is in soak/."""

import asyncio
from collections import Counter

from attrs import evolve
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes import Answer, CallFinished, Compacted, History, ProviderError, Reply, Session, Verdict, tool
from hermes.entries import decode_entry, encode_entry
from hermes.testing import ScriptedModel, call
from tests.helpers import plugin

steps = st.lists(
    st.lists(st.sampled_from(["effect", "look", "guarded", "missing"]), min_size=1, max_size=3), max_size=5
)
moments = st.sets(st.integers(1, 50), max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(steps=steps, crashes=moments, cancels=moments, failures=st.sets(st.integers(0, 8)), compactions=moments)
def test_no_finished_step_is_lost_and_no_side_effect_repeats(home, steps, crashes, cancels, failures, compactions):
    effects, seen = Counter(), []

    @tool
    async def effect(mark: str) -> str:
        """Count outside the log."""
        effects[mark] += 1
        await asyncio.sleep(0)
        return mark

    def reply(request):
        if len(model.requests) in failures:
            return ProviderError("down", status=400)
        done = sum(bool(reply.calls) for reply in request.session.history.entries(Reply))
        return [call(name, mark=f"{done}.{at}") for at, name in enumerate(steps[done])] if steps[done:] else "Done."

    def compact(session):
        seqs = session.history.seqs
        return Compacted(tuple(seqs[1:3]), "summary") if len(session.history.records) in compactions else None

    async def entry_logged(session, record):
        if record.seq in cancels:
            await session.cancel()

    model = ScriptedModel(*[reply] * 200)
    tools = plugin(
        effect,
        evolve(effect, name="guarded"),
        tool(lambda mark: mark, name="look", read_only=True),
        judge_call=lambda call: Verdict("ask", "Sure?") if call.name == "guarded" else None,
        compact=compact,
        entry_logged=entry_logged,
    )

    async def one_life(profile, session_id):
        session = await Session.resume(profile, session_id)
        session.attended = True
        for question in session.history.open_questions:
            await session.post(Answer(question, "once"))
        running = asyncio.create_task(session.run(go_on=True))

        def watch(event):
            if hasattr(event, "seq"):
                seen.append(event)
                if event.seq in crashes:
                    running.cancel()

        session.listen(watch)
        await asyncio.wait([running])
        running.cancelled() or running.result()
        await session.append()
        return session

    async def live():
        async with home.profile(scripted=model, p=tools) as profile:
            session = await Session.open(profile, workspace=home.workspace)
            await session.post("go")
            for _ in range(60):
                session = await one_life(profile, session.id)
                if session.history.ending and session.history.ending.status == "completed":
                    return await session.store.read(session.id), session.history.messages
            raise AssertionError("the turn never finished")

    log, messages = asyncio.run(live())
    results = list(History(log).entries(CallFinished))
    assert all(record == log[record.seq - 1] for record in seen)
    assert max(effects.values(), default=1) == 1
    assert len(results) == len({result.call_id for result in results}) == sum(map(len, steps))
    assert all(effects[r.content] == 1 for r in results if r.status == "ok" and r.name != "look")
    assert History(log).messages == messages
    assert all(decode_entry(encode_entry(record.entry)) == record.entry for record in log)
