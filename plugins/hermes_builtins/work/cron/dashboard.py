"""The routes of the dashboard's Jobs page. It makes its changes through those of `routes.py`."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from hermes import HermesError, Profile
from hermes.files import read_text
from hermes.store import read_states
from hermes_builtins.lib.clock import chosen_zone, zone_of
from hermes_builtins.server.api import ApiError
from hermes_builtins.work.cron import jobs, outputs
from hermes_builtins.work.cron.jobs import LATE, Job
from hermes_builtins.work.cron.locks import is_scheduler_running
from hermes_builtins.work.cron.open_chat import may_run_jobs
from hermes_builtins.work.cron.open_page import OpenPage
from hermes_builtins.work.cron.questions import asking_sessions
from hermes_builtins.work.cron.scheduler import is_under_way
from hermes_builtins.work.cron.steps import misleading_step
from hermes_builtins.work.cron.times import written

LARGEST_SHOWN_BYTES = 5_000_000


def make_router(profile: Profile) -> APIRouter:
    router = APIRouter()

    @router.get("/jobs")
    async def overview(job: str = "", limit: Annotated[int, Query(ge=1)] = 20) -> dict[str, Any]:
        """Return the jobs, each with its last run; and the newest runs of one `job`, or of all."""
        # In this order, so that a run that has just ended is never missing from both.
        every_job = await _jobs_with_activity(profile)
        runs = await _runs(profile)
        chosen = [run for run in runs if job in ("", run["job_id"])]
        return {
            "scheduler_running": is_scheduler_running(profile),
            "runs_here": may_run_jobs(profile),
            "timezone": str(zone_of(profile)),
            "is_timezone_chosen": bool(chosen_zone(profile)),
            "jobs": every_job,
            "last_runs": {run["job_id"]: run for run in reversed(runs)},
            "runs": chosen[:limit],
            "older_runs": len(chosen[limit:]),
        }

    @router.post("/job-results")
    async def look_at_jobs() -> dict[str, Any]:
        """Start the jobs that are due if no gateway does, and return the results to show."""
        await profile.get(OpenPage).look()
        return _results(profile)

    @router.delete("/job-results/{id}")
    async def dismiss_result(id: int) -> dict[str, Any]:
        profile.get(OpenPage).results.pop(id, None)
        return _results(profile)

    @router.get("/job-output")
    def job_output(path: str) -> dict[str, str]:
        file = (profile.home / path.replace("\0", "")).resolve()
        if not file.is_relative_to((profile.home / "cron" / "output").resolve()) or not file.is_file():
            raise ApiError(404, "output_not_found", "That run's output is no longer kept.")
        text = read_text(file, LARGEST_SHOWN_BYTES)
        return {"text": profile.secrets.mask(text.partition(outputs.RESULT_HEADING)[2] or text)}

    return router


def _results(profile: Profile) -> dict[str, Any]:
    return {"results": [{"id": id, "text": text} for id, text in profile.get(OpenPage).results.items()]}


async def _runs(profile: Profile) -> list[dict[str, Any]]:
    runs = [run | {"result": outputs.result_of(run)} for run in await outputs.history(profile)]
    parked = [run for run in runs if run["status"] == "parked"]
    if parked:
        asking = await asking_sessions(await profile.store())
        for run in parked:
            if run["session_id"] not in asking:
                run |= {"result": "answered", "error": ""}
    return runs


async def _jobs_with_activity(profile: Profile) -> list[Job]:
    running = await read_states(await profile.store(), outputs.NAMESPACE, outputs.RUNNING)
    begun = {state.value["job"]["id"] for state in running}
    every = await jobs.list_jobs(profile)
    for job in every:
        job |= _timing(profile, job)
        if job["id"] in begun:
            job["activity"] = "running" if await is_under_way(profile, job["id"]) else "cut off"
        elif job.get("run_requested_at"):
            job["activity"] = "queued"
    return every


def _timing(profile: Profile, job: Job) -> dict[str, Any]:
    """Return the job's timing as the scheduler would see it now. The file says only what it saw last."""
    try:
        zone = zone_of(profile, job.get("timezone"))
        problem = misleading_step(jobs.schedule_of(profile, job))
        at = jobs.due_at(profile, job) if job["enabled"] else None
    except HermesError as error:
        return {"activity": "broken", "problem": str(error), "next_run_at": None, "zone": ""}
    if at:
        activity = "overdue" if at < jobs.now() - LATE else "scheduled"
    else:
        activity = "completed" if job["enabled"] or job.get("state") == "completed" else "paused"
    return {"activity": activity, "problem": problem, "next_run_at": at and written(at, zone), "zone": str(zone)}
