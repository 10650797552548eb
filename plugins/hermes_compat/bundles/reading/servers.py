"""MCP servers and language servers, and the settings that they ask for."""

import json
import re
from collections.abc import Mapping
from typing import Any

from hermes_builtins.lib.front_matter import as_list
from hermes_compat.bundles.model import GEMINI, PROJECT, Bundle, Server, Setting
from hermes_compat.bundles.reading.folder import (
    Folder,
    Malformed,
    checked,
    flag,
    optional,
    required,
    text_list,
    text_map,
)

TRANSPORTS = {"stdio": "stdio", "http": "http", "streamable-http": "http", "streamable_http": "http", "sse": "sse"}
OAUTH_KEYS = {"clientId": "client_id", "clientSecret": "client_secret", "callbackPort": "redirect_port"}
MAX_SERVERS = 100
_BARE_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")


def add_servers(bundle: Bundle, folder: Folder, written: Any, where: str) -> None:
    """Add the MCP servers of a map, which may stand under the key `mcpServers`."""
    with folder.part():
        servers = checked(written, dict, f"{where}: mcpServers")
        wrapper = next((key for key in ("mcpServers", "mcp_servers") if key in servers), "")
        for name, server in (optional(servers, wrapper, dict, where) if wrapper else servers).items():
            if name.startswith(("_", "$")):  # a comment
                continue
            with folder.part():
                place = f"{where}: the server {name}"
                add_server(bundle, name, _entry(bundle, folder, checked(server, dict, place), place), place)


def add_server(bundle: Bundle, name: str, entry: dict[str, Any], where: str) -> None:
    if len(bundle.servers) >= MAX_SERVERS:
        raise Malformed(f"{where}: a plugin may have {MAX_SERVERS} servers at most.")
    bundle.servers = [server for server in bundle.servers if server.name != name]
    bundle.servers.append(Server(name, {key: value for key, value in entry.items() if value}))


def local_entry(written: Mapping[str, Any], where: str) -> dict[str, Any]:
    return {
        "command": required(written, "command", where),
        "args": text_list(written, "args", where),
        "env": text_map(written, "env", where),
        "cwd": optional(written, "cwd", str, where),
    }


def _entry(bundle: Bundle, folder: Folder, written: Mapping[str, Any], where: str) -> dict[str, Any]:
    kind = optional(written, "type", str, where).lower()
    if kind and kind not in TRANSPORTS:
        raise Malformed(f"{where}: Hermes has no transport {kind!r}.")
    if kind == "stdio" or (not kind and "command" in written):
        entry = _rooted(bundle, folder, local_entry(written, where))
        for name in text_list(written, "env_vars", where):
            entry["env"].setdefault(name, f"${{{name}:-}}")
    else:
        entry = _remote_entry(bundle, written, kind, where)
        if "headersHelper" in written:
            folder.skipped.append(f"{where}: its headersHelper is not run. Set its headers under mcp_servers.")
    filters = {"include": ("includeTools", "enabled_tools"), "exclude": ("excludeTools", "disabled_tools")}
    for ours, theirs in filters.items():
        entry[ours] = [name for key in theirs for name in text_list(written, key, where)]
    if bundle.form == GEMINI:
        for key in entry.keys() & {"env", "headers"}:
            entry[key] = {name: _BARE_VARIABLE.sub(r"${\1}", text) for name, text in entry[key].items()}
    milliseconds = _duration(folder, written, "timeout", where)
    # Less than a second is passed over, as in Claude Code: its author meant seconds.
    seconds = milliseconds / 1000 if milliseconds >= 1000 else 0
    entry["timeout"] = _duration(folder, written, "tool_timeout_sec", where) or seconds
    entry["connect_timeout"] = _duration(folder, written, "startup_timeout_sec", where)
    return entry


def _duration(folder: Folder, written: Mapping[str, Any], key: str, where: str) -> float:
    """Return 0 if there is none. A wrong one is reported, and the server then has the default."""
    value = written.get(key) or 0
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 10**9:
        folder.skipped.append(f"{where}: its {key} is passed over. It must be a number above 0, without quotes.")
        return 0
    return value


def _rooted(bundle: Bundle, folder: Folder, entry: dict[str, Any]) -> dict[str, Any]:
    """Make the relative paths of a plugin's server start in the plugin, and those of a project's in the project."""
    if bundle.form == PROJECT:
        return entry | {"cwd": entry["cwd"] or "${CLAUDE_PROJECT_DIR}"}
    if entry["cwd"] and not entry["cwd"].startswith(("$", "/")):
        folder.path(entry["cwd"])
        entry["cwd"] = f"${{CLAUDE_PLUGIN_ROOT}}/{entry['cwd']}"
    for word in (entry["command"], *entry["args"]):
        if not entry["cwd"] and re.fullmatch(r"[\w.-]+(/[\w.-]+)*\.\w+|\./[\w./-]+", word) and folder.has(word):
            folder.path(word)
            entry["cwd"] = "${CLAUDE_PLUGIN_ROOT}"
    return entry


def _remote_entry(bundle: Bundle, written: Mapping[str, Any], kind: str, where: str) -> dict[str, Any]:
    streaming_url = optional(written, "httpUrl", str, where)
    url = streaming_url or optional(written, "url", str, where)
    if not url.strip():
        raise Malformed(f"{where} has no command, and its url is missing or empty.")
    is_sse = bundle.form == GEMINI and not streaming_url
    headers = text_map(written, "headers", where) | text_map(written, "http_headers", where)
    token = optional(written, "bearer_token_env_var", str, where)
    if token:
        headers["Authorization"] = f"Bearer ${{{token}}}"
    oauth = written["oauth"] if isinstance(written.get("oauth"), dict) else {}
    return {
        "url": url,
        "transport": TRANSPORTS[kind] if kind else "sse" if is_sse else "http",
        "headers": headers,
        "oauth": {ours: str(oauth[theirs]) for theirs, ours in OAUTH_KEYS.items() if oauth.get(theirs)},
    }


def add_language_servers(bundle: Bundle, folder: Folder, written: Any, where: str) -> None:
    with folder.part():
        for name, server in checked(written, dict, f"{where}: lspServers").items():
            with folder.part():
                place = f"{where}: the language server {name}"
                server = checked(server, dict, place)
                languages = text_map(server, "extensionToLanguage", place)
                if not languages:
                    raise Malformed(f"{place}: extensionToLanguage is missing or empty.")
                options = {key: server[key] for key in ("initializationOptions", "settings") if key in server}
                if flag(server, "diagnostics", place, default=True):
                    entry = local_entry(server, place) | {"languages": languages} | options
                    bundle.language_servers.append(Server(name, entry))


def add_settings(bundle: Bundle, written: Mapping[str, Any], where: str) -> None:
    """Add Claude Code's `userConfig`, or an MCP bundle's `user_config`."""
    for key, option in written.items():
        place = f"{where}: the setting {key}"
        option = checked(option, dict, place)
        if not re.fullmatch(r"[\w-]+", key, re.ASCII):
            raise Malformed(f"{place}: its name must be letters, digits and underscores.")
        setting = Setting(
            key=key,
            title=optional(option, "title", str, place),
            description=optional(option, "description", str, place),
            kind=optional(option, "type", str, place).strip().lower() or "string",
            secret=flag(option, "sensitive", place),
            required=flag(option, "required", place),
            multiple=flag(option, "multiple", place),
            default=default_of(option.get("default")),
        )
        bundle.settings.append(setting)


def default_of(written: Any) -> list[str]:
    values = [written] if isinstance(written, int | float) else as_list(written)
    return [value if isinstance(value, str) else json.dumps(value) for value in values]
