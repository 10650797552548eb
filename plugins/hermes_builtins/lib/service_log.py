"""Logging for processes that run long.

With `HERMES_LOG_FORMAT=json`, what they say and log is a JSON line on stderr.
"""

import json
import sys
import time

from hermes import Profile
from hermes.cli import for_profile, warn

__all__ = ["announce", "log_notices", "wants_json"]


def wants_json(profile: Profile) -> bool:
    """Return whether `HERMES_LOG_FORMAT` asks for JSON lines."""
    return profile.environ.get("HERMES_LOG_FORMAT", "").strip().lower() == "json"


def announce(profile: Profile, text: str, level: str = "INFO", session_id: str = "") -> None:
    """Write one line to stderr: plain `text`, or a JSON object that also has the `level` and the session."""
    if not wants_json(profile):
        warn(text)
        return
    line = {
        "version": 1,
        "time": time.strftime("%FT%TZ", time.gmtime()),
        "level": level,
        "profile": profile.name,
        "session": session_id or None,
        "message": text,
    }
    print(json.dumps(line), file=sys.stderr, flush=True)


def log_notices(profile: Profile) -> None:
    """Send the profile's notices through `announce`, as warnings."""
    profile.notify = lambda text: announce(profile, for_profile(profile, text), "WARNING")
