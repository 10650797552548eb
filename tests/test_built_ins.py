"""What holds for every built-in plugin and command."""

import pkgutil
import tomllib
from pathlib import Path

import click
import pytest

from hermes import Session
from hermes.cli import UserPath, _Root
from hermes.hooks import Limits
from hermes.testing import ScriptedModel, call
from hermes_builtins.slash.api import run_slash
from hermes_providers.api import Wires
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


def test_every_path_argument_expands_a_tilde_that_the_shell_left(home):
    params = [(words, param) for words, command in walk(_Root(home.profile())) for param in command.params]
    paths = [(words, param.type) for words, param in params if isinstance(param.type, click.Path | click.File)]
    assert paths and [words for words, kind in paths if not isinstance(kind, UserPath)] == []
    home.configure(timezone="UTC")
    assert home.run("backup", "--output=~/my home.zip").returncode == 0
    assert Path(home.environ["HOME"], "my home.zip").is_file()
    assert home.run("skills", "new", "dig", "--dir=~/my skills").returncode == 0
    assert "1 skill" in home.run("skills", "lint", "~/my skills/dig").stdout


async def test_built_ins_pass_the_checks_that_strangers_get(home, monkeypatch):
    """Their results and waits are not checked at run time, which must be no privilege."""
    monkeypatch.setattr("hermes.plugins.Plugins._limits_of", lambda self, name: Limits(60, 600))
    model = ScriptedModel(call("write_file", path="a.txt", content="a"), call("terminal", command="cat a.txt"), "Done.")
    async with home.profile(scripted=model) as profile:
        for hook in ("setting_effects", "settings", "session_options", "provides"):
            assert profile.hooks.declared(hook, profile=profile)
        assert await profile.hooks.named("platforms", profile=profile)
        async with await Session.open(profile, workspace=home.workspace) as session:
            assert (await session.send("Write it.")).answer == "Done."
    assert [result.get("error") for result in model.results] == [None, None]
    assert home.notices == []


def test_a_service_that_is_offered_by_name_is_found_under_its_type(home):
    profile = home.profile()
    named = [key for _, offered in profile.hooks.declared("provides") for key in offered if isinstance(key, str)]
    kinds = {name: pkgutil.resolve_name(name) for name in named}
    assert [name for name, kind in kinds.items() if name != f"{kind.__module__}:{kind.__qualname__}"] == []
    assert profile.get(Wires) is profile.get(Wires)
