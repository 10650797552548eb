"""Finding an installed plugin by any of the names that a user may know it by."""

from pathlib import Path

from packaging.utils import canonicalize_name

from hermes import HermesError, Profile
from hermes.convert import did_you_mean
from hermes.plugins import PluginInfo
from hermes_builtins.admin.installer.lock import read_lock
from hermes_builtins.admin.installer.reports import names_of


def plugins_named(profile: Profile, name: str) -> list[PluginInfo]:
    """Return the plugins that have this name, or whose package has it."""
    infos = list(profile.plugins.found.values())
    name = _from_catalog_name(profile, name)
    wanted = canonicalize_name(name)
    found = [info for info in infos if canonicalize_name(info.name) == wanted]
    # One of the original's providers goes by the names that it registers, not by its entry point's or folder's.
    packages = {wanted, *(each.distribution for each in profile.plugins.entry_points if each.point.name == name)}
    parts = (info for info in infos if info.distribution in packages or Path(info.folder).name == name)
    found = found or [info for info in parts if not info.builtin]
    if found:
        return [each for info in found for each in names_of(profile, info)]
    hint = did_you_mean(name, (info.name for info in infos))
    raise HermesError(f"There is no plugin {name!r}.{hint} See `hermes plugins list --all`.")


def _from_catalog_name(profile: Profile, name: str) -> str:
    """Return the installed name of a plugin that its catalog calls otherwise. Any other name stays as it is."""
    if any(info.name == name for info in profile.plugins.found.values()):
        return name
    for package, entry in read_lock(profile.home)["plugins"].items():
        if "listed" in entry and name in (entry["source"], entry["source"].rpartition("@")[0]):
            return package
    return name


def locked_name(profile: Profile, name: str) -> str:
    name = _from_catalog_name(profile, name)
    for package, entry in read_lock(profile.home)["plugins"].items():
        if canonicalize_name(name) in map(canonicalize_name, (package, *entry["plugins"])):
            return package
    # A wheel for the original may hold a plugin that no entry point names.
    owners = [info.distribution for info in profile.plugins.found.values() if info.name == name]
    return next((package for package in read_lock(profile.home)["plugins"] if package in owners), "")


def installed_name(profile: Profile, name: str) -> str:
    if package := locked_name(profile, name):
        return package
    folder = unmanaged_folder(profile, name)
    raise HermesError(f"{folder} was not installed by this command. Install it from its source, once.")


def unmanaged_folder(profile: Profile, name: str) -> Path:
    info = plugins_named(profile, name)[0]
    if info.folder and Path(info.folder).is_relative_to(profile.home / "plugins"):
        return Path(info.folder)
    where = "is built in" if info.builtin else f"is in {info.folder or 'the environment of Hermes itself'}"
    advice = f"To turn it off: {profile.command} plugins disable {info.name}"
    raise HermesError(f"{info.name} {where}, not in this profile. {advice}")
