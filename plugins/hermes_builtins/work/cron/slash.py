"""The `/cron` command."""

from hermes import HermesError, Profile, Session
from hermes.cli import for_profile, format_table
from hermes.hooks import invoke
from hermes_builtins.lib.clock import zone_of
from hermes_builtins.lib.wording import one_line, visible
from hermes_builtins.work.cron import SLASH_USAGE, CallerOptions, edits, jobs
from hermes_builtins.work.cron.jobs import Job
from hermes_builtins.work.cron.locks import is_scheduler_running
from hermes_builtins.work.cron.times import written
from hermes_builtins.work.cron.tool import NO_SCHEDULER, shown

MOST_LISTED = 100
PROMPT_CHARS = 2000
DONE = {"pause": "Paused", "resume": "Resumed", "run": "Asked for a run of", "remove": "Removed"}


async def cron(session: Session, line: str) -> str:
    profile = session.profile
    word, _, reference = line.strip().partition(" ")
    action = word.lower()
    reference = reference.strip().strip("\"'")
    own = await _own(session)
    if action in ("", "list"):
        return _listing(profile, own)
    if action not in ("show", *DONE) or not reference:
        raise HermesError(f"Write /cron {SLASH_USAGE}. To make or change a job, ask the agent, or use `hermes cron`.")
    job = jobs.find(own, reference)
    if action == "show":
        return _details(profile, job)
    job = await edits.ACTIONS[action](profile, job["id"])
    name = f"{one_line(job['name'])} ({job['id']})"
    if job.get("running"):
        return f"{name} is running already, so no second run was started."
    done = f"{DONE[action]} {name}."
    if action == "remove":  # so that a slip can be put right
        return f"{done} It was:\n{_details(profile, job)}"
    will_not_fire = action != "pause" and not is_scheduler_running(profile)
    return f"{done} {for_profile(profile, NO_SCHEDULER)}" if will_not_fire else done


async def _own(session: Session) -> list[Job]:
    """Return the jobs that this user may see. On a shared gateway, only the owner has everyone's."""
    every: list[Job] = await invoke(jobs.read_jobs, session.profile)
    if not session.user or session.read_options(CallerOptions).owner:
        return every
    return [job for job in every if job.get("user") == session.user]


def _listing(profile: Profile, own: list[Job]) -> str:
    if not own:
        return f"There are no scheduled jobs. Ask the agent for one, or use `{profile.command} cron create`."
    rows = []
    for job in own[:MOST_LISTED]:
        facts = shown(job)
        last = f"last: {facts['last_status']}" if facts["last_status"] else ""
        cells = (job["id"], job["name"], facts["schedule"], _next(profile, job), last)
        rows.append([one_line(str(cell)) for cell in cells])
    lines = [format_table(rows)]
    if len(own) > MOST_LISTED:
        lines.append(f"... and {len(own) - MOST_LISTED:,} more: see `{profile.command} cron list --all`.")
    if any(map(jobs.is_active, own)) and not is_scheduler_running(profile):
        lines.append(for_profile(profile, NO_SCHEDULER))
    return "\n".join([*lines, "/cron show, pause, resume, run and remove take a job's id or name."])


def _next(profile: Profile, job: Job) -> str:
    if not jobs.is_active(job):
        return str(shown(job)["state"])
    try:
        at = jobs.due_at(profile, job)
        return f"next: {written(at, zone_of(profile, job.get('timezone')))}" if at else "no more runs"
    except HermesError as error:
        return f"error: {error}"


def _details(profile: Profile, job: Job) -> str:
    facts = shown(job)
    rows = {
        "Name": job["name"],
        "Schedule": f"{facts['schedule']} ({facts['repeat']})",
        "State": _next(profile, job),
        "Deliver": facts["deliver"],
        "Skills": ", ".join(facts["skills"]),
        "Script": job.get("script"),
        "Folder": job.get("workdir"),
        "Last run": facts["last_run_at"] and f"{facts['last_run_at']} {facts['last_status']}",
        "Error": facts.get("last_error") or facts.get("last_delivery_error"),
    }
    table = format_table((label, one_line(str(value))) for label, value in rows.items() if value)
    prompt = profile.secrets.mask_output(str(job.get("prompt") or ""))
    more = "…" if len(prompt) > PROMPT_CHARS else ""
    return f"{table}\n{visible(prompt[:PROMPT_CHARS])}{more}".rstrip()
