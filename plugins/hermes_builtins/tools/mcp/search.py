"""`hermes mcp search`, over the MCP registry."""

import hashlib
import json
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import click

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes_builtins.lib.options import json_option
from hermes_builtins.lib.sources.api import Index, cached_index, download_index, index_address, without_login
from hermes_builtins.lib.wording import one_line

URL = "https://registry.modelcontextprotocol.io"
SHORTEST_WORD = 3  # the registry refuses a shorter one
PAGE_SIZE = 100  # its largest
MOST_PAGES = 3
MAX_PAGE_BYTES = 20_000_000


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1), default=10, metavar="N", help="How many.")
@json_option
@click.pass_obj
def search(profile: Profile, words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search the names in the MCP registry. Anyone may publish there, and nobody reviews it.

    Example: hermes mcp search postgres
    """
    wanted = list(dict.fromkeys(" ".join(words).lower().split()))
    asked = [word for word in wanted if len(word) >= SHORTEST_WORD]
    if not asked:
        raise HermesError(f"The registry needs a word of at least {SHORTEST_WORD} characters.")
    registry = index_address(profile, "mcp_registry_url", "MCP_REGISTRY_URL", URL).rstrip("/")
    if not registry:
        raise HermesError("The MCP registry is off. To turn it on: hermes config unset mcp_registry_url")
    servers = {server["name"]: server for word in asked for server in _named_with(profile, registry, word)}
    best = sorted(servers.values(), key=partial(_distance, wanted))[:limit]
    if as_json:
        click.echo(json.dumps(best, indent=2))
        return
    hermes = profile.command
    for server in best:
        say(f"{server['name']}  {server['version']}{'  (deprecated)' if server['deprecated'] else ''}")
        say(f"    {server['description']}\n    {hermes} plugins install {server['source']}")
    if not best:
        say("No server's name has any of these words.")


def _named_with(profile: Profile, registry: str, word: str) -> list[dict[str, Any]]:
    """The registry looks for one piece of text, and only in names."""
    cache = profile.home / "cache" / "mcp-registry" / f"{hashlib.sha256(ascii(word).encode()).hexdigest()[:16]}.json"
    index = cached_index(cache, registry, lambda _: _fetch(registry, word))
    if index.note:
        warn(f"The MCP registry: {index.note}")
    if index.content["is_cut"]:
        warn(f"Over {MOST_PAGES * PAGE_SIZE} names have {word!r}, and only the first were read. Try a longer word.")
    servers: list[dict[str, Any]] = index.content["servers"]
    return servers


def _fetch(registry: str, word: str) -> Index:
    query = {"search": word, "version": "latest", "limit": str(PAGE_SIZE)}
    servers: list[dict[str, Any]] = []
    for _ in range(MOST_PAGES):
        answer = download_index(f"{registry}/v0.1/servers?{urlencode(query)}", "", MAX_PAGE_BYTES)
        page = answer.content if answer else None
        if not isinstance(page, dict) or not isinstance(page.get("servers", 0), list | None):
            raise HermesError(f"{without_login(registry)} is no MCP registry: its answer has no list `servers`.")
        servers += filter(None, (_row(registry, item) for item in page["servers"] or ()))
        query["cursor"] = _text_at(page, "metadata", "nextCursor")
        if not query["cursor"]:
            break
    return Index({"servers": servers, "is_cut": bool(query["cursor"])})


def _row(registry: str, item: Any) -> dict[str, Any] | None:
    name = one_line(_text_at(item, "server", "name"))
    status = _text_at(item, "_meta", "io.modelcontextprotocol.registry/official", "status")
    if not name or status == "deleted":
        return None
    return {
        "name": name,
        "version": one_line(_text_at(item, "server", "version")),
        "description": one_line(_text_at(item, "server", "description")),
        "deprecated": status == "deprecated",
        "source": f"{without_login(registry)}/v0.1/servers/{quote(name, safe='')}/versions/latest",
    }


def _text_at(data: Any, *keys: str) -> str:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) else ""


def _distance(wanted: list[str], server: dict[str, Any]) -> tuple[object, ...]:
    """A name begins with its publisher, such as io.github.owner, which says less than the rest."""
    own_name = server["name"].lower().rpartition("/")[2]
    text = f"{server['name']} {server['description']}".lower()
    missing = sum(word not in text for word in wanted)
    return missing, sum(word not in own_name for word in wanted), server["deprecated"], len(own_name)
