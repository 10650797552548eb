"""`hermes dashboard`."""

import asyncio
import os
import secrets
import signal
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

import click

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes_builtins.frontends.dashboard.api import TOKEN_VARIABLE, link
from hermes_builtins.frontends.dashboard.options import Options, options_of
from hermes_builtins.frontends.dashboard.tokens import Token
from hermes_builtins.lib.hosts import LOOPBACK_NAMES


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs dashboard.allowed_hosts.")
@click.option("--port", type=click.IntRange(0, 65535), help="0 takes a free one.  [default: dashboard.port, or 9119]")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.pass_obj
def dashboard(profile: Profile, host: str, port: int | None, no_open: bool) -> None:
    """Chat with the agent and manage it in a browser, until Ctrl+C.

    Example: hermes dashboard --no-open
    """
    with suppress(asyncio.CancelledError):
        asyncio.run(_Server(profile, host, port, opens_browser=not no_open and _has_screen()).run())


class _Server:
    def __init__(self, profile: Profile, host: str, port: int | None, opens_browser: bool) -> None:
        self._profile = profile
        self._host = host
        self._port = port
        self._token = Token(profile)
        self._token.changed = self._announce
        self._url = ""
        # Other users can read a browser's command line, so it gets a ticket that works once, and not the token.
        self._ticket = secrets.token_urlsafe(32) if opens_browser else ""

    async def run(self) -> None:
        from hermes_builtins.frontends.dashboard.app import make_app
        from hermes_builtins.frontends.dashboard.repair import problem_with
        from hermes_builtins.server.api import serve

        _cancel_on_signals()
        while problem := problem_with(self._profile):
            warn(f"{problem}\nUntil it is mended, the dashboard shows only config.yaml.")
            await self._serve_repair_page()
        async with self._profile as profile:
            port = self._checked_port(options_of(profile))
            await serve(profile, make_app(profile, self._token, self._ticket), self._host, port, self._ready)

    async def _serve_repair_page(self) -> None:
        from hermes_builtins.frontends.dashboard import repair
        from hermes_builtins.server.api import Server

        broken = self._profile
        options = Options()
        with suppress(HermesError):  # the fault may lie in this very section
            options = options_of(broken)
        app = repair.make_app(broken, self._token, self._ticket, options.allowed_hosts)
        serving = asyncio.create_task(
            broken.get(Server).serve_alone(app, self._host, self._checked_port(options), self._ready)
        )
        waiting = asyncio.create_task(repair.until_it_loads(broken))
        try:
            done, _ = await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
        finally:
            serving.cancel()
            waiting.cancel()
            await asyncio.wait([serving, waiting])
        done.pop().result()
        # A config that could not be read kept the user's plugins from loading.
        safe_mode = broken.asked_for_safe_mode
        self._profile = Profile(broken.home, safe_mode=safe_mode, environ=broken.environ, notify=broken.notify)
        self._token.profile = self._profile

    def _checked_port(self, options: Options) -> int:
        if self._host not in LOOPBACK_NAMES:
            if not options.allowed_hosts:
                raise HermesError(
                    f"{self._host} is not loopback. Use an SSH tunnel, or list the names that you will reach the "
                    "dashboard by: `hermes config set dashboard.allowed_hosts '[NAME]'`."
                )
            warn(
                "The dashboard speaks plain HTTP. Put TLS or a VPN in front of it, or the token can be read on the way."
            )
        return options.port if self._port is None else self._port

    def _ready(self, url: str) -> None:
        if self._url:  # it has been mended, and goes on at the same address
            return
        self._url = url
        self._port = urlsplit(url).port
        self._announce()
        if self._ticket:
            threading.Thread(target=webbrowser.open, args=(f"{url}/#ticket={self._ticket}",), daemon=True).start()
            self._ticket = ""

    def _announce(self) -> None:
        if self._token.is_own:
            say(f"The dashboard is at {self._url}/ Sign in with {TOKEN_VARIABLE}.")
        else:
            say(f"The dashboard is at {link(self._url, self._token())}")


def _cancel_on_signals() -> None:
    task = asyncio.current_task()
    loop = asyncio.get_running_loop()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))


def _has_screen() -> bool:
    """Return whether there is a screen. Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
