"""Whatever is logged comes back the same."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes import (
    Answer,
    CallFinished,
    CallStarted,
    Compacted,
    HermesError,
    History,
    Image,
    Note,
    Opened,
    Question,
    Reconfigured,
    Record,
    Reply,
    Rewound,
    Setup,
    ToolCall,
    ToolSpec,
    TurnEnded,
    Usage,
    UserMessage,
    Verdict,
)
from hermes.entries import KINDS, decode_entry, encode_entry

text, number = st.text(max_size=8), st.integers(0, 2**40)
value = st.recursive(st.none() | st.booleans() | number | text, lambda v: st.lists(v) | st.dictionaries(text, v))
table = st.dictionaries(text, value, max_size=2)


def several(kind):
    return st.lists(kind, max_size=2).map(tuple)


images = several(st.builds(Image, text, text))
setup = st.builds(Setup, text, several(st.builds(ToolSpec, text, text, table)), text, text, st.booleans(), table)
verdicts = several(st.builds(Verdict, st.just("ask"), text, table, text))
usage = st.builds(Usage, number, number, number, number, number, st.none() | st.floats(0, 100))
ENTRIES = {
    Opened: (setup, text, text, text, text),
    Reconfigured: (setup,),
    UserMessage: (text, images, text, text, st.just("plugin")),
    Reply: (text, several(st.builds(ToolCall, text, text, text)), text, st.just("length"), usage, text, text, value),
    CallStarted: (text, text, table, text),
    Question: (text, text, text, table, text, several(text), verdicts),
    Answer: (text, text, text, text),
    CallFinished: (text, text, text, st.just("denied"), images, text),
    Compacted: (several(number), text, st.dictionaries(number, text, max_size=2)),
    Rewound: (number,),
    TurnEnded: (st.just("failed"), text, text),
    Note: (text, text, value),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(data=st.data())
def test_every_kind_of_entry_comes_back(kind, data):
    entry = data.draw(st.builds(kind, *ENTRIES[kind]))
    assert decode_entry(encode_entry(entry)) == entry


@pytest.mark.parametrize("change", [{"v": 2}, {"kind": "dreamt"}])
def test_a_newer_format_is_refused(change):
    with pytest.raises(HermesError, match="newer Hermes"):
        decode_entry(json.dumps(json.loads(encode_entry(Rewound(1))) | change))


def test_open_questions_are_in_the_order_of_their_calls():
    calls = tuple(ToolCall(id, "pay", "{}") for id in "ab")
    asked = [Question(f"about {id}", id, "pay", {}, "Pay?") for id in ("nested", "b", "a")]
    entries = [UserMessage("Pay."), Reply(calls=calls), *asked]
    history = History([Record(seq, 0, entry) for seq, entry in enumerate(entries, 1)])
    assert list(history.open_questions) == ["about a", "about b", "about nested"]
