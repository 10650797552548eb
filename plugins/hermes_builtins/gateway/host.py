"""Running the services, each on its own: one's failure leaves the others running."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from hermes import HermesError, Profile
from hermes.files import take_lock, write_atomic
from hermes.hooks import describe, invoke, log
from hermes_builtins.gateway.control import LOCK, STATUS, running
from hermes_builtins.gateway.profiles import other_profiles
from hermes_builtins.lib.service_log import announce
from hermes_builtins.lib.system.api import on_input_line, on_requests

FIRST_WAIT = 1
LONGEST_WAIT = 300
Service = Callable[[], Awaitable[None]]


@contextmanager
def sole_gateway(profile: Profile) -> Iterator[None]:
    profile.home.mkdir(parents=True, exist_ok=True)
    with (profile.home / LOCK).open("ab") as file:
        deadline = time.monotonic() + 1  # `hermes gateway status` holds it for a moment
        while not take_lock(file, wait=False):
            if time.monotonic() > deadline:
                status = running(profile.home)
                process = f", as process {status['pid']}" if status else ""
                raise HermesError(f"A gateway is running on this profile{process}. Stop it: `hermes gateway stop`.")
            time.sleep(0.05)
        (profile.home / STATUS).unlink(missing_ok=True)
        (profile.home / "gateway.pid").unlink(missing_ok=True)  # left by the original, which would seem to be running
        try:
            yield
        finally:
            (profile.home / STATUS).unlink(missing_ok=True)


class Host:
    """Runs the services. With `served`, another gateway has started this one, and it ends when its input does."""

    def __init__(self, profile: Profile, served: bool = False) -> None:
        self._profile = profile
        self._served = served
        self._failures: dict[str, str] = {}
        self._started = time.time()
        self._stopping = False

    async def run(self) -> bool:
        """Run until asked to stop. Returns True if the gateway is to restart."""
        profile = self._profile
        services = await profile.hooks.named("services", profile=profile)
        if not services:
            raise HermesError(f"No plugin that is on has a service. Check plugins.disabled in {profile.config.path}.")
        if not self._served:
            services |= other_profiles(profile)
        restarts: asyncio.Queue[bool] = asyncio.Queue()
        on_requests(profile.home, restarts.put_nowait)
        if self._served:
            on_input_line(lambda _: restarts.put_nowait(False))
        self._failures = dict.fromkeys(services, "")
        self._write_status()
        tasks = [asyncio.create_task(self._supervise(name, service)) for name, service in services.items()]
        hint = "" if self._served else " Ctrl+C stops."
        announce(profile, f"Running: {', '.join(services)}.{hint}")
        again = await restarts.get()
        self._stopping = True
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        return again and restarts.empty()

    async def _supervise(self, name: str, service: Service) -> None:
        wait = FIRST_WAIT
        while True:
            began = time.monotonic()
            try:
                await invoke(service)
                return
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if self._stopping:
                    return
                log.debug("Service %s failed", name, exc_info=error)
                if time.monotonic() - began > LONGEST_WAIT:
                    wait = FIRST_WAIT
                reason = self._profile.secrets.mask(_cause(error)).rstrip(".")
            announce(self._profile, f"The service {name} failed: {reason}. It starts again in {wait} s.", "ERROR")
            self._set_failure(name, f"failed: {reason}.")
            await asyncio.sleep(wait)
            self._set_failure(name, "")
            wait = min(wait * 2, LONGEST_WAIT)

    def _set_failure(self, name: str, failure: str) -> None:
        self._failures[name] = failure
        try:
            self._write_status()
        except OSError as error:  # a full disk must not end the retries
            announce(self._profile, f"{error.filename}: {error.strerror}.", "ERROR")

    def _write_status(self) -> None:
        status = {"version": 1, "pid": os.getpid(), "started": self._started, "services": self._failures}
        write_atomic(self._profile.home / STATUS, json.dumps(status))


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else describe(error)
