"""Jobs on a schedule: the `cronjob` tool, `hermes cron`, and the scheduler as a service."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from hermes import Access, Call, HermesError, Profile, Record, Session, SlashCommand, Tool, TurnEnded, Verdict, hookimpl
from hermes.convert import KeyPath
from hermes.effects import LOOSENS, Effect
from hermes_builtins.work.cron.api import CronHooks

SOURCE = "cron"
SLASH_USAGE = "[list | show|pause|resume|run|remove JOB]"
DESCRIPTION = (
    "Schedule work or a reminder. A job runs in a new session with nobody to ask, so its prompt must stand alone. "
    "schedule, in the user's time zone: 30m or an ISO time (once); every 2h; every weekday at 08:30; every other "
    "friday at 9; or a cron expression. job_id may be a name."
)


class ShownResults:
    """The results that an open chat has shown, and that its model has not yet been told of."""

    def __init__(self, profile: Profile) -> None:
        self.texts: list[str] = []


class InheritedOptions(NamedTuple):
    """The options that a job takes over from the session that creates it."""

    origin: Any = None
    toolsets: list[str] | None = None


class CallerOptions(NamedTuple):
    owner: bool = False


def _parameters() -> dict[str, Any]:
    text = {"type": "string"}
    texts = {"type": "array", "items": {"type": "string"}}
    properties = {
        "action": text | {"enum": ["create", "list", "update", "pause", "resume", "remove", "run"]},
        **dict.fromkeys(("job_id", "prompt", "schedule", "name"), text),
        "message": text | {"description": "In place of prompt: a reminder that is sent as it is"},
        "heartbeat": {"type": "boolean", "description": "Runs in this conversation, and speaks only if needed"},
        "timezone": text | {"description": "Only if it is not the user's own"},
        "repeat": {"type": "integer", "description": "Runs in all; omit for no end"},
        "deliver": text | {"description": "Omit to tell the user; or local (only a file), or platform[:chat]"},
        "skills": texts,
        "model": {"type": "object", "properties": {"provider": text, "model": text}},
        "script": text | {"description": "A file in the profile's scripts/; its output joins the prompt"},
        "no_agent": {"type": "boolean", "description": "The script's output is the whole result"},
        "context_from": texts | {"description": "Jobs whose last output joins the prompt"},
        "enabled_toolsets": texts,
        "workdir": text,
    }
    return {"type": "object", "properties": properties, "required": ["action"]}


@hookimpl
def hookspecs() -> object:
    return CronHooks


@hookimpl
def provides() -> Mapping[type | str, Callable[[Profile], object] | str]:
    lazy = ("hermes_builtins.work.cron.open_page:OpenPage", "hermes_builtins.work.cron.jobs_file:JobsFile")
    return {ShownResults: ShownResults, **{name: name for name in lazy}}


@hookimpl
def settings() -> Mapping[str, Any]:
    return {"cron": "hermes_builtins.work.cron.options:Options", "timezone": str}


@hookimpl
def setting_effects() -> Mapping[str, Sequence[Effect]]:
    return {"approvals.cron_mode": [LOOSENS.unless("deny")]}


@hookimpl
def session_options() -> list[type | str]:
    return [InheritedOptions, CallerOptions]


@hookimpl(optionalhook=True)
def server_routes(profile: Profile) -> object:
    from hermes_builtins.server.api import Routes
    from hermes_builtins.work.cron.routes import make_router

    return Routes(make_router(profile))


@hookimpl(optionalhook=True)
def dashboard_routes(profile: Profile) -> object:
    from hermes_builtins.work.cron.dashboard import make_router

    return make_router(profile)


@hookimpl(optionalhook=True)
def distribution_parts() -> Mapping[str, object]:
    from hermes_builtins.work.cron.distribution import JobsPart

    return {"cron": JobsPart()}


@hookimpl
def check_config(profile: Profile) -> Iterator[tuple[KeyPath, str]]:
    if name := profile.config.section("timezone", str):
        from hermes_builtins.lib.clock import zone_of

        try:
            zone_of(profile, name)
        except HermesError as error:
            yield ("timezone",), f"timezone: {error}"


@hookimpl
def commands() -> Mapping[str, str]:
    return {"cron": "hermes_builtins.work.cron.command:cron"}


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    async def run(session: Session, line: str) -> str:
        from hermes_builtins.work.cron.slash import cron

        return await cron(session, line)

    return [SlashCommand("cron", "List scheduled jobs, or pause, resume, run or remove one.", run, SLASH_USAGE)]


@hookimpl
async def services(profile: Profile) -> Mapping[str, Callable[[], Awaitable[None]]]:
    from hermes_builtins.cluster.api import Cluster
    from hermes_builtins.work.cron.remote import keep_timers
    from hermes_builtins.work.cron.scheduler import serve

    return {"cron": partial(keep_timers if profile.find(Cluster) else serve, profile)}


@hookimpl(optionalhook=True)
def while_chat_is_open(profile: Profile, show: Callable[[str], None]) -> Callable[[], Awaitable[None]]:
    from hermes_builtins.work.cron.open_chat import OpenChat

    return OpenChat(profile, show).serve


@hookimpl
async def recall(session: Session) -> str | None:
    if not session.attended or session.user or session.source not in ("cli", "dashboard"):
        return None
    shown = session.profile.get(ShownResults)
    texts = shown.texts
    shown.texts = []
    return "\n\n".join(f"A scheduled job has shown the user this:\n{text}" for text in texts) or None


@hookimpl(optionalhook=True)
async def cluster_work(profile: Profile) -> Mapping[str, Callable[[str], Awaitable[float | None]]]:
    from hermes_builtins.work.cron.remote import run_and_plan

    return {SOURCE: partial(run_and_plan, profile)}


async def _run(call: Call) -> Any:
    from hermes_builtins.work.cron.tool import act

    return await act(call)


def _access(call: Call) -> Access:
    return Access(writes=["cron"])


@hookimpl
async def tools(session: Session) -> list[Tool]:
    tool = Tool("cronjob", DESCRIPTION, _parameters(), _run, "cronjob", access=_access)
    return [] if session.source == SOURCE else [tool]


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    if call.name != "cronjob" and call.session.source != SOURCE:
        return None
    from hermes_builtins.work.cron.tool import judge

    return judge(call)


@hookimpl
async def entry_logged(session: Session, record: Record) -> None:
    if session.source == SOURCE and isinstance(record.entry, TurnEnded):
        from hermes_builtins.work.cron.parked_runs import turn_ended

        await turn_ended(session)


@hookimpl(optionalhook=True)
async def activity_since(profile: Profile, since: float) -> list[tuple[str, float, str]]:
    from hermes_builtins.work.cron.activity import activity

    return await activity(profile, since)
