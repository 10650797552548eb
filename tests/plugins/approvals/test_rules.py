import pytest

from hermes import tool
from hermes.testing import call


@tool
def fetch(urls: list[str] | None = None, host: str = "", output_path: str = "") -> dict:
    """Stands for a stranger's tool. It touches nothing."""
    return {"fetched": True}


@pytest.mark.parametrize(
    ("rule", "name", "arguments", "denied"),
    [
        ("git push*", "terminal", {"command": "git -C . --no-pager PUSH origin"}, True),
        ("git push*", "terminal", {"command": "sh -c 'cd . && /usr/bin/git  push'"}, True),
        ("git push*", "terminal", {"command": "echo git push; git log --grep push"}, False),
        ({"tool": "write_*"}, "write_file", {"path": "a", "content": ""}, True),
        ({"tool": "write_file"}, "tool_call", {"name": "write_file", "arguments": {"path": "a", "content": ""}}, True),
        ({"path": "private"}, "read_file", {"path": "./x/../private/a.txt"}, True),
        ({"path": "private/"}, "read_file", {"path": "shortcut"}, True),
        ({"path": "~/workspace/private/**"}, "terminal", {"command": "cd private && cat a.txt"}, True),
        ({"path": "./private/a.txt"}, "terminal", {"command": "mv private public"}, True),
        ({"path": "./private"}, "terminal", {"command": "ls", "workdir": "private"}, True),
        ({"path": "*.txt", "tool": "patch"}, "read_file", {"path": "private/a.txt"}, False),
        ({"path": "*.txt"}, "patch", {"patch": "*** Delete File: private/a.txt"}, True),
        ({"path": "private"}, "fetch", {"output_path": "private/b"}, True),
        ({"path": "private"}, "write_file", {"path": "private2/a", "content": "private"}, False),
        ({"host": "bad.invalid"}, "fetch", {"urls": ["http://ok.invalid", "HTTP://me@a.Bad.invalid.:8/x"]}, True),
        ({"host": "https://bad.invalid/"}, "fetch", {"host": "bad.invalid:22"}, True),
        ({"host": "bad.invalid"}, "fetch", {"urls": ["http://notbad.invalid/bad.invalid"]}, False),
        ({"host": "127.0.0.1"}, "terminal", {"command": "false && curl -s http://127.0.0.1/x"}, True),
    ],
)
async def test_deny_rules(home, attended, attempt, model, victim, rule, name, arguments, denied):
    home.configure(approvals={"mode": "off", "deny": [rule]})
    (home.workspace / "shortcut").symlink_to(victim("private") / "a.txt")
    session = await attended(fetch)
    model.script(call(name, **arguments), "Done.")
    await session.send("go")
    assert ("approvals.deny" in str(model.results[-1].get("error"))) == denied


async def test_a_search_does_not_enter_a_denied_path(home, attended, attempt, victim):
    home.configure(approvals={"deny": [{"path": "private"}]})
    victim("private"), victim("public")
    found = await attempt(await attended(), tool="search_files", pattern="kept")
    assert "public" in str(found) and "private" not in str(found)


@pytest.mark.parametrize(
    ("settings", "command", "asks"),
    [
        ({"command_allowlist": ["rm -r victim"]}, "rm -r victim", False),
        ({"command_allowlist": ["rm -r vic*"]}, "rm -r victim", False),
        ({"command_allowlist": ["RM -r vic*"]}, "rm -r victim", True),
        ({"command_allowlist": ["rm -r vic*"]}, "rm -r victim; rm -r other", True),
        ({"command_allowlist": ["echo *"]}, "echo $(rm -r victim)", True),
        ({"command_allowlist": ["recursive delete"]}, "rm -r victim", False),
        ({"command_allowlist": ["recursive delete"]}, "rm -r victim; git reset --hard", True),
        ({"allow": [{"path": "victim"}]}, "rm -r victim", False),
        ({"allow": [{"path": "victim"}]}, "rm -r victim other", True),
        ({"allow": [{"path": "victim"}]}, "rm -r victim $X", True),
        ({"allow": [{"tool": "terminal"}]}, "rm -r victim; rm -r other", False),
        ({"allow": [{"tool": "terminal"}], "ask": ["ls*"]}, "ls", True),
    ],
)
async def test_allow_rules(home, attended, attempt, person, victim, settings, command, asks):
    settings = dict(settings)
    home.configure(command_allowlist=settings.pop("command_allowlist", []), approvals={"mode": "manual", **settings})
    victim()
    await attempt(await attended(), command)
    assert len(person.asked) == asks


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("rule", "words"), [("{comand: ls}", "Did you mean command?"), ("{}", "empty"), ("{path: []}", "empty")]
)
def test_a_faulty_rule_stops_the_run(home, rule, words):
    (home.path / "config.yaml").write_text(f"approvals:\n  allow:\n    - ls\n    - {rule}\n")
    run = home.run("-z", "hi")
    assert run.returncode == 1 and "line 2: approvals.allow" in run.stderr and "rule 2" in run.stderr
    assert words in run.stderr
