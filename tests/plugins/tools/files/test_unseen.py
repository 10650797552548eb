"""A write never destroys what the model has not seen."""

import pytest

from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live.transcript import Transcript

WRITE = {"path": "doc.md", "content": "new\n"}


def read(**arguments):
    return call("read_file", path="doc.md", **arguments)


def write(**arguments):
    return call("write_file", **WRITE | arguments)


@pytest.fixture
def doc(put):
    return put("doc.md", "one\ntwo\nthree\n")


@pytest.fixture
def play(session, model):
    """One turn of these steps. Returns the last result's error, if any."""

    async def play(*steps, session=session, text="Go."):
        model.script(*steps, "Done.")
        await session.send(text)
        return model.results[-1].get("error") or ""

    return play


def then(change, step):
    def after_the_change(_):
        change()
        return step

    return after_the_change


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        (lambda: [write()], "you have not read it"),
        (lambda: [[read(), write()]], "wait for the result"),
        (lambda: [read(limit=1), write()], "lines 2-3 whole. Read the rest (offset=2)"),
        (lambda: [read(offset=2), write()], "lines 1-1"),
        (lambda: [call("search_files", pattern="one"), write()], "you have not read it"),
        (lambda: [call("patch", patch="*** Delete File: doc.md\n*** Add File: doc.md\n+new")], "have not read it"),
        (lambda: [call("execute_code", code="import hermes_tools as t; t.read_file('doc.md')"), write()], "not read"),
    ],
)
async def test_a_file_that_was_not_seen_is_not_replaced(play, doc, steps, advice):
    assert advice in await play(*steps())
    assert doc.read_text() == "one\ntwo\nthree\n"


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [read(), write()],
        lambda: [read(offset=3), read(limit=2), write()],
        lambda: [read(), [read(), write()]],
        lambda: [read(), write(content="x"), write()],
        lambda: [read(), call("patch", path="doc.md", old_string="two", new_string="2"), write()],
        lambda: [call("terminal", command="rm doc.md"), write()],
        lambda: [call("terminal", command="ln -s doc.md link"), call("read_file", path="link"), write()],
    ],
)
async def test_a_file_that_was_seen_is_replaced(play, doc, steps):
    assert await play(*steps()) == ""
    assert doc.read_text() == "new\n"


async def test_a_write_that_loses_nothing_needs_no_read(play, put):
    path = put("doc.md", "")
    assert await play(write(content="a\n")) == ""
    other = put("other", "b\r\nc")
    assert await play(write(path="other", content="b\nc\nd\n")) == ""
    assert (path.read_text(), other.read_bytes()) == ("a\n", b"b\r\nc\r\nd\r\n")
    put("count", "5")
    assert "not read it" in await play(write(path="count", content="Buy 15 eggs."))


async def test_lines_that_the_user_took_out_are_not_written_back(play, doc):
    shortened = then(lambda: doc.write_text("one\n"), write(content="one\ntwo\nthree\nfour\n"))
    assert "has changed since you read it" in await play(read(), shortened)


@pytest.mark.parametrize("data", [b"PK\3\4\0\0thesis", b"%PDF-1.7\n", "text\n".encode("utf-32")])
async def test_a_file_that_cannot_be_shown_is_not_seen_by_reading_it(play, put, data):
    path = put("doc.md", data)
    assert "is not text" in await play(read(), write())
    assert path.read_bytes() == data
    assert await play(call("patch", patch="*** Delete File: doc.md"), write()) == ""


async def test_a_line_that_was_cut_is_unseen_until_its_end_is_read(play, put):
    put("doc.md", "x" * 3000)
    assert "lines 1-1" in await play(read(), write())
    assert await play(read(column=2001), write()) == ""


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [write()],
        lambda: [call("patch", path="doc.md", old_string="two", new_string="2"), write()],
        lambda: [call("patch", patch="*** Delete File: doc.md")],
    ],
)
async def test_what_the_user_saved_since_the_read_stays(play, doc, steps):
    first, *rest = steps()
    saved = then(lambda: doc.write_text("one\ntwo\nA paragraph.\n"), first)
    assert "has changed since you read it" in await play(
        call("write_file", path="a", content="a"), read(), saved, *rest
    )
    assert "A paragraph." in doc.read_text()
    assert await play(read(), write()) == ""


async def test_what_was_read_is_known_after_a_resume(play, doc, session, open_session):
    await play(read())
    assert await play(write(), session=await open_session(resume=session.id)) == ""


async def test_a_job_replaces_its_own_output_and_nothing_else(play, home, open_session):
    for run in range(2):
        assert await play(write(content=f"run {run}\n"), session=await open_session(source="cron")) == ""
    assert "not read it" in await play(write(), session=await open_session(source="cron"), text="Another job.")
    (home.workspace / "doc.md").write_text("The user's note.\n")
    assert "not read it" in await play(write(), session=await open_session(source="cron"))


async def test_a_script_replaces_its_own_output_and_nothing_else(play, model, home, open_session):
    code = "import hermes_tools as t\nfor n in '12': print(t.write_file('doc.md', {!r} + n).get('error'))"
    for run in "ab":
        await play(call("execute_code", code=code.format(run)), session=await open_session(), text=run)
        assert (home.workspace / "doc.md").read_text() == f"{run}2"
    (home.workspace / "doc.md").write_text("The user's note.")
    await play(call("execute_code", code=code.format("c")), session=await open_session())
    assert "not read it" in model.results[-1]["output"]


async def test_the_screen_shows_what_went(play, doc, session):
    await play(read(), write(content="one\n2\nthree\n"))
    transcript = Transcript(session.profile)
    views = [view for record in session.history.records for view in transcript.read(record)]
    assert [view.diff for view in views if getattr(view, "diff", "")] == ["@@ -1,3 +1,3 @@\n one\n-two\n+2\n three"]


@pytest.mark.parametrize(
    ("on_disk", "typed"),
    [
        ("Screenshot 9.41\u202fAM.txt", "Screenshot 9.41 AM.txt"),
        ("Anna’s notes/a\xa0b", "Anna's notes/a b"),
        ("cafe\u0301", "café"),
        ("2024–2025", "2024-2025"),
    ],
)
async def test_the_one_name_that_looks_the_same_is_used(use, put, home, on_disk, typed):
    path = put(on_disk, "old")
    assert (await use("read_file", path=typed))["content"] == "1|old"
    await use("patch", path=typed, old_string="old", new_string="new")
    await use("write_file", path=typed, content="newer")
    assert (path.read_text(), len(list(home.workspace.iterdir()))) == ("newer", 1)


async def test_two_names_that_look_the_same_are_spelt_out(use, put):
    put("a\u202fb")
    put("a\xa0b")
    error = (await use("read_file", path="a b"))["error"]
    assert r"a\u202fb" in error and r"a\u00a0b" in error


async def test_a_name_that_looks_the_same_is_judged_as_what_it_is(use, home):
    (home.path / ".env").write_text("NOTE=private")
    (home.workspace / "a\u202fb").symlink_to(home.path / ".env")
    assert "private" not in str(await use("read_file", path="a b"))
