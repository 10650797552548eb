import asyncio
import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from subprocess import DEVNULL
from xml.etree import ElementTree

import pytest

from hermes.testing import call
from hermes_builtins.chats.contract import until
from hermes_builtins.gateway.control import is_locked, running
from hermes_builtins.gateway.units import ScheduledTask
from tests.helpers import invoke, wait_until


@pytest.fixture
def manager(home):
    """Stand-ins for systemctl, launchctl and schtasks. The file that this returns lists their calls."""
    (folder := home.path.parent / "b%in").mkdir()
    for name in ("systemctl", "launchctl", "schtasks"):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >> "{folder}/calls"\n')
        (folder / name).chmod(0o755)
    home.environ["PATH"] = f"{folder}{os.pathsep}{home.environ['PATH']}"
    return folder / "calls"


@pytest.fixture
def unit(home, manager):
    """The path of the systemd unit, for a home whose keys are only in the shell."""
    home.configure(model={"provider": "openrouter", "default": "some/model"})
    home.environ |= {"OPENROUTER_API_KEY": "sk-only-in-the-shell", "TELEGRAM_ALLOWED_USERS": "7"}
    return home.path.parent / ".config/systemd/user/hermes-kernel-gateway.service"


def test_install_stops_at_keys_that_are_only_in_the_shell(home, unit):
    assert "OPENROUTER_API_KEY, TELEGRAM_ALLOWED_USERS" in str(invoke(home, "gateway", "install").exception)
    assert not unit.exists()


def test_install_saves_the_keys_and_leaves_them_out_of_the_unit(home, unit):
    assert invoke(home, "gateway", "install", "-y").exit_code == 0
    assert "sk-only-in-the-shell" in (home.path / ".env").read_text() and "sk-only" not in unit.read_text()


def test_install_enables_a_valid_unit(home, manager, unit):
    assert invoke(home, "gateway", "install", "-y").exit_code == 0
    assert "b%%in" in unit.read_text() and f"--user enable {unit.name}" in manager.read_text()
    if shutil.which("systemd-analyze"):
        checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert (checked.returncode, checked.stderr) == (0, "")


def test_uninstall_removes_the_unit(home, unit):
    assert invoke(home, "gateway", "install", "-y").exit_code == 0 and unit.exists()
    assert invoke(home, "gateway", "uninstall").exit_code == 0 and not unit.exists()


def test_install_writes_a_launchd_agent_on_macos(home, manager, endpoint, monkeypatch):
    monkeypatch.setattr("hermes_builtins.gateway.units.sys", type("Mac", (), {"platform": "darwin"}))
    assert invoke(home, "gateway", "install").exit_code == 0
    agent = plistlib.loads((home.path.parent / "Library/LaunchAgents/hermes-kernel-gateway.plist").read_bytes())
    assert agent["ProgramArguments"][0] == sys.executable and agent["ProgramArguments"][-2:] == ["gateway", "run"]
    assert agent["EnvironmentVariables"]["HERMES_HOME"] == str(home.path)


@pytest.fixture
def on_windows(home, monkeypatch):
    monkeypatch.setattr("hermes_builtins.gateway.command.unit_of", ScheduledTask)
    home.environ |= {"USERDOMAIN": "R&D", "USERNAME": "Zoë"}


@pytest.fixture
def task_file(home, manager, endpoint, on_windows):
    assert invoke(home, "gateway", "install").exit_code == 0
    [path] = home.path.glob("gateway-task/*.xml")
    return path


def test_the_scheduled_task_starts_at_the_users_logon_and_has_no_time_limit(task_file):
    task = ElementTree.fromstring(task_file.read_bytes())
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == "R&D\\Zoë"
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"


def test_the_scheduled_task_runs_the_gateway_until_it_is_uninstalled(home, manager, task_file):
    task = ElementTree.fromstring(task_file.read_bytes())
    action = shlex.split(f"{task.findtext('.//{*}Command')} {task.findtext('.//{*}Arguments')}")
    with subprocess.Popen(action, env={"HOME": str(home.workspace)}) as supervisor:
        try:
            wait_until(lambda: "is running" in invoke(home, "gateway", "status").output)
            assert invoke(home, "gateway", "uninstall").exit_code == 0
            assert supervisor.wait(30) == 0
        finally:
            supervisor.kill()
            invoke(home, "gateway", "stop")
    assert "Running: " in (home.path / "logs/gateway.log").read_text() and not list(task_file.parent.iterdir())
    calls = [line.split()[:3] for line in manager.read_text().splitlines()]
    assert calls == [[action, "/TN", "hermes-kernel-gateway"] for action in ("/Create", "/End", "/Delete")]


def test_a_task_that_windows_refuses_is_not_installed(home, manager, endpoint, on_windows):
    manager.with_name("schtasks").write_text("#!/bin/sh\necho Access is denied. >&2; exit 1\n")
    assert "Access is denied" in str(invoke(home, "gateway", "install").exception)
    assert "installed" not in invoke(home, "gateway", "status").output


def test_setup_with_a_missing_answer_changes_nothing(home):
    assert "Nothing was changed" in str(invoke(home, "gateway", "setup", "slack", input="xoxb-1\n\n").exception)
    assert not (home.path / ".env").exists()


def test_setup_stores_the_originals_variables(home):
    assert invoke(home, "gateway", "setup", input="Telegram\n1:token\n7,8\n").exit_code == 0
    assert (home.path / ".env").read_text() == "TELEGRAM_BOT_TOKEN=1:token\nTELEGRAM_ALLOWED_USERS=7,8\n"


def test_start_status_and_stop_and_a_failing_platform_leaves_the_rest(home):
    home.configure(platforms={"webhook": {"enabled": True, "extra": {"routes": {"open": {}}}}})
    assert invoke(home, "gateway", "status").exit_code == 1
    try:
        assert "is running" in invoke(home, "gateway", "start").output
        wait_until(lambda: "webhook: failed" in invoke(home, "gateway", "status").output)
        assert "cron: running" in invoke(home, "gateway", "status").output
        assert "A gateway is running" in str(invoke(home, "gateway", "run").exception)
    finally:
        assert "has stopped" in invoke(home, "gateway", "stop").output
    assert not is_locked(home.path)


@pytest.fixture
def fakes():
    for library in ("aiohttp", "telegram"):
        pytest.importorskip(library, reason="the telegram and webhook extras are not installed")
    from tests.plugins.chats.platforms import fakes

    return fakes


async def test_a_routed_profile_gets_none_of_the_keys_and_both_outlive_a_restart(home, endpoint, fakes):
    def step(body):
        last, printing = body["messages"][-1], "echo p=$SERVICE_PASSWORD,$SHELL_TOKEN,$TELEGRAM_BOT_TOKEN,$OWN."
        return last["content"] if last["role"] == "tool" else call("terminal", command=printing)

    endpoint.default, other = step, home.path / "profiles/work"
    other.mkdir(parents=True)
    passed = ["SERVICE_PASSWORD", "SHELL_TOKEN", "TELEGRAM_BOT_TOKEN", "OWN"]
    home.configure(terminal={"env_passthrough": passed}, auxiliary={"title_generation": {"enabled": False}})
    shutil.copy(home.path / "config.yaml", other)
    home.configure(gateway={"profile_routes": [{"platform": "telegram", "chat_id": 8, "profile": "Work"}]})
    home.configure(**{"gateway.owners": ["telegram:7"]})
    (home.path / ".env").write_text("SERVICE_PASSWORD=abc\nTELEGRAM_ALLOWED_USERS=7,8\n")
    (other / ".env").write_text("OWN=work\n")
    async with fakes.Telegram() as telegram:
        home.environ |= telegram.variables | {"SHELL_TOKEN": "def"}
        with home.start("gateway", "run", stderr=DEVNULL) as gateway:
            try:
                await telegram.say("print")
                await until(lambda: telegram.out)
                started = running(home.path)["started"]
                await telegram.say("/gateway restart")
                await until(lambda: (running(home.path) or {}).get("started", started) != started)
                await telegram.say("print", chat="8", user="8")
                await until(lambda: telegram.out[-1]["chat"] == "8")
            finally:
                gateway.kill()
        await until(lambda: not is_locked(other))
    first, *between, last = await telegram.shown()
    assert "p=abc,def," in first and "p=,,,work." in last and all("restarting" in text for text in between)
    assert between and gateway.returncode == -9


async def test_kills_lose_and_repeat_nothing(tmp_path, fakes):
    from tests.soak import chats

    assert (await chats.run(tmp_path, messages=12, kills=2))["answered in order"] == 12


@pytest.mark.parametrize(
    ("app", "login", "wrong", "right"),
    [
        ("telegram", "1:token\n", "7,@ann", "7, telegram:8"),
        ("discord", "token\n", "ann#1234", "*"),
        ("slack", "xoxb-1\nxapp-1\n", "@ann", "u012ab3cd"),
        ("matrix", "http://127.0.0.1\ntoken\n", "ann", "@ann:example.org"),
        ("signal", "http://127.0.0.1\n+15550001\n", "5551234567", "+15551234567"),
    ],
)
def test_setup_refuses_a_name_in_place_of_a_users_id(home, app, login, wrong, right):
    refused = invoke(home, "gateway", "setup", app, input=f"{login}{wrong}\n")
    assert "is no user's id" in str(refused.exception)
    assert not (home.path / ".env").exists()
    assert invoke(home, "gateway", "setup", app, input=f"{login}{right}\n").exit_code == 0


async def test_setup_at_a_terminal_and_the_doctor_try_the_login(home, fakes, endpoint, monkeypatch):
    async def run(*arguments, input=None):
        result = await asyncio.to_thread(invoke, home, *arguments, input=input)
        return f"{result.output}{result.exception}"

    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    refusal = "Telegram does not know TELEGRAM_BOT_TOKEN"
    async with fakes.Telegram() as telegram:
        home.environ["TELEGRAM_BASE_URL"] = telegram.url
        said = await run("gateway", "setup", "telegram", input="1:wrong\n@ann\n\n")
        assert "@ann is no user's id on Telegram. An id looks like 123456789." in said
        assert refusal in said
        assert refusal in await run("doctor")
        assert refusal not in await run("doctor", "--offline")
        assert "Next: hermes gateway run" in await run("gateway", "setup", "telegram", input=f"{telegram.token}\n\n")
        assert "Telegram is set up" in await run("doctor")
    home.environ["TELEGRAM_ALLOWED_USERS"] = "@ann"
    said = await run("doctor")
    assert "Telegram cannot be reached" in said
    assert "@ann is no user's id" in said
    assert telegram.token not in said
