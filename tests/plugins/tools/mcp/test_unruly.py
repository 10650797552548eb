"""Servers that bend or break the protocol. Each failure is bounded, names the server, and leaves the session whole."""

import asyncio
import base64
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from hermes.testing import call
from hermes_builtins.tools.mcp import Servers
from tests.helpers import eventually
from tests.plugins.tools.mcp.servers import alive, mcp_tools, notes, use

UNRULY = Path(__file__).with_name("unruly_server.py")
EVERY = ["stdio", "json", "stream", "sse"]
PATIENCE = 30  # far below the default timeout of a call, which a test must never have to wait for


@pytest.fixture
def start(home, open_session, monkeypatch):
    """A session with the server `odd`."""
    monkeypatch.setattr("hermes_builtins.tools.mcp.calls.PING_SECONDS", 0.2)
    monkeypatch.setattr("hermes_builtins.tools.mcp.child.GRACE_SECONDS", 0.1)

    async def start(transport, settings=(), **entry):
        arguments = ["-S", str(UNRULY), transport, json.dumps(dict(settings))]
        env = {"NOTES": str(home.workspace / "notes")}
        if transport == "stdio":
            entry |= {"command": sys.executable, "args": arguments, "env": env}
        else:
            quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            server = stack.enter_context(subprocess.Popen([sys.executable, *arguments], env=env, **quiet))
            stack.callback(server.kill)
            entry["url"] = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            entry["transport"] = "sse" if transport == "sse" else "http"
        home.configure(mcp_servers={"odd": entry})
        return await asyncio.wait_for(open_session(), PATIENCE)

    with ExitStack() as stack:
        yield start


async def act(session, **arguments):
    return await asyncio.wait_for(use(session, "mcp__odd__act", **arguments), PATIENCE)


async def still_works(session):
    assert (await act(session, text="next"))["result"] == '{"text": "next"}'


def reply(**fields):
    return json.dumps({"jsonrpc": "2.0", "id": "ID", **fields}).replace('"ID"', "ID")


@pytest.mark.parametrize("transport", EVERY)
async def test_a_tool_that_is_described_wrongly_costs_no_other(home, start, transport):
    loose = {"properties": {"n": "integer", "m": None}, "required": True}
    schemas = [{}, None, [], "object", {"type": "string"}, {"type": "object", "properties": []}, loose]
    tools = [{"name": f"t{number}", "inputSchema": schema} for number, schema in enumerate(schemas)]
    tools.append({"name": "t7", "description": 7, "annotations": {"readOnlyHint": "yes"}, "outputSchema": {}})
    session = await start(transport, {"tools": [{"name": 5}, "text", None, *tools]})
    for number in range(8):
        assert (await use(session, f"mcp__odd__t{number}"))["result"] == "{}"
    assert (await use(session, "mcp__odd__t6", n="3"))["result"] == '{"n": 3}'
    assert not session.tools["mcp__odd__t7"].read_only
    assert "has no name" in (home.path / "logs/mcp/odd.log").read_text()


@pytest.mark.parametrize("transport", EVERY)
async def test_a_reply_of_the_wrong_shape_is_an_error_at_once(start, transport):
    session = await start(transport)
    wrong = [reply(result=result) for result in ("text", None, [], 5, {})]
    for raw in [*wrong, reply(error="broken"), reply(error={"code": "x"}), reply(), reply(result={"content": []})[:-3]]:
        error = (await act(session, raw=raw))["error"]
        assert "MCP server odd" in error and "may or may not" in error and "pydantic" not in error, raw
    await still_works(session)


async def test_a_reply_with_a_small_flaw_is_read(start):
    session, whole = await start("stdio"), reply(result={"content": [{"type": "text", "text": "fine"}]})
    for raw in [f"Loading...{whole}", f"\ufeff{whole}\r", whole.replace('"jsonrpc": "2.0", ', "")]:
        assert (await act(session, raw=raw))["result"] == "fine"
    assert (await act(session, raw=whole.replace("fine", "half \\ud83d")))["result"].startswith("half ")
    assert (await act(session, raw=f'{{"level": "info", "id": ID}}\n[ID]\n{whole}'))["result"] == "fine"


@pytest.mark.parametrize("transport", ["stdio", "json"])
async def test_the_model_sees_an_errors_details(start, transport):
    session, details, said = await start(transport), {"field": "due"}, [{"type": "text", "text": "Invalid"}]
    result = await act(session, raw=reply(result={"isError": True, "content": said, "structuredContent": details}))
    assert (result["error"], result["structuredContent"]) == ("Invalid", details)
    assert (await act(session, raw=reply(result={"isError": True, "structuredContent": details})))["error"] == details
    result = await act(session, raw=reply(error={"code": -32602, "message": "Invalid", "data": details}))
    assert (result["error"], result["data"]) == ("Invalid", details)
    result = await act(session, raw=reply(result={"content": [*said, {"type": "video"}], "structuredContent": [1]}))
    assert (result["result"], result["structuredContent"]) == ('Invalid\n{"type": "video"}', {"result": [1]})


async def test_a_picture_that_a_provider_would_refuse_is_only_named(start):
    session, png = await start("stdio"), base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
    blocks = [{"type": "image", "mimeType": "image/jpeg", "data": data} for data in ("not base64!", "dGV4dA==", png)]
    result = await session.call_tool("mcp__odd__act", {"raw": reply(result={"content": blocks})})
    assert [(image.media_type, image.base64) for image in result.images] == [("image/png", png)]
    assert result.content.count("not shown") == 2


async def test_json_text_is_converted_however_the_type_is_written(start):
    point, null = {"$ref": "#/$defs/Point"}, {"type": "null"}
    definitions = {"Point": {"type": "object"}, "Alias": point, "a/b": {"type": "integer"}}
    definitions["Loop"] = {"anyOf": [{"$ref": "#/$defs/Loop"}] * 9}
    cases = {
        "direct": (point, '{"x": 1}', {"x": 1}),
        "chained": ({"$ref": "#/$defs/Alias"}, '{"x": 1}', {"x": 1}),
        "sibling": ({"$ref": "#/properties/direct"}, '{"x": 1}', {"x": 1}),
        "escaped": ({"$ref": "#/$defs/a~1b"}, "3", 3),
        "optional": ({"anyOf": [point, null]}, '{"x": 1}', {"x": 1}),
        "wrapped": ({"allOf": [point]}, '{"x": 1}', {"x": 1}),
        "listed": ({"type": ["array", "null"]}, "[1]", [1]),
        "either": ({"oneOf": [point, {"type": "array"}]}, "[1]", [1]),
        "one": ({"oneOf": [{"type": "array"}, point]}, '{"x": 1}', {"x": 1}),
        "text": ({"anyOf": [point, {"type": "string"}]}, '{"x": 1}', '{"x": 1}'),
        "none": ({"anyOf": [point, null]}, None, None),
        "loop": ({"$ref": "#/$defs/Loop"}, "[1]", "[1]"),
        "missing": ({"$ref": "#/$defs/Gone"}, "[1]", "[1]"),
    }
    schema = {"type": "object", "$defs": definitions, "properties": {name: case[0] for name, case in cases.items()}}
    rooted = {"type": "object", "$ref": "#/$defs/All", "$defs": definitions | {"All": {"properties": {"at": point}}}}
    tools = [{"name": "act", "inputSchema": schema}, {"name": "rooted", "inputSchema": rooted}]
    session = await start("stdio", {"tools": tools})
    received = json.loads((await act(session, **{name: case[1] for name, case in cases.items()}))["result"])
    assert received == {name: case[2] for name, case in cases.items()}
    assert (await use(session, "mcp__odd__rooted", at='{"x": 1}'))["result"] == '{"at": {"x": 1}}'
    assert "direct must be a map" in (await act(session, direct="here"))["error"]


@pytest.mark.parametrize(
    "transport", ["stdio", *(pytest.param(each, marks=pytest.mark.slow) for each in ("stream", "sse"))]
)
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"initialize": "silence"}, "did not answer"),
        ({"initialize": "notifications"}, "did not answer"),
        ({"tools/list": "silence", "DELETE": "silence"}, "did not answer"),
        ({"tools/list": "pages"}, "does not end"),
        ({"tools/list": "crowd"}, "over 5,000"),
    ],
)
async def test_a_server_that_does_not_get_ready_is_named(home, start, model, transport, settings, words):
    session = await start(transport, settings, connect_timeout=0.5 if words == "did not answer" else 60)
    assert not mcp_tools(session) and "odd is not available" in home.notices[0] and words in home.notices[0]
    model.script("Hello.")
    assert (await session.send("Hi")).answer == "Hello."
    assert transport != "stdio" or not alive(home)


@pytest.mark.parametrize(
    ("transport", "trouble"),
    [
        ("json", "silence"),
        ("stdio", "pings"),
        *[
            pytest.param(transport, trouble, marks=pytest.mark.slow)
            for transport in ("stdio", "stream", "sse")
            for trouble in ("silence", "notifications", "changes", "stderr" if transport == "stdio" else "pings")
        ],
        pytest.param("stdio", "garbage", marks=pytest.mark.slow),
    ],
)
async def test_a_call_that_is_never_answered_ends(home, start, transport, trouble):
    session = await start(transport, timeout=1)
    before = len(asyncio.all_tasks())
    calling, most = asyncio.create_task(act(session, trouble=trouble)), 0
    while not (await asyncio.wait([calling], timeout=0.1))[0]:
        most = max(most, len(asyncio.all_tasks()))
    assert "odd did not answer in 1 s" in calling.result()["error"] and most < before + 200
    await still_works(session)
    assert len(alive(home)) == 1


@pytest.mark.parametrize("trouble", ["notifications", "garbage", "stderr"])
async def test_an_answer_behind_a_flood_arrives_and_the_log_stays_small(home, start, trouble):
    assert trouble in (await act(await start("stdio"), trouble=trouble, times=20_000))["result"]
    log = home.path / "logs/mcp/odd.log"
    assert not log.exists() or log.read_text().count("\n") < 15_000


@pytest.mark.parametrize("transport", ["stdio", "json", "stream"])
async def test_a_message_without_end_is_given_up(start, transport):
    session = await start(transport)
    error = (await act(session, trouble="endless"))["error"]
    assert "MCP server odd" in error and "may or may not" in error and "32" in error
    await still_works(session)


@pytest.mark.parametrize("transport", EVERY)
async def test_a_server_that_dies_in_a_call_is_named(start, transport):
    error = (await act(await start(transport), trouble="death"))["error"]
    assert "MCP server odd" in error and "may or may not" in error


@pytest.mark.parametrize("transport", ["json", "sse"])
async def test_a_call_that_gets_an_http_error_fails_at_once(start, transport):
    session = await start(transport)
    assert "HTTP 500" in (await act(session, trouble="status"))["error"]
    await still_works(session)


async def test_a_server_that_stops_reading_is_replaced(home, start):
    session = await start("stdio", timeout=0.5)
    await act(session, trouble="deafness")
    assert "odd did not answer" in (await act(session, text="x" * 2**20))["error"]
    await still_works(session)
    assert alive(home) == notes(home, "pid")[1:]


async def test_the_message_after_an_interrupted_call_reaches_a_server_that_works(home, start, model):
    session = await start("stdio")
    model.script(call("mcp__odd__act", trouble="silence"))
    turn = asyncio.create_task(session.send("Go."))
    await eventually(lambda: notes(home, "tools/call"))
    await session.cancel()
    assert (await turn).status == "interrupted"
    await still_works(session)


async def test_a_server_that_never_confirms_the_end_of_its_session_holds_nothing_up(start, monkeypatch):
    monkeypatch.setattr("hermes_builtins.tools.mcp.transports.FAREWELL_SECONDS", 0.2)
    session = await start("json", {"DELETE": "silence"})
    closing = asyncio.create_task(session.profile.get(Servers).aclose())
    assert (await asyncio.wait([closing], timeout=PATIENCE))[0]
    await still_works(session)


async def test_a_list_that_always_changes_is_not_read_without_pause(home, start):
    session = await start("stdio", {"tools/list": "restless"})
    for _ in range(40):
        await still_works(session)
    assert len(notes(home, "tools/list")) < 15


async def test_resources_without_end_name_the_server(start):
    session = await start("stdio", {"resources/list": "pages"})
    assert "MCP server odd" in (await use(session, "mcp__odd__list_resources"))["error"]
