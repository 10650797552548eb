import asyncio
import json
import signal
import subprocess
import threading
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from hermes import Answer, Delta, ModelChoice, Question, Session, TurnEnded
from hermes.hooks import invoke
from hermes.testing import call
from hermes_builtins.cluster.api import TURN, Cluster
from hermes_builtins.cluster.turns import run_turns
from tests import servers
from tests.helpers import eventually, plugin, wait_until, without_receipt, without_time
from tests.plugins.chats.desk import Desk
from tests.plugins.chats.desk import serving as desk_serving
from tests.plugins.server.serving import serving as api_serving
from tests.soak import cluster as soak

pytestmark = pytest.mark.timeout(300)


async def until(events, kind):
    seen = []
    async with asyncio.timeout(60):
        while not isinstance(getattr(event := await anext(events), "entry", None), kind):
            seen.append(event)
    return event.entry, seen


def test_turns_survive_killed_and_frozen_workers_and_a_crash_of_postgres(tmp_path, postgres, temporal):
    landed = soak.run(tmp_path, 30, ["kill", "postgres", "freeze"], postgres, temporal)
    assert any(name.startswith("kill") for name in landed) and any(name.startswith("freeze") for name in landed)


@pytest.mark.slow
async def test_streaming_approvals_steering_stopping_and_draining_work_from_elsewhere(home, endpoint, cluster):
    home.configure(approvals={"mode": "manual"})
    home.environ["HERMES_LOG_FORMAT"], port, go = "json", servers.free_port(), threading.Semaphore(0)
    (home.workspace / "old").mkdir()

    def held(step):
        return lambda body: go.acquire(timeout=60) and step

    endpoint.script(
        call("terminal", command="rm -rf old"), held(call("todo")), "Steered.", held("Lost."), held("Last.")
    )
    with soak.workers_of(home, 1, "--monitor", str(port)) as [worker]:
        async with home.profile() as profile, aclosing((store := await profile.store()).follow("s")) as events:
            session = await Session.open(profile, workspace=home.workspace, id="s", source="chat")
            session.attended = True
            await session.post("A private message")
            await soak.hand_over(session)
            question, _ = await until(events, Question)
            await profile.get(Cluster).finish(TURN, "s")
            metrics = httpx2.get(f"http://127.0.0.1:{port}/metrics").text
            assert 'hermes_worker_busy{kind="turn"} 0.0' in metrics and (home.workspace / "old").exists()
            assert httpx2.get(f"http://127.0.0.1:{port}/health").json() == {"status": "ok"}

            await session.post(Answer(question.id, "once"))
            await soak.hand_over(session)
            await eventually(lambda: len(endpoint.requests) == 2, 60)
            await session.post("Be brief.", steer=True)
            go.release()
            ending, seen = await until(events, TurnEnded)
            assert ending.answer == "Steered." and Delta("text", "Steered.") in seen
            assert without_time(endpoint.requests[-1]["messages"][-1]["content"]) == "Be brief."

            for number, interrupt in ((4, session.cancel), (5, lambda: invoke(worker.send_signal, signal.SIGTERM))):
                await session.post("More")
                await soak.hand_over(session)
                await eventually(lambda number=number: len(endpoint.requests) == number, 60)
                await interrupt()
                if number == 5:
                    await eventually(lambda: "draining" in httpx2.get(f"http://127.0.0.1:{port}/health").text)
                    go.release(2)
                assert (await until(events, TurnEnded))[0].status == ("interrupted" if number == 4 else "completed")
            assert await invoke(worker.wait) == 0 and not await store.inbox("s")
            assert {"s", None} == {json.loads(line)["session"] for line in worker.stderr}
            handle = (await profile.get(Cluster).client()).get_workflow_handle(f"{cluster['queue']}/turn/s")
            payloads = [event.SerializeToString() for event in (await handle.fetch_history()).events]
            assert payloads and not any(word in data for data in payloads for word in (b"private", b"More", b"Last"))


@pytest.mark.slow
def test_a_timer_fires_a_job_with_no_gateway_left_and_a_worker_does_a_kanban_task(home, endpoint, cluster):
    endpoint.default = lambda body: call("kanban_complete", summary="Did it.") if "Task t_" in str(body) else "Ran."
    home.run("cron", "create", "every 1h", "Water.", "--name", "plants")
    home.run("kanban", "create", "Count", "--assignee", "default")
    listing = [servers.TEMPORAL, "workflow", "list", "--address", cluster["temporal"]]
    with home.start("gateway", "run") as gateway:
        home.run("cron", "edit", "plants", "--schedule", (datetime.now(UTC) + timedelta(seconds=15)).isoformat())
        wait_until(
            lambda: subprocess.run(listing, capture_output=True, text=True).stdout.count(cluster["queue"]) == 2, 60
        )
        gateway.kill()
    assert not endpoint.requests
    with soak.workers_of(home, 1):
        wait_until(lambda: len(endpoint.requests) == 2, 90)
        wait_until(lambda: json.loads(home.run("cron", "history", "--json").stdout))
        assert home.run("kanban", "run").returncode == 0
    assert [run["status"] for run in json.loads(home.run("cron", "history", "--json").stdout)] == ["ok"]


@pytest.mark.slow
async def test_a_session_that_a_worker_cannot_open_fails_with_the_reason(home, model, cluster, open_session):
    session = await open_session(model=ModelChoice("scripted", "m"))
    await session.post("Hello")
    async with home.profile() as without_that_provider:
        await run_turns(without_that_provider, session.id)
    *_, last = await session.store.read(session.id)
    assert last.entry.status == "failed" and "scripted" in last.entry.reason


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "hermes config set cluster.temporal"),
        ({"cluster": {"temporal": "unused"}}, "hermes postgres move"),
        ({"cluster": {"temporal": "closed"}, "database": True}, "Temporal at 127.0.0.1"),
        ({"cluster": {"namespace": "nowhere"}, "database": True}, "nowhere"),
    ],
)
@pytest.mark.slow
def test_a_worker_that_cannot_work_says_why(home, database, temporal, settings, problem):
    if "database" in settings:
        address = f"127.0.0.1:{servers.free_port()}" if "temporal" in settings["cluster"] else temporal.address
        settings = {"database": database, "cluster": settings["cluster"] | {"temporal": address}}
    home.configure(**settings)
    done = home.run("worker")
    assert done.returncode == 1 and problem in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
async def test_chats_the_api_server_and_a_batch_hand_their_turns_to_a_worker(home, endpoint, cluster, monkeypatch):
    monkeypatch.chdir(home.workspace)
    (home.path / ".env").write_text("DESK_ALLOWED_USERS=ann\n")
    home.configure(approvals={"mode": "manual"}, gateway={"owners": ["desk:ann"]})
    home.configure(auxiliary={"title_generation": {"enabled": False}})
    home.environ["HERMES_LOG_FORMAT"], desk, go = "json", Desk(), threading.Event()
    risky, waits = call("terminal", command="rm -rf old"), lambda body: go.wait(120) and "Lost."
    with soak.workers_of(home, 1) as [worker]:
        async with desk_serving(home, ["chats", "desk"], desk=desk.plugin):
            await eventually(lambda: desk.inbox)
            endpoint.script(risky, "Removed.", call("terminal", command="sleep 600", background=True), waits)
            assert "rm -rf old" in await desk.ask("Clean up")
            await desk.say("yes")
            while without_receipt((await desk.next()).text) != "Removed.":
                pass
            await desk.say("Start the server")
            # A stop before its call has ended would bring a receipt, which may arrive before the command's answer.
            await eventually(lambda: not endpoint.steps, 60)
            while "sleep 600" not in await desk.ask("/tasks"):
                await asyncio.sleep(0.2)
            stopped = await desk.ask("/stop")
            assert "Stopping the turn" in stopped and "sleep 600" in stopped
            while "sleep 600" in await desk.ask("/tasks"):
                await asyncio.sleep(0.2)
        go.set()
        endpoint.steps = [risky, "Removed again."]
        async with api_serving(home, plugin()) as client:
            run = await client.start("Clean up")
            asked = (await client.events(run, until="approval.request"))[-1]
            await client.json("POST", f"/v1/runs/{run}/approval", {"choice": "once"})
            assert asked["command"] == "rm -rf old" and (await client.events(run))[-1]["output"] == "Removed again."
        endpoint.default = "Fine."
        (home.workspace / "p.jsonl").write_text('{"prompt": "One"}\n{"prompt": "Two"}\n')
        arguments = "batch", "--dataset-file=p.jsonl", "--run-name=r", "--distribution=terminal_only"
        assert (await invoke(home.run, *arguments)).returncode == 0
        assert "config" in (await invoke(home.run, *arguments, "--run-name=s", f"--base-url={endpoint.url}")).stderr
        worker.terminate()
        turns = [json.loads(line)["message"].split()[1:3] for line in worker.stderr if '"Turn ' in line]
    assert [source.strip("(,") for _, source in turns] == ["desk", "desk", "api_server", "batch", "batch"]


@pytest.mark.slow
@pytest.mark.slow
async def test_a_childs_approval_on_a_worker_reaches_the_chat(home, endpoint, cluster, monkeypatch):
    def step(body):
        is_child = "kid" in next(each["content"] for each in body["messages"] if each["role"] == "user")
        if any(each["role"] == "tool" for each in body["messages"]):
            return "Removed." if is_child else "All done." if "Removed." in str(body["messages"]) else "Started."
        return call("terminal", command="rm -rf old") if is_child else call("delegate_task", goal="kid")

    monkeypatch.chdir(home.workspace)
    (home.path / ".env").write_text("DESK_ALLOWED_USERS=ann\n")
    home.configure(approvals={"mode": "manual"}, gateway={"owners": ["desk:ann"]})
    home.configure(auxiliary={"title_generation": {"enabled": False}})
    endpoint.default, desk = step, Desk()
    with soak.workers_of(home, 1):
        async with desk_serving(home, ["chats", "desk"], desk=desk.plugin) as profile:
            await eventually(lambda: desk.inbox)
            await desk.say("Clean up")
            await eventually(lambda: any("rm -rf old" in sent.text for sent in desk.sent), 40)
            [top] = await (await profile.store()).sessions(1, {"parent": ""})
            await profile.get(Cluster).finish(TURN, top.id)  # the worker has let it go
            await desk.say("yes")
            await eventually(lambda: any(without_receipt(sent.text) == "All done." for sent in desk.sent), 40)
