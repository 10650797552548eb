"""`hermes desktop`."""

import os
import sys

import click

from hermes import HermesError, Profile
from hermes_builtins.frontends.dashboard.api import TOKEN_VARIABLE
from hermes_builtins.lib.extras import need_extra


@click.command()
@click.option("--url", help=f"A running `hermes dashboard`, whose token is in {TOKEN_VARIABLE}.")
@click.pass_obj
def desktop(profile: Profile, url: str | None) -> None:
    """Open the dashboard in a window, with a notification when a question waits.

    \b
    Examples:
      hermes desktop
      hermes desktop --url https://hermes.example.com
    """
    from hermes_builtins.frontends.desktop.backends import remote

    profile.check()
    backend = None if url is None else remote(profile, url)
    need_extra("desktop", "The desktop window", "webview", "desktop_notifier")
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise HermesError("There is no screen to open a window on. Run `hermes dashboard`, and reach it over SSH.")
    from hermes_builtins.frontends.desktop.window import show

    show(profile, backend)
