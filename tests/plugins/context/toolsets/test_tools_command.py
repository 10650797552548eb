import json

from hermes import tool
from tests.helpers import invoke, plugin


@tool
def forecast() -> str:
    """Tell the weather."""
    return "rain"


def on(home, platform, **plugins):
    rows = json.loads(invoke(home, "tools", "--platform", platform, "list", "--json", **plugins).stdout)
    return {name for row in rows for name in row["tools"] if name not in row["off"]}


def test_tools_are_switched_for_one_platform(home, model):
    weather = {"weather": plugin(forecast)}
    invoke(home, "tools", "disable", "File,weather", **weather)
    invoke(home, "tools", "enable", "read_file")
    assert on(home, "telegram", **weather) - on(home, "cli", **weather) == {
        "write_file",
        "patch",
        "search_files",
        "forecast",
    }
    model.script("ok")
    home.send("hi", scripted=model, **weather)
    assert {spec.name for spec in model.requests[0].tools} & {"read_file", "patch", "forecast"} == {"read_file"}


def test_enabling_extends_a_list_and_names_what_bars_it(home):
    home.configure(platform_toolsets={"cron": ["todo"]}, agent={"disabled_toolsets": ["clarify"]})
    invoke(home, "tools", "enable", "terminal", "--platform", "cron")
    assert on(home, "cron") == {"todo", "terminal", "process"}
    assert "agent.disabled_toolsets" in str(invoke(home, "tools", "enable", "clarify").exception)
    assert "Did you mean terminal?" in str(invoke(home, "tools", "disable", "termnal").exception)
