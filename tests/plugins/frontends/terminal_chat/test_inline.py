"""The chat on a bare pseudo-terminal, where every byte that it writes is seen."""

import signal

import pytest

from hermes.testing import call
from tests.helpers import Terminal, install, wait_until, without_listing, without_time

SLOW_START = """
import os, time
from hermes import hookimpl

@hookimpl
def tools(session):
    while not os.path.exists("go"):
        time.sleep(0.01)
    session.notify("At last.")
"""


def test_a_question_commands_a_signal_and_control_characters(home, endpoint):
    home.configure(learning={"enabled": False}, display={"bell_on_complete": True})
    endpoint.script(
        call("clarify", question="Which \x1b[5mbed?", choices=["north", "south"]),
        "Planted \x1b]0;title\x07there. <http://a.example/%1B%5B8m> &#27;[8m \x9b8m",
        call("terminal", command=r"printf '\033]52;c;eA==\a\033[8mseen\n'; touch began; sleep 20"),
        "Carried on.",
        "Fresh.",
    )
    with Terminal(home) as terminal:
        for wait_for, keys in (("> ", "plant\n"), (r"2\. south", "2\n"), (r"there\.[\s\S]*\a", "/hlep\n")):
            terminal.expect(wait_for)
            terminal.type(keys)
        terminal.expect(r"Did you mean /help\?")
        assert endpoint.results[0]["user_response"] == "south"
        terminal.type("/usr/bin is a path, not a command\n")
        wait_until((home.workspace / "began").exists)
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Interrupted")
        for keys, wait_for in (("/CONTINUE", "Carried on"), ("/new", "new session"), ("/model big", "Model: big")):
            terminal.type(keys + "\n")
            terminal.expect(wait_for)
        terminal.type("one\n\n  two\n")  # a paste that the terminal did not mark
        terminal.expect(r"Fresh\.[\s\S]*\a")
        terminal.process.terminate()
        terminal.expect(r"hermes -r \w+")
        assert terminal.process.wait(10) == 143
        assert not [code for code in ("\x1b]", "\x1b[8m", "\x1b[5m", "\x9b") if code in terminal.screen]
    assert endpoint.requests[-1]["model"] == "big"
    [message] = endpoint.requests[-1]["messages"][1:]
    assert without_listing(without_time(message["content"])) == "one\n\n  two"


def test_a_dumb_terminal_gets_plain_lines(home, endpoint):
    home.configure(learning={"enabled": False}, display={"interface": "tui"})
    endpoint.script(call("clarify", question="Which bed?", choices=["north", "south"]), "**Planted** \x1b[5mthere.")
    with Terminal(home, term="dumb") as terminal:
        for wait_for, keys in (("> ", "plant\n"), (r"2\. south[\s\S]*Answer: ", "2\n"), (r"there\.\s+> ", "\x04")):
            terminal.expect(wait_for)
            terminal.type(keys)
        terminal.expect(r"hermes -r \w+")
        assert terminal.process.wait(10) == 0
        assert "\x1b" not in terminal.screen and terminal.screen.count("plant\r") == 1
    assert endpoint.results[0]["user_response"] == "south"


def test_a_question_outlives_its_process(home, endpoint):
    endpoint.script(call("clarify", question="Which bed?"), "Planted.")
    with Terminal(home) as terminal:
        terminal.type("plant\n")  # before the prompt is there
        terminal.expect(r"Which bed\?[\s\S]*Answer: ")
    with Terminal(home, "-c") as terminal:
        terminal.expect(r"Which bed\?[\s\S]*Answer: ")
        terminal.type("the shady one\n")
        terminal.expect("Planted")
    assert endpoint.results[0]["user_response"] == "the shady one"


def test_keys_are_taken_while_the_session_opens_and_a_warning_gets_a_line_of_its_own(home, endpoint):
    install(home, "slow", SLOW_START)
    endpoint.script("Planted.")
    with Terminal(home) as terminal:
        terminal.expect("> ")
        terminal.type("plx\x7fé")
        terminal.expect("> plé")
        (home.workspace / "go").touch()
        terminal.expect(r"\r\x1b\[KAt last\.[\s\S]*░")
        terminal.type("nt\n")
        terminal.expect("Planted")
    assert without_listing(without_time(endpoint.requests[0]["messages"][-1]["content"])) == "plént"


def test_with_nobody_there_the_model_is_told_to_decide(home, endpoint):
    endpoint.script(call("clarify", question="Which bed?"), "Chose north.")
    assert home.run("-z", "plant").stdout == "Chose north.\n"
    assert "Nobody is there" in endpoint.results[0]["user_response"]


def test_without_a_terminal_either_mode_is_a_single_query_that_loads_no_screen(home, endpoint):
    endpoint.script("One.", "Two.")
    home.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    for option, answer in (("--tui", "One.\n"), ("--cli", "Two.\n")):
        done = home.run(option, input="hello")
        assert done.stdout == answer
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported and not imported & {"rich", "prompt_toolkit", "textual"}


@pytest.mark.usefixtures("in_process")
def test_resume_latest_in_a_folder(home, endpoint):
    endpoint.default = "Noted."
    for name in ("north", "south"):
        (home.workspace / name).mkdir()
        home.run("--in", name, "-z", f"about {name}")
    endpoint.script(call("terminal", command="pwd"))
    assert home.run("--resume", "latest", "--in", "north", "-z", "more").returncode == 0
    assert endpoint.requests[-1]["messages"][1]["content"] == "about north"
    assert endpoint.results == [f"Output:\n{home.workspace / 'north'}"]
    home.run("-z", "about the gate", "--title", "gate")
    endpoint.script(call("terminal", command="pwd"))
    home.run("-r", "gate", "--in", "south", "-z", "more")
    assert endpoint.results == [f"Output:\n{home.workspace / 'south'}"]
    assert "no earlier session in" in home.run("-c", "--in", "..", "-z", "more").stderr
