"""Trying an agent on the terminal."""

import json
import os
from contextlib import nullcontext
from functools import partial
from typing import Any

import click

from hermes import HermesError
from hermes.cli import printable, warn
from hermes_builtins.asking.api import agreed
from hermes_builtins.lib.wording import visible
from hermes_sdk.agent import Agent, Answers
from hermes_sdk.results import Result
from hermes_sdk.runtime import Runtime, run_sync


def chat(agent: Agent[Any], session: str, context: Any, given: Runtime | None) -> None:
    session = session or f"repl_{os.urandom(6).hex()}"

    async def turn(prompt: str | None, answers: Answers) -> Result[Any]:
        async with agent.stream(prompt, session=session, answers=answers, context=context, runtime=runtime) as run:
            async for event in run:
                if event.kind == "text":
                    click.echo(printable(event.text), nl=False)
                elif event.kind == "reply" and event.text:
                    click.echo()
                elif event.kind in ("call", "handoff", "notice"):
                    warn(f"[{event.kind}: {event.text}]")
            return await run.result()

    warn(f"Chatting with {agent.name}, in session {session}. Ctrl+D or /quit ends it.")
    with nullcontext(given) if given else Runtime() as runtime:
        while (line := _read()) is not None:
            try:
                result = run_sync(partial(turn, line, {}), runtime) if line else None
                while result and result.pending:
                    shown = {one.id: visible(f"{one.tool} {json.dumps(one.arguments)}") for one in result.pending}
                    answers = {id: agreed(f"Run {text}?") for id, text in shown.items()}
                    result = run_sync(partial(turn, None, answers), runtime)
            except HermesError as error:
                warn(f"Error: {error}")
            except KeyboardInterrupt:
                warn("\nInterrupted.")


def _read() -> str | None:
    try:
        line = input("> ").strip()
    except (EOFError, KeyboardInterrupt):
        return None
    return None if line.lower() in ("/quit", "/exit", "/q") else line
