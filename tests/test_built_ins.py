"""What holds for every built-in plugin and command."""

import tomllib
from pathlib import Path

import click
import pytest

from hermes import Session
from hermes.cli import _Root
from hermes.testing import ScriptedModel, call
from hermes_builtins.slash.api import run_slash
from tests.reference.commands import walk

POINTS = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]["entry-points"]
FILE_TOOLS_NEED = ("files", "terminal")
STORE = "sqlite"  # tests/kernel has the message for a home with none


@pytest.mark.parametrize("name", sorted(POINTS["hermes.plugins"].keys() - {STORE}))
async def test_each_can_be_turned_off_alone(name, home):
    home.configure(plugins={"disabled": [name]})
    (home.workspace / "a.txt").write_text("a line\n")
    model = ScriptedModel(call("read_file", path="a.txt"), "Done.")
    async with home.profile(scripted=model) as profile:
        assert not profile.plugins.found["hermes.plugins", name].loaded
        assert all(command.name for _, command in walk(_Root(profile)))
        async with await Session.open(profile, workspace=home.workspace) as session:
            assert (await session.send("Read it.")).answer == "Done."
            assert name == "slash" or (await run_slash(session, "/status")).text
    assert ("There is no tool" if name in FILE_TOOLS_NEED else "1|a line") in str(model.results)
    assert home.notices == []


def test_every_command_explains_itself(home):
    lacking = []
    for words, command in walk(_Root(home.profile())):
        options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
        lacking += [(*words, option.opts[-1], "help") for option in options if not option.help]
        lacking += [(*words, "example")] * (len(words) <= 2 and "hermes" not in f"{command.help}{command.epilog}")
        lacking += [(*words, "--json")] * (words[-1] == "list" and all("--json" not in o.opts for o in options))
    assert lacking == []
