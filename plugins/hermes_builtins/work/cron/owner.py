"""The target `owner`: reaching the person who made a job outside any chat app."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from hermes import Profile
from hermes.cli import for_profile
from hermes_builtins.work.cron import jobs, unseen
from hermes_builtins.work.cron.jobs import Job
from hermes_builtins.work.cron.locks import is_chat_open

OWNER = "owner"
ONLY_IN_THE_TERMINAL = (
    "Its results appear in a terminal chat or the dashboard, and wait while neither is open. "
    "Nothing else can reach you: for your phone, "
    "connect a chat app with `hermes gateway setup`, and write to the bot once as its owner."
)
Channel = tuple[str, Callable[[Mapping[str, Any], str], Awaitable[bool]]]


def is_target(job: Job) -> bool:
    return OWNER in map(str.lower, jobs.names_in(job.get("deliver")))


async def tell(profile: Profile, job: Job, text: str, key: str, is_on_screen: bool = False) -> None:
    """Send a result the best way there is. An open chat shows it too, and the next one if it may have been missed."""
    stays_there = False
    try:
        if channel := await _channel(profile, key):
            _, send = channel
            stays_there = await send(job, text)
    finally:
        if not is_on_screen and (not stays_there or is_chat_open(profile)):
            unseen.keep(profile, jobs.slug(job["id"]), text)


async def who_is_told(profile: Profile, job: Job) -> str:
    """Return a sentence on where a job's results go, or "" if its targets say that plainly."""
    if is_target(job):
        channel = await _channel(profile)
        if channel:
            return f"Its results go to {channel[0]}, and to an open terminal chat."
        return for_profile(profile, ONLY_IN_THE_TERMINAL)
    if str(job.get("deliver")).lower() == "local":
        return "Nobody is told of its results. They are only saved in cron/output."
    return ""


async def _channel(profile: Profile, key: str = "") -> Channel | None:
    found: Channel | None = await profile.hooks.first("owner_channel", pass_on_errors=True, profile=profile, key=key)
    return found
