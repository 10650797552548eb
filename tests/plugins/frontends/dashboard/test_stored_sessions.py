"""Finding, branching and deleting sessions, and what is not sent yet, in Chromium."""

import json

from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def test_a_search_finds_a_words_beginning_and_opens_at_the_match(app):
    filler = "Nothing of note.\n\n" * 60
    app.endpoint.script(f"{filler}Sow the kohlrabi in May.\n\n{filler}")
    app.hermes("-z", "When do I sow?")
    app.open("sessions")
    app.page.get_by_label("Search every message").fill("kohlr")
    app.sees("Sow the kohlrabi")
    app.follow(app.row("When do I sow?").get_by_role("link").first)
    expect(app.page.locator("p", has_text="Sow the kohlrabi in May.")).to_be_in_viewport()
    app.page.go_back()
    expect(app.page.get_by_label("Search every message")).to_have_value("kohlr")


def test_a_hit_far_back_opens_there_and_the_rest_can_be_read(app):
    app.open("sessions")
    app.page.get_by_label("Search every message").fill("2450")
    app.follow(app.row("2450").get_by_role("link").first)
    expect(app.page.get_by_text("Question 2450?", exact=True)).to_be_in_viewport()
    between = app.page.get_by_role("button", name="Show the messages between")
    while between.count():
        shown = app.page.locator(".said").count()
        between.click()
        expect(app.page.locator(".said")).not_to_have_count(shown)
    said = app.page.locator(".said").all_inner_texts()
    assert len(said) > 50 and said == [f"Question {n}?" for n in range(2501 - len(said), 2501)]


def test_uploads_go_with_the_last_session_that_has_them(app):
    app.attach(("deed.pdf", b"%PDF-1.4 the deed"))
    id = app.say("Read this", "Read.")
    app.sees("Read.")
    [upload] = app.home.path.glob("sessions/uploads/*/deed.pdf")
    app.open(f"sessions/{id}")
    expect(app.page.locator(".turn .badge")).to_have_text("completed")
    app.press("Branch")
    app.sees("Read.")
    app.hermes("sessions", "delete", "--yes", id)
    assert upload.exists()
    app.follow(app.page.get_by_role("link", name="Timeline"))
    app.press("Delete")
    app.submit("Delete")
    assert not upload.parent.exists()


def test_a_chat_says_that_it_was_deleted_elsewhere(app):
    id = app.say("Hello", "Good day.")
    app.sees("Good day.")
    expect(app.page.get_by_role("button", name="Stop")).to_be_hidden()
    app.hermes("sessions", "delete", "--yes", id)
    app.sees("has been deleted")


def test_a_first_turn_is_not_branched_and_the_error_goes_away(app):
    id = app.say("Take your time")
    app.sees("So far")
    before = len(app.hermes("sessions", "list", "--json"))
    app.open(f"sessions/{id}")
    app.press("Branch")
    toast = app.page.locator(".toast")
    expect(toast).to_contain_text("no finished turn")
    heading = app.page.locator(".heading").bounding_box()
    assert toast.bounding_box()["y"] > heading["y"] + heading["height"]
    expect(toast).to_have_count(0)
    app.press("Branch")
    expect(toast).to_be_visible()
    app.open(f"chat/{id}")
    assert toast.count() == 0 and len(app.hermes("sessions", "list", "--json")) == before
    app.press("Stop")


def test_a_draft_keeps_its_text_and_files(app):
    box = app.page.get_by_label("Message", exact=True)
    box.fill("Half a thought")
    app.attach(("notes.txt", b"the fern is dry"))
    for leave in (lambda: (app.open("usage"), app.open("chat")), app.page.reload):
        leave()
        expect(box).to_have_value("Half a thought")
        expect(app.page.locator(".composer .badge")).to_have_text(["notes.txt"])
    app.say("A whole thought", "Water it.")
    app.sees("Water it.")
    assert "the fern is dry" in json.dumps(app.endpoint.requests[-1])
    app.open("chat")
    expect(box).to_have_value("")
    assert app.page.locator(".composer .badge").count() == 0


def test_a_dialog_that_was_closed_opens_with_what_was_typed(app):
    app.open("profiles")
    app.press("New profile")
    name = app.page.get_by_label("Name", exact=True)
    name.fill("orchard")
    app.page.keyboard.press("Escape")
    expect(app.page.locator("dialog")).to_have_count(0)
    app.press("New profile")
    expect(name).to_have_value("orchard")
    app.press("Discard")
    expect(name).to_have_value("")
