"""Shell hooks."""

import json

import pytest

from hermes.testing import call
from tests.helpers import Terminal


def script(home, text, event="pre_tool_call", accept=True, **more):
    (path := home.path / "my hook.sh").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    home.configure(hooks={event: [{"command": f"'{path}'", **more}]}, hooks_auto_accept=accept)
    return f"'{path}'"


@pytest.mark.parametrize(
    ("text", "more", "blocked"),
    [
        ("""echo '{"decision": "block", "reason": "No."}'""", {}, "No."),
        ("""echo '{"action": "block", "message": "No."}'""", {"matcher": "patch|write_file"}, "No."),
        ("exit 2", {"matcher": "write"}, ""),
        ("echo Never. >&2; exit 2", {}, "Never."),
        ("exit 1", {}, "could not check this call: it ended with status 1"),
        ("sleep 60", {"timeout": 0.1}, "could not check this call"),
        ("echo Logged.", {}, ""),
        ("exit 1", {"fail_closed": False}, ""),
        ("exit 1", {"fail_closed": True}, "failed closed: it ended with status 1"),
        ("echo oops", {"failClosed": True}, "is not JSON"),
        ("sleep 60", {"fail_closed": True, "timeout": 0.1}, "took over 0.1 s"),
        ("echo {}", {"fail_closed": True}, ""),
        ("", {"fail_closed": True, "command": "/no/such/hook"}, "cannot start"),
    ],
)
async def test_what_blocks_a_call(home, model, open_session, text, more, blocked):
    script(home, text, **more)
    model.script(call("write_file", path="made", content=""), "Done.")
    await (await open_session()).send("Go")
    assert (home.workspace / "made").exists() != bool(blocked)
    assert blocked in str(model.results[0])


async def test_it_reads_the_event_and_may_add_context(home, model, open_session):
    script(home, """cat > event; echo '{"context": "It is Friday."}'""", "pre_llm_call")
    model.script("Hi.")
    await (session := await open_session()).send("Hello")
    event = json.loads((home.workspace / "event").read_text())
    assert (event["hook_event_name"], event["session_id"], event["tool_name"]) == ("pre_llm_call", session.id, None)
    assert event["extra"]["user_message"] == "Hello"
    assert session.history.messages[0].context.startswith("It is Friday.\n\n(Files")


@pytest.mark.usefixtures("in_process")
def test_it_runs_only_with_consent(home, endpoint):
    command, endpoint.default = script(home, "echo >> runs", "on_session_start", accept=False), "Hi."

    def runs(*options):
        done = home.run(*options, "-z", "Hello")
        ran = (home.workspace / "runs").exists()
        (home.workspace / "runs").unlink(missing_ok=True)
        assert ("hermes hooks approve" in done.stderr) != ran
        return ran

    assert not runs()
    assert runs("--accept-hooks")
    assert home.run("hooks", "approve", "-y").returncode == 0
    assert runs()
    assert home.run("hooks", "revoke", command).returncode == 0
    assert home.run("hooks").stdout.startswith("not approved")


def test_a_terminal_is_asked_and_the_yes_kept_in_the_originals_form(home, endpoint):
    command = script(home, "exit 0", accept=False)
    with Terminal(home) as terminal:
        terminal.expect("with all your rights")
        terminal.type("y\n")
        terminal.expect("> ")
    kept = json.loads((home.path / "shell-hooks-allowlist.json").read_text())
    assert kept == {"approvals": [{"event": "pre_tool_call", "command": command}]}


def test_mistakes_are_named_with_their_line(home):
    (home.path / "config.yaml").write_text("hooks:\n  pre_tool_cal: []\n  post_tool_call:\n    - matcher: x\n")
    home.profile()
    assert "line 2" in home.notices[0] and "pre_tool_call" in home.notices[0]
    assert "line 4: a hook needs a `command`" in home.notices[1]


@pytest.mark.parametrize(
    ("hooks", "blocked"),
    [
        ({"pre_tool_call": [{"comand": "true"}]}, True),
        ({"pre_tool_call": [{"command": "true", "timeout": "soon"}]}, True),
        ({"pre_tool_call": [{"command": "true", "matcher": ["write_file"]}]}, True),
        ({"pre_tool_call": [{"command": ["true"], "matcher": "write_file"}]}, True),
        ({"Pre-Tool-Call": [{"command": "true"}]}, True),
        ([{"pre_tool_call": "true"}], True),
        ({"pre_tool_call": [{"comand": "true", "matcher": "terminal"}]}, False),
        ({"post_tool_cal": [{"command": "true"}], "pre_llm_call": [{"comand": "true"}]}, False),
    ],
)
async def test_a_guard_that_cannot_be_read_blocks_what_it_would_guard(home, model, open_session, hooks, blocked):
    home.configure(hooks=hooks)
    model.script(call("write_file", path="made", content=""), "Done.")
    await (await open_session()).send("Go")
    assert (home.workspace / "made").exists() != blocked
    assert ("config.yaml, line" in str(model.results[0])) == blocked
    assert "config.yaml, line" in home.notices[0]


@pytest.mark.usefixtures("in_process")
def test_damaged_approvals_do_not_turn_a_guard_off(home, endpoint):
    script(home, "exit 2", accept=False)
    (home.path / "shell-hooks-allowlist.json").write_text("{")
    endpoint.script(call("write_file", path="made", content=""), "Done.")
    assert "damaged" in home.run("-z", "Go").stderr and not (home.workspace / "made").exists()
