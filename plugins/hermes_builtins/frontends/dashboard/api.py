"""Serving the dashboard from a frontend of your own."""

from collections.abc import Callable

from hermes import Profile

TOKEN_VARIABLE = "HERMES_DASHBOARD_TOKEN"


def link(url: str, token: str) -> str:
    """The address that signs a browser in. A fragment is never sent, so no proxy logs the token."""
    from urllib.parse import quote

    return f"{url}/#token={quote(token, safe='')}"


async def serve(profile: Profile, token: str, ready: Callable[[str], None]) -> None:
    """Serve on a free loopback port until cancelled. `ready` gets the URL."""
    from hermes_builtins.frontends.dashboard.app import make_app
    from hermes_builtins.server.api import serve

    await serve(profile, make_app(profile, token), "127.0.0.1", 0, ready)
