"""`hermes sessions prune` and `stats`."""

import json
import sys
import time
from collections import Counter, defaultdict

import click

from hermes import Profile, SessionBusy, SessionInfo
from hermes.cli import format_table, say, warn
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.lib.durations import DAY, HOUR, parse_duration
from hermes_builtins.lib.options import yes_option
from hermes_builtins.sessions.labels import count, name_of
from hermes_builtins.sessions.service import SessionService


@click.command()
@click.option("--older-than", default="90d", metavar="AGE", help="Such as 12h, 90d (the default), 6w, 3mo or 1y.")
@click.option("--source", help="Only those from this frontend, such as cron.")
@click.option("--dry-run", is_flag=True, help="Only list them.")
@yes_option
@click.pass_obj
def prune(profile: Profile, older_than: str, source: str | None, dry_run: bool, yes: bool) -> None:
    """Delete the sessions that have been idle for long, with their children.

    Example: hermes sessions prune --older-than 90d
    """
    try:
        # Minutes are refused: someone who means months by `3m` would lose nearly every session.
        before = time.time() - parse_duration(older_than, default_unit=DAY, min_unit=HOUR)
    except ValueError:
        raise click.BadParameter("write it like 12h, 90d, 6w, 3mo or 1y.", param_hint="--older-than") from None

    async def find() -> list[SessionInfo]:
        every = await (await profile.store()).sessions(sys.maxsize)
        parents = {session.id: session.parent for session in every}
        active = set()
        for id in (session.id for session in every if session.updated >= before):
            while id and id not in active:  # a child at work keeps its parents
                active.add(id)
                id = parents.get(id, "")
        return [s for s in every if s.id not in active and s.parent not in parents and source in (None, s.source)]

    async def remove() -> int:
        store = await profile.store()
        service = SessionService(profile)
        # Asking the store for each session's children would read the whole list each time.
        children = defaultdict[str, list[str]](list)
        for each in await store.sessions(sys.maxsize):
            children[each.parent].append(each.id)

        async def delete(id: str) -> None:
            await service.delete_alone(id)
            for child in children.pop(id, ()):
                await delete(child)

        removed = 0
        with click.progressbar(old, label="Deleting", file=sys.stderr, hidden=not sys.stderr.isatty()) as sessions:
            for session in sessions:
                if await store.sessions(1, {"id": session.id}) != [session]:  # it went on while the user was asked
                    continue
                try:
                    await delete(session.id)
                    removed += 1
                except SessionBusy as error:
                    warn(str(error))
        return removed

    profile.check()
    old = profile.run(find())
    if not old:
        say(f"No session has been idle since before {shown_time(profile, before)}.")
    elif dry_run:
        say("\n".join(f"{session.id}  {shown_time(profile, session.updated)}  {name_of(session)}" for session in old))
        say(f"This would delete {count(len(old))}.")
    else:
        period = f"from {shown_time(profile, old[-1].updated)} to {shown_time(profile, old[0].updated)}"
        confirm(f"Delete {count(len(old))}, last active {period}?", yes)
        say(f"Deleted {count(profile.run(remove()))}.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.pass_obj
def stats(profile: Profile, as_json: bool) -> None:
    """Count the sessions and their messages. For tokens and cost, see `hermes insights`.

    Example: hermes sessions stats
    """

    async def read() -> list[SessionInfo]:
        return await (await profile.store()).sessions(sys.maxsize)

    profile.check()
    every = profile.run(read())
    own = [session for session in every if not session.parent]
    totals = {
        "sessions": len(own),
        "child_sessions": len(every) - len(own),
        "messages": sum(session.messages for session in own),
        "bytes": sum(path.stat().st_size for path in profile.home.glob("sessions/state.db*")),
    }
    sources = Counter(s.source for s in own)
    models = Counter(s.model or "unknown" for s in own)
    first = min((s.started for s in own), default=None)
    last = max((s.updated for s in own), default=None)
    if as_json:
        click.echo(json.dumps(totals | {"first": first, "last": last, "sources": sources, "models": models}, indent=2))
        return
    rows = [(name.replace("_", " "), f"{number:,}") for name, number in totals.items()]
    if first is not None and last is not None:
        rows.append(("time", f"{shown_time(profile, first)} to {shown_time(profile, last)}"))
        for heading, counts in (("sources", sources), ("models", models)):
            rows.append((heading, ", ".join(f"{name} ({number:,})" for name, number in counts.most_common(8))))
    say(format_table(rows))
