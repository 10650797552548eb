"""Asking, downloading and remembering: the real hub client against a hub on loopback."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.providers.embedded.models import need_extra, tiny_model

need_extra()

from hermes_providers.embedded.weights import DEFAULT, FALLBACK  # noqa: E402

pytestmark = pytest.mark.slow

COMMIT = "c" * 40
EMPTY_GGUF = b"GGUF\3\0\0\0" + bytes(16)
OPEN = """
import sys
from hermes import HermesError, ModelChoice, Profile
from hermes.cli import warn

async def info(profile):
    choice = ModelChoice("embedded", sys.argv[1], {"unasked": "unasked" in sys.argv})
    return await (await profile.provider(choice)).info()

profile = Profile(notify=warn)
try:
    print(profile.run(info(profile)))
except HermesError as error:
    sys.exit(str(error))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.command, self.path))
        owner, name, *rest = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        files = self.server.repos.get(f"{owner}/{name}", {})
        listing = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
        body = files.get(rest[-1], b"") if rest else json.dumps(listing).encode()
        self.send_response(200 if files else self.server.otherwise)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if self.server.claimed_size:
            self.send_header("X-Linked-Size", str(self.server.claimed_size))
        self.end_headers()
        if self.command == "GET" and self.path.endswith(".safetensors"):
            self.server.flowing.wait()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repos, server.asked, server.otherwise = {FALLBACK: tiny_model()}, [], 403
        server.claimed_size, server.flowing = 0, threading.Event()
        server.flowing.set()
        home.environ = {name: value for name, value in home.environ.items() if not name.startswith("HF_")}
        home.environ |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_DISABLE_TELEMETRY": "1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.flowing.set()
        server.shutdown()


def open_model(home, name="", *flags):
    command = [sys.executable, "-c", OPEN, name, *flags]
    return subprocess.run(command, env=home.environ, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def answer_on_terminal(home, answer):
    screen, terminal = pytest.importorskip("pty", reason="needs a Unix terminal").openpty()
    pytest.importorskip("termios").tcsetwinsize(terminal, (24, 80))
    os.write(screen, answer)
    command = [sys.executable, "-c", OPEN, "", "unasked"]
    done = subprocess.run(command, env=home.environ, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, text=True)
    done.stderr = os.read(screen, 100_000).decode()
    os.close(screen)
    os.close(terminal)
    return done


def downloads(hub):
    return [path.rpartition("/")[2] for method, path in hub.asked if method == "GET" and "/resolve/" in path]


def partial_files(home):
    return [path for path in home.path.parent.rglob("*") if path.suffix in (".incomplete", ".part")]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_refused_default_falls_back_once_and_the_hub_is_never_asked_again(home, hub):
    first = open_model(home)
    assert first.stdout == "ModelInfo(window=512, slow=True)\n", first.stderr
    assert f"refuses the default model, {DEFAULT}" in first.stderr
    hub.asked.clear()
    again = open_model(home, "", "unasked")
    assert (again.stdout, hub.asked) == (first.stdout, [])
    assert again.stderr == f"Using the embedded model {FALLBACK}, which is on this computer.\n"


def test_a_home_that_fell_back_to_smollm2_keeps_it(home, hub, tmp_path):
    (weights := tmp_path / "converted.gguf").write_bytes(EMPTY_GGUF)
    notes = home.path.parent / ".cache/huggingface/assets/hermes-kernel/v1/default"
    notes.mkdir(parents=True)
    note = {"name": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "path": str(weights)}
    (notes / "e3b0c44298fc1c14.json").write_text(json.dumps(note))
    done = open_model(home, "", "unasked")
    assert (done.returncode, hub.asked) == (0, [])
    assert "SmolLM2-1.7B-Instruct, which is on this computer" in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_download_leaves_no_partial_file(home, hub, ending):
    hub.flowing.clear()
    with home.start("--provider", "embedded", "-z", "hi") as hermes:
        try:
            wait_until(lambda: "model.safetensors" in downloads(hub))
            assert partial_files(home)
            hermes.send_signal(ending)
            said = hermes.communicate(timeout=30)[1]
        finally:
            hermes.kill()
    if ending == signal.SIGINT:
        assert (hermes.returncode, partial_files(home)) == (130, [])
        assert said.splitlines()[-1].startswith("The download was stopped.")
    wait_until(lambda: not partial_files(home))
    hub.flowing.set()
    assert open_model(home).returncode == 0


def test_a_stopped_conversion_starts_again_without_the_hub(home, hub):
    with home.start("--provider", "embedded", "-z", "hi") as hermes:
        assert any(line.startswith("Converting") for line in hermes.stderr)
        hermes.send_signal(signal.SIGINT)
        assert hermes.stderr.read().startswith("The conversion was stopped.")
    assert (hermes.returncode, partial_files(home)) == (130, [])
    hub.asked.clear()
    assert (open_model(home).stdout, hub.asked) == ("ModelInfo(window=512, slow=True)\n", [])


def test_a_model_too_large_for_the_disk_is_refused_before_its_download(home, hub):
    hub.claimed_size = 10**15
    assert "is free. Make room, or set HF_HOME" in open_model(home).stderr
    assert not downloads(hub)


def test_a_terminal_shows_one_bar_for_each_step_and_no_file_names(home, hub):
    shown = answer_on_terminal(home, b"y\n").stderr
    assert set(re.findall(r"\r([^\r]*): +\d+%", shown)) == {"Downloading", "Converting"}


def test_the_default_is_one_file_of_its_repo(home, hub):
    hub.repos[DEFAULT.partition(":")[0]] = {"Qwen3.5-4B-Q4_K_M.gguf": EMPTY_GGUF, "Qwen3.5-4B-Q8_0.gguf": EMPTY_GGUF}
    assert open_model(home).stdout == "ModelInfo(window=8192, slow=True)\n"
    assert downloads(hub) == ["Qwen3.5-4B-Q4_K_M.gguf"]


def test_an_outage_is_not_a_refusal(home, hub):
    hub.otherwise = 500
    assert "Cannot download unsloth" in open_model(home).stderr
    assert not any(FALLBACK in path for _, path in hub.asked)


def test_a_named_model_has_no_fallback(home, hub):
    assert "does not serve some/model (HTTP 403)" in open_model(home, "some/model").stderr
    assert not downloads(hub)


def test_a_model_that_cannot_be_converted_is_refused_before_its_weights(home, hub):
    hub.repos["some/model"] = tiny_model(model_type="gemma")
    assert "is a gemma model" in open_model(home, "some/model").stderr
    assert "model.safetensors" not in downloads(hub)


def test_unasked_with_no_terminal_gives_the_commands(home, hub):
    done = open_model(home, "", "unasked")
    assert (done.returncode, hub.asked) == (1, [])
    assert "hermes --provider embedded" in done.stderr and "hermes config set OPENROUTER_API_KEY" in done.stderr


@pytest.mark.parametrize(("answer", "agreed"), [(b"Yes\n", True), (b"\n", False)])
def test_unasked_downloads_only_after_a_yes(home, hub, answer, agreed):
    done = answer_on_terminal(home, answer)
    assert f"Download {FALLBACK} (" in done.stderr and "MB)" in done.stderr
    assert (done.returncode == 0, bool(downloads(hub))) == (agreed, agreed)
    assert "Download" not in done.stdout


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("name", "cause"), [("typo.gguf", "There is no model at"), ("not an id", "nor a hub id")])
def test_a_wrong_name_is_explained(home, hub, name, cause):
    done = home.run("--provider", "embedded", "--model", name, "-z", "hi")
    assert (done.returncode, done.stdout, hub.asked) == (1, "", [])
    assert cause in done.stderr
