"""`hermes sessions`."""

import json
import sys
from pathlib import Path

import click

from hermes import HermesError, Profile, SessionInfo
from hermes.cli import UserPath, format_table, printable, say
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.lib.jsonl import open_output
from hermes_builtins.lib.options import yes_option
from hermes_builtins.ranking.api import meaning
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.sessions.browse import browse, show
from hermes_builtins.sessions.labels import count, name_of
from hermes_builtins.sessions.maintenance import prune, stats


@click.group()
def sessions() -> None:
    """List, search, read, export, import and delete stored sessions.

    Example: hermes sessions browse
    """


for command in (browse, show, prune, stats):
    sessions.add_command(command)


@sessions.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 2**62), metavar="N", default=20, help="How many.")
@click.option("--source", help="Only those from this frontend, such as cli.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def list_sessions(profile: Profile, limit: int, source: str | None, as_json: bool) -> None:
    """List sessions, last active first.

    Example: hermes sessions list --limit 5
    """

    async def read() -> list[SessionInfo]:
        return await (await profile.store()).sessions(limit, {"parent": ""} | ({"source": source} if source else {}))

    profile.check()
    found = profile.run(read())
    if as_json:
        click.echo(json.dumps([session._asdict() for session in found], indent=2))
    elif not found:
        click.echo(f"No sessions yet. Start one with `{profile.command}`.")
    else:
        rows = [(each.id, shown_time(profile, each.updated), each.messages, name_of(each)) for each in found]
        say(format_table([("ID", "LAST ACTIVE", "MESSAGES", "TITLE OR FIRST MESSAGE"), *rows], right=[2]))


@sessions.command()
@click.argument("session")
@click.argument("title", nargs=-1, required=True)
@click.pass_obj
def rename(profile: Profile, session: str, title: tuple[str, ...]) -> None:
    """Give a session a title to resume it by.

    Example: hermes sessions rename latest garden plan
    """

    async def write() -> str:
        found = await profile.get(Sessions).find(session)
        await (await profile.store()).set_title(found.id, " ".join(title))
        return found.id

    profile.check()
    click.echo(printable(f"Session {profile.run(write())} is now called {' '.join(title)!r}."))


@sessions.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), metavar="N", default=10, help="How many.")
@click.option("--source", help="Only those from this frontend, such as cli.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def search(profile: Profile, words: tuple[str, ...], limit: int, source: str | None, as_json: bool) -> None:
    """Find sessions by a question or a few words, best first.

    Example: hermes sessions search when did we plant the kohlrabi
    """
    from hermes_builtins.sessions.search import search

    profile.check()
    hits = profile.run(search(profile, " ".join(words), limit, {"parent": ""} | ({"source": source} if source else {})))
    if as_json:
        matches = ({"session_id": hit.session.id, "snippet": hit.snippet, "score": hit.score} for hit in hits)
        click.echo(
            json.dumps([hit.session._asdict() | match for hit, match in zip(hits, matches, strict=True)], indent=2)
        )
        return
    for session, _, snippet, _ in hits:
        say(f"{session.id}  {shown_time(profile, session.updated)}  {name_of(session)}")
        say(f"    {' '.join(snippet.split())}")
    if not hits:
        click.echo(f"No session matches. Try other words, or see `{profile.command} sessions list`.")


@sessions.command()
@click.argument("file", type=UserPath(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--session-id", metavar="SESSION", help="Only this one, by id or title.")
@click.option("--source", help="Only those from this frontend, such as cli.")
@click.option(
    "--format",
    "form",
    metavar="NAME",
    help="jsonl, markdown, trajectory, atif or a plugin's. By default, as FILE's name ends.",
)
@click.pass_obj
def export(profile: Profile, file: Path, session_id: str | None, source: str | None, form: str | None) -> None:
    """Write sessions as JSONL, with their whole history, or as Markdown to read. FILE may be - for standard output.

    \b
    Examples:
      hermes sessions export backup.jsonl
      hermes sessions export plan.md --session-id "garden plan"
      hermes sessions export training.jsonl --format trajectory
      hermes sessions export trajectory.json --format atif --session-id latest
    """
    from hermes_builtins.sessions.markdown import export_markdown
    from hermes_builtins.sessions.transfer import export_sessions

    async def write() -> int:
        writers = {"jsonl": export_sessions, "markdown": export_markdown, "md": export_markdown}
        offered = await profile.hooks.named("export_formats") | writers
        by_suffix = "markdown" if file.suffix.lower() in (".md", ".markdown") else "jsonl"
        name = (form or by_suffix).lower()
        if name not in offered:
            raise click.BadParameter(f"{form!r} is not one of {', '.join(sorted(offered))}.", param_hint="--format")
        if session_id:
            chosen = [await profile.get(Sessions).find(session_id)]
        else:
            chosen = await (await profile.store()).sessions(sys.maxsize, {"source": source} if source else {})
        with open_output(file) as stream:
            await offered[name](profile, chosen, stream)
        return len(chosen)

    profile.check()
    click.echo(printable(f"Exported {count(profile.run(write()))} to {file}."), err=str(file) == "-")


@sessions.command("import")
@click.argument("file", type=UserPath(exists=True, dir_okay=False, allow_dash=True))
@click.pass_obj
def import_(profile: Profile, file: str) -> None:
    """Add the sessions of a JSONL export. Those whose id is here already stay as they are.

    Example: hermes sessions import backup.jsonl
    """
    from hermes_builtins.sessions.transfer import import_sessions
    from hermes_builtins.sessions.vectors import Vectors

    async def read() -> None:
        model = meaning(profile)
        with click.open_file(file, "rb") as lines:
            added, known = await import_sessions(profile, lines, lines.name)
        click.echo(f"Imported {count(added)}." + (f" Left {count(known)} that Hermes already had." if known else ""))
        if model:
            await Vectors(profile, model).update_all()

    profile.check()
    profile.run(read())


@sessions.command()
@click.pass_obj
def index(profile: Profile) -> None:
    """Embed every session now, for `memory.provider: semantic`. Search by words needs no such step.

    Example: hermes sessions index
    """
    from hermes_builtins.sessions.vectors import Vectors

    profile.check()
    model = meaning(profile)
    if not model:
        raise HermesError("Search by meaning is off. Turn it on with `hermes config set memory.provider semantic`.")
    click.echo(f"{count(profile.run(Vectors(profile, model).update_all()))} can be searched by meaning.")


@sessions.command()
@click.argument("session")
@yes_option
@click.pass_obj
def delete(profile: Profile, session: str, yes: bool) -> None:
    """Delete a session and its children for good.

    Example: hermes sessions delete "garden plan"
    """

    async def remove() -> str:
        found = await profile.get(Sessions).find(session)
        if not yes:
            click.confirm(printable(f"Delete {found.id} ({found.title or found.preview[:60]})?"), abort=True)
        await profile.get(Sessions).delete(found.id)
        return found.id

    profile.check()
    click.echo(printable(f"Deleted session {profile.run(remove())}."))
