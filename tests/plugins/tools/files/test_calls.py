import asyncio
import json

from hermes.testing import call
from tests.helpers import plugin


async def test_calls_on_one_file_keep_their_order_while_others_run_beside_them(open_session, model, home):
    other_finished = asyncio.Event()

    async def wrap_call(call, proceed):
        if call.arguments.get("content") == "one":  # the first call cannot end before the last has
            await asyncio.wait_for(other_finished.wait(), 10)
        result = await proceed(call)
        if call.arguments.get("path") == "other":
            other_finished.set()
        return result

    (home.workspace / "link").symlink_to("d/f")
    steps = [
        call("write_file", path="d/f", content="one"),
        call("patch", path="link", old_string="one", new_string="two"),
        call("patch", patch="*** Move File: ./d/f -> d/g"),
        call("read_file", path="d/g"),
        call("search_files", pattern="two", path="d"),
        call("write_file", path="other", content=""),
    ]
    model.script(steps, "done")
    await (await open_session({"gate": plugin(wrap_call=wrap_call)})).send("go")
    assert not [result for result in model.results if "error" in result]
    assert model.results[3]["content"] == "1|two"
    assert model.results[4]["matches"] == [{"path": "d/g", "line": 1, "content": "two"}]


async def test_paths_follow_the_terminals_directory(session, model, put):
    path = put("sub/f", "a")
    model.script([call("terminal", command="cd sub"), call("patch", path="f", old_string="a", new_string="b")], "done")
    await session.send("go")
    assert path.read_text() == "b"


async def test_the_specs_stay_small(session):
    specs = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in session.tools.values()
        if tool.toolset == "file"
    ]
    assert len(specs) == 4 and len(json.dumps(specs, separators=(",", ":"))) <= 2000
