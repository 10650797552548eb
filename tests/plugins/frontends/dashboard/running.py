"""The real `hermes dashboard` on a free port, and Chromium."""

import re
import shutil
import time
from contextlib import contextmanager

from hermes import Opened, Record, Reply, Setup, TurnEnded, Usage, UserMessage


@contextmanager
def dashboard(process):
    """Gives the link that the process prints."""
    with process:
        try:
            line = process.stdout.readline()
            found = re.search(r"http://\S+", line)
            assert found, line + process.stderr.read()
            yield found[0]
        finally:
            process.terminate()
            process.communicate(timeout=60)
    assert process.returncode == 0


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    # No name resolves, so neither the browser nor a faulty page reaches another machine.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*offline, "--disable-gpu"])


async def store_long_session(profile, id, messages):
    entries = [Opened(Setup(), str(profile.home), "cli")]
    for n in range(1, messages // 2 + 1):
        text = f"Answer {n}. Here is **what I found**, in `report.py`:\n\n- {'one point and ' * 12}\n- another\n"
        text += "\n```python\ndef total(rows):\n    return sum(row.amount for row in rows)\n```"
        entries += [UserMessage(f"Question {n}?"), Reply(text, usage=Usage(900, 80)), TurnEnded("completed")]
    await (await profile.store()).create(id, [Record(seq, time.time(), entry) for seq, entry in enumerate(entries, 1)])
