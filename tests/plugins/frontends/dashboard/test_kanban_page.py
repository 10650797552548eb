"""The Kanban page in Chromium, with real workers."""

import threading
from contextlib import contextmanager

from hermes.testing import call
from tests.helpers import wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def create(app, board, title, *options):
    return app.hermes("kanban", "--board", board, "create", title, "--assignee", "default", *options, "--json")["id"]


def lane(app, name):
    return app.page.get_by_role("region", name=name, exact=True)


def open_task(app, title):
    app.page.locator("button.task").filter(has_text=title).click()
    return app.page.get_by_role("dialog", name=title)


@contextmanager
def model_answering(app, board, reply, *later):
    """A worker waits for `reply` until the block ends, and then runs to its end."""
    answer, asked = threading.Event(), len(app.endpoint.requests)
    app.endpoint.script(lambda _: answer.wait(60) and reply, *later)
    with app.home.start("kanban", "--board", board, "run") as dispatcher:
        try:
            wait_until(lambda: len(app.endpoint.requests) > asked, 60)
            yield
        finally:
            answer.set()
            dispatcher.communicate(timeout=60)


def test_a_typed_comment_outlives_its_dialog_and_goes_with_unblock(app):
    id = create(app, "typed", "Prune", "--triage")
    app.open("kanban/typed")
    open_task(app, "Prune").get_by_label("Comment").fill("Use the long shears.")
    app.page.keyboard.press("Escape")
    expect(open_task(app, "Prune").get_by_label("Comment")).to_have_value("Use the long shears.")
    app.press("Unblock")
    expect(lane(app, "Ready")).to_contain_text("Prune")
    [comment] = app.hermes("kanban", "--board", "typed", "show", id, "--json")["comments"]
    assert comment["body"] == "Use the long shears."
    expect(open_task(app, "Prune").get_by_label("Comment")).to_have_value("")


def test_a_comment_reaches_a_running_worker(app):
    create(app, "heard", "Paint")
    app.open("kanban/heard")
    with model_answering(
        app, "heard", call("kanban_complete", summary="Red."), call("kanban_complete", summary="Blue.")
    ):
        expect(lane(app, "Running")).to_contain_text("Paint")
        dialog = open_task(app, "Paint")
        app.submit("Add the comment", stays=True, Comment="Make it blue.")
        expect(dialog.locator(".titled")).to_contain_text("Make it blue.")
    assert "Make it blue." in app.endpoint.requests[-1]["messages"][-1]["content"]
    expect(dialog).to_contain_text("Blue.")


def test_block_while_the_model_is_answering(app):
    create(app, "held", "Touch", "--workspace", f"dir:{app.home.workspace}")
    app.open("kanban/held")
    with model_answering(app, "held", call("terminal", command="touch too-late")):
        open_task(app, "Touch")
        app.press("Block")
        app.submit("Block", Reason="Not today")
    assert not (app.home.workspace / "too-late").exists()
    expect(lane(app, "Needs you")).to_contain_text("Not today")


def test_archive_says_what_it_releases_and_can_be_undone(app):
    create(app, "undone", "Publish", "--parent", create(app, "undone", "Review", "--triage"))
    app.open("kanban/undone")
    open_task(app, "Review")
    app.press("Archive")
    expect(app.page.get_by_role("dialog").last).to_contain_text("will then start: “Publish”")
    app.submit("Archive")
    expect(lane(app, "Ready")).to_contain_text("Publish")
    app.page.get_by_text("Archived (1)").click()
    app.press("Restore")
    expect(lane(app, "To do")).to_contain_text("Publish")
    expect(lane(app, "Needs you")).to_contain_text("Review")
