import threading

import pytest

from hermes import HermesError, ProviderError, Reply
from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from tests.helpers import wait_until

NOT_YET, DONE = '{"done": false, "reason": "No title yet."}', 'Sure:\n```json\n{"done": true, "reason": "Fine."}\n```'


async def begin(session, line):
    await session.post((await run_slash(session, line)).send)
    return await session.drain()


async def status(session):
    return (await run_slash(session, "/goal")).text


async def test_turns_go_on_until_the_judge_agrees(model, open_session):
    model.script("A draft.", NOT_YET, "With a title.", DONE)
    session = await open_session()
    assert (await begin(session, "/goal Write a poem")).answer == "With a title."
    assert [request.task for request in model.requests] == ["", "goal_judge"] * 2
    assert "No title yet." in model.requests[2].messages[-1].text
    assert (await status(session)).startswith("Goal (done, 2 of 20 turns): Write a poem")


async def test_a_spent_budget_pauses_it_and_a_later_process_resumes_it(model, open_session):
    model.script("One.", NOT_YET, "Two.", NOT_YET, "Three.", DONE)
    ending = await begin(session := await open_session(), "/goal Write a poem --budget 2")
    assert ending.status == "unfinished" and "budget of 2 turns" in ending.reason
    later = await open_session(resume=session.id)
    assert "paused" in await status(later)
    assert (await begin(later, "/goal Resume")).answer == "Three."


async def test_pausing_holds_back_a_turn_that_is_already_posted(model, open_session):
    model.script("One.", NOT_YET, "Hello.")
    session = await open_session()
    await session.send((await run_slash(session, "/goal Write a poem")).send)
    await run_slash(session, "/goal pause")
    await session.drain()
    assert (await session.send("Hi")).answer == "Hello." and len(model.requests) == 3


async def test_a_waiting_message_goes_first(model, open_session):
    session = await open_session()

    async def typed_meanwhile(_):
        await session.post("Make it rhyme.")
        return "One."

    model.script(typed_meanwhile, "Rhymed.", DONE)
    assert (await begin(session, "/goal Write a poem")).answer == "Rhymed."


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        (["One.", *[Reply('I could say {"done": true}, but', finish="length")] * 2], "no verdict"),
        (["One.", "Maybe?", "Who knows."], "no verdict"),
        (["One.", ProviderError("No credit.", status=400)], "No credit."),
        (["One.", '{"done": false, "blocked": true, "reason": "It needs a password."}'], "password"),
        ([ProviderError("No credit.", status=400)], "ended as failed"),
    ],
)
async def test_what_cannot_be_judged_or_done_pauses_it(model, open_session, steps, why):
    model.script(*steps)
    assert (await begin(session := await open_session(), "/goal Write a poem")).status != "completed"
    assert "paused" in await status(session) and why in await status(session)


@pytest.mark.parametrize("line", ["x --budget 0", "x --budget many", "x --until", "--until true"])
async def test_a_bad_option_sets_no_goal(open_session, line):
    session = await open_session()
    with pytest.raises(HermesError, match=r"--budget|--until"):
        await run_slash(session, f"/goal {line}")
    assert "There is no goal" in await status(session)


def test_a_command_decides_and_the_goal_survives_a_kill(home, endpoint):
    killed = threading.Event()
    endpoint.script("Not yet.", lambda body: killed.wait(60) and "Lost.", call("terminal", command="touch ok"), "Made.")
    with home.start("-z", "/goal Make the file --until 'ls ok'") as process:
        wait_until(lambda: len(endpoint.requests) == 2)
        process.kill()
    killed.set()
    assert "No such file" in endpoint.requests[1]["messages"][-1]["content"]
    done = home.run("-c", "-Q")
    assert (done.returncode, done.stdout) == (0, "Made.\n") and "The goal is met" in done.stderr


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (["/undo"], "Goal (paused, 0 of"),
        (["/goal clear", "/undo"], "There is no goal"),
        (["/goal clear", "/retry"], "There is no goal"),
        (["/retry"], "Goal (active, 0 of"),
    ],
)
async def test_taking_a_turn_back_does_not_set_an_ended_goal_to_work(model, open_session, lines, left):
    model.script("A poem.", DONE)
    await begin(session := await open_session(), "/goal Write a poem")
    for line in lines:
        await run_slash(session, line)
    assert (await status(session)).startswith(left)
