"""`plugins/lock.json`: what the user asked for, what that resolved to, and the folder that holds it.

Writing it is the one step that changes the installed set, so a failure or a kill leaves the old set or the new.
"""

import json
import sys
from pathlib import Path
from typing import Any, TypedDict, cast

from hermes import HermesError, Profile
from hermes.files import read_text, write_atomic
from hermes_builtins.admin.installer.api import Location
from hermes_builtins.admin.installer.in_use import hold

VERSION = 3


class Listed(TypedDict):
    """What a catalog said at the install, so that `sync` needs no catalog. `location` has a `Location`'s fields."""

    location: dict[str, Any]
    entry: dict[str, Any] | None
    origin: str


class Entry(TypedDict, total=False):
    """Paths are relative to `plugins/`.

    requirement: what the resolver is given. needs: more of those, for a folder or for undeclared imports.
    folder: for a plugin in the original's form, its copy; `link` is where that shows, and `files` its hashes.
    root: the copy of its repository, where `folder` is only a part of that.
    implied: those of `needs` that it did not declare. digest: a hash of a local source, to tell when that changes.
    previous: the entry that this one replaced, for a rollback; its `packages` are the versions that it ran with.
    plugins: the names of the plugins in it. enables: those of them that load only from `plugins.enabled`.
    overrides: packages of Hermes's own that it gets in Hermes's version, though it asks for another.
    form: the format of another agent's plugin. powers: what such a one may do. Its hashes lie beside its copy.
    companions: the other plugins that such a one needs, as `FolderPlugin.needs` has them.
    listed: for a `source` that is a catalog's NAME@CATALOG, what that stood for.
    """

    source: str
    version: str
    commit: str
    editable: bool
    requirement: str
    needs: list[str]
    folder: str
    link: str
    files: dict[str, str]
    plugins: list[str]
    enables: list[str]
    root: str
    implied: list[str]
    digest: str
    previous: "Entry"
    packages: dict[str, str]
    overrides: list[str]
    form: str
    powers: list[str]
    companions: list[str]
    listed: Listed


class Lock(TypedDict):
    version: int
    python: str
    site: str
    plugins: dict[str, Entry]
    packages: dict[str, str]


def location_of(entry: Entry) -> Location | None:
    return Location(**entry["listed"]["location"]) if "listed" in entry else None


def is_a_copy(entry: Entry) -> bool:
    """A plugin that is used where it lies has no version but its present one."""
    return not entry.get("editable") and ("folder" not in entry or "files" in entry or "form" in entry)


def lock_path(home: Path) -> Path:
    return home / "plugins" / "lock.json"


def python_tag() -> str:
    return f"{sys.implementation.cache_tag}-{sys.platform}"


def read_lock(home: Path) -> Lock:
    empty = Lock(version=VERSION, python=python_tag(), site="", plugins={}, packages={})
    path = lock_path(home)
    if not path.exists():
        return empty
    try:
        lock: Any = json.loads(read_text(path, 20_000_000))
        if lock["version"] > VERSION:
            raise HermesError(f"{path} was written by a newer Hermes. Upgrade Hermes to use these plugins.")
        if any(type(lock[key]) is not type(value) for key, value in empty.items()):
            raise ValueError
    except (ValueError, TypeError, KeyError):
        raise HermesError(f"{path} is damaged. Restore it, or delete it and install the plugins again.") from None
    lock["version"] = VERSION  # earlier versions lack only keys that an entry may do without
    return cast(Lock, lock)


def stored_folders(lock: Lock, with_previous: bool = False) -> set[Path]:
    """Return the folders of `.sites`, `.wheels` and `.folders` that a lock names, relative to `plugins/`."""
    entries = list(lock["plugins"].values())
    if with_previous:
        entries += [entry["previous"] for entry in entries if "previous" in entry]
    paths = [lock["site"], *(entry.get("folder") or entry.get("requirement", "") for entry in entries)]
    return {Path(*Path(path).parts[:2]) for path in paths if path.startswith(".")}


def write_lock(home: Path, lock: Lock) -> None:
    write_atomic(lock_path(home), json.dumps(lock, indent=2) + "\n")


def site_to_load(profile: Profile) -> list[Path]:
    lock = read_lock(profile.home)
    hold(profile.home / "plugins" / folder for folder in stored_folders(lock) if folder.parts[0] != ".wheels")
    if not lock["site"]:
        return []
    site = profile.home / "plugins" / lock["site"]
    sync = f"{profile.command} plugins sync"
    if not site.is_dir():
        profile.notify(f"The packages of {', '.join(lock['plugins'])} are missing. Run `{sync}`.")
    elif lock["python"] != python_tag():
        profile.notify(f"Your plugins were installed for another Python, and some may fail. Run `{sync}`.")
    return [site]
