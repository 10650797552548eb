import asyncio

import pytest

from hermes import HermesError, ModelChoice, Reply, Session, Usage, UserMessage
from hermes.testing import call
from hermes_builtins.background.api import Work, work_of
from hermes_builtins.driver.api import status_of
from hermes_builtins.slash.api import display_of, run_slash, slash_commands
from tests.helpers import eventually, lay_out, plugin


async def say(session, line):
    return (await run_slash(session, line)).text


def texts(model):
    return [message.text for message in model.requests[-1].messages]


async def chatted(open_session, model, *messages, **keywords):
    session = await open_session(**keywords)
    for message in messages:
        model.script(message.upper())
        await session.send(message)
    return session


async def test_every_everyday_command_is_there_and_answers_with_no_arguments(open_session, model):
    session = await chatted(open_session, model, "one")
    shows = "help model provider title resume sessions rollback stop tasks personality reasoning skin verbose busy"
    for name in f"{shows} tools toolsets skills usage status compress yolo".split():
        assert await say(session, f"/{name.upper()}"), name
    others = {"new", "reset", "clear", "retry", "undo", "branch", "background", "reload-mcp", "quit", "exit", "q"}
    assert others <= (await slash_commands(session)).keys()


async def test_undo_and_retry_keep_a_model_chosen_since(open_session, model):
    session = await chatted(open_session, model, "one", "two", "three")
    await say(session, "/model big")
    assert "two" in await say(session, "/undo 2")
    assert (await run_slash(session, "/retry")).go_on
    model.script("Again.")
    await session.run(go_on=True)
    assert texts(model) == ["one"]
    again = await open_session(resume=session.id)
    assert again.model.model == "big" and [m.text for m in again.history.messages] == ["one", "Again."]


async def test_undo_takes_a_steered_turn_whole(open_session, model):
    session = await chatted(open_session, model, "one")

    async def steered(_):
        await session.post("and this", steer=True)
        with pytest.raises(HermesError, match="still at work"):
            await say(session, "/undo")
        return "First."

    model.script(steered, "Second.")
    assert (await session.send("two")).answer == "Second."
    await say(session, "/undo")
    assert len(session.history.messages) == 2 and not session.history.in_turn


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("/undo", "no message yet"),
        ("/undo x", "a number"),
        ("/branch", "nothing to branch"),
        ("/busy quue", "Did you mean queue"),
        ("/personality pirat", "Did you mean pirate"),
        ("/reasoning huge", "Choose from"),
        ("/toolsets fil", "Did you mean file"),
        ("/provider nowhere", "nowhere"),
        ("/resume nothing", "No session"),
        ("/stop bg9", "See /tasks"),
        ("/help modle", "Did you mean /model"),
    ],
)
async def test_mistakes_are_named(open_session, line, words):
    with pytest.raises(HermesError, match=words):
        await run_slash(await open_session(), line)


async def test_a_branch_goes_its_own_way_and_is_not_billed_twice(open_session, model):
    model.script(Reply("ONE", usage=Usage(1200, 30, 1000, cost=0.5)))
    session = await open_session()
    await session.send("one")
    report = await say(session, "/usage")
    assert "1,200 tokens, 1,000 of them" in report and "$0.5000" in report
    async with (await run_slash(session, "/branch other way")).switch as branch:
        assert (await status_of(branch)).used.input == 0
        model.script("TWO")
        await branch.send("two")
        assert texts(model) == ["one", "ONE", "two"] and len(session.history.messages) == 2
    for reference in ("1", "Other Way", "latest"):
        async with (await run_slash(session, f"/resume {reference}")).switch as resumed:
            assert resumed.id == branch.id


async def test_a_user_of_a_chat_app_reaches_neither_others_sessions_nor_the_config(open_session, model, home):
    owners = await chatted(open_session, model, "secret plan")
    guest = await open_session(source="telegram", user="7")
    assert owners.id not in await say(guest, "/sessions") + await say(guest, "/sessions secret")
    with pytest.raises(HermesError, match="None of your"):
        await run_slash(guest, f"/resume {owners.id}")
    await say(guest, "/busy queue")
    assert display_of(guest).busy_input_mode == "queue" and not (home.path / "config.yaml").exists()


async def test_display_settings_are_read_kindly_and_saved(open_session, home):
    config = "display:\n  tool_progress: off  # quiet\n  skin: neon\n  platforms:\n    slack: {streaming: no}\n"
    lay_out(home.path, {"config.yaml": config, "skins/mine.yaml": "colors:\n  ui_accent: '#ff8800'\n"})
    session = await open_session()
    assert (display_of(session).tool_progress, display_of(session).streaming) == ("off", True)
    assert len([notice for notice in home.notices if "line 3" in notice and "neon" in notice]) == 1
    assert not display_of(await open_session(source="slack")).streaming
    for line in ("/skin MINE", "/busy steer", "/verbose", "/reasoning hide"):
        await say(session, line)
    saved = display_of(await open_session())
    assert saved[:2] == ("steer", "new") and (saved.accent, saved.show_reasoning) == ("#ff8800", False)
    assert "# quiet" in (home.path / "config.yaml").read_text()


async def test_personality_effort_and_toolsets_reach_the_request(open_session, model, home):
    own = {"Gardener": {"system_prompt": "Love plants.", "tone": "dry"}}
    home.configure(display={"personality": "gardener"}, agent={"personalities": own}, personalities={"cat": "Purr."})
    session = await chatted(open_session, model, "one")
    assert "Love plants.\nTone: dry" in model.requests[-1].prompt
    offered = model.requests[-1].tools
    for line in ("/personality cat", "/reasoning HIGH", "/toolsets file, terminal", "/tools disable terminal"):
        await say(session, line)
    model.script("TWO")
    await session.send("two")
    request = model.requests[-1]
    assert "Purr." in request.prompt and "plants" not in request.prompt
    assert request.options["reasoning_effort"] == "high"
    assert {tool.name for tool in request.tools} == {"read_file", "write_file", "patch", "search_files"}
    await say(session, "/toolsets default")
    assert session.history.setup.tools == offered


async def test_quick_commands(open_session, home, model):
    lay_out(home.path, {".env": "ACME_API_KEY=abcdef0123456789\n"})
    home.configure(
        quick_commands={
            "Beds": {"type": "exec", "command": 'echo "four$ACME_API_KEY"; cat ../.hermes/.env; exit 3'},
            "m": {"type": "alias", "target": "/model"},
            "loop": {"type": "alias", "target": "loop"},
            "odd": "echo",
        }
    )
    session = await open_session()
    output = await say(session, "/beds")
    assert output.startswith("four\n") and output.endswith("[exit 3]") and "abcdef0123456789" not in output
    assert "Model: big" in await say(session, "/m big")
    for line, words in (("/loop", "circle"), ("/odd", r"line \d+.*type: exec"), ("/beds x", "no arguments")):
        with pytest.raises(HermesError, match=words):
            await run_slash(session, line)
    assert not model.requests


async def test_a_background_task_is_steered_and_reports_outside_the_conversation(open_session, model, home):
    release = asyncio.Event()

    async def held(_):
        await release.wait()
        return "First."

    model.script(held, "Weeded.")
    session = await open_session()
    session.attended = True
    await say(session, "/background weed the beds")
    await eventually(lambda: model.requests)
    assert "bg1  task, running: weed the beds" in await say(session, "/tasks")
    await say(session, "/tasks steer bg1 only the north one")
    release.set()
    await eventually(lambda: any("bg1 done" in notice and "Weeded." in notice for notice in home.notices))
    assert texts(model)[-1] == "only the north one" and not session.history.messages


async def test_only_stop_ends_background_work(open_session, model, home, monkeypatch):
    monkeypatch.setattr("hermes_builtins.terminal.processes.QUICK_END_SECONDS", 0)

    async def broken():
        raise RuntimeError("stuck")

    session = await open_session({"odd": plugin(background_work=lambda: [Work("x1", "job", "odd", stop=broken)])})
    session.attended = True
    session.options["learning"] = False
    model.script(call("terminal", command="read line; echo $line > heard; sleep 60", background=True), "Started.")
    await session.send(UserMessage("serve"))
    model.script(lambda _: asyncio.Event().wait())
    await say(session, "/bg wait")
    await eventually(lambda: not model.steps)
    await session.cancel()
    await session.run()
    assert [work.status for work in await work_of(session)] == ["running"] * 3
    await say(session, "/tasks steer proc hello")
    await eventually(lambda: (home.workspace / "heard").exists())
    assert "x1 could not be stopped" in await say(session, "/stop")
    assert [work.status for work in await work_of(session) if work.id != "x1"] == ["stopped"] * 2


async def test_the_models_to_pick_from_are_those_that_the_endpoint_lists(home, endpoint):
    async with home.profile() as profile, await Session.open(profile, model=ModelChoice(model="mine")) as session:
        choices = await (await slash_commands(session))["model"].choices(session)
        assert list(choices.items())[:2] == [("mine", "in use"), ("scripted", "custom")]
        assert "qwen3:8b at custom" in await say(session, "/model qwen3:8b")
        assert "big at custom" in await say(session, "/model Custom:big")
