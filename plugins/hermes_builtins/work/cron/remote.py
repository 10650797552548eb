"""Jobs in a cluster: we pick each job's next time, and a Temporal timer fires it on some worker."""

import asyncio
import math
import time

from hermes import HermesError, Profile
from hermes.hooks import invoke
from hermes.profile import Verbatim
from hermes.store import read_state, read_states
from hermes_builtins.cluster.api import Cluster
from hermes_builtins.work.cron import SOURCE, jobs, parked_runs
from hermes_builtins.work.cron.jobs import Job
from hermes_builtins.work.cron.outputs import NAMESPACE, PARKED, RUNNING
from hermes_builtins.work.cron.scheduler import MAX_SLEEP, Scheduler, describe, run_job

LOOK_SECONDS = 2
# A job that another process was running is looked at again after this, and not at once.
SHORTEST_WAIT = 1


async def keep_timers(profile: Profile) -> None:
    """Wake the workflow of each job that is new or has changed. Timers that are set go on without this."""
    cluster = profile.get(Cluster)
    seen = dict[str, object]()
    while True:
        now = {job["id"]: _timing(profile, job) for job in await invoke(jobs.read_jobs, profile)}
        for id in now.keys() | seen.keys():
            if now.get(id) != seen.get(id):
                await cluster.wake(SOURCE, id)
        seen = {**now}
        await asyncio.sleep(LOOK_SECONDS)


def _timing(profile: Profile, job: Job) -> list[object]:
    """Return all that a job's timer depends on. Correcting a clock that ran ahead changes it with no edit."""
    stored = [*map(job.get, ("schedule", "next_run_at", "run_requested_at", "enabled", "state", "timezone"))]
    try:
        return [*stored, jobs.fired_early(profile, job), job.get("next_run_at") and jobs.due_at(profile, job)]
    except HermesError:  # the worker marks the job with it
        return stored


async def run_and_plan(profile: Profile, id: str) -> float | None:
    await invoke(_next_time, profile, id)  # a job that was written by hand gets its first time
    if outcome := await run_job(profile, id):
        profile.notify(Verbatim(describe(outcome)))
    coming: float | None = await invoke(_next_time, profile, id)
    store = await profile.store()
    for state in await read_states(store, NAMESPACE, PARKED):
        if state.value["job"]["id"] == id and not await parked_runs.finish(
            profile, state.value["session"], may_run=True
        ):
            coming = min(coming or math.inf, time.time() + MAX_SLEEP.total_seconds())
    if (await read_state(store, NAMESPACE, RUNNING + id)).value:  # its holder may be frozen
        coming = 0
    if coming is not None and coming < time.time():
        return time.time() + SHORTEST_WAIT
    return coming


def _next_time(profile: Profile, id: str) -> float | None:
    with jobs.changing(profile) as every:
        job = next((job for job in every if job["id"] == id), None)
        at = job and Scheduler(profile, profile.notify).plan_next_run(job)
    return at.timestamp() if at else None
