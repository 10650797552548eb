"""The Jobs page in Chromium."""

import json
import threading
from contextlib import contextmanager

import pytest

from hermes.testing import call
from tests.helpers import lay_out, wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect, visiting
from tests.plugins.work.cron.files import ago, put, stored

pytestmark = IN_CHROMIUM


@pytest.fixture(autouse=True)
def the_page_runs_no_jobs(served):
    served.home.configure(cron={"run_in_chat": False})


def job(app, name):
    return app.page.get_by_role("region", name=name, exact=True)


@contextmanager
def gateway(home):
    with home.start("gateway", "run") as process:
        try:
            yield
        finally:
            process.terminate()
            process.communicate(timeout=60)


def test_the_page_follows_the_scheduler_and_two_presses_make_one_run(app):
    put(app.home, {"id": "twice", "name": "Twice"})
    answering = threading.Event()
    app.endpoint.default = lambda _: answering.wait(60) and "Once."
    app.open("jobs")
    app.sees("No scheduler is running")
    with gateway(app.home):
        expect(app.page.locator("main")).not_to_contain_text("No scheduler")
        asked = len(app.endpoint.requests)
        app.press("Run now")
        wait_until(lambda: len(app.endpoint.requests) > asked)
        # As from a second tab, which has not seen that it runs.
        signed = {"Authorization": f"Bearer {app.page.evaluate('() => localStorage.token')}"}
        assert app.page.request.post(f"{app.url}api/jobs/twice/run", headers=signed).ok
        assert "run_requested_at" not in stored(app.home)["jobs"][0]
        expect(job(app, "Twice")).to_contain_text("running")
        expect(app.page.get_by_role("button", name="Run now")).to_be_disabled()
        answering.set()
        expect(app.row("Twice")).to_contain_text("ok")
        expect(job(app, "Twice")).to_contain_text("scheduled")
    app.sees("No scheduler is running")
    assert len(app.hermes("cron", "history", "twice", "--json")) == 1


def test_a_run_whose_process_died_is_not_shown_as_running(app):
    put(app.home, {"id": "died", "name": "Died"})
    answering = threading.Event()
    app.endpoint.default = lambda _: answering.wait(60) and "Late."
    app.open("jobs")
    with app.home.start("cron", "run", "died") as process:
        try:
            expect(job(app, "Died")).to_contain_text("running")
        finally:
            process.kill()
    expect(job(app, "Died")).to_contain_text("cut off")
    answering.set()
    app.hermes("cron", "tick")
    expect(app.row("Died")).to_contain_text("ok")


def test_a_target_that_does_not_exist_is_refused_and_an_old_one_is_no_green_ok(app):
    put(app.home, {"id": "typo", "name": "Typo", "deliver": "telegramm", "next_run_at": ago(seconds=5)})
    app.endpoint.script("Sunny.")
    app.hermes("cron", "tick")
    app.open("jobs")
    expect(app.row("Typo").locator(".badge.bad")).to_have_text("undelivered")
    app.press("New job")
    app.submit("Save", stays=True, Schedule="every 2h", Prompt="Is it raining?", **{"Deliver to": "telegramm"})
    expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Did you mean telegram?")
    expect(app.page.get_by_label("Prompt")).to_have_value("Is it raining?")
    assert len(stored(app.home)["jobs"]) == 1


def test_it_reads_well_in_a_small_window_and_names_the_time_zone(app):
    name, schedule = "Summarise the night's builds", {"kind": "once", "run_at": "2099-03-01T09:00:00+09:00"}
    display = "once at 2099-03-01T09:00:00+09:00"
    put(app.home, {"name": name, "schedule": schedule, "schedule_display": display, "timezone": "Asia/Tokyo"})
    app.page.set_viewport_size({"width": 1024, "height": 768})
    app.open("jobs")
    assert app.page.get_by_text(name, exact=True).first.bounding_box()["height"] < 30
    assert app.page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    app.sees("9:00 AM (Asia/Tokyo)")


@pytest.mark.parametrize(("chosen", "offset"), [("", "+09:00"), ("Asia/Kathmandu", "+05:45")])
def test_a_new_job_follows_the_browsers_clock_unless_a_zone_is_set(served, chosen, offset):
    put(served.home, {"name": "Older"})
    served.home.configure(timezone=chosen)
    try:
        with visiting(served, timezone_id="Asia/Tokyo") as app:
            app.open("jobs")
            app.press("New job")
            app.submit("Save", Schedule="every day at 9", Prompt="Tea?")
        assert stored(served.home)["jobs"][1]["next_run_at"].endswith(f"T09:00:00{offset}")
    finally:
        served.home.configure(timezone="")


def test_it_says_when_the_jobs_have_no_model(app):
    put(app.home, {"name": "Needy"})
    config = app.home.path / "config.yaml"
    before = config.read_text()
    app.open("jobs")
    try:
        config.write_text("cron: {run_in_chat: false}")
        app.sees("No model is set up, so a job")
    finally:
        config.write_text(before)
    expect(app.page.locator("main")).not_to_contain_text("No model")


def test_a_broken_file_is_shown_in_place_of_the_last_state(app):
    put(app.home, {"name": "Sound"})
    app.open("jobs")
    put(app.home, text="{")
    app.sees("jobs.json, line 1")
    put(app.home, {"name": "Mended"})
    expect(job(app, "Mended")).to_be_visible()


def test_a_jobs_output_is_within_reach_after_60_runs_of_others(app):
    lay_out(app.home.path, {"scripts/say.sh": "echo Still here."})
    script = {"script": "say.sh", "no_agent": True, "next_run_at": ago(seconds=5)}
    put(app.home, rare := {"id": "rare", "name": "Rare", **script})
    app.hermes("cron", "tick")
    put(app.home, rare, *[{"name": f"Other {number}", **script} for number in range(60)])
    app.hermes("cron", "tick")
    app.open("jobs")
    expect(app.row("Rare")).to_have_count(0)
    app.press("Runs", job(app, "Rare"))
    app.press("Output", app.row("Rare"))
    expect(app.page.get_by_role("dialog")).to_contain_text("Still here.")


@pytest.mark.parametrize("choice", ["Allow once", "Deny"])
def test_a_parked_run_ends_when_it_is_answered_in_the_inbox(app, choice):
    app.home.configure(approvals={"mode": "manual", "unattended": "park"})
    put(app.home, {"id": choice[:4], "name": choice})
    app.endpoint.script(call("terminal", command="rm -rf ../../old-logs"), "Tidied.")
    app.home.run("cron", "run", choice)
    app.open("jobs")
    expect(job(app, choice)).to_contain_text("parked")
    app.open("inbox")
    app.press(choice)
    app.open("jobs")
    expect(app.row(choice).locator(".badge")).to_have_text("ok")
    app.press("Output", app.row(choice))
    expect(app.page.get_by_role("dialog")).to_contain_text("Tidied.")
    assert "waits" not in json.dumps(stored(app.home))


def test_an_open_page_runs_a_due_reminder_and_shows_it_until_it_is_dismissed(app):
    app.home.configure(cron={"run_in_chat": True})
    put(app.home, {"prompt": "<b>Tea</b>", "no_agent": True, "deliver": "owner", "next_run_at": ago(seconds=1)})
    results = app.page.get_by_role("status", name="Results of jobs")
    expect(results).to_have_text("Reminder: <b>Tea</b>")
    app.page.reload()
    expect(results).to_have_text("Reminder: <b>Tea</b>")
    app.say("What was that?", "Tea.")
    app.sees("Tea.")
    assert "Reminder: <b>Tea</b>" in json.dumps(app.endpoint.requests)
    app.press("Dismiss", results)
    expect(results).to_be_hidden()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_long_result_stands_above_the_page_and_scrolls_by_mouse(app, width):
    app.page.set_viewport_size({"width": width, "height": 720})
    app.home.configure(cron={"run_in_chat": True})
    put(app.home, {"prompt": "Tea\n" * 100, "no_agent": True, "deliver": "owner", "next_run_at": ago(seconds=1)})
    results = app.page.get_by_role("status", name="Results of jobs")
    expect(results).to_contain_text("Tea")
    above, page = results.bounding_box(), app.page.get_by_role("main").bounding_box()
    assert above["y"] + above["height"] <= page["y"] + 1 and page["y"] + page["height"] <= 721
    results.hover()
    app.page.mouse.wheel(0, 120)
    expect(results).not_to_have_js_property("scrollTop", 0)
    app.press("Dismiss", results)
    expect(results).to_be_hidden()
