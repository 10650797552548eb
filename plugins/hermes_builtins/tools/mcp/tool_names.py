"""From what servers list to Hermes tools, each under a name that providers accept."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

from hermes import Call, HermesError, Tool, ToolResult
from hermes.convert import did_you_mean
from hermes_builtins.tools.mcp import servers_of
from hermes_builtins.tools.mcp.arguments import checked
from hermes_builtins.tools.mcp.paths import access_of, has_the_users_files
from hermes_builtins.tools.mcp.server import Server, digest

MAX_NAME = 64
MAX_DESCRIPTION = 4_000
_TEXT = {"type": "string"}
_URI = {"properties": {"uri": _TEXT}, "required": ["uri"]}
_PROMPT = {
    "properties": {"name": _TEXT, "arguments": {"type": "object", "properties": {}, "additionalProperties": True}},
    "required": ["name"],
}
EXTRAS: Mapping[str, Mapping[str, tuple[str, Any]]] = {
    "resources": {"list_resources": ("List the resources", {}), "read_resource": ("Read a resource", _URI)},
    "prompts": {"list_prompts": ("List the prompts", {}), "get_prompt": ("Get a prompt", _PROMPT)},
}


class Listed(NamedTuple):
    """A server's tool. `full_name` differs from the tool's name where it is too long or taken."""

    tool: Tool
    full_name: str
    server: str
    own_name: str


def safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def _needs_change(name: str) -> bool:
    return safe(name) != name


def loosely(name: str) -> str:
    """Normalise a tool's name, so that all its spellings are equal, such as the older `mcp_server_tool`."""
    return re.sub(r"_+", "_", safe(name))


def tools_of(servers: Iterable[Server], private: bool = False) -> dict[str, Listed]:
    """Return the servers' tools, by their names in Hermes."""
    found: dict[str, Listed] = {}
    wanted = [(server, action, item) for server in servers for action, item in _chosen(server)]
    # A name that needed no change is kept, whatever the order of the lists.
    wanted.sort(key=lambda each: _needs_change(each[0].name + each[2]["name"]))
    for server, action, item in wanted:
        full = f"mcp__{safe(server.name)}__{safe(item['name'])}"
        name = full
        if len(name) > MAX_NAME or name in found:
            short = f"mcp__{safe(server.name)[:20]}__{safe(item['name'])}"
            name = f"{short[: MAX_NAME - 7]}_{digest([server.name, action, item['name']])[:6]}"
        schema = {key: value for key, value in item["schema"].items() if key != "$schema"}
        schema |= {"type": "object", "properties": schema.get("properties") or {}}
        run = partial(_run, server if private else server.name, action, item["name"])
        description = item["description"][:MAX_DESCRIPTION] or item["name"]
        access = partial(access_of, server.entry) if has_the_users_files(server.entry) else None
        toolset = f"mcp-{server.name}"
        check = partial(checked, schema)
        tool = Tool(name, description, schema, run, toolset, item["read_only"], access=access, check=check)
        found[name] = Listed(tool, full, server.name, item["name"])
    return found


def unmatched(server: Server) -> list[str]:
    """Return a line for each name in `include` or `exclude` that fits no tool, as a misspelt one leaves a tool on."""
    names = [item["name"] for item in (server.listing or {}).get("tools", ())]
    names += [name for extras in EXTRAS.values() for name in extras]
    lines = []
    for key in ("include", "exclude"):
        for pattern in getattr(server.entry, key) or ():
            if server.listing and not any(_matches_any(server, name, [pattern]) for name in names):
                hint = did_you_mean(pattern, names)
                lines.append(f"The MCP server {server.name} has no tool {pattern!r} to {key}.{hint}")
    return lines


def _matches_any(server: Server, name: str, patterns: Iterable[str]) -> bool:
    spellings = (name, safe(name), f"mcp__{safe(server.name)}__{safe(name)}")
    return any(fnmatchcase(each.lower(), pattern.lower()) for pattern in patterns for each in spellings)


def _chosen(server: Server) -> Iterator[tuple[str, Mapping[str, Any]]]:
    entry = server.entry
    listing = server.listing
    if listing is None:
        return
    among = partial(_matches_any, server)
    for item in {item["name"]: item for item in listing["tools"]}.values():
        if (entry.include is None or among(item["name"], entry.include)) and not among(item["name"], entry.exclude):
            yield "call", item
    for kind, extras in EXTRAS.items():
        if not (listing[kind] and getattr(entry, kind)):
            continue
        for name, (does, schema) in extras.items():
            if not among(name, entry.exclude):
                description = f"{does} of {server.name}."
                yield name, {"name": name, "description": description, "schema": schema, "read_only": True}


async def _run(server: Server | str, action: str, tool: str, call: Call) -> ToolResult:
    """Connect to the server and run the call. The profile's servers go by name, since a reload replaces them."""
    servers = servers_of(call.session)
    if isinstance(server, str) and server not in servers:
        raise HermesError(f"The MCP server {server} has been removed or turned off.")
    connection = await (servers[server] if isinstance(server, str) else server).connect()
    from hermes_builtins.tools.mcp.calls import run

    return await run(connection, action, tool, call.arguments)
