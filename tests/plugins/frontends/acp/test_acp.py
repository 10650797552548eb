"""`hermes acp`, through the protocol's own SDK."""

import asyncio
import socket
import sys
from contextlib import aclosing, asynccontextmanager, suppress

import pytest

from hermes import ProviderError, Reply, SlashCommand, SlashResult
from hermes.testing import call
from hermes_builtins.tools.diagnostics import late_lines
from tests.helpers import eventually, plugin
from tests.plugins.server.serving import Held, guarded

acp = pytest.importorskip("acp", reason="needs the extra `acp`")
schema = acp.schema
MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("sums")
@server.tool()
def add(a: int, b: int) -> int:
    "Add."
    return a + b
server.run()
"""


class Editor:
    def __init__(self, *choices):
        self.choices, self.updates, self.asked = list(choices), [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        choice = self.choices.pop(0)
        outcome = {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}
        return schema.RequestPermissionResponse.model_validate({"outcome": outcome})

    async def create_elicitation(self, message, mode, **_):
        return schema.AcceptElicitationResponse(action="accept", content={"words": self.choices.pop(0)})

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def text(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))


@asynccontextmanager
async def connected(home, model, editor, has_forms=False, **plugins):
    from hermes_builtins.frontends.acp.agent import Agent

    (near, to_far), (far, to_near) = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    async with home.profile(scripted=model, **plugins) as profile, aclosing(Agent(profile)) as agent:
        serving = asyncio.create_task(acp.run_agent(agent, to_near, far))
        connection = acp.connect_to_agent(editor, to_far, near, use_unstable_protocol=has_forms)
        able = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}} if has_forms else {})
        await connection.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=able)
        try:
            yield connection
        finally:
            await connection.close()
            to_far.close()
            # Unlike a pair of pipes, a socket fails its reader too when a late update finds it closed.
            with suppress(ConnectionError):
                await serving
            to_near.close()


async def say(agent, id, text, *more):
    return (await agent.prompt(session_id=id, prompt=[schema.TextContentBlock(text=text), *more])).stop_reason


async def test_edits_are_shown_as_diffs_and_a_loaded_session_is_replayed(home, model):
    (file := home.workspace / "a.txt").write_text("one\ntwo\n")
    model.script(
        call("patch", path="a.txt", old_string="two", new_string="2"), call("write_file", path="b.txt", content="b")
    )
    model.script(call("todo", todos=[{"id": "1", "content": "Check"}]), "Done.", "Yes.")
    attached = schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=file.as_uri(), text="one"))
    answer = "Done.\n\n`Receipt: 2 files changed: a.txt, b.txt (added) · no test run seen`"
    async with connected(home, model, editor := Editor()) as agent:
        id = (await agent.new_session(cwd=str(home.workspace))).session_id
        assert await say(agent, id, "Edit", attached) == "end_turn" and editor.text == answer
    diffs = [part for update in editor.of("tool_call_update") for part in update.content or () if part.type == "diff"]
    assert [(diff.path, diff.old_text, diff.new_text) for diff in diffs] == [
        (str(file), "one\ntwo\n", "one\n2\n"),
        (str(file.with_name("b.txt")), None, "b"),
    ]
    assert editor.of("plan")[0].entries[0].content == "Check" and str(file) in model.requests[0].messages[0].context
    async with connected(home, model, editor := Editor()) as agent:
        assert [each.session_id for each in (await agent.list_sessions(cwd=str(home.workspace))).sessions] == [id]
        await agent.load_session(cwd=str(home.workspace), session_id=id)
        assert (len(editor.of("user_message_chunk")), len(editor.of("tool_call")), editor.text) == (1, 3, answer)
        await say(agent, id, "Sure?")
    assert model.requests[-1].messages[:7] == model.requests[-2].messages


@pytest.mark.parametrize(
    ("choice", "ran", "stop"), [("once", 1, "end_turn"), ("deny", 0, "end_turn"), ("", 0, "cancelled")]
)
async def test_the_editor_decides_on_a_guarded_call(home, model, choice, ran, stop):
    model.script(call("launch", what="rocket"), "Over.")
    async with connected(home, model, editor := Editor(choice), rockets=guarded(launched := [])) as agent:
        id = (await agent.new_session(cwd=str(home.workspace))).session_id
        assert await say(agent, id, "Go") == stop
    assert len(launched) == ran and "rocket" in editor.asked[0].content[0].content.text


async def test_cancel_failure_cut_off_and_commands(home, model):
    model.script(held := Held("One"), ProviderError("It is gone.", status=400), Reply("Once", finish="length"))
    async with connected(home, model, editor := Editor()) as agent:
        id = (await agent.new_session(cwd=str(home.workspace))).session_id
        prompting = asyncio.create_task(say(agent, id, "Count"))
        await held.reached.wait()
        await agent.cancel(session_id=id)
        assert await prompting == "cancelled"
        with pytest.raises(acp.RequestError, match="It is gone"):
            await say(agent, id, "Again")
        assert await say(agent, id, "Story") == "max_tokens" and "OneOnce" in editor.text
        assert await say(agent, id, "/title Roses") == "end_turn" and "Roses" in editor.text
        assert "title" in [each.name for each in editor.of("available_commands_update")[0].available_commands]
        with pytest.raises(acp.RequestError, match="no session"):
            await agent.load_session(cwd=str(home.workspace), session_id="none")


async def test_the_command_serves_with_the_editors_mcp_server(home, endpoint):
    endpoint.script(
        lambda body: call(next(n for t in body["tools"] if "add" in (n := t["function"]["name"])), a=2, b=3), "Five."
    )
    sums = schema.McpServerStdio(name="sums", command=sys.executable, args=["-c", MCP_SERVER], env=[])
    command = (sys.executable, "-m", "hermes", "acp")
    async with acp.spawn_agent_process(editor := Editor("once"), *command, env=home.environ) as (agent, _):
        assert (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_capabilities.load_session
        id = (await agent.new_session(cwd=str(home.workspace), mcp_servers=[sums])).session_id
        assert await say(agent, id, "2+3?") == "end_turn"
    assert editor.text == "Five." and "5" in str(endpoint.results)


async def test_plan_mode_is_a_session_mode_and_its_plan_is_markdown(home, model):
    model.script(*[call("propose_plan", plan="# Steps\n\n1. Dig")] * 3, "Dug.")
    editor = Editor("keep planning", "with_words", "Water too", "accept")
    async with connected(home, model, editor, has_forms=True) as agent:
        opened = await agent.new_session(cwd=str(home.workspace))
        assert [mode.id for mode in opened.modes.available_modes] == ["default", "plan"]
        await agent.set_session_mode(session_id=opened.session_id, mode_id="plan")
        assert await say(agent, opened.session_id, "Plant") == "end_turn"
    assert editor.asked[0].content[0].content.text.startswith("# Steps")
    assert "Water too" in model.requests[2].messages[-1].content
    assert [update.current_mode_id for update in editor.of("current_mode_update")] == ["plan", "default"]


@pytest.mark.parametrize("has_forms", [True, False])
async def test_a_refusal_takes_words_from_a_form_or_else_from_the_next_prompt(home, model, has_forms):
    model.script(call("launch", what="rocket"), "Tomorrow, then.")
    editor = Editor("with_words", "Not today")
    async with connected(home, model, editor, has_forms, rockets=guarded(launched := [])) as agent:
        id = (await agent.new_session(cwd=str(home.workspace))).session_id
        assert await say(agent, id, "Go") == "end_turn"
        if not has_forms:
            assert "What should I do instead?" in editor.text and len(model.requests) == 1
            await say(agent, id, "Not today")
    assert not launched and "Not today" in repr(model.requests[1].messages[-1])


async def test_a_silent_commands_failure_and_late_diagnostics_are_shown(home, model):
    def fail_late(request):
        request.session.local(late_lines).append("a.py:1:1: error: wrong")
        return call("terminal", command="exit 3")

    model.script(fail_late, "Done.")
    async with connected(home, model, editor := Editor()) as agent:
        await say(agent, (await agent.new_session(cwd=str(home.workspace))).session_id, "Go")
    assert "[exit code 3]" in editor.of("tool_call_update")[-1].content[0].content.text
    assert "a.py:1:1: error: wrong" in editor.of("agent_thought_chunk")[0].content.text


async def test_prompts_during_a_turn_and_what_is_typed_in_them(home, model):
    (home.workspace / "a.txt").write_text("one\ntwo\n")
    result = SlashResult("--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y", draft="again", copy="copied")
    giving = plugin(slash_commands=lambda: [SlashCommand("give", "Give.", lambda *_: result)])
    model.script(call("terminal", command="touch began; sleep 60"), "Heard.")
    async with connected(home, model, editor := Editor(), giving=giving) as agent:
        id = (await agent.new_session(cwd=str(home.workspace))).session_id
        for line in ("!echo sha''red", "!!echo private", "/give"):
            assert await say(agent, id, line) == "end_turn"
        turn = asyncio.create_task(say(agent, id, "Go"))
        await eventually((home.workspace / "began").exists)
        remark = asyncio.create_task(say(agent, id, "Mind @a.txt:2 and @gone.txt"))
        await eventually(lambda: "no file gone.txt" in editor.text)
        await say(agent, id, "/detach")
        assert await asyncio.gather(turn, remark) == ["end_turn", "end_turn"]
    messages = model.requests[1].messages
    assert "shared" in messages[0].context and "private" not in repr(messages) and ">\ntwo\n<" in messages[-1].context
    assert all(part in editor.text for part in ("```diff\n--- a", "```\nagain\n```", "```\ncopied\n```"))
