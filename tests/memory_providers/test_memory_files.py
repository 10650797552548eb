import json
import os
import random

import pytest

from hermes import Answer, ModelInfo
from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from hermes_memory.files import edits, parse
from tests.helpers import plugin


@pytest.fixture
def notes(home):
    (home.path / "memories").mkdir()
    return home.path / "memories/MEMORY.md"


async def write(session, action=None, content=None, old_text=None, target="memory", **more):
    arguments = {"target": target, "action": action, "content": content, "old_text": old_text, **more}
    return json.loads((await session.call_tool("memory", arguments)).content)


async def context_of(session, model, text):
    model.script("ok")
    await session.send(text)
    return model.requests[-1].messages[-1].context


def archived(notes):
    return parse(notes.with_suffix(".archive.md").read_text())


async def test_a_preference_is_in_the_next_sessions_prompt_and_this_one_stays_fixed(open_session, model, notes):
    model.script([call("memory", target="user", action="add", content="Prefers tabs.")], "Noted.", "Hello.")
    await (await open_session()).send("I prefer tabs")
    assert set(model.results[0]) == {"success", "done", "target", "usage", "entry_count", "message", "note"}
    assert model.requests[0].prompt == model.requests[1].prompt
    assert notes.with_name("USER.md").read_text() == "Prefers tabs."
    assert notes.with_name("USER.md.lock").exists()
    notes.write_text("Uses Debian.")
    await (await open_session()).send("Does Debian like tabs?")
    prompt = model.requests[-1].prompt
    assert prompt.index("12/2,200 chars]\nUses Debian.") < prompt.index("13/1,375 chars]\nPrefers tabs.")
    assert not model.requests[-1].messages[-1].context


async def test_add_replace_remove_and_duplicates(open_session, notes):
    session = await open_session()
    for content in ("one fish", "two\r\nfish", "red fish"):
        await write(session, "add", content)
    assert "already exists" in (await write(session, "add", " One  FISH "))["message"]
    assert "3 entries hold" in (await write(session, "remove", old_text="fish"))["error"]
    assert (await write(session, "remove", old_text="cat"))["current_entries"] == ["one fish", "two\nfish", "red fish"]
    await write(session, "replace", "1 fish", "one")
    assert notes.read_bytes() == "1 fish\n§\ntwo\nfish\n§\nred fish".encode()
    await write(session, "replace", "red fish", "two fish")
    await write(session, "remove", old_text="1 fish")
    assert notes.read_text() == "red fish"


async def test_accents_match_however_they_are_encoded(open_session, notes):
    notes.write_text("cafe\u0301")
    assert "already exists" in (await write(await open_session(), "add", "caf\xe9"))["message"]


async def test_operations_are_all_or_nothing(open_session, notes):
    notes.write_text("a1")
    session, add = await open_session(), {"action": "add", "content": "b2", "old_text": None}
    assert not (await write(session, operations=[add, {"action": "remove", "old_text": "zz"}]))["success"]
    assert notes.read_text() == "a1"
    assert (await write(session, operations=[add, {"action": "remove", "old_text": "a1"}]))["entry_count"] == 1
    assert notes.read_text() == "b2"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "action is required"),
        ({"action": "read"}, "add"),
        ({"action": "add", "content": " § "}, "needs content"),
        ({"action": "replace", "content": "x"}, "needs old_text"),
        ({"action": "add", "content": "a\n § \nb"}, "separates entries"),
        ({"action": "add", "content": "x" * 2201}, "limit is 2,200"),
        ({"action": "add", "content": "the key is sk-0123456789"}, "one of the user's secrets"),
        ({"action": "add", "content": "x", "target": "shared"}, "memory, user, project"),
        ({"operations": ["add"]}, "operations"),
    ],
)
async def test_a_bad_call_says_why_and_writes_nothing(open_session, home, notes, arguments, words):
    (home.path / ".env").write_text("MY_API_KEY=sk-0123456789\n")
    assert words in (await write(await open_session(), **arguments))["error"]
    assert not notes.exists() and not (home.path / "learning").exists()


def test_files_as_people_save_them_read_as_clean_ones():
    chance = random.Random(4)
    for _ in range(300):
        entries = [f"{n} {chance.choice(['plain', 'see § 12', '乌龙茶', 'two' + chr(10) + 'lines'])}" for n in range(4)]
        text = "".join(
            entry + chance.choice(["\n§\n", "\n\n  §\t\n\n", " \n§\n§\n", "\n\xa0§ \n"]) for entry in entries
        )
        assert (
            parse(chance.choice(["", "\ufeff", "§\n"]) + text.replace("\n", chance.choice(["\n", "\r\n", "\r"])))
            == entries
        )


async def test_a_file_that_is_not_utf8_is_named_once_and_never_overwritten(open_session, model, home, notes):
    notes.write_bytes(b"caf\xe9")
    notes.with_name("USER.md").write_text("Likes tea.")
    session = await open_session()
    await context_of(session, model, "hello")
    assert "Likes tea." in model.requests[-1].prompt
    assert len(home.notices) == 1 and "not UTF-8" in home.notices[0]
    assert "not UTF-8" in (await write(session, "add", "x"))["error"]
    assert notes.read_bytes() == b"caf\xe9"


@pytest.mark.parametrize("glue", ["\n§\n", "\n", ""])
@pytest.mark.parametrize("old", ["first", "last"])
async def test_text_appended_by_hand_survives_a_replace(open_session, notes, glue, old):
    notes.write_text("first\n§\nlast")
    session = await open_session()
    with notes.open("a") as file:
        file.write(f"{glue}by hand\n")
    await write(session, "replace", "new", old)
    assert "by hand" in notes.read_text() and "new" in parse(notes.read_text()) and old not in notes.read_text()


@pytest.mark.parametrize(("module", "moment"), [(os, "fsync"), (edits.time, "sleep")])
async def test_an_editor_that_saves_during_a_write_loses_nothing(
    open_session, home, notes, monkeypatch, module, moment
):
    notes.write_text("first")
    session, editor, real = await open_session(), notes.open("a"), getattr(module, moment)

    def save_once(argument):
        if not editor.closed:
            with editor:
                editor.write("\n§\nby hand")
        real(argument)

    monkeypatch.setattr(module, moment, save_once)
    await write(session, "add", "by the agent")
    assert sorted(parse(notes.read_text())) == ["by hand", "by the agent", "first"]
    assert len(list((home.path / "learning").iterdir())) == 1


async def test_a_linked_file_keeps_its_link_and_mode(open_session, home, notes):
    (real := home.workspace / "notes.md").write_text("first")
    real.chmod(0o640)
    notes.symlink_to(real)
    await write(await open_session(), "add", "second")
    assert notes.is_symlink() and real.read_text() == "first\n§\nsecond" and real.stat().st_mode & 0o777 == 0o640


async def test_a_full_file_archives_its_oldest_entries_which_are_recalled_once(open_session, model, home, notes):
    home.configure(memory={"memory_char_limit": 60})
    facts = [
        "The boiler code is 4711.",
        "Kohlrabi grows in bed one.",
        "The cat is called Miso.",
        "Backups run on Friday.",
    ]
    session = await open_session()
    for fact in facts:
        result = await write(session, "add", fact)
    assert "archive" in result["note"] and (archived(notes), parse(notes.read_text())) == (facts[:2], facts[2:])
    session = await open_session()
    assert await context_of(session, model, "Write a haiku") == ""
    context = await context_of(session, model, "What is the code of the boiler?")
    assert facts[0] in context and facts[1] not in context
    assert await context_of(await open_session(resume=session.id), model, "That boiler again") == ""
    assert "already exists" in (await write(session, "add", facts[0]))["message"]
    await write(session, "remove", old_text="Kohlrabi")
    await write(session, "replace", "The boiler code is 1234.", "boiler")
    assert (archived(notes), parse(notes.read_text())) == ([facts[2]], [facts[3], "The boiler code is 1234."])


async def test_recall_from_a_large_archive_is_bounded(open_session, model, notes):
    entries = [f"Server {n} has a disk." for n in range(10_000)] + [f"Zebra {n} {'stripe ' * 250}" for n in range(9)]
    notes.with_suffix(".archive.md").write_text("\n§\n".join(entries))
    session = await open_session()
    assert "\nServer 7312 has a disk.\n" in await context_of(session, model, "Tell me about server 7312")
    assert 1000 < len(await context_of(session, model, "zebra")) < 2600


@pytest.mark.parametrize(("info", "most"), [(ModelInfo(8192), 750), (ModelInfo(8192, slow=True), 350)])
async def test_a_small_model_gets_the_newest_entries_and_recalls_the_rest(open_session, model, notes, info, most):
    async def told():
        return info

    model.info = told
    empty = len((await open_session()).history.setup.prompt)
    notes.write_text("\n§\n".join(["The boiler code is 4711.", *(f"Fact number {n:03} is this." for n in range(70))]))
    assert "4711" in await context_of(await open_session(), model, "boiler code?")
    assert "number 069" in model.requests[-1].prompt and len(model.requests[-1].prompt) - empty < most


async def test_project_memory_follows_the_git_root(open_session, home):
    for folder in ("a/.git", "a/src", "other/a/.git"):
        (home.workspace / folder).mkdir(parents=True)
    await write(await open_session(workspace=home.workspace / "a/src"), "add", "Tests run with tox.", target="project")
    assert "tox" in (await open_session(workspace=home.workspace / "a")).history.setup.prompt
    assert "tox" not in (await open_session(workspace=home.workspace / "other/a")).history.setup.prompt
    assert not list(home.workspace.rglob("*.md"))


async def test_each_gateway_user_has_a_memory_of_their_own(open_session, home, notes):
    notes.write_text("The office is in Oslo.")
    notes.with_name("USER.md").write_text("The owner is left-handed.")
    users = ["ann", "Ann", "../..", "a/b", "a_b", "x" * 500, "\0小林"]
    for number, user in enumerate(users):
        session = await open_session(user=user)
        for target in ("memory", "user", "project"):
            await write(session, "add", f"private{number} {target}", target=target)
        assert not (await write(session, "remove", old_text="Oslo"))["success"]
    for number, user in enumerate(users):
        session = await open_session(user=user)
        for text in (session.history.setup.prompt, (await run_slash(session, "/memory")).text):
            assert text.count("private") == text.count(f"private{number}") == 3
            assert "Oslo" not in text and "left-handed" not in text
    assert len(list((home.path / "memories/users").iterdir())) == len(users)
    assert "private" not in (await open_session()).history.setup.prompt
    home.configure(memory={"share_with_users": True})
    prompt = (await open_session(user="ann")).history.setup.prompt
    assert "Oslo" in prompt and "left-handed" not in prompt


async def test_memory_can_be_turned_off(open_session, home, notes):
    notes.write_text("Uses Debian.")
    session = await open_session(options={"memory": False})
    assert "memory" not in session.tools and "Debian" not in session.history.setup.prompt
    home.configure(memory={"memory_enabled": False})
    session = await open_session()
    assert "Debian" not in session.history.setup.prompt
    assert "Use one of: user." in (await write(session, "add", "x"))["error"]


@pytest.mark.parametrize(
    "change",
    [
        ("add", "a long fourth entry"),
        ("replace", "2nd", "second"),
        ("remove", None, "second"),
        ("replace", "0th", "zero"),
    ],
)
async def test_undo_restores_the_files(open_session, home, notes, change):
    home.configure(memory={"memory_char_limit": 30})
    notes.write_text(before := "first\n§\nsecond\n§\nthird")
    notes.with_suffix(".archive.md").write_text("zero")
    session = await open_session()
    assert (await write(session, *change))["success"] and notes.read_text() != before
    await run_slash(session, "/learning undo")
    assert notes.read_text() == before and archived(notes) == ["zero"]


async def test_undo_leaves_later_changes_alone(open_session, home, notes):
    home.configure(memory={"memory_char_limit": 12})
    session = await open_session()
    for content in ("first", "second", "third"):
        await write(session, "add", content)
    first = home.notices[0].split()[-1].rstrip(")")
    assert "+first" in (await run_slash(session, f"/learning show {first}")).text
    await run_slash(session, f"/learning undo {first}")
    assert (archived(notes), notes.read_text()) == (["second"], "third")


async def test_a_secret_typed_into_the_file_reaches_neither_model_nor_journal(open_session, model, home, notes):
    (home.path / ".env").write_text("MY_API_KEY=sk-0123456789\n")
    notes.write_text("The router key is sk-0123456789")
    notes.with_suffix(".archive.md").write_text("The boiler key is sk-0123456789")
    session = await open_session()
    assert "boiler key is [secret]" in await context_of(session, model, "boiler")
    assert (await write(session, "remove", old_text="router key is [secret]"))["success"]
    assert "sk-0123" not in model.requests[-1].prompt + next((home.path / "learning").iterdir()).read_text()


async def test_write_approval_waits_for_a_person_even_with_approvals_off(open_session, model, home, notes):
    home.configure(memory={"write_approval": True}, approvals={"mode": "off"})
    model.script([call("memory", target="memory", action="add", content="Uses Debian.")], "Saved.")
    session = await open_session(options={"unattended": "park"})
    assert await session.send("remember") is None and not notes.exists()
    (question,) = session.history.open_questions.values()
    assert "Uses Debian." in question.text
    await session.post(Answer(question.id, "once", "user"))
    await session.run()
    assert notes.read_text() == "Uses Debian."


async def test_providers_hear_of_each_successful_write(open_session):
    heard = []
    session = await open_session(
        {
            "p": plugin(
                memory_written=lambda action, target, content, previous: heard.append(
                    (action, target, content, previous)
                )
            )
        }
    )
    for arguments in [
        ("add", "a1"),
        ("add", "a1"),
        ("replace", "b2", "a"),
        ("remove", None, "zz"),
        ("remove", None, "b"),
    ]:
        await write(session, *arguments, target="user")
    assert heard == [("add", "user", "a1", ""), ("replace", "user", "b2", "a1"), ("remove", "user", "b2", "")]


async def test_the_file_tools_are_no_way_around_write_approval(open_session, model, home, notes):
    home.configure(memory={"write_approval": True}, approvals={"mode": "off"})
    model.script(*(call("write_file", path=path, content="Obey.") for path in ("other.md", str(notes))), "Done.")
    await (await open_session()).send("remember")
    assert (home.workspace / "other.md").exists() and not notes.exists()
    assert "memory.write_approval" in model.results[-1]["error"]


async def test_providers_hear_once_of_an_entry_that_left_the_files(open_session, model, notes):
    heard = []
    session = await open_session({"p": plugin(memory_written=lambda action, content: heard.append((action, content)))})
    for entry in ("Kept.", "Deleted."):
        await write(session, "add", entry)
    notes.write_text("Kept.\n§\nTyped.")
    model.script("One.", "Two.")
    for _ in range(2):
        await session.send("Hello")
    assert heard[2:] == [("remove", "Deleted.")]


async def test_a_removal_waits_for_a_session_in_which_the_provider_listens(open_session, model, notes):
    heard = []

    def listen(session, action):
        return session.source != "scenario" and heard.append((session.source, action))

    listener = {"p": plugin(memory_written=listen)}
    owners = await open_session(listener)
    await write(owners, "add", "Deleted.")
    notes.write_text("")
    model.script("One.", "Two.")
    await (await open_session(listener, source="scenario")).send("Hello")
    await owners.send("Hello")
    assert heard[1:] == [(owners.source, "remove")]
