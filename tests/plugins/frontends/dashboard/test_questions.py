"""Approvals, questions and queued messages, in Chromium."""

import json
import time

from hermes.testing import call
from tests.helpers import wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def ask_to_remove(app, name):
    (folder := app.home.workspace / name).mkdir()
    app.open("chat")
    app.say(f"Clear {name} away", call("terminal", command=f"rm -rf {name}"))
    app.sees("Approval needed")
    return folder


def test_a_double_click_answers_one_approval_and_cards_name_their_chats(app):
    first, second = ask_to_remove(app, "first"), ask_to_remove(app, "second")
    app.endpoint.default = "Over."
    app.open("inbox")
    cards = app.page.locator(".question")
    expect(cards.get_by_role("link")).to_have_text(["Clear first away", "Clear second away"])
    cards.first.get_by_role("button", name="Allow once").click()
    expect(cards).to_have_count(1)
    # The pointer has not moved, and the second card is under it now: a double tap, then a slow double click.
    app.page.evaluate("() => document.querySelector('.question button[aria-disabled]')?.click()")
    expect(cards.get_by_role("button", name="Allow once")).to_be_enabled()
    app.page.mouse.down(click_count=2)
    app.page.mouse.up(click_count=2)
    wait_until(lambda: not first.exists())
    assert "rm -rf second" in app.hermes("approvals", "list")
    app.press("Deny")
    expect(cards).to_have_count(0)
    assert second.exists()


def test_a_denied_call_shows_its_command_and_a_typed_reason_is_kept(app):
    folder = ask_to_remove(app, "precious")
    app.endpoint.script("I left it.")
    app.page.get_by_label("Or deny, and say why").fill("I need it")
    app.page.reload()
    app.press("Allow once")
    expect(app.page.locator(".toast")).to_contain_text("reason to deny")
    app.press("Deny")
    app.sees("I left it.")
    for _ in range(2):
        expect(app.page.locator(".call summary")).to_contain_text("rm -rf precious")
        expect(app.page.locator(".call summary")).to_contain_text("denied")
        app.page.reload()
    assert folder.exists() and "I need it" in json.dumps(app.endpoint.results)


def test_a_call_that_a_guard_denies_says_why(app):
    app.say("Show me the keys", call("read_file", path=str(app.home.path / ".env")), "I may not.")
    app.sees("I may not.")
    expect(app.page.locator(".call .refusal")).to_be_visible()
    shown = app.page.locator(".call .refusal").inner_text()
    assert ".env" in shown and "Do not try" not in shown


def test_the_message_box_answers_the_agents_question(app):
    app.say("Plant something", call("clarify", question="Which colour?"))
    app.sees("Which colour?")
    expect(app.page.get_by_label("Message", exact=True)).to_have_attribute("placeholder", "Type your answer")
    app.say("Deep blue", "Blue it is.")
    app.sees("Blue it is.")
    assert "Deep blue" in json.dumps(app.endpoint.results)
    expect(app.page.get_by_text("queued")).to_have_count(0)


def test_the_message_box_allows_with_a_yes_and_denies_with_anything_else(app):
    kept = ask_to_remove(app, "kept")
    app.say("Better move it", "I will move it.")
    app.sees("I will move it.")
    assert kept.exists() and "Better move it" in json.dumps(app.endpoint.requests[-1]["messages"][-1])
    gone = ask_to_remove(app, "gone")
    app.say("Yes", "Removed.")
    app.sees("Removed.")
    assert not gone.exists()


def test_a_queued_message_is_taken_back_with_its_files(app):
    id = app.say("Take your time")
    app.sees("So far")
    app.attach(("notes.txt", b"the fern is dry"), ("scan.pdf", b"%PDF-1.4 \0"))
    app.say("Second thoughts")
    app.press("Take back")
    expect(app.page.get_by_label("Message", exact=True)).to_have_value("Second thoughts")
    expect(app.page.locator(".composer .badge")).to_have_text(["notes.txt", "scan.pdf"])
    assert not list(app.home.path.glob("sessions/uploads/*"))
    app.press("Stop")
    app.sees("Stopped.")
    assert "Second thoughts" not in app.hermes("sessions", "show", id)
    app.endpoint.script("Got them.")
    app.press("Send")
    app.sees("Got them.")
    assert "the fern is dry" in json.dumps(app.endpoint.requests[-1])
    assert [path.read_bytes() for path in app.home.path.glob("sessions/uploads/*/*")] == [b"%PDF-1.4 \0"]


def test_a_question_shows_as_its_chat_opens_and_waits_for_no_poll(app):
    app.page.clock.install()
    app.page.reload()
    app.open("usage")
    app.page.clock.pause_at(time.time() + 60)
    signed = {"Authorization": f"Bearer {app.page.evaluate('() => localStorage.token')}"}
    id = app.page.request.post(f"{app.url}dashboard/sessions", headers=signed, data={}).json()["id"]
    app.endpoint.script(call("clarify", question="Which bed?"), "Sown.")
    app.page.request.post(f"{app.url}api/sessions/{id}/messages", headers=signed, data={"message": "Sow"})
    wait_until(lambda: app.page.request.get(f"{app.url}api/questions", headers=signed).json()["data"])
    app.open(f"chat/{id}")
    expect(app.page.get_by_label("Message", exact=True)).to_have_attribute("placeholder", "Type your answer")
    app.page.clock.resume()
    app.say("The north one")
    app.sees("Sown.")
