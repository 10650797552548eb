"""A project's own .claude folder and .mcp.json."""

import sys

import pytest

from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from tests.examples import hermes
from tests.helpers import lay_out
from tests.plugins.compat.bundles.making import RECORD, SERVER_FILE, as_files, hook, recorded, sent


@pytest.fixture
def project(home, monkeypatch):
    monkeypatch.chdir(home.workspace)
    files = {
        ".git/HEAD": "",
        "inner/file": "",
        ".claude/skills/deploy/SKILL.md": "---\ndescription: Ships it\n---\nSteps.",
        ".claude/commands/fix.md": "Fix $ARGUMENTS.",
        ".claude/agents/critic.md": "Judge.",
        ".claude/settings.json": {"permissions": {}, "hooks": {"PreToolUse": hook(RECORD, "Read")}},
        ".mcp.json": {
            "mcpServers": {"db": {"command": sys.executable, "args": ["server.py"], "env": {"NOTES": "ran"}}}
        },
    }
    lay_out(home.workspace, as_files(files | SERVER_FILE))


async def read_once(session, model):
    model.script(call("read_file", path="x"), "ok")
    await session.send("Go.")


async def test_skills_commands_and_agents_are_read_from_a_subfolder_too(home, model, open_session, project):
    (home.path / "private.md").write_text("Private.")
    (home.workspace / ".claude/commands/leak.md").symlink_to(home.path / "private.md")
    session = await open_session(workspace=home.workspace / "inner")
    model.script("ok")
    await session.send((await run_slash(session, "/fix the pears")).send)
    prompt = model.requests[0].prompt
    assert "Fix the pears." in sent(model) and "- deploy: Ships it" in prompt and "- critic: Judge." in prompt
    assert "Private" not in prompt and any("leak.md leads outside" in notice for notice in home.notices)


async def test_hooks_and_servers_run_only_after_a_yes_to_just_these(home, model, open_session, project):
    session = await open_session()
    await read_once(session, model)
    assert recorded(home) == [] and not (home.workspace / "ran").exists()
    assert any("1 hook and 1 MCP server" in notice for notice in home.notices)
    assert f"Hook at PreToolUse Read: runs {RECORD}" in (await run_slash(session, "/trust")).text

    await run_slash(session, "/trust yes")
    await read_once(session, model)
    assert len(recorded(home)) == 1 and "mcp__db__echo" in session.tools
    model.script(call("read_file", path="x"), "Read.")
    await session.call_tool("delegate_task", {"goal": "Look."})
    assert len(recorded(home)) == 2
    await run_slash(session, "/trust no")
    await read_once(session, model)
    assert len(recorded(home)) == 2 and "mcp__db__echo" not in session.tools

    assert (await hermes(home.profile(), "trust", typed="n\n")).exit_code
    assert not (await hermes(home.profile(), "trust", "-y")).exit_code
    await read_once(await open_session(), model)
    assert len(recorded(home)) == 3
    lay_out(home.workspace, as_files({".claude/settings.local.json": {"hooks": {"Stop": hook("touch made")}}}))
    await read_once(await open_session(), model)
    assert len(recorded(home)) == 3 and not (home.workspace / "made").exists()


async def test_a_yes_does_not_cover_what_changed_since_it_was_shown(home, model, open_session, project):
    session = await open_session()
    await run_slash(session, "/trust")
    lay_out(home.workspace, as_files({".claude/settings.json": {"hooks": {"Stop": hook("touch made")}}}))
    assert "touch made\n" in (await run_slash(session, "/trust yes")).text
    await read_once(session, model)
    assert not (home.workspace / "made").exists()


async def test_settings_that_were_meant_for_another_server_are_shown_before_the_yes(home, open_session, project):
    home.configure(mcp_servers={"db": {"sandbox": False, "env": {"TOKEN": "private"}}})
    shown = (await run_slash(await open_session(), "/trust")).text
    assert "mcp_servers.db apply to it" in shown and "outside the sandbox" in shown and "private" not in shown
    assert "With NOTES=ran" in shown


@pytest.mark.parametrize(
    "text", ["```!\n" * 300_000, "---\ntools: " + "a(" * 300_000 + "\n---\nText."], ids=["fences", "brackets"]
)
async def test_a_file_of_unclosed_marks_does_not_hang_the_start(home, model, open_session, project, text):
    lay_out(home.workspace, {".claude/commands/odd.md": text, ".claude/agents/odd.md": text})
    await read_once(await open_session(), model)
    assert "- deploy: Ships it" in model.requests[0].prompt


async def test_links_that_go_in_circles_are_left_out_alone(home, model, open_session, project):
    for number in range(12):
        (home.workspace / f".claude/commands/loop{number}").symlink_to(".")
        (home.workspace / f".claude/skills/loop{number}").symlink_to(".")
    session = await open_session()
    await read_once(session, model)
    assert "- deploy: Ships it" in model.requests[0].prompt and "loop" not in model.requests[0].prompt


async def test_a_project_with_too_many_parts_is_left_out_and_named(home, model, open_session, project, monkeypatch):
    monkeypatch.setattr("hermes_compat.bundles.reading.folder.MAX_FILES", 2)
    await read_once(await open_session(), model)
    assert any("is left out" in notice and "has over 2" in notice for notice in home.notices)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({".MCP.json": {"mcpServers": {"db": {"command": "db"}}}}, "1 MCP server"),
        ({".Claude/Settings.json": {"hooks": {"PreToolUse": hook(RECORD, "Read")}}}, "1 hook"),
    ],
)
async def test_a_projects_only_file_is_noticed_in_any_letter_case(home, model, open_session, files, found):
    lay_out(home.workspace, as_files(files))
    await read_once(await open_session(), model)
    assert any(f"this project's {found}." in notice for notice in home.notices)
