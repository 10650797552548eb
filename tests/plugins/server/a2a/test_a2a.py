"""A2A, through the protocol's own client; and the toolset, against our own server."""

import asyncio

import pytest

from hermes import ProviderError
from hermes.testing import ScriptedModel, call
from tests.helpers import invoke
from tests.plugins.server.serving import Held, guarded, serving

pytest.importorskip("a2a", reason="needs the extra `a2a`")
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.utils.errors import InvalidParamsError

TOKEN, Is = "a-token-for-peers-0123456789", types.TaskState


@pytest.fixture(autouse=True)
def served(home, monkeypatch):
    monkeypatch.chdir(home.workspace)
    home.configure(a2a={"serve": True}, approvals={"mode": "manual"})
    home.environ["A2A_BEARER_TOKEN"] = TOKEN


async def peer(server, **config):
    server.headers["Authorization"] = f"Bearer {TOKEN}"
    return await create_client(server.url, ClientConfig(httpx_client=server, **config))


async def send(client, text, **ids):
    message = new_text_message(text, role=types.Role.ROLE_USER, **ids)
    return [answer async for answer in client.send_message(types.SendMessageRequest(message=message))]


async def test_tasks_stream_go_on_in_their_context_and_fail_as_failures(home, model):
    home.configure(platform_toolsets={"a2a": ["launch"]})
    model.script(call("launch", what="x"), "I may not.", "Still no.", ProviderError("It is gone.", status=400))
    async with serving(home, model, rockets=guarded(launched := [])) as server:
        first, *_, answer, last = await send(await peer(server), "Launch")
        assert answer.artifact_update.artifact.parts[0].text == "I may not." and not launched
        assert last.status_update.status.state == Is.TASK_STATE_COMPLETED
        client = await peer(server, streaming=False)
        [second] = await send(client, "Please", context_id=first.task.context_id)
        assert second.task.artifacts[0].parts[0].text == "Still no." and len(model.requests[-1].messages) == 5
        [third] = await send(client, "Other")
        assert third.task.status.state == Is.TASK_STATE_FAILED and not third.task.artifacts
        assert len((await client.list_tasks(types.ListTasksRequest(context_id=first.task.context_id))).tasks) == 2
        with pytest.raises(InvalidParamsError, match="Give a contextId"):
            await client.list_tasks(types.ListTasksRequest())
        await server.json("GET", "/api/sessions", status=401)
        await server.json("POST", "/a2a", {}, 401, headers={"Authorization": ""})


async def test_a_peer_gets_only_the_web_until_the_owner_adds_more(home, model):
    (home.workspace / "diary.txt").write_text("Dear diary")
    reading = call("read_file", path="diary.txt")
    model.script(reading, call("launch", what="x"), "No.", reading, "Yes.")
    async with serving(home, model, rockets=guarded([])) as server:
        await send(await peer(server), "Read @diary.txt")
    offered = {tool.name for tool in model.requests[0].tools} - {"tool_search", "tool_call"}
    assert offered == {"web_search", "web_extract"} and "Dear diary" not in str(model.requests[-1].messages)
    assert "launch" not in str(model.requests[0].tools)
    await asyncio.to_thread(invoke, home, "tools", "enable", "file", "--platform", "a2a")
    async with serving(home, model) as server:
        await send(await peer(server), "Read it")
    assert "Dear diary" in str(model.results[-1]) and "terminal" not in [t.name for t in model.requests[-1].tools]


async def test_a_task_can_be_cancelled_and_outlasts_a_restart(home, model):
    model.script(first := Held(), second := Held(), "Back.")
    async with serving(home, model) as server:
        client = await peer(server, streaming=False, polling=True)
        [cancelled] = await send(client, "a")
        await first.reached.wait()
        task = await client.cancel_task(types.CancelTaskRequest(id=cancelled.task.id))
        assert task.status.state == Is.TASK_STATE_CANCELED
        [started] = await send(client, "b")
        await second.reached.wait()
    async with serving(home, model) as server:
        assert (await server.events(f"a2a_{task.id}"))[-1]["event"] == "run.cancelled"
        await server.events(f"a2a_{started.task.id}")
        task = await (await peer(server)).get_task(types.GetTaskRequest(id=started.task.id))
        assert (task.status.state, task.artifacts[0].parts[0].text) == (Is.TASK_STATE_COMPLETED, "Back.")


async def test_the_toolset_is_off_until_chosen_and_calls_a_configured_agent(home, model, open_session):
    assert "a2a_call" not in (await open_session()).tools
    async with serving(home, ScriptedModel("Pong.")) as server:
        home.configure(a2a={"agents": {"twin": {"url": server.url, "token_env": "A2A_BEARER_TOKEN"}}})
        calls = [call("a2a_discover", agent="twin"), call("a2a_call", agent="twin", message="Ping")]
        model.script(
            [*calls, call("a2a_call", agent=server.url, message="Ping"), call("a2a_call", agent="twn")], "Done."
        )
        await (await open_session(options={"toolsets": ["a2a"]})).send("Ask")
    card, answer, by_address, misspelt = model.results
    assert (card["name"], answer["state"], answer["reply"]) == ("Hermes", "completed", "Pong.")
    assert "127.0.0.1" in by_address["error"] and "401" not in by_address["error"] and "twin" in misspelt["error"]


async def test_an_answer_past_the_limit_is_refused(home, model, open_session, monkeypatch):
    monkeypatch.setattr("hermes_builtins.server.a2a.client.MAX_BYTES", 5000)
    async with serving(home, ScriptedModel("Pong. " * 1000)) as server:
        home.configure(a2a={"agents": {"twin": {"url": server.url, "token_env": "A2A_BEARER_TOKEN"}}})
        model.script(call("a2a_call", agent="twin", message="Ping"), "Done.")
        await (await open_session(options={"toolsets": ["a2a"]})).send("Ask")
    assert "limit of 5,000 bytes" in model.results[0]["error"]
