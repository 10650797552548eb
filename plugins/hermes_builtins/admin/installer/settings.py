"""The settings and secrets that a plugin asks for at its install."""

from collections.abc import Mapping, Sequence

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes_builtins.admin.installer.api import PluginSetting
from hermes_builtins.asking.api import ask_for_variable


def is_set(profile: Profile, setting: PluginSetting) -> bool:
    if setting.variable:
        return bool(profile.secrets.get(setting.variable))
    return profile.config.get(setting.path, raw=True) not in (None, "")


def check_given(settings: Sequence[PluginSetting], given: Mapping[str, str]) -> None:
    keys = [setting.key for setting in settings]
    if unknown := [key for key in given if key not in keys]:
        raise HermesError(f"The plugin has no setting {unknown[0]!r}. It has: {', '.join(keys) or 'none'}.")


def ask(profile: Profile, settings: Sequence[PluginSetting], yes: bool) -> dict[str, str]:
    """Ask for each setting that has no value yet, and return the answers by key."""
    values = {}
    for setting in settings:
        if not is_set(profile, setting):
            description = " ".join(setting.description.split())
            secret = bool(setting.variable)
            values[setting.key] = ask_for_variable(setting.title, description, setting.default, yes, secret=secret)
    return values


def save(profile: Profile, settings: Sequence[PluginSetting], values: Mapping[str, str]) -> None:
    """Store the values, and name each required setting that still has none."""
    for setting in settings:
        value = values.get(setting.key) or ("" if is_set(profile, setting) else setting.default)
        if value and setting.variable:
            say(f"Saved {setting.variable} in {profile.secrets.set(setting.variable, value)}.")
        elif value and (value != setting.default or is_set(profile, setting)):  # a default stays the plugin's to change
            profile.config.set(setting.path, value)
        elif not value and setting.required and not is_set(profile, setting):
            command = f"{profile.command} config set {setting.key}{'' if setting.variable else ' VALUE'}"
            warn(f"It needs {setting.title}. Set that with: {command}")
