"""What each release stored still opens, whole. `python -m tests.formats` made the samples."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hermes import Answer, History, Image, Session, TurnEnded
from hermes.entries import KINDS
from hermes.testing import TemporaryHome, call
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.slash.api import run_slash
from hermes_builtins.tools.checkpoints.archive import open_archive
from hermes_builtins.usage.ledger import read_since
from hermes_builtins.work.cron import unseen
from hermes_builtins.work.cron.times import next_time
from hermes_builtins.work.evals import tasks
from hermes_providers.api import login_token
from tests import servers
from tests.formats.serving import served
from tests.helpers import invoke

SAMPLES = sorted((Path(__file__).parent / "formats/samples").iterdir())


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name, autouse=True)
def sample(request, home, monkeypatch):
    shutil.copytree(request.param / "home", home.path, dirs_exist_ok=True)
    shutil.copytree(request.param / "workspace", home.workspace, dirs_exist_ok=True)
    monkeypatch.chdir(home.workspace)
    return request.param


def output(home, line):
    result = invoke(home, *line.split())
    assert result.exit_code == 0, (result.exception, result.output)
    return result.output


async def check_sessions(profile):
    store = await profile.store()
    history = History(await store.read("garden"))
    assert {type(record.entry) for record in history.records} == set(KINDS)
    assert history.records[1].entry.images == (Image("image/png", "aGk="),)
    said = [getattr(message, "text", None) for message in history.messages]
    assert said == ["The orchard is planned.", "I grow quinces.", "", None, "Noted.", "Weed.", "", None, "Weeded."]
    assert (history.setup.options, history.ending.status) == ({"max_turns": 7}, "completed")
    assert [hit.session.title for hit in await store.search("quinces")] == ["Garden plan"]
    assert [mail.content.text for mail in await store.inbox("parked")] == ["And water it."]
    assert [item.text for item in (await (await records_of(profile)).outbox())[0]] == ["The frost is coming."]
    spent = await read_since(profile, history.records[0].time)
    assert len([each for each in spent if not each.session.startswith("eval_")]) == 17


async def test_sessions_open_and_a_parked_turn_goes_on(home, model):
    async with home.profile(scripted=model) as profile:
        await check_sessions(profile)
        async with await Session.resume(profile, "parked", workspace=home.workspace) as session:
            [question] = session.history.open_questions.values()
            model.script(call("greet"), "Planted.", "Watered.")
            await session.post(Answer(question.id, "A medlar."))
            assert (await session.drain()).answer == "Watered."
    assert "A medlar." in str(model.results[0])
    assert model.results[1] == "hello"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("approvals grants", "rm -rf ../weeds"),
        ("cron list --all", "0 7 * * *"),
        ("cron history", "watering: ok"),
        ("hooks list --json", '"approved": true'),
        ("pairing list", "owner  telegram  42"),
        ("skills tap list", "pruning"),
        ("kanban list", "Mend the fence"),
        ("learning list", "Grows quinces."),
        ("memory show", "Grows quinces."),
        ("plugins list", "greeter 1.0"),
        ("profile info gardener", "1.2.0"),
        ("skills remove pruning -y", "pruning"),
    ],
)
def test_records_and_files_are_read(home, command, shown):
    assert shown in output(home, command)


async def test_a_sessions_notes_children_and_responses_are_read(home, model):
    async with home.profile(scripted=model) as profile:
        async with await Session.resume(profile, "chores", workspace=home.workspace) as session:
            assert "Rake the leaves" in (await session.call_tool("todo", {})).content
            assert "Fill the cellar" in (await run_slash(session, "/goal")).text
        [child] = await (await profile.store()).sessions(where={"parent": "chores"})
        assert "Count the pears." in child.preview
        async with served(profile) as client:
            assert "Sunny." in (await client.get(f"/v1/responses/{Path('response.txt').read_text()}")).text


def test_a_reminder_keeps_its_rhythm_and_waits_to_be_shown(home, sample):
    if sample.name < "3":
        pytest.skip("this version had no such reminders")
    [job] = [job for job in json.loads(output(home, "cron list --all --json")) if job["name"] == "bins"]
    first = next_time(job["schedule"], datetime.now(UTC), UTC)
    assert (first.weekday(), next_time(job["schedule"], first, UTC) - first) == (4, timedelta(days=14))
    assert any(text.startswith("Reminder: Put the bins out.") for text in unseen.take(home.profile()))


async def test_a_receipt_a_saved_task_and_a_run_are_read(home, sample):
    if sample.name < "4":
        pytest.skip("this version had none of them")
    async with home.profile() as profile:
        first_turn, *_ = History(await (await profile.store()).read("garden")).entries(TurnEnded)
    assert first_turn.receipt.details["files"] == {"plan.txt": "added"}
    assert tasks.load(home.path / "evals/tasks/orchard.yaml").written == {"plan.txt": ""}
    assert "1 of 1" in output(home, "eval compare first first")


def test_a_change_to_memory_is_undone(home):
    output(home, "learning undo")
    assert "quinces" not in output(home, "memory show")


async def test_a_login_is_used(home):
    async with home.profile() as profile:
        assert await login_token(profile, "nous")("") == "sample-token"


async def test_a_checkpoint_opens(home):
    async with home.profile() as profile:
        workspace = (await (await profile.store()).read("garden"))[0].entry.workspace
    with open_archive(home.path, workspace) as archive:
        newest, oldest = archive.checkpoints()
        assert archive.get(archive.tree(newest.tree).nodes["plan.txt"][1]) == b"pears\n"
        assert archive.tree(oldest.tree).nodes == {}


def test_a_batch_is_resumed_with_no_request(home, endpoint):
    (rows := home.workspace / "data/first/trajectories.jsonl").unlink()
    output(home, "batch --dataset-file prompts.jsonl --run-name first --resume")
    assert "Watered." in json.loads(rows.read_text())["conversations"][-1]["value"]
    assert endpoint.requests == []


def test_exports_are_imported(home, tmp_path):
    for number, command in enumerate(("import backup.zip", "sessions import sessions.jsonl")):
        output(new := TemporaryHome(tmp_path / str(number)), command)
        assert "Garden plan" in output(new, "sessions search quinces")
    output(new, "profile import gardener.tar.gz -y")
    assert (new.path / "profiles/gardener/SOUL.md").read_text() == "You garden.\n"


@pytest.mark.slow
async def test_a_postgres_schema_opens(sample, tmp_path):
    psycopg = pytest.importorskip("psycopg", reason="needs the extra `postgres`")
    if not servers.POSTGRES:
        pytest.skip("needs Postgres")
    with servers.Postgres() as server:
        with psycopg.connect(server.url) as db:
            db.execute((sample / "postgres.sql").read_text())
        (new := TemporaryHome(tmp_path)).configure(database={"url": server.url})
        async with new.profile() as profile:
            await check_sessions(profile)
