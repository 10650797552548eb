import json
import sys
from pathlib import Path

import click

from hermes import ProviderError
from hermes.cli import _Root
from hermes_builtins.doctor.api import Finding
from tests.helpers import invoke, lay_out, plugin

SERVER = Path(__file__).parent.parent / "tools" / "mcp" / "small_server.py"


def findings(home, *options, **plugins):
    ran = invoke(home, "doctor", "--json", *options, **plugins)
    found = json.loads(ran.stdout)
    assert ran.exit_code == any(each["status"] == "fault" for each in found)
    assert not [each for each in found if each["status"] != "ok" and not each["fix"]]
    return found


def faults(found):
    return {each["area"]: each["fix"] for each in found if each["status"] == "fault"}


def test_a_sound_home_has_every_area_and_no_fault(home, endpoint):
    home.configure(mcp_servers={"small": {"command": sys.executable, "args": [str(SERVER)]}})
    endpoint.default = "Hello."
    home.send("hi")
    found = findings(home)
    areas = ["config", "keys", "endpoint", "plugins", "skills", "mcp", "sandbox", "database"]
    assert (faults(found), [each["area"] for each in found][:8]) == ({}, areas)
    assert len(endpoint.requests) == 2
    findings(home, "--offline")
    assert len(endpoint.requests) == 2


def test_each_fault_comes_with_its_fix(home, endpoint):
    endpoint.default = ProviderError("bad key", status=401)
    home.configure(plugins={"enabled": ["bad"]}, mcp_servers={"gone": {"command": str(home.path / "no-such-program")}})
    files = {"plugins/bad/__init__.py": "def (", "skills/odd/SKILL.md": "---\n[oops\n", "sessions/state.db": "x" * 999}
    lay_out(home.path, files)
    found = faults(findings(home))
    assert found.keys() == {"keys", "plugins", "skills", "mcp", "database"}
    assert (found["database"], "plugins disable bad" in found["plugins"]) == ("hermes recover", True)


def test_no_model_no_key_and_a_broken_config(home):
    assert faults(findings(home, "--offline")) == {"endpoint": "hermes setup"}
    home.configure(model={"provider": "anthropic"})
    assert faults(findings(home, "--offline")) == {"keys": "hermes auth add anthropic"}
    lay_out(home.path, {"config.yaml": "a: 1\n  b: 2\n"})
    (only,) = findings(home)
    assert "line 2" in only["text"]


def test_settings_that_nothing_reads_are_listed(home, endpoint):
    home.configure(
        tts={"voice": "x", "unset": ""},
        agent={"max_turns": 4, "environment_probe": False, "reasoning_effort": "low"},
        auxiliary={"compression": {"model": "m", "timeout": 5}},
        checkpoints={"enabled": True},
        _config_version=33,
    )
    (text,) = [each["text"] for each in findings(home, "--offline") if "does not act" in each["text"]]
    assert text.endswith(": tts.voice, agent.environment_probe")


def test_a_plugin_adds_checks_and_its_crash_is_a_fault(home, endpoint):
    lay_out(home.path, {".env": "ACME_KEY=acme-secret-1\n"})
    good = plugin(doctor_checks=lambda: [Finding("acme", "fault", "acme-secret-1 was refused", "acme login")])
    found = findings(home, "--offline", good=good, bad=plugin(doctor_checks=lambda: 1 / 0))
    assert faults(found) == {"acme": "acme login", "bad": "hermes plugins disable bad"}
    assert "acme-secret-1" not in str(found)


def test_help_has_an_example(home):
    root, names = _Root(home.profile()), "auth backup claw completion config doctor fallback import insights logs model"
    for name in f"{names} security sessions setup status tools uninstall update version".split():
        command = root.get_command(click.Context(root), name)
        for each in (command, *getattr(command, "commands", {}).values()):
            assert "Example" in each.help, each.name


def test_an_unreadable_env_file_is_a_finding(home):
    (home.path / ".env").write_bytes("KEY=value".encode("utf-16"))
    assert faults(findings(home, "--offline")) == {"config": "Correct that file."}
