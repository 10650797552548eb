"""`/network` and `hermes sandbox hosts`: where a session's commands connected to."""

import json
import re
from collections import Counter
from typing import Any

import click

from hermes import HermesError, History, Note, Profile, Session
from hermes.cli import say
from hermes.store import readable
from hermes_builtins.terminal.sandbox.api import Connection

USAGE = "[allow HOST[:PORT]]"


def destinations(history: History) -> list[dict[str, Any]]:
    """Each with the number of commands that tried it, in the order of first use."""
    notes = [note for note in history.entries(Note) if (note.plugin, note.topic) == ("sandbox", "connection")]
    tried = [readable(note.data, "This session's note of a connection") for note in notes]
    counts = Counter((data["host"], data["port"], data["allowed"]) for data in tried)
    return [
        {"host": host, "port": port, "allowed": allowed, "commands": count}
        for (host, port, allowed), count in counts.items()
    ]


def _as_text(history: History) -> str:
    lines = [
        f"{'reached' if row['allowed'] else 'refused'}  {Connection(row['host'], row['port'])}"
        + (f"  ({row['commands']} commands)" if row["commands"] > 1 else "")
        for row in destinations(history)
    ]
    return "\n".join(lines) or "No sandboxed command of this session has connected to anything but its own servers."


async def network(session: Session, line: str) -> str:
    if not line.strip():
        return _as_text(session.history)
    if not (found := re.fullmatch(r"allow\s+([^\s*]+)", line.strip(), re.IGNORECASE)):
        raise HermesError(f"Write /network {USAGE}.")
    where = found[1] if found[1].startswith(("/", "@")) else re.sub(r"^\w+://|/.*", "", found[1].lower())
    where = re.sub(r"^127\.0\.0\.1(?=:|$)", "localhost", where)
    await session.append(Note("sandbox", f"allowed {where}", {"version": 1}))
    return f"This session's commands may connect to {where}. Deny rules still hold."


@click.group()
def sandbox() -> None:
    """See what sandboxed commands did.

    Example: hermes sandbox hosts
    """


@sandbox.command()
@click.argument("session_id", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def hosts(profile: Profile, session_id: str | None, as_json: bool) -> None:
    """List the hosts and local ports that a session's commands reached or were refused. By default, the last session.

    Example: hermes sandbox hosts 20270301_091500_4f2a1c
    """

    async def read() -> History:
        store = await profile.store()
        found = await store.sessions(1, {"id": session_id} if session_id else {"parent": ""})
        if not found:
            raise HermesError(f"There is no session {session_id or 'yet'}. See `hermes sessions list`.")
        return History(await store.read(found[0].id))

    history = profile.run(read())
    say(json.dumps(destinations(history), indent=2) if as_json else _as_text(history))
