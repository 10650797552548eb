"""`cron/jobs.json`, in the original's format. Keys that we do not know stay as they are."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from hermes import HermesError, Profile
from hermes.convert import BOOLEANS, did_you_mean
from hermes.files import locked, read_text, write_atomic
from hermes.hooks import invoke
from hermes.store import readable
from hermes_builtins.lib.clock import chosen_zone, is_zone_in_doubt, zone_of
from hermes_builtins.lib.sharing.api import together
from hermes_builtins.work.cron.schedule_parser import parse_schedule
from hermes_builtins.work.cron.times import Schedule, fires_at, next_time, on_the_clock, read_time, written

VERSION = 1
MAX_BYTES = 20_000_000
LATE = timedelta(seconds=120)  # a smaller difference between two times is a busy machine, or a clock being trimmed
Job = dict[str, Any]


def now() -> datetime:
    return datetime.now(UTC)


def jobs_path(profile: Profile) -> Path:
    return profile.home / "cron" / "jobs.json"


def _read(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path, MAX_BYTES).strip() or "[]", strict=False)
    except json.JSONDecodeError as error:
        raise HermesError(f"{path}, line {error.lineno}: {error.msg}. No job runs until that is corrected.") from None
    except RecursionError:
        raise HermesError(f"{path} is nested too deeply. No job runs until that is corrected.") from None
    whole: dict[str, Any] = data if isinstance(data, dict) else {"jobs": data}
    listed = whole.get("jobs") if whole else []
    if not isinstance(listed, list) or not all(isinstance(job, dict) for job in listed):
        raise HermesError(f'{path} must hold {{"jobs": [...]}}, with an object for each job. Correct it.')
    readable(whole, path, VERSION)
    seen: set[str] = set()
    for number, job in enumerate(whole.setdefault("jobs", []), 1):
        id = str(job.get("id") or slug(str(job.get("name") or "")) or f"job-{number}")
        job["id"] = f"{id}-{number}" if id in seen else id
        job["name"] = str(job.get("name") or job["id"])
        seen.add(job["id"])
    return whole


def read_jobs(profile: Profile) -> list[Job]:
    with together(profile, jobs_path(profile)):
        return list(_read(jobs_path(profile))["jobs"])


async def list_jobs(profile: Profile) -> list[Job]:
    """Return every job, with `enabled` as a boolean that says whether it will fire."""
    return [job | {"enabled": is_active(job)} for job in await invoke(read_jobs, profile)]


def jobs_locked(home: Path) -> AbstractContextManager[None]:
    return locked(home / "cron" / ".jobs")


@contextmanager
def changing(profile: Profile) -> Iterator[list[Job]]:
    """Yield the jobs under their lock, and write them back if they were changed."""
    with together(profile, jobs_path(profile)), jobs_locked(profile.home):
        whole = _read(jobs_path(profile))
        before = json.dumps(whole)
        yield whole["jobs"]
        if json.dumps(whole) != before:
            whole |= {"version": VERSION, "updated_at": now().isoformat(timespec="seconds")}
            text = json.dumps(whole, indent=2, ensure_ascii=False)
            write_atomic(jobs_path(profile), text.encode(errors="backslashreplace"), mode=0o600)


def find(jobs: list[Job], reference: str) -> Job:
    """Return the job with this id, name or start of an id."""
    wanted = reference.strip().casefold()
    for found in (
        [job for job in jobs if job["id"].casefold() == wanted],
        [job for job in jobs if job["name"].casefold() == wanted],
        [job for job in jobs if wanted and job["id"].startswith(wanted)],
    ):
        if len(found) > 1:
            raise HermesError(f"{reference!r} could be any of {', '.join(job['id'] for job in found)}. Give its id.")
        if found:
            return found[0]
    hint = did_you_mean(reference, (job["name"] for job in jobs))
    raise HermesError(f"There is no job {reference!r}.{hint} See `hermes cron list --all`.")


def slug(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:80]


def is_true(value: Any, default: bool = False) -> bool:
    return default if value is None else BOOLEANS.get(str(value).lower(), bool(value))


def is_active(job: Job) -> bool:
    return is_true(job.get("enabled"), True) and str(job.get("state")).lower() not in ("paused", "completed")


def is_reminder(job: Job) -> bool:
    """Return whether the job's prompt is its result, with no model and no script."""
    return is_true(job.get("no_agent")) and not job.get("script")


def names_in(value: Any) -> list[str]:
    return [str(item).strip() for item in (value.split(",") if isinstance(value, str) else value or ()) if item]


def skills_of(job: Job) -> list[str]:
    return list(dict.fromkeys(names_in(job.get("skills")) or names_in(job.get("skill"))))


def repeat_of(job: Job) -> dict[str, Any]:
    repeat = job.get("repeat")
    repeat = repeat if isinstance(repeat, dict) else {"times": repeat}
    return repeat | {"times": _count(repeat.get("times")) or None, "completed": _count(repeat.get("completed"))}


def _count(value: Any) -> int:
    digits = str(value).strip().removesuffix(".0")  # some programs write every number with a point
    return int(digits) if digits.isdecimal() else 0


def schedule_of(profile: Profile, job: Job) -> Schedule:
    schedule = job.get("schedule")
    if isinstance(schedule, dict):
        schedule = schedule | {"kind": str(schedule.get("kind")).lower()}
        # The computer's zone does not count, since a shell's TZ may differ from the gateway's.
        if schedule.get("by_the_clock") and (job.get("timezone") or chosen_zone(profile)):
            zone = zone_of(profile, job.get("timezone"))
            schedule["run_at"] = written(on_the_clock(schedule.get("run_at"), zone), zone)
        return schedule
    return parse_schedule(str(schedule or ""), now(), zone_of(profile, job.get("timezone")))


def may_be_in_the_wrong_zone(profile: Profile, job: Job) -> bool:
    is_by_the_clock = schedule_of(profile, job)["kind"] != "interval"
    return is_by_the_clock and not job.get("timezone") and is_zone_in_doubt(profile)


def due_at(profile: Profile, job: Job) -> datetime | None:
    """Return the job's next time, which may be past, or None if it has none."""
    zone = zone_of(profile, job.get("timezone"))
    schedule = schedule_of(profile, job)
    if job.get("next_run_at"):
        at: datetime | None = _planned_time(job["next_run_at"], schedule, zone)
    elif job.get("last_run_at"):
        at = next_time(schedule, read_time(job["last_run_at"], zone), zone)
    elif schedule["kind"] == "once":
        at = read_time(schedule.get("run_at"), zone)
    else:
        at = next_time(schedule, now(), zone)
    if at and schedule["kind"] != "once":
        latest = next_time(schedule, now() + LATE, zone)
        if latest and at > latest:  # it was planned by a clock that ran ahead
            return next_time(schedule, now(), zone, last=at)
    return at


def _planned_time(text: Any, schedule: Schedule, zone: tzinfo) -> datetime:
    """Read a job's next time. One that was planned in another zone keeps its time of day: 8:00 stays 8:00."""
    at = read_time(text, zone)
    if not (schedule["kind"] == "cron" or schedule.get("by_the_clock")) or fires_at(schedule, at, zone):
        return at
    on_this_clock = on_the_clock(text, zone)
    return on_this_clock if fires_at(schedule, on_this_clock, zone) else at


def fired_early(profile: Profile, job: Job) -> bool:
    """Return whether a one-time job ended only because the clock ran ahead, and its real time is still to come."""
    schedule = job.get("schedule")
    if job.get("state") != "completed" or not job.get("last_run_at") or not isinstance(schedule, dict):
        return False
    try:
        zone = zone_of(profile, job.get("timezone"))
        ran = read_time(job["last_run_at"], zone)
        wanted = read_time(schedule.get("run_at"), zone)
    except HermesError:  # it has no one time, and it has ended
        return False
    return wanted > now() and ran > now() + LATE
