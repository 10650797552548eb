"""Where a browser comes from: this machine, a CDP address, Browserbase, or a plugin's service."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote, urlsplit

from attrs import field, frozen, validators

from hermes import Profile, Session, ToolError
from hermes.effects import RUNS_PROGRAM, SENDS_DATA
from hermes.secrets import is_private
from hermes_builtins.doctor.api import Finding
from hermes_builtins.lib.hosts import LOOPBACK_NAMES
from hermes_builtins.lib.system.api import find_program
from hermes_builtins.web.api import ask_service

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

Place = Literal["local", "cdp", "cloud"]
PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "brave-browser"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
# WebRTC and QUIC would go around the gate.
ARGUMENTS = ["--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--disable-quic"]
NO_PROGRAM = "No Chrome or Chromium was found. Install one, or set browser.executable_path or browser.cdp_url."


@frozen
class Options:
    executable_path: Annotated[str, RUNS_PROGRAM] = ""
    cdp_url: Annotated[str, SENDS_DATA] = ""
    cloud_provider: Annotated[str, SENDS_DATA] = ""
    headed: bool = False
    inactivity_timeout: float = field(default=120, validator=validators.gt(0))
    command_timeout: float = field(default=30, validator=validators.gt(0))


def options_of(profile: Profile) -> Options:
    return profile.config.section("browser", Options)


def cdp_url(profile: Profile) -> str:
    return profile.secrets.get("BROWSER_CDP_URL") or options_of(profile).cdp_url


def cloud_provider(profile: Profile) -> str:
    return options_of(profile).cloud_provider.strip().lower()


async def place_for(profile: Profile, private: bool) -> Place:
    """A browser elsewhere cannot reach the user's private addresses, and should not be told of them."""
    provider = cloud_provider(profile)
    services = ["browserbase", *await profile.hooks.named("cloud_browsers", profile=profile)]
    if provider not in ("", "local", *services):
        choices = ", ".join(services)
        raise ToolError(f"browser.cloud_provider is {provider!r}. The user can set it to {choices} or local.")
    if url := cdp_url(profile):
        return "local" if private and not is_on_this_machine(url) else "cdp"
    in_the_cloud = provider in services or (not provider and profile.secrets.get("BROWSERBASE_API_KEY"))
    return "cloud" if in_the_cloud and not private else "local"


def is_on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK_NAMES


def program(profile: Profile) -> str | None:
    given = options_of(profile).executable_path
    names = [os.path.expanduser(given)] if given else PROGRAMS
    return next(filter(None, (find_program(name, profile.environ) for name in names)), None)


def findings(profile: Profile) -> list[Finding]:
    found = "at browser.cdp_url" if cdp_url(profile) else program(profile)
    return [Finding("browser", "ok", found) if found else Finding("browser", "warning", "none found", NO_PROGRAM)]


class Engines:
    """Playwright and the local browser run for as long as any session uses them."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._lock = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._playwright: Playwright | None = None
        self._local: Browser | None = None
        self._users = 0

    @asynccontextmanager
    async def browser(self, place: Place, session: Session) -> AsyncIterator["Browser"]:
        from playwright.async_api import async_playwright

        self._users += 1
        try:
            async with self._lock:
                self._playwright = self._playwright or await self._stack.enter_async_context(async_playwright())
                if place == "local" and not (self._local and self._local.is_connected()):
                    self._local = await self._stack.enter_async_context(await self._launch(self._playwright))
            if place == "local" and self._local:
                yield self._local
                return
            chromium = self._playwright.chromium
            async with self._address(place, session) as url, await chromium.connect_over_cdp(url) as browser:
                yield browser
        finally:
            self._users -= 1
            async with self._lock:
                if not self._users:
                    await self.aclose()

    async def aclose(self) -> None:
        self._playwright = None
        self._local = None
        await self._stack.aclose()

    async def _launch(self, playwright: "Playwright") -> "Browser":
        from playwright.async_api import Error

        path = program(self._profile)
        if not path:
            raise ToolError(NO_PROGRAM)
        environment = {name: value for name, value in self._profile.environ.items() if not is_private(name, value)}
        launch = partial(
            playwright.chromium.launch,
            executable_path=path,
            headless=not options_of(self._profile).headed,
            args=ARGUMENTS,
            env={**environment},
            handle_sigint=False,  # Ctrl+C ends a turn, not the browser
        )
        try:
            return await launch(chromium_sandbox=not hasattr(os, "geteuid") or os.geteuid() != 0)
        except Error as error:
            if "sandbox" not in error.message.lower():
                raise
            self._profile.notify("Chromium's own sandbox does not work on this system, so it runs without.")
            return await launch()

    @asynccontextmanager
    async def _address(self, place: Place, session: Session) -> AsyncIterator[str]:
        profile = self._profile
        if place == "cdp":
            yield cdp_url(profile)
            return
        offered = await profile.hooks.named("cloud_browsers", profile=profile)
        start = offered.get(cloud_provider(profile))
        async with start(session) if start else self._at_browserbase() as url:
            profile.secrets.protect(url)  # it holds a key, and Playwright's errors quote it
            yield url

    @asynccontextmanager
    async def _at_browserbase(self) -> AsyncIterator[str]:
        secret = self._profile.secrets.get
        key = secret("BROWSERBASE_API_KEY")
        if not key:
            raise ToolError("Browserbase needs a key. The user can run: hermes config set BROWSERBASE_API_KEY")
        url = f"{(secret('BROWSERBASE_BASE_URL') or 'https://api.browserbase.com').rstrip('/')}/v1/sessions"
        project_id = secret("BROWSERBASE_PROJECT_ID")
        project = {"projectId": project_id} if project_id else {}
        post = partial(ask_service, "Browserbase", "POST", headers={"X-BB-API-Key": key})
        made = await post(url, json=project)
        try:
            yield made["connectUrl"]
        finally:
            with suppress(ToolError):  # it also ends when its connection does
                await post(f"{url}/{quote(made['id'])}", json=project | {"status": "REQUEST_RELEASE"})
