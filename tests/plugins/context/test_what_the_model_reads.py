"""What helps a model to its goal: plain results, short schemas, repaired slips, errors with their fix, one reminder."""

import json

import pytest

from hermes import Compacted, Delta, Session, UserMessage, tool
from hermes.testing import call
from hermes_builtins.frontends.acp.updates import Updates
from hermes_builtins.frontends.terminal_chat.live.link import Replied
from hermes_builtins.frontends.terminal_chat.live.transcript import Transcript
from hermes_builtins.tools.files.overview import HOW_TO_WORK
from tests.helpers import lay_out, plugin

SOURCE = 'print("a\\tb")\n\tpass\n'


@pytest.fixture
def sent(home, endpoint):
    """Run calls over the real wire, and return their results as the endpoint got them."""

    async def sent(*calls, **plugins):
        endpoint.script(*calls, "Done.")
        async with home.profile(**plugins) as profile, await Session.open(profile, workspace=home.workspace) as session:
            await session.send("Go.")
            sent.logged = [message.content for message in session.history.messages if hasattr(message, "content")]
        return [message["content"] for message in endpoint.requests[-1]["messages"] if message["role"] == "tool"]

    return sent


async def test_source_and_output_arrive_unescaped_and_the_log_keeps_its_json(home, endpoint, sent):
    lay_out(home.workspace, {"a.py": SOURCE, "empty": ""})
    results = await sent(
        call("read_file", path="a.py"),
        call("terminal", command="cat a.py; exit 3"),
        call("terminal", command="true"),
        call("read_file", path="empty"),
        call("search_files", pattern="print"),
        call("patch", path="a.py", old_string="\tpass", new_string="pass"),
        call("write_file", path="b.json", content="{"),
    )
    assert results[:6] == [
        '1|print("a\\tb")\n2|\tpass\n[The file has 2 lines.]',
        f"Output:\n{SOURCE}[The command ended with exit code 3.]",
        "[The command succeeded, and printed nothing.]",
        "[The file is empty.]",
        'a.py:1: print("a\\tb")\n[1 found.]',
        'Saved, with these changes:\n@@ -1,2 +1,2 @@\n print("a\\tb")\n-\tpass\n+pass',
    ]
    assert results[6].startswith("Saved.\nWritten, but it does not parse")
    assert json.loads(sent.logged[1]) == {"output": SOURCE.rstrip(), "exit_code": 3, "error": None}
    for before, after in zip(endpoint.requests, endpoint.requests[1:], strict=False):
        assert after["messages"][: len(before["messages"])] == before["messages"]


async def test_a_field_that_another_plugin_adds_reaches_the_model(home, sent):
    lay_out(home.workspace, {"sub/a.txt": "text\n", "sub/AGENTS.md": "Use tabs."})
    [result] = await sent(call("read_file", path="sub/a.txt"))
    assert result.startswith("1|text\n[The file has 1 line.]\n[folder_instructions] ") and "Use tabs." in result


async def test_any_tool_can_render_and_a_faulty_render_costs_nothing(sent):
    @tool(render=lambda result: f"{result['degrees']} degrees")
    def weather(known: bool):
        """Tell the weather."""
        return {"degrees": 21} if known else {"clouds": 1}

    results = await sent(call("weather", known=True), call("weather", known=False), sky=plugin(weather))
    assert results == ["21 degrees", '{"clouds": 1}']


async def test_rare_parameters_are_found_by_search_and_still_work(home, model, open_session):
    (home.workspace / "sub").mkdir()
    model.script([call("tool_search", query="terminal"), call("terminal", command="pwd", workdir="sub")], "Done.")
    await (await open_session()).send("Go.")
    [offered] = [spec for spec in model.requests[0].tools if spec.name == "terminal"]
    assert "workdir" not in offered.parameters["properties"]
    assert "workdir" in model.results[0]["tools"][0]["parameters"]["properties"]
    assert model.results[1]["output"].endswith("/sub")


@pytest.mark.parametrize(
    "slip",
    [
        call("edit", file_path="a.txt", oldText="old", newText="new"),
        call("patch", path="a.txt", old_string="old", new_string="new", mode="patch"),
        call("bash", cmd="echo new > a.txt"),
        call("terminal", command="echo new > a.txt", append=False),
    ],
)
async def test_a_slip_is_repaired_before_the_guards_see_the_call(home, model, open_session, slip):
    lay_out(home.workspace, {"a.txt": "old\n"})
    judged = []
    model.script(slip, "Done.")
    guard = plugin(judge_call=lambda call: judged.append((call.name, *call.arguments)))
    await (await open_session({"guard": guard})).send("Go.")
    assert (home.workspace / "a.txt").read_text() == "new\n"
    assert judged[0][:2] in (("patch", "path"), ("terminal", "command"))


async def test_two_names_for_one_parameter_are_no_slip(home, model, open_session):
    model.script(call("write_file", path="a", file_path="b", content="x"), "Done.")
    await (await open_session()).send("Go.")
    assert "file_path" in model.results[0]["error"] and not list(home.workspace.iterdir())


async def test_a_search_of_the_wrong_kind_finds_it_for_the_model_but_not_for_a_script(home, model, open_session):
    lay_out(home.workspace, {"notes/plans.py": "the plumber\n"})
    patterns = [{"pattern": "*.py"}, {"pattern": "pl.*\\.py$"}, {"pattern": "plumber", "target": "files"}]
    model.script([call("search_files", **each) for each in patterns], "Done.")
    session = await open_session()
    await session.send("Go.")
    assert [result["total_count"] for result in model.results] == [1, 1, 1]
    assert "in their names" in model.results[1]["note"] and "in their content" in model.results[2]["note"]
    assert json.loads((await session.call_tool("search_files", {"pattern": "plans"})).content)["total_count"] == 0


async def test_a_missing_file_names_the_one_that_was_meant_unless_it_is_hidden(home, model, open_session):
    lay_out(home.workspace, {"docs/deep/[a].txt": "x", "vault/[a].txt": "x"})
    home.configure(sandbox={"hidden": [str(home.workspace / "vault")]})
    model.script(
        [call("read_file", path="[a].txt"), call("patch", path="x/[a].txt", old_string="x", new_string="y")], "No."
    )
    await (await open_session()).send("Go.")
    assert model.results == [
        {"error": "File not found: [a].txt. Did you mean docs/deep/[a].txt?"},
        {"error": "File not found: x/[a].txt. Did you mean docs/deep/[a].txt?"},
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"new"),
        (b"", b"new\n"),
        (b"old", b"old\nnew\n"),
        (b"\xef\xbb\xbfold\r\n", b"\xef\xbb\xbfold\r\nnew\r\n"),
        (b"\0binary", b"\0binary"),
    ],
)
async def test_appending_adds_whole_lines_and_loses_nothing(home, model, open_session, before, after):
    path = home.workspace / "list.txt"
    if before is not None:
        path.write_bytes(before)
    model.script(call("write_file", path="list.txt", content="new", append=True), "Done.")
    await (await open_session()).send("Go.")
    assert path.read_bytes() == after


async def test_appending_does_not_count_as_having_read_the_file(home, model, open_session):
    lay_out(home.workspace, {"list.txt": "old\n"})
    model.script(*(call("write_file", path="list.txt", content="new", append=each) for each in (True, False)), "Done.")
    await (await open_session()).send("Go.")
    assert (home.workspace / "list.txt").read_text() == "old\nnew\n"


async def test_a_background_command_that_ends_at_once_gives_its_output_and_no_notice(model, open_session):
    model.script(call("terminal", command="echo oops; exit 2", background=True, notify_on_complete=True), "Done.")
    await (await open_session()).send("Go.")
    assert model.results == [{"output": "oops", "exit_code": 2, "error": None}]
    assert len(model.requests[-1].messages) == 3


async def test_the_first_message_shows_the_folder_and_its_branch(home, model, open_session):
    files = ["a b.txt", "src/app/main.py", "node_modules/x/y.js", ".env", "vault/key.txt", "line\nbreak"]
    lay_out(home.workspace, dict.fromkeys(files, "") | {".git/HEAD": "ref: refs/heads/topic\n"})
    lay_out(home.workspace, {f"many/{number}.txt": "" for number in range(50)})
    home.configure(sandbox={"hidden": [str(home.workspace / "vault")]})
    model.script("One.", "Two.")
    session = await open_session()
    await session.send("First.")
    await session.send("Second.")
    assert [message.context for message in model.requests[-1].messages[::2]] == [
        '(Files in the current folder: "a b.txt", many/, node_modules/, src/app/main.py. '
        "It is a git repository, on the branch topic.)\n" + HOW_TO_WORK,
        "",
    ]


async def test_a_crowded_folder_is_cut_short_and_a_home_is_not_shown(home, model, open_session):
    lay_out(home.workspace, {f"{'long' * 10}{number}.txt": "" for number in range(60)} | {"src/a": ""})
    model.script("One.", "Two.")
    await (await open_session()).send("Go.")
    context = model.requests[0].messages[0].context
    assert context.startswith("(Files in the current folder: src/, ") and "and more.)" in context
    assert len(context) < 900
    lay_out(home.path.parent, {"diagnosis.pdf": ""})
    await (await open_session(workspace=type(home.path)(home.environ["HOME"]))).send("Go.")
    assert model.requests[1].messages[0].context == ""


FAILING = call("read_file", path="gone.txt")


@pytest.mark.parametrize(
    ("steps", "reminder"),
    [
        ([FAILING, "You should use `search_files` to find it."], "Your last call failed"),
        ([call("terminal", command="exit 1"), "Fehlgeschlagen:\n```\nmake\n```"], "Your last call failed"),
        (['Running it:\n```json\n{"name": "terminal", "arguments": {}}\n```'], "a tool call as text"),
        ([call("terminal", command="grep a ."), "The error message suggests that there are none."], "last call failed"),
        ([FAILING, "There is no such file."], None),
        ([FAILING, call("terminal", command="true"), "You can try it now."], None),
        ([call("terminal", command="sudo rm -rf /"), "You can run it yourself."], None),
        ([call("terminal", command="mkdir old"), "The folder is there. Now I will move the logs."], "made no call"),
        ([call("terminal", command="true"), "It runs. Let me know if I should look further."], None),
        ([call("terminal", command="true"), "It is set. I'll check it every morning."], None),
        ([call("memory", action="add", target="user", content="Terse."), "I will write briefly."], None),
        (["You can list them so:\n```\nls\n```"], None),
        (['It takes {"name": "weather", "arguments": {}}.'], None),
    ],
)
async def test_a_model_that_stops_short_is_reminded_once(model, open_session, steps, reminder):
    model.script(*steps, steps[-1])
    ending = await (await open_session()).send("Go.")
    assert (ending.status, ending.answer) == ("completed", steps[-1])
    reminders = [each.text for each in model.requests[-1].messages[1:] if isinstance(each, UserMessage)]
    assert [reminder in text for text in reminders] == ([True] if reminder else [])


async def test_no_reminder_costs_the_answer_at_the_limit_of_steps(model, open_session):
    model.script(FAILING, "Please check the path.")
    assert (await (await open_session(options={"max_turns": 3})).send("Go.")).answer == "Please check the path."


@pytest.mark.parametrize(
    ("asked", "steps", "is_reminded"),
    [
        ("Delete old.txt.", ["I've deleted it."], True),
        ("It crashes. Please fix a.py", [call("read_file", path="a.py"), "Use this:\n```\nx = 2\n```"], True),
        ("Fix a.py", [call("write_file", path="b.py", content=""), "I've fixed it."], False),
        ("Fix a.py", [call("terminal", command="cat a.py"), "I've fixed it."], True),
        ("Fix a.py", [call("terminal", command="echo x = 2 > a.py"), "I've fixed it."], False),
        ("Rename a.py", [call("patch", path="a.py", old_string="a.py", new_string="b.py"), "Sorry."], True),
        ("Fix a.py", ["I can. Should x be 2?"], False),
        ("How do I fix a.py?", ["You can write:\n```\nx = 2\n```"], False),
        ("Do not edit, delete or move anything. What is a.py?", ["Here is its gist."], False),
        ("Create a plan for a.py", ["Here is one."], False),
        ('Explain {"name": "terminal", "arguments": {}}', ['`{"name": "terminal", "arguments": {}}` runs it.'], False),
        ("Add 2 and 3.", ["Here is the sum: 5."], False),
    ],
)
async def test_a_change_that_was_only_described_is_asked_for_and_the_answer_may_stand(
    home, model, open_session, asked, steps, is_reminded
):
    lay_out(home.workspace, {"a.py": "x = 1\n"})
    model.script(*steps, "No call is needed. **STANDS**")
    session, events = await open_session(), []
    session.listen(events.append)
    assert (await session.send(asked)).answer == steps[-1]
    assert "".join(each.text for each in events if isinstance(each, Delta) and each.kind == "text") == steps[-1]
    assert len(model.requests) == len(steps) + is_reminded


async def test_a_program_that_is_called_as_a_tool_is_sent_to_the_terminal(model, open_session):
    model.script([call("tool_call", name="git", arguments={"command": "log"}), call("read_fil", path="a")], "No.")
    await (await open_session()).send("Go.")
    assert "call terminal" in model.results[0]["error"] and "Did you mean" in model.results[1]["error"]


async def test_a_read_that_compaction_took_away_no_longer_allows_a_rewrite(home, model, open_session):
    lay_out(home.workspace, {"a.txt": "precious\n"})
    model.script(call("read_file", path="a.txt"), "Read.")
    session = await open_session()
    await session.send("Look.")
    await session.append(Compacted(shortened={session.history.seqs[2]: "[Left out.]"}))
    model.script(call("write_file", path="a.txt", content="guessed"), "No.")
    await session.send("Go on.")
    assert (home.workspace / "a.txt").read_text() == "precious\n"
    model.script(call("read_file", path="a.txt"), call("write_file", path="a.txt", content="known"), "Done.")
    await session.send("Again.")
    assert (home.workspace / "a.txt").read_text().strip() == "known"


async def test_an_answer_that_stands_is_shown_once_but_again_in_a_later_turn(model, open_session):
    answer = "Please check the path."
    model.script(FAILING, answer, "STANDS", answer)
    session = await open_session()
    await session.send("Go.")
    await session.send("Again.")
    transcript, updates = Transcript(session.profile), Updates()
    in_terminal = [shown for record in session.history.records for shown in transcript.read(record)]
    assert in_terminal.count(Replied(answer)) == 2
    in_editor = [update for record in session.history.records for update in updates.of(record.entry)]
    assert sum(answer in repr(update) for update in in_editor) == 2


async def test_a_session_that_is_resumed_in_another_folder_works_there_and_says_so_once(
    home, model, open_session, tmp_path
):
    lay_out(home.workspace, {"sub/old.txt": ""})
    other = tmp_path.resolve() / "other"
    lay_out(other, {"new.txt": ""})
    model.script(call("terminal", command="cd sub"), "One.", call("terminal", command="pwd"), "Two.", "Three.")
    first = await open_session()
    await first.send("First.")
    async with await Session.resume(first.profile, first.id, workspace=other) as session:
        await session.send("Second.")
        await session.send("Third.")
    _, second, third = (each.context for each in model.requests[-1].messages if isinstance(each, UserMessage))
    assert f"to {other}" in second and "new.txt" in second
    assert third == ""
    assert model.results[-1]["output"] == str(other)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ('a = "é"\nb\n', call("write_file", path="f", content='1|a = "é"\n2|c\n'), None),
        ("a\nb\n", call("write_file", path="f", content="2|b", append=True), None),
        ("a\nb\n", call("patch", path="f", old_string="a\nb", new_string="1|a\n2|c"), None),
        ("a\nb\n", call("patch", patch="*** Update File: f\n-a\n-b\n+1|a\n+2|c"), None),
        ("a\nb\n", call("patch", patch="*** Update File: f\n a\n+2|b"), None),
        ("a\nb\n", call("patch", patch="*** Delete File: f\n*** Add File: f\n+1|a\n+2|c"), None),
        ("1|ann\n", call("patch", patch="*** Update File: f\n 1|ann\n+2|bob"), "1|ann\n2|bob\n"),
        ("1|ann\n", call("write_file", path="f", content="1|ann\n2|bob\n"), "1|ann\n2|bob\n"),
        ("a\n", call("write_file", path="f", content="1|x\n"), "1|x\n"),
    ],
)
async def test_line_numbers_are_not_copied_into_a_file_but_a_table_is_written(
    home, model, open_session, before, edit, after
):
    lay_out(home.workspace, {"f": before})
    model.script(call("read_file", path="f"), edit, "Done.")
    await (await open_session()).send("Go.")
    assert (home.workspace / "f").read_text() == (after or before)
    assert ("line numbers" in model.results[-1].get("error", "")) == (after is None)
