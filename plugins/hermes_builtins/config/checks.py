"""What is doubtful in a config that is valid: misspelt keys, unset variables, and settings that nothing reads."""

import re
from collections.abc import Iterator
from typing import Any

from hermes import Profile
from hermes_builtins.config.declared import declared_settings, misspelling
from hermes_builtins.doctor.api import Finding
from hermes_providers.api import entry_spellings

REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}")
# Read in more than one shape, or only by a provider that is chosen, so that no `settings` hook declares them.
UNDECLARED = """_config_version plugins.entries hooks max_turns provider base_url context_length model.name
agent.reasoning_effort approvals.cron_mode memory.semantic memory.openviking"""


def doubts(profile: Profile) -> Iterator[tuple[str, str]]:
    """Each with the command that settles it."""
    settings, unread = declared_settings(profile), set(unread_keys(profile))
    for key, value in _leaves(profile.config.get(raw=True)):
        where = profile.config.where(key)
        if key in unread and (hint := misspelling(key, settings)):
            yield f"{where}: no plugin reads {key}.{hint}", "hermes config edit"
        for name in REFERENCE.findall(str(value)):
            if profile.secrets.get(name) is None:
                yield f"{where}: {name} is not set.", f"hermes config set {name} VALUE"


def unread_keys(profile: Profile) -> list[str]:
    """Plugins in the original's form declare nothing, so a section that has one's name counts as read."""
    declared = declared_settings(profile)
    read = {*declared, *UNDECLARED.split()}
    own = [info.name for info in profile.plugins.found.values() if info.on and not info.builtin]
    read |= {f"{above}{name}" for name in own for above in ("", "plugins.", "memory.")}
    entries = [key.removesuffix(".api_mode") for key in declared if key.endswith(".api_mode")]
    read |= {f"{entry}.{name}" for entry in entries for name in entry_spellings()}
    return [
        key
        for key, value in _leaves(profile.config.get(raw=True))
        if value not in (None, "", [])
        and not any(f"{key}.".startswith(f"{known}.") or known.startswith(f"{key}.") for known in read)
    ]


def examine(profile: Profile) -> list[Finding]:
    path = profile.config.path
    found = [Finding("config", "ok", f"{path} is valid." if path.exists() else "No settings; the defaults apply.")]
    found += [Finding("config", "warning", text, fix) for text, fix in doubts(profile)]
    if unread := unread_keys(profile):
        text = f"Hermes Kernel does not act on these settings: {', '.join(unread)}"
        found.append(Finding("config", "warning", text, "Keep them for the original, or `hermes config unset KEY`."))
    return found


def _leaves(data: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        yield from _leaves(value, f"{above}{name}.") if isinstance(value, dict) else [(f"{above}{name}", value)]
