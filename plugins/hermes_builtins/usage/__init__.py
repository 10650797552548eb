"""A ledger of every model request, spending limits, and `hermes insights`. See docs/guides/models.md."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

from hermes import Profile, Reply, Request, Session, hookimpl
from hermes_builtins.usage.api import Insights, UsageHooks, uncounted_warning

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding
    from hermes_builtins.driver.api import SessionStatus


@hookimpl
def hookspecs() -> object:
    return UsageHooks


@hookimpl
def settings() -> Mapping[str, str]:
    return {"spending": "hermes_builtins.usage.options:Options"}


@hookimpl
def provides() -> Mapping[type, str]:
    return {Insights: "hermes_builtins.usage.summary:UsageInsights"}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"insights": "hermes_builtins.usage.command:insights"}


@hookimpl(trylast=True)  # inside retries and fallbacks, so that each try is checked and counted for its own model
async def wrap_request(profile: Profile, request: Request, proceed: Callable[[Request], Awaitable[Reply]]) -> Reply:
    from hermes_builtins.usage.ledger import record

    if not profile.config.get("spending", raw=True):
        reply = await proceed(request)
        await record(profile, request, reply)
        return reply
    from hermes_builtins.usage.limits import within_limits

    return await within_limits(profile, request, proceed)


@hookimpl(optionalhook=True)
async def session_status(session: Session, status: "SessionStatus") -> "SessionStatus":
    from hermes.cli import for_profile
    from hermes_builtins.usage.tally import Tally

    used = await session.local(Tally).total()
    models = await session.profile.get(Insights).uncounted_models(session.model)
    warning = for_profile(session.profile, uncounted_warning(models)) if models else ""
    return status._replace(used=used, uncounted_models=models, warning=warning)


@hookimpl(optionalhook=True)
async def status_lines(profile: Profile) -> Mapping[str, str]:
    from hermes_builtins.usage.limits import standing

    return {"spending": await standing(profile)}


@hookimpl(optionalhook=True)
async def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.doctor.api import Finding

    models = await profile.get(Insights).uncounted_models()
    if not models:
        return []
    problem, _, command = uncounted_warning(models).rpartition(": hermes ")
    return [Finding("spending", "warning", f"{problem}.", f"hermes {command}")]


@hookimpl(optionalhook=True)
async def activity_since(profile: Profile, since: float) -> list[tuple[str, float, str]]:
    from hermes_builtins.usage.activity import activity

    return await activity(profile, since)
