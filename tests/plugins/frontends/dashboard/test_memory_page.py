"""The Memory page in Chromium."""

from hermes.testing import call
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def test_undoing_a_change_that_was_edited_since_leaves_one_fact(app):
    app.hermes("memory", "edit", "user", "--add", "Lives in Oslo.")
    app.say(
        "I moved",
        call("memory", action="replace", target="user", old_text="Oslo", content="Lives in Bergen."),
        "Noted.",
    )
    app.sees("Noted.")
    app.open("memory")
    app.press("Edit", app.page.get_by_role("region", name="About you"))
    app.submit("Save", Entry="Lives in Tromsø.")
    app.press("Undo")
    expect(app.page.locator(".toast")).to_contain_text("nothing was undone")
    assert app.hermes("memory", "show", "--json")["user"]["entries"] == ["Lives in Tromsø."]


def test_a_long_entry_says_what_moved_and_that_can_come_back(app):
    app.hermes("memory", "edit", "memory", "--add", "The ferns need shade.")
    app.open("memory")
    notes = app.page.get_by_role("region", name="The agent's notes")
    app.press("Add", notes)
    app.submit("Save", Entry="Long. " * 365)
    expect(notes.get_by_role("status")).to_contain_text("The ferns need shade.")
    notes.get_by_text("Archive (1)").click()
    app.press("Restore", notes)
    expect(notes.get_by_role("status")).to_contain_text("Long. Long.")
    assert app.hermes("memory", "show", "--json")["memory"]["entries"] == ["The ferns need shade."]
