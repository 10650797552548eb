"""Starting and stopping llama.cpp's server.

It gets a process of its own because the binding holds the GIL for the seconds that a model takes to
load, which would freeze Ctrl+C and every other session, and because llama.cpp aborts on some errors.
"""

import asyncio
import json
import secrets
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hermes import HermesError
from hermes_builtins.lib.system.api import APART

LOG_TAIL_BYTES = 1000


class Server(NamedTuple):
    url: str
    key: str
    process: asyncio.subprocess.Process


@asynccontextmanager
async def serve(path: Path, window: int, template: str) -> AsyncIterator[Server]:
    """A server on a free loopback port, behind a new key. With no `template` the model's own is used."""
    key = secrets.token_urlsafe()
    command = sys.executable, "-P", Path(__file__).with_name("worker.py")
    with tempfile.TemporaryFile() as log:
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, so that Ctrl+C ends the turn and leaves the model loaded.
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=log, **APART)
        assert process.stdin and process.stdout
        try:
            settings = {"path": str(path), "key": key, "window": window, "template": template}
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            outcome = json.loads(await process.stdout.readline() or "{}")
            if "url" not in outcome:
                log.seek(0)
                said = log.read()[-LOG_TAIL_BYTES:].decode(errors="replace").strip()
                cause = outcome.get("error") or f"it ended with status {await process.wait()}. {said}"
                raise HermesError(
                    f"llama.cpp cannot load {path}: {cause}\nIf the file is damaged, delete it. "
                    "If memory is short, choose a smaller model or lower model.context_length."
                )
            yield Server(outcome["url"], key, process)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
