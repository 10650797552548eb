import asyncio
import json
import subprocess
import threading

import pytest

from hermes import Answer, Mail, ProviderError, Reply, Usage, Verdict
from hermes.questions import open_questions
from hermes.testing import call
from hermes_builtins.background.api import work_of
from hermes_builtins.driver.api import status_of
from hermes_builtins.slash.api import run_slash
from tests.helpers import Terminal, eventually, invoke, plugin, wait_until


def scripts(model, **by_first_word):
    """Sessions run side by side, so each gets its own script, by the first word of its first message."""
    left = {word: list(steps) for word, steps in by_first_word.items()}

    def step(request):
        model.steps.append(step)
        chosen = left[request.messages[0].text.split()[0]].pop(0)
        return chosen(request) if callable(chosen) else chosen

    model.script(step)


def requests_of(model, word):
    return [request for request in model.requests if request.messages[0].text.startswith(word)]


async def forever(_request):
    await asyncio.Event().wait()


async def until_posted(session):
    async with asyncio.timeout(30):
        while not await session.store.inbox(session.id):
            await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def manual(home):
    home.configure(approvals={"mode": "manual"})


async def test_a_child_starts_fresh_with_fewer_tools_and_only_its_summary_comes_back(home, model, open_session):
    (home.workspace / "AGENTS.md").write_text("Indent with tabs.")
    (home.workspace / "notes.txt").write_text("a private detail")
    scripts(
        model,
        top=[call("delegate_task", goal="read the notes", context="They are in notes.txt."), "Waiting.", "All done."],
        read=[[call("read_file", path="notes.txt"), call("clarify", question="Which?")], "One line."],
    )
    session = await open_session(options={"toolsets": ["file", "clarify", "delegation"]})
    assert (await session.send("top secret plan")).answer == "All done."
    first, last = requests_of(model, "read")
    assert "Indent with tabs." in first.prompt and "notes.txt." in first.messages[0].text
    assert len(first.messages) == 1 and first.session.parent == session.id
    assert {"clarify", "delegate_task", "terminal", "memory"}.isdisjoint(first.session.tools)
    assert "There is no tool" in last.messages[-1].content
    assert model.results[0]["status"] == "dispatched"
    assert model.requests[-1].messages[-1].text == "[Subagent report: completed] read the notes\nOne line."
    assert "private detail" not in str(model.requests[-1].messages)


async def test_a_task_cannot_name_more_toolsets_than_its_parent_has(model, open_session):
    scripts(model, top=[call("delegate_task", goal="kid", toolsets=["all"]), "Waiting.", "Done."], kid=["Hi."])
    await (await open_session(options={"toolsets": ["file", "delegation"]})).send("top")
    assert "terminal" not in requests_of(model, "kid")[0].session.tools


async def test_no_more_run_at_once_than_the_config_allows_and_a_failure_is_reported(home, model, open_session):
    home.configure(delegation={"max_concurrent_children": 2})
    running, most, both = set(), [], asyncio.Event()

    async def slow(request):
        running.add(request.session.id)
        most.append(len(running))
        if len(running) == 2:
            both.set()
        await both.wait()
        await asyncio.sleep(0.05)
        running.remove(request.session.id)
        return f"Used {request.model.model}."

    tasks = [{"goal": "kid 1", "model": "small"}, *({"goal": f"kid {n}"} for n in (2, 3, 4)), {"goal": "bad"}]
    top = [call("delegate_task", tasks=json.dumps(tasks)), "Waiting.", "Done."]
    scripts(model, top=top, kid=[slow] * 4, bad=[ProviderError("No credit.", status=400)])
    await (await open_session()).send("top")
    report = model.requests[-1].messages[-1].text
    assert max(most) == 2 and "kid 1\nUsed small." in report and report.count("Used scripted.") == 3
    assert "[Subagent report: failed] bad\nNo credit." in report


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "give a goal"),
        ({"tasks": [{"goal": " "}]}, "a goal is empty"),
        ({"tasks": [{"goal": "x"}] * 51}, "1 to 50"),
        ({"goal": "x", "role": "boss"}, "leaf"),
        ({"goal": "x", "modle": "m"}, "Did you mean model"),
        ({"tasks": "not json"}, "Bad arguments"),
    ],
)
async def test_bad_arguments_start_nothing(model, open_session, arguments, problem):
    model.script(call("delegate_task", **arguments), "Sorry.")
    await (await open_session()).send("go")
    assert problem in model.results[0]["error"]


@pytest.mark.parametrize(("depth", "allowed"), [(1, False), (2, True)])
async def test_an_orchestrator_waits_for_its_own_children(home, model, open_session, depth, allowed):
    home.configure(delegation={"max_spawn_depth": depth, "max_concurrent_children": 1})
    scripts(
        model,
        top=[call("delegate_task", goal="lead", role="orchestrator"), "Waiting.", "Done."],
        lead=[call("delegate_task", goal="kid", role="orchestrator"), "Led."],
        kid=["Worked."],
    )
    await (await open_session()).send("top")
    result = json.loads(requests_of(model, "lead")[-1].messages[-1].content)
    if allowed:
        assert [(one["status"], one["summary"]) for one in result["results"]] == [("completed", "Worked.")]
        assert "delegate_task" not in requests_of(model, "kid")[0].session.tools
    else:
        assert "There is no tool" in result["error"]


async def test_a_child_past_its_time_reports_what_it_did(home, model, open_session):
    home.configure(delegation={"child_timeout_seconds": 2})
    kid = [["Half way.", call("todo")], forever]
    scripts(model, top=[call("delegate_task", goal="kid"), "Waiting.", "Done."], kid=kid)
    await (await open_session()).send("top")
    report = model.requests[-1].messages[-1].text
    assert all(part in report for part in ("timeout", "child_timeout_seconds", "Half way.", "- todo"))


async def test_a_childs_time_limit_does_not_start_again_after_a_question(home, model, open_session):
    home.configure(delegation={"child_timeout_seconds": 2})
    (home.workspace / "old").mkdir()

    def slowly(step):
        async def reply(_):
            await asyncio.sleep(1.3)
            return step

        return reply

    kid = [slowly(call("terminal", command="rm -rf old")), slowly("Removed.")]
    scripts(model, top=[call("delegate_task", goal="kid"), "Started."], kid=kid)
    session = await open_session(options={"learning": False})
    session.attended = True
    await session.send("top")
    async with asyncio.timeout(30):
        while not (asked := await open_questions(session.store)):
            await asyncio.sleep(0.05)
    await asyncio.sleep(0.3)  # until it has parked
    [(child, record)] = asked
    await session.store.post(child, Mail(Answer(record.entry.id, "once")))
    await until_posted(session)
    [report] = await session.store.inbox(session.id)
    assert "[Subagent report: timeout]" in report.content.text


async def test_with_a_person_there_a_child_outlives_messages_and_can_be_steered(model, open_session):
    go = asyncio.Event()

    async def held(_):
        await go.wait()
        return call("todo")

    scripts(model, top=[call("delegate_task", goal="kid"), "Started.", forever, "Noted."], kid=[held, "Blue."])
    session = await open_session(options={"learning": False})
    session.attended = True
    assert (await session.send("top")).answer == "Started."
    turn = asyncio.create_task(session.send("Anything else?"))
    await eventually(lambda: len(model.requests) == 4)
    await session.cancel()
    assert (await turn).status == "interrupted"
    [work] = await work_of(session)
    assert (work.kind, work.status) == ("subagent", "running")
    await work.steer("Use blue.")
    go.set()
    await until_posted(session)
    assert requests_of(model, "kid")[-1].messages[-1].text == "Use blue."
    assert (await session.run()).answer == "Noted."
    assert [work.status for work in await work_of(session)] == ["done"]


async def test_stopping_ends_queued_children_too_and_starts_no_turn(home, model, open_session):
    home.configure(delegation={"max_concurrent_children": 1})
    top = [call("delegate_task", tasks=[{"goal": "kid 1"}, {"goal": "kid 2"}]), "Started.", "I see."]
    scripts(model, top=top, kid=[forever, forever])
    session = await open_session(options={"learning": False})
    session.attended = True
    await session.send("top")
    for work in reversed(await work_of(session)):
        await work.stop()
    async with asyncio.timeout(30):
        while any(work.active for work in await work_of(session)):
            await asyncio.sleep(0.01)
    assert await session.run() is None
    await session.send("What happened?")
    assert model.requests[-1].messages[-1].context.count("The user stopped it.") == 2


@pytest.mark.parametrize("through", ["the frontend's hook", "the inbox"])
async def test_a_childs_approval_reaches_the_parents_user(home, model, open_session, through):
    (home.workspace / "old").mkdir()
    kid = [call("terminal", command="rm -rf old"), "Removed."]
    scripts(model, top=[call("delegate_task", goal="kid"), "Started."], kid=kid)
    session, asked = await open_session(options={"learning": False}), []

    async def answer_question(session, question):
        asked.append((session.id, question))
        return None if through == "the inbox" else Answer(question.id, "once")

    session.attended = True
    session.add_plugin("screen", plugin(answer_question=answer_question))
    await session.send("top")
    await eventually(lambda: asked)
    if through == "the inbox":
        [(child, record)] = await open_questions(session.store)
        assert (home.workspace / "old").exists() and [work.status for work in await work_of(session)] == ["waiting"]
        await session.store.post(child, Mail(Answer(record.entry.id, "once")))
    await until_posted(session)
    assert not (home.workspace / "old").exists() and asked[0][1].arguments == {"command": "rm -rf old"}


async def test_a_child_is_held_to_the_guards_of_its_parents_session(home, model, open_session):
    kid = [call("write_file", path="x", content=""), "Refused."]
    scripts(model, top=[call("delegate_task", goal="kid"), "Waiting.", "Done."], kid=kid)
    session = await open_session()
    session.add_plugin("guard", plugin(judge_call=lambda call: Verdict("deny") if call.name == "write_file" else None))
    await session.send("top")
    assert not (home.workspace / "x").exists()


async def test_each_child_can_have_a_worktree(home, model, open_session):
    def git(*words):
        return subprocess.run(["git", *words], cwd=home.workspace, check=True, capture_output=True, text=True).stdout

    (home.workspace / "a.txt").write_text("one\n")
    for words in ("init", "config user.name T", "config user.email t@example.com", "add .", "commit -m first"):
        git(*words.split())
    (hook := home.workspace / ".git/hooks/post-checkout").write_text(f"#!/bin/sh\ntouch {home.path}/hook-ran\n")
    hook.chmod(0o755)
    edit = call("terminal", command="echo two >> a.txt && git commit -qam second")
    top = [call("delegate_task", goal="kid", worktree=True), "Waiting.", "Done."]
    scripts(model, top=top, kid=[edit, "Committed."])
    await (await open_session()).send("top")
    branch = model.requests[-1].messages[-1].text.split("on the branch ")[1].split(".")[0]
    assert git("show", f"{branch}:a.txt") == "one\ntwo\n" and (home.workspace / "a.txt").read_text() == "one\n"
    assert git("status", "--porcelain") == "" and not (home.path / "hook-ran").exists()


def by_role(parent, child):
    def step(body):
        steps = child if "You are a subagent" in body["messages"][0]["content"] else parent
        chosen = steps[min(sum(message["role"] == "assistant" for message in body["messages"]), len(steps) - 1)]
        return chosen(body) if callable(chosen) else chosen

    return step


def repeat_last(body):
    return body["messages"][-1]["content"]


def test_a_child_carries_on_after_a_kill_and_repeats_nothing(home, endpoint):
    killed = threading.Event()
    child = [call("terminal", command="echo once >> marks"), lambda body: killed.wait(60) and "Marked."]
    endpoint.default = by_role([call("delegate_task", goal="mark it"), "Waiting.", repeat_last], child)
    with home.start("-z", "go") as process:
        wait_until(lambda: len(endpoint.requests) == 4)
        process.kill()
    killed.set()
    done = home.run("-c", "-Q")
    assert done.returncode == 0 and "mark it\nMarked." in done.stdout, done.stderr
    assert (home.workspace / "marks").read_text() == "once\n"


@pytest.mark.usefixtures("in_process")
def test_a_parked_child_parks_its_parent_and_one_answer_carries_both_on(home, endpoint):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    (home.workspace / "old").mkdir()
    child = [call("terminal", command="rm -rf old"), "Removed."]
    endpoint.default = by_role([call("delegate_task", goal="clean"), "Waiting.", repeat_last], child)
    parked = home.run("-z", "go")
    assert parked.returncode == 1 and (home.workspace / "old").exists()
    done = home.run("approvals", "approve", parked.stderr.split("approvals approve ")[1][:12])
    assert "clean\nRemoved." in done.stdout and not (home.workspace / "old").exists()


@pytest.mark.usefixtures("in_process")
def test_a_task_for_another_profile_needs_a_yes_and_runs_as_that_profile(home, endpoint):
    (other := home.path / "profiles/writer").mkdir(parents=True)
    (other / "SOUL.md").write_text("You are the writer.")
    (other / "config.yaml").write_text((home.path / "config.yaml").read_text())
    child = [lambda body: body["messages"][0]["content"][:19]]
    endpoint.default = by_role([call("delegate_task", goal="who", profile="writer"), repeat_last], child)
    assert "needs the user's approval" in home.run("-z", "go").stdout
    assert "who\nYou are the writer." in home.run("--yolo", "-z", "go").stdout


@pytest.mark.parametrize("line", ["/undo", "/retry"])
async def test_taking_a_turn_back_stops_its_children_and_no_others(model, open_session, line):
    top = [call("delegate_task", goal="first"), "Started.", call("delegate_task", goal="second"), "Started."]
    scripts(model, top=top, first=[forever], second=[forever])
    (session := await open_session()).attended = True
    await session.send("top")
    await session.send("one more")
    await eventually(lambda: requests_of(model, "first") and requests_of(model, "second"))
    await run_slash(session, line)
    assert [work.status for work in await work_of(session)] == ["running", "stopped"]
    if line == "/undo":
        await run_slash(session, line)
        assert requests_of(model, "first")[0].session.history.ending.status == "interrupted"
    assert len(await session.store.list_state("delegation")) == (line == "/retry")
    assert not await session.store.inbox(session.id)


@pytest.mark.parametrize("profile", ["", "writer"])
@pytest.mark.parametrize("role", ["leaf", "orchestrator"])
def test_the_cost_of_children_and_theirs_counts_toward_the_parents_limit(home, endpoint, tmp_path, profile, role):
    free = {"scripted": {"input": 0, "output": 0}}
    prices = {"prices": {"dear": {"input": 1, "output": 0}, **free}}
    home.configure(delegation={"max_spawn_depth": 2}, approvals={"mode": "off"}, spending=prices)
    (other := home.path / "profiles/writer").mkdir(parents=True)
    (other / "config.yaml").write_text((home.path / "config.yaml").read_text())
    home.configure(spending={"per_turn": 2} | ({"prices": free} if profile else prices))

    def answer(body):
        goal, is_first = body["messages"][1]["content"], len(body["messages"]) == 2
        if goal.startswith("spend"):
            return Reply("Spent.", usage=Usage(input=3_000_000, output=1))
        if goal.startswith("top") and is_first:
            task = {"goal": "spend", "model": "dear"} if role == "leaf" else {"goal": "lead", "role": role}
            return call("delegate_task", profile=profile, **task)
        return call("delegate_task", goal="spend", model="dear") if is_first else "Waiting."

    endpoint.default = answer
    ending = home.send("top")
    assert ending.status == "failed" and "This turn has cost $3.00" in ending.reason


async def test_a_sessions_usage_counts_each_child_and_side_job_once(model, open_session):
    dear = Reply("Done.", usage=Usage(input=10, cost=1.5))
    scripts(model, top=[call("delegate_task", goal="kid"), "Waiting.", "Done."], kid=[dear], side=[dear, dear])
    session, other = await open_session(), await open_session()
    await session.send("top")
    assert (await status_of(session)).used.cost == 1.5
    for asker in (session, other):
        await asker.ask("goal_judge", "Judge.", "side")
    for _ in range(2):
        used = (await status_of(session)).used
        assert (used.requests, used.cost) == (5, 3)


def test_the_usage_file_counts_children(home, endpoint, tmp_path):
    endpoint.default = by_role([call("delegate_task", goal="kid"), "Waiting.", "Done."], ["Hello."])
    invoke(home, "chat", "-z", "go", "--in", home.workspace, "--usage-file", tmp_path / "usage.json")
    assert json.loads((tmp_path / "usage.json").read_text())["api_calls"] == len(endpoint.requests) == 4


def test_leaving_a_chat_says_that_its_children_wait_and_they_go_on_when_it_is_resumed(home, endpoint):
    home.configure(approvals={"mode": "off"})
    child = [call("terminal", command="touch begun; sleep 300"), call("terminal", command="touch again; sleep 300")]
    endpoint.default = by_role([call("delegate_task", goal="kid"), "Waiting."], child)
    with Terminal(home) as terminal:
        terminal.expect("/help lists")
        terminal.type("go\n")
        terminal.expect("1 in background")
        wait_until((home.workspace / "begun").exists)
        terminal.type("/new\n")
        terminal.type(terminal.expect(r"wait for you: (/resume \w{22})")[1] + "\n")
        terminal.expect("1 in background")
        wait_until((home.workspace / "again").exists)
        terminal.type("/quit\n")
        terminal.expect("Subagents were still at work")
