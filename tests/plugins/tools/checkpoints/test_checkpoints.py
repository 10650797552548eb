import os
import random
import shutil
import subprocess

import pytest

from hermes import HermesError, tool
from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from tests.helpers import lay_out, plugin


@pytest.fixture(autouse=True)
def unguarded(home):
    home.configure(approvals={"mode": "off"})


def state(folder):
    found = {}
    for path in folder.rglob("*"):
        if ".git" not in path.parts:
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(folder))] = path.lstat().st_mode, content
    return found


async def turn(session, model, *calls, text="change it"):
    model.script(*calls, "Done.")
    assert (await session.send(text)).status == "completed"


def rewrite(path, content):
    return call("read_file", path=path), call("write_file", path=path, content=content)


async def slash(session, line):
    return (await run_slash(session, line)).text


async def test_a_turn_is_rolled_back_whole_and_the_rollback_undone(home, model, open_session):
    work = home.workspace
    lay_out(work, {"a.txt": "one\r\n", "src/deep/b.py": "b\n", "odd \n name": "x", ".gitattributes": "* text=auto\n"})
    (work / "a.txt").chmod(0o640)
    (work / "link").symlink_to("a.txt")
    (work / "empty").mkdir()
    subprocess.run(["git", "init", "-q", work / "src"], check=True)
    before, session = state(work), await open_session()
    script = "rm -rf src/deep empty odd* link; mkdir -p link new/er; echo n > new/er/c; chmod 755 a.txt"
    await turn(session, model, call("terminal", command=script), *rewrite("a.txt", "two\n"))
    after = state(work)

    assert "1  " in await slash(session, "/rollback") and "before: change it" in await slash(session, "/rollback")
    assert "-one\n+two" in await slash(session, "/rollback diff 1")
    assert state(work) == after != before
    assert "Not restored" not in await slash(session, "/rollback 1")
    assert state(work) == before
    await slash(session, "/rollback undo")
    assert state(work) == after


async def test_the_users_repository_is_left_alone(home, model, open_session):
    lay_out(home.workspace, {"a": "1"})
    subprocess.run("git init -q && git add a", shell=True, cwd=home.workspace, check=True)
    files = [path for path in (home.workspace / ".git").rglob("*") if path.is_file()]
    before, session = [path.read_bytes() for path in files], await open_session()
    await turn(session, model, *rewrite("a", "2"))
    await slash(session, "/rollback 1")
    assert [path.read_bytes() for path in (home.workspace / ".git").rglob("*") if path.is_file()] == before


async def test_any_tool_counts_but_a_turn_that_changes_nothing_is_not_listed(home, model, open_session):
    @tool
    def scribble() -> str:
        """Write a file."""
        return str((home.workspace / "a").write_text("scribbled"))

    lay_out(home.workspace, {"a": "1"})
    session = await open_session({"p": plugin(scribble)})
    await turn(session, model, call("read_file", path="a"), call("terminal", command="ls"))
    assert not (home.path / "checkpoints").exists()
    await turn(session, model, call("scribble"), text="first")
    await turn(session, model, call("terminal", command="env true"), text="second")
    assert "second" not in await slash(session, "/rollback")
    await slash(session, "/rollback 1")
    assert (home.workspace / "a").read_text() == "1"
    await turn(session, model, text="and now?")
    assert "rolled these files back to an earlier state: a." in model.requests[-1].messages[-1].context


async def test_ignored_folders_are_covered_only_where_a_tool_edits_them(home, model, open_session):
    lay_out(home.workspace, {".gitignore": "\ufeffout/\r\n!\r\n", "out/a": "1", "out/b": "1", "src/c": "1"})
    session = await open_session()
    script = "echo 2 >> out/b; echo src/ > .gitignore; rm src/c"
    await turn(session, model, *rewrite("out/a", "2"), call("terminal", command=script))
    await slash(session, "/rollback 1")
    assert [(home.workspace / name).read_text() for name in ("out/a", "out/b", "src/c")] == ["1", "12\n", "1"]


@pytest.mark.parametrize("in_home", [True, False])
async def test_the_home_and_a_huge_tree_cover_only_named_files(home, model, open_session, in_home):
    work = home.path.parent if in_home else home.workspace
    home.configure(checkpoints={"max_files": 1000 if in_home else 1})
    lay_out(work, {"a": "1", "b": "1"})
    session = await open_session(workspace=work)
    await turn(session, model, *rewrite("a", "2"), call("terminal", command="rm b"))
    await turn(session, model, call("write_file", path="a", content="3"), call("write_file", path="c", content="3"))
    assert "named files only" in await slash(session, "/rollback")
    await slash(session, "/rollback 2")
    assert ((work / "a").read_text(), (work / "b").exists(), (work / "c").exists()) == ("1", True, False)
    await slash(session, "/rollback undo")
    assert ((work / "a").read_text(), (work / "c").read_text()) == ("3", "3")
    assert any("over 1 files" in notice for notice in home.notices) != in_home


async def test_nothing_is_restored_through_a_link(home, model, open_session, tmp_path):
    lay_out(home.workspace, {"d/a": "1", "b": "1"})
    lay_out(tmp_path, {"a": "theirs"})
    session = await open_session()
    await turn(session, model, call("terminal", command=f"rm -r d b; ln -s {tmp_path} d; ln -s {tmp_path}/a b"))
    await slash(session, "/rollback 1")
    assert [path.read_text() for path in (tmp_path / "a", home.workspace / "d/a")] == ["theirs", "1"]


@pytest.mark.parametrize("typed", ["d/my a", '"d/my a"', "'d/my a'"])
async def test_one_path_can_be_restored(home, model, open_session, typed):
    lay_out(home.workspace, {"d/my a": "1", "b": "1"})
    session = await open_session()
    await turn(session, model, call("terminal", command="rm -r d b"))
    said = await slash(session, "/rollback 1 my a")
    assert f"{home.workspace}/my a" in said and "b, d/, d/my a" in said and not state(home.workspace)
    await slash(session, f"/rollback 1 {typed}")
    assert sorted(state(home.workspace)) == ["d", "d/my a"]


@pytest.mark.parametrize("line", ["9", "0", "x", "diff 7", "undo", "-1", "²"])
async def test_a_wrong_number_is_explained(open_session, line):
    with pytest.raises(HermesError, match="rollback"):
        await slash(await open_session(), f"/rollback {line}")


async def test_a_damaged_archive_is_named_and_work_goes_on(home, model, open_session):
    session = await open_session()
    await turn(session, model, call("write_file", path="a", content="1"))
    [archive] = home.path.glob("checkpoints/*/*.db")
    archive.write_bytes(b"junk" * 2000)
    await turn(session, model, call("write_file", path="b", content="1"), call("write_file", path="a", content="2"))
    assert [(home.workspace / name).read_text() for name in "ab"] == ["2", "1"]
    assert [answer.by for answer in session.history.answers.values()] == ["approvals off"]
    assert any(str(archive) in notice for notice in home.notices)


async def test_random_histories_come_back_exactly(home, model, open_session):
    home.configure(checkpoints={"max_snapshots": 4})
    chance, work, states = random.Random(3), home.workspace, []

    @tool
    def churn() -> str:
        """Change files at random."""
        (work / "count").write_text(f"{len(states):02}")
        for _ in range(4):
            path = work.joinpath(*chance.choices("ab", k=chance.randint(1, 3)))
            if any(parent.is_symlink() or parent.is_file() for parent in path.parents):
                continue
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            chance.choice([path.mkdir, lambda p=path: p.symlink_to("a"), lambda p=path: p.write_text(str(states))])()
        return "ok"

    session = await open_session({"p": plugin(churn)})
    for _ in range(17):
        states.append(len(states) and hash(str(state(work))))
        before = state(work)
        await turn(session, model, call("churn"))
        if len(states) == 14:
            oldest_kept = before
    after = state(work)
    assert (await slash(session, "/rollback")).count("before:") < 15
    for line, expected in (("4", oldest_kept), ("undo", after), ("3", before)):
        await slash(session, f"/rollback {line}")
        assert state(work) == expected


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("setting", "flags", "restored"), [(False, [], "2"), (False, ["--checkpoints"], "1")])
def test_from_the_command_line(home, endpoint, setting, flags, restored):
    home.configure(checkpoints=setting)
    lay_out(home.workspace, {"a": "1"})
    endpoint.script(*rewrite("a", "2"), "Done.")
    assert home.run(*flags, "-z", "edit").stdout == "Done.\n"
    home.run("-z", "/rollback 1")
    assert (home.workspace / "a").read_text() == restored
