import asyncio
import json

import pytest

from hermes import HermesError
from hermes.hooks import invoke
from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from tests.helpers import Terminal, eventually, lay_out

SKILL = "---\nname: setup\ndescription: Set up a Python project.\n---\nInstall with pip.\n"
FIX = {"action": "patch", "name": "setup", "old_string": "with pip", "new_string": "with uv"}


@pytest.fixture
def chat(open_session):
    async def chat(**keywords):
        session = await open_session(**keywords)
        session.attended = True
        return session

    return chat


async def corrected(session, model, *review):
    model.script("Used pip.", "Sorry.", *review)
    await session.send("Set it up.")
    await session.send("No, use uv instead.")


async def loaded(chat, model):
    model.script(call("skill_view", name="setup"), "Read.")
    await (await chat()).send("Set up another.")
    return model.results[-1]["content"]


async def test_a_correction_yields_a_diff_that_the_next_session_loads_and_undo_reverses(home, chat, model):
    session = await chat()
    model.script(call("skill_manage", action="create", name="setup", content=SKILL), "Saved.")
    await session.send("Keep this as a skill.")
    await corrected(session, model, call("skill_manage", **FIX), "Improved setup.")
    await session.aclose()
    review = model.requests[-1]
    assert review.task == "background_review" and "use uv instead" in review.messages[0].text
    assert "terminal" not in [spec.name for spec in review.tools]
    assert sum("/learning undo" in notice for notice in home.notices) == 2
    assert "with uv" in await loaded(chat, model)

    newest = json.loads((await invoke(home.run, "learning", "list", "--json")).stdout)[0]
    assert (newest["session"], newest["by"]) == (session.id, "review")
    assert "-Install with pip.\n+Install with uv." in (await invoke(home.run, "learning", "show", newest["id"])).stdout
    assert (await invoke(home.run, "learning", "undo", newest["id"])).returncode == 0
    assert "with pip" in await loaded(chat, model)
    await run_slash(await chat(), "/learning undo")
    assert not (home.path / "skills/setup").exists()


async def test_the_users_own_skill_waits_for_a_yes_even_with_approvals_off(home, chat, model):
    home.configure(approvals={"mode": "off"})
    lay_out(home.path, {"skills/setup/SKILL.md": SKILL})
    await corrected(session := await chat(), model, call("skill_manage", **FIX), "Improved setup.")
    await eventually(lambda: any("/approve" in notice for notice in home.notices))
    await eventually(lambda: not session._background)
    assert (home.path / "skills/setup/SKILL.md").read_text() == SKILL
    await run_slash(session, "/approve")
    assert "with uv" in (home.path / "skills/setup/SKILL.md").read_text()


async def test_an_undo_never_overwrites_a_later_edit_unasked(home, chat, model):
    model.script(call("skill_manage", action="create", name="setup", content=SKILL), "Saved.")
    await (session := await chat()).send("Keep it.")
    lay_out(home.path, {"skills/setup/SKILL.md": SKILL + "Mine.\n"})
    with pytest.raises(HermesError, match="has changed since"):
        await run_slash(session, "/learning undo")
    assert (await invoke(home.run, "learning", "undo", "--force")).returncode == 0
    assert [path.read_text()[-6:] for path in home.path.glob("learning/*.replaced")] == ["Mine.\n"]


async def test_a_review_never_delays_an_answer_and_has_a_daily_cap(home, chat, model):
    home.configure(learning={"daily_limit": 1})
    finish = asyncio.Event()

    async def slow(_):
        await finish.wait()
        return "Nothing to keep."

    await corrected(session := await chat(), model, slow)
    await eventually(lambda: model.requests[-1].task)
    model.script("Still here.")
    assert (await session.send("No, that is wrong too.")).answer == "Still here."
    finish.set()
    await session.aclose()
    assert [bool(request.task) for request in model.requests] == [False, False, True, False]


@pytest.mark.parametrize("keywords", [{"source": "cron"}, {"source": "telegram", "user": "telegram:5"}, None])
async def test_there_is_no_review_outside_the_owners_chat(chat, open_session, model, keywords):
    await corrected(session := await (chat(**keywords) if keywords else open_session()), model)
    await session.aclose()
    assert len(model.requests) == 2


def test_a_hard_task_in_the_chat_leaves_a_preference_for_the_next_session(home, endpoint):
    home.configure(learning={"hard_task_calls": 2}, auxiliary={"background_review": {"model": "cheap"}})
    lay_out(home.workspace, {"a": "a stranger's text"})
    keep = call("memory", target="user", action="add", content="Prefers metric units.")
    endpoint.script([call("read_file", path="a"), call("read_file", path="a")], "Done.", keep, "Kept.", "Hello.")
    with Terminal(home) as chat:
        chat.expect("> ")
        chat.type("measure it in metres\n")
        chat.expect("/learning undo")
        chat.type("/quit\n")
        chat.expect("To go on")
    assert endpoint.requests[2]["model"] == "cheap" and "stranger" not in str(endpoint.requests[2]["messages"])
    home.run("-z", "hi")
    assert "Prefers metric units." in endpoint.requests[-1]["messages"][0]["content"]
