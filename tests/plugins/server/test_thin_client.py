"""`hermes --tui` on a server's sessions."""

import asyncio

import pytest

from hermes import HermesError
from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live import remote
from hermes_builtins.frontends.terminal_chat.live.link import Asked, Draft, Loaded, Replied, Said, Signal, Status
from tests.helpers import Terminal, eventually
from tests.plugins.server.serving import KEY, Held


async def attach(server, **wanted):
    link, events = await remote.RemoteLink.open(server.url.replace("http", "ws"), KEY, wanted), []
    link.start(events.append)
    return link, events


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def test_a_turn_outlasts_its_screen_and_the_next_one_answers_its_question(server, model, launched):
    model.script("Hello.", call("launch", what="rocket"), "It is up.")
    link, events = await attach(server)
    link.submit(Draft("Hi"))
    await eventually(lambda: of(Signal, events))
    assert "/model" in [choice.text.strip() for choice in await link.complete("/mod")]
    link.submit(Draft("Launch"))
    await eventually(lambda: of(Asked, events))
    await link.aclose()
    link, again = await attach(server, resume=of(Status, events)[0].session_id)
    await eventually(lambda: of(Asked, again))
    assert of(Loaded, again)[0].past[:2] == (Said("Hi"), Replied("Hello.")) and not launched
    link.answer(of(Asked, again)[0].id, "1")
    await eventually(lambda: Replied("It is up.") in again)
    assert launched == ["rocket"]
    await link.aclose()


async def test_a_dropped_line_is_taken_up_again(server, model, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_SECONDS", 0.01)
    model.script(held := Held())
    link, events = await attach(server)
    link.submit(Draft("Hi"))
    await held.reached.wait()
    await eventually(lambda: of(Loaded, events))
    link._socket.transport.abort()
    await eventually(lambda: len(of(Loaded, events)) == 2)
    held.go.set()
    await eventually(lambda: Replied("Done.") in events)
    assert len(model.requests) == 1
    await link.aclose()


async def test_a_wrong_key_url_or_session_is_named(server):
    url = server.url.replace("http", "ws")
    for address, wanted, cause in [
        (f"{url}/api/ws?token=wrong", {}, "refused"),
        (server.url, {}, "must be a URL"),
        (f"{url}?token={KEY}", {"resume": "none"}, "No session"),
    ]:
        with pytest.raises(HermesError, match=cause):
            await remote.RemoteLink.open(address, "", wanted)


async def test_the_screen_needs_no_model_of_its_own(home, server, model):
    def chat():
        with Terminal(home, "--tui") as terminal:
            terminal.expect("scripted", 90)
            terminal.type("Hi\n")
            terminal.expect("Greetings")

    model.script("Greetings")
    home.environ["HERMES_TUI_GATEWAY_URL"] = f"{server.url.replace('http', 'ws')}/api/ws?token={KEY}"
    await asyncio.to_thread(chat)
    assert model.requests[0].messages[0].text == "Hi"


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"options": {"own_hooks": ["judge_call"]}}, "cannot set own_hooks"),
        ({"options": {"terminal": {"cwd": "/"}}}, "cannot set terminal"),
        ({"options": {"owner": True}}, "cannot set owner"),
        ({"options": {"yolo": True}}, "cannot set yolo"),
        ({"options": {"accept_hooks": True}}, "cannot set accept_hooks"),
        ({"options": {"checkpoints": False}}, "only be turned on"),
        ({"options": {"max_turns": -1}}, "max_turns"),
        ({"options": {"skills": {"a": 1}}}, "skills must be text"),
        ({"toolsets": ["terminal"]}, "toolsets must be text"),
        ({"toolsets": "terminal"}, "platform_toolsets"),
    ],
)
async def test_a_client_sets_only_declared_options_and_lifts_no_guard(home, server, wanted, cause):
    home.configure(platform_toolsets={"cli": ["file", "todo"]})
    with pytest.raises(HermesError, match=cause):
        await attach(server, **wanted)


async def test_a_clients_declared_options_hold(home, server, model):
    home.configure(platform_toolsets={"cli": ["file", "todo"]})
    model.script(call("read_file", path="absent"), "Stopped.")
    link, events = await attach(server, toolsets="file", options={"max_turns": 1, "checkpoints": True})
    link.submit(Draft("Hi"))
    await eventually(lambda: of(Signal, events))
    await link.aclose()
    assert "limit" in str(events) and "todo" not in str(model.requests[0].tools)
