"""What a turn is doing, and what it cost, in Chromium."""

import json
import re
import threading

from hermes import ProviderError, Reply, Usage
from hermes.testing import call
from tests.helpers import wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def test_stop_keeps_the_text_so_far(app):
    id = app.say("Take your time")
    app.sees("So far")
    app.press("Stop")
    for _ in range(2):
        app.sees("Stopped.")
        expect(app.page.locator(".prose")).to_have_text(["So far"])
        app.page.reload()
    assert "So *far*" in app.hermes("sessions", "show", id)


def test_a_continued_turn_shows_as_running_and_stops(app):
    released = threading.Event()
    app.say("Run it", call("terminal", command="sleep 100"))
    expect(app.page.locator(".call")).to_contain_text("running")
    app.press("Stop")
    app.sees("Stopped.")
    app.endpoint.default = lambda _: released.wait(100) and call("terminal", command="touch late")
    try:
        for stops, stop in ((2, lambda: app.press("Stop")), (3, lambda: app.say("/stop"))):
            asked = len(app.endpoint.requests)
            app.say("/continue")
            wait_until(lambda asked=asked: len(app.endpoint.requests) > asked)
            app.sees("Working")
            app.page.reload()
            app.sees("Working")
            stop()
            expect(app.page.get_by_text("Stopped.", exact=True)).to_have_count(stops)
    finally:
        released.set()
    assert not (app.home.workspace / "late").exists()


def test_a_failed_turn_can_be_tried_again(app):
    app.say("Hello", ProviderError("the well is dry", status=400), "Rain at last.")
    app.press("Try again")
    app.sees("Rain at last.")


def test_the_timeline_agrees_with_usage_after_a_retry_and_an_undo(app):
    replies = [Reply(f"Answer {n}.", usage=Usage(100, 10)) for n in range(3)]
    id = app.say("One", replies[0])
    app.sees("Answer 0.")
    app.say("/retry", replies[1])
    app.sees("Answer 1.")
    app.say("Two", replies[2])
    app.sees("Answer 2.")
    expect(app.page.get_by_role("button", name="Stop")).to_be_hidden()
    app.say("/undo")
    expect(app.page.locator(".prose")).to_have_text(["Answer 1."])
    app.sees("Taken back")
    app.say("/usage")
    app.sees("$1.3500")
    app.open(f"sessions/{id}")
    expect(app.page.locator(".figures dd").last).to_have_text("$1.35")
    expect(app.page.locator(".turn .badge")).to_have_text(["undone", "completed", "undone"])


def test_a_turn_and_a_subagent_whose_process_has_ended_are_paused(app):
    released, asked = threading.Event(), threading.Event()

    def answer(body):
        if "Split it up" in json.dumps(body["messages"]):
            return "Under way."
        asked.set()
        released.wait(100)
        return "Nine pears."

    app.endpoint.default = answer
    app.endpoint.script(call("delegate_task", tasks=[{"goal": "Count the pears"}]))
    with app.home.start("-z", "Split it up") as elsewhere:
        try:
            assert asked.wait(60)
            app.open("subagents")
            expect(app.row("Count the pears")).to_contain_text("running")
        finally:
            elsewhere.kill()
            released.set()
    expect(app.row("Count the pears")).to_contain_text("paused")
    app.follow(app.row("Count the pears").get_by_role("link", name="Open its chat"))
    app.sees("its process has ended")
    app.press("Continue")
    app.open("subagents")
    expect(app.row("Count the pears")).to_contain_text("completed")
    app.follow(app.row("Count the pears").get_by_role("link"))
    app.follow(app.page.get_by_role("link", name="Open its parent's chat"))
    app.follow(app.page.get_by_role("link", name="Timeline"))
    expect(app.page.locator(".turn").last).to_contain_text(re.compile(r"Side jobs and subagents\s*1 request"))


def test_a_notice_that_came_while_nobody_looked_is_shown(app):
    released = threading.Event()
    id = app.say("Hello", "Good day.")
    app.sees("Good day.")
    app.say("/background Count the plums", lambda _: released.wait(100) and "Twelve plums.")
    app.sees("Started bg1")
    app.open("usage")
    app.page.get_by_role("heading", name="Usage").wait_for()
    released.set()
    wait_until(lambda: app.hermes("sessions", "export", "-").count("Twelve plums."))
    app.open(f"chat/{id}")
    app.sees("Twelve plums.")


def test_a_progress_bar_shows_its_present_frame(app):
    app.say("Hello", "Good day.")
    app.sees("Good day.")
    bar = r"until [ -e begin ]; do sleep 0.05; done; for n in 1 2; do printf '\r%s0 percent' $n; done; sleep 100"
    app.say("Fetch it", call("terminal", command=bar))
    app.sees("running")  # the page follows the session by now, and live output is not kept for one that comes late
    (app.home.workspace / "begin").touch()
    expect(app.page.locator(".call pre").last).to_have_text("20 percent")
    app.press("Stop")
    app.sees("Stopped.")


def test_the_receipt_stands_under_the_answer_as_text(app):
    app.say(
        "Write it", call("write_file", path="<b>a.txt", content="a"), call("terminal", command="false"), "All well."
    )
    line = 'Receipt: 1 file changed: "<b>a.txt" (added) · 1 call failed: terminal "false" (exit 1) · no test run seen'
    for _ in range(2):
        expect(app.page.locator(".prose + .receipt")).to_have_text(line)
        app.page.reload()
