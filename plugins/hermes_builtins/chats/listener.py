"""One platform as a service of the gateway: its adapter listens, and its outbox is sent."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager

from hermes import HermesError, Profile
from hermes.files import take_lock
from hermes.hooks import invoke
from hermes.profile import find_home
from hermes_builtins.chats.api import Adapter
from hermes_builtins.chats.downloads import run_downloads
from hermes_builtins.chats.inbound import InboundQueue, routes_of
from hermes_builtins.chats.menu import publish_menu
from hermes_builtins.chats.outbox_sender import OutboxSender
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.registry import all_platforms
from hermes_builtins.lib.extras import need_extra

LOCK_RETRY_SECONDS = 0.2
LOGIN_SECONDS = 30


async def listen(profile: Profile, platform: str) -> None:
    while True:
        with sole_sender(profile, platform) as is_ours:
            if is_ours:
                await _listen_and_send(profile, platform)
        await asyncio.sleep(LOCK_RETRY_SECONDS)  # `hermes send` is at it, for a moment


async def _listen_and_send(profile: Profile, platform: str) -> None:
    async with AsyncExitStack() as stack:
        own = await records_of(profile)
        routed = {}
        for name in {route.profile.lower() for route in routes_of(profile, platform)} - {profile.name}:
            # Only its store is used here, so none of its plugins is loaded into this process.
            other = Profile(find_home(profile.environ, name), safe_mode=True, environ={}, notify=profile.notify)
            routed[name] = await records_of(await stack.enter_async_context(other))
        adapter = await stack.enter_async_context(connected(profile, platform))
        profile.notify(f"Connected to {platform}.")
        async with asyncio.TaskGroup() as group:
            group.create_task(OutboxSender(profile, own, platform, adapter).run())
            group.create_task(publish_menu(profile, platform, adapter))
            group.create_task(run_downloads(own, platform, adapter))
            for records in routed.values():
                group.create_task(run_downloads(records, platform, adapter, via=profile.name))
                group.create_task(OutboxSender(profile, records, platform, adapter, via=profile.name).run())
            await adapter.listen(InboundQueue(profile, platform, own, routed))
            raise HermesError("The connection has ended.")


async def login_problem(profile: Profile, platform: str) -> str:
    """Log in and out again, and return why that failed. A gateway that is connected already is left alone."""
    with sole_sender(profile, platform) as is_ours:
        if not is_ours:
            return ""
        try:
            async with asyncio.timeout(LOGIN_SECONDS), connected(profile, platform):
                return ""
        except HermesError as error:
            problem = str(error)
        except Exception as error:  # each app's library has errors of its own
            label = all_platforms(profile)[platform].label
            problem = f"{label} cannot be reached ({str(error) or type(error).__name__}). Check the network."
    return profile.secrets.mask(problem)


@contextmanager
def sole_sender(profile: Profile, platform: str) -> Iterator[bool]:
    """Yield whether this process is now the one that sends the platform's outbox."""
    with (profile.home / f"gateway.{platform}.lock").open("ab") as file:
        yield take_lock(file, wait=False)


@asynccontextmanager
async def connected(profile: Profile, name: str) -> AsyncIterator[Adapter]:
    platform = all_platforms(profile)[name]
    need_extra(platform.extra, platform.label, *platform.modules)
    adapter: Adapter = await invoke(platform.build, profile)  # on a thread: the libraries are slow to import
    async with aclosing(adapter):
        await adapter.connect()
        yield adapter
