"""What is sent."""

import json
import re
from itertools import pairwise

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes import CallFinished, Image, ModelChoice, Reply, ToolCall, ToolSpec, UserMessage, hookimpl
from hermes_providers.wires import encoding, outgoing
from hermes_providers.wires.outgoing import MessageCache, paired
from tests.providers.fake import CHAT, EVENTS, MESSAGES, RESPONSES, WIRES, chunk, error, piece, says, sse

HI, PNG = UserMessage("hi"), Image("image/png", "QUJD")
NOTE = [("call_1", "note", '{"text": "a"}')]


def history(body):
    return body.get("messages") or body["input"]


def step(id="x", name="read", arguments="{}", **fields):
    return Reply(calls=(ToolCall(id, name, arguments),), **fields), CallFinished(id, name, "done")


def answered(reply):
    return HI, reply, *(CallFinished(call.id, call.name, "done") for call in reply.calls)


@pytest.mark.parametrize("wire", WIRES)
async def test_each_request_begins_with_the_one_before(home, server, start, notebook, wire):
    home.configure(model=server.config(wire, default="claude-opus-5"), agent={"reasoning_effort": "high"})
    server.answers += [
        says(wire, "So", NOTE, "hm"),
        says(wire, "", NOTE, "hm"),
        says(wire),
        error(402, "pay"),
        says(wire),
    ]
    session = await start()
    assert (await session.send(UserMessage("one", (PNG,), context="recalled"))).answer == "ok"
    session = await start(resume=session.id)
    assert (await session.send("two")).status == "failed"
    assert (await session.send("three")).answer == "ok"
    assert notebook.notes == ["a", "a"]
    for before, after in pairwise(json.dumps(seen.body) for seen in server.seen):
        assert after.startswith(before.removesuffix("]}"))
    sent = json.dumps(server.body)
    assert "one\\n\\nrecalled" in sent
    assert sent.count("SIGNED") == (0 if wire == CHAT else 2)
    assert ("cache_control" in server.body) == (wire == MESSAGES)


@pytest.mark.parametrize("wire", WIRES)
async def test_a_result_is_rendered_shaped_and_encoded_once(home, server, start, notebook, wire, monkeypatch):
    def noting(function, calls):
        def noted(*args):
            calls.append(args)
            return function(*args)

        return noted

    rendered, shaped, encoded = [], [], []
    monkeypatch.setattr(outgoing, "rendered", noting(outgoing.rendered, rendered))
    monkeypatch.setattr(outgoing.Outgoing, "call_id", noting(outgoing.Outgoing.call_id, shaped))
    monkeypatch.setattr(encoding, "encode", noting(encoding.encode, encoded))
    home.configure(model=server.config(wire))
    server.answers += [says(wire, "", [(f"call_{n}", "note", f'{{"text": "{n}"}}')]) for n in range(4)]
    server.answers.append(says(wire))
    assert (await (await start()).send("go")).answer == "ok"
    assert sum(getattr(message, "call_id", "") == "call_0" for _, message in rendered) == 1
    assert sum(args[1] == "call_0" for args in shaped) == 2  # the call, and its result
    assert sum("call_0" in str(value) for (value,) in encoded) == 2


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.lists(st.sampled_from([{"a": "é"}, {"b": ['"']}, {}]), max_size=4), max_size=5))
def test_a_body_is_encoded_the_same_whatever_came_before(histories):
    encoder = encoding.BodyEncoder()
    for messages in histories:
        body = {"model": "m", "messages": messages, "tools": encoding.SharedList([{}]), "stream": True}
        assert b"".join(encoder.encode(body)) == encoding.encode(body)


@pytest.mark.parametrize("wire", WIRES)
async def test_a_call_that_was_cut_off_never_runs(home, server, start, notebook, wire):
    home.configure(model=server.config(wire))
    half = list(EVENTS[wire]("", NOTE))[:5]
    server.answers += [sse(*half), says(wire, "", [("call_1", "note", '{"text": "a')]), says(wire)]
    assert (await (await start()).send("go")).answer == "ok"
    assert notebook.notes == []
    assert "Nothing was run" in json.dumps(server.body)
    assert re.search(r'"arguments": "{}"|"input": {}', json.dumps(server.body))


async def test_glued_calls_both_run(home, server, start, notebook):
    home.configure(model=server.config())
    server.answers += [says(CHAT, "", [("x", "note", '{"text":"a"}{"text":"b"}')]), says()]
    await (await start()).send("go")
    assert sorted(notebook.notes) == ["a", "b"]
    assert len({call["id"] for call in history(server.body)[2]["tool_calls"]}) == 2


@pytest.mark.parametrize("wire", WIRES)
async def test_a_nameless_call_goes_with_its_result(server, connect, wire):
    server.answers.append(says(wire))
    await connect(wire)(HI, *step("lost", ""), *step("kept"))
    sent = json.dumps(server.body)
    assert ("lost" in sent, sent.count('"kept"')) == (False, 2)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(
        st.just(HI)
        | st.builds(CallFinished, st.sampled_from(["a", "b", ""]), st.just("t"), st.just("r"))
        | st.lists(
            st.builds(ToolCall, st.sampled_from(["a", ""]), st.sampled_from(["t", ""]), st.just("{}")), max_size=3
        ).map(lambda calls: Reply(calls=tuple(calls)))
    )
)
def test_any_history_is_paired(messages):
    result, shaped = paired([*messages, HI], set()), MessageCache()
    for grown in (*(messages[:end] for end in range(len(messages) + 1)), messages[1:]):
        assert shaped.sendable(grown, None) == paired(grown, set())
    calls = [call for message in result if isinstance(message, Reply) for call in message.calls]
    assert all(call.name and call.id for call in calls)
    assert len({call.id for call in calls}) == len(calls)
    waiting = set()
    for message in result:
        if isinstance(message, CallFinished):
            waiting.remove(message.call_id)
        else:
            assert not waiting
            waiting = {call.id for call in getattr(message, "calls", ())}


@pytest.mark.parametrize("arguments", ["[1]", "null", '"a"', '{"a', "", '{"a": NaN}'])
async def test_bad_arguments_are_replayed_as_an_object(server, connect, arguments):
    server.answers.append(says())
    await connect()(HI, *step(arguments=arguments))
    assert history(server.body)[2]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("wire", WIRES)
async def test_odd_ids_names_and_text(server, connect, wire):
    name, ask = "9 mcp.server/" + "x" * 70, connect(wire)
    tools, messages = [ToolSpec(name, "", {})], [UserMessage(" "), *step("é" * 70, name), UserMessage("bad \udcff")]
    server.answers.append(says(wire))
    await ask(*messages, tools=tools)
    sent = json.dumps(server.body, ensure_ascii=False).encode().decode()
    (as_sent,) = set(re.findall(r'"name": "(.*?)"', sent))
    (id,) = set(re.findall(r'id": "(.*?)"', sent))
    assert re.fullmatch(r"[A-Za-z][\w-]{0,63}", as_sent) and re.fullmatch(r"\w{1,40}", id, re.ASCII)
    assert '" "' not in sent
    server.answers.append(says(wire, "", [("y", as_sent, "{}")]))
    assert (await ask(tools=tools)).calls[0].name == name


async def test_schemas_are_made_acceptable(home, server, connect):
    loose = {"properties": {"o": {"type": "object", "additionalProperties": "string"}, "required": {"type": "array"}}}
    union = {"oneOf": [{"$ref": "#/$defs/A"}, {"properties": {"b": {}}}], "$defs": {"A": {"properties": {"a": {}}}}}
    server.answers.append(says())
    await connect()(tools=[ToolSpec("a", "", loose), ToolSpec("b", "", union), ToolSpec("c", "", {"type": "string"})])
    first, second = (tool["function"]["parameters"] for tool in server.body["tools"])
    assert first["type"] == "object"
    assert first["properties"] == {
        "o": {"type": "object", "additionalProperties": {"type": "string"}, "properties": {}},
        "required": {"type": "array", "items": {}},
    }
    assert "oneOf" not in second and list(second["properties"]) == ["a", "b"]
    assert "tool c is left out" in home.notices[0]


async def test_images(server, connect):
    calls = Reply(calls=(ToolCall("x", "read", "{}"), ToolCall("y", "read", "{}")))
    messages = (
        UserMessage("", (PNG,)),
        calls,
        CallFinished("x", "read", "a", images=(PNG,)),
        CallFinished("y", "read", "", "error"),
    )
    for wire in WIRES:
        server.answers.append(says(wire))
        await connect(wire)(*messages)
    chat, responses, anthropic = (history(seen.body) for seen in server.seen)
    assert [message["role"] for message in chat] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert (
        chat[1]["content"]
        == chat[-1]["content"][1:]
        == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}]
    )
    assert (
        responses[3]["output"][1]["image_url"]
        == responses[0]["content"][0]["image_url"]
        == "data:image/png;base64,QUJD"
    )
    first, second = anthropic[2]["content"]
    assert first["content"][1:] == anthropic[0]["content"] and first["content"][1]["source"]["data"] == "QUJD"
    assert second["is_error"] and second["content"].strip()


async def test_a_failed_call_with_a_picture_is_sent_as_claude_takes_it(server, connect):
    server.answers.append(says(MESSAGES))
    failed = CallFinished("a", "read", '{"error": "No such button."}', "error", (Image("image/png", "QUJD"),))
    await connect(MESSAGES)(UserMessage("Go."), Reply(calls=(ToolCall("a", "read", "{}"),)), failed)
    [result] = server.body["messages"][-1]["content"]
    assert "is_error" not in result and {part["type"] for part in result["content"]} == {"text", "image"}


async def test_options(server, connect):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "additionalProperties": False}
    for wire in WIRES:
        server.answers += [says(wire)] * 2
        await connect(wire)(tools=())
        await connect(wire, api_key="key")(max_tokens=50, temperature=0, tool_choice="read", response_schema=schema)
    assert [set(seen.body) - {"model", "stream"} for seen in server.seen[::2]] == [
        {"messages", "stream_options"},
        {"input", "instructions", "store", "include"},
        {"messages", "system", "max_tokens"},
    ]
    chat, responses, anthropic = (seen.body for seen in server.seen[1::2])
    assert chat["max_tokens"] == responses["max_output_tokens"] == anthropic["max_tokens"] == 50
    assert chat["temperature"] == responses["temperature"] == anthropic["temperature"] == 0
    assert (
        chat["tool_choice"]["function"]["name"] == responses["tool_choice"]["name"] == anthropic["tool_choice"]["name"]
    )
    assert chat["response_format"]["json_schema"]["schema"] == responses["text"]["format"]["schema"] == schema
    assert anthropic["output_config"]["format"]["schema"] == schema
    assert responses["tools"][0]["strict"] is False
    assert server.seen[1].headers["authorization"] == "Bearer key" and server.seen[5].headers["x-api-key"] == "key"
    assert "authorization" not in server.seen[0].headers


@pytest.mark.parametrize(
    ("wire", "name", "model", "effort", "expected"),
    [
        (CHAT, "custom", "m", "ultra", {"reasoning_effort": "max"}),
        (CHAT, "openrouter", "m", "low", {"reasoning": {"effort": "low"}}),
        (CHAT, "deepseek", "m", False, {"thinking": {"type": "disabled"}}),
        (RESPONSES, "custom", "m", "high", {"reasoning": {"effort": "high", "summary": "auto"}}),
        (
            MESSAGES,
            "anthropic",
            "claude-opus-4-6",
            "minimal",
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "low"}},
        ),
        (
            MESSAGES,
            "anthropic",
            "claude-sonnet-4-20250514",
            "high",
            {"thinking": {"type": "enabled", "budget_tokens": 16_000}},
        ),
    ],
)
async def test_reasoning_effort(server, connect, wire, name, model, effort, expected):
    server.answers.append(says(wire))
    await connect(wire, name, model)(reasoning_effort=effort)
    assert {key: value for key, value in server.body.items() if re.match("reason|think|output", key)} == expected


async def test_reasoning_text_goes_only_where_it_is_needed(server, connect):
    server.answers += [says()] * 2
    for name in ("groq", "deepseek"):
        await connect(CHAT, name)(HI, *step("x", reasoning="hm"), *step("y"))
    groq, deepseek = ([m for m in history(seen.body) if m["role"] == "assistant"] for seen in server.seen)
    assert set(groq[0]) == {"role", "content", "tool_calls"}
    assert [message["reasoning_content"] for message in deepseek] == ["hm", " "]


async def test_mistral(server, connect):
    server.answers.append(says())
    await connect(CHAT, "mistral")(HI, *step("call_long_id"), HI)
    messages = history(server.body)
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[a-z0-9]{9}", messages[3]["tool_call_id"])
    assert messages[2]["tool_calls"][0]["id"] == messages[3]["tool_call_id"]


async def test_gemini_signatures_follow_position_not_id(server, connect):
    extra, ask = {"google": {"thought_signature": "SIGNED"}}, connect(CHAT, "gemini")
    pieces = [piece(0, None, "read", "{}", extra_content=extra), piece(1, None, "read", "{}")]
    server.answers += [sse(chunk("stop", tool_calls=pieces)), says()]
    reply = await ask()
    reply = evolve(reply, calls=tuple(evolve(call, id=f"new{at}") for at, call in enumerate(reply.calls)))
    await ask(*answered(reply), *step("foreign"))
    extras = [call.get("extra_content") for m in history(server.body) for call in m.get("tool_calls", ())]
    assert extras == [extra, None, {"google": {"thought_signature": "skip_thought_signature_validator"}}]


async def test_openrouter_reasoning_details_go_back_whole(server, connect):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "D", "index": 0}
    details = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "S"}, sealed]
    server.answers += [sse(*(chunk(reasoning_details=[d]) for d in details), chunk("stop", content="ok")), says()]
    ask = connect(CHAT, "openrouter")
    await ask(HI, await ask(), HI)
    assert history(server.body)[2]["reasoning_details"] == [text | {"text": "ab", "signature": "S"}, sealed]


async def test_signed_parts_are_replayed_as_they_came(server, connect):
    for wire in (RESPONSES, MESSAGES):
        server.answers += [says(wire, "So", [("x", "read", "{}")], "hm"), says(wire)]
        ask = connect(wire)
        await ask(*answered(await ask()))
    assert history(server.seen[1].body)[1:] == [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}], "encrypted_content": "SIGNED"},
        {"role": "assistant", "content": "So", "phase": "commentary"},
        {"type": "function_call", "call_id": "x", "name": "read", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "x", "output": "done"},
    ]
    assert history(server.body)[1]["content"] == [
        {"type": "thinking", "thinking": "hm", "signature": "SIGNED"},
        {"type": "text", "text": "So"},
        {"type": "tool_use", "id": "x", "name": "read", "input": {}},
    ]


@pytest.mark.parametrize("wire", [RESPONSES, MESSAGES])
async def test_signed_parts_go_only_to_their_issuer(home, server, other, start, wire):
    home.configure(model=server.config(wire))
    server.answers.append(says(wire, thought="hm"))
    other.answers.append(says(wire))
    await (session := await start()).send("one")
    session = await start(resume=session.id, model=ModelChoice("custom", "m", other.config(wire)))
    assert (await session.send("two")).answer == "ok"
    assert "SIGNED" not in json.dumps(other.body)


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        (RESPONSES, error(400, "Could not verify it.", "invalid_encrypted_content")),
        (RESPONSES, error(400, "No.", "thinking_signature_invalid")),
        (MESSAGES, error(400, "messages.1.content.0: Invalid `signature` in `thinking` block")),
        (MESSAGES, error(400, "This block is bound to a different conversation")),
    ],
)
async def test_refused_signatures_are_left_out_from_then_on(home, server, start, wire, refusal):
    home.configure(model=server.config(wire))
    server.answers += [says(wire, "", NOTE, "old"), refusal, says(wire, thought="new"), says(wire)]
    assert (await (session := await start()).send("one")).answer == "ok"
    assert (await (await start(resume=session.id)).send("two")).answer == "ok"
    sent = [json.dumps(history(seen.body)) for seen in server.seen]
    assert [('"old"' in text, '"new"' in text) for text in sent[1:]] == [(True, False), (False, False), (False, True)]
    assert "SIGNED" in json.dumps(next(session.history.entries(Reply)).opaque)


async def test_edit_body_leaves_the_log_alone(home, server, start):
    class Editor:
        @hookimpl
        async def edit_body(self, request, body):
            body["tools"][0]["function"]["parameters"]["edited"] = request.model.model
            return body | {"seed": 7}

    home.configure(model=server.config(extra_body={"top_k": 3, "stream_options": {"more": True}}))
    server.answers.append(says())
    await (session := await start(plugins={"editor": Editor()})).send("one")
    assert (server.body["seed"], server.body["top_k"]) == (7, 3)
    assert server.body["stream_options"] == {"include_usage": True, "more": True}
    assert server.body["tools"][0]["function"]["parameters"]["edited"] == "m"
    assert "edited" not in session.history.setup.tools[0].parameters
