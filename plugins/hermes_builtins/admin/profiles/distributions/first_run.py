"""Making an installed agent's first run work: its settings, keys, time zone and plugins."""

import copy
import shlex
from collections.abc import Iterable

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes.config import Config, Draft, InvalidConfig
from hermes_builtins.admin.installer.api import PluginInstaller
from hermes_builtins.admin.profiles.distributions.manifest import Variable
from hermes_builtins.admin.profiles.homes import opened
from hermes_builtins.asking.api import ask_for_variable
from hermes_builtins.lib.clock import chosen_zone
from hermes_builtins.lib.system.api import in_neutral_folder


def drop_unusable_settings(profile: Profile, config: Config) -> None:
    """Unset each wrong value, which would stop every run. `config` is the profile's own, or a draft for it."""
    for key, kind in profile.sections():
        try:
            if config.get(key, raw=True) is not None:
                config.section(key, kind)
        except InvalidConfig as error:
            for path, text in reversed(error.problems):
                # To drop a faulty restriction would loosen the agent unseen.
                if path[0] in ("approvals", "sandbox") and path[1:2] != ("unattended",):
                    raise HermesError(f"Its config.yaml is faulty: {text} Tell its author.") from None
                config.unset(path[:-1] if text.endswith(" is required.") else path)
                warn(f"Skipped a setting: {text}")
    candidate = copy.copy(profile)
    candidate.config = config
    unsafe = [text for _, found in profile.hooks.declared("check_start", profile=candidate) for _, text in found]
    if unsafe:
        raise HermesError(f"Its config.yaml is faulty: {' '.join(unsafe)} Tell its author.")


def usable_config(profile: Profile, data: bytes) -> bytes:
    """Return a new config.yaml for this profile, less what would stop it."""
    text = data.decode("utf-8-sig")
    draft = Draft(profile.config.path, profile.secrets.get, text)
    drop_unusable_settings(profile, draft)
    return data if draft.text == text else draft.text.encode()


def ask_for_keys(profile: Profile, name: str, variables: Iterable[Variable], yes: bool) -> None:
    for variable in (variable for variable in variables if not profile.secrets.get(variable.name)):
        value = ask_for_variable(variable.name, variable.description, variable.default, yes)
        if value:
            profile.secrets.set(variable.name, value)
        elif variable.required:
            warn(f"It needs {variable.name}. Set that with: hermes -p {name} config set {variable.name}")


def settle_zone(current: Profile, profile: Profile) -> None:
    """Give it the user's time zone, so that a job "at 9" does not follow a server's clock."""
    zone = chosen_zone(current)
    if zone and not chosen_zone(profile):
        profile.config.set("timezone", zone)
        say(f"It uses your time zone, {zone}.")


def install_plugins(
    current: Profile,
    profile: Profile,
    folders: Iterable[str],
    sources: Iterable[str],
    going_back: bool = False,
    can_retry: bool = True,
) -> list[str]:
    """Install the plugins that the user has agreed to. Those that fail are named and returned, and the agent stays.

    With `going_back`, a plugin returns to the very version that it had from its source, which may have moved on.
    """
    wanted = [(str(profile.home / folder), True) for folder in folders if folder.startswith("plugins/")]
    for source in sources:
        is_shipped = source.startswith((".", "/", "~"))  # a folder of the distribution's own
        if is_shipped:
            path = (profile.home / source).resolve()
            if not path.is_relative_to(profile.home.resolve()):
                warn(f"Skipped the plugin {source}: it is outside the profile.")
                continue
            source = str(path)
        if source not in dict(wanted) and (is_shipped or source not in installed_sources(profile)):
            wanted.append((source, False))
    failed = []
    for source, in_place in wanted:
        try:
            with in_neutral_folder():
                installer = opened(current, profile.home).get(PluginInstaller)
                if not (going_back and installer.restore(source)):
                    installer.install(source, yes=True, editable=in_place)
        except HermesError as error:
            warn(str(error))
            if can_retry:
                warn(f"To try again: hermes -p {profile.name} plugins install {shlex.quote(source)}")
            failed.append(source)
    return failed


def installed_sources(profile: Profile) -> list[str]:
    """Return where the profile's plugins came from. With the installer off, it has none."""
    installer = profile.find(PluginInstaller)
    return list(installer.sources().values()) if installer else []
