"""Taking out of a config the settings that are about its author: people, chats and this machine."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from hermes import Profile
from hermes.cli import warn
from hermes.convert import KeyPath, dotted
from hermes.yamledit import REMOVE, edit_yaml
from hermes_builtins.admin.profiles.distributions.addresses import local_models
from hermes_builtins.admin.profiles.secret_scan import parsed

CHAT_APPS = ("telegram", "discord", "slack", "matrix", "signal", "whatsapp", "email")
SETTINGS = (
    *("command_allowlist", "database", "cluster", "timezone", "_config_version", "dashboard.allowed_hosts"),
    *("terminal.ssh_host", "terminal.ssh_user", "terminal.ssh_port", "terminal.ssh_key"),
    *("security.private_hosts", "a2a.public_url"),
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
    names.update(".".join(map(str, key)) for key in local_models(settings))
    for key in reversed(list(_personal_keys(settings, names, ()))):  # from the end, so that a list's numbers hold
        warn(f"Left out the setting {dotted(key)}, which is about you or your machines.")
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


def _without(text: str, key: KeyPath) -> str:
    """Remove a setting, with the sections that hold nothing else."""
    settings = parsed("config.yaml", text.encode())
    while key[:-1] and len(reduce(getitem, key[:-1], settings)) == 1:
        key = key[:-1]
    return edit_yaml(text, [*map(str, key)], REMOVE, "config.yaml")


def _personal_keys(section: dict[str, Any] | list[Any], names: set[str], parents: KeyPath) -> Iterator[KeyPath]:
    for name, value in section.items() if isinstance(section, dict) else enumerate(section):
        key = (*parents, name)
        is_a_chat = name == "deliver" and ":" in str(value)
        if ".".join(map(str, key)) in names or name in ADDRESS_KEYS or is_a_chat:
            yield key
        elif isinstance(value, dict | list):
            yield from _personal_keys(value, names, key)
