"""The `cronjob` tool."""

import re
from pathlib import Path
from typing import Any

from hermes import Call, HermesError, Session, Verdict
from hermes.cli import for_profile
from hermes.hooks import invoke
from hermes_builtins.context.toolsets.api import matching
from hermes_builtins.lib.heartbeats import is_in_heartbeat
from hermes_builtins.terminal.sandbox.api import Sandbox
from hermes_builtins.work.cron import SOURCE, InheritedOptions, edits, jobs
from hermes_builtins.work.cron.jobs import Job
from hermes_builtins.work.cron.locks import is_scheduler_running
from hermes_builtins.work.cron.owner import who_is_told
from hermes_builtins.work.cron.preflight import INHERITED
from hermes_builtins.work.cron.schedule_parser import assumption_in
from hermes_builtins.work.cron.scripts import command_for

FIELDS = (
    "prompt", "message", "schedule", "timezone", "name", "repeat", "deliver", "skills", "script", "no_agent",
    "context_from",
)  # fmt: skip
NO_SCHEDULER = (
    "No scheduler is running, so jobs fire only while a terminal chat or the dashboard is open. "
    "`hermes gateway run` or `hermes gateway install` starts one."
)
NO_ZONE = "No time zone is set, so this is in UTC. If the user lives elsewhere, they can set one with /timezone."
_CHANGES_JOBS = re.compile(r"\bhermes\b.*\bcron\W+(create|add|edit|resume|run)\b|cron/jobs\.json", re.DOTALL)


def judge(call: Call) -> Verdict | None:
    if call.session.source == SOURCE:
        is_change = call.name == "terminal" and _CHANGES_JOBS.search(call.arguments["command"])
        return Verdict("deny", "A job cannot create or change jobs.") if is_change else None
    action = str(call.arguments.get("action")).strip().lower()
    if is_in_heartbeat(call.session.history) and action not in ("list", "pause", "remove"):
        return Verdict("deny", "A heartbeat can pause or remove jobs, but cannot create or change them.")
    verdicts = [verdict for verdict in (_judge_workdir(call), _judge_script(call)) if verdict]
    if not verdicts:
        return None
    is_denied = any(verdict.action == "deny" for verdict in verdicts)
    reasons = " ".join(verdict.reason for verdict in verdicts)
    return Verdict("deny" if is_denied else "ask", reasons, {"owner_only": True})


def _judge_workdir(call: Call) -> Verdict | None:
    if not call.arguments.get("workdir"):
        return None
    folder = _workdir(call)
    sandbox = call.session.profile.find(Sandbox)
    verdict = sandbox.judge_path(call.session, folder) if sandbox else None
    if verdict:  # as a workspace, it would be hidden no more
        return verdict
    if folder.is_relative_to(call.session.workspace.resolve()):
        return None
    return Verdict("ask", f"The job could write in {folder}, which is outside this workspace.")


def _judge_script(call: Call) -> Verdict | None:
    """Judge the script that a job would run.

    A link in scripts/ may lead to a hidden file, or to one that commands can write.
    """
    session = call.session
    sandbox = call.session.profile.find(Sandbox)
    if not sandbox or not call.arguments.get("script"):
        return None
    try:
        path = command_for(session.profile, str(call.arguments["script"]))[1].resolve()
    except HermesError:  # the tool says what is wrong
        return None
    if path.is_relative_to(session.profile.home.resolve() / "scripts") or sandbox.judge_path(session, path, True):
        return sandbox.judge_path(session, path)
    return Verdict("ask", f"The job would run {path} outside the sandbox, and commands can change that file.")


async def act(call: Call) -> dict[str, Any]:
    try:
        return {"success": True, **await _act(call, call.session, call.arguments["action"].strip().lower())}
    except HermesError as error:
        return {"success": False, "error": str(error)}


async def _act(call: Call, session: Session, action: str) -> dict[str, Any]:
    profile = session.profile
    # On a shared gateway, each user has only their own jobs.
    own = [job for job in await invoke(jobs.read_jobs, profile) if not session.user or job.get("user") == session.user]
    if action == "list":
        return {"count": len(own), "jobs": [shown(job) for job in own]}
    if action == "create":
        job = await edits.create(profile, _inherited(session) | _fields(call, own) | _tools(call, {}))
    else:
        action = "run" if action in ("run_now", "trigger") else action
        if action not in (*edits.ACTIONS, "update"):
            raise HermesError(f"There is no action {action!r}. Use create, list, update, pause, resume, remove or run.")
        job = jobs.find(own, str(call.arguments.get("job_id") or call.arguments.get("name") or ""))
        if action == "update":
            job = await edits.edit(profile, job["id"], _fields(call, own) | _tools(call, job))
        else:
            job = await edits.ACTIONS[action](profile, job["id"])
    message = "It is running already, so no second run was started." if job.get("running") else f"Done: {action}."
    notes = [message]
    if action in ("create", "update"):
        notes.append(await who_is_told(profile, job))
        notes.append(assumption_in(str(call.arguments.get("schedule") or "")))
        if jobs.may_be_in_the_wrong_zone(profile, job):
            notes.append(NO_ZONE)
    if action not in ("pause", "remove") and not is_scheduler_running(profile):
        notes.append(for_profile(profile, NO_SCHEDULER))
    summary = {
        key: value
        for key, value in shown(job).items()
        if key in ("job_id", "name", "skills", "schedule", "repeat", "deliver", "next_run_at")
    }
    return summary | {"job": shown(job), "message": " ".join(filter(None, notes))}


def _inherited(session: Session) -> dict[str, Any]:
    """Return what a new job takes from the session that makes it. It answers where it was asked for."""
    fields: dict[str, Any] = {"deliver": "origin"}
    if session.user:
        fields["user"] = session.user
    if origin := session.read_options(InheritedOptions).origin:
        fields["origin"] = origin
    if origin and not session.user:  # it runs with the owner's memory, so it reports only while the chat is theirs
        fields["private"] = True
    # The usual workspace is the owner's. The path is relative, so that the home can be moved.
    if session.user and origin and session.workspace.is_relative_to(session.profile.home):
        fields["workspace"] = session.workspace.relative_to(session.profile.home).as_posix()
    return fields


def _fields(call: Call, own: list[Job]) -> dict[str, Any]:
    arguments = call.arguments
    fields = {key: arguments[key] for key in FIELDS if arguments.get(key) not in (None, "")}
    fields |= {key: str(value) for key, value in (arguments.get("model") or {}).items() if key in ("model", "provider")}
    for name in fields.get("context_from", ()):
        jobs.find(own, str(name))
    if arguments.get("workdir"):
        fields["workdir"] = str(_workdir(call))
    if arguments.get("heartbeat"):
        fields["heartbeat"] = call.session.id
    elif arguments.get("heartbeat") is False and arguments["action"].strip().lower() == "update":
        fields["heartbeat"] = None
    return fields


def _tools(call: Call, job: Job) -> dict[str, list[str]]:
    """Return the `enabled_toolsets` to store in a job, if they must change.

    A job gets no tool that the session which makes or changes it lacks, and a change gives it none unasked.
    """
    session = call.session
    tools = [tool for tool in session.tools.values() if tool.name != "cronjob"]
    mine = {name for tool in tools for name in (tool.name, tool.toolset)}
    asked = jobs.names_in(call.arguments.get("enabled_toolsets"))
    if asked:
        if others := [name for name in asked if name not in mine]:
            raise HermesError(f"This session has no toolset {others[0]!r}, so its job cannot have it either.")
        return {"enabled_toolsets": asked}
    inherited = session.read_options(InheritedOptions)
    if inherited.toolsets is None and not inherited.origin and not session.user:
        return {}
    held = jobs.names_in(job.get("enabled_toolsets"))
    if held and mine.issuperset(held):
        return {}
    return {"enabled_toolsets": sorted(matching(held or ["all"], tools) | {INHERITED})}


def _workdir(call: Call) -> Path:
    return (call.session.workspace / Path(call.arguments["workdir"]).expanduser()).resolve()


def shown(job: Job) -> dict[str, Any]:
    repeat = jobs.repeat_of(job)
    schedule = job.get("schedule")
    if isinstance(schedule, dict) and schedule.get("kind") == "once":
        runs = "once"
    elif repeat["times"]:
        runs = f"{repeat['completed']}/{repeat['times']}"
    else:
        runs = "forever"
    return {
        "job_id": job["id"],
        "name": job["name"],
        "skills": jobs.skills_of(job),
        "prompt_preview": str(job.get("prompt") or "")[:100],
        "schedule": job.get("schedule_display") or _in_words(schedule),
        "repeat": runs,
        "deliver": job.get("deliver") or "local",
        **{key: job.get(key) for key in ("next_run_at", "last_run_at", "last_status")},
        **{key: job[key] for key in ("last_error", "last_delivery_error") if job.get(key)},
        "enabled": jobs.is_active(job),
        "state": job.get("state") if jobs.is_active(job) or job.get("state") == "completed" else "paused",
    }


def _in_words(schedule: Any) -> Any:
    """Describe a schedule in words. A job that was written by hand may have no `display`."""
    if not isinstance(schedule, dict):
        return schedule
    words = schedule.get("display") or schedule.get("expr") or schedule.get("run_at")
    if words:
        return words
    return f"every {schedule['minutes']}m" if "minutes" in schedule else None
