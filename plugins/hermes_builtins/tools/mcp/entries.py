"""The servers that a profile names, in `mcp_servers` and in `mcp.json`, and those that its plugins offer."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hermes import HermesError, Profile
from hermes.config import expand
from hermes.convert import Invalid, KeyPath, did_you_mean, from_typed
from hermes.files import read_text
from hermes.hooks import merged
from hermes.secrets import is_secret_name
from hermes_builtins.lib.wording import json_cause
from hermes_builtins.tools.mcp.api import OfferedServer
from hermes_builtins.tools.mcp.sources import named_servers, shipped_servers, with_plain_keys

TRANSPORTS = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
SECTIONS = ("env", "headers", "oauth", "tools")


class Entry(NamedTuple):
    """One server's settings. An entry with a `problem` cannot be used."""

    name: str
    file: str
    problem: str = ""
    enabled: bool = True
    transport: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = {}
    oauth: Mapping[str, str] | None = None
    timeout: float = 300
    connect_timeout: float = 60
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    resources: bool = True
    prompts: bool = True
    sandbox: bool = False
    offer: OfferedServer | None = None

    @property
    def unset_variables(self) -> list[str]:
        if self.offer:
            return []
        texts = [self.command, *self.args, *self.env.values(), self.url, *self.headers.values()]
        return sorted(set(re.findall(r"\$\{(?:env:)?(\w+)\}", " ".join(texts))))


def read_entries(profile: Profile, strict: bool = False, workspace: Path | None = None) -> dict[str, Entry]:
    try:
        shipped = read_shipped(profile)
    except HermesError as error:
        if strict:
            raise
        profile.notify(f"{error} Its servers are left out.")
        shipped = {}
    configured = profile.config.get("mcp_servers", raw=True) or {}
    if not isinstance(configured, dict):
        raise HermesError(f"{profile.config.where('mcp_servers')}: write mcp_servers as names, each with its settings.")
    named = {name: (written, file) for name, written, file in named_servers(shipped, configured)}
    entries = {}
    offers = profile.hooks.declared("offer_mcp_servers", profile=profile, workspace=workspace or Path.cwd())
    for name, offer in merged(offers).items():
        changes = named.get(name, ({}, ""))[0]
        if isinstance(changes, dict) and not changes.keys() & {"command", "url"}:
            named.pop(name, None)
            entries[name] = _offered(profile, name, offer, changes)
    return {name: parse(profile, name, written, file) for name, (written, file) in named.items()} | entries


def _offered(profile: Profile, name: str, offer: OfferedServer, changes: Mapping[str, Any]) -> Entry:
    """Return a plugin's server with the user's changes. Only those have their variables filled in."""
    changes = expand(changes, partial(_variable, profile))
    written = {"sandbox": True, **offer.entry, **changes}
    for key in ("env", "headers"):
        if isinstance(changes.get(key), dict):
            written[key] = {**offer.entry.get(key, {}), **changes[key]}
    entry = parse(profile, name, written, offer.origin, offer)
    return entry._replace(problem=offer.problem) if offer.problem and entry.enabled else entry


def names_split_at_dots(profile: Profile) -> Iterator[tuple[KeyPath, str]]:
    """Report entries such as `config set mcp_servers.docs.example.url` leaves: a server `docs` that cannot start."""
    for name, written in profile.config.section("mcp_servers", dict).items():
        parts = [str(name)]
        while isinstance(written, dict) and len(written) == 1:
            [(key, written)] = written.items()
            if key in ("command", "url") and len(parts) > 1:
                quoted = f'mcp_servers."{".".join(parts)}".{key}'
                yield (
                    ("mcp_servers", name),
                    f"mcp_servers.{name} has no command or url. For a name with dots, write '{quoted}'.",
                )
            if key in SECTIONS:
                break
            parts.append(str(key))


def read_shipped(profile: Profile) -> dict[str, Any]:
    path = profile.home / "mcp.json"
    try:
        data = json.loads(read_text(path).rstrip() or "{}")
    except json.JSONDecodeError as error:
        raise HermesError(f"{path}, line {error.lineno}: this is not JSON ({json_cause(error)}). Fix it.") from None
    except RecursionError:
        raise HermesError(f"{path} is nested too deeply. Fix it.") from None
    servers = shipped_servers(data)
    if servers is None:
        raise HermesError(f'{path} must be written as {{"mcpServers": {{NAME: {{"command": ...}}}}}}.')
    return servers


def parse(profile: Profile, name: str, written: Any, file: str, offer: OfferedServer | None = None) -> Entry:
    try:
        entry = _parse(profile, Entry(name, file, offer=offer), written)
    except ValueError as error:
        places = {"config.yaml": profile.config.where(("mcp_servers", name)), "mcp.json": profile.home / file}
        where = places.get(file, file)
        return Entry(name, file, f"{where}: {error}{'' if str(error).endswith(('.', '?')) else '.'}", offer=offer)
    for key, value in (*entry.env.items(), *entry.headers.items(), *(entry.oauth or {}).items()):
        if is_secret_name(key) and "${" not in value:
            profile.secrets.protect(value.removeprefix("Bearer "))
    return entry


def _parse(profile: Profile, entry: Entry, written: Any) -> Entry:
    given = _section(written, "the entry")

    def text(value: Any, key: str) -> str:
        if isinstance(value, dict | list):
            raise ValueError(f"{key} must be text")
        if not isinstance(value, str):
            value = "" if value is None else json.dumps(value)
        if entry.offer:
            return str(value)
        return str(expand(re.sub(r"\$HERMES_HOME\b", "${HERMES_HOME}", value), partial(_variable, profile)))

    def path(value: Any, key: str) -> str:
        return re.sub(r"^~(?=/|$)", lambda _: profile.environ.get("HOME", "~"), text(value, key))

    def texts(key: str) -> dict[str, str]:
        values = given.get(key) or {}
        if not isinstance(values, dict):
            raise ValueError(f"{key} must be names with values")
        return {str(name): text(value, f"{key}.{name}") for name, value in values.items()}

    if not _typed(given, "enabled", bool, True) or _typed(given, "disabled", bool, False):
        entry = entry._replace(enabled=False)
    command = path(given.get("command"), "command").strip()
    url = text(given.get("url"), "url").strip()
    if not command and not url and entry.enabled:
        hints = "".join(did_you_mean(key, ["command", "url"]) for key in given)
        raise ValueError(f"it needs a command or a url.{hints}")
    kind = text(given.get("transport") or given.get("type"), "transport") or ("http" if url else "stdio")
    transport = TRANSPORTS.get(_letters(kind))
    if transport is None:
        raise ValueError(f"the transport {kind!r} is not stdio, http or sse")
    if entry.enabled and transport == "stdio" and not command:
        raise ValueError("the transport stdio needs a command")
    if entry.enabled and transport != "stdio" and not url.lower().startswith(("http://", "https://", "${")):
        raise ValueError("url must start with http:// or https://")
    args = given.get("args") or []
    if not isinstance(args, list):
        raise ValueError('args must be a list, such as ["-y", "some-server"]')
    auth = text(given.get("auth"), "auth").strip().lower()
    if auth not in ("", "oauth", "header", "none"):
        raise ValueError(f"auth is {auth!r}, not oauth. Put a token under headers")
    # What a distribution ships lies in the home, wherever the user stands.
    is_shipped = entry.file == "mcp.json" or (profile.home / "distribution.yaml").exists()
    cwd = path(given.get("cwd"), "cwd")
    filters = _section(given.get("tools") or {}, "tools")
    return entry._replace(
        transport=transport,
        command=command,
        args=tuple(path(word, "each of args") for word in args),
        env=texts("env"),
        cwd=os.path.join(profile.home, cwd) if cwd or is_shipped else "",
        url=url,
        headers=texts("headers"),
        oauth=texts("oauth") if auth == "oauth" or given.get("oauth") else None,
        timeout=_seconds(given, "timeout", entry.timeout),
        connect_timeout=_seconds(given, "connect_timeout", entry.connect_timeout),
        include=_names(filters, "include") if "include" in filters else _names(given, "include"),
        exclude=_names(filters, "exclude") or _names(given, "exclude") or (),
        resources=_typed(filters, "resources", bool, True),
        prompts=_typed(filters, "prompts", bool, True),
        sandbox=transport == "stdio" and _typed(given, "sandbox", bool, False),
    )


def _variable(profile: Profile, name: str) -> str | None:
    """Look up a variable, including those that editors define, since entries are copied from their mcp.json."""
    match name:
        case "userHome":
            return profile.environ.get("HOME")
        case "workspaceFolder":
            return os.getcwd()
        case "workspaceFolderBasename":
            return os.path.basename(os.getcwd())
        case "pathSeparator":
            return os.sep
    return profile.secrets.get(name)


def _letters(word: str) -> str:
    return re.sub(r"[^a-z]", "", word.lower())


def _section(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be names with values")
    return dict(with_plain_keys(value))


def _typed(given: Mapping[str, Any], key: str, kind: Any, default: Any) -> Any:
    try:
        return from_typed(given[key], kind) if key in given else default
    except Invalid as error:
        raise ValueError(f"{key} {error.problems[0][1]}") from None


def _seconds(given: Mapping[str, Any], key: str, default: float) -> float:
    seconds = _typed(given, key, int | float, default)
    if not seconds > 0:
        raise ValueError(f"{key} must be a number of seconds above 0")
    return float(seconds)


def _names(given: Mapping[str, Any], key: str) -> tuple[str, ...] | None:
    names = given.get(key)
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, list | None):
        raise ValueError(f"tools.{key} must be a list of tool names")
    return None if names is None else tuple(str(name).strip() for name in names)
