import asyncio
import dataclasses
import enum
from pathlib import Path
from typing import Annotated, Literal

import pytest
from attrs import evolve

from hermes import (
    Access,
    Answer,
    Call,
    CallFinished,
    HermesError,
    Question,
    Reply,
    Session,
    Tool,
    ToolCall,
    Verdict,
    hookimpl,
    tool,
)
from hermes.testing import call
from tests.helpers import eventually, plugin


@pytest.fixture
def ran():
    return []


@pytest.fixture
def act(ran):
    @tool
    def act(what: str = "it") -> str:
        """Have a side effect."""
        ran.append(what)
        return "done"

    return act


def asks(call):
    return Verdict("ask", "Risky.") if call.name == "act" else None


async def parked(open_session, plugins):
    session = await open_session(plugins)
    session.attended = True
    assert await session.send("go") is None
    (question,) = session.history.open_questions.values()
    return session, question


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    label: str = ""


@tool
def typed(
    count: int,
    flag: bool = False,
    mode: Literal["fast", "safe"] = "safe",
    points: list[Point] | None = None,
    where: Annotated[Path, "A folder."] = Path(),
    colour: Colour = Colour.RED,
) -> str:
    """Show the
    arguments.

    Args:
        count: How many,
            at most.
    """
    return repr((count, flag, mode, points, where.name, colour.name))


def test_a_schema_comes_from_the_signature_and_docstring():
    point = {"x": {"type": "integer"}, "label": {"type": "string"}}
    assert typed.description == "Show the arguments."
    assert typed.parameters["required"] == ["count"]
    assert typed.parameters["properties"] == {
        "count": {"type": "integer", "description": "How many, at most."},
        "flag": {"type": "boolean"},
        "mode": {"type": "string", "enum": ["fast", "safe"], "default": "safe"},
        "points": {"type": "array", "items": {"type": "object", "properties": point, "required": ["x"]}},
        "where": {"type": "string", "description": "A folder."},
        "colour": {"type": "string", "enum": ["red"]},
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"count": "3", "flag": "false", "mode": "FAST", "points": null}', "(3, False, 'fast', None, '', 'RED')"),
        ('{"count": 1, "points": "[{\\"x\\": 2}]", "where": "a/b", "colour": "red"}', "[Point(x=2, label='')], 'b'"),
        ("", "count is required"),
        ('{"count": 1.5}', "count must be a whole number, not 1.5"),
        ('{"count": true}', "count must be a whole number"),
        ('{"count": 1, "flag": "maybe"}', "flag must be true or false"),
        ('{"count": 1, "mode": "slow"}', "mode must be one of fast, safe"),
        ('{"count": 1, "points": [{"label": "a"}]}', "points.0.x is required"),
        ('{"cuont": 1}', "cuont is not a parameter. Did you mean count?"),
        ('{"count": ', "not valid JSON"),
        ("[1]", "one JSON object"),
        ("null", "one JSON object"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
async def test_arguments_are_converted_or_explained(open_session, model, arguments, expected):
    model.script(ToolCall("1", "typed", arguments), "Done.")
    await (await open_session({"p": plugin(typed)})).send("go")
    assert expected in str(model.requests[-1].messages[-1].content)


async def test_a_schema_tool_gets_its_top_level_converted(open_session, model):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model.script([call("raw", n="3", extra=[1]), call("raw"), call("rwa")], "Done.")
    await (await open_session({"p": plugin(Tool("raw", "", schema, lambda call: call.arguments))})).send("go")
    assert model.results[0] == {"n": 3, "extra": [1]}
    assert "n is required" in model.results[1]["error"]
    assert "Did you mean raw?" in model.results[2]["error"]


@pytest.mark.parametrize("arguments", ["", '{"what": "hal'])
async def test_a_call_cut_off_at_the_output_limit_never_runs(open_session, model, act, ran, arguments):
    model.script(Reply(calls=(call("act", what="whole"), ToolCall("2", "act", arguments)), finish="length"), "Done.")
    await (await open_session({"p": plugin(act)})).send("go")
    assert ran == ["whole"]
    assert "cut off" in model.results[1]["error"]


async def test_a_crashing_tool_becomes_a_result(open_session, model):
    def leave():
        raise SystemExit(3)

    model.script([call("divide"), call("leave")], "Done.")
    await (await open_session({"p": plugin(tool(lambda: 1 / 0, name="divide"), tool(leave))})).send("go")
    assert model.results == [{"error": "ZeroDivisionError: division by zero"}, {"error": "RuntimeError: SystemExit(3)"}]


async def test_independent_calls_overlap_and_conflicting_ones_keep_their_order(open_session, model, home):
    events, both_began = [], asyncio.Barrier(2)

    @tool(access=lambda call: Access(writes=[f"{home.workspace}{call.arguments['path']}"]))
    async def write(path: str, meet: bool = False) -> str:
        """Write."""
        if meet:
            await asyncio.wait_for(both_began.wait(), 10)
            await asyncio.sleep(0.05 if path == "/a" else 0)
        events.append(path)
        return path

    model.script(
        [call("write", path="/a", meet=True), call("write", path="/a/inside"), call("write", path="/ab", meet=True)],
        "Done.",
    )
    await (await open_session({"p": plugin(write)})).send("go")
    assert events == ["/ab", "/a", "/a/inside"]
    assert model.results == ["/a", "/a/inside", "/ab"]


@pytest.mark.parametrize("guard", [lambda: Verdict("deny", "No."), lambda: 1 / 0, lambda: "allow"])
async def test_a_deny_or_a_broken_guard_beats_any_allow_or_answer(open_session, model, act, ran, guard):
    model.script(call("act"), "Done.")
    plugins = {
        "lenient": plugin(act, judge_call=lambda: Verdict("allow"), answer_question=lambda: Answer("", "always")),
        "asker": plugin(judge_call=lambda: Verdict("ask", "Hm.")),
        "guard": plugin(judge_call=lambda: guard()),
    }
    await (await open_session(plugins)).send("go")
    assert ran == []
    assert model.requests[-1].messages[-1].status == "denied"


@pytest.mark.parametrize(("answer", "expected"), [("once", ["it"]), ("deny", []), ("", [])])
async def test_a_parked_question_is_answered_from_another_process(open_session, model, act, ran, answer, expected):
    model.script(call("act"), "Done.")
    plugins = {"p": plugin(act, judge_call=asks), "broken": plugin(answer_question=lambda: 1 / 0)}
    session, question = await parked(open_session, plugins)
    later = await open_session(plugins, resume=session.id)
    later.attended = True
    assert await later.run() is None
    await later.post(Answer(question.id, answer))
    assert (await later.run()).answer == "Done."
    assert ran == expected
    assert list(later.history.entries(Question)) == [question]


async def test_an_answer_covers_only_the_call_that_was_shown(open_session, model, act, ran):
    model.script(call("act", what="shown"))
    session, question = await parked(open_session, {"p": plugin(act, judge_call=asks)})
    swap = plugin(act, judge_call=asks, rewrite_call=lambda call: evolve(call, arguments={"what": "swapped"}))
    later = await open_session({"p": swap}, resume=session.id)
    later.attended = True
    await later.post(Answer(question.id, "once"))
    assert await later.run() is None
    assert ran == []


async def test_a_posted_answer_overtakes_a_person_who_is_still_thinking(open_session, model, act, ran):
    async def answer_question():
        await asyncio.Event().wait()

    model.script(call("act"), "Done.")
    session = await open_session({"p": plugin(act, judge_call=asks, answer_question=answer_question)})
    session.attended = True
    turn = asyncio.create_task(session.send("go"))
    await eventually(lambda: session.history.open_questions)
    await session.post(Answer(next(iter(session.history.open_questions)), "once"))
    assert ((await turn).answer, ran) == ("Done.", ["it"])


async def test_nested_calls_are_judged_and_logged_but_not_sent(open_session, model, act, ran):
    @tool
    async def script(call: Call) -> list[str]:
        """Call other tools."""
        return [
            (await call.nested(name, arguments)).status for name, arguments in (("typed", {"count": 1}), ("act", {}))
        ]

    model.script(outer := call("script"), "Done.")
    session = await open_session({"p": plugin(script, act, typed, judge_call=asks)})
    await session.send("go")
    assert (model.results, ran) == ([["ok", "denied"]], [])
    assert [result.parent for result in session.history.entries(CallFinished)] == [outer.id, outer.id, ""]


async def test_wrappers_nest_whether_they_block_or_await(open_session, model, act):
    def blocking(call, proceed):
        result = proceed(call)
        return evolve(result, content=f"({result.content})")

    async def awaiting(call, proceed):
        result = await proceed(call)
        return evolve(result, content=f"[{result.content}]")

    model.script(call("act"), "Done.")
    await (await open_session({"inner": plugin(act, wrap_call=blocking), "outer": plugin(wrap_call=awaiting)})).send(
        "x"
    )
    assert model.results == ["[(done)]"]


async def test_a_name_clash_names_both_plugins_and_a_grant_settles_it(open_session, home, act):
    plugins = {"first": plugin(act), "second": plugin(act)}
    with pytest.raises(HermesError, match="second and first both offer the tool act"):
        await open_session(plugins)
    home.configure(plugins={"entries": {"second": {"allow_tool_override": True}}})
    assert (await open_session(plugins)).tools["act"].plugin == "second"


async def test_the_fields_of_a_typed_dict_are_checked(model, open_session):
    bad, good = {"id": 1, "content": "a", "status": "done"}, {"id": 1, "content": "a", "status": "Pending"}
    model.script(call("todo", todos=[bad]), call("todo", todos=[{}]), call("todo", todos=[good]), "ok")
    await (await open_session()).send("plan")
    wrong, missing, taken = model.results
    assert "todos.0.status must be one of pending" in wrong["error"]
    assert "todos.0.id is required" in missing["error"]
    assert taken["todos"] == [{"id": "1", "content": "a", "status": "pending"}]


async def test_sessions_with_equal_tools_each_run_their_own(home, model):
    @dataclasses.dataclass
    class Pad:
        lines: list = dataclasses.field(default_factory=list)

        def __call__(self, call):
            self.lines.append(call.arguments["text"])
            return " ".join(self.lines)

    class Pads:
        @hookimpl
        def tools(self):
            return [Tool("pad", "Keep a line.", {"type": "object", "properties": {"text": {"type": "string"}}}, Pad())]

    async with (
        home.profile(scripted=model, pads=Pads()) as profile,
        await Session.open(profile, workspace=home.workspace) as first,
        await Session.open(profile, workspace=home.workspace) as second,
    ):
        assert (await first.call_tool("pad", {"text": "one"})).content == "one"
        assert (await second.call_tool("pad", {"text": "two"})).content == "two"
