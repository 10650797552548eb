"""`hermes approvals`."""

import json
from typing import Any

import click

from hermes import Profile
from hermes.cli import printable, warn
from hermes_builtins.approvals.api import describe_question
from hermes_builtins.approvals.grants import stored_grants
from hermes_builtins.approvals.waiting import only_match, resolve, waiting_calls
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.lib.wording import visible


@click.group()
@click.pass_obj
def approvals(profile: Profile) -> None:
    """Answer waiting questions, and manage what was approved for good.

    Example: hermes approvals list
    """
    profile.check()


@approvals.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def list_questions(profile: Profile, as_json: bool) -> None:
    """List the calls that wait for a yes or no.

    Example: hermes approvals list
    """
    waiting = profile.run(waiting_calls(profile))
    if as_json:
        rows = [
            {"id": q.id, "session_id": session, "asked": at, "tool": q.tool, "arguments": q.arguments, "reason": q.text}
            for session, at, q in waiting
        ]
        click.echo(json.dumps(rows, indent=2))
        return
    for session, at, question in waiting:
        asked = shown_time(profile, at)
        click.echo(f"{question.id}  {asked}  session {visible(session)}\n{describe_question(question)}\n")
    click.echo(
        f"Answer with `{profile.command} approvals approve ID` or `deny ID`." if waiting else "Nothing is waiting."
    )


@approvals.command()
@click.argument("id")
@click.option("--session", "answer", flag_value="session", help="Also allow the same call again in that session.")
@click.option("--always", "answer", flag_value="always", help="Also allow the same call from now on.")
@click.pass_context
def approve(context: click.Context, id: str, answer: str | None) -> None:
    """Let a waiting call run, carry its turn on and print the answer.

    Example: hermes approvals approve 3f9a1c
    """
    context.exit(context.obj.run(_answer(context.obj, id, answer or "once", "")))


@approvals.command()
@click.argument("id")
@click.option("--reason", default="", help="Tell the model why.")
@click.pass_context
def deny(context: click.Context, id: str, reason: str) -> None:
    """Refuse a waiting call, carry its turn on and print the answer.

    Example: hermes approvals deny 3f9a1c --reason "keep the logs"
    """
    context.exit(context.obj.run(_answer(context.obj, id, "deny", reason)))


@approvals.command("grants")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def list_grants(profile: Profile, as_json: bool) -> None:
    """List what was approved with "always".

    Example: hermes approvals grants
    """

    async def read() -> list[dict[str, Any]]:
        return [{"id": id, **state.value} for id, state in (await stored_grants(await profile.store())).items()]

    found = sorted(profile.run(read()), key=lambda grant: grant["granted"])
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    for grant in found:
        place = f" in {grant['directory']}" if grant["directory"] else ""
        granted = shown_time(profile, grant["granted"])
        click.echo(visible(f"{grant['id']}  {granted}  {grant['tool']}{place}\n    {grant['covers']}"))
    click.echo(
        f"Take one back with `{profile.command} approvals revoke ID`." if found else "Nothing is approved for good."
    )


@approvals.command()
@click.argument("id", required=False)
@click.option("--all", "everything", is_flag=True, help="Take back every grant.")
@click.pass_obj
def revoke(profile: Profile, id: str | None, everything: bool) -> None:
    """Take back an "always".

    Example: hermes approvals revoke 81c2d7
    """
    if bool(id) == everything:
        raise click.UsageError("Give a grant's id or --all. `hermes approvals grants` lists them.")

    async def remove() -> int:
        store = await profile.store()
        stored = await stored_grants(store)
        ids = [only_match(id, list(stored), "grant", "grants")] if id else list(stored)
        await store.set_state(*(stored[id]._replace(value=None) for id in ids))
        return len(ids)

    click.echo(f"Grants taken back: {profile.run(remove())}.")


async def _answer(profile: Profile, id: str, text: str, note: str) -> int:
    ending = await resolve(profile, id, text, note)
    if ending and ending.answer:
        click.echo(printable(ending.answer))
    if ending and ending.status != "completed":
        warn(f"{ending.status.capitalize()}: {ending.reason}")
    return int(not ending or ending.status != "completed")
