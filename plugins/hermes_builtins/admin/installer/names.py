"""What a name means: a catalog's plugin, or a package on the index. It never changes from one to the other unsaid."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes_builtins.admin.installer.api import Listing
from hermes_builtins.admin.installer.candidates import is_plugin_group
from hermes_builtins.admin.installer.examining import INDEX_PREFIX, is_project
from hermes_builtins.admin.installer.foreign import recognise
from hermes_builtins.admin.installer.hook_calls import answers
from hermes_builtins.admin.installer.lock import read_lock
from hermes_builtins.admin.installer.packages import Packages


def in_full(profile: Profile, typed: str) -> str:
    """Return a source that has one meaning for good. Only a bare name can have several.

    In a stored source a bare name always means the package index, so only what a user asks for comes here.
    """
    name = typed.strip()
    if not re.fullmatch(r"\w[\w.-]*", name) or Path(name).is_file() or is_project(Path(name)):
        return name
    plugin = recognise(profile, Path(name).resolve()) if Path(name).is_dir() else None
    if plugin and plugin.declared:
        return f"./{name}"
    if installed := _installed_as(profile, name):
        return installed
    listings: list[Listing] = [each for answer in answers(profile, "find_plugins", name=name) for each in answer]
    if not listings:
        return name
    sources = [listing.source for listing in listings]
    packages = Packages(profile)
    try:
        is_on_index = packages.is_on_index(name)
    except HermesError as error:
        cause = f"{name} is in a catalog, and the package index cannot be asked whether it has that name too."
        raise HermesError(f"{error}\n{_choice(profile, cause, [*sources, INDEX_PREFIX + name])}") from None
    if not is_on_index and len(listings) == 1:
        return sources[0]
    if not is_on_index:
        raise HermesError(_choice(profile, f"{name} is in {len(listings)} catalogs.", sources))
    # A plugin on the index keeps its name, whatever a catalog comes to list.
    is_blocked = any(_objections(profile, source) for source in sources)
    if not is_blocked and any(map(is_plugin_group, packages.entry_point_groups(name))):
        warn(
            f"{name} is taken from the package index. For a catalog's plugin of that name, say {' or '.join(sources)}."
        )
        return name
    refusals = [listing.refusal for listing in listings if listing.refusal]
    cause = " ".join([f"{name} is in a catalog, and is also a package on the index.", *refusals])
    raise HermesError(_choice(profile, cause, [*sources, INDEX_PREFIX + name]))


def _objections(profile: Profile, source: str) -> list[str]:
    return list(answers(profile, "block_plugin", source=source, address="", offline=True))


def _installed_as(profile: Profile, name: str) -> str:
    """Return what the name meant when a plugin was installed by it in this profile."""
    wanted = canonicalize_name(name)
    for package, entry in read_lock(profile.home)["plugins"].items():
        if "listed" in entry and canonicalize_name(entry["source"].rpartition("@")[0]) == wanted:
            return entry["source"]
        is_from_index = re.match(r"[\w.-]+($|[^\w./@-])", entry.get("requirement", "")) and "@" not in entry["source"]
        if package == wanted and is_from_index:
            return name
    return ""


def _choice(profile: Profile, cause: str, sources: Sequence[str]) -> str:
    commands = "".join(f"\n  {profile.command} plugins install {shlex.quote(source)}" for source in sources)
    return f"{cause} Nothing was changed. Say which you mean:{commands}"
