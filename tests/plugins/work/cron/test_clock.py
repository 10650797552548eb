"""A clock that ran a year ahead, and was corrected."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from hermes_builtins.work.cron import jobs, scheduler
from tests.helpers import eventually, invoke
from tests.plugins.work.cron.files import stored

START, YEAR = datetime(2027, 3, 1, 8, 30, tzinfo=UTC), timedelta(days=365)


@pytest.fixture
def clock(home, monkeypatch):
    class Clock(datetime):
        shows = START

        @classmethod
        def now(cls, zone=None):
            cls.shows += timedelta(milliseconds=1)
            return cls.shows.astimezone(zone)

    home.configure(timezone="UTC")
    monkeypatch.setattr(jobs, "datetime", Clock)
    return Clock


@pytest.fixture
def tick(home, clock, model):
    def tick(at, *answers):
        clock.shows = at
        model.script(*answers)
        said = invoke(home, "cron", "tick", scripted=model).stdout
        assert not model.steps and ("No job was due" in said) == (not answers), said

    return tick


@pytest.mark.parametrize("schedule", ["every 1h", "0 * * * *", "every day at 9", "2027-03-01T09:00"])
def test_a_job_runs_again_at_its_real_time(home, clock, tick, model, schedule):
    invoke(home, "cron", "create", schedule, "Report.", scripted=model)
    due = stored(home)["jobs"][0]["next_run_at"]
    tick(START + YEAR, "Too early.")
    tick(START + timedelta(minutes=1))
    assert stored(home)["jobs"][0]["next_run_at"] == due
    tick(datetime.fromisoformat(due), "On time.")
    tick(datetime.fromisoformat(due) + timedelta(minutes=1))


def test_later_runs_count_as_newer(home, clock, tick, model):
    home.configure(cron={"output_retention": 2})
    invoke(home, "cron", "create", "every 1h", "Report.", "--name", "news", scripted=model)
    invoke(home, "cron", "create", "every 900d", "Sum up.", "--name", "sum", "--context-from", "news", scripted=model)
    tick(START + YEAR, "Too early.")
    clock.shows = START + timedelta(hours=1, minutes=30)
    assert "2027-03-01T10:30" in invoke(home, "cron", "list").stdout
    tick(clock.shows)
    tick(START + timedelta(hours=2), "Real news.")
    newest, _ = json.loads(invoke(home, "cron", "history", "--json").stdout)
    assert "Real news." in (home.path / newest["output"]).read_text()
    model.script("Summed.")
    invoke(home, "cron", "run", "sum", scripted=model)
    assert "Real news." in model.requests[-1].messages[0].context


def test_a_clock_put_back_an_hour_repeats_no_run(home, clock, tick, model):
    invoke(home, "cron", "create", "0 * * * *", "Report.", scripted=model)
    tick(nine := START + timedelta(minutes=30), "Nine.")
    tick(nine - timedelta(minutes=50))
    tick(nine)
    tick(nine + timedelta(hours=1), "Ten.")


async def test_a_running_scheduler_sees_the_correction(home, clock, model, monkeypatch):
    monkeypatch.setattr(scheduler, "POLL_SECONDS", 0.01)
    await asyncio.to_thread(invoke, home, "cron", "create", "every 1h", "Report.", scripted=model)
    model.script("Too early.", "On time.")
    async with home.profile(scripted=model) as profile:
        clock.shows = START + YEAR
        serving = asyncio.create_task(scheduler.serve(profile))
        await eventually(lambda: stored(home)["jobs"][0]["last_status"])
        await asyncio.sleep(0.1)  # for the look that its own write causes
        clock.shows = START
        await eventually(lambda: stored(home)["jobs"][0]["next_run_at"] < "2028")
        clock.shows = START + timedelta(hours=1, minutes=1)
        await eventually(lambda: stored(home)["jobs"][0]["last_run_at"] < "2028")
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)
