"""`hermes --tui` on a server's sessions."""

from collections.abc import Mapping
from typing import Any

import click

from hermes import Profile
from hermes.cli import warn
from hermes_builtins.frontends.terminal_chat.fullscreen.app import FullScreen
from hermes_builtins.frontends.terminal_chat.live.remote import VARIABLE, RemoteLink
from hermes_builtins.frontends.terminal_chat.shared.drafts import Drafts

PASSED_ON = ("resume", "continue_", "provider", "model", "toolsets", "title", "options")


async def run_thin_client(profile: Profile, url: str, values: Mapping[str, Any]) -> int:
    if values["folder"]:
        raise click.UsageError(f"A session on a server works in the server's folder. Name none, or unset {VARIABLE}.")
    key = "" if "token=" in url else profile.secrets.get("API_SERVER_KEY") or ""
    link = await RemoteLink.open(url, key, {name: values[name] for name in PASSED_ON})
    app = FullScreen(link, Drafts(profile.home, profile.secrets.mask), [])
    code = await app.run_to_the_end()
    for status in (page.status for page in app.pages if page.status.title):
        warn(f"To go on: {profile.command} --tui -r {status.session_id}")
    return code
