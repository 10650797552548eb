"""The real OpenViking and Hindsight servers, on scripted embeddings. Each is found on the PATH."""

import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

from tests.helpers import wait_until
from tests.memory_providers.hosted.fakes import Fake
from tests.servers import free_port, is_listening

WIDTH = 384


class Models(Fake):
    """An OpenAI endpoint. A text's vector counts its words, and every chat gets the same reply."""

    key = None

    def answer(self, method, path, query, body):
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        if path.endswith("/embeddings"):
            texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
            data = [{"object": "embedding", "index": at, "embedding": _vector(text)} for at, text in enumerate(texts)]
            return {"object": "list", "model": "words", "data": data, "usage": usage}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "{}"}}
        return {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}


def _vector(text):
    counts = [1e-3] * WIDTH
    for word in re.findall(r"\w+", text.lower()):
        counts[zlib.crc32(word.encode()) % WIDTH] += 1
    length = sum(count * count for count in counts) ** 0.5
    return [count / length for count in counts]


@contextmanager
def _running(command, folder, port, environ, **popen):
    environ = {"HOME": folder, "PATH": os.defpath, "LITELLM_LOCAL_MODEL_COST_MAP": "True"} | environ
    with (log := Path(folder, "log")).open("w") as output:
        command = [shutil.which(command[0]), *command[1:], "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(command, env=environ, cwd=folder, stdout=output, stderr=output, **popen)
    try:
        wait_until(lambda: is_listening(port) or process.poll() is not None, 110)
        assert process.poll() is None, log.read_text()[-3000:]
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


@contextmanager
def openviking():
    with Models() as models, tempfile.TemporaryDirectory() as folder:
        model = {"provider": "openai", "api_base": f"{models.url}/v1", "api_key": "none", "model": "m"}
        config = {"storage": {"workspace": f"{folder}/data"}, "embedding": {"dense": model | {"dimension": WIDTH}}}
        Path(folder, "ov.conf").write_text(json.dumps(config | {"vlm": model}))
        with _running(["openviking-server", "--config", "ov.conf"], folder, free_port(), {}) as url:
            yield url


@contextmanager
def hindsight():
    with Models() as models, tempfile.TemporaryDirectory() as folder:
        # Its Postgres refuses to run as root.
        user = {"user": pwd.getpwnam("nobody").pw_uid} if os.geteuid() == 0 else {}
        os.chown(folder, user.get("user", -1), -1)
        settings = {
            "LLM_PROVIDER": "none",  # it then keeps text as it came, and draws no facts from it
            "RERANKER_PROVIDER": "rrf",
            "EMBEDDINGS_PROVIDER": "openai",
            "EMBEDDINGS_OPENAI_API_KEY": "none",
            "EMBEDDINGS_OPENAI_MODEL": "words",
            "EMBEDDINGS_OPENAI_BASE_URL": f"{models.url}/v1",
            "DATABASE_URL": f"pg0://tests:{free_port()}",
        }
        environ = {f"HINDSIGHT_API_{name}": value for name, value in settings.items()}
        with _running(["hindsight-api"], folder, free_port(), environ, **user) as url:
            yield url
