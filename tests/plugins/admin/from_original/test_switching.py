import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest

from hermes import Reply, UserMessage
from hermes.testing import call
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.stores.sqlite.store import SqliteStore
from tests.helpers import invoke, lay_out
from tests.plugins.admin.from_original.originals import OriginalDatabase


@pytest.fixture
def original(home):
    original = OriginalDatabase(home)
    original.session("old", "Plant the kohlrabi.", "Planted.", title="Garden plan")
    original.session("new", "我喜欢喝乌龙茶。", "好的。")
    yield original
    original.db.close()


def listed(home, *arguments):
    return [row["id"] for row in json.loads(invoke(home, "sessions", *arguments, "--json").stdout)]


def stored(home):
    with closing(sqlite3.connect(home.path / "sessions/state.db")) as db:
        return {id for (id,) in db.execute("SELECT id FROM sessions")}


def texts(messages):
    return [message.text for message in messages if isinstance(message, UserMessage | Reply) and message.text]


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("running", [True, False])
def test_sessions_are_listed_found_and_resumed_and_the_file_is_untouched(home, original, endpoint, running):
    if not running:
        original.db.close()
    before = {path.name: path.read_bytes() for path in home.path.glob("state.db*") if "shm" not in path.name}
    endpoint.script("In bed one.")
    ran = home.run("-c", "garden PLAN", "-z", "Where?")
    assert (ran.stdout, "a home of the original" in ran.stderr) == ("In bed one.\n", True)
    assert [m["content"][:6] for m in endpoint.requests[0]["messages"][1:]] == ["Plant ", "Plante", "Where?"]
    assert listed(home, "list") == ["old", "new"]
    assert listed(home, "search", "乌龙茶") == ["new"]
    assert {path.name: path.read_bytes() for path in home.path.glob("state.db*") if "shm" not in path.name} == before
    assert not home.notices


def test_only_what_is_needed_is_imported(home, original, model):
    original.session("newest", "a", "b")
    model.script("hi")
    home.send("hello", scripted=model)
    assert len(own := stored(home)) == 1
    assert listed(home, "list", "-n", "2") == [*own, "newest"]
    invoke(home, "sessions", "show", "Garden plan")
    assert stored(home) == {*own, "newest", "old"}
    assert listed(home, "list")[1:] == ["newest", "new", "old"]


def test_later_sessions_turns_titles_and_undos_follow(home, original):
    original.db.execute("PRAGMA wal_checkpoint")
    for path in home.path.glob("state.db*"):
        os.utime(path, (1, 1))  # so that the stamp is trusted
    assert listed(home, "list") == ["new", "old"]
    invoke(home, "sessions", "rename", "new", "Tea")
    original.session("later", "Buy a pitchfork.", "Bought.")
    original.say("new", "And turnips?", "Later.")
    original.db.execute("UPDATE sessions SET title = 'Their ' || id")
    original.db.execute("UPDATE messages SET active = 0 WHERE content = 'Buy a pitchfork.' OR content = 'Planted.'")
    rows = json.loads(invoke(home, "sessions", "list", "--json").stdout)
    assert [(row["id"], row["title"]) for row in rows[:2]] == [("new", "Tea"), ("later", "Their later")]
    assert rows[2]["title"] == "Their old"
    assert (listed(home, "search", "turnips"), listed(home, "search", "pitchfork")) == (["new"], [])


async def test_a_session_that_went_on_in_both_programs_keeps_both(original, open_session, model):
    original.message("old", "user", "Dig.")
    original.call("old", "call_0", "dug")
    model.script("Ours.", "Done.")
    await (await open_session(resume="old")).send("Here.")
    original.message("old", "user", "There.")
    original.call("old", "call_0", "dug again")
    original.message("old", "assistant", "Theirs.")
    await (await open_session(resume="old")).send("Last.")
    messages = model.requests[-1].messages
    assert texts(messages)[2:] == ["Dig.", "Here.", "Ours.", "There.", "Theirs.", "Last."]
    assert len({call.id for message in messages for call in getattr(message, "calls", ())}) == 2


async def test_a_turn_that_was_running_gets_its_real_result(home, original, open_session):
    original.message("old", "user", "Dig.")
    original.call("old", "c1")
    async with home.profile() as profile:
        await (await profile.store()).sessions()
    original.message("old", "tool", "dug", tool_call_id="c1")
    assert (await open_session(resume="old")).history.messages[-1].content == "dug"


def test_a_deleted_session_and_its_children_stay_gone(home, original):
    original.session("child", "kohlrabi too", "ok", parent_session_id="old", model_config='{"_delegate_from": "old"}')
    invoke(home, "sessions", "delete", "old", "-y")
    original.say("old", "More kohlrabi.", "Yes.")
    assert (listed(home, "list"), listed(home, "search", "kohlrabi"), stored(home)) == (["new"], [], {"new"})


async def test_a_title_resumes_the_end_of_a_compacted_chain(home, original):
    original.db.execute("UPDATE sessions SET end_reason = 'compression' WHERE id = 'old'")
    original.session("part2", "[CONTEXT SUMMARY]: plants", "Go on.", parent_session_id="old")
    async with home.profile() as profile:
        assert (await profile.get(Sessions).find("Garden plan")).id == "part2"


async def test_importers_at_once_and_one_that_died_import_each_session_once(home, original, monkeypatch):
    async def sessions():
        async with home.profile() as profile:
            return [(row.id, row.title, row.messages) for row in await (await profile.store()).sessions()]

    for step in ("set_title", "set_state"):
        with monkeypatch.context() as patch, pytest.raises(TypeError):
            patch.setattr(SqliteStore, step, None)
            await sessions()
    assert await asyncio.gather(sessions(), sessions()) == [[("new", "", 2), ("old", "Garden plan", 2)]] * 2


def test_damaged_fields_and_secrets(home, original):
    home.configure(providers={"lab": {"api_key": "sk-inline-123456"}})
    original.session("odd", "The key is sk-inline-123456", b"rhubarb \xff", model_config="{oops")
    original.message("odd", "assistant", "leeks", tool_calls="[{")
    exported = invoke(home, "sessions", "export", "-", "--session-id", "odd").stdout
    assert [m["content"] for m in json.loads(exported)["messages"]] == [
        "The key is [secret]",
        "rhubarb \ufffd",
        "leeks",
    ]
    assert "odd has a damaged field" in home.notices[-1]


def test_an_older_schema_and_a_damaged_file(home, original):
    for table, column in (("messages", "active"), ("messages", "compacted"), ("sessions", "cwd")):
        original.db.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    assert listed(home, "list") == ["new", "old"]
    original.db.close()
    original.path.write_bytes(b"not a database" * 100)
    assert listed(home, "list") == ["new", "old"]
    assert "cannot be read" in home.notices[-1]
    assert "FAULT switching" in invoke(home, "doctor", "--offline").stdout


def test_the_first_run_lists_what_does_not_carry_over(home, original):
    site = "elsewhere/lib/python3.11/site-packages"
    origin = {"url": "https://example.org/weather.git", "vcs_info": {"vcs": "git", "requested_revision": "v2"}}
    files = {
        "bin/hermes": f"#!{home.workspace}/elsewhere/bin/python3\n",
        f"{site}/hermes_agent-0.19.0.dist-info/METADATA": "Name: hermes-agent\n",
        f"{site}/weather-1.dist-info/direct_url.json": json.dumps(origin),
    }
    for name in ("weather", "tides"):
        files[f"{site}/{name}-1.dist-info/METADATA"] = f"Name: hermes-{name}\n"
        files[f"{site}/{name}-1.dist-info/entry_points.txt"] = f"[hermes_agent.plugins]\n{name} = {name}\n"
    lay_out(home.workspace, files)
    home.environ["PATH"] += f":{home.workspace}/bin"
    lay_out(home.path, {"auth.json": '{"providers": {"nous": {"access_token": "t"}}}', "mcp-tokens/docs.json": "{}"})
    home.configure(plugins={"enabled": ["tides", "spotify"]}, mcp_servers={"docs": {"enabled": False}})
    listed(home, "list"), listed(home, "list")
    (notice,) = home.notices
    fixes = ["install git+https://example.org/weather.git@v2", "install hermes-tides", "hermes setup --portal"]
    for text in (notice, invoke(home, "doctor", "--offline").stdout):
        assert all(part in text for part in [*fixes, "hermes mcp login docs", "spotify is enabled"]), text
        assert "tides is enabled" not in text


def test_a_home_of_our_own_hears_nothing(home):
    assert (listed(home, "list"), home.notices) == ([], [])


def test_insights_count_the_originals_totals(home, original):
    tokens = {"input_tokens": 100, "cache_read_tokens": 300, "output_tokens": 7, "api_call_count": 2}
    original.session("paid", "Dig.", model="m", estimated_cost_usd=0.25, **tokens)
    original.call("paid", "c1", "dug")
    total = json.loads(invoke(home, "insights", "--json").stdout)["total"]
    assert [total[key] for key in ("input", "cache_hit_rate", "cost", "tools")] == [400, 0.75, 0.25, {"terminal": 1}]


@pytest.mark.usefixtures("in_process")
def test_a_session_whose_folder_is_gone_works_in_the_current_one(home, original, endpoint):
    original.session("moved", "Dig.", "Dug.", cwd=str(home.workspace / "gone"))
    endpoint.script(call("write_file", path="plan.txt", content="beds"), "Done.")
    assert "is gone" in home.run("-r", "moved", "-z", "Write the plan.").stderr
    assert (home.workspace / "plan.txt").read_text() == "beds"
