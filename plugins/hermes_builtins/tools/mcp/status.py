"""The `/mcp` command. It starts no server."""

from hermes import HermesError, Session
from hermes.cli import format_table
from hermes.convert import did_you_mean
from hermes_builtins.lib.wording import counted, one_line
from hermes_builtins.tools.mcp import servers_of
from hermes_builtins.tools.mcp.entries import Entry, read_entries
from hermes_builtins.tools.mcp.server import Server
from hermes_builtins.tools.mcp.tool_names import Listed, tools_of

MOST_NAMED = 4
MOST_LISTED = 200
DESCRIPTION_CHARS = 70


async def mcp(session: Session, name: str) -> str:
    if session.profile.safe_mode:
        raise HermesError("MCP servers are off in safe mode. Start Hermes without --safe-mode.")
    entries = read_entries(session.profile, workspace=session.workspace)
    servers = servers_of(session)
    if not entries:
        return f"There is no MCP server. Add one with `{session.profile.command} mcp add`."
    tools: dict[str, list[Listed]] = {each: [] for each in entries}
    for listed in tools_of(servers.values()).values():
        tools.setdefault(listed.server, []).append(listed)
    states = {each: _state(entry, servers.get(each)) for each, entry in entries.items()}
    if not name:
        rows = [(one_line(each), states[each][0], _summary(session, tools[each])) for each in entries]
        problems = [f"{one_line(each)}: {why}" for each, (_, why) in states.items() if why]
        return "\n".join(
            [format_table(rows), *problems, "/mcp NAME lists a server's tools; /reload-mcp restarts them."]
        )
    found = name if name in entries else next((each for each in entries if each.lower() == name.lower()), "")
    if not found:
        raise HermesError(f"There is no MCP server {name!r}.{did_you_mean(name, entries)} See /mcp.")
    state, why = states[found]
    described = [(f"  {each.tool.name}", _description(session, each)) for each in tools[found][:MOST_LISTED]]
    heading = f"{one_line(found)}: {state}, {counted(len(tools[found]), 'tool')}. {why}".strip()
    return f"{heading}\n{format_table(described)}" if described else heading


def _state(entry: Entry, server: Server | None) -> tuple[str, str]:
    """Return a server's state in a word or two, and what is wrong with it, if anything."""
    if entry.problem:
        return "wrong", one_line(entry.problem)
    if not entry.enabled:
        return "off", ""
    if server is None or server.entry != entry:
        return "not loaded", ""
    connection = server.connection
    if connection and connection.failure:
        return "failed", one_line(connection.failure)
    if not connection or connection.is_over:
        return "starts when used", ""
    return "connected" if connection.settled.done() else "starting", ""


def _summary(session: Session, tools: list[Listed]) -> str:
    if not tools:
        return ""
    if not any(each.tool.name in session.tools for each in tools):
        return f"{counted(len(tools), 'tool')}, not offered in this session"
    more = ", …" if len(tools) > MOST_NAMED else ""
    named = ", ".join(one_line(each.own_name)[:DESCRIPTION_CHARS] for each in tools[:MOST_NAMED])
    return f"{counted(len(tools), 'tool')}: {named}{more}"


def _description(session: Session, listed: Listed) -> str:
    if listed.tool.name not in session.tools:
        return "(not offered in this session)"
    return one_line(listed.tool.description)[:DESCRIPTION_CHARS]
