"""A `terminal.cwd` that is not there."""

import pytest

from hermes.testing import call
from hermes_builtins.terminal.contract import Tools

CALLS = [
    ("terminal", {"command": "pwd"}),
    ("terminal", {"command": "touch made"}),
    ("terminal", {"command": "touch made", "background": True}),
    ("execute_code", {"code": "open('made', 'w')"}),
    ("write_file", {"path": "made", "content": "x"}),
    ("read_file", {"path": "made"}),
    ("patch", {"path": "made", "old_string": "x", "new_string": "y"}),
    ("search_files", {"pattern": "x"}),
]


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize("cwd", ["missing/deeper", "~/missing", "file"])
async def test_no_tool_works_elsewhere_until_it_is_there(home, open_session, cwd, sandbox):
    (home.workspace / "file").touch()
    home.configure(terminal={"cwd": cwd}, sandbox={"enabled": sandbox})
    tools = Tools(await open_session())
    folder = home.path.parent / "missing" if cwd.startswith("~") else home.workspace / cwd
    for name, arguments in CALLS:
        error = (await tools.call(name, **arguments))["error"]
        assert f"terminal.cwd names {folder}" in error and "config.yaml, line" in error, name
    assert not list(home.path.parent.rglob("made")) and not folder.is_dir()
    folder.unlink(missing_ok=True)
    folder.mkdir(parents=True)
    assert await tools.output("pwd") == str(folder)


async def test_the_conversation_goes_on(home, open_session, model):
    home.configure(terminal={"cwd": "missing"})
    model.script(call("terminal", command="pwd"), "It is not there.")
    assert (await (await open_session()).send("Where are you?")).answer == "It is not there."
    assert "terminal.cwd names" in model.results[0]["error"]


async def test_a_resumed_session_is_not_moved_out_of_it(home, open_session):
    (folder := home.workspace / "project/sub").mkdir(parents=True)
    home.configure(terminal={"cwd": "project"}, sandbox={"enabled": False})
    await Tools(session := await open_session()).output("cd sub")
    await session.aclose()
    folder.parent.rename(home.workspace / "renamed")
    assert "terminal.cwd names" in (await Tools(await open_session(resume=session.id)).run("ls"))["error"]


@pytest.mark.parametrize("name", ["workspace", "projects/deep"])
async def test_a_folder_of_the_profiles_own_is_made(home, open_session, name):
    home.configure(terminal={"cwd": f"~/.hermes/{name}"})
    tools = Tools(await open_session())
    assert await tools.output("touch made; pwd") == str(home.path / name)
    assert not (await tools.call("write_file", path="written", content="x")).get("error")
    assert {path.name for path in (home.path / name).iterdir()} == {"made", "written"}
