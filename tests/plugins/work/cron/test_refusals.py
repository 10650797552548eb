"""A job that could not run is refused when it is made or changed, however that is done."""

import json

import pytest

from hermes import ProviderError
from hermes.testing import ScriptedModel, call
from tests.helpers import invoke, lay_out, plugin
from tests.plugins.work.cron.files import ago, put, stored

# The command's option, the tool's and the API's field, its value, and the words of the refusal.
FAULTS = [
    ("--toolsets", "enabled_toolsets", ["webb"], "no toolset 'webb'"),
    ("--skill", "skills", ["code-reviw"], "Did you mean code-review?"),
    ("--provider", "provider", "custmo", "provider 'custmo'"),
    ("--provider", "provider", "anthropic", "ANTHROPIC_API_KEY"),
    ("--script", "script", "absent.sh", "is not a file"),
    ("--workdir", "workdir", "absent", "is not a folder"),
    ("--deliver", "deliver", "telegramm", "Did you mean telegram?"),
    ("--deliver", "deliver", "pager", "no platform 'pager'"),
    ("--deliver", "deliver", "local,Slack:C1", "hermes gateway setup slack"),
    ("--deliver", "deliver", "all", "No platform has a home channel"),
]


@pytest.mark.parametrize(("option", "field", "value", "words"), FAULTS)
def test_the_command_refuses(home, endpoint, option, field, value, words):
    put(home, {})
    before, text = stored(home), value[0] if isinstance(value, list) else value
    for command in (["create", "every 1h", "Report."], ["edit", "j0"]):
        assert words in str(invoke(home, "cron", *command, option, text).exception)
    assert stored(home) == before
    put(home, {"enabled": False, field: value})
    assert words in str(invoke(home, "cron", "resume", "j0").exception)
    assert invoke(home, "cron", "edit", "j0", "--name", "still mine to mend").exit_code == 0


async def test_the_tool_refuses(home, model, open_session):
    put(home, {})
    before, session = stored(home), await open_session()
    for _, field, value, words in FAULTS:
        fields = {"model": {"provider": value}} if field == "provider" else {field: value}
        create = call("cronjob", action="create", schedule="1h", prompt="Report.", **fields)
        model.script([create, call("cronjob", action="update", job_id="j0", **fields)], "No.")
        await session.send("Schedule it.")
        assert [words in result["error"] for result in model.results[-2:]] == [True, True]
    assert stored(home) == before


class Listing(ScriptedModel):
    async def models(self):
        return ["large", "small"]


def test_a_model_is_refused_only_if_its_provider_refuses_it(home):
    model = Listing(ProviderError("No such model.", status=404), "Hello.", ProviderError("Busy.", status=503))

    def create(name):
        return invoke(home, "cron", "create", "every 1h", "Report.", "-m", name, scripted=model)

    assert "Did you mean small?" in str(create("smal").exception)
    assert [create(name).exit_code for name in ("an-alias", "while-it-is-down", "large")] == [0, 0, 0]
    assert len(model.requests) == 3 and len(stored(home)["jobs"]) == 3


def test_another_plugins_target_and_a_projects_skill_are_accepted(home, endpoint):
    lay_out(home.workspace, {".agents/skills/tides/SKILL.md": "---\ndescription: Tides.\n---\nUse metres."})
    pager = plugin(deliver_result=lambda target: target == "pager" or None)
    create = ["cron", "create", "every 1h", "Report.", "--skill", "tides", "--workdir", home.workspace, "--deliver"]
    assert invoke(home, *create, "pager", pager=pager).exit_code == 0
    assert "Did you mean telegram?" in str(invoke(home, *create, "telgram", pager=pager).exception)
    assert "no skill 'tides'" in str(invoke(home, "cron", "edit", "Report.", "--workdir", "").exception)


def test_a_result_that_went_nowhere_is_not_called_ok(home, endpoint):
    put(home, {"deliver": "telegramm"})
    endpoint.script("All green.")
    run = invoke(home, "cron", "run", "j0")
    assert run.exit_code == 1 and "All green." in run.stdout and "j0: undelivered." in run.stderr
    invoke(home, "cron", "remove", "j0")
    assert "j0: undelivered." in invoke(home, "cron", "history", "j0").stdout


def test_a_stored_job_with_a_misleading_step_runs_and_is_pointed_out(home, endpoint):
    put(home, {"schedule": {"kind": "cron", "expr": "*/120 * * * *"}, "next_run_at": ago(seconds=5)})
    endpoint.script("Fine.")
    assert "j0: ok" in invoke(home, "cron", "tick").stdout
    assert "`every 2h`" in invoke(home, "cron", "list").stderr


@pytest.mark.parametrize(
    ("names", "has"), [(["read_file", "send_message", "mcp_gone_tool"], {"read_file"}), ([], set())]
)
def test_a_stored_list_of_a_chats_tools_runs_with_those_that_a_job_can_have(home, endpoint, names, has):
    put(home, {"enabled_toolsets": [*names, "read_history", "tool_call", "tool_search"]})
    endpoint.script("Stretch.")
    assert invoke(home, "cron", "run", "j0").stdout == "Stretch.\n"
    assert {tool["function"]["name"] for tool in endpoint.requests[0].get("tools", ())} == has


async def test_changing_a_job_from_a_chat_gives_it_no_more_tools(home, model, open_session):
    put(home, {"user": "desk:ann", "enabled_toolsets": ["file"]}, {"user": "desk:ann", "enabled_toolsets": ["coding"]})
    model.script([call("cronjob", action="update", job_id=id, schedule="every 2h") for id in ("j0", "j1")], "Moved.")
    session = await open_session(user="desk:ann", options={"toolsets": ["file", "memory", "cronjob"]})
    await session.send("Less often.")
    narrow, wide = (job["enabled_toolsets"] for job in stored(home)["jobs"])
    assert narrow == ["file"] and "read_file" in wide and not {"memory", "terminal", "coding"} & {*wide}, json.dumps(
        wide
    )
