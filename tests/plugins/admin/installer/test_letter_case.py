"""A plugin's fixed names in another letter case give the same result, or a message that names the cause."""

import json

import pytest

from tests.helpers import lay_out
from tests.plugins.admin.installer.making import make_wheel
from tests.plugins.admin.installer.test_installing import plugins
from tests.plugins.admin.installer.test_upkeep import folder_plugin

PROJECT = '[project]\nname = "demo"\nversion = "1"\n'


@pytest.fixture(autouse=True)
def telling_case_apart(tmp_path):
    (tmp_path / "a").touch()
    if (tmp_path / "A").exists():
        pytest.skip("this file system finds a name in any case")


@pytest.mark.slow
def test_a_folder_plugins_packages_and_notes_are_found(home, index):
    make_wheel(index, "helper", source="WORD = 'one'", group="")
    files = folder_plugin("demo") | {"demo/After-Install.md": "Now water it."}
    files["demo/PyProject.toml"] = PROJECT + 'dependencies = ["helper"]\n'
    lay_out(home.workspace, files)
    assert "Now water it." in plugins(home, "install", "./demo", "-y")
    assert list(home.path.glob("plugins/**/helper-*.dist-info"))


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("install demo -y", "PyProject.toml"),
        ("install ./demo -y", "Setup.py"),
        ("check demo", "PyProject.toml"),
        ("test demo", "PyProject.toml"),
    ],
)
def test_a_package_is_told_to_rename_its_build_file(home, index, command, name):
    lay_out(home.workspace, {f"demo/{name}": PROJECT if name.endswith("toml") else ""})
    said = plugins(home, *command.split(), fails=True)
    assert f"do not find {name}" in said and f"Rename it to {name.lower()}" in said


@pytest.mark.slow
def test_a_server_that_uv_runs_is_warned_of(home, index):
    servers = json.dumps({"db": {"command": "uv", "args": ["run", "server.py"]}})
    lay_out(home.workspace / "demo", {".claude-plugin/plugin.json": '{"name": "demo"}', ".mcp.json": servers})
    lay_out(home.workspace / "demo", {"PyProject.toml": PROJECT})
    assert "uv does not read PyProject.toml" in plugins(home, "install", "./demo", "-y")
