"""A job's result reaches the person who asked for it, and nobody else."""

import asyncio
import sys
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hermes import HermesError, History
from hermes.files import take_lock
from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live.link import Notice, Replied, Signal, Status
from hermes_builtins.frontends.terminal_chat.live.local import LocalLink
from hermes_builtins.gateway.host import sole_gateway
from hermes_builtins.slash.api import run_slash
from hermes_builtins.work.cron import edits, heartbeat, jobs, open_chat, unseen
from hermes_builtins.work.cron.locks import is_chat_open
from hermes_builtins.work.cron.scheduler import Scheduler
from tests.helpers import eventually, invoke
from tests.plugins.frontends.terminal_chat.test_link import Seen
from tests.plugins.work.cron.files import ago, put, run_now, stored


@pytest.fixture
def terminal(open_session, monkeypatch):
    """Open a chat in the terminal, and give its session and the notices on its screen."""
    monkeypatch.setattr(open_chat, "POLL_SECONDS", 0.02)

    @asynccontextmanager
    async def terminal():
        session = await open_session(source="cli")
        notices = []
        link = LocalLink(session, lambda _: None)
        link.start(lambda event: notices.append(event.text) if isinstance(event, Notice) else None)
        try:
            yield session, notices
        finally:
            await link.aclose()

    return terminal


async def test_an_open_chat_runs_a_reminder_with_no_model_and_its_model_hears_of_it(terminal, model):
    model.script(call("cronjob", action="create", schedule="in 1s", message="Call the dentist"), "Set.", "Yes.")
    async with terminal() as (session, notices):
        await session.send("remind me")
        await eventually(lambda: "Reminder: Call the dentist" in notices)
        assert len(model.requests) == 2
        await session.send("was that all?")
    assert "Nothing else can reach you" in model.results[0]["message"]
    assert "Reminder: Call the dentist" in model.requests[-1].messages[-1].context
    assert notices.count("Reminder: Call the dentist") == 1


async def test_a_result_that_reached_nobody_waits_for_the_next_chat(home, terminal):
    made = await asyncio.to_thread(invoke, home, "cron", "create", "2h", "--message", "Water the plants")
    assert "Nothing else can reach you" in made.output
    async with home.profile() as profile:
        assert (await run_now(profile))["status"] == "ok"
    async with terminal() as (_, notices):
        await eventually(lambda: "Reminder: Water the plants" in notices)
    assert not list((home.path / "cron/unseen").iterdir())


async def test_an_open_chat_shows_a_local_job_but_not_another_users(home, terminal):
    due = {"next_run_at": ago(seconds=1), "no_agent": True}
    put(home, due | {"prompt": "Theirs", "user": "desk:bob"}, due | {"prompt": "Mine"})
    async with terminal() as (_, notices):
        await eventually(lambda: notices and all(job.get("last_status") for job in stored(home)["jobs"]))
    assert notices == ["Reminder: Mine"]


async def test_a_chat_can_be_told_to_run_no_jobs(home, terminal):
    home.configure(cron={"run_in_chat": False})
    put(home, {"next_run_at": ago(seconds=1), "no_agent": True})
    async with terminal() as (session, _):
        await eventually(lambda: is_chat_open(session.profile))
        await asyncio.sleep(0.1)
    assert not stored(home)["jobs"][0].get("last_status")


BEAT = call("cronjob", action="create", schedule="every 1h", prompt="Is it built?", heartbeat=True)


@pytest.mark.slow
async def test_a_heartbeat_in_the_terminal_shares_its_shell_and_shows_only_what_it_says(open_session, model, home):
    home.configure(learning={"every_turns": 2})  # a review of a heartbeat would take the script's next step
    look = call("terminal", command="echo $BUILD")
    model.script(call("terminal", command="export BUILD=b-17"), BEAT, "I will.", look, "[SILENT]", "It is built.")
    seen = Seen(await open_session(source="cli"))
    try:
        seen.say("watch the build")
        await seen.told("I will.")
        await eventually(lambda: not seen.status.busy_since)
        shown_before = len(seen)
        async with home.profile() as scheduler:
            assert [(await run_now(scheduler))["status"] for _ in range(2)] == ["silent", "ok"]
        await seen.told("It is built.")
    finally:
        await seen.link.aclose()
    assert "b-17" in model.results[-1]["output"]
    assert [event for event in seen[shown_before:] if not isinstance(event, Status | Signal)] == [
        Replied("It is built.")
    ]
    assert not list(home.path.glob("cron/unseen/*"))


async def test_the_scheduler_runs_a_heartbeat_whose_conversation_is_closed(open_session, model, home, monkeypatch):
    monkeypatch.setattr(heartbeat, "GRACE_SECONDS", 0)
    model.script(BEAT, "I will.", "Hello.", "It is built.")
    session = await open_session(source="cli")
    await session.send("watch the build")
    later = await open_session(source="cli")
    await later.send("hello")
    assert (await run_now(session.profile))["session_id"] == session.id
    assert History(await session.store.read(session.id)).ending.answer == "It is built."
    assert unseen.take(session.profile) == ["It is built."]
    assert (await session.store.sessions(1))[0].id == later.id  # the one that `hermes -c` goes on with


def test_a_job_that_tells_nobody_says_so(home):
    assert "Nobody is told" in invoke(home, "cron", "create", "2h", "--message", "Hi", "--deliver", "local").output


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for notify-send")
async def test_with_no_chat_app_the_desktop_is_told(home, tmp_path):
    program = tmp_path / "bin/notify-send"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nprintf "%s|" "$@" > {tmp_path}/told\n')
    program.chmod(0o755)
    home.environ |= {"DISPLAY": ":99", "PATH": str(program.parent)}
    async with home.profile() as profile:
        await edits.create(profile, {"schedule": "2h", "message": "-u <b>$(x)</b>", "deliver": "origin"})
        assert not (await run_now(profile))["delivery_error"]
    assert (tmp_path / "told").read_text() == "--|Hermes|Reminder: -u &lt;b&gt;$(x)&lt;/b&gt;|"
    assert len(list((home.path / "cron/unseen").iterdir())) == 1


async def test_the_owners_zone_is_known_to_the_model_to_jobs_and_to_listings(open_session, model, home):
    session = await open_session()
    weekdays = {"action": "create", "schedule": "weekdays at 8", "message": "Up"}
    model.script(call("cronjob", **weekdays), "Set.", call("cronjob", **weekdays, timezone="tokyo"), "Set.")
    await session.send("wake me")
    assert "America/New_York" in (await run_slash(session, "/timezone new york")).text
    await session.send("and in Tokyo")

    first, second = (jobs.due_at(session.profile, job) for job in jobs.read_jobs(session.profile))
    assert first.hour in (12, 13) and second.hour == 23
    assert model.requests[2].messages[-1].context.endswith("America/New_York.)")
    assert model.requests[2].prompt == model.requests[0].prompt
    assert " EST" in (status := (await run_slash(session, "/status")).text) or " EDT" in status


@pytest.mark.parametrize(
    ("schedule", "follows"),
    [
        ("next friday at 9", True),
        ("2099-03-01T09:00", True),
        ("once at 2099-03-01 09:00", True),
        ("2099-03-01", True),
        ("2099-03-01T09:00Z", False),
        ("2099-03-01 09:00-05:00", False),
        ("in 48h", False),
        ("once in 48h", False),
    ],
)
async def test_a_reminder_for_one_day_keeps_its_time_of_day_in_a_new_zone(open_session, model, home, schedule, follows):
    session = await open_session()
    model.script(call("cronjob", action="create", schedule=schedule, message="Dentist"), "Set.")
    await session.send("remind me")
    [job] = jobs.read_jobs(session.profile)
    first = datetime.fromisoformat(job["next_run_at"])
    for zone in map(ZoneInfo, ("America/New_York", "Europe/Berlin")):
        await run_slash(session, f"/timezone {zone}")
        wanted = first.replace(tzinfo=zone) if follows else first
        assert Scheduler(session.profile, print).plan_next_run(job) == wanted
        assert job["state"] == "scheduled" and datetime.fromisoformat(job["next_run_at"]) == wanted


def test_the_command_says_when_a_time_is_in_utc_for_want_of_a_zone(home):
    home.environ["TZ"] = "UTC"
    assert "this is in UTC" in home.run("cron", "create", "every day at 9", "--message", "Tea").stderr
    home.configure(timezone="UTC")
    assert "this is in UTC" not in home.run("cron", "create", "every day at 9", "--message", "Tea").stderr


def test_a_reminder_does_not_move_because_the_gateway_has_another_tz_than_the_shell(home):
    home.environ["TZ"] = "Asia/Tokyo"
    assert "2099-03-01T09:00:00+09:00" in home.run("cron", "create", "2099-03-01T09:00", "--message", "Tea").stdout
    home.environ["TZ"] = "UTC"
    assert "next: 2099-03-01T00:00:00+00:00" in home.run("cron", "list").stdout


@pytest.mark.parametrize(
    ("typed", "zone"), [("berlin", "Europe/Berlin"), (" asia/kolkata ", "Asia/Kolkata"), ("", None)]
)
def test_setup_takes_a_zone_or_its_city(home, typed, zone):
    assert invoke(home, "setup", "timezone", input=f"{typed}\n").exit_code == 0
    assert home.profile().config.get("timezone") == zone


@pytest.mark.parametrize("typed", ["Berlim", "GMT+2", "../etc/passwd", "Europe"])
def test_what_is_no_zone_is_refused(home, typed):
    assert "is no time zone" in str(invoke(home, "setup", "timezone", input=f"{typed}\n").exception)
    assert home.profile().config.get("timezone") is None


@pytest.mark.parametrize(("typed", "advice"), [("est", "an hour off in summer"), ("Lisbn", "Lisbon")])
async def test_a_zone_that_is_misspelt_or_wrong_in_summer_is_refused(open_session, typed, advice):
    with pytest.raises(HermesError, match=advice):
        await run_slash(await open_session(), f"/timezone {typed}")


async def test_jobs_are_left_to_the_originals_gateway_while_it_runs(home):
    home.configure(cron={"run_in_chat": True})
    put(home, {"prompt": "Tea", "no_agent": True, "deliver": "owner", "next_run_at": ago(seconds=1)})
    before = stored(home)
    shown = []
    async with home.profile() as profile, aclosing(open_chat.OpenChat(profile, shown.append)) as chat:
        (home.path / "gateway.pid").write_text('{"pid": 1, "kind": "hermes-gateway"}')
        with (home.path / "gateway.lock").open("ab") as lock:
            assert take_lock(lock, wait=False)
            await chat.look()
            assert "original's gateway" in str((await asyncio.to_thread(invoke, home, "cron", "tick")).exception)
            assert stored(home) == before and not shown
        with sole_gateway(profile):  # it was killed, and left its file
            await chat.look()
            await eventually(lambda: stored(home)["jobs"][0].get("last_status"))
            await chat.look()
    assert shown == ["Reminder: Tea"]
