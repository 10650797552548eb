"""Taking out of a config the settings that are about its author: people, chats and this machine."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from hermes import Profile
from hermes.cli import warn
from hermes.yamledit import REMOVE, edit_yaml
from hermes_builtins.admin.profiles.distributions.lent_model import MODEL_KEYS
from hermes_builtins.admin.profiles.secret_scan import parsed

Key = tuple[str, ...]

CHAT_APPS = ("telegram", "discord", "slack", "matrix", "signal", "whatsapp", "email")
SETTINGS = (
    *("command_allowlist", "database", "cluster", "timezone", "_config_version", "dashboard.allowed_hosts"),
    *("gateway.owners", "gateway.profile_routes", "gateway.profiles", "gateway.multiplex_profiles"),
    *(f"{section}{app}" for section in ("", "platforms.", "gateway.platforms.") for app in CHAT_APPS),
)
# These name people and chats wherever they stand, as in a webhook's route or the section of a plugin's chat app.
ADDRESS_KEYS = ("allowed_users", "allow_from", "home_channel", "deliver_extra")


def impersonal(profile: Profile, data: bytes) -> bytes:
    """Return the profile's config.yaml as others may have it, and name each setting left out."""
    text = data.decode("utf-8-sig")
    settings = parsed("config.yaml", data)
    names = {*SETTINGS, *(f"plugins.marketplaces.{name}" for name in local_marketplaces(profile))}
    if re.search(r"//(localhost|127\.|\[::1\])", str([settings.get("model"), settings.get("base_url")])):
        names.update(MODEL_KEYS)
    for key in _personal_keys(settings, names, ()):
        warn(f"Left out the setting {'.'.join(map(str, key))}, which is about you or this machine.")
        text = _without(text, key)
    return text.encode()


def local_marketplaces(profile: Profile) -> list[str]:
    """Return the names of the marketplaces that are on this machine, and outside the profile."""
    sources = profile.config.get("plugins.marketplaces") or {}
    return [
        name
        for name, source in sources.items()
        if str(source).startswith(("/", "~", "file:")) and not Path(source).is_relative_to(profile.home)
    ]


def _without(text: str, key: Key) -> str:
    """Remove a setting, with the sections that hold nothing else."""
    settings = parsed("config.yaml", text.encode())
    while key[:-1] and len(reduce(getitem, key[:-1], settings)) == 1:
        key = key[:-1]
    return edit_yaml(text, key, REMOVE, "config.yaml")


def _personal_keys(section: dict[str, Any], names: set[str], parents: Key) -> Iterator[Key]:
    for name, value in section.items():
        key = (*parents, name)
        is_a_chat = name == "deliver" and ":" in str(value)
        if ".".join(map(str, key)) in names or name in ADDRESS_KEYS or is_a_chat:
            yield key
        elif isinstance(value, dict):
            yield from _personal_keys(value, names, key)
