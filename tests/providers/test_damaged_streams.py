"""Streams that are cut, shuffled or hold values of the wrong type, through a real connection."""

import json
from collections import Counter
from random import Random

import pytest

from hermes import CallFinished, ProviderError, UserMessage
from hermes.entries import decode_entry, encode_entry
from tests.providers.fake import EVENTS, WIRES, Answer, says, sse

CALLS = [("c1", "read", '{"path": "é😀"}'), ("c2", "write", '{"text": "}{"}')]
WRONG = [None, 0, -1, 1.5, 1e999, True, "", "x", "\ud83d", [], [None], ["x"], [{}], {}, {"type": None}, {"a": 1}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(chance, wire):
    """The stream's bytes, and whether they are a true start of it."""
    events = json.loads(json.dumps([*EVENTS[wire]("Hi é", CALLS, "Hm", chance.choice([5, 99]))]))
    if chance.random() < 0.2:
        data = b"".join(sse(*events).pieces)
        return data[: chance.randrange(len(data))], True
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice([*places(events)])
        if chance.random() < 0.25:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(chance.choice([*WRONG, chance.choice(events)])))
    return "".join(f"data: {e if e == '[DONE]' else json.dumps(e)}\n\n" for e in events).encode(), False


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 400), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("wire", WIRES)
async def test_a_stream_gives_an_error_or_a_reply_that_can_be_stored_and_sent_back(server, connect, wire, seeds):
    ask, outcomes = connect(wire), Counter()
    for seed in seeds:
        data, is_cut = damaged(chance := Random(seed), wire)
        server.answers[:] = [Answer([data[: (at := chance.randint(0, len(data)))], data[at:]])]
        try:
            reply = await ask()
        except ProviderError:
            outcomes["error"] += 1
            continue
        outcomes["reply"] += 1
        texts = [
            reply.text,
            reply.reasoning,
            *(t for call in reply.calls for t in (call.id, call.name, call.arguments)),
        ]
        assert all(isinstance(text, str) for text in texts + [delta.text for delta in ask.deltas]), (seed, reply)
        assert not is_cut or [(call.id, call.name, call.arguments) for call in reply.calls] == CALLS, seed
        assert decode_entry(encode_entry(reply)) == reply, seed
        server.answers[:] = [says(wire)]
        results = [CallFinished(call.id, call.name, "ok") for call in reply.calls]
        assert (await ask(UserMessage("hi"), reply, *results, UserMessage("more"))).text == "ok"
    assert outcomes["error"] and outcomes["reply"]
