"""Schedules as people write them, turned into the original's three kinds: once, interval and cron."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any

from cronsim import CronSimError

from hermes import HermesError
from hermes_builtins.lib.durations import WEEK, parse_duration
from hermes_builtins.work.cron.steps import misleading_step
from hermes_builtins.work.cron.times import LONGEST_RHYTHM, cron_times, read_time, written

MAX_LENGTH = 200
EXAMPLES = "Write it as `30m` (once), `every 2h`, `every weekday at 08:30`, `0 9 * * 1-5` or `2027-03-01T09:00`."
NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "midnight": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
USUAL_TIMES = {"morning": "09:00", "evening": "18:00", "night": "21:00"}
_NAMES_A_TIME = re.compile(r"\bat\b|\d[:.]\d|\d ?[ap]\.?m|noon", re.IGNORECASE)
_CLOCK = r"(?:noon|midnight|\d{1,2}(?:[:.]\d\d)? ?(?:[ap]\.?m\.?)?)"
_CLOCKS = rf"{_CLOCK}(?:(?:, ?|,? and ){_CLOCK})*"
_DAY_SETS = {r"day|daily|morning|evening|night": "*", r"(week|work(ing )?|business )days?": "1-5", r"weekends?": "0,6"}


def parse_schedule(text: str, now: datetime, zone: tzinfo) -> dict[str, Any]:
    """Parse a schedule. One that names days but no time of day gets a usual one, which its `display` then shows."""
    try:
        return _parse(text, now, zone)
    except HermesError:
        if _NAMES_A_TIME.search(text) or not text.strip(" ."):
            raise
        with suppress(HermesError):
            return _parse(_with_usual_time(text), now, zone)
        raise


def assumption_in(text: str) -> str:
    """Return a sentence on the time of day that a valid schedule was given for want of one, or ""."""
    if not text.strip():
        return ""
    try:
        _parse(text, datetime.now(UTC), UTC)
    except HermesError:
        return f"No time of day was given, so {_usual_time(text)} is assumed. Change the schedule for another."
    return ""


def _usual_time(text: str) -> str:
    return next((clock for word, clock in USUAL_TIMES.items() if word in text.lower().split()), USUAL_TIMES["morning"])


def _with_usual_time(text: str) -> str:
    days, *start = re.split(r"(,? (?:starting|from) .*)", " ".join(text.split()).rstrip("."), flags=re.IGNORECASE)
    return f"{days} at {_usual_time(text)}{''.join(start)}"


def _parse(text: str, now: datetime, zone: tzinfo) -> dict[str, Any]:
    display = " ".join(text.split())
    words = display.lower().rstrip(".")
    if len(words) > MAX_LENGTH:
        raise HermesError(f"The schedule is over {MAX_LENGTH} characters. {EXAMPLES}")
    try:
        _refuse_named_date(words)
        if moment := _one_time(words, now, zone):
            return _once(words, written(moment, zone))
        if rhythm := _rhythm(words, now, zone):
            return rhythm | {"display": display}
        span = _span(re.sub(r"^every (other )?", lambda found: "2 " if found[1] else "", words))
        if span is not None and words.startswith("every "):
            if span < timedelta(minutes=1):
                raise ValueError("a job can run once a minute at most")
            now + span  # raises if it is out of range
            minutes = span / timedelta(minutes=1)
            return {"kind": "interval", "minutes": int(minutes) if minutes % 1 == 0 else minutes, "display": display}
        expression = NICKNAMES.get(words.removeprefix("@")) or _in_words(words) or _cron_fields(words)
        if next(cron_times(expression, now), None) is None:
            raise ValueError("it never comes")
    except (ValueError, OverflowError, CronSimError) as error:
        raise HermesError(f"{display!r} is not a schedule: {str(error).lower()}. {EXAMPLES}") from None
    return {"kind": "cron", "expr": expression, "display": display}


def parse_new_schedule(text: str, now: datetime, zone: tzinfo) -> dict[str, Any]:
    """Parse a schedule that is being typed, and refuse a misleading step. A stored one fires as cron has it."""
    schedule = parse_schedule(text, now, zone)
    if problem := misleading_step(schedule):
        raise HermesError(problem)
    return schedule


def _refuse_named_date(words: str) -> None:
    """Say how to write a date such as `31 feb`, whose day would otherwise be read as an hour."""
    if re.match(r"[\d*][^ a-z]* [\d*?]\S* [\d*?l]", words):  # cron has months' names too
        return
    for word in re.findall(r"[a-z]{3,}", words):
        if any(month.startswith(word) for month in MONTHS):
            raise ValueError("write its date in numbers, with the year first, or in cron syntax to repeat it")


def _span(words: str) -> timedelta | None:
    for text in (words, f"1 {words}"):  # "every hour" has no count
        with suppress(ValueError):
            # Months and years follow the calendar, so they are no fixed interval.
            return timedelta(seconds=parse_duration(text, max_unit=WEEK))
    return None


def _rhythm(words: str, now: datetime, zone: tzinfo) -> dict[str, Any] | None:
    """Parse a schedule by the clock that skips days or weeks, such as `every other friday at 9`.

    It counts from its first time: the next one, or the first on or after a date that follows `starting`.
    """
    words, _, start = re.sub(r",? (starting( on| from)?|from) ", "|", words).partition("|")
    words = re.sub(r"^(fortnightly|biweekly|every fortnight)\b", "every 2 weeks", words)
    found = re.fullmatch(r"(?:every|each) (other|\d+(?= days| weeks)) (?:(days?|weeks?),? )?(.+)", words)
    if not found or not re.search(rf"\bat\b|{'|'.join(day[:3] for day in DAYS)}|\d:", found[3]):
        return None
    count = 2 if found[1] == "other" else int(found[1])
    if not 1 <= count <= LONGEST_RHYTHM:
        raise ValueError(f"its count must be from 1 to {LONGEST_RHYTHM}")
    unit = "day" if (found[2] or "").startswith("day") else "week"
    rest = found[3].removeprefix("on ")
    if unit == "week" and not re.search("|".join(day[:3] for day in DAYS) + "|weekend", rest):
        raise ValueError("name a day of the week, as in `every other friday at 9`")
    expression = _in_words(f"every day {rest}" if unit == "day" else f"every {rest}")
    if not expression:
        raise ValueError("it names no time of day")
    after = read_time(start, zone) - timedelta(seconds=1) if start else now
    first = next(cron_times(expression, after.astimezone(zone))).date()
    if unit == "week":
        first -= timedelta(days=first.weekday())
    return {"kind": "cron", "expr": expression, "every": count, "unit": unit, "counted_from": first.isoformat()}


def _once(words: str, run_at: str) -> dict[str, Any]:
    """Return a schedule for one time. Unless it is a delay or names an offset, it follows the user to another zone."""
    words = words.removeprefix("once ")
    if _span(words.removeprefix("in ")) is not None or re.search(r"-\d\d[t ].*(z|[+-]\d[\d:]*)$", words):
        return {"kind": "once", "run_at": run_at, "display": f"once at {run_at}"}
    face = datetime.fromisoformat(run_at).replace(tzinfo=None)
    return {"kind": "once", "run_at": run_at, "display": f"once at {face.isoformat()}", "by_the_clock": True}


def _one_time(words: str, now: datetime, zone: tzinfo) -> datetime | None:
    words = re.sub(r"^once |^at (?=\d{4})", "", words)
    today = now.astimezone(zone).date()
    if re.match(r"(at )?\d{4}-\d\d-\d\d", words):
        return read_time(words.removeprefix("at ").replace(" at ", " "), zone)
    if re.match(r"in |\d", words) and (span := _span(words.removeprefix("in "))) is not None:
        return now + span
    if re.match(r"\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b", words):
        raise ValueError("day and month could be either way round")
    found = re.fullmatch(rf"(?:(today|tomorrow|(?:next|on) [a-z]+)(?: at)?|at) ({_CLOCK})", words)
    if not found:
        return None
    day = found[1] or ""
    clock = _clock(found[2])
    if day.endswith("days"):
        return None
    moments = [datetime.combine(today + timedelta(days=ahead), clock, zone) for ahead in range(8)]
    if day in ("today", "tomorrow"):
        return moments[day == "tomorrow"].astimezone(UTC)
    if day:
        ahead = moments[day.startswith("next") :]
        moments = [each for each in ahead if each.isoweekday() % 7 == _day_number(day.split()[1])]
    return next(each.astimezone(UTC) for each in moments if each > now)


def _in_words(words: str) -> str:
    found = re.fullmatch(rf"(?P<days>[a-z].*?)(?:,? at|,)? (?P<clocks>{_CLOCKS})", words)
    found = re.fullmatch(rf"(?:at )?(?P<clocks>{_CLOCKS}),? (?P<days>[a-z][^:]*)", words) or found
    if not found:
        if re.fullmatch(r"(every|each) [a-z ,-]*days?|every weekend|.* of (every|each|the) month", words):
            raise ValueError("it names no time of day")
        return ""
    clocks = [_clock(each) for each in re.findall(_CLOCK, found["clocks"])]
    if (
        re.search("evening|night", found["days"])
        and any(0 < clock.hour < 12 for clock in clocks)
        and "m" not in found["clocks"]
    ):
        raise ValueError("add am or pm to its time")
    hours = sorted({clock.hour for clock in clocks})
    minutes = sorted({clock.minute for clock in clocks})
    if len(hours) > 1 and len(minutes) > 1:
        raise ValueError("its times differ in both hour and minute, so make a job for each")
    return f"{','.join(map(str, minutes))} {','.join(map(str, hours))} {_day_fields(found['days'])}"


def _day_fields(words: str) -> str:
    if "month" in words and not re.search("|".join(DAYS), words):
        shape = r"((every|each) month|monthly) on( the)? (day )?X( day)?"
        shape += r"|(on |every )?(the )?X( day)? of (every|each|the) month"
        found = re.fullmatch(shape.replace("X", r"(?:first|last|\d\d?(?:st|nd|rd|th)?)"), words)
        if not found:
            raise ValueError("name one day of the month, as in `every month on the 1st at 9:00`")
        return f"{'L' if 'last' in found[0] else re.sub('[^0-9]', '', found[0]) or 1} * *"
    days = re.sub(r"^((every|each) week on|weekly on|every|each|on) ", "", words)
    for pattern, field in _DAY_SETS.items():
        if re.fullmatch(pattern, days):
            return f"* * {field}"
    numbers: set[int] = set()
    for part in re.split(r",? and |, ?| ?[/&] ?| ", re.sub(r" ?- ?| to | through ", "-", days)):
        first, _, last = part.partition("-")
        start = _day_number(first)
        end = _day_number(last or first)
        numbers |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    if days == words and len(numbers) == 1 and not days.endswith("days"):
        raise ValueError(f"write `every {days}` to repeat it, or `next {days}` for once")
    return f"* * {','.join(map(str, sorted(numbers)))}"


def _cron_fields(words: str) -> str:
    fields = words.split()
    if len(fields) not in (5, 6) or not re.match(r"[\d*]", words):
        raise ValueError("it is not in a known form")
    if fields[5:] and not fields[5].isdecimal():  # most often written for a scheduler that has the seconds first
        raise ValueError("of six fields the last is the second, and a job can run once a minute at most")
    fields[4] = re.sub(r"[a-z]{3,}", lambda name: str(_day_number(name[0])), fields[4])
    fields[4] = re.sub(r"(?<=[1-6]-)0", "7", fields[4])  # a range that ends on Sunday
    return " ".join(fields).replace("?", "*").upper()


def _day_number(word: str) -> int:
    for number, day in enumerate(DAYS):
        if len(word) >= 3 and (day.startswith(word) or word == f"{day}s"):
            return number
    raise ValueError(f"`{word}` is no day of the week")


def _clock(words: str) -> time:
    if words in ("noon", "midnight"):
        return time(12 if words == "noon" else 0)
    hour, minute, *_ = *map(int, re.findall(r"\d+", words)), 0
    if half := re.search("[ap]", words):
        if not 1 <= hour <= 12:
            raise ValueError(f"`{words}` is no time of day")
        hour %= 12
        if half[0] == "p":
            hour += 12
    if hour > 23 or minute > 59:
        raise ValueError(f"`{words.strip()}` is no time of day: the last hour is 23, and the last minute 59")
    return time(hour, minute)
