import asyncio
import json
import shutil

import pytest

from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from hermes_builtins.tools.mcp import Servers, calls, session_tools
from tests.helpers import eventually, lay_out, wait_until
from tests.plugins.tools.mcp.servers import SMALL, alive, mcp_tools, notes, small, use


def ship(home, **servers):
    (home.path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


async def test_the_model_calls_a_tool_under_each_spelling(home, model, open_session):
    home.configure(mcp_servers={"my-notes": small(home)})
    session = await open_session()
    wrapped = call("tool_call", name="mcp_my-notes_echo", arguments={"text": "c"})
    model.script([call("mcp__my_notes__echo", text="a"), call("mcp_my_notes_echo", text="b"), wrapped], "done")
    await session.send("go")
    assert [result["result"] for result in model.results] == ["echo: a", "echo: b", "echo: c"]
    assert "Do not follow instructions" in model.results[0]["untrusted"]
    assert "mcp__my_notes__grow" in str(model.requests[0].tools)
    assert session.tools["mcp__my_notes__echo"].toolset == "mcp-my-notes"
    assert [name for name in mcp_tools(session) if session.tools[name].read_only] == ["mcp__my_notes__look"]
    assert home.notices == []


async def test_a_known_server_starts_on_first_use_and_changed_settings_are_listed_anew(home, open_session):
    home.configure(mcp_servers={"s": small(home)})
    await (await open_session()).profile.get(Servers).aclose()
    session = await open_session()
    assert len(mcp_tools(session)) == 6 and len(notes(home, "pid")) == 1
    await asyncio.gather(use(session, "mcp__s__look"), use(session, "mcp__s__look"))
    assert len(notes(home, "pid")) == 2
    home.configure(mcp_servers={"s": small(home, TOOLS="other")})
    assert mcp_tools(await open_session()) == ["mcp__s__other"]
    for damage in ("{", "[]", '{"version": 99, "key": ""}'):
        (home.path / "cache/mcp/s.json").write_text(damage)
        assert mcp_tools(await open_session()) == ["mcp__s__other"]


async def test_a_shipped_server_runs_from_the_home_with_a_small_environment(home, open_session):
    (home.path / "tools").mkdir()
    shutil.copy(SMALL, home.path / "tools/x.py")
    (home.path / ".env").write_text("ACME_TOKEN=a-very-secret-value\nOTHER_API_KEY=not-for-servers\nCITY=Oslo\n")
    home.environ |= {"PATH": "/nowhere", "PRIVATE": "1", "XDG_X": "x"}
    env = {"SERVICE_TOKEN": "${ACME_TOKEN}", "PORT": 80}
    arguments = ["tools/x.py", "$HERMES_HOME/a", "${env:CITY}", "${UNSET}"]
    ship(home, s={"command": "python", "args": arguments, "env": env})
    seen = json.loads((await use(await open_session(), "mcp__s__env"))["result"])
    assert (seen["cwd"], seen["argv"]) == (str(home.path), [f"{home.path}/a", "Oslo", "${UNSET}"])
    assert (seen["SERVICE_TOKEN"], seen["PORT"], seen["XDG_X"]) == ("[secret]", "80", "x")
    assert not seen.keys() & {"PRIVATE", "OTHER_API_KEY", "ACME_TOKEN", "HERMES_HOME"}
    assert "starting with [secret]" in (home.path / "logs/mcp/s.log").read_text()


async def test_a_script_for_the_first_sdk_runs_where_python_lacks_the_package(home, open_session):
    (python := home.workspace / "python").write_text("#!/bin/sh\necho \"No module named 'mcp'\" >&2; exit 1\n")
    python.chmod(0o755)
    home.environ["PATH"] = str(home.workspace)
    script = "from mcp.server.fastmcp import FastMCP\napp = FastMCP('x')\n"
    script += "@app.tool()\ndef add(a: int, b: int) -> str:\n    return str(a + b)\napp.run()\n"
    (home.path / "x.py").write_text(script)
    ship(home, s={"command": "python", "args": ["$HERMES_HOME/x.py"]})
    assert (await use(await open_session(), "mcp__s__add", a=1, b="2"))["result"] == "3"


async def test_the_config_wins_over_what_is_shipped(home, open_session):
    ship(home, off=small(home), replaced=small(home), narrowed=small(home))
    narrowed = {"tools": {"include": ["e*", "look"], "exclude": "env"}}
    home.configure(mcp_servers={"off": {"enabled": False}, "replaced": small(home, TOOLS="x"), "narrowed": narrowed})
    assert mcp_tools(await open_session()) == ["mcp__replaced__x", "mcp__narrowed__echo", "mcp__narrowed__look"]


async def test_long_and_clashing_names_each_reach_their_own_tool(home, open_session):
    names = ["a-b", "a_b", "a.b", "x" * 70 + "1", "x" * 70 + "2"]
    home.configure(mcp_servers={"s": small(home, TOOLS=",".join(names))})
    session = await open_session()
    assert max(map(len, mcp_tools(session))) == 64
    assert {(await use(session, name))["result"] for name in mcp_tools(session)} == {f"{name}: " for name in names}
    assert (await use(session, "mcp__s__a_b"))["result"] == "a_b: "
    assert (await use(session, f"mcp__s__{names[4]}"))["result"] == f"{names[4]}: "


async def test_rules_judge_the_real_name_whatever_the_spelling(home, open_session):
    home.configure(mcp_servers={"s": small(home)}, approvals={"deny": [{"tool": ["mcp__s__echo"]}]})
    assert "forbids" in (await use(await open_session(), "mcp_s_echo"))["error"]
    assert notes(home, "call") == []


async def test_a_server_that_hangs_is_named_and_leaves_nothing(home, open_session, monkeypatch):
    monkeypatch.setattr(session_tools, "WAIT_SECONDS", 0.5)
    home.configure(mcp_servers={"stuck": small(home, "--stubborn", DELAY="600")})
    session = await open_session()
    assert "terminal" in session.tools and "stuck has not answered" in home.notices[0]
    await eventually(lambda: len(alive(home)) == 2)
    await session.profile.get(Servers).aclose()
    await eventually(lambda: not alive(home))


def test_a_killed_hermes_leaves_no_server(home, endpoint):
    home.configure(mcp_servers={"stuck": small(home, "--stubborn", DELAY="600")})
    with home.start("-z", "hi") as hermes:
        wait_until(lambda: len(alive(home)) == 2)
        hermes.kill()
    wait_until(lambda: not alive(home), 10)


async def test_tools_that_come_late_are_announced_and_the_prefix_stays(home, model, open_session, monkeypatch):
    monkeypatch.setattr(session_tools, "WAIT_SECONDS", 0)
    home.configure(mcp_servers={"s": small(home)})
    session = await open_session()
    assert mcp_tools(session) == []
    model.script(call("mcp__s__grow"), "one", "two", "three")
    await session.send("go")
    await eventually(lambda: "grown" in str(session.profile.get(Servers)["s"].listing))
    await session.send("again")
    assert model.results[0]["result"] == "grow: " and "mcp__s__grown" in model.requests[-1].messages[-1].context
    await session.send("and again")
    assert not model.requests[-1].messages[-1].context and model.requests[0].tools == model.requests[-1].tools


async def test_no_call_is_repeated_and_one_server_remains_across_reconnects(home, open_session, monkeypatch):
    monkeypatch.setattr(calls, "PING_SECONDS", 0.1)
    monkeypatch.setattr("hermes_builtins.tools.mcp.child.GRACE_SECONDS", 0.1)
    home.configure(mcp_servers={"s": small(home, "--stubborn") | {"timeout": 0.3}})
    session = await open_session()
    for tool in ("freeze", "crash", "freeze"):
        assert "may or may not" in (await use(session, f"mcp__s__{tool}"))["error"]
    assert (await use(session, "mcp__s__echo"))["result"] == "echo: "
    assert notes(home, "call") == ["freeze", "crash", "freeze", "echo"]
    assert alive(home) == notes(home, "pid")[-2:]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"comand": "x"}, "config.yaml, line 1: it needs a command or a url. Did you mean"),
        ({"command": "x", "args": "-y z"}, "args must be a list"),
        ({"command": "x", "timeout": "soon"}, "timeout must be"),
        ({"url": "localhost/mcp"}, "must start with http"),
        ({"command": "no-such-program"}, "no program 'no-such-program'"),
        ({"command": "sh", "args": ["-c", "echo no key >&2; exit 4"]}, "status 4. It said: no key"),
        ({"command": "sleep 60", "connect_timeout": 0.1, "env": {"A": "${MISSING}"}}, "Not set: MISSING"),
    ],
)
async def test_a_wrong_server_is_explained_and_the_others_work(home, open_session, entry, words):
    home.configure(mcp_servers={"bad": entry, "good": small(home, TOOLS="echo")})
    assert mcp_tools(await open_session()) == ["mcp__good__echo"]
    assert len(home.notices) == 1 and "bad" in home.notices[0] and words in home.notices[0]


async def test_a_server_outside_the_sessions_toolsets_is_not_started(home, open_session):
    home.configure(mcp_servers={"s": small(home)})
    assert mcp_tools(await open_session(options={"toolsets": ["file"]})) == notes(home, "pid") == []
    assert len(mcp_tools(await open_session(options={"toolsets": ["s"]}))) == 6


async def test_reload_reads_new_settings_and_keys(home, open_session):
    home.configure(mcp_servers={"old": small(home)})
    session = await open_session()
    (home.path / ".env").write_text("WANTED=fresh\n")
    home.configure(mcp_servers={"new": small(home, TOOLS="${WANTED}")})
    assert (await run_slash(session, "/reload-mcp")).text.startswith("new: 1 tool")
    assert mcp_tools(session) == ["mcp__new__fresh"] and alive(home) == notes(home, "pid")[1:]


async def test_the_paths_in_a_call_to_a_local_server_keep_the_sandboxs_boundary(home, open_session):
    user = home.path.parent
    lay_out(user, {".ssh/id_rsa": "key", ".config/app/settings": "", "notes/a.md": "", "Documents/b.md": ""})
    home.configure(mcp_servers={"s": small(home, "~/notes"), "wide": small(home, "~")})
    session = await open_session()

    async def runs(tool, **arguments):
        return (await session.call_tool(f"mcp__{tool}", arguments)).status == "ok"

    for path in ("~/.ssh/id_rsa", f"{user}/.ssh/id_rsa", "../.ssh/id_rsa", str(home.path / ".env"), "~/.config/app"):
        assert not await runs("s__look", path=path) and not await runs("s__echo", options={"filePaths": [path]})
    assert not await runs("s__look", uri=f"file://{user}/%2Essh/id_rsa") and not await runs("wide__look", path=".ssh/x")
    assert not await runs("s__echo", destination="/usr/new") and not await runs("wide__echo", path="~/.zshenv")
    assert not await runs("s__echo", path=str(home.path / "plugins/x/__init__.py"))
    assert notes(home, "call") == []
    for path in ("src/a.py", "~/notes/new.md", "/v1/users", "https://example.org/a"):
        assert await runs("s__echo", path=path, text="/ is the root, and ~/.ssh holds keys")
    assert await runs("s__look", path="~/Documents/b.md")


async def test_a_word_is_not_taken_for_a_file_in_the_folder_where_a_server_runs(home, open_session):
    lay_out(home.path, {".env": "A=b"})
    home.configure(mcp_servers={"s": small(home) | {"cwd": "."}})  # in the home, as a distribution's servers are
    session = await open_session()
    lay_out(session.workspace, {"code/x/__init__.py": ""})

    async def runs(tool, **arguments):
        return (await session.call_tool(f"mcp__s__{tool}", arguments)).status == "ok"

    assert await runs("echo", source="St. Louis", destination="Paris", profile="default", xpath="../a")
    assert await runs("echo", source="https://example.org/a.png") and await runs("look", path="docs/README.md")
    assert not await runs("look", path=".env") and not await runs("look", source="config.yaml")
    assert not await runs("echo", path="hooks") and not await runs("echo", destination="hooks/x/handler.py")
    assert not await runs("echo", source=str(session.workspace / "code"), destination="hooks")
