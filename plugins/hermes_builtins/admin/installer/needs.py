"""What a plugin needs that no resolver brings: a version of Hermes, other plugins, and keys."""

import importlib.metadata
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from hermes import HermesError, Profile
from hermes.plugins import DISTRIBUTION, PluginInfo
from hermes_builtins.admin.installer.manifest import (
    Manifest,
    items_of,
    manifest_in,
    manifest_of,
    names_in,
    read_manifest,
)

NEWEST_ORIGINAL = Version("0.23")


def in_force(lines: Iterable[str]) -> Iterator[Requirement]:
    """Parse requirements, and leave out those of extras and of other systems."""
    for line in lines:
        with suppress(InvalidRequirement):  # the resolver names it
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                yield requirement


def host_mismatch(name: str, requirements: Iterable[str]) -> str:
    """Return a sentence if these requirements rule this version of Hermes out."""
    version = importlib.metadata.version(DISTRIBUTION)
    for requirement in in_force(requirements):
        is_host = canonicalize_name(requirement.name) == DISTRIBUTION
        if is_host and not requirement.specifier.contains(version, prereleases=True):
            return f"{name} needs {DISTRIBUTION}{requirement.specifier}, and this is {version}."
    return ""


def check_host(name: str, requirements: Iterable[str]) -> None:
    if mismatch := host_mismatch(name, requirements):
        raise HermesError(f"{mismatch} Nothing was changed. Run `hermes update`, or take a version of it that fits.")


def original_mismatch(versions: str) -> str:
    """Return a sentence if a `requires_hermes` asks for a later version of the original than Hermes follows."""
    for number in re.findall(r"(?:^|,|>=?|==|~=)\s*v?(\d{1,9}(?:\.\d{1,9})?)", versions):
        if Version(number) > NEWEST_ORIGINAL:
            return f"It asks for Hermes Agent {versions}, and Hermes runs plugins for versions up to {NEWEST_ORIGINAL}."
    return ""


def manifest_for(profile: Profile, info: PluginInfo) -> Manifest:
    if info.builtin:
        return {}
    if info.folder:
        return read_manifest(manifest_in(Path(info.folder)), quietly=True)
    points = [each.point for each in profile.plugins.entry_points if each.distribution == info.distribution]
    named = [point for point in points if point.name == info.name] or points
    return read_manifest(manifest_of(named[0]), quietly=True) if named else {}


def needed_keys(info: PluginInfo, manifest: Manifest) -> list[str]:
    return list(dict.fromkeys([*info.requires_env, *names_in(manifest, "requires_env")]))


def needed_plugins(manifest: Manifest) -> dict[str, str]:
    """Return each name in `requires_plugins`, with its range of versions or ""."""
    items = [item if isinstance(item, dict) else {"id": item} for item in items_of(manifest, "requires_plugins")]
    return {str(item.get("id") or item.get("name") or item): str(item.get("version_range") or "") for item in items}


def missing_plugins(profile: Profile, needed: Mapping[str, str]) -> Iterator[str]:
    """Name each plugin that is absent, off or of another version. A bare name is no source to trust."""
    found = {canonicalize_name(info.name): info for info in profile.plugins.found.values()}
    hermes = profile.command
    for name, versions in needed.items():
        other = found.get(canonicalize_name(name))
        if other is None:
            yield f"It needs the plugin {name}, which is not installed. Add it with: {hermes} plugins install SOURCE"
        elif not other.on:
            yield f"It needs the plugin {name}, which is off. Turn it on with: {hermes} plugins enable {name}"
        elif not other.builtin and not _fits(other.version, versions):
            yield f"It needs the plugin {name} {versions}, and {other.version} is installed."


def _fits(version: str, versions: str) -> bool:
    try:
        return not version or not versions or SpecifierSet(versions).contains(version, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):  # it is named, for the user to compare
        return False
