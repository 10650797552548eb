"""`hermes tools`."""

import json
import os
from collections import defaultdict
from typing import Any

import click

from hermes import HermesError, Opened, Profile, Session, Setup, Tool
from hermes.cli import format_table, say
from hermes.convert import did_you_mean
from hermes.setup import offered_tools
from hermes_builtins.context.toolsets.api import UNLISTED, matching
from hermes_builtins.context.toolsets.selection import FINDERS, default_toolsets, selected_tools
from hermes_builtins.lib.options import json_option

platform_option = click.option(
    "--platform", default="cli", metavar="NAME", help="The frontend: cli (the default), cron, telegram, ..."
)


@click.group(invoke_without_command=True)
@platform_option
@json_option
@click.pass_context
def tools(context: click.Context, platform: str, as_json: bool) -> None:
    """Turn tools on and off, for each platform.

    Example: hermes tools disable terminal --platform telegram
    """
    context.obj.check()
    context.default_map = {name: {"platform": platform} for name in ("list", "enable", "disable")}
    if not context.invoked_subcommand:
        context.invoke(list_, platform=platform, as_json=as_json)


@tools.command("list")
@platform_option
@json_option
@click.pass_obj
def list_(profile: Profile, platform: str, as_json: bool) -> None:
    """List the toolsets, and which are on.

    Example: hermes tools list --platform cron
    """
    every, on = profile.run(_tools(profile, platform.lower()))
    sets = defaultdict(list)
    for tool in every:
        sets[tool.toolset].append(tool.name)
    rows: list[dict[str, Any]] = [
        {"toolset": name, "enabled": bool(on & {*names}), "tools": names, "off": [n for n in names if n not in on]}
        for name, names in sorted(sets.items())
    ]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    cells = []
    for row in rows:
        names = (f"{name} (off)" if row["enabled"] and name in row["off"] else name for name in row["tools"])
        cells.append(("on" if row["enabled"] else "off", row["toolset"], ", ".join(names)))
    if cells:
        say(format_table(cells))


@tools.command()
@click.argument("names", nargs=-1, required=True)
@platform_option
@click.pass_obj
def enable(profile: Profile, names: tuple[str, ...], platform: str) -> None:
    """Turn toolsets or single tools on, for new sessions.

    Example: hermes tools enable terminal --platform cron
    """
    config = profile.config
    platform = platform.lower()
    every, words, wanted = _named(profile, platform, names)
    if barred := wanted & matching(config.section("agent.disabled_toolsets", list[str]), every):
        raise HermesError(
            f"{config.where('agent.disabled_toolsets')}: agent.disabled_toolsets turns {', '.join(sorted(barred))} off "
            "on every platform. Take it out there with `hermes config edit`."
        )

    def without_wanted(off: list[str] | None) -> list[str] | None:
        """Remove the wanted tools from a list of disabled names.

        A group that holds some of them gives way to its other tools.
        """
        parts = [(name, matching([name], every)) for name in off or ()]
        return [n for name, held in parts for n in (sorted(held - wanted) if held & wanted else [name])] or None

    config.update(("platform_disabled_toolsets", platform), without_wanted)
    if wanted - profile.run(_tools(profile, platform))[1]:
        config.update(
            ("platform_toolsets", platform), lambda old: [*(default_toolsets(platform) if old is None else old), *words]
        )
    say(f"On for {platform}: {', '.join(sorted(wanted))}.")


@tools.command()
@click.argument("names", nargs=-1, required=True)
@platform_option
@click.pass_obj
def disable(profile: Profile, names: tuple[str, ...], platform: str) -> None:
    """Turn toolsets or single tools off.

    Example: hermes tools disable terminal file --platform telegram
    """
    platform = platform.lower()
    _, words, wanted = _named(profile, platform, names)
    profile.config.update(
        ("platform_disabled_toolsets", platform), lambda old: [*dict.fromkeys([*(old or ()), *words])]
    )
    say(f"Off for {platform}: {', '.join(sorted(wanted))}.")


def _named(profile: Profile, platform: str, names: tuple[str, ...]) -> tuple[list[Tool], list[str], set[str]]:
    every = profile.run(_tools(profile, platform))[0]
    words = " ".join(names).lower().replace(",", " ").split()
    for word in words:
        if not matching([word], every):
            hint = did_you_mean(word, {name for tool in every for name in (tool.toolset, tool.name)})
            raise HermesError(f"There is no toolset or tool {word!r}.{hint} See `hermes tools list`.")
    return every, words, matching(words, every)


async def _tools(profile: Profile, platform: str) -> tuple[list[Tool], set[str]]:
    """Return all tools that plugins offer, and the names of those that are on. The session is never stored."""
    async with Session(
        profile, await profile.store(), "inspection", Opened(Setup(), os.getcwd(), platform), None
    ) as session:
        every = [t for t in await offered_tools(session) if t.name not in FINDERS and t.toolset != UNLISTED]
        return every, {tool.name for tool in selected_tools(session, every)}
