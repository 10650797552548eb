"""Scheduled jobs."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from hermes_builtins.server.api import ApiError
from hermes_builtins.server.replies import Json
from hermes_builtins.server.routes.common import served
from hermes_builtins.work.cron.api import Jobs

router = APIRouter(prefix="/api/jobs", tags=["jobs"])


class JobFields(BaseModel, extra="forbid"):
    name: str | None = None
    schedule: str | None = None
    prompt: str | None = None
    deliver: str | None = None
    skills: list[str] | None = None
    repeat: int | None = None
    enabled: bool | None = None
    timezone: str | None = None
    model: str | None = None
    provider: str | None = None
    script: str | None = None
    no_agent: bool | None = None
    workdir: str | None = None
    context_from: list[str] | None = None
    enabled_toolsets: list[str] | None = None


@router.get("")
async def list_jobs(request: Request, include_disabled: bool = False) -> Json:
    return Json({"jobs": [job for job in await _jobs(request).every() if include_disabled or job["enabled"]]})


@router.post("")
async def create_job(request: Request, body: JobFields) -> Json:
    jobs = _jobs(request)
    job = await jobs.create(body.model_dump(exclude_none=True, exclude={"enabled"}))
    return Json({"job": await jobs.act(job["id"], "pause") if body.enabled is False else job})


@router.get("/{id}")
async def get_job(request: Request, id: str) -> Json:
    return Json({"job": await _find(request, id)})


@router.patch("/{id}")
async def edit_job(request: Request, id: str, body: JobFields) -> Json:
    """Change the fields given. An empty text clears one."""
    jobs, job = _jobs(request), await _find(request, id)
    fields = body.model_dump(exclude_none=True, exclude={"enabled"})
    if fields or body.enabled is None:
        job = await jobs.edit(id, fields)
    if body.enabled is not None:
        job = await jobs.act(id, "resume" if body.enabled else "pause")
    return Json({"job": job})


@router.delete("/{id}")
async def delete_job(request: Request, id: str) -> Json:
    await _find(request, id)
    await _jobs(request).act(id, "remove")
    return Json({"ok": True})


@router.post("/{id}/{action}")
async def act_on_job(request: Request, id: str, action: Literal["pause", "resume", "run"]) -> Json:
    """`run` asks the gateway's scheduler for one more run, unless one is asked for or under way already."""
    await _find(request, id)
    return Json({"job": await _jobs(request).act(id, action)})


def _jobs(request: Request) -> Jobs:
    profile = served(request).profile
    profile.refresh()  # a job is checked against the platforms and keys that are set up now
    return profile.get(Jobs)


async def _find(request: Request, id: str) -> dict[str, Any]:
    if not (job := next((job for job in await _jobs(request).every() if job["id"] == id), None)):
        raise ApiError(404, "job_not_found", f"There is no job {id}. See GET /api/jobs?include_disabled=true.")
    return job
