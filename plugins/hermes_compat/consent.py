"""A shell hook runs only with the user's yes, kept in the original's file for it. Also `hermes hooks`."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from hermes import HermesError, Profile, Session
from hermes.cli import say
from hermes.files import locked, read_text, write_atomic
from hermes.store import readable
from hermes_builtins.asking.api import agreed, confirm
from hermes_builtins.lib.options import json_option, yes_option

Pair = tuple[str, str]  # an event and a command
FILE = "shell-hooks-allowlist.json"


class Consent:
    def __init__(self, profile: Profile, wanted: Sequence[Pair]) -> None:
        self._profile = profile
        self._wanted = list(dict.fromkeys(wanted))
        self._told: set[Pair] = set()
        self.given: set[Pair] = set()

    async def filter_tools(self, session: Session) -> None:
        """Ask for consent to the shell hooks that have none.

        Each session passes here as it opens or resumes, before any hook and before a frontend reads keys.
        """
        profile = self._profile
        command_line = click.get_current_context(silent=True)
        if _accepts_all(profile) or (command_line and command_line.meta.get("accept_hooks")):
            self.given = {*self._wanted}
            return
        self.given = _approved(profile)
        can_ask = command_line and session.source == "cli" and sys.stdin.isatty() and sys.stderr.isatty()
        for event, command in (pair for pair in self._wanted if pair not in self.given | self._told):
            if can_ask and agreed(f"Run the hook `{command}` at each {event}, with all your rights?"):
                _approve(profile, [(event, command)])
                self.given.add((event, command))
            else:
                self._told.add((event, command))
                session.notify(
                    f"The {event} hook {command} is off until you approve it: {session.profile.command} hooks approve"
                )


def _accepts_all(profile: Profile) -> bool:
    variable = (profile.secrets.get("HERMES_ACCEPT_HOOKS") or "").strip().lower()
    return variable in ("1", "true", "yes", "on") or profile.config.section("hooks_auto_accept", bool)


def _read(profile: Profile) -> dict[str, Any]:
    path = profile.home / FILE
    try:
        kept: dict[str, Any] = {"approvals": []} | readable(json.loads(read_text(path).strip() or "{}"), path)
        if all(isinstance(each["event"], str) and isinstance(each["command"], str) for each in kept["approvals"]):
            return kept
    except (ValueError, TypeError, KeyError):
        pass  # said below
    raise HermesError(f"{path} is damaged. Delete it, and run `hermes hooks approve`.")


def _approved(profile: Profile) -> set[Pair]:
    return {(each["event"], each["command"]) for each in _read(profile)["approvals"]}


def _change(profile: Profile, change: Callable[[list[Any]], list[Any]]) -> None:
    path = profile.home / FILE
    with locked(path):
        kept = _read(profile)
        write_atomic(path, json.dumps(kept | {"approvals": change(kept["approvals"])}, indent=2) + "\n")


def _approve(profile: Profile, pairs: Sequence[Pair]) -> None:
    _change(profile, lambda kept: [*kept, *({"event": event, "command": command} for event, command in pairs)])


def _wanted(profile: Profile) -> list[Pair]:
    from hermes_compat.shell import configured

    found = configured(profile, lambda _: None)  # the start has named the faulty ones
    return list(dict.fromkeys((hook.event, hook.command) for hook in found if not hook.problem))


@click.group(invoke_without_command=True)
@click.pass_context
def hooks(context: click.Context) -> None:
    """List and approve the shell hooks in the config.

    Example: hermes hooks list
    """
    if not context.invoked_subcommand:
        context.invoke(list_hooks)


@hooks.command("list")
@json_option
@click.pass_obj
def list_hooks(profile: Profile, as_json: bool) -> None:
    """Show each hook, and whether it may run.

    Example: hermes hooks list
    """
    wanted = _wanted(profile)
    approved = {*wanted} if _accepts_all(profile) else _approved(profile)
    lines = [f"{'approved' if pair in approved else 'not approved':13} {pair[0]}: {pair[1]}" for pair in wanted]
    rows = [{"event": event, "command": command, "approved": (event, command) in approved} for event, command in wanted]
    say(
        json.dumps(rows)
        if as_json
        else "\n".join(lines) or f"There is no hook under `hooks:` in {profile.config.path}."
    )


@hooks.command()
@yes_option
@click.pass_obj
def approve(profile: Profile, yes: bool) -> None:
    """Let the hooks that are in the config now run from now on.

    Example: hermes hooks approve
    """
    if waiting := [pair for pair in _wanted(profile) if pair not in _approved(profile)]:
        say("\n".join(f"{event}: {command}" for event, command in waiting))
        confirm("Hooks run with all your rights. Approve these?", yes)
        _approve(profile, waiting)
    say("Approved." if waiting else "No hook is waiting for approval.")


@hooks.command()
@click.argument("command")
@click.pass_obj
def revoke(profile: Profile, command: str) -> None:
    """Take back the approval of a command.

    Example: hermes hooks revoke "~/.hermes/agent-hooks/guard.sh"
    """
    if all(command != approved for _, approved in _approved(profile)):
        raise HermesError(f"{command!r} is not approved. Quote it as `hermes hooks list` shows it.")
    _change(profile, lambda kept: [each for each in kept if each["command"] != command])
    say("Revoked.")
