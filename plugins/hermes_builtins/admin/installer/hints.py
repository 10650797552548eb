"""The next steps that the installer names."""

from hermes import Profile
from hermes.cli import say
from hermes_builtins.admin.installer.in_use import is_locked


def say_if_restart_is_needed(profile: Profile) -> None:
    if is_locked(profile.home / "gateway.lock"):
        say(f"The gateway keeps the plugins that it started with, until: {profile.command} gateway restart")
