"""Selecting a session's tools from toolset names."""

from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from hermes import HermesError, Session, Tool
from hermes.convert import KeyPath, did_you_mean
from hermes_builtins.context.toolsets.api import GROUPS, OFF_UNTIL_CHOSEN, UNLISTED, matching

ByPlatform = dict[str, list[str] | None]
FINDERS = ("tool_search", "tool_call")
# The original's other toolsets. Naming one that has no plugin here is no misspelling.
ELSEWHERE = OFF_UNTIL_CHOSEN | {"browser", "computer_use", "cronjob", "kanban", "memory", "session_search", "tts"}
KNOWN = ELSEWHERE | GROUPS.keys() | {member for group in GROUPS.values() for member in group}
# What the sessions of these platforms get by default. Strangers write their messages, so they have no tool that is not
# listed, not even an installed plugin's.
FOR_STRANGERS = {"a2a": ["web"], "webhook": ["hermes-webhook"]}


def default_toolsets(platform: str) -> list[str]:
    return FOR_STRANGERS.get(platform, ["hermes-cli"])


class ToolsetOptions(NamedTuple):
    toolsets: Annotated[list[str] | None, "The toolsets that are on, in place of `platform_toolsets`."] = None


def selected_tools(session: Session, tools: Sequence[Tool]) -> list[Tool]:
    """Return the tools that the session may use.

    The session's own list decides; else `platform_toolsets`, which leaves installed plugins' tools on.
    """
    config = session.profile.config
    plugins = session.profile.plugins
    real = [tool for tool in tools if tool.name not in FINDERS and tool.toolset != UNLISTED]
    asked = session.read_options(ToolsetOptions).toolsets
    if asked is not None:
        _check_names(session, asked, tools)
        chosen = matching(asked, real)
    else:
        listed = config.section("platform_toolsets", ByPlatform).get(session.source)
        _warn_of_unknown_names(session, ("platform_toolsets", session.source), listed or (), real)
        disabled = config.section("platform_disabled_toolsets", ByPlatform).get(session.source) or ()
        _warn_of_unknown_names(session, ("platform_disabled_toolsets", session.source), disabled, real)
        chosen = matching(default_toolsets(session.source) if listed is None else listed, real)
        added = (tool for tool in real if not plugins.is_builtin(tool.plugin) or tool.toolset.startswith("mcp-"))
        if listed != [] and session.source not in FOR_STRANGERS:
            chosen |= {tool.name for tool in added}
        chosen -= matching(disabled, real)
    disabled = config.section("agent.disabled_toolsets", list[str])
    _warn_of_unknown_names(session, ("agent", "disabled_toolsets"), disabled, real)
    chosen -= matching(disabled, real)
    left_out = {tool.name for tool in real} - chosen
    return [tool for tool in tools if chosen and tool.name not in left_out]


def _spelling(name: str) -> str:
    return name.strip().lower()


def _toolsets(tools: Sequence[Tool]) -> set[str]:
    return {tool.toolset.lower() for tool in tools}


def _warn_of_unknown_names(session: Session, key: KeyPath, names: Sequence[str], tools: Sequence[Tool]) -> None:
    """Warn of misspelt toolset names in the config.

    A name unlike any toolset's may be a plugin's that is away, so it counts only if it leaves no tools.
    """
    if session.history.records or not names:
        return
    leaves_none = key[0] == "platform_toolsets" and not matching(names, tools)
    for name in map(_spelling, names):
        if name == "none" or name.removesuffix("_tools") in KNOWN or matching([name], tools):
            continue
        hint = did_you_mean(name, _toolsets(tools), cutoff=0.8)
        if hint or leaves_none:
            where = session.profile.config.where(key)
            session.notify(f"{where}: there is no toolset {name!r}.{hint} See `{session.profile.command} tools list`.")


def _check_names(session: Session, names: Iterable[str], tools: Sequence[Tool]) -> None:
    for name in map(_spelling, names):
        if name == "none" or matching([name], tools):
            continue
        if name.removesuffix("_tools") not in KNOWN and not session.history.records:
            offered = sorted(_toolsets(tools) - {UNLISTED, "toolsets"})
            raise HermesError(
                f"There is no toolset {name!r}.{did_you_mean(name, offered)} Choose from: {', '.join(offered)}."
            )
        session.notify(f"No plugin that is on has tools for the toolset {name}.")
