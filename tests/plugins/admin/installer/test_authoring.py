import re
from pathlib import Path

import pytest

from hermes.testing import call
from hermes_builtins.admin.installer.author_commands import KINDS

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[4] / "docs"
FAULTY = """
import time
from hermes import Tool, hookimpl
time.sleep(0.1)
BAD = Tool("bad name", "", {"type": "object", "properties": {"a": {"type": "text"}}}, print)
LOOSE = Tool("loose", "Loose.", {"type": "object", "required": ["b"]}, print)

@hookimpl
def judge_cal(call): ...

def recall(message): ...

@hookimpl
def tools():
    return [BAD, LOOSE]
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_passes_its_test_and_is_the_tutorials(home, kind):
    assert home.run("plugins", "new", "acme", "--kind", kind).returncode == 0
    for command in ("test", "check"):
        run = home.run("plugins", command, "acme")
        if command == "test":
            assert {"memory": "6 passed", "platform": "6 passed"}.get(kind, " passed") in run.stdout, run.stdout
        assert run.returncode == 0 or run.stdout.count("\n  ") == run.stdout.count("Slow import") == 1, run.stdout
    if kind == "platform":  # too long for a page
        return
    page = (DOCS / "guides" / ("extending.md" if kind in ("provider", "memory") else "writing-plugins.md")).read_text()
    for path in ("src/acme/__init__.py", "tests/test_acme.py"):
        assert (home.workspace / "acme" / path).read_text() in page


def test_an_option_in_the_folders_place_goes_to_pytest(home):
    (home.workspace / "test_two.py").write_text("def test_good(): pass\ndef test_bad(): assert False\n")
    assert "1 passed, 1 deselected" in home.run("plugins", "test", "-k", "good").stdout


def test_check_reports_every_problem_at_once(home):
    home.run("plugins", "new", "my-tools")
    (home.workspace / "my-tools/src/my_tools/__init__.py").write_text(FAULTY)
    run = home.run("plugins", "check", "my-tools")
    wanted = ["Did you mean judge_call?", "recall has a hook's name", "'bad name'", "properties.a.type", "requires b"]
    assert run.returncode == 1 and [text for text in [*wanted, "Slow import"] if text not in run.stdout] == []


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("import os\nos.environ['ABSENT']\n", 2),
        ("from hermes import hookimpl\ndef inner():\n    return {}['ABSENT']\n@hookimpl\ndef tools():\n    inner()", 3),
    ],
)
def test_check_names_the_file_and_line_of_an_error(home, source, line):
    home.run("plugins", "new", "acme")
    path = home.workspace / "acme/src/acme/__init__.py"
    path.write_text(source)
    assert f"KeyError: 'ABSENT' ({path}, line {line})" in home.run("plugins", "check", "acme").stdout


def test_a_new_plugin_states_the_host_that_it_needs(home):
    home.run("plugins", "new", "acme")
    path = home.workspace / "acme/pyproject.toml"
    path.write_text(re.sub(r"hermes-kernel>=\d+\.\d+", "hermes-kernel>=9", path.read_text()))
    assert "acme needs hermes-kernel>=9" in home.run("plugins", "check", "acme").stderr


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("name", "words"), [("../x", "cannot name"), ("todo", "built-in"), ("taken", "exists")])
def test_a_bad_name_is_refused(home, name, words):
    (home.workspace / "taken").mkdir()
    assert words in home.run("plugins", "new", name).stderr


@pytest.mark.package_index
def test_an_editable_install_follows_the_source(home, endpoint):
    home.run("plugins", "new", "json")  # its module must not be named so
    run = home.run("plugins", "install", "./json", "--editable", "-y", timeout=110)
    assert run.returncode == 0, run.stderr
    [source] = home.workspace.glob("json/src/*/__init__.py")
    source.write_text(source.read_text().replace('{"words"', '{"edited"'))
    endpoint.script(call("json_count", text="a b"), "Done.")
    home.run("-z", "count")
    assert endpoint.results == [{"edited": 2}]


def test_the_hook_reference_is_current(home):
    printed = home.run("plugins", "hooks").stdout
    assert printed == (DOCS / "hooks.md").read_text(), "run: hermes plugins hooks > docs/hooks.md"
    assert not re.search(r"`\n\n\n", printed), "a hook has no docstring"
