"""One task, with nobody to ask."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import click

from hermes import Session, SlashResult, TurnEnded, UserMessage
from hermes.cli import for_profile, printable, warn
from hermes_builtins.driver.api import Driver, Ended, Idle
from hermes_builtins.frontends.terminal_chat.outcome import Outcome
from hermes_builtins.frontends.terminal_chat.screen import Screen
from hermes_builtins.frontends.terminal_chat.signals import on_stop_signals
from hermes_builtins.slash.api import run_slash, slash_commands


async def run_one_shot(
    session: Session, message: UserMessage | None, values: Mapping[str, Any], outcome: Outcome
) -> int:
    """Run the message, or with none go on with the session's last turn. Returns the exit code."""
    answer_only = values["oneshot"] is not None or values["quiet"] or values["as_json"]
    screen = Screen(stream=not answer_only and sys.stdout.isatty(), calls=not answer_only, verbose=values["verbose"])
    session.listen(screen.show)
    if values["as_json"]:
        from hermes_builtins.frontends.terminal_chat.events import print_events

        print_events(session)
    signals: list[int] = []

    def stop(number: int) -> None:
        if signals:  # the log is safe at any point, so a second signal need not wait for anything
            os._exit(128 + number)
        signals.append(number)
        session.spawn(session.cancel())

    action = SlashResult(send=message)
    if message and await _is_meant_as_a_command(session, message.text):
        action = await run_slash(session, message.text) or action
        if not action.send and not action.go_on:
            outcome.ending = TurnEnded("completed", action.text)
            click.echo("" if values["as_json"] else f"{printable(action.text)}\n", nl=False)
            return 0
    with on_stop_signals(stop):
        result = await session.profile.get(Driver).run(session, action.send or None, go_on=not action.send)
    ending = result.turn if isinstance(result, Ended) else None
    if isinstance(result, Idle):  # it had ended, perhaps just before a crash
        ending = outcome.ending = session.history.ending
        outcome.receipts = [ending.receipt] if ending and ending.receipt else []
    screen.end_line()
    if ending and ending.answer and not values["as_json"] and ending.answer != screen.streamed:
        answer = ending.answer.encode(errors="replace").decode().rstrip("\n")
        click.echo(printable(answer) if sys.stdout.isatty() else answer, color=True)
    if not values["as_json"]:
        for receipt in outcome.receipts:
            warn(receipt.text)
    if outcome.status != "completed":
        heading = "Error" if outcome.status == "failed" else outcome.status.capitalize()
        warn(f"{heading}: {for_profile(session.profile, outcome.reason)}")
        if outcome.status != "refused":
            warn(f"To go on: {session.profile.command} -r {session.id}")
    if values["oneshot"] is None and not values["as_json"]:
        warn(f"session_id: {session.id}")
    if outcome.status == "interrupted":
        return 128 + (signals[0] if signals else 2)
    return int(outcome.status != "completed")


async def _is_meant_as_a_command(session: Session, text: str) -> bool:
    """A prompt such as "/tmp is full" is for the model, but a lone "/rewnd" is a command with a typo."""
    if not text.startswith("/"):
        return False
    first, *rest = text.split()
    return first[1:].lower() in await slash_commands(session) or not (rest or os.path.lexists(first))
