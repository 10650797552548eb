import json
import signal
import subprocess

import pytest

from hermes import ProviderError, Reply, Usage
from hermes.testing import call
from tests.helpers import wait_until, without_listing


def user_texts(endpoint):
    messages = endpoint.requests[-1]["messages"]
    return [without_listing(message["content"]) for message in messages if message["role"] == "user"]


def test_only_the_answer_is_printed(home, endpoint):
    (home.workspace / "note.txt").write_text("quince\n")
    endpoint.script(["Let me look.", call("read_file", path="note.txt")], "It says quince.")
    run = home.run("-z", "What does the note say?")
    assert (run.returncode, run.stdout, run.stderr) == (0, "It says quince.\n", "")
    assert "quince" in endpoint.results[0]
    assert endpoint.sizes[0] <= 10_000


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-z", "Review"], "Review\n\npiped\ntext"),
        (["-z", "Review", "--no-stdin"], "Review"),
        (["chat", "--query-file", "-"], "piped\ntext"),
        (["chat", "--query-file", "task.txt"], "from a\nfile"),
        ([], "piped\ntext"),
    ],
)
def test_where_the_prompt_comes_from(home, endpoint, arguments, expected):
    (home.workspace / "task.txt").write_bytes(b"\xef\xbb\xbffrom a\r\nfile\r\n")
    endpoint.script("ok")
    assert home.run(*arguments, input="piped\ntext\n").stdout == "ok\n"
    assert user_texts(endpoint) == [expected]


def test_a_silent_pipe_gets_a_line_and_is_still_read(home, endpoint):
    endpoint.script("ok")
    process = home.start("-z", "Review", stdin=subprocess.PIPE)
    assert "--no-stdin" in process.stderr.readline()
    assert process.communicate("late") == ("ok\n", "")
    assert user_texts(endpoint) == ["Review\n\nlate"]


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-z", " "], 2, "There is no prompt"),
        (["-z", "a", "-q", "b"], 2, "in one way"),
        (["--query-file", "absent"], 2, "does not exist"),
        (["-z", "a", "--max-turns", "0"], 2, "--max-turns"),
        (["-z", "a", "--usage-file", "no/where.json"], 2, "does not exist"),
        (["sesions"], 2, "Did you mean sessions?"),
        (["-z", "a", "-t", "flie"], 1, "Did you mean file?"),
        (["-z", "a", "-c"], 1, "no earlier session"),
        (["-z", "a", "-r", "nope"], 1, "hermes sessions list"),
    ],
)
def test_a_mistake_is_named_before_any_request(home, endpoint, arguments, code, message):
    run = home.run(*arguments)
    assert (run.returncode, run.stdout, endpoint.requests) == (code, "", [])
    assert message in run.stderr and "Traceback" not in run.stderr


@pytest.mark.usefixtures("in_process")
def test_a_failure_exits_non_zero_and_still_writes_usage(home, endpoint):
    endpoint.script(Reply(calls=(call("todo"),), usage=Usage(100, 7)), ProviderError("key was revoked", status=401))
    run = home.run("-z", "go", "--usage-file", "usage.json")
    usage = json.loads((home.workspace / "usage.json").read_text())
    assert (run.returncode, run.stdout) == (1, "")
    assert "401" in run.stderr and "key was revoked" in run.stderr and "revoked" in usage["failure"]
    expected = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107, "api_calls": 1, "model": "scripted"}
    assert usage.items() >= (expected | {"completed": False, "failed": True, "estimated_cost_usd": None}).items()


@pytest.mark.usefixtures("in_process")
def test_a_broken_config_stops_the_run_before_any_request(home, endpoint):
    (home.path / ".env").write_text(f"OPENROUTER_API_KEY=sk-or-paid-key\nOPENROUTER_BASE_URL={endpoint.url}\n")
    (home.path / "config.yaml").write_text("model:\n  provider: custom\n default: local\n")
    run = home.run("-z", "hi", "--usage-file", "usage.json")
    assert (run.returncode, endpoint.requests) == (1, [])
    assert f"{home.path / 'config.yaml'}, line 3" in run.stderr
    assert json.loads((home.workspace / "usage.json").read_text())["failed"]


@pytest.mark.usefixtures("in_process")
def test_json_events_run_from_the_session_to_the_result(home, endpoint):
    endpoint.script(call("todo"), "Done.")
    events = [json.loads(line) for line in home.run("-z", "go", "--json").stdout.splitlines()]
    kinds = ["session", "user_message", "reply", "call_started", "call_finished", "delta", "reply", "turn_ended"]
    assert [event["type"] for event in events] == [*kinds, "result"]
    assert (events[-1]["status"], events[-1]["answer"]) == ("completed", "Done.")


@pytest.mark.usefixtures("in_process")
def test_sessions_resume_by_id_title_or_recency(home, endpoint):
    endpoint.default = "ok"
    first = home.run("chat", "-Q", "-q", "one", "--title", "Garden Plan").stderr.split("session_id: ")[1].strip()
    home.run("-z", "other")
    home.run("-c", "-z", "other again")
    assert user_texts(endpoint) == ["other", "other again"]
    for arguments in (["-r", first], ["-c", "garden plan", "chat"], ["chat", "-r", "latest"]):
        before = endpoint.requests[-1]
        home.run(*arguments, "-q", "more")
    assert user_texts(endpoint) == ["one", "more", "more", "more"]
    assert endpoint.requests[-1] | {"messages": endpoint.requests[-1]["messages"][:-2]} == before
    home.run("sessions", "rename", first, "Beds\x1b[31m")
    listed = json.loads(home.run("sessions", "list", "--json").stdout)
    assert [(session["preview"], session["messages"]) for session in listed] == [("one", 8), ("other", 4)]
    assert "Beds[31m" in home.run("sessions", "list").stdout


@pytest.mark.usefixtures("in_process")
def test_the_model_comes_from_the_flag_then_the_variable(home, endpoint):
    endpoint.default = "ok"
    home.environ["HERMES_INFERENCE_MODEL"] = "from-variable"
    home.run("-z", "hi")
    home.run("-m", "from-flag", "chat", "-q", "hi")
    assert [request["model"] for request in endpoint.requests] == ["from-variable", "from-flag"]


@pytest.mark.usefixtures("in_process")
def test_an_image_is_attached(home, endpoint):
    (home.workspace / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    endpoint.script("ok")
    home.run("-z", "What is this?", "--image", "a.png")
    assert "data:image/png;base64,iVBORw0KGgo=" in json.dumps(endpoint.requests[0])


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_turn_goes_on_without_a_new_message(home, endpoint, stop, code):
    marks = home.workspace / "marks"
    endpoint.script(call("terminal", command="echo x >> marks; touch marked; sleep 20"), "Went on.")
    with home.start("-z", "go") as process:
        wait_until((home.workspace / "marked").exists)
        process.send_signal(stop)
        assert process.wait(10) == code
    assert home.run("-c").stdout == "Went on.\n"
    assert "interrupted" in endpoint.results[0]
    assert marks.read_text() == "x\n"
    assert (home.run("-c").stdout, len(endpoint.requests)) == ("Went on.\n", 2)


def test_piped_input_that_is_not_text_is_refused(home, endpoint):
    run = home.run("-z", "Review", input="notes".encode("utf-16-le").decode())
    assert (run.returncode, "binary or UTF-16" in run.stderr, endpoint.requests) == (1, True, [])


def test_a_failed_call_is_told_in_words(home, endpoint):
    home.configure(approvals={"deny": ["git push*"]})
    endpoint.script(call("terminal", command="git push"), "I may not.")
    said = home.run("chat", "-q", "Ship it").stderr
    assert "terminal denied: Not run: " in said and "approvals.deny" in said and '{"error"' not in said
