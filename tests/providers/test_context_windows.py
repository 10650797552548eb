import pytest

from hermes import ContextOverflow, UserMessage
from hermes_providers.wires import context_windows
from tests.providers.fake import CHAT, MESSAGES, Answer, says


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "other", "context_length": 1}, {"id": "m", **fields}]}}


@pytest.mark.parametrize(
    ("wire", "pages", "window"),
    [
        (CHAT, listing(max_model_len=8000), 8000),
        (CHAT, listing(context_length=8000), 8000),
        (CHAT, {"/v1/models": {"data": [{"id": "/a.gguf", "meta": {"n_ctx": 8000, "n_ctx_train": 131_072}}]}}, 8000),
        (CHAT, {"/props": {"default_generation_settings": {"n_ctx": 8000}}}, 8000),
        (CHAT, {"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 8000}]}}, 8000),
        (CHAT, {"/api/ps": {"models": []}, "/api/show": {"parameters": "num_ctx   8000"}}, 8000),
        (MESSAGES, {"/v1/models/m": {"max_input_tokens": 8000}}, 8000),
        (CHAT, listing(context_length="many") | {"/props": [1], "/api/ps": Answer([b"<html>"])}, None),
    ],
)
async def test_the_endpoint_is_asked(server, connect, wire, pages, window):
    server.pages = pages
    assert (await connect(wire, context_length=None).info()).window == window


async def test_the_user_then_the_endpoint_then_the_table(server, connect, monkeypatch):
    server.pages = {"/v1/models": {"data": [{"id": "gpt-4o", "context_length": 9000}]}}
    assert (await connect(model="gpt-4o", context_length=7000).info()).window == 7000 and not server.probes
    assert (await connect(model="gpt-4o", context_length=None).info()).window == 9000
    monkeypatch.setattr(context_windows, "PROBE_SECONDS", 0.05)
    server.pages = {"/v1/models": Answer([30])}
    assert (await connect(model="openai/gpt-4o", context_length=None).info()).window == 128_000


async def test_a_remote_answer_is_kept(home, server, connect, monkeypatch):
    monkeypatch.setattr(context_windows, "is_local", lambda host: False)
    server.pages = listing(context_length=8000)
    for probes in (1, 2):
        assert [(await connect(context_length=None).info()).window for _ in range(2)] == [8000, 8000]
        assert len(server.probes) == probes
        (home.path / "cache" / "context-windows.json").write_text("[damaged")


async def test_ollama_has_the_window_that_it_loaded(home, server, connect):
    running = []
    server.pages = listing() | {
        "/api/ps": {"models": running},
        "/api/generate": lambda: running.append({"name": "m:latest", "context_length": 4096}) or {},
        "/api/show": {"model_info": {"llama.context_length": 131_072}},
    }
    ask, long = connect(context_length=None), UserMessage("word " * 5000)
    assert (await ask.info()).window == 4096 and "OLLAMA_CONTEXT_LENGTH" in home.notices[0]
    with pytest.raises(ContextOverflow, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        await ask(long)
    assert not server.seen
    running[0]["context_length"] = 65_536
    server.answers.append(says())
    assert (await ask(long)).text == "ok"
