"""`hermes cron`."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import click

from hermes import HermesError, Profile
from hermes.cli import for_profile, say, warn
from hermes_builtins.lib.clock import zone_of
from hermes_builtins.lib.options import json_option
from hermes_builtins.work.cron import edits, jobs, outputs
from hermes_builtins.work.cron.jobs import Job, now
from hermes_builtins.work.cron.locks import is_scheduler_running
from hermes_builtins.work.cron.owner import OWNER, who_is_told
from hermes_builtins.work.cron.schedule_parser import assumption_in, parse_new_schedule
from hermes_builtins.work.cron.scheduler import Outcome, Scheduler, describe, run_job
from hermes_builtins.work.cron.steps import misleading_step
from hermes_builtins.work.cron.times import next_time, read_time, written
from hermes_builtins.work.cron.tool import NO_SCHEDULER, shown


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--name", help="A name to call it by."),
        click.option("--message", metavar="TEXT", help="In place of a prompt: a reminder, sent with no model."),
        click.option("--deliver", metavar="TARGETS", help="owner (the default), local or platform[:chat]; or several."),
        click.option("--repeat", type=click.IntRange(0), metavar="N", help="Runs in all; 0 for no end."),
        click.option("--skill", "skills", multiple=True, help="A skill to load first. Give it once for each."),
        click.option("--script", metavar="FILE", help="In the profile's scripts/. Its output joins the prompt."),
        click.option("--no-agent/--agent", "no_agent", default=None, help="The script's output is the whole result."),
        click.option("--workdir", metavar="DIR", help="By default the profile's workspace/."),
        click.option("--provider", help="By default, the config's."),
        click.option("-m", "--model", help="By default, the config's."),
        click.option("-t", "--toolsets", "enabled_toolsets", metavar="A,B", help="Use only these toolsets."),
        click.option("--context-from", multiple=True, metavar="JOB", help="Add that job's last result to the prompt."),
        click.option("--timezone", metavar="ZONE", help="By default the profile's, or this computer's."),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@click.pass_context
def cron(context: click.Context) -> None:
    """Run prompts and scripts on a schedule. Jobs fire while the gateway runs, or a chat is open.

    Example: hermes cron create "every weekday at 08:30" "Summarise yesterday's commits"
    """
    context.obj.check()
    if not context.invoked_subcommand:
        context.invoke(list_jobs)


@cron.command()
@click.argument("schedule")
@click.argument("prompt", required=False)
@job_options
@click.pass_obj
def create(profile: Profile, /, **given: Any) -> None:
    """Add a job.

    Example: hermes cron create "every 2h" "Check the build" --name build
    """
    job = profile.run(edits.create(profile, {"deliver": OWNER} | _fields(given)))
    _tell(profile, "Created", job, given["schedule"])
    if where := profile.run(who_is_told(profile, job)):
        warn(where)


@cron.command()
@click.argument("job")
@click.option("--schedule", help="A new schedule.")
@click.option("--prompt", help="A new prompt.")
@job_options
@click.pass_obj
def edit(profile: Profile, /, job: str, **given: Any) -> None:
    """Change a job. An empty value clears its setting.

    Example: hermes cron edit build --schedule "every 4h"
    """
    _tell(profile, "Changed", profile.run(edits.edit(profile, job, _fields(given))), given["schedule"])


def _simple(name: str, done: str, change: Callable[[Profile, str], Awaitable[Job]], help: str) -> None:
    @cron.command(name, help=f"{help}\n\nExample: hermes cron {name} build")
    @click.argument("job")
    @click.pass_obj
    def command(profile: Profile, job: str) -> None:
        _tell(profile, done, profile.run(change(profile, job)) | ({"enabled": False} if name == "remove" else {}))


_simple("pause", "Paused", edits.pause, "Stop a job from firing.")
_simple("resume", "Resumed", edits.resume, "Let a paused job fire again, from its next time on.")
_simple("remove", "Removed", edits.remove, "Delete a job. Its results stay.")


@cron.command("list")
@click.option("--all", "everything", is_flag=True, help="Paused and completed jobs too.")
@json_option
@click.pass_obj
def list_jobs(profile: Profile, everything: bool, as_json: bool) -> None:
    """List the jobs.

    Example: hermes cron list --all
    """
    every = jobs.read_jobs(profile)
    listed = [job for job in every if everything or jobs.is_active(job)]
    for job in filter(jobs.is_active, listed):
        try:
            at = jobs.due_at(profile, job)
            job["next_run_at"] = at and written(at, zone_of(profile, job.get("timezone")))
            if warning := misleading_step(jobs.schedule_of(profile, job)):
                warn(f"{job['name']}: {warning}")
        except HermesError as error:
            job |= {"state": "error", "last_error": str(error)}
    if as_json:
        say(json.dumps([job | {"state": shown(job)["state"] or "scheduled"} for job in listed], indent=2))
        return
    for job in listed:
        facts = shown(job)
        say(" ".join(f"{job['id']}  {job['name']}  [{facts['state'] or 'scheduled'}]".splitlines()))
        details = {
            "schedule": f"{facts['schedule']} ({facts['repeat']})",
            "next": facts["enabled"] and job["next_run_at"],
        }
        last = outputs.result_of({"status": job.get("last_status"), "delivery_error": job.get("last_delivery_error")})
        details["last"] = job.get("last_run_at") and f"{job['last_run_at']}, {last}"
        details |= {"error": job.get("last_error"), "delivery": job.get("last_delivery_error")}
        say("\n".join(f"    {key}: {value}" for key, value in details.items() if value))
    if hidden := len(every) - len(listed):
        say(f"Paused or completed jobs: {hidden}. --all shows them.")
    elif not every:
        say(f"There are no jobs. Add one with `{profile.command} cron create`.")


@cron.command()
@click.argument("job")
@click.pass_obj
def run(profile: Profile, job: str) -> None:
    """Run a job now, even a paused one, and print its result.

    Example: hermes cron run build
    """

    async def run_now() -> Outcome | None:
        return await run_job(profile, (await edits.request_run(profile, job))["id"])

    outcome = profile.run(run_now())
    if not outcome:
        say(f"Another process is running the job. See `{profile.command} cron history`.")
        return
    if not outcome["error"]:
        say(outcome["text"])
    warn(describe(outcome))
    sys.exit(bool(outcome["error"] or outcome["delivery_error"]))


@cron.command()
@click.pass_obj
def tick(profile: Profile) -> None:
    """Run the jobs that are due, then exit. For a system timer, in place of the gateway.

    Example: hermes cron tick
    """

    async def run_due() -> list[Outcome | None]:
        return await asyncio.gather(*await Scheduler(profile, say).start_due())

    outcomes = [outcome for outcome in profile.run(run_due()) if outcome]
    if not outcomes:
        say("No job was due.")
    sys.exit(any(outcome["status"] == "error" for outcome in outcomes))


@cron.command()
@json_option
@click.pass_obj
def status(profile: Profile, as_json: bool) -> None:
    """Say whether a scheduler runs, and which job is next.

    Example: hermes cron status
    """
    active = [job for job in jobs.read_jobs(profile) if jobs.is_active(job)]
    coming = []
    for job in active:
        with suppress(HermesError):  # `list` shows it
            at = jobs.due_at(profile, job)
            if at:
                coming.append((at, job["name"]))
    first = f"{min(coming)[1]}, at {written(min(coming)[0], zone_of(profile))}" if coming else None
    facts = {"scheduler_running": is_scheduler_running(profile), "active_jobs": len(active), "next": first}
    scheduler = "A scheduler is running." if facts["scheduler_running"] else for_profile(profile, NO_SCHEDULER)
    lines = [scheduler, f"Active jobs: {len(active)}"]
    next_run = [f"Next: {first}"] if first else []
    say(json.dumps(facts, indent=2) if as_json else "\n".join(lines + next_run))


@cron.command()
@click.argument("job", required=False)
@click.option("-n", "--limit", type=click.IntRange(1), default=20, metavar="N", help="How many.")
@json_option
@click.pass_obj
def history(profile: Profile, job: str | None, limit: int, as_json: bool) -> None:
    """List past runs, newest first.

    Example: hermes cron history build
    """
    runs = profile.run(outputs.history(profile))
    if job:
        id = _id_of(profile, job, runs)
        runs = [run for run in runs if run["job_id"] == id]
    runs = runs[:limit]
    lines = [f"{run['due']}  {describe(run).splitlines()[0]}\n    {profile.home / run['output']}" for run in runs]
    say(json.dumps(runs, indent=2) if as_json else "\n".join(lines) or "No job has run yet.")


@cron.command("next")
@click.argument("schedule")
@click.option("--from", "start", metavar="TIME", help="An ISO time; by default now.")
@click.option("--timezone", metavar="ZONE", help="By default the profile's, or this computer's.")
@click.option("--count", type=click.IntRange(1, 10_000), default=5, metavar="N", show_default=True, help="How many.")
@json_option
@click.pass_obj
def next_times(
    profile: Profile, schedule: str, start: str | None, timezone: str | None, count: int, as_json: bool
) -> None:
    """Print a schedule's coming times.

    Example: hermes cron next "every weekday at 08:30" --count 3
    """
    zone = zone_of(profile, timezone)
    times = list[str]()
    after = read_time(start, zone) if start else now().replace(microsecond=0)
    parsed = parse_new_schedule(schedule, after, zone)
    while len(times) < count and (coming := next_time(parsed, after, zone)):
        after = coming
        times.append(written(after, zone))
    say(json.dumps(times) if as_json else "\n".join(times) or "That time has passed.")


def _id_of(profile: Profile, reference: str, runs: list[Outcome]) -> str:
    """Return the id of the job that a name or id refers to. A job that was removed is still known by its runs."""
    try:
        return str(jobs.find(jobs.read_jobs(profile), reference)["id"])
    except HermesError:
        present = {job["id"] for job in jobs.read_jobs(profile)}
        for run in runs:
            if run["job_id"] not in present and reference.casefold() in (run["job_id"], run["name"].casefold()):
                return str(run["job_id"])
        raise


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in given.items() if value not in (None, ())}
    if "enabled_toolsets" in fields:
        fields["enabled_toolsets"] = jobs.names_in(fields["enabled_toolsets"]) or None
    return fields


def _tell(profile: Profile, done: str, job: Job, typed_schedule: str | None = None) -> None:
    active = jobs.is_active(job)
    next_run = f" Next run: {job.get('next_run_at')}" if active else ""
    say(f"{done} {job['name']} ({job['id']}).{next_run}")
    assumption = assumption_in(typed_schedule or "")
    if assumption:
        say(assumption)
    if typed_schedule and jobs.may_be_in_the_wrong_zone(profile, job):
        warn(for_profile(profile, "No time zone is set, so this is in UTC. To set yours: `hermes setup timezone`."))
    if active and not is_scheduler_running(profile):
        warn(for_profile(profile, NO_SCHEDULER))
