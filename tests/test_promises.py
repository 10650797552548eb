"""What the first release's docs showed still works. `python -m tests.formats.documented` kept it."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest

from hermes import Reply
from hermes.testing import call
from tests import test_docs
from tests.formats.documented import FOLDER, LISTS, names_on

pytestmark = pytest.mark.slow
DOCS = Path(__file__).parent.parent / "docs"
KEPT = json.loads((FOLDER / "1.json").read_text())


def examples(*languages):
    return [pytest.param(each, id=each["id"]) for each in KEPT["examples"] if each["language"] in languages]


@pytest.mark.parametrize("page", LISTS)
def test_commands_flags_settings_tools_routes_and_hooks_are_still_there(page):
    """Other tests hold these pages to the code."""
    promised = set(KEPT["names"][page].split(" | "))
    assert len(promised) > 30
    assert sorted(promised - set(names_on(page, (DOCS / f"{page}.md").read_text()))) == []


def test_python_names_take_the_same_arguments():
    def fits(name, written):
        thing = pkgutil.resolve_name(name)
        if not written:
            return True
        now = {key: each for key, each in inspect.signature(thing).parameters.items() if key not in ("self", "cls")}
        by_place = re.findall(r"\w+", written.partition("*")[0])
        needed = {key for key, each in now.items() if each.default is each.empty and "*" not in str(each)[:1]}
        optional = set(re.findall(r"(\w+)=", written))
        before = set(re.findall(r"\w+", written))
        return list(now)[: len(by_place)] == by_place and before <= now.keys() and needed <= before - optional

    assert len(KEPT["python"]) > 300
    assert [name for name, written in KEPT["python"].items() if not fits(name, written)] == []


@pytest.mark.parametrize("example", [each for each in examples("python") if each.values[0]["model"]])
def test_programs_print_what_they_did(example, home, endpoint, monkeypatch, capsys):
    monkeypatch.chdir(home.workspace)
    endpoint.script(*eval(f"[{example['model']}]", {"call": call, "Reply": Reply}))
    test_docs.load(example["text"], "example", monkeypatch)
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", example["text"])
    assert not endpoint.steps


@pytest.mark.parametrize("example", [each for each in examples("python") if not each.values[0]["model"]])
async def test_plugins_load_and_pass_their_own_tests(example, home, model, open_session, monkeypatch):
    module = test_docs.load(example["text"], "example", monkeypatch)
    fixtures = {"home": home, "model": model, "open_session": open_session}
    for test in test_docs.own_tests(module):
        result = test(*(fixtures[name] for name in inspect.signature(test).parameters))
        if inspect.isawaitable(result):
            await result
    async with home.profile(example=module) as profile:
        profile.check()
        assert home.notices == []


@pytest.mark.parametrize("example", examples("yaml"))
def test_config_examples_are_valid(example, home):
    test_docs.test_config_examples_are_valid(example["text"], home)


@pytest.mark.parametrize("example", examples("sh", "bash"))
def test_commands_in_examples_parse(example, home):
    test_docs.test_commands_and_options_in_examples_exist(example["text"], home)
