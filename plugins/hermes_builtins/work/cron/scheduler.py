"""Running each occurrence of a job once, however many schedulers there are.

A job's lease is held through its run. The run is recorded in the store before the job's next time is moved on, and
an occurrence that has a record is never begun again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, nullcontext
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from hermes import HermesError, Profile, State
from hermes.files import take_lock
from hermes.store import read_state, read_states
from hermes_builtins.lib.clock import zone_of
from hermes_builtins.lib.sharing.api import is_leased, lease
from hermes_builtins.work.cron import jobs, parked_runs
from hermes_builtins.work.cron.jobs import LATE, Job, now
from hermes_builtins.work.cron.jobs_file import JobsFile
from hermes_builtins.work.cron.locks import is_original_running, lock_file
from hermes_builtins.work.cron.options import Options
from hermes_builtins.work.cron.outputs import NAMESPACE, PARKED, RUNNING, is_from_the_future, result_of
from hermes_builtins.work.cron.runner import Run
from hermes_builtins.work.cron.times import next_time, read_time, written

POLL_SECONDS = 1
MAX_SLEEP = timedelta(seconds=30)
Outcome = dict[str, Any]


async def is_under_way(profile: Profile, id: str) -> bool:
    """Return whether a live process runs the job."""
    return await is_leased(await profile.store(), f"cron:{jobs.slug(id)}")


def describe(outcome: Outcome) -> str:
    notes = " ".join(filter(None, [outcome["late"], outcome["error"], outcome["delivery_error"]]))
    return f"{outcome['name']}: {result_of(outcome)}. {notes}".strip()


class Scheduler:
    """The loop that starts a profile's jobs when they are due.

    `soonest` is the earliest time to come, as of the last look. `report` gets problems, and a line for each run
    unless `ended` takes those.
    """

    def __init__(
        self, profile: Profile, report: Callable[[str], None], ended: Callable[[Outcome], None] | None = None
    ) -> None:
        self._profile = profile
        self._report = report
        self._ended = ended or (lambda outcome: report(describe(outcome)))
        self._stamps: list[tuple[int, int] | None] = []
        self._last_error = ""
        limit = profile.config.section("cron", Options).max_parallel_jobs
        self._slots = asyncio.Semaphore(limit) if limit else nullcontext()
        self.running: dict[str, asyncio.Task[Outcome | None]] = {}
        self.soonest = now()
        self._has_checked = False

    @property
    def needs_check(self) -> bool:
        """Whether a job may be due. That is also so when the clock has been set back since the last check."""
        return not timedelta(0) < self.soonest - now() <= MAX_SLEEP

    async def poll(self) -> None:
        """Start what is due, if anything may be. A problem is reported once."""
        profile = self._profile
        stamps = [*map(_stamp, (jobs.jobs_path(profile), profile.config.path, profile.secrets.path))]
        if stamps == self._stamps and not self.needs_check:
            return
        profile.refresh()
        self._stamps = stamps
        try:
            await self.start_due()
            self._last_error = ""
        except HermesError as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                self._report(self._last_error)

    async def aclose(self) -> None:
        """Cancel the runs that are under way. Their records stay, so the next scheduler takes them up."""
        tasks = list(self.running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def start_due(self) -> list[asyncio.Task[Outcome | None]]:
        profile = self._profile
        if is_original_running(profile):  # it cannot see our record of runs, so each job would run twice
            self.soonest = now()
            raise HermesError("The original's gateway runs this home's jobs, so none is run here until it stops.")
        store = await self._profile.store()
        if not self._has_checked:
            await parked_runs.list_parked(profile)
            self._has_checked = True
        cut_off = [state.value["job"]["id"] for state in await read_states(store, NAMESPACE, RUNNING)]
        work = {id: partial(run_job, profile, id) for id in (*cut_off, *self._due_ids())}
        for state in await read_states(store, NAMESPACE, PARKED):
            work[state.key] = partial(parked_runs.finish, profile, state.value["session"], may_run=True)
        started = {id: asyncio.create_task(self._attempt(id, work[id])) for id in work if id not in self.running}
        self.running |= started
        return list(started.values())

    async def _attempt(self, id: str, work: Callable[[], Awaitable[Outcome | None]]) -> Outcome | None:
        try:
            async with self._slots:
                if outcome := await work():
                    self._ended(outcome)
                return outcome
        except (HermesError, OSError) as error:  # its record stays, so it is taken up again
            self._report(f"The job {id} could not run: {error}")
            return {"status": "error"}
        finally:
            del self.running[id]

    def _due_ids(self) -> list[str]:
        due = []
        self.soonest = now() + MAX_SLEEP
        with jobs.changing(self._profile) as every:
            for job in every:
                at = self.plan_next_run(job)
                if job.get("run_requested_at") or (at and at <= now()):
                    due.append(job["id"])
                elif at:
                    self.soonest = min(self.soonest, at)
        return due

    def plan_next_run(self, job: Job) -> datetime | None:
        """Bring a job's next run up to date, and return its time.

        No job stays scheduled without a next run: it gets one, or ends, or is marked with its fault.
        """
        if jobs.fired_early(self._profile, job):
            job |= {"enabled": True, "state": "scheduled", "next_run_at": job["schedule"]["run_at"]}
            job["repeat"] = jobs.repeat_of(job) | {"completed": 0}
        if not jobs.is_active(job):
            return None
        try:
            at = jobs.due_at(self._profile, job)
            schedule = jobs.schedule_of(self._profile, job)
            zone = zone_of(self._profile, job.get("timezone"))
            next_time(schedule, now(), zone)  # raises if the schedule cannot be used
        except HermesError as error:
            if job.get("last_error") != str(error):
                self._report(f"The job {job['name']} cannot be scheduled: {error}")
            job |= {"state": "error", "last_error": str(error)}
            return None
        if not at:
            job |= {"enabled": False, "state": "completed"}
        elif not job.get("next_run_at") or job.get("state") == "error" or at != read_time(job["next_run_at"], zone):
            job |= {"schedule": schedule, "next_run_at": written(at, zone), "state": "scheduled"}
        return at


async def run_job(profile: Profile, id: str) -> Outcome | None:
    """Finish its run that was cut off, or else do the one that is due. None if another has it, or none is."""
    store = await profile.store()
    async with lease(store, f"cron:{jobs.slug(id)}") as is_ours:
        if not is_ours:
            return None
        state = await read_state(store, NAMESPACE, RUNNING + id)
        if not state.value:
            job = await profile.get(JobsFile).read(id)
            record = _occurrence(profile, job) if job else None
            if not record:
                return None
            earlier = (await read_state(store, NAMESPACE, record["key"])).value
            if earlier and not is_from_the_future(earlier):  # jobs.json, or the clock, was put back a little
                await _advance(profile, record)
                return None
            await store.set_state(State(NAMESPACE, state.key, record))
            state = await read_state(store, NAMESPACE, state.key)
        await _advance(profile, state.value)
        outcome = await Run(profile, state).complete()
    # The answer may have come while the run was being put aside.
    return await parked_runs.finish(profile, outcome["session_id"], may_run=False) or outcome


def _occurrence(profile: Profile, job: Job) -> dict[str, Any] | None:
    zone = zone_of(profile, job.get("timezone"))
    requested = job.get("run_requested_at")
    started = now()
    at = jobs.due_at(profile, job) if jobs.is_active(job) and job.get("state") != "error" else None
    scheduled = bool(at and at <= started)
    due = at if scheduled else requested and read_time(requested, zone)
    if not due:
        return None
    late = f"It was due at {written(due, zone)}, and ran late; any later times until now were missed."
    return {
        "version": 1,
        "key": f"run/{job['id']}/{due.isoformat()}",
        "job": job,
        "scheduled": scheduled,
        "due": written(due, zone),
        "started": started.isoformat(),
        "late": late if scheduled and started - due > LATE else "",
        "session": f"cron_{jobs.slug(job['id'])}_{started.astimezone(zone):%Y%m%d_%H%M%S_%f}",
        "file": f"{started.astimezone(zone):%Y-%m-%d_%H-%M-%S_%f}"[:-3],
    }


async def _advance(profile: Profile, record: dict[str, Any]) -> None:
    """Take the occurrence off the job. Doing so again changes nothing."""
    was = record["job"]

    def advance(job: Job) -> None:
        if job.get("run_requested_at") == was.get("run_requested_at"):
            job.pop("run_requested_at", None)
        is_moved_on = job.get("next_run_at") != was.get("next_run_at") or job.get("state") == "completed"
        if not record["scheduled"] or is_moved_on:
            return
        zone = zone_of(profile, job.get("timezone"))
        repeat = jobs.repeat_of(job)
        coming = next_time(jobs.schedule_of(profile, job), now(), zone, last=read_time(record["due"], zone))
        job["repeat"] = repeat = repeat | {"completed": repeat["completed"] + 1}
        if coming and repeat["completed"] < (repeat["times"] or float("inf")):
            job["next_run_at"] = written(coming, zone)
        else:
            job |= {"next_run_at": None, "enabled": False, "state": "completed"}

    await profile.get(JobsFile).change(was["id"], advance)


async def serve(profile: Profile) -> None:
    async with aclosing(Scheduler(profile, profile.notify)) as scheduler:
        with lock_file(profile, "scheduler") as presence:
            while True:
                take_lock(presence, wait=False)  # it only shows that there is one
                await scheduler.poll()
                await asyncio.sleep(POLL_SECONDS)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
