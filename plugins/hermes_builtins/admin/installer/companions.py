"""The plugins that another agent's plugin needs. Only those of its own marketplace are installed with it."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from hermes import Profile
from hermes_builtins.admin.installer.lock import Entry, Lock


class Companion(NamedTuple):
    """`catalog` is empty where none is known. A bare name is no source: a stranger may have it on the index."""

    name: str
    catalog: str
    is_beside_it: bool

    @property
    def source(self) -> str:
        return f"{self.name}@{self.catalog}" if self.catalog else self.name

    def advice(self, profile: Profile) -> str:
        if self.catalog:
            return f"{profile.command} plugins install {shlex.quote(self.source)}"
        return f"{profile.command} plugins search {self.name}"


def missing_companions(entry: Entry, lock: Lock) -> Iterator[Companion]:
    own_catalog = entry["source"].rpartition("@")[2] if "listed" in entry else ""
    for needed in entry.get("companions", ()):
        name, _, catalog = needed.partition("@")
        catalog = catalog or own_catalog
        companion = Companion(name, catalog, bool(catalog) and catalog.lower() == own_catalog.lower())
        if not is_installed(companion, lock):
            yield companion


def is_installed(companion: Companion, lock: Lock) -> bool:
    if companion.name.lower() in lock["plugins"]:
        return True
    return any(entry["source"].lower() == companion.source.lower() for entry in lock["plugins"].values())
