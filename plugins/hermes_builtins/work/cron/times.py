"""Reading and writing times, and when a schedule fires."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from cronsim import CronSim, CronSimError

from hermes import HermesError

UNIT_DAYS = {"day": 1, "week": 7}
LONGEST_RHYTHM = 366
Schedule = Mapping[str, Any]


def read_time(text: Any, zone: tzinfo) -> datetime:
    """Parse a time into UTC. Python compares times of one zone by their clock faces, which repeat in autumn."""
    try:
        moment = datetime.fromisoformat(str(text).strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise HermesError(f"{text!r} is not a time. Write it as 2027-03-01T09:00.") from None


def written(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).isoformat(timespec="seconds")


def on_the_clock(text: Any, zone: tzinfo) -> datetime:
    """Parse a time that may have been written in another zone, and return that date and time of day in `zone`."""
    moment = read_time(text, zone)
    face = datetime.fromisoformat(str(text).strip().upper()).replace(tzinfo=None)
    if moment.astimezone(zone).replace(tzinfo=None) == face:  # its offset tells which of a repeated hour is meant
        return moment
    return face.replace(tzinfo=zone).astimezone(UTC)


def cron_times(expression: str, after: datetime) -> CronSim:
    fields = expression.split()
    # A sixth field is the seconds. The original has it last, and cronsim first.
    return CronSim(" ".join(fields[5:] + fields[:5]), after)


def next_time(schedule: Schedule, after: datetime, zone: tzinfo, last: datetime | None = None) -> datetime | None:
    """Return the first time later than `after`, in UTC. An interval keeps the rhythm of its `last` time."""
    try:
        if schedule["kind"] == "once":
            at = read_time(schedule["run_at"], zone)
            return at if at > after else None
        if schedule["kind"] == "interval":
            step = timedelta(minutes=float(schedule["minutes"]))
            if step < timedelta(minutes=1):
                raise ValueError("under a minute")
            return (last or after) + step * ((after - (last or after)) // step + 1)
        times = (each.astimezone(UTC) for each in cron_times(schedule["expr"], after.astimezone(zone)))
        return next((each for each in times if each > after and _is_in_rhythm(schedule, each, zone)), None)
    except (CronSimError, KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise HermesError(f"The schedule {dict(schedule)} cannot be used ({error}). Write it anew.") from None


def fires_at(schedule: Schedule, moment: datetime, zone: tzinfo) -> bool:
    return next_time(schedule, moment - timedelta(seconds=1), zone) == moment


def _is_in_rhythm(schedule: Schedule, moment: datetime, zone: tzinfo) -> bool:
    """Return whether the moment lies in a day or week that counts, in a schedule such as "every other Friday"."""
    if "every" not in schedule:
        return True
    days = (moment.astimezone(zone).date() - date.fromisoformat(schedule["counted_from"])).days
    count = int(schedule["every"])
    if not 1 <= count <= LONGEST_RHYTHM:
        raise ValueError(f"`every` is not from 1 to {LONGEST_RHYTHM}")
    return days >= 0 and days // UNIT_DAYS[schedule["unit"]] % count == 0
