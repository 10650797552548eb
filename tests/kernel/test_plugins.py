import pkgutil
import subprocess
import sys

import pytest

from hermes import HermesError, Session, hookimpl, tool
from hermes.profile import find_home
from hermes.testing import ScriptedModel
from tests.helpers import install, plugin

GREETER = '''
from hermes import hookimpl, tool

@tool
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}"

@hookimpl
def tools():
    return [greet]
'''
PROVIDER = """
import sys
from hermes import ModelInfo, Reply, hookimpl
print("provider imported", file=sys.stderr)

class Parrot:
    async def info(self):
        return ModelInfo()
    async def reply(self, request):
        return Reply(request.messages[-1].text[::-1])

@hookimpl
def providers():
    return {"parrot": lambda choice: Parrot()}
"""


def offered(endpoint):
    return [tool["function"]["name"] for tool in endpoint.requests[-1]["tools"]]


def test_an_installed_plugin_loads_unless_it_is_disabled_or_in_safe_mode(home, endpoint):
    install(home, "greeter", GREETER)
    endpoint.default = "ok"
    home.run("-z", "hi")
    assert "greet" in offered(endpoint)
    home.run("chat", "-q", "hi", "--safe-mode")
    assert "greet" not in offered(endpoint)
    home.configure(plugins={"disabled": ["greeter"]})
    home.run("-z", "hi")
    assert (len(endpoint.requests), "greet" in offered(endpoint)) == (3, False)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("import nowhere", "ModuleNotFoundError: No module named 'nowhere'"),
        ("raise SystemExit(1)", "SystemExit"),
        ("@hookimpl\ndef recal(): pass", "recal, which is no hook. Did you mean recall?"),
        ("@hookimpl\ndef recall(mesage): pass", "mesage"),
        ("requires = ['absent']", "it needs the plugin absent"),
    ],
)
def test_a_broken_plugin_is_left_out_whole_and_named(home, endpoint, fault, reason):
    install(home, "greeter", GREETER + fault)
    endpoint.script("ok")
    run = home.run("-z", "hi")
    assert (run.returncode, run.stdout) == (0, "ok\n")
    assert "The plugin greeter is left out" in run.stderr and reason in run.stderr
    assert "greet" not in offered(endpoint)


def test_a_provider_plugin_is_imported_only_when_chosen(home, endpoint):
    install(home, "parrot", PROVIDER, group="hermes.providers")
    endpoint.script("ok")
    assert home.run("-z", "abc").stderr == ""
    assert home.run("-z", "abc", "--provider", "parrot").stdout == "cba\n"
    assert "Did you mean parrot?" in home.run("-z", "abc", "--provider", "parot", "-m", "x").stderr


@pytest.mark.usefixtures("in_process")
def test_with_plugins_off_the_kernel_says_what_is_missing(home, endpoint):
    everything = home.profile().plugins.names("hermes.plugins")
    for disabled, message in (
        (everything, "No frontend plugin is on"),
        (["sqlite"], "No plugin offers a session store"),
    ):
        home.configure(plugins={"disabled": disabled})
        run = home.run() if disabled is everything else home.run("-z", "hi")
        assert (run.returncode, message in run.stderr, "Traceback" in run.stderr) == (1, True, False), run.stderr


def test_a_programs_own_broken_plugin_is_an_error(home):
    with pytest.raises(HermesError, match="mine cannot be used"):
        home.profile(mine=plugin(recal=lambda: None))


def test_profiles_are_found_by_name_or_by_the_active_one(tmp_path):
    environ, work = {"HERMES_HOME": str(tmp_path)}, tmp_path / "profiles" / "work"
    work.mkdir(parents=True)
    assert (find_home(environ), find_home(environ, "Work")) == (tmp_path, work)
    (tmp_path / "active_profile").write_bytes(b"\xef\xbb\xbfwork\r\n")
    assert (find_home(environ), find_home({"HERMES_HOME": str(work)}, "default")) == (work, tmp_path)
    for name in ("absent", "../profiles/work"):
        with pytest.raises(HermesError, match="default, work"):
            find_home(environ, name)


def test_a_one_shot_run_imports_nothing_heavy(home, endpoint):
    endpoint.script("pong")
    command = [sys.executable, "-X", "importtime", "-m", "hermes", "-z", "ping", "--no-stdin"]
    run = subprocess.run(command, env=home.environ, cwd=home.workspace, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}
    assert run.stdout == "pong\n" and "httpcore2" in imported and "httpx2" not in imported
    assert not imported & {"pydantic", "jsonschema", "rich", "prompt_toolkit", "keyring", "numpy", "mcp", "openai"}


def test_no_built_in_has_a_module_that_would_take_the_place_of_one_of_its_hooks(home):
    manager = home.profile().plugins.manager
    for _, package in manager.list_name_plugin():
        modules = {module.name for module in pkgutil.iter_modules(getattr(package, "__path__", []))}
        assert not modules & {caller.name for caller in manager.get_hookcallers(package)}, package


def test_a_plugin_that_replaces_a_disabled_one_meets_the_requirement(home):
    home.configure(plugins={"disabled": ["terminal"]})

    def has_files(**plugins):
        return home.profile(**plugins).plugins.found["hermes.plugins", "files"].loaded

    assert not has_files()
    assert has_files(mine=type("Mine", (), {"replaces": ["terminal"]}))


async def test_sessions_share_tools_and_the_check_of_an_unchanged_config(home):
    checks, starts = [], []

    @tool
    def greet() -> str:
        """Say hello."""
        return "hello"

    class Counting:
        @hookimpl
        def settings(self):
            checks.append(1)
            return {}

        @hookimpl
        def check_start(self):
            starts.append(1)

        @hookimpl
        def tools(self):
            return [greet]

    async with home.profile(scripted=ScriptedModel(), counting=Counting()) as profile:
        async with await Session.open(profile) as first, await Session.open(profile) as second:
            assert first.tools["greet"] is second.tools["greet"]
        assert (len(checks), len(starts)) == (1, 2)
        home.configure(terminal={"timeout": 7})
        async with await Session.open(profile):
            assert len(checks) > 1
