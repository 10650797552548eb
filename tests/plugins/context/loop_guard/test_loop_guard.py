import pytest

from hermes import tool
from hermes.testing import call
from tests.helpers import plugin


async def test_empty_replies_are_retried_and_never_answered_with_a_progress_note(open_session, model):
    model.script(["Working on it.", call("todo")], "", " ", "", "unreached")
    ending = await (await open_session()).send("go")
    assert (ending.status, ending.answer, model.steps) == ("unfinished", "", ["unreached"])


async def test_one_empty_reply_is_forgiven(open_session, model):
    model.script("", "Here.")
    assert (await (await open_session()).send("go")).answer == "Here."


@pytest.mark.parametrize(("result", "runs"), [({"error": "no"}, 3), ({"output": "no", "exit_code": 1}, 3)])
async def test_a_call_that_keeps_failing_is_refused_and_then_ends_the_turn(open_session, model, result, runs):
    ran = []
    model.script(*[lambda request: call("fail")] * 25)
    session = await open_session({"p": plugin(tool(lambda: ran.append(1) or result, name="fail"))})
    ending = await session.send("go")
    assert (len(ran), len(model.requests), ending.status) == (runs, 6, "unfinished")
    assert "failed 3 times" in model.results[3]["error"]


async def test_the_same_invalid_arguments_end_the_turn_too(open_session, model):
    model.script(*[lambda request: call("read_file")] * 25)
    assert "repeating a read_file call" in (await (await open_session()).send("go")).reason


async def test_a_failing_test_may_be_run_again_after_each_edit(open_session, model):
    tools = plugin(tool(lambda: {"output": "1 failed", "exit_code": 1}, name="test"), tool(lambda: "ok", name="edit"))
    model.script(*[lambda request: [call("edit"), call("test")]] * 8, "Done.")
    assert (await (await open_session({"p": tools})).send("go")).status == "completed"
    assert not any("error" in result for result in model.results)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("config", "flags"), [({}, ["--max-turns", "2"]), ({"agent": {"max_turns": 2}}, []), ({"max_turns": 2}, [])]
)
def test_the_step_limit_leaves_the_task_unfinished(home, endpoint, config, flags):
    home.configure(**config)
    endpoint.default = lambda body: ["All done!", call("todo")]
    run = home.run("-z", "go", *flags)
    assert (run.returncode, run.stdout, len(endpoint.requests)) == (1, "", 2)
    assert "not finished" in run.stderr
