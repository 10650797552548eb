"""For frontends: running slash commands, the `display` settings, and what a session has used."""

import re
from functools import partial
from typing import NamedTuple

from hermes import HermesError, Session, SlashCommand, SlashResult
from hermes.convert import did_you_mean
from hermes.hooks import describe, invoke, log


class Display(NamedTuple):
    """The keys of `display` in the config. `accent` is the skin's colour: an ANSI name, #rrggbb, or empty."""

    busy_input_mode: str = "interrupt"
    tool_progress: str = "all"
    resume_display: str = "full"
    skin: str = "default"
    personality: str = ""
    streaming: bool = True
    show_reasoning: bool = True
    show_cost: bool = True
    compact: bool = False
    bell_on_complete: bool = False
    accent: str = "cyan"


class Used(NamedTuple):
    """A session's totals, with its side jobs' and children's requests. `cost` is in US dollars, or None if unknown."""

    requests: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    reasoning: int = 0
    calls: int = 0
    compactions: int = 0
    cost: float | None = None
    unpriced: int = 0


def display_of(session: Session) -> Display:
    """The config, overlaid with `display.platforms.<source>`, then with `session.options["display"]`."""
    from hermes_builtins.slash.display import read

    return read(session)


async def used_by(session: Session) -> Used:
    from hermes_builtins.slash.reports import Tally

    return await session.local(Tally).total()


async def slash_commands(session: Session) -> dict[str, SlashCommand]:
    """The commands by name and by alias."""
    found: dict[str, SlashCommand] = {}
    for plugin, offered in await session.hooks.collect("slash_commands", session=session):
        for command in offered:
            command = command._replace(run=partial(session.hooks.run, plugin, f"/{command.name}", command.run))
            for name in (command.name, *command.aliases):
                found.setdefault(name.lower(), command)
    return found


async def run_slash(session: Session, line: str) -> SlashResult | None:
    """Run a line that is a slash command. None for any other, such as one that starts with a path."""
    if not (match := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)):
        return None
    name, known = match[1].lower(), await slash_commands(session)
    if name not in known:
        raise HermesError(
            f"There is no command /{name}.{did_you_mean(f'/{name}', (f'/{n}' for n in known))} See /help."
        )
    mask = session.profile.secrets.mask_output
    try:
        result = await invoke(known[name].run, session, match[2] or "")
    except HermesError as error:
        error.args = (mask(str(error)),)
        raise
    except Exception as error:
        log.debug("/%s failed", name, exc_info=error)
        raise HermesError(mask(f"/{name} failed: {describe(error)}")) from error
    shown = result if isinstance(result, SlashResult) else SlashResult(str(result or ""))
    return shown._replace(text=mask(shown.text))
