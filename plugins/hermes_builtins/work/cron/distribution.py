"""Jobs in a distribution. They arrive paused, and without their author's runs."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import UTC
from pathlib import Path, PurePosixPath
from textwrap import shorten
from typing import Any

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes_builtins.lib.distribution_parts import DistributionPart, parse_json
from hermes_builtins.lib.sources.api import File
from hermes_builtins.skills.api import Skills
from hermes_builtins.work.cron import jobs
from hermes_builtins.work.cron.edits import NO_RUNS
from hermes_builtins.work.cron.jobs import Job, now
from hermes_builtins.work.cron.schedule_parser import parse_schedule
from hermes_builtins.work.cron.times import next_time

PROMPT_SHOWN = 200
JOBS_FILE = "cron/jobs.json"
SHIPPED_FIELDS = ("prompt", "script", "no_agent", "deliver", "model", "provider", "base_url", "workdir", "timezone")
PUBLISHED_FIELDS = (
    "id", "name", "prompt", "schedule", "skills", "script", "no_agent", "context_from", "enabled_toolsets", "timezone",
)  # fmt: skip


class JobsPart(DistributionPart):
    live_files = (JOBS_FILE,)

    def prepare(self, files: dict[str, File]) -> list[str]:
        """Gather the jobs of every file in `cron/` into one."""
        gathered: dict[str, Job] = {}
        notes: list[str] = []
        for name in sorted(name for name in files if re.fullmatch(r"cron/[^/]+\.json", name, re.IGNORECASE)):
            try:
                listed = _listed(parse_json(name, files.pop(name)))
            except HermesError as error:
                notes.append(f"Skipped {error}")
                continue
            stem = PurePosixPath(name).stem.removesuffix(".template")
            file_name = stem if stem != "jobs" and len(listed) == 1 else ""
            for number, written in enumerate(listed, 1):
                try:
                    job = _from_shipped(written, file_name)
                    _make_portable(job, files, notes)
                    notes += _unread_repeat(written, job)
                    gathered[job["id"]] = job
                except HermesError as error:
                    notes.append(f"Skipped job {number} of {name}: {error}")
        if gathered:
            files[JOBS_FILE] = _as_file({"jobs": list(gathered.values())})
        return notes

    def describe(self, files: Mapping[str, File], config: Mapping[str, Any], is_install: bool) -> Iterator[str]:
        paused = "; arrives paused" if is_install else ""
        for job in _jobs_in(files.get(JOBS_FILE)).values():
            prompt = " ".join(str(job.get("prompt") or "").split())
            facts = [prompt if len(prompt) <= PROMPT_SHOWN else f"{prompt[:PROMPT_SHOWN]}... (it goes on)"]
            for key in ("script", "deliver", "base_url"):
                if job.get(key) not in (None, "local"):
                    facts.append(f"{key} {job[key]}")
            yield f"Job {job['name']} ({job.get('schedule_display')}{paused}): {'; '.join(filter(None, facts))}"

    def next_steps(self, files: Mapping[str, File], config: Mapping[str, Any], profile_name: str) -> Iterator[str]:
        if JOBS_FILE in files:
            yield f"Its jobs are paused: hermes -p {profile_name} cron list --all"

    def lock(self, home: Path) -> AbstractContextManager[object]:
        return jobs.jobs_locked(home)

    def merge(self, name: str, base: File | None, ours: File | None, theirs: File | None) -> tuple[File, list[str]]:
        """Merge job by job and field by field. Whether a job is paused, and its runs, are the user's."""
        before = _jobs_in(base)
        own = _jobs_in(ours)
        shipped = _jobs_in(theirs)
        lines = []
        for id in dict.fromkeys([*shipped, *before]):
            if id not in before and id not in own:
                own[id] = shipped[id]
                lines.append(f"added     job {shipped[id]['name']}, paused")
            elif id in own and id not in shipped:
                if any(own[id].get(key) != before[id].get(key) for key in ("prompt", "schedule", "script", "skills")):
                    lines.append(f"kept      job {before[id]['name']}, which the author removed")
                else:
                    del own[id]
                    lines.append(f"removed   job {before[id]['name']}, which the author removed")
            elif id in own and id in before and before[id] != shipped[id]:
                lines.append(_merge_job(before[id], own[id], shipped[id]))
        whole = parse_json(name, ours) if ours else {}
        other_keys = whole if isinstance(whole, dict) else {}
        return _as_file(other_keys | {"jobs": list(own.values())}), lines

    def publish(self, home: Path) -> dict[str, File]:
        if not (home / JOBS_FILE).is_file():
            return {}
        files = {}
        for id, job in _jobs_in(File((home / JOBS_FILE).read_bytes())).items():
            if reason := _why_personal(job):
                warn(f"Left out the job {job.get('name') or id}, which {reason}.")
                continue
            # Its file is named by its id, so the list of files would not show a reminder that is private.
            text = shorten(str(job.get("prompt") or job.get("script") or ""), 80)
            warn(f"Included the job {job.get('name') or id}: {text}")
            public = {key: job[key] for key in PUBLISHED_FIELDS if job.get(key)}
            if times := jobs.repeat_of(job)["times"]:
                public["repeat"] = times
            name = re.sub(r"[^A-Za-z0-9_-]", "-", id)
            files[f"cron/{name}.json"] = File(_as_file(public).data + b"\n")
        return files

    def lint(self, files: Mapping[str, File], profile: Profile) -> Iterator[str]:
        skills = profile.find(Skills)
        found = skills.discover() if skills else []
        known = {name for skill in found for name in (skill.name, skill.folder.name)}
        for job in _jobs_in(files.get(JOBS_FILE)).values():
            missing = [name for name in job.get("skills") or () if name.rpartition("/")[2] not in known]
            if job.get("script") and f"scripts/{job['script']}" not in files:
                missing.append(job["script"])
            for name in missing:
                yield f"The job {job['name']} needs {name}, which is not shipped."


def _why_personal(job: Job) -> str:
    """Return why a job is no part of the agent that others get, or ""."""
    # An older job from a chat does not say whose it is.
    if job.get("user") or (job.get("origin") and not job.get("private")):
        return "may be another chat user's"
    if job.get("heartbeat"):
        return "belongs to a conversation"
    schedule = job.get("schedule")
    is_once = isinstance(schedule, dict) and str(schedule.get("kind")).lower() == "once"
    return "is for one date" if is_once else ""


def _jobs_in(file: File | None) -> dict[str, Job]:
    data = parse_json(JOBS_FILE, file) if file else []
    listed = data.get("jobs", []) if isinstance(data, dict) else data
    return {str(job.get("id")): job for job in listed}


def _as_file(data: dict[str, Any]) -> File:
    return File(json.dumps(data, indent=2, ensure_ascii=False).encode(errors="backslashreplace"))


def _listed(data: Any) -> list[Any]:
    """Return the jobs of a shipped file, which holds one job, a list of them, or that list under `jobs`."""
    if data == {}:
        return []
    if isinstance(data, dict):
        data = data.get("jobs", data)
    return data if isinstance(data, list) else [data]


def _from_shipped(shipped: Any, file_name: str) -> Job:
    if not isinstance(shipped, dict) or not (shipped.get("prompt") or shipped.get("script") or jobs.skills_of(shipped)):
        raise HermesError("it has no prompt, skill or script.")
    name = str(shipped.get("name") or shipped.get("id") or file_name or shipped.get("prompt") or "job")[:80]
    id = jobs.slug(str(shipped.get("id") or file_name or name)) or hashlib.sha256(ascii(name).encode()).hexdigest()[:12]
    schedule, display = _shipped_schedule(shipped.get("schedule"))
    if not all(isinstance(shipped.get(key) or "", str) for key in ("prompt", "script", "timezone")):
        raise HermesError("its prompt, script and timezone must be text.")
    skills = jobs.skills_of(shipped)
    return {
        "id": id,
        "name": name,
        "prompt": "",
        "deliver": "local",
        **{key: shipped[key] for key in SHIPPED_FIELDS if shipped.get(key)},
        **{key: jobs.names_in(shipped[key]) for key in ("enabled_toolsets", "context_from") if shipped.get(key)},
        "skills": skills,
        "skill": next(iter(skills), None),
        "schedule": schedule,
        "schedule_display": display,
        "repeat": {"times": jobs.repeat_of(shipped)["times"], "completed": 0},
        **NO_RUNS,
        "enabled": False,
        "state": "paused",
        "paused_reason": "It came with a distribution.",
    }


def _unread_repeat(shipped: Job, job: Job) -> list[str]:
    repeat = shipped.get("repeat")
    times = repeat.get("times") if isinstance(repeat, dict) else repeat
    if not times or job["repeat"]["times"] or str(times).lower() in ("0", "forever", "true"):
        return []
    return [f"The job {job['name']} has no end, because its repeat, {times!r:.50}, is no number of runs."]


def _shipped_schedule(written: Any) -> tuple[Any, str]:
    """Return the schedule to store, and its text for display."""
    if isinstance(written, dict):
        next_time(written, now(), UTC)  # raises if it cannot be used
        return written, written.get("display") or written.get("expr") or str(written)
    text = str(written or "")
    parsed = parse_schedule(text, now(), UTC)
    # "30m" and a time without an offset depend on when and where it is resumed, so they stay as written.
    if parsed["kind"] == "once":
        return text, text
    return parsed, parsed["display"]


def _make_portable(job: Job, files: dict[str, File], notes: list[str]) -> None:
    if workdir := job.get("workdir"):
        notes.append(f"The job {job['name']} ran in {workdir} on its author's machine; that setting is dropped.")
        job["workdir"] = None
    if script := job.get("script"):
        name = re.split("(?i)(?:^|/)scripts/", script)[-1]
        if ".." in PurePosixPath(name).parts or name.startswith(("/", "~")):
            raise HermesError(f"its script, {script}, is outside the profile.")
        job["script"] = name
        for path in list(files):
            if re.fullmatch(rf"(?i:\.hermes/scripts)/{re.escape(name)}", path):
                files.setdefault(f"scripts/{name}", files[path])


def _merge_job(before: Job, own: Job, shipped: Job) -> str:
    """Apply the author's changes to the user's job, and return the line that reports it."""
    conflicts = ""
    for key in shipped | before:
        if before.get(key) == shipped.get(key):
            continue
        if own.get(key) == before.get(key):
            own[key] = shipped.get(key)
            if key == "schedule":
                own["next_run_at"] = None
        elif own.get(key) != shipped.get(key):
            conflicts += f"; your {key} stays, and the author's is {shipped.get(key)!r}"
    if conflicts:
        return f"conflict  job {shipped['name']}{conflicts}"
    return f"updated   job {shipped['name']}"
