"""Each stored format is read as a release wrote it, and is refused once its version is one that nobody knows yet."""

import asyncio
import inspect
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from hermes import HermesError, Session
from hermes.files import take_lock
from hermes.questions import open_questions
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import InboundMessage, Refusal, StoredFile
from hermes_builtins.gateway import control, task
from hermes_builtins.slash.api import run_slash
from hermes_providers.api import login_token
from tests.formats import lesser
from tests.formats.serving import served
from tests.helpers import eventually, invoke, plugin
from tests.plugins.chats.desk import Desk, serving

SAMPLES = sorted((Path(__file__).parent / "formats/samples").iterdir())
READERS = []


def reads(*places, sample="lesser"):
    """Each place is a file's pattern, `state:NAMESPACE/PREFIX` or `note:PLUGIN/TOPIC`."""

    def register(reader):
        READERS.append((reader, sample, places))
        return reader

    return register


def output(home, *arguments, **plugins):
    result = invoke(home, *arguments, **plugins)
    if isinstance(result.exception, HermesError):
        raise result.exception
    return result.output


def shows(command, words, *places, sample="lesser"):
    def reader(home, model):
        assert words in output(home, *command.split())

    reader.__name__ = command
    reads(*places, sample=sample)(reader)


shows("approvals grants", "rm -rf ../weeds", "state:approvals/", sample="home")
shows("hooks list --json", '"approved": true', "shell-hooks-allowlist.json", sample="home")
shows("skills tap list", "pruning", "skills/.hub/taps.json", sample="home")
shows("skills remove pruning -y", "pruning", "skills/.hub/lock.json", sample="home")
shows("cron history", "parked: parked", "state:cron/run/")
shows("cron list", "reminder", "cron/jobs.json")
shows("kanban list --archived", "Old idea", "state:kanban/open/", "state:kanban/closed/", "state:kanban/imported/")
shows("profile info gardener", "1.3.0", "profiles/gardener/.distribution/journal.json")
shows("skills remove pruning -y", "pruning", "skills/.hub/pending.json")
shows("skills unlock tides", "tides", "skills/.hub/ownership.json")
shows("sessions list", "Prune the medlar.", "state:switching/session/")
shows("sessions export - --session-id brought", '"billing_mode": "metered"', "note:sessions/imported")


@reads("plugins/lock.json", sample="home")
def installed_plugins(home, model):
    from hermes_builtins.admin.installer.lock import read_lock

    assert "greeter" in read_lock(home.path)["plugins"]


@reads("learning/*.json", sample="home")
def a_change_to_memory(home, model):
    [path] = home.path.glob("learning/*.json")
    assert "Grows quinces." in output(home, "learning", "show", path.stem)


@reads("logins/nous.json", sample="home")
async def a_login(home, model):
    async with home.profile() as profile:
        assert await login_token(profile, "nous")("") == "sample-token"


@reads("keyring.json")
def a_key_in_the_keyring(home, model):
    del home.environ["ORCHARD_API_KEY"]
    service = json.loads((home.path / "keyring.json").read_text())["service"]
    with lesser.keyring_of({(service, "ORCHARD_API_KEY"): "sample-key"}):
        assert home.profile().secrets.get("ORCHARD_API_KEY") == "sample-key"


@reads("mcp-tokens/*.json")
async def mcp_tokens(home, model):
    pytest.importorskip("mcp", reason="needs the extra `mcp`")
    tokens = await lesser.mcp_tokens(home.profile()).get_tokens()
    assert (tokens.access_token, tokens.refresh_token) == ("sample-access", "sample-refresh")


@reads("sandboxes/*/*/sandbox.json")
def sandbox_ids(home, model):
    assert lesser.sandbox_record(home).read() == {"sandbox": "sb-sample", "snapshot": "im-sample"}


@reads("mirror/agreed.json")
def what_a_sandbox_held(home, model):
    (home.path / "mirror/near/plan.txt").unlink()
    lesser.sync_sandbox(home)
    assert [path.name for path in home.path.glob("mirror/far/*")] == ["notes.txt"]  # with no list, it would come back


@reads("gateway.status")
def the_gateways_status(home, model):
    with (home.path / control.LOCK).open("ab") as lock:
        take_lock(lock, wait=True)
        assert "The gateway is running" in output(home, "gateway", "status")


@reads("gateway-task/*.json")
def a_scheduled_tasks_plan(home, model):
    task.supervise(*home.path.glob("gateway-task/*.json"))
    assert Path("task.log").read_text() == "pears\n"


@reads("state:a2a/")
async def an_a2a_task(home, model):
    types = pytest.importorskip("a2a.types", reason="needs the extra `a2a`")
    from hermes_builtins.server.a2a.tasks import Tasks

    async with home.profile() as profile:
        found = await Tasks(profile).get("harvest", None)
    assert (found.context_id, found.status.state) == ("orchard", types.TaskState.TASK_STATE_COMPLETED)


@reads("state:cluster/settings/", "state:cluster/work/", "state:cluster/orders/")
async def a_clusters_records(home, model):
    from hermes_builtins.cluster import frontend, turns

    async with home.profile(scripted=model) as profile, await resumed(home, profile, "notes") as session:
        remote = frontend._Remote(session)
        assert [work.label for work in await remote.background_work()] == ["Count the pears"]
        await remote._order("t1")
        orders = await session.store.get_state("cluster", "orders/notes")
        assert orders.value["orders"] == [["t1", "And the quinces."], ["t1", None]]
    async with home.profile(scripted=model) as profile, await resumed(home, profile, "notes") as session:
        await turns._until_idle(session)
        assert session.attended and session.options["yolo"]


def resumed(home, profile, id):
    return Session.resume(profile, id, workspace=home.workspace)


@reads(
    "note:todo/list",
    "note:goals/goal",
    "note:skills/preloaded",
    "note:skills/variables",
    "note:terminal/exports",
    "note:terminal/directory",
)
async def a_sessions_notes(home, model):
    async def run(name, **arguments):
        result = await session.call_tool(name, arguments)
        if result.status != "ok":
            raise HermesError(result.content)
        return result.content

    home.environ["TIDE_STATION"] = "Dover"
    async with home.profile(scripted=model) as profile, await resumed(home, profile, "notes") as session:
        assert "Fill the cellar" in (await run_slash(session, "/goal")).text
        assert "Sharpen them" in await run("todo")
        assert "Dover" in await run("terminal", command="echo $TIDE_STATION")
        assert "were lost" in (await session.call_tool("terminal", {"command": "echo $CROP"})).content
        model.script("Fine.")
        if (ending := await session.send("Go on.")).status != "completed":
            raise HermesError(ending.reason)
        assert "Use metres." not in model.requests[-1].messages[-1].context


@reads("state:delegation/")
async def a_subagent_that_was_at_work(home, model):
    model.script("Nine.", "There are nine.")
    async with home.profile(scripted=model) as profile, await resumed(home, profile, "errand") as session:
        from hermes_builtins.work.subagents.children import Children

        await session.local(Children).recover()
        await eventually(lambda: model.requests)
    assert "Count the pears." in model.requests[0].messages[0].text


@reads("note:sdk/handoff")
async def a_handoff(home, model):
    from hermes_sdk import Agent, Runtime

    model.script("More picked.")
    async with Runtime(home.path, plugins={"scripted": model}) as runtime:
        first = Agent(handoffs=[Agent(name="picker")], workspace=home.workspace)
        assert (await first.run("More.", session="handed", runtime=runtime)).agent == "picker"


@reads("state:learning/", "state:usage/day/")
async def counts(home, model):
    from hermes_builtins.learning.review import _count_today
    from hermes_builtins.usage.limits import _past_day_cost

    async with home.profile(scripted=model) as profile, await resumed(home, profile, "notes") as session:
        assert await _count_today(session, 2) and await _past_day_cost(profile, date(2026, 1, 1)) == 0


@reads("state:server/empty/", "state:server/transcript/")
async def the_servers_records(home, model):
    said = [("user", "The weather?"), ("assistant", "Sunny."), ("user", "And then?")]
    model.script("Rain.")
    async with home.profile(scripted=model) as profile, served(profile) as client:
        messages = [{"role": role, "content": text} for role, text in said]
        answers = [
            await client.get("/api/sessions/empty"),
            await client.post("/v1/chat/completions", json={"messages": messages}),
        ]
        for answer in (answer for answer in answers if answer.is_error):
            raise HermesError(answer.text)
        assert "Not begun" in answers[0].text
        assert len(await (await profile.store()).sessions(where={"source": "api_server"})) == 1


@reads("state:hermes.questions/")
async def open_questions_of_a_chat_and_a_job(home, model):
    async with home.profile() as profile:
        assert [record.entry.tool for _, record in await open_questions(await profile.store())] == [
            "clarify",
            "terminal",
        ]


@reads("state:chats/")
async def chats(home, model):
    desk = Desk()
    async with home.profile() as profile:
        records = await records_of(profile)
        assert [stored.as_file().data for stored in await records.all(StoredFile)] == [b"north"]
        await records.write(delete=await records.all(InboundMessage))
        assert (await records.all(Refusal))[0].reason == "chat not found"
    model.script("Planted.")
    async with serving(home, ["chats", "desk"], scripted=model, desk=desk.plugin):
        await eventually(lambda: desk.inbox)
        assert await desk.inbox.position() == 41
        await desk.say("A medlar.", id="new")
        await eventually(lambda: any(message.text == "Planted." for message in desk.sent))
    assert "A medlar." in str(model.results[-1])


@reads("state:cron/running/")
def jobs_that_were_cut_off_parked_or_made_in_a_chat(home, model):
    desk = Desk()

    def hermes(*arguments):
        return output(home, *arguments, scripted=model, desk=desk.plugin)

    assert "Tidied." in hermes("cron", "run", "cut") and not model.requests
    model.script("Left alone.", "Time to stretch.")
    hermes("approvals", "deny", json.loads(hermes("approvals", "list", "--json"))[0]["id"])
    assert "parked: ok." in hermes("cron", "history")
    assert "Time to stretch." in hermes("cron", "run", "reminder")
    reminder = desk.sent[-1].text.partition("\n\n")[0]  # an old sample's is followed by a note that it is late
    assert (desk.sent[-1].chat, reminder) == ("ann", "reminder:\nTime to stretch.")


@reads("state:kanban/links/")
def a_boards_links_and_archive(home, model):
    tasks = {each["title"]: each["id"] for each in json.loads(output(home, "kanban", "list", "--archived", "--json"))}
    assert all(words in output(home, "kanban", "show", tasks["Sow"]) for words in ("In rows.", "tools.txt"))
    # The first release did not note where an archived task had stood.
    assert output(home, "kanban", "unarchive", tasks["Old idea"]).startswith(("triage", "ready"))
    assert output(home, "kanban", "link", tasks["Theirs"], tasks["Sow"]).startswith("todo")


def make_newer(home, place):
    kind, _, name = place.partition(":")
    owner, _, part = name.partition("/")
    if not name:
        [path] = home.path.glob(place)
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
        return
    with closing(sqlite3.connect(home.path / "sessions/state.db")) as db, db:
        if kind == "state":
            query = (
                "UPDATE state SET value = json_set(value, '$.version', 99) WHERE namespace = ? AND key LIKE ? || '%'"
            )
        else:
            query = """UPDATE entries SET body = json_set(body, '$.data', json('{"version": 99}'))
                WHERE json_extract(body, '$.plugin') = ? AND json_extract(body, '$.topic') = ?"""
        assert db.execute(query, (owner, part)).rowcount


async def read(reader, home, model):
    await (reader(home, model) if inspect.iscoroutinefunction(reader) else asyncio.to_thread(reader, home, model))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def lay_out_sample(request, home, monkeypatch):
    monkeypatch.chdir(home.workspace)
    return lambda name: shutil.copytree(request.param / name, home.path, dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def no_keyring_is_asked(home):
    home.environ["ORCHARD_API_KEY"] = "sample-key"


@pytest.mark.parametrize(("reader", "sample"), [pytest.param(r, sample, id=r.__name__) for r, sample, _ in READERS])
async def test_it_is_read(home, model, lay_out_sample, reader, sample):
    lay_out_sample(sample)
    await read(reader, home, model)


@pytest.mark.parametrize(
    ("reader", "sample", "place"),
    [pytest.param(reader, sample, place, id=place) for reader, sample, places in READERS for place in places],
)
async def test_a_newer_one_is_refused(home, model, lay_out_sample, reader, sample, place):
    lay_out_sample(sample)
    make_newer(home, place)
    with pytest.raises(HermesError, match=r"written by a newer Hermes\. Upgrade"):
        await read(reader, home, model)


@pytest.mark.parametrize("sample", SAMPLES[4:], ids=lambda path: path.name)
async def test_a_service_hears_of_a_deleted_entry_and_a_moved_session_is_told(home, model, open_session, sample):
    shutil.copytree(sample / "lesser", home.path, dirs_exist_ok=True)
    (home.path / "memories/USER.md").unlink()
    heard = []
    service = plugin(memory_written=lambda action, content: heard.append((action, content)))
    session = await open_session({"service": service}, resume="moved", workspace=home.workspace)
    model.script("Here.")
    await session.send("Where are we?")
    assert heard == [("remove", "Keeps bees.")]
    assert f"to {home.workspace}" in model.requests[-1].messages[-1].context
