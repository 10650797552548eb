"""Plugins in other agents' formats. The installer keeps their folders, and other plugins read and load them."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from hermes import HermesError, Profile
from hermes_builtins.admin.installer import folders
from hermes_builtins.admin.installer.api import MARKETPLACE_ENTRY, FolderPlugin
from hermes_builtins.admin.installer.copying import copy_plugin, digest_of
from hermes_builtins.admin.installer.hook_calls import answers
from hermes_builtins.admin.installer.lock import Entry
from hermes_builtins.admin.installer.packages import Packages
from hermes_builtins.admin.installer.repository import NOT_THE_PLUGIN, tracked_files
from hermes_builtins.lib.paths import repository_root
from hermes_builtins.lib.wording import counted

DEPTH_SEARCHED = 3
MOST_FOLDERS_SEARCHED = 1000


class Described(NamedTuple):
    """`folder` is what `plugin` describes: a clean copy, unless the plugin is to be used in place."""

    plugin: FolderPlugin
    folder: Path
    notes: tuple[str, ...] = ()


def recognise(profile: Profile, folder: Path) -> FolderPlugin | None:
    return next(answers(profile, "describe_folder", folder=folder), None)


def declared_below(profile: Profile, top: Path) -> list[Path]:
    """Return the relative paths of the folders, near the top of a repository, that have another agent's manifest."""
    found = []
    for current, inner, _ in islice(os.walk(top), MOST_FOLDERS_SEARCHED):
        place = Path(current).relative_to(top)
        plugin = None
        with suppress(HermesError):  # installing that folder names its fault
            plugin = recognise(profile, top / place) if place.parts else None
        if plugin and plugin.declared:
            found.append(place)
        if place in found or len(place.parts) >= DEPTH_SEARCHED:
            inner.clear()
        inner[:] = sorted(name for name in inner if name not in NOT_THE_PLUGIN and not name.startswith("."))
    return found


def describe_copy(
    profile: Profile, folder: Path, root: Path | None, listed: Mapping[str, Any] | None, cleanup: ExitStack
) -> Described | None:
    """Describe a copy, so that what the user is shown is exactly what is installed.

    `root` is the repository or archive around the folder, if that is known. `listed` is its marketplace's entry.
    """
    shared = None
    if root is None:  # the user's own repository, whose untracked files may be private
        root = repository_root(folder)
        shared = set(tracked_files(root, profile.environ, quietly=True).values()) if root != folder else set()
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="hermes-plugin-"))).resolve() / folder.name
    left_out = copy_plugin(folder, root, copy, shared)
    if listed is not None:
        (copy / MARKETPLACE_ENTRY).write_text(json.dumps(listed, indent=2), encoding="utf-8")
    try:
        plugin = recognise(profile, copy)
    except HermesError as error:
        raise HermesError(str(error).replace(str(copy), folder.name)) from None
    notes = []
    if left_out:
        links = counted(len(left_out), "link")
        notes.append(f"Left out, for leading outside, in a circle or nowhere, {links}: {', '.join(left_out[:20])}")
    return Described(plugin, copy, tuple(notes)) if plugin else None


def entry_for(profile: Profile, described: Described, entry: Entry) -> tuple[str, Entry]:
    """Return the plugin's name here, and its entry for the lock."""
    plugin = described.plugin
    if not re.fullmatch(r"\w[\w.-]{0,99}", plugin.name):
        raise HermesError(f"{plugin.name!r} cannot name a plugin's folder. Give it a plain name in its manifest.")
    if not re.fullmatch(r"\.\w[\w-]*", plugin.place) or plugin.place in folders.OWN_FOLDERS:
        raise HermesError(f"The reader of a {plugin.form} names the place {plugin.place!r}, which cannot be one.")
    built_in = {info.name.lower() for info in profile.plugins.found.values() if info.builtin}
    name = f"{plugin.name}-plugin" if plugin.name.lower() in built_in else plugin.name
    entry = entry | Entry(
        form=plugin.form,
        version=plugin.version,
        link=f"{plugin.place}/{name}",
        plugins=[name],
        enables=[],
        powers=sorted(plugin.powers),
    )
    if plugin.needs:
        entry["companions"] = list(plugin.needs)
    if not entry.get("editable"):
        entry["digest"] = digest_of(described.folder)
    return name, entry


def stage(profile: Profile, path: Path, plugin: FolderPlugin, entry: Entry) -> Entry:
    if entry.get("editable"):
        return entry | Entry(folder=str(path))
    packages = Packages(profile)
    copy = packages.fresh("folders") / entry["link"].rpartition("/")[2]
    shutil.copytree(path, copy, symlinks=True)
    list(answers(profile, "prepare_folder", folder=copy, plugin=plugin))
    entry = entry | Entry(folder=copy.relative_to(packages.folder).as_posix())
    folders.record_hashes(packages.folder, entry)
    return entry
