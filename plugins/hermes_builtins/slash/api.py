"""What frontends need to run slash commands and read the `display` settings."""

import re
from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol

from hermes import HermesError, Session, SlashCommand, SlashResult, hookspec
from hermes.cli import for_profile
from hermes.convert import did_you_mean
from hermes.hooks import describe, invoke

__all__ = ["Display", "all_text", "display_of", "run_slash", "slash_commands", "split_diffs"]

_DIFF_START = r"(?:diff --git .*|--- .*\n\+\+\+ .*)"
_DIFF_LINE = r"(?:[-+ \\]|@@ |diff --git |index |Binary files |\w+ (?:file )?mode \d|similarity |rename ).*"
_DIFF = rf"(?m)^(?:```diff\n)?({_DIFF_START}(?:\n+{_DIFF_LINE})*)(?:\n+```$)?"


class Display(NamedTuple):
    """The keys of `display` in the config. `accent` is the skin's colour: an ANSI name, #rrggbb, or empty."""

    busy_input_mode: str = "steer"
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


class SlashOptions(NamedTuple):
    display: Annotated[dict[str, Any] | None, "Keys of `display` that differ from the config in this session."] = None
    personality: Annotated[str | None, "The manner of speaking, in place of `display.personality`."] = None
    owner: Annotated[bool, "The user is the owner, so `/sessions` and `/resume` reach every session."] = False
    in_group: Annotated[bool, "Others read the answers to commands, so the private ones are refused."] = False


class SlashHooks:
    @staticmethod
    @hookspec
    def before_slash(session: Session, command: str, typed: str, arguments: str) -> None:
        """Watch a slash command that is about to run. `typed` is its name, or the alias that was used.

        Mark it `optionalhook=True`. Collected; each has 2 seconds.
        """


class DisplayReader(Protocol):
    def read(self, session: Session) -> Display: ...


def display_of(session: Session) -> Display:
    """Return the config's `display`, overlaid with `display.platforms.<source>` and then with the session's own.

    While the plugin `slash` is off, the defaults stand in for the config.
    """
    if reader := session.profile.find(DisplayReader):
        return reader.read(session)
    return Display(**session.read_options(SlashOptions).display or {})


async def slash_commands(session: Session) -> dict[str, SlashCommand]:
    """Return every plugin's commands, by name and by alias in lower case."""
    found: dict[str, SlashCommand] = {}
    for plugin, offered in await session.hooks.collect("slash_commands", session=session):
        for command in offered:
            command = command._replace(run=partial(session.hooks.run, plugin, f"/{command.name}", command.run))
            for name in (command.name, *command.aliases):
                found.setdefault(name.lower(), command)
    return found


async def run_slash(session: Session, line: str) -> SlashResult | None:
    """Run a line that is a slash command.

    Returns:
        What the frontend should show and do; or None for any other line, such as one that starts with a path.

    Raises:
        HermesError: There is no such command, or it failed.
    """
    match = re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)
    if not match:
        return None
    name = match[1].lower()
    known = await slash_commands(session)
    meant = [f"/{each}" for each in known if each.endswith(f":{name}")]
    if name not in known and meant:
        raise HermesError(f"/{name} is only the end of a command's name. Type it whole: {' or '.join(meant)}.")
    if name not in known:
        raise HermesError(
            f"There is no command /{name}.{did_you_mean(f'/{name}', (f'/{n}' for n in known))} See /help."
        )
    if known[name].private and session.read_options(SlashOptions).in_group:
        raise HermesError(f"/{name} shows what is private to you. Send it in a private chat.")
    mask = session.profile.secrets.mask_output
    arguments = match[2] or ""
    given = {"command": known[name].name, "typed": name, "arguments": mask(arguments)}
    await session.hooks.collect("before_slash", 2, session=session, **given)
    try:
        result = await invoke(known[name].run, session, arguments)
    except HermesError as error:
        error.args = (for_profile(session.profile, mask(str(error))),)
        raise
    except Exception as error:
        raise HermesError(mask(f"/{name} failed: {describe(error)}")) from error
    shown = result if isinstance(result, SlashResult) else SlashResult(str(result or ""))
    mask_known = session.profile.secrets.mask  # a draft is sent again, so what only looks like a secret must stay
    return shown._replace(text=mask(shown.text), draft=mask_known(shown.draft), copy=mask_known(shown.copy))


def all_text(result: SlashResult) -> str:
    """Return a result's text with its `draft` and `copy`, for a frontend that has no input box and no clipboard."""
    more = (text for text in (result.draft, result.copy) if text not in result.text)
    return "\n\n".join(filter(None, (result.text, *more)))


def split_diffs(text: str) -> list[tuple[str, bool]]:
    """Cut a command's text into parts, each with whether it is a unified diff. A fence around a diff is dropped."""
    parts = enumerate(re.split(_DIFF, text))
    return [(part.strip("\n"), at % 2 == 1) for at, part in parts if part.strip()]
