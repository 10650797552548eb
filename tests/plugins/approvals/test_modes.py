import pytest

from hermes import ProviderError, Reply, Verdict
from hermes.testing import call
from hermes_builtins.approvals.api import describe_question
from hermes_builtins.slash.api import run_slash
from tests.helpers import plugin


@pytest.mark.parametrize("mode", ["manual", "auto", " Manual "])
async def test_manual_asks_with_the_whole_command_and_its_reason(home, attended, attempt, person, victim, mode):
    home.configure(approvals={"mode": mode})
    folder, session = victim(), await attended()
    command = f"echo {'x' * 500}\r\x1b[2K\u202e\nrm victim -fR"
    assert "refused" in (await attempt(session, command))["error"]
    shown = describe_question(person.asked[0])
    assert f"echo {'x' * 500}\\r\\x1b[2K\\u202e\n    rm victim -fR\n" in shown
    assert "victim" in person.asked[0].text and person.asked[0].choices == ("once", "session", "always", "deny")
    assert folder.exists()
    person.answers = ["once"]
    await attempt(session, "rm victim -fR")
    assert not folder.exists()
    assert sum("Using manual" in notice for notice in home.notices) == (mode == "auto")


@pytest.mark.parametrize(
    ("judged", "runs"),
    [
        ("APPROVE", True),
        ("**Approve.**", True),
        ("ASK", False),
        ("DENY", False),
        ("I would not APPROVE this", False),
        ("APPROVE, probably", False),
        ("", False),
        (Reply("APPROVE", finish="length"), False),
        (ProviderError("down"), False),
    ],
)
async def test_smart_is_the_default_and_doubt_means_ask(attended, attempt, model, person, victim, judged, runs):
    folder = victim()
    await attempt(await attended(), "rm -r victim", judged=[judged])
    assert (folder.exists(), len(person.asked)) == (not runs, not runs)
    assert model.requests[1].task == "approval" and "tidy up" in model.requests[1].messages[0].text


async def test_the_model_settles_neither_the_users_ask_rule_nor_another_guard(home, attended, attempt, person):
    home.configure(approvals={"ask": ["touch *"]})
    session = await attended()
    await attempt(session, "touch a")
    session.add_plugin("guard", plugin(judge_call=lambda: Verdict("ask", "Sure?")))
    await attempt(session, "mkdir a")
    assert len(person.asked) == 2 and not (home.workspace / "a").exists()


@pytest.mark.parametrize("line", ["mode: off", "mode: 'off'", "mode: false", "mode: OFF"])
async def test_off_asks_nothing_but_deny_rules_hold(home, attended, attempt, person, victim, line):
    (home.path / "config.yaml").write_text(f"approvals:\n  {line}\n  deny: ['RM * keep']\n  ask: ['rm *']\n")
    folder, kept, session = victim(), victim("keep"), await attended()
    await attempt(session, "rm -r victim")
    assert "approvals.deny" in (await attempt(session, "true && env /bin/r''m -r keep"))["error"]
    assert "plainly" in (await attempt(session, "$(cat name) -r keep"))["error"]
    assert (folder.exists(), kept.exists(), person.asked) == (False, True, [])


async def test_yolo_is_switched_for_one_session(home, attended, attempt, person, victim):
    home.configure(approvals={"mode": "manual"})
    session = await attended()
    for line, asked in (("/yolo", 0), ("/yolo", 1), ("/YOLO on", 1), ("/yolo off", 2)):
        await run_slash(session, line)
        await attempt(session, f"rm -r {victim().name}")
        assert len(person.asked) == asked


async def test_what_is_typed_into_a_background_shell_is_judged(home, attended, attempt, person, victim, monkeypatch):
    monkeypatch.setattr("hermes_builtins.terminal.processes.QUICK_END_SECONDS", 0)
    home.configure(approvals={"mode": "manual"})
    folder, session = victim(), await attended()
    id = (await attempt(session, "cat", background=True))["session_id"]
    for data in ("print('it is (fine", "$5 please", "rm -r victim"):
        await attempt(session, tool="process", action="submit", session_id=id, data=data)
    assert [question.arguments["data"] for question in person.asked] == ["rm -r victim"] and folder.exists()


async def test_the_model_sees_the_task_and_not_only_the_last_remark(attended, attempt, model, victim):
    victim()
    session = await attended()
    for text in ("Clean the build, but keep victim.", *["Go on."] * 8):
        model.script("ok")
        await session.send(text)
    await attempt(session, "rm -r victim", judged=["ASK"])
    [judged] = [request.messages[0].text for request in model.requests if request.task == "approval"]
    assert judged.index("keep victim") < judged.index("tidy up") and judged.count("Go on.") == 4


@pytest.mark.parametrize("typed", ["add a backup first", "{id} add a backup first"])
async def test_the_words_of_a_refusal_reach_the_model(home, open_session, model, victim, typed):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    folder = victim()
    session = await open_session()
    model.script(call("terminal", command="rm -r victim"), "ok")
    assert await session.send("Go.") is None
    [id] = session.history.open_questions
    await run_slash(session, f"/deny {typed.format(id=id)}")
    await session.run()
    assert 'said: "add a backup first"' in model.results[0]["error"] and folder.exists()
