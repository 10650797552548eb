"""Sessions, jobs, health, the key, limits on input, and the command."""

import asyncio
import base64
import json
import re
import signal
from contextlib import contextmanager

import httpx2
import pytest
from fastapi import APIRouter

from hermes import HermesError, ProviderError
from hermes.testing import call
from hermes_builtins.server.api import Routes
from hermes_builtins.server.options import is_enabled, options_of
from tests.helpers import eventually, invoke, lay_out, plugin
from tests.plugins.server.serving import KEY, Held, serving

NO_KEY = {"Authorization": "Bearer wrong"}


async def new_session(server, **body):
    return "/api/sessions/" + (await server.json("POST", "/api/sessions", body, 201))["session"]["id"]


async def until_turns(server, path, count=1):
    ended = []
    return await server.read(
        f"{path}/events", lambda e: e["type"] == "turn_ended" and (ended.append(e) or len(ended) == count)
    )


async def test_a_new_session_is_listed_and_keeps_its_prompt(server, model):
    model.script("Hello.")
    path = await new_session(server, title="Garden", system_prompt="Speak of plants.")
    assert [row["title"] for row in (await server.json("GET", "/api/sessions"))["data"]] == ["Garden"]
    assert (await server.json("POST", f"{path}/chat", {"message": "Roses?"}))["message"]["content"] == "Hello."
    assert model.requests[0].prompt.endswith("Speak of plants.")


async def test_a_streamed_turn_names_its_events_and_is_stored(server, model):
    model.script(call("todo"), "Nothing.")
    path = await new_session(server)
    stream = (await server.post(f"{path}/chat/stream", json={"message": "Anything?"})).text
    names = (
        "run.started message.started tool.started tool.completed assistant.delta assistant.completed run.completed done"
    )
    assert re.findall("^event: (.*)", stream, re.M) == names.split()
    roles = [message["role"] for message in (await server.json("GET", f"{path}/messages"))["data"]]
    assert roles == ["user", "assistant", "tool", "assistant"]
    assert (await server.json("PATCH", path, {"title": "Roses"}))["session"]["tool_call_count"] == 1


async def test_a_fork_outlives_the_deletion_of_its_session(server, model):
    model.script("Hello.")
    path = await new_session(server, title="Roses")
    await server.json("POST", f"{path}/chat", {"message": "Roses?"})
    copy = (await server.json("POST", f"{path}/fork", status=201))["session"]
    assert (copy["title"], copy["message_count"]) == ("Roses (branch)", 2)
    assert (await server.json("GET", "/api/sessions?limit=1"))["has_more"]
    await server.json("DELETE", path)
    await server.json("GET", path, status=404)
    await server.json("POST", f"{path}/chat", {"message": "Hi"}, 404)
    assert [row["id"] for row in (await server.json("GET", "/api/sessions?q=roses"))["data"]] == [copy["id"]]


@pytest.mark.parametrize("user", ["", "ann"])
async def test_the_agent_can_read_an_upload_but_not_for_another_user(home, server, model, open_session, user):
    def read_it(request):
        return call("terminal", command=f"cat {request.messages[0].context.partition('saved as ')[2].split()[0]}")

    model.script(read_it, "Read.")
    headers = {"X-Hermes-Session-Key": user}
    await server.json("POST", "/api/sessions", {"id": "s"}, 201, headers=headers)
    path = "/api/sessions/s"
    attachments = [{"name": "data.bin", "data": base64.b64encode(b"kohlrabi\xff").decode()}]
    await server.json("POST", f"{path}/messages", {"message": "a", "attachments": attachments}, 202)
    await until_turns(server, path, 1)
    assert "kohlrabi" in str(model.results[0])
    [upload] = home.path.rglob("data.bin")
    result = await (await open_session(user="bob")).call_tool("read_file", {"path": str(upload)})
    assert "is kept from tools" in result.content
    await server.json("DELETE", path)
    assert not upload.exists()


async def test_a_screen_queues_messages_attaches_files_and_pages_the_log(server, model):
    model.script(held := Held(), "Second.")
    path = await new_session(server)
    files = {"notes.txt": b"\xef\xbb\xbfWater\r\nthem", "../../data.bin": b"\0\1"}
    attachments = [{"name": name, "data": base64.b64encode(data).decode()} for name, data in files.items()]
    await server.json("POST", f"{path}/messages", {"message": "a", "attachments": attachments}, 202)
    await held.reached.wait()
    context = model.requests[0].messages[0].context
    assert "Water\nthem" in context and re.search(r"sessions/uploads/\w+/_.._data.bin", context)
    for _ in range(2):
        await server.json("POST", f"{path}/messages", {"message": "b"}, 202, headers={"Idempotency-Key": "k"})
    assert (await server.json("GET", f"{path}/status"))["queued"] == ["b"]
    held.go.set()
    await until_turns(server, path, 2)
    page = await server.json("GET", f"{path}/entries?limit=3")
    assert page["has_more"] and page["data"][-1]["answer"] == "Second."
    earlier = await server.json("GET", f"{path}/entries?before={page['data'][0]['seq']}")
    assert [entry["seq"] for entry in earlier["data"] + page["data"]] == list(range(1, page["last_seq"] + 1))


async def test_a_screen_answers_questions_and_runs_commands(server, model):
    model.script(call("clarify", question="Which?", choices=["red", "blue"]), "Blue it is.", "Blue again.", Held())
    path = await new_session(server)
    await server.json("POST", f"{path}/messages", {"message": "Paint it"}, 202)
    await server.read(f"{path}/events", lambda event: event.get("topic") == "asked")
    [question] = (await server.json("GET", "/api/questions"))["data"]
    await server.json("POST", f"/api/questions/{question['question_id']}", {"text": "blue"})
    await until_turns(server, path)
    assert model.results[0]["user_response"] == "blue"
    assert "retry" in [command["name"] for command in (await server.json("GET", f"{path}/commands"))["data"]]
    await server.json("POST", f"{path}/commands", {"text": "/retry"})
    assert (await until_turns(server, path, 2))[-1]["answer"] == "Blue again."
    await server.json("POST", f"{path}/commands", {"text": "/background count"})
    [work] = (await server.json("GET", f"{path}/status"))["work"]
    await server.json("POST", f"{path}/work/{work['id']}/stop")
    assert (await server.json("GET", f"{path}/status"))["work"][0]["status"] == "stopped"
    assert not path.endswith((await server.json("POST", f"{path}/commands", {"text": "/new"}))["session_id"])
    assert "/help" in (await server.json("POST", f"{path}/commands", {"text": "/nope"}, 400))["error"]["message"]


async def test_jobs(home, server):
    job = (await server.json("POST", "/api/jobs", {"name": "n", "schedule": "every 1h", "prompt": "p"}))["job"]
    path = f"/api/jobs/{job['id']}"
    await server.json("PATCH", path, {"name": "m"})
    assert json.loads((home.path / "cron/jobs.json").read_text())["jobs"][0]["name"] == "m"
    await server.json("POST", f"{path}/pause")
    assert (await server.json("GET", "/api/jobs"))["jobs"] == []
    assert (await server.json("POST", f"{path}/resume"))["job"]["enabled"]
    assert (await server.json("POST", f"{path}/run"))["job"]["run_requested_at"]
    await server.json("PATCH", path, {"schedule": "whenever"}, 400)
    for fault in (
        {"deliver": "telegramm"},
        {"skills": ["gone"]},
        {"enabled_toolsets": ["webb"]},
        {"provider": "custmo"},
    ):
        await server.json("POST", "/api/jobs", {"schedule": "every 1h", "prompt": "p"} | fault, 400)
        await server.json("PATCH", path, fault, 400)
    assert (await server.json("PATCH", path, {"workdir": "."}))["job"]["workdir"].startswith("/")
    await server.json("DELETE", path)
    await server.json("GET", path, status=404)


async def test_every_route_but_health_needs_the_key(server):
    paths = (await server.json("GET", "/openapi.json"))["paths"]
    assert len(paths) > 30
    for path, methods in paths.items():
        for method in methods:
            status = (await server.request(method, re.sub("{.*?}", "x", path), headers=NO_KEY)).status_code
            assert status == (200 if path in ("/health", "/v1/health") else 401), path
    await server.json("GET", f"/v1/models?token={KEY}", status=401, headers={"Authorization": ""})
    assert (await server.json("GET", "/health/detailed"))["status"] == "ok"
    features = (await server.json("GET", "/v1/capabilities"))["features"]
    assert features["run_stop"] and features["jobs_admin"]
    assert (await server.json("GET", "/v1/skills"))["data"]
    assert any(
        row["name"] == "terminal" and row["enabled"] for row in (await server.json("GET", "/v1/toolsets"))["data"]
    )
    assert 'hermes_http_requests_total{route="/v1/skills",status="200"} 1.0' in (await server.get("/metrics")).text


async def test_bad_input_is_refused_with_its_cause_and_starts_nothing(server, model):
    def chat(*messages, **more):
        return json.dumps({"messages": messages, **more})

    async def endless():
        for _ in range(11):
            yield b" " * 1_000_000

    hi = {"role": "user", "content": "Hi"}
    for body, status, cause in [
        ("{", 400, "not valid JSON"),
        ("[" * 100_000, 400, "body"),
        ("{}", 400, "messages: Field required"),
        (chat(hi, n=2), 400, "n: "),
        (chat({"role": "user", "content": " "}), 400, "empty"),
        (chat({"role": "wizard", "content": "x"}), 400, "wizard"),
        (chat(hi, {"role": "assistant", "content": "x"}), 400, "last message"),
        (chat({"role": "tool", "content": "x", "tool_call_id": "1"}, hi), 400, "tool call"),
        (chat({"content": [{"type": "input_audio"}]}), 400, "input_audio"),
        (chat({"content": [{"type": "image_url", "image_url": "data:image/png;base64,!"}]}), 400, "base64"),
        (chat({"content": [{"type": "image_url", "image_url": f"{server.url}/health"}]}), 400, "127.0.0.1"),
        (" " * 10_000_001, 413, "10,000,000"),
        (endless(), 413, "10,000,000"),
    ]:
        answer = await server.post("/v1/chat/completions", content=body, headers={"Content-Type": "application/json"})
        assert answer.status_code == status and cause in answer.json()["error"]["message"], answer.text
    await server.json("POST", "/v1/runs", {"input": "Hi", "session_id": "../up"}, 400)
    await server.json("GET", "/v1/runs/none/events", status=404)
    assert not model.requests and not (await server.json("GET", "/api/sessions"))["data"]


async def test_a_plugin_adds_routes_and_a_named_origin_may_call(home, model, launched):
    router = APIRouter()
    for path in ("/open", "/closed"):
        router.get(path)(lambda: {"hello": True})
    router.get("/broken")(lambda: 1 / 0)
    home.environ["API_SERVER_CORS_ORIGINS"] = "http://a.test/, http://b.test"
    mine = plugin(server_routes=lambda: Routes(router, {"/open": lambda _: True}))
    async with serving(home, model, mine=mine) as server:
        assert await server.json("GET", "/open", headers=NO_KEY) == await server.json("GET", "/closed")
        await server.json("GET", "/closed", status=401, headers=NO_KEY)
        assert (await server.json("GET", "/broken", status=500))["error"]["type"] == "server_error"
        for origin, status in (("http://a.test", 200), ("http://c.test", 400)):
            asking = {"Origin": origin, "Access-Control-Request-Method": "POST", **NO_KEY}
            assert (await server.options("/v1/runs", headers=asking)).status_code == status


def test_settings_are_checked(home):
    assert "API_SERVER_KEY of 16" in str(invoke(home, "serve").exception)
    (home.path / ".env").write_bytes(b"\xef\xbb\xbfAPI_SERVER_ENABLED=True\r\nAPI_SERVER_PORT=eighty\r\n")
    assert is_enabled(home.profile())
    with pytest.raises(HermesError, match="API_SERVER_PORT must be a whole number"):
        options_of(home.profile())


def test_the_gateway_hosts_it_and_a_stream_learns_of_its_stop(home, endpoint):
    endpoint.script(call("terminal", command="git reset --hard"))
    home.configure(approvals={"mode": "manual"})
    home.environ |= {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": KEY, "API_SERVER_PORT": "0"}
    with home.start("gateway", "run") as process:
        try:
            url = next(line for line in process.stderr if "listens on" in line).split()[-1]
            with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as client:
                run = client.post("/v1/runs", json={"input": "Reset"}).json()["run_id"]
                with client.stream("GET", f"/v1/runs/{run}/events") as stream:
                    lines = stream.iter_lines()
                    next(line for line in lines if "approval.request" in line)
                    process.send_signal(signal.SIGTERM)
                    assert "shutting_down" in "".join(lines)
            assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["serve", "gateway run"])
def test_a_stop_in_the_middle_of_a_command_is_clean_and_the_turn_goes_on_at_the_next_start(home, endpoint, command):
    endpoint.script(call("terminal", command="echo So far; touch began; sleep 600"), "Done.")
    home.environ |= {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": KEY, "API_SERVER_PORT": "0"}

    @contextmanager
    def started():
        with home.start(*command.split()) as process:
            try:
                url = next(line for line in process.stderr if "listens on" in line).split()[-1]
                with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as client:
                    yield client
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()
            finally:
                process.kill()

    with started() as client:
        run = client.post("/v1/runs", json={"input": "Work"}).json()["run_id"]
        asyncio.run(eventually((home.workspace / "began").exists))
    with started() as client:
        assert "Done." in client.get(f"/v1/runs/{run}/events").text
    assert "So far" in str(endpoint.results)


async def test_advice_in_an_error_or_a_failed_turn_names_the_profile(server, home, model):
    lay_out(home.path, {"profiles/work/config.yaml": "", "active_profile": "work"})
    model.script(ProviderError("Run `hermes doctor`.", status=400))
    path = await new_session(server)
    await server.json("POST", f"{path}/messages", {"message": "Hello"}, 202)
    await until_turns(server, path, 1)
    assert "`hermes -p default doctor`" in (await server.json("GET", f"{path}/entries"))["data"][-1]["reason"]

    async def no_key():
        raise HermesError("Run `hermes setup`.")

    model.info = no_key
    refused = await server.json("POST", "/api/sessions", {}, 503)
    assert "`hermes -p default setup`" in refused["error"]["message"]
