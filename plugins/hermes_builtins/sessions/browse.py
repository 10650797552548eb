"""`hermes sessions show` and `browse`."""

import json
import shutil
import sys

import click

from hermes import HermesError, Profile, SessionInfo
from hermes.cli import format_table, say, warn
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.sessions.labels import name_of

PAGE = 15
RESULT_SHOWN = 400


@click.command()
@click.argument("session", default="latest")
@click.option("--full", is_flag=True, help="Do not shorten tool results.")
@click.option("--json", "as_json", is_flag=True, help="Print it as an export has it.")
@click.pass_obj
def show(profile: Profile, session: str, full: bool, as_json: bool) -> None:
    """Print a session, by default the latest.

    Example: hermes sessions show "garden plan"
    """
    from hermes_builtins.lib.transcripts.api import row_of
    from hermes_builtins.sessions.markdown import as_markdown

    async def read() -> str:
        found = await profile.get(Sessions).find(session)
        records = await (await profile.store()).read(found.id)
        if as_json:
            return json.dumps(row_of(profile, found, records, to_share=True), indent=2)
        return as_markdown(profile, found, records, 0 if full else RESULT_SHOWN).rstrip()

    profile.check()
    click.echo(profile.run(read()))


@click.command()
@click.argument("words", nargs=-1)
@click.option("--source", help="Only those from this frontend, such as cli.")
@click.pass_context
def browse(context: click.Context, words: tuple[str, ...], source: str | None) -> None:
    """Page through sessions or search them, and resume one.

    Example: hermes sessions browse kohlrabi
    """
    from hermes_builtins.sessions.search import search

    profile: Profile = context.obj
    query = " ".join(words)
    start = 0
    where = {"parent": ""} | ({"source": source} if source else {})

    async def read() -> list[SessionInfo]:
        if query:
            return [hit.session for hit in await search(profile, query, start + PAGE + 1, where)]
        return await (await profile.store()).sessions(start + PAGE + 1, where)

    profile.check()
    if not sys.stdin.isatty():
        raise HermesError("Browsing needs a terminal. Use `hermes sessions list` or `hermes sessions search`.")
    while True:
        found = profile.run(read())
        page = enumerate(found[start : start + PAGE], start + 1)
        rows = [(number, shown_time(profile, each.updated), each.source, name_of(each)) for number, each in page]
        for line in format_table(rows, right=[0]).splitlines():
            say(line[: shutil.get_terminal_size().columns - 1])
        if not found:
            say("No session matches." if query else f"No sessions yet. Start one with `{profile.command}`.")
            if not query:
                return
        more = len(found) > start + PAGE
        question = f"A number resumes, s NUMBER shows, words search, Enter {'goes on' if more else 'leaves'}"
        typed = click.prompt(question, "", show_default=False).strip()
        number_typed = typed.removeprefix("s").strip()
        if not number_typed.isdecimal() or len(number_typed) > 6:
            if typed == "q" or not (typed or more):
                return
            query, start = (typed, 0) if typed else (query, start + PAGE)
        elif not 1 <= int(number_typed) <= len(found):
            warn("No session has that number.")
        elif typed.startswith("s"):
            context.invoke(show, session=found[int(number_typed) - 1].id)
        else:
            context.find_root().command.main([f"--resume={found[int(number_typed) - 1].id}"], "hermes")
