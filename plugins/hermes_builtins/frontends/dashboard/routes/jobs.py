"""What the Jobs page shows. It makes its changes through the API server's routes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from hermes.files import read_text
from hermes_builtins.frontends.dashboard.routes import Served
from hermes_builtins.server.api import ApiError
from hermes_builtins.work.cron.api import Jobs

router = APIRouter()
LARGEST_SHOWN_BYTES = 5_000_000
RESULT_HEADING = "\n## Response\n\n"


@router.get("/jobs")
async def overview(profile: Served, job: str = "", limit: Annotated[int, Query(ge=1)] = 20) -> dict[str, Any]:
    """The jobs, each with its last run; and the newest runs of one `job`, or of all."""
    profile.refresh()
    jobs = profile.get(Jobs)
    # In this order, so that a run that has just ended is never missing from both.
    state = await jobs.overview()
    runs = await jobs.runs()
    last_runs = {run["job_id"]: run for run in reversed(runs)}
    chosen = [run for run in runs if job in ("", run["job_id"])]
    return state | {"last_runs": last_runs, "runs": chosen[:limit], "older_runs": len(chosen[limit:])}


@router.get("/job-output")
def job_output(profile: Served, path: str) -> dict[str, str]:
    file = (profile.home / path.replace("\0", "")).resolve()
    if not file.is_relative_to((profile.home / "cron" / "output").resolve()) or not file.is_file():
        raise ApiError(404, "output_not_found", "That run's output is no longer kept.")
    text = read_text(file, LARGEST_SHOWN_BYTES)
    return {"text": profile.secrets.mask(text.partition(RESULT_HEADING)[2] or text)}
