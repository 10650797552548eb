import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

from hermes.testing import call
from tests.helpers import install

NOISY = "from hermes import hookimpl\nprint('at import')\n@hookimpl\ndef tools():\n    print('in a hook')\n"


async def test_another_agent_gets_hermes_under_the_same_approvals(home, endpoint, open_session):
    serve = ["-P", "-m", "hermes", "mcp", "serve"]
    approvals = {"mode": "manual", "unattended": "park", "ask": [{"tool": ["write_file"]}]}
    home.configure(approvals=approvals)
    install(home, "noisy", NOISY)
    owners, made, garbage = await open_session(), home.workspace / "made", []
    (home.workspace / "a.txt").write_text("hello")

    async def watch(message):
        garbage.extend([message] if isinstance(message, Exception) else [])

    async def ask(name, **arguments):
        return json.loads((await client.call_tool(name, arguments)).content[0].text)

    program = StdioServerParameters(command=sys.executable, args=serve, env=home.environ, cwd=home.workspace)
    async with Client(program, message_handler=watch) as client:
        assert {"chat", "terminal", "read_file"} <= {tool.name for tool in (await client.list_tools()).tools}
        assert "hello" in (await client.call_tool("read_file", {"path": "a.txt"})).content[0].text
        assert "nobody is there" in (await ask("write_file", path="made", content="x"))["error"]
        assert "begun over MCP" in (await ask("chat", message="hi", session_id=owners.id))["error"]
        endpoint.script(call("write_file", path="made", content="x"), "written")
        waiting = await ask("chat", message="/yolo")
        assert waiting["status"] == "waiting" and not made.exists()
        question = waiting["reason"].rpartition("question ")[2].rstrip(")")
        assert (await asyncio.to_thread(home.run, "approvals", "approve", question)).returncode == 0
        assert (await ask("chat", session_id=waiting["session_id"]))["answer"] == "written" and made.exists()
    assert garbage == []


async def test_another_agent_reads_a_file_before_it_replaces_it(home, endpoint):
    (path := home.workspace / "a.txt").write_text("mine")
    serve = ["-P", "-m", "hermes", "mcp", "serve"]
    program = StdioServerParameters(command=sys.executable, args=serve, env=home.environ, cwd=home.workspace)
    async with Client(program) as client:
        write = {"path": "a.txt", "content": "new"}
        assert "you have not read it" in (await client.call_tool("write_file", write)).content[0].text
        await client.call_tool("read_file", {"path": "a.txt"})
        await client.call_tool("write_file", write)
    assert path.read_text() == "new"
