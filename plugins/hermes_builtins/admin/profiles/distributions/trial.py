"""A distribution in a throwaway home. That is gone when the user reads the output, so no advice may name it."""

from pathlib import Path

from hermes import Profile
from hermes.cli import warn
from hermes_builtins.admin.profiles import homes
from hermes_builtins.admin.profiles.distributions import first_run
from hermes_builtins.admin.profiles.distributions.capabilities import plugin_folders
from hermes_builtins.admin.profiles.distributions.contents import Distribution
from hermes_builtins.admin.profiles.distributions.lent_model import settle_model
from hermes_builtins.lib.sources.api import write_folder


def install_for_trial(current: Profile, distribution: Distribution, home: Path) -> None:
    manifest = distribution.manifest
    with homes.building(home) as draft:
        write_folder(draft, distribution.files)
    profile = homes.opened(current, home)
    first_run.drop_unusable_settings(profile, profile.config)
    first_run.settle_zone(current, profile)
    for variable in (variable for variable in manifest.variables if not profile.secrets.get(variable.name)):
        if variable.default:
            profile.secrets.set(variable.name, variable.default)
        elif variable.required:
            warn(f"It needs {variable.name}. To test it with that, export {variable.name} in your shell.")
    folders = plugin_folders(distribution.files)
    first_run.install_plugins(current, homes.opened(current, home), folders, manifest.plugins, can_retry=False)
    with_its_plugins = Profile(home, safe_mode=not (folders or manifest.plugins), environ=current.environ, notify=warn)
    settle_model(current, with_its_plugins, current.name, yes=True)
