"""Gathering a session's tools, and the prompt and tool list that its requests start with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hermes.entries import Setup
from hermes.errors import HermesError
from hermes.redaction import masked
from hermes.tools import Tool

if TYPE_CHECKING:
    from hermes.session import Session

PROMPT_DEADLINE_SECONDS = 10
DEFAULT_POSITION = 50


async def gather_tools(session: "Session") -> dict[str, Tool]:
    allowed = await session.hooks.chain("filter_tools", "tools", session=session, tools=await offered_tools(session))
    return {tool.name: tool for tool in allowed}


async def offered_tools(session: "Session") -> list[Tool]:
    """Return every plugin's tools, before any filter. Raises `HermesError` if two have the same name."""
    profile = session.profile
    tools: dict[str, Tool] = {}
    for plugin, offered in await session.hooks.collect("tools", profile=profile, session=session):
        for tool in offered:
            held = tools.setdefault(tool.name, profile.plugins.stamped(tool, plugin))
            if held.plugin == plugin:
                continue
            granted = profile.config.section(("plugins", "entries", held.plugin, "allow_tool_override"), bool)
            is_sessions_own = not profile.plugins.manager.has_plugin(held.plugin)
            if not granted and not is_sessions_own:
                raise HermesError(
                    f"The plugins {held.plugin} and {plugin} both offer the tool {tool.name}. Add one to "
                    f"plugins.disabled, or set plugins.entries.{held.plugin}.allow_tool_override to true."
                )
    return list(tools.values())


async def build_setup(session: "Session", options: Mapping[str, Any], pinned: bool) -> Setup:
    specs = [tool.spec for tool in session.tools.values()]
    offered = await session.hooks.chain("offer_tools", "specs", session=session, specs=specs)
    answers = await session.hooks.collect("prompt_section", PROMPT_DEADLINE_SECONDS, session=session)
    sections = [section if isinstance(section, tuple) else (DEFAULT_POSITION, section) for _, section in answers]
    prompt = "\n\n".join(text.strip() for _, text in sorted(sections, key=lambda pair: pair[0]) if text.strip())
    profile, model = session.profile, session.model
    # Most sessions offer the same tools. If they share them, they are held, masked and translated once.
    if tuple(offered) != profile._last_offered:
        profile._last_offered = tuple(offered)
    return masked(profile.secrets, Setup(prompt, profile._last_offered, model.provider, model.model, pinned, options))
