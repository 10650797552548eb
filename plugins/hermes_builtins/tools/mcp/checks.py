"""The servers' part of `hermes doctor`."""

import asyncio
import shlex
from contextlib import aclosing

from hermes import HermesError, Profile
from hermes_builtins.doctor.api import Finding
from hermes_builtins.lib.wording import counted
from hermes_builtins.tools.mcp.entries import Entry, read_entries
from hermes_builtins.tools.mcp.server import Server


async def examine(profile: Profile, offline: bool) -> list[Finding]:
    try:
        entries = [entry for entry in read_entries(profile, strict=True).values() if entry.enabled]
    except HermesError as error:
        return [Finding("mcp", "fault", str(error), "Correct that file.")]
    found = await asyncio.gather(*(_server(profile, entry, offline or profile.safe_mode) for entry in entries))
    return found or [Finding("mcp", "ok", "No server is on.")]


async def _server(profile: Profile, entry: Entry, offline: bool) -> Finding:
    if entry.problem or not (entry.command or entry.url):
        return Finding("mcp", "fault", entry.problem or f"{entry.name} has no command or url.", "hermes config edit")
    if unset := entry.unset_variables:
        return Finding("mcp", "fault", f"{entry.name} needs {', '.join(unset)}.", f"hermes config set {unset[0]}")
    if offline:
        return Finding("mcp", "ok", f"The settings of {entry.name} are valid. It was not started.")
    try:
        async with aclosing(Server(profile, entry)) as server:
            await server.connect()
    except HermesError as error:
        name = shlex.quote(entry.name)
        return Finding("mcp", "fault", str(error), f"Correct it and run `hermes mcp test {name}`, or remove it.")
    tools = counted(len((server.listing or {}).get("tools", ())), "tool")
    return Finding("mcp", "ok", f"{entry.name} answers, with {tools}.")
