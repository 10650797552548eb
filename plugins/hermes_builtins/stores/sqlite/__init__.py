"""The default store: `sessions/state.db` in the profile's home. The store `memory` is the same, with no file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hermes import Profile, Store, hookimpl

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding


@hookimpl
async def stores(profile: Profile) -> Mapping[str, Callable[[], Store]]:
    def open_store(path: Path | None = profile.home / "sessions" / "state.db") -> Store:
        from hermes_builtins.stores.sqlite.store import SqliteStore

        return SqliteStore(path)

    return {"": open_store, "sqlite": open_store, "memory": lambda: open_store(None)}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"recover": "hermes_builtins.stores.sqlite.recover:recover"}


@hookimpl(optionalhook=True)
def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.stores.sqlite.checks import examine

    return examine(profile)
