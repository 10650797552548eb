"""The keys that act on a turn, and what is drawn of its work, in both modes in tmux."""

import json
import re
import shutil
import time

import pytest

from hermes.testing import call
from tests.helpers import install, lay_out
from tests.plugins.frontends.terminal_chat.tmux import Tmux

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed"),
    pytest.mark.parametrize("mode", ["--cli", "--tui"]),
]
GIVING = """
from hermes import SlashCommand, SlashResult, hookimpl, tool

@tool
def check() -> dict:
    "Check."
    return {"diagnostics": [f"a.py:{line}: error: bad" for line in range(1, 8)]}

@hookimpl
def tools():
    return [check]

@hookimpl
def slash_commands():
    result = SlashResult("One file:\\n--- a\\n+++ a\\n@@ -1 +1 @@\\n-went\\n+came", draft="once more", copy="é copied")
    return [SlashCommand("give", "Give.", lambda *_: result)]
"""


@pytest.fixture
def tmux(home, endpoint, mode):
    home.configure(learning={"enabled": False}, approvals={"mode": "manual", "ask": ["touch *"]})
    lay_out(home.workspace, {"src/garden_beds.py": "north\nsouth\n", "src/gate.py": "oak\n"})
    install(home, "giving", GIVING)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        home.environ.pop(name, None)
    home.environ["SSH_CONNECTION"] = "test"  # so that no clipboard of this machine is written to
    with Tmux(home, rows=60) as tmux:
        tmux.start(mode)
        yield tmux


def test_steering_taking_back_detaching_and_esc(tmux, endpoint):
    endpoint.script(call("terminal", command="echo fi''rst; sleep 60"), call("terminal", command="seq 9; sleep 60"))
    endpoint.script("Understood.")
    tmux.say("work")
    tmux.expect(r"│ first[\s\S]*Ctrl\+B twice or /detach")
    tmux.say("mind the bees")
    tmux.expect("Waits for the next step: mind the bees\nUp takes it back")
    tmux.keys("Up")
    tmux.expect("Waits for", gone=True)
    tmux.expect("> mind the bees")
    tmux.keys("M-Enter", "a", "M-j")
    time.sleep(0.7)  # an Alt key that had passed for an Esc would have interrupted by now
    tmux.keys("Escape")
    time.sleep(0.2)  # as a hand types it, and not as one key code
    tmux.keys("Enter")
    tmux.type("@gdnb")
    tmux.expect(r"@src/garden_beds\.py")
    tmux.keys("Escape")
    tmux.expect("garden_beds", gone=True)
    tmux.keys("Tab")
    tmux.expect(r"> mind the bees\n  aj?\n  @src/garden_beds\.py")
    tmux.say(":2")
    assert "interrupted" not in tmux.expect("Waits for")
    tmux.keys("C-b")
    tmux.expect(r"\[in the background\][\s\S]*│ 9")
    assert ">\nsouth\n<" in endpoint.requests[1]["messages"][-1]["content"]
    tmux.type("stop that")
    tmux.keys("Escape")
    tmux.expect(r"\[interrupted\].*\n(.*\n){4}  │ 9\s+Interrupted")
    tmux.keys("Enter")
    tmux.expect("Understood")
    assert "8\n9" in endpoint.requests[2]["messages"][-2]["content"]


def test_planning_and_refusing_with_words(tmux, endpoint, home):
    plan = call("propose_plan", plan="# Two beds\n\n- dig **deep**\n- sow")
    endpoint.script(plan, plan, call("terminal", command="touch made"), "As you say.")
    tmux.keys("BTab")
    tmux.expect("plan mode ·")
    tmux.say("plant")
    tmux.expect(r"│ Two beds[\s\S]*• dig deep[\s\S]*2\. keep planning[\s\S]*Answer:")
    tmux.say("water too")
    tmux.expect(r"water too[\s\S]*2\. keep planning[\s\S]*Answer:")
    tmux.expect(r"\[not accepted\]")
    tmux.say("1")
    tmux.expect(r"4\. deny[\s\S]*Answer:")
    tmux.expect("plan mode ·", gone=True)
    tmux.say("yes but elsewhere")
    tmux.expect(r"Refused, with those words[\s\S]*As you say")
    results = json.dumps(endpoint.requests[-1])
    assert "water too" in results and "yes but elsewhere" in results
    assert not (home.workspace / "made").exists()


def test_what_is_drawn_of_calls_and_commands(tmux, endpoint):
    steps = {"Dig": "completed", "Sow": "in_progress", "Water": "pending"}
    todos = [{"id": name, "content": name, "status": status} for name, status in steps.items()]
    endpoint.script(
        call("todo", todos=todos), call("terminal", command="seq 20"), call("read_file", path="src/gate.py")
    )
    endpoint.script(call("write_file", path="src/gate.py", content="ash\n"), call("check"), "Done.")
    tmux.say("!echo sha''red")
    tmux.expect(r"│ shared\n\s*The model gets that output")
    tmux.say("work on @gone.py")
    screen = tmux.expect(r"Done\.")
    assert "There is no file gone.py" in screen and "shared" in json.dumps(endpoint.requests[0])
    assert re.search(r"1 of 3 done.*\n  \[x\] Dig\n  \[>\] Sow\n  \[ \] Water\n", screen)
    assert "│ …\n  │ 17\n  │ 18\n  │ 19\n  │ 20\n" in screen and "│ -oak\n  │ +ash" in screen
    assert "! a.py:5: error: bad\n  ! … 2 more lines" in screen
    tmux.say("/give")
    tmux.expect(r"Copied 8 characters to tmux's buffer[\s\S]*> once more")
    assert tmux.run("show-buffer") == "é copied" and re.search(r"\[31m(\x1b\[\d+m)*-went", tmux.screen("-e"))


def test_rewind_puts_the_prompt_back_and_a_bad_mention_stays_in_the_input(tmux, endpoint, home):
    endpoint.script(call("terminal", command="echo ash > src/gate.py"), "Changed.")
    tmux.say("quit")
    tmux.expect(r"Changed\.")
    tmux.expect("Esc stops", gone=True)
    tmux.say("/diff")
    tmux.expect(r"-oak\n\+ash")
    assert re.search(r"\[32m(\x1b\[\d+m)*\+ash", tmux.screen("-e"))
    tmux.say("/rewind")
    tmux.expect(r"\n> quit *\nscripted ·")
    assert (home.workspace / "src/gate.py").read_text() == "oak\n"
    tmux.say(" @src/gate.py:9")
    tmux.expect(r"has 1 line[\s\S]*\n> quit @src/gate.py:9 *\n")


def test_enter_completes_half_a_mention_and_sends_a_whole_one(tmux, endpoint):
    endpoint.script("Read.")
    tmux.type("see @ga")
    tmux.expect(r"@src/garden_beds\.py")
    tmux.keys("Enter")
    tmux.expect(r"> see @src/gate\.py")
    assert not endpoint.requests
    tmux.keys("Enter")
    tmux.expect(r"Attached src/gate\.py[\s\S]*Read\.")


@pytest.mark.parametrize("way", ["type", "paste"])
def test_a_command_that_is_given_straight_after_a_rewind_is_run(tmux, endpoint, way):
    endpoint.script("Planted.")
    tmux.say("plant oaks")
    tmux.expect(r"Planted\.")
    tmux.expect("Esc stops", gone=True)
    tmux.say("/rewind")
    tmux.expect(r"\n> plant oaks *\nscripted ·")
    getattr(tmux, way)("/rewind undo")
    tmux.expect(r"\n> /rewind undo")
    tmux.keys("Enter")
    tmux.expect("Brought back 1 turn")
    tmux.keys("C-s")
    tmux.expect(r"\n> plant oaks *\nscripted ·")
    tmux.paste("/srv/beds")
    tmux.expect(r"\n> plant oaks/srv/beds")
    assert len(endpoint.requests) == 1
