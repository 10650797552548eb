import asyncio
import io
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Literal

import attrs
import pydantic
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from hermes import CallFinished, HermesError, ProviderError, Reply, Usage, UserMessage
from hermes.testing import call
from hermes_sdk import Agent, Handoff, ModelSettings, Reject, RunError, Runtime, Tracing, Tripwire, tool
from tests.helpers import eventually
from tests.soak import agents as soak


@pytest.fixture
async def runtime(home, model):
    async with Runtime(home.path, plugins={"scripted": model}) as runtime:
        yield runtime


def add(first: int, second: int = 1) -> int:
    """Add."""
    return first + second


def trip(*_):
    raise Tripwire("Stop.", info=7)


async def test_an_agent_has_only_what_it_is_given_until_it_names_toolsets(home, model, runtime):
    (home.path / "SOUL.md").write_text("The owner's soul.")
    (home.path / "memories").mkdir()
    (home.path / "memories/MEMORY.md").write_text("The owner's secret.")
    model.script(call("terminal", command="true"), "No.", "Ok.", "Ok.")
    await Agent("Be brief.", tools=[add]).run("Hi", runtime=runtime)
    request = model.requests[-1]
    assert (request.prompt, [tool.name for tool in request.tools]) == ("Be brief.", ["add"])
    assert request.messages[0].as_sent == "Hi" and "no tool" in model.results[0]["error"]
    for toolsets, remembers in (("file", False), ("file, memory", True)):
        await Agent("Be brief.", tools=[add], toolsets=toolsets).run("Hi", runtime=runtime)
        prompt, names = model.requests[-1].prompt, {tool.name for tool in model.requests[-1].tools}
        assert "soul" in prompt and "Be brief." in prompt and ("secret" in prompt) == remembers
        assert {"add", "read_file"} <= names and "terminal" not in names


async def test_a_stored_session_keeps_its_prefix_and_runs_on_it_take_turns(model, runtime):
    model.script("One.", "Two.", "Three.")
    agent = Agent("Count.", tools=[add])
    results = await asyncio.gather(*(agent.run(word, session="s", runtime=runtime) for word in "abc"))
    assert [result.output for result in results] == ["One.", "Two.", "Three."]
    kinds = [type(record.entry).__name__ for record in await (await runtime.profile.store()).read("s")]
    assert kinds == ["Opened", *["UserMessage", "Reply", "TurnEnded"] * 3]


async def test_runs_on_one_session_take_turns_across_runtimes_too(home, model):
    model.script(*[lambda request: f"Re: {request.messages[-1].text}"] * 6)

    async def ask(word):
        async with Runtime(home.path, plugins={"scripted": model}) as own:
            return (await Agent().run(word, session="s", runtime=own)).output

    for words in ("abc", "def"):  # the first three also race to make the session
        assert await asyncio.gather(*map(ask, words)) == [f"Re: {word}" for word in words]
    assert len(model.requests[-1].messages) == 11


class Item(pydantic.BaseModel):
    count: int = pydantic.Field(gt=0)


@attrs.frozen
class Verdict:
    word: Literal["yes", "no"]


@pytest.mark.parametrize(
    ("kind", "wrong", "right", "output"),
    [
        (Item, '{"count": 0}', 'Here:\n```json\n{"count": 2}\n```', Item(count=2)),
        (Verdict, '{"word": "maybe"}', '{"word": "no"}', Verdict("no")),
        (list[Item], "[" * 100_000, '{"response": [{"count": 1}]}', [Item(count=1)]),
        (list[int], "one, two", "[1, 2]", [1, 2]),
    ],
    ids=["pydantic", "attrs", "nested", "list"],
)
async def test_structured_output_is_retried_a_bounded_number_of_times(model, runtime, kind, wrong, right, output):
    model.script(wrong, right, wrong, wrong)
    agent = Agent(output_type=kind, output_retries=1)
    assert (await agent.run("Go", runtime=runtime)).output == output
    assert model.requests[0].options["response_schema"]["type"] == "object"
    with pytest.raises(RunError, match="does not fit") as raised:
        await agent.run("Go", runtime=runtime)
    assert raised.value.result.status == "failed" and not model.steps


async def test_tools_check_arguments_time_out_and_come_and_go(model, runtime):
    state = {"open": False}

    def order(item: Item) -> int:
        state["open"] = True
        return item.count

    @tool(timeout=0.01, enabled=lambda context: context.value["open"])
    async def slow() -> None:
        await asyncio.Event().wait()

    model.script([call("order", item={"count": 0}), call("order", item={"count": 2})], call("slow"), "Done.")
    agent = Agent(tools=[order, slow], settings=ModelSettings(tool_choice="order"))
    await agent.run("Go", context=state, runtime=runtime)
    assert "greater than 0" in model.results[0]["error"] and model.results[1] == 2
    assert "took over" in model.results[2]["error"]
    seen = [(len(request.tools), request.options.get("tool_choice")) for request in model.requests]
    assert seen == [(1, "order"), (2, None), (2, None)]


def fail(*_):
    raise KeyError("mine")


@pytest.mark.parametrize(
    "fields",
    [
        {"instructions": fail},
        {"before_model": fail},
        {"input_guardrails": [fail]},
        {"output_guardrails": [fail]},
        {"tool_input_guardrails": [fail]},
        {"tools": [tool(fail, name="add", on_error=fail)]},
    ],
    ids=lambda fields: next(iter(fields)),
)
async def test_an_error_in_the_programs_own_code_is_raised_as_it_is(model, runtime, fields):
    model.script(call("add", **({} if "tools" in fields else {"first": 1})), "Done.")
    with pytest.raises(KeyError, match="mine"):
        await Agent(**{"tools": [add]} | fields).run("Go", runtime=runtime)


@pytest.mark.parametrize(("kind", "requests"), [("input", 0), ("tool_input", 1), ("tool_output", 1), ("output", 2)])
async def test_each_guardrail_stops_the_run(model, runtime, kind, requests):
    model.script(call("add", first=41), "Done.")
    with pytest.raises(RunError) as raised:
        await Agent(tools=[add], **{f"{kind}_guardrails": [trip]}).run("Go", runtime=runtime)
    result = raised.value.result
    assert (result.status, result.output, raised.value.tripwire.info) == ("blocked", None, 7)
    contents = [message.content for message in result.messages if isinstance(message, CallFinished)]
    assert len(model.requests) == requests and ("42" in contents) == (kind == "output")


async def test_a_rejected_result_never_reaches_the_model(model, runtime):
    def hide(context, name, text):
        raise Reject("Private.")

    model.script(call("add", first=41), "Done.")
    await Agent(tools=[add], tool_output_guardrails=[hide]).run("Go", runtime=runtime)
    assert model.results == [{"error": "Private."}]


async def test_a_handoff_changes_prompt_tools_model_and_history_and_lasts(model, runtime):
    expert = Agent("Expert.", name="The Expert", model="large", tools=[add], output_type=int)
    desk = Agent("Desk.", name="desk", handoffs=[Handoff(expert, history=lambda _: [UserMessage("In short: add.")])])
    expert.handoffs.append(desk)
    model.script([call("transfer_to_the_expert"), call("transfer_to_the_expert")], "1", "2")
    async with desk.stream("Private words", session="s", runtime=runtime) as run:
        assert [(event.text, event.agent) async for event in run if event.kind == "handoff"] == [("The Expert",) * 2]
    request = model.requests[-1]
    assert request.prompt.startswith("Expert.") and request.model.model == "large"
    assert [tool.name for tool in request.tools] == ["add", "transfer_to_desk"]
    assert request.messages[0].text == "In short: add." and "Private" not in str(request.messages)
    result = await desk.run("More", session="s", runtime=runtime)
    assert (result.agent, result.output) == ("The Expert", 2)
    assert "a1 -> a0 [label=handoff]" in desk.graph("dot") and 'a0["#34;#93;"]' in Agent(name='"]').graph()
    with pytest.raises(HermesError, match="own name"):
        await Agent(handoffs=[Agent()]).run("Go", runtime=runtime)


NESTED = """
import sys
from hermes_sdk import Agent, tool

@tool(needs_approval=lambda context, arguments: arguments["amount"] > 5)
def pay(amount: int) -> str:
    print(amount, file=open("paid", "a"))
    return "paid"

agent = Agent(tools=[Agent(name="clerk", tools=[pay]).as_tool()])
if sys.argv[1:]:
    print(agent.resume_sync("s", {sys.argv[1]: True, sys.argv[2]: "Too much."}).output)
else:
    print(*(one.id for one in agent.run_sync("Pay", session="s").pending))
"""


def test_another_process_answers_an_inner_agents_approvals(home, endpoint):
    def run(*arguments):
        command = [sys.executable, "-W", "error", "-c", NESTED, *arguments]
        done = subprocess.run(command, cwd=home.workspace, env=home.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    endpoint.script(call("clerk", input="Pay all"), [call("pay", amount=amount) for amount in (1, 10, 100)])
    endpoint.script(lambda body: body["messages"][-1]["content"], "Done.")
    ids = run()
    assert (home.workspace / "paid").read_text() == "1\n"
    assert run(*ids) == ["Done."] and "Too much." in endpoint.results[0]["error"]
    assert (home.workspace / "paid").read_text() == "1\n10\n"


async def test_a_waiting_session_takes_no_new_prompt_and_no_unknown_answer(model, runtime):
    model.script(call("add", first=1))
    agent = Agent(tools=[tool(add, needs_approval=True)])
    result = await agent.run("Go", session="s", runtime=runtime)
    assert await agent.pending("s", runtime=runtime) == result.pending and not result.notices
    for attempt, problem in (
        (agent.run("More", session="s", runtime=runtime), "Answer it first"),
        (agent.resume("s", {"x": True}, runtime=runtime), result.pending[0].id),
        (agent.resume("other", runtime=runtime), "no session"),
        (agent.run("Go", session="../s", runtime=runtime), "cannot name a session"),
    ):
        with pytest.raises(HermesError, match=problem):
            await attempt


async def test_cancelling_ends_the_turn_and_a_failure_can_be_resumed(model, runtime):
    agent, forever = Agent(), lambda _: asyncio.Event().wait()
    model.script(forever, forever, ProviderError("No credit.", status=400), Reply("Hi.", usage=Usage(5, 2, cost=0.5)))
    async with agent.stream("One", session="s", runtime=runtime) as run:
        await eventually(lambda: model.requests)
        run.cancel()
        assert (await run.result()).status == "interrupted"
    task = asyncio.create_task(agent.run("Two", session="s", runtime=runtime))
    await eventually(lambda: len(model.requests) == 2)
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(RunError, match="No credit"):
        await agent.run("Three", session="s", runtime=runtime)
    result = await agent.resume("s", runtime=runtime)
    assert (result.output, result.usage.input, result.cost) == ("Hi.", 5, 0.5)


@pytest.mark.parametrize("content", [False, True])
async def test_spans_nest_and_hold_content_only_when_asked(home, model, content):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    model.script(call("inner", input="private"), "private", "private")
    tracing = Tracing(provider=provider, content=content)
    async with Runtime(home.path, plugins={"scripted": model}, tracing=tracing) as runtime:
        await Agent("private", tools=[Agent(name="inner").as_tool()]).run("private", runtime=runtime)
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans["invoke_agent inner"].parent == spans["execute_tool inner"].context
    assert spans["execute_tool inner"].parent == spans["invoke_agent assistant"].context
    assert ("private" in json.dumps([dict(span.attributes) for span in spans.values()])) == content


async def test_nothing_is_left_after_closing_and_a_given_store_stays_open(home, endpoint, runtime):
    endpoint.default = "Hi."
    store = await runtime.profile.store()
    await store.sessions()

    def ours():
        return {thread for thread in threading.enumerate() if not re.search("asyncio|process_request", thread.name)}

    tasks, threads = asyncio.all_tasks(), ours()
    await Agent(tools=[add]).run("Go")
    async with Runtime(store=store) as borrowing:
        await Agent().run("Go", runtime=borrowing)
    async with Runtime(store="memory") as in_memory:
        await Agent().run("Go", runtime=in_memory)
    await eventually(lambda: asyncio.all_tasks() <= tasks and ours() <= threads)
    assert len(await store.sessions()) == 2
    with pytest.raises(HermesError, match="Await the async form"):
        Agent().run_sync("Go")


def test_the_repl(endpoint, monkeypatch, capsys):
    endpoint.script(call("add", first=1), "Two.\x1b[2J")
    monkeypatch.setattr("sys.stdin", io.StringIO("Add\ny\n/quit\n"))
    Agent(tools=[tool(add, needs_approval=True)]).repl()
    out, err = capsys.readouterr()
    assert "Two.[2J" in out and 'Run add {"first": 1}?' in err and endpoint.results == [2]


def test_many_agents_at_once_in_a_web_app(tmp_path):
    assert soak.run(tmp_path, 40)["most at once"] == 40


@pytest.mark.parametrize(("answer", "shown"), [("Your homework.", ""), ("Fine.", "Fine.")])
async def test_a_stream_shows_no_answer_that_an_output_guardrail_refuses(model, runtime, answer, shown):
    def no_homework(_, output):
        if "homework" in output:
            raise Tripwire("No homework.")

    model.script(answer)
    seen = {"text": "", "reply": ""}
    with suppress(RunError):
        async with Agent(output_guardrails=[no_homework]).stream("Hi", runtime=runtime) as stream:
            async for event in stream:
                seen[event.kind] = seen.get(event.kind, "") + event.text
    assert seen == {"text": shown, "reply": shown}
