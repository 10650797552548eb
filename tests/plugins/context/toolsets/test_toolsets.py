import json

import pytest

from hermes import Tool, Verdict
from hermes.testing import call
from hermes_builtins.ranking.api import rank
from tests.helpers import invoke, plugin

FILE = {"read_file", "write_file", "patch", "search_files"}


def offered(session):
    return {spec.name: spec for spec in session.history.setup.tools}


async def test_the_rest_are_listed_found_and_called_either_way(open_session, model):
    judged = []
    todos = [{"id": "1", "content": "dig"}]
    model.script(
        [call("tool_search", query="keep a list of tasks"), call("tool_search", query="clarify, process")],
        call("tool_call", name="todo", arguments={"todos": todos}),
        call("todo", todos=[{"id": "1", "status": "completed"}], merge=True),
        "Done.",
    )
    session = await open_session({"p": plugin(judge_call=lambda call: judged.append(call.name) or Verdict("allow"))})
    await session.send("go")
    assert "todo" not in offered(session) and "todo" in offered(session)["tool_search"].description
    assert model.results[0]["tools"][0]["name"] == "todo"
    assert {found["name"] for found in model.results[1]["tools"]} == {"clarify", "process"}
    assert model.results[3]["todos"] == [{"id": "1", "content": "dig", "status": "completed"}]
    assert judged[2:] == ["todo", "todo"]
    resumed = await open_session(resume=session.id)
    assert json.loads((await resumed.call_tool("todo", {})).content)["summary"]["completed"] == 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["file"], FILE), (["File_Tools", "todo"], FILE | {"todo"}), (["terminal"], {"terminal", "process"}), ([], set())],
)
async def test_named_toolsets_are_offered_in_full_and_nothing_else(open_session, names, expected):
    assert offered(await open_session(options={"toolsets": names})).keys() == expected


@pytest.mark.parametrize(
    "config", [{"platform_toolsets": {"cli": ["file", "spotify"]}}, {"agent": {"disabled_toolsets": ["terminal"]}}]
)
async def test_a_tool_that_is_off_cannot_be_reached_in_any_way(open_session, model, home, config):
    home.configure(**config)
    touch = {"command": "touch made"}
    model.script([call("terminal", **touch), call("tool_call", name="terminal", arguments=touch)], "Done.")
    session = await open_session()
    await session.send("go")
    assert all("no tool 'terminal'" in result["error"] for result in model.results)
    assert offered(session).keys() >= FILE and not (home.workspace / "made").exists()


async def test_installed_tools_are_offered_within_a_budget(open_session):
    many = [Tool(f"tool_{number}", "x" * 400, {"type": "object"}, print) for number in range(500)]
    session = await open_session({"p": plugin(*many)})
    assert "tool_0" in offered(session) and "tool_499" in session.tools
    assert len(repr(session.history.setup.tools)) < 25_000


async def test_a_small_window_gets_short_tools(open_session, model):
    model.window = 8192
    specs = offered(await open_session())
    assert specs.keys() == {"terminal", "read_file", "write_file", "patch", "tool_search", "tool_call"}
    assert list(specs["patch"].parameters["properties"]) == ["path", "old_string", "new_string"]


def test_ranking_takes_any_text():
    documents = ["water the plants", "plant list, plants and planting", "我们去桂林旅游", "修改youer服务端"]
    assert rank('what\'s "planted" OR (', documents, 5) == [1, 0]
    assert (rank("桂林", documents, 5), rank("youer", documents, 5), rank("?!", documents, 5)) == ([2], [3], [])


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"platform_toolsets": {"cli": ["nope"]}}, "no toolset 'nope'"),
        ({"platform_toolsets": {"cli": ["file", "termnal"]}}, "Did you mean terminal?"),
        ({"platform_disabled_toolsets": {"cli": ["termnal"]}}, "Did you mean terminal?"),
        ({"agent": {"disabled_toolsets": ["termnal"]}}, "Did you mean terminal?"),
        ({"platform_toolsets": {"cli": ["file", "spotify", "a-plugin-that-is-away"]}}, ""),
    ],
)
def test_a_misspelt_toolset_in_the_config_is_named(home, model, settings, told):
    home.configure(**settings)
    model.script("Hello.")
    said = invoke(home, "-z", "hi", scripted=model).stderr + " ".join(home.notices)
    assert told in said and said.count("no toolset") == bool(told)
