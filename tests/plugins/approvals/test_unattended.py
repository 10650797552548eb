import json
import shutil

import pytest

from hermes.testing import call
from tests.helpers import Terminal

pytestmark = pytest.mark.usefixtures("in_process")

COMMAND = "rm -r victim; echo ran >> marks"


def waiting(home):
    return json.loads(home.run("approvals", "list", "--json").stdout)


@pytest.fixture
def folder(home, endpoint, victim):
    home.configure(approvals={"mode": "manual"})
    endpoint.script(call("terminal", command=COMMAND), "All done.")
    return victim()


def test_by_default_the_model_is_told_why_and_goes_on(home, endpoint, folder):
    run = home.run("-z", "tidy")
    assert (run.returncode, run.stdout, folder.exists()) == (0, "All done.\n", True)
    assert COMMAND in run.stderr and "nobody is there" in endpoint.requests[-1]["messages"][-1]["content"]
    assert waiting(home) == []


def test_yolo(home, folder):
    assert home.run("--yolo", "-z", "tidy").returncode == 0 and not folder.exists()


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_parked_turn_is_carried_on_by_its_answer(home, endpoint, folder, answer):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    run = home.run("-z", "tidy")
    [question] = waiting(home)
    assert (run.returncode, run.stdout, question["arguments"]["command"]) == (1, "", COMMAND)
    assert f"hermes approvals approve {question['id']}" in run.stderr
    assert COMMAND in home.run("approvals", "list").stdout

    run = home.run("approvals", answer, question["id"])
    assert (run.returncode, run.stdout, folder.exists()) == (0, "All done.\n", answer == "deny")
    again = home.run("approvals", "approve", question["id"])
    assert again.returncode == 1 and "No waiting question" in again.stderr and waiting(home) == []


def test_a_question_outlives_kill_9_and_is_never_taken_for_a_refusal(home, folder):
    with Terminal(home) as chat:
        chat.expect("> ")
        chat.type("tidy\n")
        chat.expect("Answer: ")
        chat.type("\n")  # Enter alone decides nothing
        chat.expect("Answer: ")
    assert home.run("-c").returncode == 1 and folder.exists()
    with Terminal(home, "-c") as chat:
        chat.expect(COMMAND)
    [question] = waiting(home)
    assert home.run("approvals", "approve", question["id"]).stdout == "All done.\n"
    assert (home.workspace / "marks").read_text() == "ran\n" and not folder.exists()


def test_a_live_chats_question_is_answered_from_another_process(home, folder):
    with Terminal(home) as chat:
        chat.expect("> ")
        chat.type("tidy\n")
        chat.expect("Answer: ")
        assert home.run("approvals", "approve", waiting(home)[0]["id"]).stdout == "All done.\n"
        chat.expect("All done.")
    assert (home.workspace / "marks").read_text() == "ran\n"


def test_a_parked_question_does_not_go_back_to_the_model(home, endpoint, victim):
    home.configure(approvals={"unattended": "park"})
    endpoint.script(call("terminal", command=COMMAND), "ASK", "All done.")
    victim()
    assert home.run("-z", "tidy").returncode == home.run("-c").returncode == 1
    assert len(endpoint.requests) == 2


def test_a_parked_command_does_not_run_without_the_variable_that_it_was_written_for(home, endpoint, victim):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    commands = "export PART=old", "rm -r victim/$PART", "export PART=old; echo $PART"
    endpoint.script(*(call("terminal", command=command) for command in commands), "All done.")
    folder = victim()
    home.run("-z", "tidy")
    assert home.run("approvals", "approve", waiting(home)[0]["id"]).stdout == "All done.\n"
    assert folder.exists() and "$PART" in endpoint.results[1] and endpoint.results[2] == "Output:\nold"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_nor_does_one_that_leaves_the_sandbox(home, endpoint, victim):
    removal = call("terminal", command="rm -r victim/${PART}", unsandboxed=True)
    endpoint.script(call("terminal", command="export PART=old"), removal, "All done.")
    folder = victim()
    home.run("--yolo", "-z", "tidy")
    assert folder.exists() and "$PART" in endpoint.results[1]


@pytest.mark.parametrize(
    ("config", "helps"),
    [({"approvals": {"ask": [{"tool": "memory"}]}}, ["--yolo"]), ({"memory": {"write_approval": True}}, [])],
)
def test_a_refusal_advises_only_what_would_help(home, endpoint, config, helps):
    home.configure(**config)
    endpoint.script(call("memory", action="add", target="user", content="Likes tea."), "All done.")
    advice = home.run("-z", "remember").stderr.partition("To allow it")[2]
    assert "park" in advice and [way for way in ("--yolo", "approvals.allow") if way in advice] == helps
