"""Keys that change, branches, uploads and waiting messages, through the API."""

import asyncio
import base64

import pytest
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from hermes_builtins.frontends.terminal_chat.live.wire import VERSION, encode
from hermes_state import SessionDB
from tests.helpers import invoke
from tests.plugins.server.serving import KEY, Held

PDF = {"name": "deed.pdf", "data": base64.b64encode(b"%PDF-1.4").decode()}


async def new_session(server):
    return (await server.json("POST", "/api/sessions", {}, 201))["session"]["id"]


async def test_a_replaced_key_holds_from_the_next_request_and_ends_open_lines(server, home, model):
    id = await new_session(server)
    async with (
        server.stream("GET", f"/api/sessions/{id}/events?after=1") as stream,
        connect(f"{server.url.replace('http', 'ws')}/api/ws?token={KEY}", proxy=None) as socket,
    ):
        home.profile().secrets.set("API_SERVER_KEY", other := "another-key-0123456789")
        await server.json("GET", "/api/sessions", status=401)
        model.script("For the new key alone.")
        await server.json(
            "POST", f"/api/sessions/{id}/chat", {"message": "Hi"}, headers={"Authorization": f"Bearer {other}"}
        )
        assert b"data:" not in await stream.aread()
        await socket.send(encode(version=VERSION, wanted={}))
        with pytest.raises(ConnectionClosed, match="key has changed"):
            await socket.recv()
    home.profile().secrets.unset("API_SERVER_KEY")
    for key in (KEY, other):
        await server.json("GET", "/api/sessions", status=401, headers={"Authorization": f"Bearer {key}"})


async def test_a_branch_leaves_out_what_was_undone(server, model):
    model.script("One.", "Two.")
    id = await new_session(server)
    for text in ("first", "second"):
        await server.json("POST", f"/api/sessions/{id}/chat", {"message": text})
    await server.json("POST", f"/api/sessions/{id}/commands", {"text": "/undo"})
    copy = (await server.json("POST", f"/api/sessions/{id}/fork", {}, 201))["session"]["id"]
    messages = (await server.json("GET", f"/api/sessions/{copy}/messages"))["data"]
    assert [message["content"] for message in messages] == ["first", "One."]


async def test_unqueue_takes_back_the_last_message_that_waits(server, model):
    model.script(held := Held())
    id = await new_session(server)
    await server.json("POST", f"/api/sessions/{id}/messages", {"message": "first"}, 202)
    await held.reached.wait()
    await server.json("POST", f"/api/sessions/{id}/messages", {"message": "second"}, 202)
    said = [(await server.json("POST", f"/api/sessions/{id}/commands", {"text": "/unqueue"}))["text"] for _ in "12"]
    assert said == ["Taken back: second", "No message of yours waits."]
    await server.json("DELETE", f"/api/sessions/{id}/messages/1", status=409)


async def test_every_way_of_deleting_removes_the_uploads_that_nobody_else_has(server, home, model):
    async def by_the_library(id):
        async with SessionDB() as sessions:
            await sessions.delete_session(id)

    async def by_pruning(_):
        await asyncio.to_thread(invoke, home, "sessions", "prune", "--older-than", "0h", "--yes")

    for delete in (by_the_library, by_pruning):
        model.script("Read.", "Read.")
        first, second = await new_session(server), await new_session(server)
        for id in (first, second):
            await server.json("POST", f"/api/sessions/{id}/chat", {"message": "Read", "attachments": [PDF]})
        await server.json("DELETE", f"/api/sessions/{first}")
        assert len(list(home.path.glob("sessions/uploads/*/deed.pdf"))) == 1
        await delete(second)
        assert not list(home.path.glob("sessions/uploads/*"))
