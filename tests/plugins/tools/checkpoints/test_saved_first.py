"""What a call replaces or deletes is saved first, wherever it is, or the user is asked."""

import asyncio
import os
import re
import sqlite3

import pytest

from hermes.testing import call
from tests.helpers import eventually, lay_out
from tests.plugins.tools.checkpoints.test_checkpoints import rewrite, slash, turn

FILES = {"data/app.db": "rows", "data/b.db": "more", "data/deep/c": "deep", "new": "new", "src/app.db": "other"}
COMMANDS = [
    "rm data/app.db",
    "cd data && unlink ./app.db",
    "F=app.db; /bin/rm -f -- data/$F",
    "echo x > data/app.db",
    "echo x | tee data/app.db",
    "cp new data/app.db",
    "cp src/app.db data",
    "cp src/* data/",
    "mv new data/app.db",
    "sed -i s/rows/none/ data/app.db",
    "sort new -o data/app.db",
    "ln -sf ../new data/app.db; rm data/app.db",
    "bash -c 'rm data/app.db'",
    "ls >& data/app.db",
    "cp -rT src data",
    "cp -r src/. data",
    "echo x > made && cp -T made data/app.db",
    "mkdir made && echo x > made/app.db && cp made/* data",
    "uniq new data/app.db",
    "gzip data/*.db",
    "git diff --no-index --output=data/app.db new src/app.db || true",
    "python3 -c \"open('data/app.db', 'w').write('x')\"",
]
ASKED_ANYWAY = ["rm data/*.db", "rm -r data", "truncate -s 0 data/app.db"]


def contents(folder):
    return {name: (folder / name).read_text() for name in FILES if (folder / name).is_file()}


@pytest.mark.parametrize("in_home", [True, False])
@pytest.mark.parametrize("command", [*COMMANDS, *ASKED_ANYWAY])
async def test_what_a_command_names_comes_back(home, model, open_session, command, in_home):
    work = home.path.parent if in_home else home.workspace
    lay_out(work, FILES | {".gitignore": "data/\n"})
    session = await open_session(workspace=work, options={"yolo": command in ASKED_ANYWAY})
    await turn(session, model, call("terminal", command=command))
    assert model.results[0]["exit_code"] == 0 and contents(work) != FILES
    assert "Not restored" not in await slash(session, "/rollback 1")
    assert contents(work) == FILES


async def test_what_is_too_large_to_save_is_asked_about(home, model, open_session):
    home.configure(checkpoints={"max_file_size_mb": 1})
    lay_out(home.workspace, {"big.db": "x" * 2**21})
    await turn(await open_session(), model, call("terminal", command="rm big.db"))
    assert "big.db, which is over 1 MB" in model.results[0]["error"]
    assert (home.workspace / "big.db").exists()


async def test_a_file_that_is_too_large_does_not_cost_the_others(home, model, open_session):
    home.configure(checkpoints={"max_file_size_mb": 1})
    lay_out(home.workspace, FILES | {".gitignore": "data/\n", "data/big": "x" * 2**21})
    session = await open_session(options={"yolo": True})
    await turn(session, model, call("terminal", command="rm -r data"))
    await slash(session, "/rollback 1")
    assert contents(home.workspace) == FILES


@pytest.mark.parametrize(
    "command",
    [
        "mv big.mp4 videos/",
        "mv *.mp4 videos",
        "cp -r src/. videos",
        "cp -r src/videos .",
        "echo x >> big.mp4",
        "touch big.mp4",
        "truncate -s +1 big.mp4",
        "git restore --staged big.mp4 || true",
    ],
)
async def test_a_large_file_that_is_not_lost_is_neither_asked_about_nor_copied(home, model, open_session, command):
    home.configure(checkpoints={"max_file_size_mb": 1})
    film = os.urandom(2**20).hex()
    lay_out(home.workspace, {"big.mp4": film, "videos/old.mp4": film, "src/videos/notes": "1"})
    await turn(await open_session(), model, call("terminal", command=command))
    assert model.results[0]["exit_code"] == 0
    assert stored_bytes(home)[1] < 10_000


async def test_of_the_files_that_a_script_mentions_only_those_it_destroyed_are_stored(home, model, open_session):
    work = home.path.parent
    lay_out(work, {"read": "only read", "log": "one\n", "written": "mine"})
    session = await open_session(workspace=work)
    code = "open('written', 'w').write(open('read').read()); open('log', 'a').write('two')"
    await turn(session, model, call("execute_code", code=code))
    assert stored_bytes(home)[0] == 1
    await slash(session, "/rollback 1")
    assert [(work / name).read_text() for name in ("written", "log")] == ["mine", "one\ntwo"]


async def test_what_an_interrupted_program_destroyed_comes_back(home, model, open_session):
    lay_out(home.workspace, FILES | {".gitignore": "data/\n"})
    session = await open_session()
    model.script(call("terminal", command="uniq new data/app.db; sleep 60"))
    running = asyncio.create_task(session.send("Go."))
    await eventually(lambda: contents(home.workspace) != FILES)
    await session.cancel()
    assert (await running).status == "interrupted"
    await slash(session, "/rollback 1")
    assert contents(home.workspace) == FILES


async def test_nothing_is_replaced_unasked_while_no_checkpoint_can_be_taken(home, model, open_session):
    lay_out(home.workspace, {"a": "1"})
    (home.path / "checkpoints").write_text("in the way")
    await turn(await open_session(), model, call("terminal", command="rm a"), call("terminal", command="rm a"))
    assert "could not be saved first" in model.results[0]["error"]
    assert "no checkpoint can be taken" in model.results[1]["error"]
    assert (home.workspace / "a").exists()


@pytest.mark.parametrize("in_home", [True, False])
@pytest.mark.parametrize("step", [rewrite("doc.md", "agent's"), [call("terminal", command="rm doc.md")]])
async def test_an_edit_that_the_user_saved_during_the_turn_can_be_restored(home, model, open_session, in_home, step):
    work = home.path.parent if in_home else home.workspace
    lay_out(work, {"doc.md": "first\n"})

    def the_user_saves(_):
        lay_out(work, {"doc.md": "second\nA paragraph.\n"})
        return step[0]

    session = await open_session(workspace=work)
    earlier = call("patch", path="doc.md", old_string="first", new_string="second")
    await turn(session, model, earlier, the_user_saves, *step[1:])
    assert re.search(r"2  .* later in that turn, only doc.md", await slash(session, "/rollback"))
    await slash(session, "/rollback 2")
    assert (work / "doc.md").read_text() == "second\nA paragraph.\n"
    await slash(session, "/rollback 2")  # the first is now the undo of that rollback
    assert (work / "doc.md").read_text() == "first\n"


async def test_the_agents_own_steps_make_one_checkpoint(home, model, open_session):
    session = await open_session()
    steps = [call("terminal", command=f"date > a; echo {number} > b; rm a") for number in range(2)]
    await turn(session, model, *steps, *rewrite("b", "two"), call("patch", path="b", old_string="two", new_string="2"))
    assert len(re.findall(r"^ +\d+  ", await slash(session, "/rollback"), re.M)) == 1


def stored_bytes(home):
    [archive] = home.path.glob("checkpoints/*/*.db")
    db = sqlite3.connect(archive)
    try:
        return db.execute("SELECT count(*), sum(length(data)) FROM contents").fetchone()
    finally:
        db.close()


async def test_looking_stores_nothing_and_a_rollback_keeps_to_the_limit(home, model, open_session):
    home.configure(checkpoints={"max_workspace_mb": 1})
    session = await open_session()
    await turn(session, model, call("write_file", path="a", content="1"))
    before = stored_bytes(home)
    lay_out(home.workspace, {f"new{number}": str(number) * 400_000 for number in range(4)})
    assert "before: change it" in await slash(session, "/rollback")
    assert "new3: added" in await slash(session, "/rollback diff 1")
    assert stored_bytes(home) == before

    assert "new3: the new files are too large to keep" in await slash(session, "/rollback 1")
    assert sorted(path.name for path in home.workspace.iterdir()) == ["new2", "new3"]
    await slash(session, "/rollback undo")
    assert sorted(path.name for path in home.workspace.iterdir()) == ["a", "new0", "new1", "new2", "new3"]


@pytest.mark.parametrize("line", ["*.[0-9a-Z]", "[z-a]/", "[[:alpha:]", "a[", "\\", "***/x", "[--a]", "[a&&b]"])
async def test_any_ignore_file_that_git_accepts_lets_work_go_on(home, model, open_session, line):
    lay_out(home.workspace, {".gitignore": f"{line}\nout/\n", "src/file": "1", "out/b": "1"})
    session = await open_session()
    await turn(session, model, call("terminal", command="echo 2 >> src/file"), call("search_files", pattern="1"))
    assert (model.results[0]["exit_code"], model.results[1]["total_count"], home.notices) == (0, 1, [])
    await slash(session, "/rollback 1")
    assert (home.workspace / "src/file").read_text() == "1"
