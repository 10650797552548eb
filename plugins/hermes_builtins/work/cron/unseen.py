"""Results that wait for a chat in the terminal to show them: a file each, in `cron/unseen/`."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from hermes import HermesError, Profile
from hermes.files import read_text, write_atomic
from hermes.store import readable
from hermes_builtins.lib.clock import shown_time

VERSION = 1
MOST_OF_A_JOB = 5  # a job that runs often must not crowd out a reminder; `cron/output` has the rest
FRESH_SECONDS = 60


def folder_of(profile: Profile) -> Path:
    return profile.home / "cron" / "unseen"


def keep(profile: Profile, job_name: str, text: str) -> None:
    """Keep a result. `job_name` must be safe in a file's name."""
    folder = folder_of(profile)
    data = json.dumps({"version": VERSION, "time": time.time(), "text": text})
    write_atomic(folder / f"{time.time_ns()}.{job_name}.json", data, 0o600)
    for path in sorted(folder.glob(f"*.{job_name}.json"))[:-MOST_OF_A_JOB]:
        path.unlink(missing_ok=True)


def take(profile: Profile) -> list[str]:
    """Return the results that wait, oldest first. Of several open chats, one gets each."""
    texts = []
    for path in sorted(folder_of(profile).glob("[0-9]*.json")):
        taken = path.with_suffix(".taken")
        with suppress(FileNotFoundError):
            os.rename(path, taken)
            texts.append(_text_of(profile, taken))
    return texts


def _text_of(profile: Profile, path: Path) -> str:
    try:
        kept = json.loads(read_text(path))
        readable(kept, path, VERSION)
        text = str(kept["text"])
        if time.time() - kept["time"] > FRESH_SECONDS:
            text += f"\n(from {shown_time(profile, kept['time'])})"
    except (HermesError, ValueError, KeyError, TypeError):
        return f"A job's result in {path} cannot be read. `{profile.command} cron history` lists every run."
    path.unlink()
    return text
