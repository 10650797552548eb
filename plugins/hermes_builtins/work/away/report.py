"""Gathering the report from the plugins, and writing it as text."""

from typing import Any

from hermes import Profile
from hermes_builtins.lib.clock import local_time, shown_time
from hermes_builtins.lib.wording import one_line
from hermes_builtins.work.away.since import last_here, parse_since

VERSION = 1
FIRST = ("Waiting for you", "Jobs", "Tasks", "Questions", "Learned")
LAST = "Cost"
LONGEST_LINE = 240
MOST_LINES = 25  # of one section, in the text


async def report(profile: Profile, since_text: str) -> dict[str, Any]:
    since = parse_since(profile, since_text) if since_text.strip() else await last_here(profile)
    sections: dict[str, list[dict[str, Any]]] = {name: [] for name in FIRST}
    for _, lines in await profile.hooks.collect("activity_since", profile=profile, since=since):
        for name, at, text in lines:
            shown = f"{local_time(profile, at):%a %b %d %H:%M}" if at else ""
            sections.setdefault(name, []).append({"time": at or None, "shown": shown, "text": _line(profile, text)})
    listed = []
    for name in sorted(sections, key=lambda name: name == LAST):
        if sections[name]:
            listed.append({"name": name, "items": sorted(sections[name], key=lambda item: item["time"] or 0)})
    return {"version": VERSION, "since": since, "since_shown": shown_time(profile, since), "sections": listed}


def as_text(profile: Profile, found: dict[str, Any]) -> str:
    if not found["sections"]:
        return f"Nothing has happened since {found['since_shown']}."
    blocks = [f"Since {found['since_shown']}:"]
    for section in found["sections"]:
        items = section["items"]
        lines = [f"- {item['shown']}  {item['text']}" if item["time"] else f"- {item['text']}" for item in items]
        if len(lines) > MOST_LINES:
            lines[:-MOST_LINES] = [
                f"- {len(lines) - MOST_LINES:,} earlier ones are in `{profile.command} away --json`."
            ]
        blocks.append("\n".join([section["name"], *lines]))
    return "\n\n".join(blocks)


def _line(profile: Profile, text: str) -> str:
    line = one_line(profile.secrets.mask_output(text))
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…"
