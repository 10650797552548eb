import json
import random
from itertools import pairwise

import pytest

from hermes import CallFinished, Compacted, ContextOverflow, HermesError, ProviderError, Reply, Usage, UserMessage, tool
from hermes.testing import call
from hermes_builtins.background.api import work_of
from hermes_builtins.slash.api import run_slash
from tests.helpers import plugin

CUT_OFF = Reply("The user wants to", finish="length")


@tool(read_only=True)
async def measure(step: int, size: int = 600, padding: str = "") -> str:
    """Give a long result."""
    return f"reading{step} is {step * 7919}. " + "lorem ipsum " * (size // 12)


class Agent:
    """Plays the model: it makes `calls`, and refuses a request over the window, at three characters a token."""

    def __init__(self, model, calls, window=8192, summary="Steps were measured.", counts=True):
        self.model, self.calls, self.window, self.summary, self.counts = model, list(calls), window, summary, counts
        self.overflows = self.summaries = 0
        model.steps = [self.answer]

    def answer(self, request):
        self.model.steps = [self.answer]
        texts = [request.prompt, *(f"{t.description}{json.dumps(t.parameters)}" for t in request.tools)]
        for message in request.messages:
            texts += [getattr(message, "text", ""), getattr(message, "content", ""), " " * 20]
            texts += [asked.arguments + " " * 40 for asked in getattr(message, "calls", ())]
        if (tokens := sum(map(len, texts)) // 3) > self.window:
            self.overflows += 1
            return ContextOverflow("too long")
        if request.task:
            self.summaries += 1
            return self.summary
        asked = self.calls.pop(0) if self.calls else ()
        asked = tuple(asked) if isinstance(asked, list | tuple) else (asked,)
        return Reply("" if asked else "Done.", asked, usage=Usage(input=tokens * self.counts))


@pytest.fixture
def start(open_session, model):
    async def start(window=8192, **keywords):
        model.window = window
        session = await open_session({"lab": plugin(measure)}, **keywords)
        session.options["max_turns"] = 1000
        return session

    return start


def steps(count, **arguments):
    return [call("measure", step=step, **arguments) for step in range(1, count + 1)]


def text_of(request):
    return "\n".join(getattr(message, "text", None) or getattr(message, "content", "") for message in request.messages)


@pytest.mark.parametrize(
    "summary", ["word " * 9000, pytest.param(ProviderError("down"), marks=pytest.mark.slow)], ids=["wordy", "failing"]
)
async def test_500_steps_finish_in_8k_and_step_3_can_be_read_back(start, model, summary):
    todo = call("todo", todos=[{"id": "a", "content": "weigh the anvil", "status": "in_progress"}])
    ending = [call("read_history", step=3), call("read_history", query="reading3")]
    agent, session = Agent(model, [*steps(20), todo, *steps(500)[21:], ending], summary=summary), await start()
    assert (await session.send("Measure everything.")).answer == "Done."
    whole, found = model.results[-2:]
    assert whole["text"].startswith(f"reading3 is {3 * 7919}.") and found["found"][0]["entry"] == whole["entry"]
    assert "Measure everything." in text_of(model.requests[-1]) and "weigh the anvil" in text_of(model.requests[-1])
    assert len(list(session.history.entries(CallFinished))) == 502
    assert agent.overflows == 0
    assert ["read_history" in [spec.name for spec in model.requests[at].tools] for at in (0, -1)] == [False, True]


@pytest.mark.parametrize(("claimed", "counts"), [(200_000, True), (None, False), (12_000, False)])
async def test_an_overflow_compacts_and_retries(start, model, claimed, counts):
    agent = Agent(model, steps(120), counts=counts)
    assert (await (await start(claimed)).send("Measure.")).answer == "Done."
    assert 0 < agent.overflows < 12


@pytest.mark.parametrize("summary", ["", "  \n", ProviderError("timed out"), CUT_OFF, Reply("No.", finish="refusal")])
async def test_a_failed_summary_drops_nothing_and_is_tried_again(home, start, model, summary):
    home.configure(compression={"threshold": 0.3, "drop_old_results": False})
    agent, session = Agent(model, steps(45), 40_000, summary), await start(40_000)
    agent.calls += steps(20)
    await session.send("Measure.")
    assert not list(session.history.entries(Compacted)) and 0 < agent.summaries < 6
    assert any("could not be summarised" in notice for notice in home.notices)
    agent.summary = "Fine."
    await session.send("And now?")
    assert "Fine." in text_of(model.requests[-1]) and model.requests[-1].messages[-1].text == "And now?"


async def test_pointers_come_before_any_message_is_dropped(start, model):
    Agent(model, steps(14, size=2400), summary="")
    await (session := await start()).send("Measure.")
    changes = list(session.history.entries(Compacted))
    assert changes and not any(change.dropped for change in changes)
    assert "read_history with entry=" in model.results[0] and model.results[-1].startswith("reading14")


@pytest.mark.parametrize("seed", range(6))
async def test_any_mix_of_sizes_and_parallel_calls_goes_on(start, model, seed):
    chance = random.Random(seed)

    def one():
        return call(
            "measure", step=1, size=chance.choice([50, 900, 5000]), padding="x" * chance.choice([0] * 9 + [30_000])
        )

    calls = [[one() for _ in range(chance.choice([1, 1, 2, 8]))] for _ in range(25)]
    Agent(model, calls, summary=chance.choice(["Fine.", ""]))
    assert (await (await start()).send("Measure.")).answer == "Done."  # the scripted model checks each pairing


async def test_compress_starts_no_turn_and_survives_a_resume(start, model):
    agent, session = Agent(model, []), await start()
    assert "too short" in (await run_slash(session, "/compress")).text
    for number in range(4):
        agent.calls = steps(1)
        await session.send(f"Question {number}")
    agent.summary = ""
    with pytest.raises(HermesError, match="Nothing was dropped"):
        await run_slash(session, "/compress")
    agent.summary = CUT_OFF
    with pytest.raises(HermesError, match=r"Nothing was dropped.*cut off"):
        await run_slash(session, "/compress")
    agent.summary = "The task is finished."
    assert "Compressed" in (await run_slash(session, "/compress the readings")).text
    assert "the readings" in model.requests[-1].prompt
    asked = len(model.requests)
    resumed = await start(resume=session.id)
    assert await resumed.run(go_on=True) is None and len(model.requests) == asked
    await resumed.send("Next")
    said = [message.text for message in model.requests[-1].messages if isinstance(message, UserMessage)]
    assert said[0] == "Question 0" and "is finished" in said[1] and said[2:] == ["Question 3", "Next"]


async def test_it_can_be_turned_off(home, start, model):
    home.configure(compression={"enabled": False})
    Agent(model, steps(60))
    assert (await (await start()).send("Measure.")).reason == "too long"


async def test_a_long_entry_is_read_in_pages_and_a_wrong_number_explained(start, model):
    model.script(call("measure", step=1, size=5000), call("read_history", entry=4), call("read_history"), "ok")
    model.script(call("read_history", entry=5), "ok")
    await (session := await start()).send("Measure.")
    assert "nearest" in model.results[1]["error"] and model.results[2]["entries"][0] == "[2] user: Measure."
    await session.send("Read.")
    first = model.results[-1]
    model.script(call("read_history", entry=5, offset=first["next_offset"]), "ok")
    await session.send("On.")
    assert first["text"] + model.results[-1]["text"] == next(session.history.entries(CallFinished)).content


async def test_old_results_go_by_rule_in_a_few_large_steps_and_can_be_read_back(start, model):
    failing = call("terminal", command="seq 300; exit 3")
    todo = call("todo", todos=[{"id": "a", "content": "weigh the anvil " * 40}])
    agent = Agent(model, [failing, todo, *steps(50, size=4000), call("read_history", step=3)], 40_000)
    await (session := await start(40_000)).send("Measure.")
    changes = list(session.history.entries(Compacted))
    assert agent.summaries == 0 and 2 <= len(changes) <= 6 and all(len(change.shortened) >= 7 for change in changes)
    sent = [request.messages for request in model.requests]
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairwise(sent)) == len(changes)
    failed, todos, first, *_, last, read_back = model.results
    assert failed.startswith("Exit code 3. [Left out") and "weigh the anvil" in str(todos)
    assert first == f"[Left out for room. read_history with entry={read_back['entry']} gives it.]"
    assert read_back["text"].startswith("reading1 is 7919.") and last.startswith("reading50 ")


@pytest.mark.parametrize("is_on", [False, True], ids=["turned off", "no way back"])
async def test_old_results_may_have_to_stay(home, start, model, is_on):
    home.configure(compression={"drop_old_results": is_on})
    Agent(model, steps(16, size=4000), 40_000)
    session = await start(40_000)
    if is_on:
        del session.tools["read_history"]
    await session.send("Measure.")
    assert not list(session.history.entries(Compacted))


async def test_the_summariser_sees_the_task_and_the_results_that_were_left_out(start, model):
    Agent(model, steps(110, size=2000, padding="x" * 300), 20_000)
    await (session := await start(20_000)).send("Measure the anvil, and never the hammer.")
    asked = [text_of(request) for request in model.requests if request.task]
    assert len(asked) > 1 and all("user: Measure the anvil, and never the hammer." in text for text in asked)
    assert next(session.history.entries(Compacted)).shortened
    assert "reading4 is 31676" in asked[0] and "Left out for room" not in asked[0]


async def test_a_running_process_survives_every_summary(start, model, monkeypatch):
    monkeypatch.setattr("hermes_builtins.terminal.processes.QUICK_END_SECONDS", 0)
    starts = [call("terminal", command=command, background=True) for command in ("sleep 600", "true")]
    Agent(model, [*steps(4), *starts, *steps(60, padding="x" * 600)])
    await (session := await start()).send("Serve.")
    [running] = [work for work in await work_of(session) if work.active]
    *_, earlier, last = (change.summary for change in session.history.entries(Compacted) if change.summary)
    assert earlier.endswith(last.rpartition("\n\n")[2])
    assert last.endswith(f"Still running in the background:\n- process {running.id}: sleep 600")
