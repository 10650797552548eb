import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes import CallFinished, Compacted, HermesError, History, Image, Reply, Rewound, ToolCall, UserMessage
from hermes.testing.model import check_history
from hermes_builtins.lib.transcripts.from_rows import to_records
from hermes_builtins.sessions.transfer import export_sessions, import_sessions

pytestmark = pytest.mark.usefixtures("in_process")

SMALL = {
    "id": "a",
    "messages": [{"role": "user", "content": "Plant kohlrabi."}, {"role": "assistant", "content": "Ok"}],
}
LINE = json.dumps(SMALL)


async def load(profile, text):
    return await import_sessions(profile, io.BytesIO(text.encode(errors="surrogateescape")), "in.jsonl")


async def dump(profile):
    await export_sessions(profile, await (await profile.store()).sessions(), file := io.BytesIO())
    return file.getvalue().decode()


@pytest.fixture
def imported(home):
    (home.workspace / "in.jsonl").write_text(f"\ufeff{LINE}\r\n\r\n")
    assert home.run("sessions", "import", "in.jsonl").stdout == "Imported 1 session.\n"


@pytest.mark.slow
def test_a_session_is_imported_once(home, imported):
    assert "Imported 0 sessions. Left 1" in home.run("sessions", "import", "-", input=LINE).stdout


@pytest.mark.slow
def test_an_imported_session_is_found_until_it_is_deleted(home, imported):
    (hit,) = json.loads(home.run("sessions", "search", "What's", "planted?", "--json").stdout)
    assert (hit["id"], hit["snippet"], hit["messages"]) == ("a", "Plant kohlrabi.", 2)
    assert home.run("sessions", "delete", "a", "-y").returncode == 0
    assert home.run("sessions", "search", "kohlrabi", "--json").stdout == "[]\n"


@pytest.mark.slow
def test_an_imported_session_is_resumed_and_exported_privately(home, endpoint, imported):
    endpoint.steps = ["Done."]
    assert home.run("-r", "a", "-z", "More").stdout == "Done.\n"
    assert [m["role"] for m in endpoint.requests[0]["messages"]] == ["system", "user", "assistant", "user"]
    assert home.run("sessions", "export", "out.jsonl").returncode == 0
    row = json.loads((out := home.workspace / "out.jsonl").read_text())
    assert [m["content"] for m in row["messages"]] == ["Plant kohlrabi.", "Ok", "More", "Done."]
    assert out.stat().st_mode & 0o077 == 0
    assert "Cannot write" in home.run("sessions", "export", "no/such.jsonl").stderr


async def test_the_whole_history_goes_out_and_comes_back(open_session):
    session = await open_session()
    calls = [(Reply(calls=(ToolCall(id, "t", "{}"),)), CallFinished(id, "t", f"result {id}")) for id in "ab"]
    first = UserMessage("task \ud83c\u2028", (Image("image/png", "AAAA"),), context="recalled")
    await session.append(first, *calls[0], *calls[1], Reply("done"), UserMessage("oops"), Rewound(7))
    await session.append(Compacted((3,), "so far", {6: "(see log)"}), UserMessage("next"), Reply("ok"))
    await session.store.set_title(session.id, "Garden")
    (text,) = (await dump(session.profile)).splitlines()
    flags = [(m["content"], m["active"], m["compacted"]) for m in json.loads(text)["messages"][1:]]
    assert flags[:4] == [("", 0, 1), ("result a", 0, 1), ("[CONTEXT SUMMARY]: so far", 1, 0), ("", 1, 0)]
    assert flags[4:] == [("result b", 1, 0), ("done", 1, 0), ("oops", 0, 0), ("next", 1, 0), ("ok", 1, 0)]
    await session.store.delete(session.id)
    await load(session.profile, text)
    assert json.loads(await dump(session.profile)) == json.loads(text)
    messages = (await open_session(resume=session.id)).history.messages
    assert [messages[0], *messages[2:]] == [session.history.messages[0], *session.history.messages[2:]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-5], "not valid JSON"),
        ("[]", "one session"),
        ('{"messages": []}', '"id"'),
        ('{"id": "b"}', '"messages"'),
        ('{"id": "b", "messages": [{"content": "x"}]}', 'message 1 needs a "role"'),
        ('{"id": "b", "messages": [{"role": "user"}]}', 'no "content"'),
        ('{"id": "b", "started_at": "01/02/2024", "messages": []}', "started_at"),
        ('{"id": "a", "messages": []}', "line 1 has another"),
        ("\udce9", "UTF-8"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
async def test_a_bad_line_is_named_and_nothing_is_imported(home, line, cause):
    async with home.profile() as profile:
        with pytest.raises(HermesError, match=f"in.jsonl, line 2: .*{cause}"):
            await load(profile, f"{LINE}\n{line}")
        assert await dump(profile) == ""


async def test_secrets_are_masked_and_other_roles_are_reported(home):
    (home.path / ".env").write_text("MY_API_KEY=sk-0123456789abcdef\n")
    messages = [{"role": "system", "content": "x"}, {"role": "Assistant", "content": "key sk-0123456789abcdef"}]
    async with home.profile() as profile:
        await load(profile, json.dumps({"id": 7, "messages": messages}))
        assert [session.preview for session in await (await profile.store()).sessions()] == ["key [secret]"]
    assert "1 of 'system'" in home.notices[0]


@pytest.mark.parametrize("written", [1700000000, "1700000000", 1700000000000, "2023-11-14T22:13:20Z"])
def test_spellings_of_a_time(written):
    assert to_records({"started_at": written}, [])[0].time == 1700000000


@pytest.mark.parametrize(("config", "parent"), [('{"_delegate_from": "p"}', "p"), ('{"_branched_from": "p"}', "")])
def test_only_a_subagent_is_a_child(config, parent):
    assert to_records({"parent_session_id": "p", "model_config": config}, [])[0].entry.parent == parent


IDS, BITS = st.sampled_from(["a", "b", None]), st.integers(0, 1)
CALLS = st.lists(st.fixed_dictionaries({"id": IDS, "function": st.just({"name": ""})}), max_size=2)
MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool", "session_meta"]), "content": st.sampled_from(["x", None])},
    optional={"tool_calls": CALLS, "tool_call_id": IDS, "active": BITS, "compacted": BITS},
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(MESSAGE, max_size=10))
def test_any_messages_make_a_valid_history(messages):
    history = History(to_records({}, messages))
    check_history([*history.messages, UserMessage("next")])
    assert not history.in_turn and not history.open_calls
