"""The time that a question names, in English or ISO form."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from hermes_builtins.lib.clock import WEEKDAYS

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
DAYS = {"day": 1, "night": 1, "weekend": 4, "week": 7, "month": 30, "year": 365}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
DATES = (
    rf"\b{_YEAR}[-/](?P<month>\d\d?)(?:[-/]{_DAY})?",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH},? (?:of )?{_YEAR}",
    rf"\b(?:in|during|last|of|early|late|mid)[ -]{_MONTH}",
    rf"\b(?:in|during) {_YEAR}",
)


def named_period(question: str, now: datetime) -> tuple[float, float] | None:
    """Return the period's start and end, in seconds since the epoch. A date with no year is the latest such."""
    text = " ".join(question.lower().split())
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for pattern in DATES:
        if found := re.search(pattern, text):
            with suppress(ValueError):  # 31 February is a word like any other
                start, end = _date(found.groupdict(), today)
                return start.timestamp(), end.timestamp()
    days = _days_back(text, today)
    if not days:
        return None
    return (today - timedelta(days[0])).timestamp(), (today - timedelta(days[1] - 1)).timestamp()


def _date(parts: dict[str, str], today: datetime) -> tuple[datetime, datetime]:
    name = parts.get("month") or "1"
    month = int(name) if name.isdigit() else MONTHS.index(name[:3]) + 1
    start = datetime(int(parts.get("year") or today.year), month, int(parts.get("day") or 1), tzinfo=today.tzinfo)
    if start > today and not parts.get("year"):
        start = start.replace(year=start.year - 1)
    if parts.get("day"):
        return start, start + timedelta(1)
    return start, (start + timedelta(31 if parts.get("month") else 366)).replace(day=1)


def _days_back(text: str, today: datetime) -> tuple[float, float] | None:
    """Return how many days ago the first and the last day were."""
    units = "|".join(DAYS)
    found = re.search(rf"\b(\d\d?|{'|'.join(COUNTS)}) ({units})s? ago\b", text)
    if found:
        count = int(found[1]) if found[1].isdigit() else COUNTS.index(found[1]) or 1
        unit = DAYS[found[2]]
        return count * unit + unit // 2, count * unit - unit // 2
    found = re.search(rf"\b(last|past|this) ({units})\b", text)
    if found:
        return DAYS[found[2]] * (2 if found[1] == "last" else 1), 0
    found = re.search(rf"\b(?:last|on) ({'|'.join(WEEKDAYS)})\b", text)
    if found:
        back = (today.weekday() - WEEKDAYS.index(found[1])) % 7 or 7
        return back, back
    found = re.search(r"\b(yesterday|today|this morning)\b", text)
    if found:
        return (1, 1) if found[1] == "yesterday" else (0, 0)
    return None
