"""For processes that run long. With `HERMES_LOG_FORMAT=json`, what they say and log is a JSON line on stderr."""

import json
import sys
import time

from hermes import Profile
from hermes.cli import warn


def wants_json(profile: Profile) -> bool:
    return profile.environ.get("HERMES_LOG_FORMAT", "").strip().lower() == "json"


def announce(profile: Profile, text: str, level: str = "INFO", session_id: str = "") -> None:
    if not wants_json(profile):
        return warn(text)
    facts = {"version": 1, "time": time.strftime("%FT%TZ", time.gmtime()), "level": level, "profile": profile.name}
    return print(json.dumps(facts | {"session": session_id or None, "message": text}), file=sys.stderr, flush=True)


def log_notices(profile: Profile) -> None:
    profile.notify = lambda text: announce(profile, text, "WARNING")
