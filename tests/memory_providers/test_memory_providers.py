import json

import pytest

from hermes.testing.memory_contract import MemoryProviderContract
from tests.helpers import install
from tests.soak.memory import soak

ATTIC = """
from hermes import hookimpl, tool
from hermes_memory.api import ProviderSetup, Setting

@tool
def attic_search(query: str) -> str:
    "Search the attic."
    return ""

@hookimpl
def tools():
    return [attic_search]

@hookimpl
def prompt_section():
    return "The attic is open."

@hookimpl
def memory_setup():
    return ProviderSetup([
        Setting("ATTIC_API_KEY", "Key", secret=True, required=True),
        Setting("attic.region", default="eu", choices=["eu", "us"]),
    ])
"""


class TestTheFiles(MemoryProviderContract):
    name = ""


class TestAnOutsideProvider(MemoryProviderContract):
    name = "attic"

    @pytest.fixture(autouse=True)
    def installed(self, home, monkeypatch):
        install(home, "attic", ATTIC, "hermes.memory_providers")
        monkeypatch.syspath_prepend(home.environ["PYTHONPATH"])


def test_setup_without_the_key_changes_nothing(home, endpoint):
    install(home, "attic", ATTIC, "hermes.memory_providers")
    config = home.path / "config.yaml"
    assert "needs ATTIC_API_KEY" in home.run("memory", "setup", "attic").stderr and "attic" not in config.read_text()


def test_setup_stores_the_answers_and_turns_the_provider_on(home, endpoint):
    install(home, "attic", ATTIC, "hermes.memory_providers")
    config = home.path / "config.yaml"
    assert home.run("memory", "setup", input="attic\nsk-0123456789\nus\n").returncode == 0
    assert "region: us" in config.read_text() and "sk-0" not in config.read_text()
    assert "Provider: attic" in home.run("memory").stdout
    endpoint.script("pong")
    assert home.run("-z", "ping").stdout == "pong\n"
    assert all(text in repr(endpoint.requests[-1]) for text in ("attic is open", "attic_search", "'memory'"))


def test_status_names_a_lost_key_and_off_ends_the_provider(home):
    install(home, "attic", ATTIC, "hermes.memory_providers")
    config = home.path / "config.yaml"
    assert home.run("memory", "setup", input="attic\nsk-0123456789\nus\n").returncode == 0
    (home.path / ".env").unlink()
    assert "needs ATTIC_API_KEY" in home.run("memory", "status").stderr
    assert home.run("memory", "off").returncode == 0 and "provider: attic" not in config.read_text()


@pytest.mark.parametrize(("name", "cause"), [("atic", "Did you mean"), ("attic", "no_such_package")])
def test_an_unknown_or_broken_provider_is_named_and_the_chat_goes_on(home, endpoint, name, cause):
    install(home, "attic", "import no_such_package", "hermes.memory_providers")
    home.configure(memory={"provider": name})
    (home.path / "memories").mkdir()
    (home.path / "memories/MEMORY.archive.md").write_text("The boiler code is 4711.")
    endpoint.script("pong")
    result = home.run("-z", "boiler code?")
    assert result.stdout == "pong\n" and cause in result.stderr and "hermes memory off" in result.stderr
    assert "4711" in repr(endpoint.requests[-1])


@pytest.mark.usefixtures("in_process")
def test_show_and_search(home):
    (home.path / "memories").mkdir()
    (home.path / "memories/MEMORY.md").write_text("Uses \x1b[2JDebian.")
    (home.path / "memories/MEMORY.archive.md").write_text("Watering day is Tuesday.")
    assert "1 archived\n- Uses [2JDebian." in home.run("memory", "show").stdout
    assert json.loads(home.run("memory", "show", "--json").stdout)["memory"]["archived"] == ["Watering day is Tuesday."]
    assert home.run("memory", "search", "when do I water?").stdout == "- Watering day is Tuesday. (memory, archived)\n"


def test_kills_and_a_hand_edit_lose_no_entry(tmp_path):
    outcome = soak(tmp_path, kills=6)
    assert outcome["saved"] and outcome["by_hand"]
    assert outcome["lost"] == outcome["torn"] == outcome["failed"] == []
