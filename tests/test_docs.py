"""The examples in the docs are run, parsed or checked, and their links lead somewhere."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import click
import pytest

from hermes.cli import _Root, _split_profile_options
from hermes.testing import call
from tests.examples import TESTS
from tests.helpers import install, invoke, lay_out

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def blocks(*languages):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, block) in enumerate(re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S))
        if language in languages and not (language == "python" and page.stem == "library")  # see plugins/sdk
    ]


def block_with(text):
    [block] = [each.values[0] for each in blocks("py", "python", "js", "yml", "markdown") if text in each.values[0]]
    return block


def load(source, name, monkeypatch):
    module = ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(source, vars(module))
    return module


def own_tests(module):
    return [test for name, test in vars(module).items() if name.startswith("test_")]


@pytest.mark.parametrize("source", blocks("python"))
async def test_python_examples_run(source, request, home, model, open_session, monkeypatch):
    """An example brings its own test, or has one in tests/examples.py."""
    example = load(source, "example", monkeypatch)
    tests = own_tests(example) or [test for name, test in TESTS.items() if name in vars(example)]
    assert tests, "Nothing runs this example."
    fixtures = {"example": example, "home": home, "model": model, "open_session": open_session, "source": source}
    for test in tests:
        wanted = inspect.signature(test).parameters
        result = test(*(fixtures.get(name) or request.getfixturevalue(name) for name in wanted))
        if inspect.isawaitable(result):
            await result


@pytest.mark.parametrize(
    ("plugin", "its_test"),
    [
        pytest.param(*plugin.values, *test.values, id=plugin.id)
        for plugin, test in pairwise(blocks("py"))
        if test.id.startswith("writing-plugins") and test.values[0].startswith("import acme")
    ],
)
def test_example_plugins_pass_their_tests(plugin, its_test, home, model, monkeypatch):
    """Those of extending.md are the templates of `hermes plugins new`, and are run as such."""
    load(plugin, "acme", monkeypatch)
    [test] = own_tests(load(its_test, "test_acme", monkeypatch))
    test(home, model)


@pytest.mark.slow
def test_the_example_script_calls_its_tools(home, model):
    (home.workspace / "notes.txt").write_text("TODO\nlater\n")
    model.script(call("execute_code", code=block_with("from hermes_tools import")), "Done.")
    home.send("Count the lines.", model=model)
    assert "notes.txt 2" in model.results[0]["output"]


@pytest.mark.slow
def test_the_example_skill_passes_its_scenario(home, endpoint):
    files = {
        "SKILL.md": block_with("name: weekly-report"),
        "scenarios/week.yaml": block_with("follow_ups:"),
        "scripts/totals.py": "print(40)",
    }
    lay_out(home.path / "skills/weekly-report", files)
    endpoint.script(
        call("terminal", command=f"python3 {home.path}/skills/weekly-report/scripts/totals.py"),
        call("write_file", path="report.md", content="40"),
        "Written.",
        "Monday was best.",
    )
    for command in ("lint", "test"):
        done = home.run("skills", command, "weekly-report")
        assert done.returncode == 0, done


def test_the_example_manifest_is_valid(home):
    lay_out(home.workspace, {"distribution.yaml": block_with("distribution_owned:"), "SOUL.md": "You read papers."})
    lay_out(
        home.workspace / "skills/weekly-report",
        {"SKILL.md": block_with("name: weekly-report"), "scripts/totals.py": ""},
    )
    result = invoke(home, "profile", "lint", home.workspace)
    assert result.exit_code == 0, result.output


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_example_page_shows_its_greeting(home, endpoint):
    from tests.plugins.frontends.dashboard.running import chromium
    from tests.plugins.frontends.dashboard.visiting import serving, visiting

    install(home, "hello", block_with('Page("hello"'))
    lay_out(Path(home.environ["PYTHONPATH"]), {"page/page.js": block_with('server.get("greeting")')})
    with chromium() as browser, serving(browser, home, endpoint) as served, visiting(served) as app:
        app.follow(app.page.get_by_role("link", name="Hello"))
        app.sees("This is the profile default.")


def run_in_shell(script, home, folder):
    """Run a script as a reader would. Return all that it printed, and the folder that it ended in."""
    environ = home.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{home.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", f"{script}\npwd"],
        cwd=folder,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    *printed, folder = done.stdout.splitlines()
    return "\n".join(printed), folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        pytest.param(script, id=page.stem)
        for page in PAGES
        for script in re.findall(r"^<!-- runs -->\n```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    ],
)
def test_commands_that_need_no_person_or_service_run(script, home, endpoint):
    home.environ["LAB_API_KEY"] = "a-key-for-the-lab"
    run_in_shell(script, home, home.workspace)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda p: p.stem)
def test_terminal_sessions_print_what_they_show(page, home, endpoint):
    """A page's blocks run in order. The comment before one scripts the model, and `...` stands for any text."""
    folder = home.workspace
    for replies, block in re.findall(r"^(?:<!-- model: (.*) -->\n)?```console\n((?s:.*?))^```", page.read_text(), re.M):
        endpoint.script(*eval(f"[{replies}]", {"call": call}))
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            printed, folder = run_in_shell(command, home, folder)
            lines = [re.escape(line).replace(re.escape("..."), ".*") for line in shown.splitlines()]
            assert re.search(".*".join(lines), printed, re.S), f"{command}\n{printed}"
        assert not endpoint.steps


@pytest.mark.parametrize("text", blocks("yaml"))
def test_config_examples_are_valid(text, home):
    (home.path / "config.yaml").write_text(text)
    home.profile().check()


@pytest.mark.parametrize("script", blocks("sh", "bash"))
def test_commands_and_options_in_examples_exist(script, home):
    profile = home.profile()
    for line in re.findall(r"(?:^|[|&] +|/)hermes( .*)?$", script.replace("\\\n", ""), re.M):
        command, words = _Root(profile), _split_profile_options(shlex.split(line, comments=True))[2]
        while True:
            context = click.Context(command, **{"obj": profile} | command.context_settings)
            _, words, _ = command.make_parser(context).parse_args(words)
            if not words or not isinstance(command, click.Group):
                break
            command = command.get_command(context, words.pop(0))
            assert command, line


def test_the_index_and_the_sites_menu_lead_to_every_page():
    names = {page.relative_to(DOCS).as_posix() for page in PAGES[1:]}
    assert names - set(re.findall(r"\(([\w/-]+\.md)\)", (DOCS / "index.md").read_text())) == {"index.md"}
    assert names == set(re.findall(r"[\w/-]+\.md$", (ROOT / ".mkdocs.yml").read_text(), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        path = page.parent / target if target else page
        assert path.is_file(), target
        assert page == PAGES[0] or path.resolve().is_relative_to(DOCS.resolve()), f"The site does not hold {target}."
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], target


def test_the_architecture_page_has_every_package_in_its_layer():
    [contract] = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = [re.findall(r"hermes_builtins\.(\w+)", layer) for layer in contract["layers"]]
    wanted = {name: number for number, names in enumerate(filter(None, layers), 1) for name in names}
    rows = re.findall(r"^\| (\d+) \|(.*?)\|", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert {name: int(number) for number, cell in rows for name in re.findall(r"\w+", cell)} == wanted


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_files_and_functions_on_a_newcomers_pages_exist(page):
    text = (ROOT / "docs" / page).read_text()
    folders = ("kernel", "plugins", "providers", "memory_providers", "tests")
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", text)
    assert len(named) > 5
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in files)] == []
    for file, function in re.findall(r"^\| \d \| `([\w/]+)\.py` \| `([\w.]+)`", text, re.M):
        source = (ROOT / f"plugins/hermes_builtins/chats/{file}.py").read_text()
        assert all(re.search(rf"(class|def) {part}\b", source) for part in function.split("."))
