"""Giving a session the servers' tools: from the cache where there is one, and never after a long wait."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve

from hermes import Call, HermesError, Session, Tool
from hermes.cli import for_profile
from hermes_builtins.tools.mcp import McpOptions, OwnServers, Servers, servers_of
from hermes_builtins.tools.mcp.entries import Entry, read_entries
from hermes_builtins.tools.mcp.server import Server
from hermes_builtins.tools.mcp.tool_names import loosely, safe, tools_of, unmatched

WAIT_SECONDS = 4.5  # so that the hold stays under 5 s with all that surrounds it
RETRY_SECONDS = 60


class SessionState:
    """The tools and warnings that one session has been given."""

    def __init__(self, session: Session) -> None:
        self.listings: list[object] = []
        self.announced: set[str] | None = None
        self.warnings: set[str] = set()


async def gather(session: Session) -> list[Tool]:
    servers = await _current(session)
    seen = session.local(SessionState)
    unknown = [server for server in servers.values() if server.listing is None and _may_be_used(session, server)]
    for server in unknown:
        if server.connection is None or time.monotonic() > server.started_at + RETRY_SECONDS:
            server.start()
    if unknown:
        left = max(server.started_at for server in unknown) + WAIT_SECONDS - time.monotonic()
        await asyncio.wait([server.connection.settled for server in unknown], timeout=max(0, left))
    for server in unknown:
        if server.listing is None:
            _warn(session, for_profile(session.profile, _why_missing(server)))
        for line in unmatched(server):
            _warn(session, line)
    tools = [listed.tool for listed in tools_of(servers.values()).values()]
    seen.listings = [server.listing for server in servers.values()]
    if seen.announced is None:
        seen.announced = {tool.name for tool in tools}
    return tools


async def resolve(call: Call) -> Call | None:
    """Find the tool under another spelling, or on a server that was not ready when the session opened."""
    session = call.session
    wanted = loosely(call.name)
    servers = servers_of(session)
    for server in servers.values():
        is_meant = wanted.startswith(loosely(f"mcp_{safe(server.name)}_"))
        if is_meant and server.listing is None and server.connection:
            await server.connect()
    await _refresh(session)
    known = {name: listed.full_name for name, listed in tools_of(servers.values()).items() if name in session.tools}
    matches = [name for name, full in known.items() if wanted in (loosely(name), loosely(full))]
    return evolve(call, name=matches[0]) if len(matches) == 1 else None


async def news(session: Session) -> str | None:
    """Return a note that names the tools that have come since the last one.

    It goes in the next message, so that the start of each request stays as it is.
    """
    await _refresh(session)
    seen = session.local(SessionState)
    names = {name for name, tool in session.tools.items() if tool.toolset.startswith("mcp-")}
    new = sorted(names - (seen.announced or set()))
    if not new:
        return None
    seen.announced = names
    return f"[New tools, to use through tool_search and tool_call: {', '.join(new)[:2000]}]"


async def reload(session: Session, _: str) -> str:
    profile = session.profile
    if profile.safe_mode:
        raise HermesError("MCP servers are off in safe mode. Start Hermes without --safe-mode.")
    profile.refresh()
    for held in (profile.get(Servers), session.local(OwnServers)):
        await held.aclose()
        held.clear()
    seen = session.local(SessionState)
    seen.warnings.clear()
    seen.announced = seen.announced or set()
    servers = await _current(session)
    for server in servers.values():
        server.listing = None
    await session.reload_tools()
    toolsets = [tool.toolset for tool in session.tools.values()]
    lines = [
        f"{name}: " + ("not available" if server.listing is None else f"{toolsets.count(f'mcp-{name}')} tools")
        for name, server in servers.items()
    ]
    return "\n".join(lines) or f"No MCP server is on. Add one with `{session.profile.command} mcp add`."


async def _current(session: Session) -> dict[str, Any]:
    """Return the session's servers, brought in line with the settings."""
    entries = read_entries(session.profile, workspace=session.workspace)
    usable = [entry for entry in entries.values() if entry.enabled and not entry.problem]
    shared = {entry.name: entry for entry in usable if not entry.offer and not entry.sandbox}
    own = {entry.name: entry for entry in usable if entry.name not in shared}
    await _bring_in_line(session.profile.get(Servers), shared, partial(Server, session.profile))
    await _bring_in_line(session.local(OwnServers), own, partial(Server, session.profile, session=session))
    for entry in entries.values():
        if entry.problem:
            _warn(session, f"The MCP server {entry.name} is left out. {entry.problem}")
    return servers_of(session)


async def _bring_in_line(servers: Servers, wanted: dict[str, Entry], make: Callable[[Entry], Server]) -> None:
    outdated = [servers.pop(name) for name in list(servers) if servers[name].entry != wanted.get(name)]
    servers.update({name: make(entry) for name, entry in wanted.items() if name not in servers})
    for server in outdated:
        await server.aclose()


async def _refresh(session: Session) -> None:
    if session.local(SessionState).listings != [server.listing for server in servers_of(session).values()]:
        await session.reload_tools()


def _may_be_used(session: Session, server: Server) -> bool:
    """Return whether the session's toolsets include the server. If not, it is neither started nor waited for."""
    own = {server.name.lower(), f"mcp-{server.name.lower()}"}
    if own & {name.strip().lower() for name in session.profile.config.section("agent.disabled_toolsets", list[str])}:
        return False
    asked = session.read_options(McpOptions).toolsets
    if asked is None:
        return True
    names = {part.strip().lower() for name in asked for part in name.split(",")} - {"hermes-webhook"}
    return any(name in {*own, "all", "*"} or name.startswith(("hermes-", "mcp__")) for name in names)


def _why_missing(server: Server) -> str:
    if server.connection and server.connection.failure:
        return f"The MCP server {server.name} is not available: {server.connection.failure}"
    return (
        f"The MCP server {server.name} has not answered in 5 s, so this goes on without its tools until it does. "
        f"`hermes mcp test {server.name}` waits longer, and remembers them."
    )


def _warn(session: Session, text: str) -> None:
    warnings = session.local(SessionState).warnings
    if text not in warnings:
        warnings.add(text)
        session.notify(text)
