"""`hermes acp`."""

import sys
from contextlib import aclosing, redirect_stdout

import click

from hermes import HermesError, Profile
from hermes_builtins.lib.extras import need_extra

MAX_MESSAGE_BYTES = 50_000_000


@click.command()
@click.pass_obj
def acp(profile: Profile) -> None:
    """Be an editor's agent, over the Agent Client Protocol on standard input and output.

    Example: hermes acp
    """
    need_extra("acp", "hermes acp", "acp")
    profile.run(_serve(profile))


async def _serve(profile: Profile) -> None:
    from acp import run_agent, stdio_streams

    from hermes_builtins.frontends.acp.agent import Agent

    try:
        reader, writer = await stdio_streams(limit=MAX_MESSAGE_BYTES)
    except (ValueError, PermissionError):
        raise HermesError("hermes acp speaks through pipes. Name it as the agent's command in your editor.") from None
    with redirect_stdout(sys.stderr):  # a plugin's print would break the protocol
        async with aclosing(Agent(profile)) as agent:
            await run_agent(agent, writer, reader)  # type: ignore[arg-type]
