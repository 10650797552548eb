"""What the agent did while its owner was away: `hermes away`, `/away` and a dashboard page. See docs/guides/cron.md."""

from collections.abc import Mapping

from hermes import HermesError, Profile, Session, SlashCommand, hookimpl
from hermes_builtins.work.away import api


@hookimpl
def hookspecs() -> object:
    return api


@hookimpl
def commands() -> Mapping[str, str]:
    return {"away": "hermes_builtins.work.away.command:away"}


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    return [SlashCommand("away", "List what the agent did while you were away.", _run_slash, "[SINCE]")]


async def _run_slash(session: Session, since: str) -> str:
    from hermes_builtins.work.away.report import as_text, report

    if session.user:
        raise HermesError("/away shows private work, so it is only for an owner in a private chat.")
    return as_text(session.profile, await report(session.profile, since))


@hookimpl
async def activity_since(profile: Profile, since: float) -> list[tuple[str, float, str]]:
    from hermes_builtins.work.away.logs import activity

    return await activity(profile, since)


@hookimpl(optionalhook=True)
def dashboard_routes(profile: Profile) -> object:
    from fastapi import APIRouter

    from hermes_builtins.work.away.report import report

    router = APIRouter()

    @router.get("/away")
    async def away(since: str = "") -> object:
        """Return the report that `hermes away --json` prints."""
        return await report(profile, since)

    return router
