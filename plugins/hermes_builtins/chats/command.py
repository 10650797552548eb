"""`hermes pairing` and `hermes send`."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, format_table, say, warn
from hermes.convert import did_you_mean
from hermes.files import MAX_TEXT_BYTES, read_text
from hermes_builtins.chats.access import CODE_SECONDS, Access
from hermes_builtins.chats.api import send_to_chat
from hermes_builtins.chats.media import read_local, take_files
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import Address
from hermes_builtins.chats.registry import all_platforms
from hermes_builtins.chats.targets import listing
from hermes_builtins.chats.wizard import is_this_you
from hermes_builtins.lib.options import json_option


@click.group()
def pairing() -> None:
    """Let people in who have written to the bot and were given a code.

    Example: hermes pairing list
    """


def _access(profile: Profile, name: str) -> Access:
    known = all_platforms(profile)
    if name not in known:
        raise HermesError(f"There is no platform {name!r}.{did_you_mean(name, known)} See `hermes pairing list`.")
    return Access(profile, name)


@pairing.command("list")
@json_option
@click.pass_obj
def list_users(profile: Profile, as_json: bool) -> None:
    """Show who waits and who is paired. Example: hermes pairing list"""

    async def users() -> list[dict[str, Any]]:
        found = []
        for name in all_platforms(profile):
            pairings = await Access(profile, name).read()
            for user, request in pairings.pending.items():
                facts = {"name": request.name, "code": request.code, "expires": request.time + CODE_SECONDS}
                found.append({"status": "waiting", "platform": name, "user": user, **facts})
            for user, paired in pairings.paired.items():
                status = "owner" if paired.owner else "paired"
                found.append({"status": status, "platform": name, "user": user, "name": paired.name})
        return found

    def cells(row: dict[str, Any]) -> list[str]:
        code = f"code {row['code']}, {(row['expires'] - time.time()) / 60:.0f} min left  " if "code" in row else ""
        return [row["status"], row["platform"], row["user"], f"{code}{row['name']}".replace("\n", " ")]

    rows = profile.run(users())
    table = format_table(map(cells, rows)) or "Nobody waits, and nobody is paired."
    say(json.dumps({"version": 1, "users": rows}) if as_json else table)


@pairing.command()
@click.argument("platform", type=str.lower)
@click.argument("code")
@click.option("--owner/--guest", default=None, help="Say whether this is you. Without either, a terminal asks.")
@click.pass_obj
def approve(profile: Profile, platform: str, code: str, owner: bool | None) -> None:
    """Let in the user who was given a code. Example: hermes pairing approve telegram XKGH5N7P"""
    access = _access(profile, platform)
    if owner is None and sys.stdin.isatty():
        waiting = profile.run(access.waiting_with(code))
        owner = is_this_you(waiting) if waiting else False

    async def admit() -> str:
        user, request = await access.approve(code, bool(owner))
        records = await records_of(profile)
        await records.write(*records.outgoing(Address(platform, request.chat), "You are in. Send me a message."))
        return f"{request.name} ({user})" if request.name else user

    role = ", as the owner" if owner else ""
    say(f"{profile.run(admit())} can now write on {platform}{role}.")


@pairing.command()
@click.argument("platform", type=str.lower)
@click.argument("user")
@click.pass_obj
def revoke(profile: Profile, platform: str, user: str) -> None:
    """Shut a paired user out, at once. Example: hermes pairing revoke telegram 123456789"""
    access = _access(profile, platform)
    user = user.removeprefix(f"{platform}:")
    was_paired = profile.run(access.revoke(user))
    is_listed = user.casefold() in access.listed()
    if is_listed or (was_paired and access.is_open()):
        raise HermesError(f"{user} can still write. Change {access.variable} or the allow-all setting, and restart.")
    if not was_paired:
        raise HermesError(f"{user} is not paired on {platform}. See `hermes pairing list`.")
    say(f"{user} can no longer write on {platform}. Jobs that they made still run: see `{profile.command} cron list`.")


@pairing.command("clear-pending")
@click.pass_obj
def clear_pending(profile: Profile) -> None:
    """Drop all codes that wait. Example: hermes pairing clear-pending"""

    async def clear() -> None:
        for name in all_platforms(profile):
            await Access(profile, name).clear_pending()

    profile.run(clear())
    say("No code is waiting now.")


@click.command()
@click.argument("message", required=False)
@click.option("-t", "--to", metavar="TARGET", help="platform (its home channel), or platform:chat[:thread].")
@click.option("-f", "--file", type=UserPath(exists=True, dir_okay=False, allow_dash=True), help="Read the text here.")
@click.option("-s", "--subject", metavar="LINE", help="A line to put first.")
@click.option("-l", "--list", "lists", is_flag=True, help="List the targets.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing on success.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.pass_obj
def send(
    profile: Profile, message: str | None, to: str, file: str, subject: str, lists: bool, quiet: bool, as_json: bool
) -> None:
    """Send a message to a chat, with no model. MEDIA:/path in it attaches a file.

    Example: hermes send --to telegram "The backup is done."
    """
    profile.check()
    if lists:
        rows = [row for row in profile.run(listing(profile)) if row["target"].startswith((message or "").lower())]
        table = format_table((row["target"], row["name"]) for row in rows)
        say(json.dumps({"version": 1, "targets": rows}) if as_json else table or "No chat has written yet.")
        return
    if not to:
        raise click.UsageError("Name a target with --to. `hermes send --list` shows them.")
    text, files, problems = take_files(_text(message, file), partial(read_local, profile))
    if problems:
        raise HermesError(" ".join(problems))
    if not text.strip() and not files:
        raise click.UsageError("Give the message as an argument, with --file, or on standard input.")
    sent = profile.run(send_to_chat(profile, to, f"{subject}\n\n{text}" if subject else text, files))
    if as_json:
        say(json.dumps({"version": 1, "success": sent, "target": to, "queued": not sent}))
    elif not sent:
        warn("It is not delivered yet. It waits in the outbox for the gateway, so do not send it again.")
    elif not quiet:
        say(f"Sent to {to}.")
    sys.exit(0 if sent else 1)


def _text(message: str | None, file: str | None) -> str:
    if message and file:
        raise click.UsageError("Give the message as an argument or with --file, not both.")
    if message is not None:
        return message
    if file and file != "-":
        return read_text(Path(file)).replace("\r\n", "\n")
    data = b"" if sys.stdin.isatty() and not file else sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise HermesError(f"The message is over the limit of {MAX_TEXT_BYTES:,} bytes. Attach it with MEDIA:/path.")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
