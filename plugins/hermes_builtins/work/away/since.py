"""The time that a report starts from."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise

from hermes import HermesError, Profile, UserMessage
from hermes_builtins.lib.clock import WEEKDAYS, local_time, zone_of
from hermes_builtins.lib.durations import DAY, MINUTE, YEAR, parse_duration

PAUSE = 30 * MINUTE  # a shorter silence is no absence
SESSIONS_READ = 10
SESSIONS_LISTED = 1000
WITHOUT_A_PERSON = ("cron", "kanban", "batch", "review", "subagent", "scenario")
FORMS = "Write a span such as 8h, a time such as 18:00, yesterday, a weekday, or a date such as 2027-03-01."


async def last_here(profile: Profile) -> float:
    """Return when the owner's latest absence began, so that a greeting on their return does not empty the report."""
    store = await profile.store()
    sessions = await store.sessions(SESSIONS_LISTED, {"user": "", "parent": ""})
    attended = [info for info in sessions if info.source not in WITHOUT_A_PERSON]
    times = [time.time()]
    for info in attended[:SESSIONS_READ]:
        for _, at, entry in await store.read(info.id):
            if isinstance(entry, UserMessage) and entry.origin == "user":
                times.append(at)
    for later, earlier in pairwise(sorted(times, reverse=True)):
        if later - earlier >= PAUSE:
            return max(earlier, time.time() - YEAR)
    return time.time() - DAY


def parse_since(profile: Profile, text: str) -> float:
    words = " ".join(text.lower().split()).removeprefix("since ").removesuffix(" ago")
    moment = _moment(profile, words)
    if moment is None:
        raise HermesError(f"{text.strip()!r} is not a time. {FORMS}")
    if not 0 <= time.time() - moment <= YEAR + DAY:
        raise HermesError(f"{text.strip()!r} is not within the last year. {FORMS}")
    return moment


def _moment(profile: Profile, words: str) -> float | None:
    with suppress(ValueError):
        return time.time() - parse_duration(words)
    zone = zone_of(profile)
    with suppress(ValueError, OverflowError):
        written = datetime.fromisoformat(words.upper())
        return (written if written.tzinfo else written.replace(tzinfo=zone)).timestamp()

    found = re.fullmatch(r"(?:last )?([a-z]*?)(?: ?(?:at )?([01]?\d|2[0-3]):([0-5]\d))?", words)
    if not found or not words:
        return None
    now = local_time(profile).astimezone(zone)
    today = now.replace(hour=int(found[2] or 0), minute=int(found[3] or 0), second=0, microsecond=0)
    days_back = {"": int(today > now), "today": 0, "yesterday": 1}
    for number, weekday in enumerate(WEEKDAYS):
        days_back[weekday] = days_back[weekday[:3]] = (now.weekday() - number) % 7 or 7
    return (today - timedelta(days_back[found[1]])).timestamp() if found[1] in days_back else None
