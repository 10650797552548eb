"""Taking the addresses of an author's own network out of the settings that are published."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

from hermes.cli import warn
from hermes.convert import KeyPath, dotted
from hermes_builtins.admin.profiles.distributions.lent_model import ENDPOINT_KEYS, MODEL_KEYS, slug
from hermes_builtins.admin.profiles.secret_scan import leaves, parsed, with_value

FALLBACK_KEYS = ("fallback_model", "fallback_providers")
PRIVATE_ENDINGS = (".local", ".localhost", ".internal", ".lan", ".home.arpa", ".ts.net")  # the last is Tailscale's
# These lead to the machine of whoever uses them, so they tell nothing about the author.
_ANYONES = re.compile(r"(?i)(.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal")
_URL = re.compile(r"(?P<scheme>\w+)://(?:[^/\s@]*@)?(?P<host>\[[\da-fA-F:]+\]|[\w-]+(?:\.[\w-]+)*)(?![\w$-]|\.[\w$])")
_ADDRESS = re.compile(r"(?P<scheme>)(?<![\w.])(?P<host>(?:10|100|172|192)(?:\.\d{1,3}){3})(?![\w.]|/\d)")


def local_models(settings: dict[str, Any]) -> list[KeyPath]:
    """Return the settings that describe a model on the author's machine or network, and those that name one."""
    endpoints = {path: entry for key in ENDPOINT_KEYS for path, entry in _entries(settings, key)}
    found = [path for path, entry in endpoints.items() if _is_served_locally(entry)]
    names = {slug(name) for path in found for name in (path[-1], endpoints[path].get("name", path[-1]))}

    def is_local_model(entry: Any) -> bool:
        if not isinstance(entry, dict):
            return False
        return _is_served_locally(entry) or slug(entry.get("provider")).removeprefix("custom:") in names

    if is_local_model(settings) or is_local_model(settings.get("model")):
        found += [(key,) for key in MODEL_KEYS]
    if is_local_model(settings.get("delegation")):
        found += [("delegation", key) for key in (*MODEL_KEYS, "api_key", "api_mode")]
    others = (pair for key in (*FALLBACK_KEYS, "auxiliary") for pair in _entries(settings, key))
    return found + [path for path, entry in others if is_local_model(entry)]


def with_hosts_as_variables(name: str, data: bytes, variables: dict[str, str]) -> bytes:
    """Return a settings file with a variable for each private host. `variables` keeps the name that each host got."""
    text = before = data.decode("utf-8-sig")
    for path, value in leaves(parsed(name, data)):
        if not isinstance(value, str) or "deny" in path:  # a rule that forbids must hold whatever the installer answers
            continue
        new = value
        for match in _private_hosts(value):
            variable = variables.setdefault(match["host"], _free_name(path, variables))
            new = f"{new[: match.start('host')]}${{{variable}}}{new[match.end('host') :]}"
            warn(f"In {dotted(path)}, ${{{variable}}} stands for {match['host']}, which is on your own network.")
        if new != value:
            text = with_value(name, text, path, value, new)
    text = re.sub(r"(?m)(?<!\S)#.*", _without_hosts, text) if name.endswith(".yaml") else text
    return data if text == before else text.encode()


def _without_hosts(comment: re.Match[str]) -> str:
    text = comment[0]
    for match in _private_hosts(text):
        text = f"{text[: match.start('host')]}HOST{text[match.end('host') :]}"
    return text


def _entries(settings: dict[str, Any], key: str) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Yield the entries of a section, which is a list of them, a map of them, or a single one."""
    section = settings.get(key)
    if isinstance(section, dict) and {"provider", "base_url"} & section.keys():
        yield (key,), section
    elif isinstance(section, dict | list):
        listed = section.items() if isinstance(section, dict) else enumerate(section)
        yield from (((key, at), entry) for at, entry in listed if isinstance(entry, dict))


def _is_served_locally(entry: dict[str, Any]) -> bool:
    urls = (_URL.match(str(entry.get(key))) for key in ("base_url", "url", "api"))
    return any(url and _is_inside(url) for url in urls)


def _is_inside(match: re.Match[str]) -> bool:
    host = match["host"].strip("[]").lower()
    try:
        return not ip_address(host).is_global
    except ValueError:
        is_web = match["scheme"].lower() in ("http", "https", "ws", "wss")  # s3://bucket names no machine
        return host.endswith(PRIVATE_ENDINGS) or (is_web and "." not in host)


def _private_hosts(text: str) -> list[re.Match[str]]:
    """Return the last first, so that replacing one leaves the others' places as they are."""
    found = {match.start("host"): match for pattern in (_ADDRESS, _URL) for match in pattern.finditer(text)}
    inside = (found[start] for start in sorted(found, reverse=True) if _is_inside(found[start]))
    return [match for match in inside if not _ANYONES.fullmatch(match["host"])]


def _free_name(path: KeyPath, variables: dict[str, str]) -> str:
    """Name a host after its server, as in `mcp_servers.NAME.url`, or else after its section."""
    owner = path[1] if len(path) > 2 and isinstance(path[1], str) else path[0]
    stem = re.sub(r"\W|^(?=\d)", "_", f"{owner}_HOST", flags=re.ASCII).upper()
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(variables) + 2)))
    return next(name for name in names if name not in variables.values())
