"""`/network` and `hermes sandbox hosts`: where a session's commands connected to."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import click

from hermes import HermesError, History, Note, Profile, Session, Store
from hermes.cli import say
from hermes.store import readable
from hermes_builtins.lib.options import json_option
from hermes_builtins.terminal.sandbox.api import Connection
from hermes_builtins.terminal.sandbox.options import SandboxSettings

USAGE = "[allow HOST[:PORT]]"
MOST_SUBAGENTS = 1000
NOT_WATCHED = "sandbox.network is true, so commands have the whole network and their connections are not listed."
OFFLINE = "sandbox.network is false, so commands have no network. To be asked: hermes config set sandbox.network ask"


async def destinations(store: Store, session_id: str) -> list[dict[str, Any]]:
    """List the destinations in the order of first use, each with a count of commands. Subagents' come last."""
    tried = await _tried(store, session_id)
    counts = Counter((data["host"], data["port"], data["allowed"]) for data in tried)
    return [
        {"host": host, "port": port, "allowed": allowed, "commands": count}
        for (host, port, allowed), count in counts.items()
    ]


async def _tried(store: Store, session_id: str) -> list[Mapping[str, Any]]:
    history = History(await store.read(session_id))
    notes = [note for note in history.entries(Note) if (note.plugin, note.topic) == ("sandbox", "connection")]
    tried: list[Mapping[str, Any]] = [readable(note.data, "This session's note of a connection") for note in notes]
    for child in reversed(await store.sessions(MOST_SUBAGENTS, {"parent": session_id})):
        tried += await _tried(store, child.id)
    return tried


def _as_text(profile: Profile, rows: list[dict[str, Any]]) -> str:
    lines = [
        f"{'reached' if row['allowed'] else 'refused'}  {Connection(row['host'], row['port'])}"
        + (f"  ({row['commands']} commands)" if row["commands"] > 1 else "")
        for row in rows
    ]
    if profile.config.section("sandbox", SandboxSettings).network is True:
        lines.append(NOT_WATCHED)
    return "\n".join(lines) or "No sandboxed command of this session has connected to anything but its own servers."


def _destination(typed: str) -> str:
    """Spell a destination as the gate does. Refuse one that it would never meet: allowing that does nothing."""
    if typed.startswith(("/", "@")):
        return typed
    if re.fullmatch(r":?\d+", typed):
        typed = f"localhost:{typed.lstrip(':')}"
    problem = HermesError(f"Write /network {USAGE}, such as /network allow api.example.com or localhost:5432.")
    try:
        address = urlsplit(typed if "://" in typed else f"//{typed}")
        host = (address.hostname or "").rstrip(".")
        port = address.port
    except ValueError:
        raise problem from None
    if port == 0 or not re.fullmatch(r"[a-z0-9_.:-]+", host):
        raise problem
    if host in ("127.0.0.1", "::1", "0.0.0.0"):
        host = "localhost"
    return str(Connection(host, port or 0))


async def network(session: Session, line: str) -> str:
    if not line.strip():
        return _as_text(session.profile, await destinations(session.store, session.id))
    found = re.fullmatch(r"allow\s+(\S+)", line.strip(), re.IGNORECASE)
    if not found:
        raise HermesError(f"Write /network {USAGE}.")
    where = _destination(found[1])
    if session.profile.config.section("sandbox", SandboxSettings).network is False:
        raise HermesError(OFFLINE)
    await session.append(Note("sandbox", f"allowed {where}", {"version": 1}))
    return f"This session's commands may connect to {where}. Deny rules still hold."


@click.group()
def sandbox() -> None:
    """See what sandboxed commands did.

    Example: hermes sandbox hosts
    """


@sandbox.command()
@click.argument("session_id", required=False)
@json_option
@click.pass_obj
def hosts(profile: Profile, session_id: str | None, as_json: bool) -> None:
    """List the hosts and local ports that a session's commands reached or were refused. By default, the last session.

    Example: hermes sandbox hosts 20270301_091500_4f2a1c
    """

    async def read() -> list[dict[str, Any]]:
        store = await profile.store()
        found = await store.sessions(1, {"id": session_id} if session_id else {"parent": ""})
        if not found:
            raise HermesError(f"There is no session {session_id or 'yet'}. See `hermes sessions list`.")
        return await destinations(store, found[0].id)

    rows = profile.run(read())
    say(json.dumps(rows, indent=2) if as_json else _as_text(profile, rows))
