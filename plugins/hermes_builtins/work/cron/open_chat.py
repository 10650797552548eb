"""What an open chat does for jobs: it shows their results, and runs them while no gateway does."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import IO, TYPE_CHECKING, Any

from hermes import Profile
from hermes.files import take_lock
from hermes_builtins.work.cron import ShownResults, unseen
from hermes_builtins.work.cron.locks import is_scheduler_running, lock_file

if TYPE_CHECKING:
    from hermes_builtins.work.cron.scheduler import Scheduler

POLL_SECONDS = 1
SHOWN_CHARACTERS = 8_000
MOST_FOR_THE_MODEL = 5


def has_jobs(profile: Profile) -> bool:
    return (profile.home / "cron" / "jobs.json").exists()


def may_run_jobs(profile: Profile) -> bool:
    from hermes_builtins.work.cron.options import Options

    return profile.config.section("cron", Options).run_in_chat and not profile.safe_mode


class OpenChat:
    def __init__(self, profile: Profile, show: Callable[[str], None]) -> None:
        self._profile = profile
        self._show = show
        self._scheduler: Scheduler | None = None
        self._presence: IO[bytes] | None = None

    async def serve(self) -> None:
        async with aclosing(self):
            while True:
                # A user with no jobs loads no scheduler, and the first prompt never waits for one.
                await asyncio.sleep(POLL_SECONDS)
                if self._scheduler or has_jobs(self._profile):
                    await self.look()

    async def look(self) -> None:
        """Show the results that wait, and start the jobs that are due."""
        from hermes_builtins.work.cron.scheduler import Scheduler

        profile = self._profile
        self._scheduler = self._scheduler or Scheduler(profile, self._show, self._run_ended)
        self._presence = self._presence or lock_file(profile, "chat")
        take_lock(self._presence, wait=False)
        for text in unseen.take(profile):
            self._show_result(text)
        if may_run_jobs(profile) and not is_scheduler_running(profile):
            await self._scheduler.poll()

    def leave(self) -> None:
        """Stop counting as an open chat, until the next look."""
        if self._presence:
            self._presence.close()
            self._presence = None

    async def aclose(self) -> None:
        self.leave()
        if self._scheduler:
            await self._scheduler.aclose()

    def _run_ended(self, outcome: dict[str, Any]) -> None:
        if outcome["delivery_error"]:
            self._show(f"{outcome['name']}: {outcome['delivery_error']}")
        if outcome["for_the_screen"]:
            self._show_result(outcome["for_the_screen"])

    def _show_result(self, text: str) -> None:
        if len(text) > SHOWN_CHARACTERS:
            text = (
                f"{text[:SHOWN_CHARACTERS]}…\n`{self._profile.command} cron history` names the file that has the rest."
            )
        self._show(text)
        shown = self._profile.get(ShownResults)
        shown.texts = [*shown.texts, text][-MOST_FOR_THE_MODEL:]
