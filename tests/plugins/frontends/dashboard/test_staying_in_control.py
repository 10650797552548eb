"""Plan mode, mentions, shell lines and what is drawn of a turn's work, in Chromium."""

import json

from hermes.testing import call
from tests.helpers import lay_out, wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM


def box(app):
    return app.page.get_by_label("Message", exact=True)


def test_a_new_chat_starts_in_plan_mode_and_its_plan_is_answered(app):
    switch = app.page.get_by_role("switch", name="Plan mode")
    switch.click()
    expect(switch).to_be_checked()
    plan = call("propose_plan", plan="# Two beds\n\n- dig **deep**\n- sow")
    app.say("Plant", plan, plan, "Planted.")
    expect(app.page.locator(".question .prose strong")).to_have_text("deep")
    expect(switch).to_be_checked()
    app.page.get_by_label("Or say what to change").fill("water too")
    app.press("Accept")
    expect(app.page.locator(".toast")).to_contain_text("Clear it")
    app.press("Answer")
    app.sees("Answered: water too")
    expect(app.page.get_by_label("Or say what to change")).to_have_value("")
    app.press("Accept")
    app.sees("Planted.")
    expect(switch).not_to_be_checked()
    assert "Plan mode is on" in json.dumps(app.endpoint.requests[-3]) and "water too" in json.dumps(
        app.endpoint.results
    )


def test_a_remark_with_a_mention_is_taken_back_and_the_command_detached(app):
    lay_out(app.home.workspace, {"src/garden_beds.py": "north\nsouth\n", "src/garden_bees.py": ""})
    steps = {"Dig": "completed", "Sow": "in_progress", "Water": "pending"}
    todos = [{"id": name, "content": name, "status": status} for name, status in steps.items()]
    script = call("todo", todos=todos), call("terminal", command="seq 20"), call("terminal", command="sleep 100")
    app.say("Work", *script, "Heard.")
    app.sees("sleep 100")
    expect(app.page.locator(".checklist [data-status=in_progress]")).to_contain_text("Sow")
    expect(app.page.locator(".tail")).to_have_text("…\n17\n18\n19\n20")
    app.say("Mind @gone.py")
    app.sees("There is no file gone.py")
    app.sees("waits for the next step")
    box(app).press("ArrowUp")
    expect(box(app)).to_have_value("Mind @gone.py")
    box(app).fill("Mind @gdnb")
    app.sees("garden_bees")
    box(app).press("Escape")
    expect(app.page.locator(".suggested button")).to_have_count(0)
    box(app).press_sequentially("d")
    expect(app.page.locator(".suggested button")).to_have_count(1)
    box(app).press("Enter")
    box(app).press_sequentially(":2\n")
    app.sees("waits for the next step")
    app.press("Send to the background")
    app.sees("Heard.")
    expect(app.page.locator(".said .badge")).to_have_text("src/garden_beds.py:2")
    assert ">\nsouth\n<" in app.endpoint.requests[-1]["messages"][-1]["content"]
    app.press("Stop", app.page.locator(".work"))


def test_shell_lines_are_approved_stopped_and_shared_or_private(app):
    (app.home.workspace / "weeds").mkdir()
    app.say("!rm -rf weeds; echo pul''led")
    app.press("Allow once")
    app.sees("The model gets that output")
    app.say("!!echo qui''nce; sleep 100")
    app.sees("quince")
    box(app).press("Escape")
    app.sees("interrupted")
    app.say("Well?", "All gone.")
    app.sees("All gone.")
    sent = json.dumps(app.endpoint.requests[-1])
    assert "pulled" in sent and "quince" not in sent and "sleep 100" not in sent


def test_diff_copy_and_rewind(app):
    lay_out(app.home.workspace, {"gate.txt": "oak\n"})
    app.say("Change the gate", call("terminal", command="echo ash > gate.txt"), "Changed.")
    app.sees("Changed.")
    expect(app.page.get_by_role("button", name="Stop")).to_be_hidden()
    app.say("/diff")
    expect(app.page.locator(".answer .removed")).to_have_text("-oak")
    app.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    app.say("/copy")
    expect(app.page.locator(".toast")).to_contain_text("Copied")
    assert app.page.evaluate("() => navigator.clipboard.readText()") == "Changed."
    app.page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(new Error()); }")
    app.say("/copy")
    app.sees("did not let this page copy")
    with app.page.expect_download() as export:
        id = app.say("/export")
    assert export.value.suggested_filename == f"hermes-{id}.md" and "Change the gate" in export.value.path().read_text()
    app.say("/rewind")
    expect(box(app)).to_have_value("Change the gate")
    expect(app.page.locator(".said")).to_have_count(0)
    app.sees("gate.txt")
    box(app).press_sequentially("/rewind undo")
    expect(box(app)).to_have_value("/rewind undo")
    box(app).fill("/help")
    box(app).press("ControlOrMeta+a")
    box(app).press("ControlOrMeta+c")
    box(app).fill("Change the gate")
    box(app).press("ControlOrMeta+v")
    expect(box(app)).to_have_value("/help")


def test_a_message_interrupts_where_the_setting_says_so(app):
    app.say("Wait", call("terminal", command="seq 3; touch counted; sleep 100"), "Changing course.")
    wait_until((app.home.workspace / "counted").exists)
    app.say("/busy interrupt")
    app.sees("During a turn: interrupt")
    app.say("No, stop")
    app.sees("Changing course.")
    expect(app.page.locator(".tail")).to_have_text("1\n2\n3")
