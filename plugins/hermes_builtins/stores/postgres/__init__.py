"""The store for several machines, used when `database.url` is set. See docs/guides/cluster.md."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from hermes import Profile, Store, hookimpl
from hermes.effects import SENDS_DATA
from hermes_builtins.lib.sharing.api import SharedFiles

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding


def _is_chosen(profile: Profile) -> bool:
    name = profile.config.section("database.store", str)
    return name == "postgres" or (not name and bool(profile.config.get("database.url", raw=True)))


def need_packages() -> None:
    from hermes_builtins.lib.extras import need_extra

    need_extra("postgres", "Postgres", "psycopg", "sqlalchemy", "greenlet")


class _Stores:
    """The implementation of `api.PostgresStores`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @property
    def is_chosen(self) -> bool:
        return _is_chosen(self._profile)

    def dump(self, target: Path) -> bool:
        need_packages()
        from hermes_builtins.stores.postgres.address import address_of
        from hermes_builtins.stores.postgres.dump import save

        return save(address_of(self._profile), target)

    def load(self, source: Path) -> None:
        need_packages()
        from hermes_builtins.stores.postgres.address import address_of
        from hermes_builtins.stores.postgres.dump import load

        load(address_of(self._profile), source)

    def open(self, url: str = "", read_only: bool = False) -> Store:
        need_packages()
        from hermes_builtins.stores.postgres.address import address_of
        from hermes_builtins.stores.postgres.store import PostgresStore

        return PostgresStore(address_of(self._profile, url, read_only))


def _shared_files(profile: Profile) -> SharedFiles | None:
    if not _is_chosen(profile):
        return None
    need_packages()
    from hermes_builtins.stores.postgres.documents import Documents

    return Documents(profile)


@hookimpl
def settings() -> Mapping[str, Any]:
    return {
        "database.url": Annotated[str, SENDS_DATA],
        "database.postgres": "hermes_builtins.stores.postgres.address:Options",
    }


@hookimpl
def provides() -> Mapping[type | str, Callable[[Profile], object] | str]:
    return {SharedFiles: _shared_files, "hermes_builtins.stores.postgres.api:PostgresStores": _Stores}


@hookimpl(tryfirst=True)
async def stores(profile: Profile) -> Mapping[str, Callable[[], Store]]:
    names = ("postgres", "") if _is_chosen(profile) else ("postgres",)
    return dict.fromkeys(names, _Stores(profile).open)


@hookimpl
def commands() -> Mapping[str, str]:
    return {"postgres": "hermes_builtins.stores.postgres.command:postgres"}


@hookimpl(optionalhook=True)
async def doctor_checks(profile: Profile, offline: bool) -> "list[Finding] | None":
    if offline or not _is_chosen(profile):
        return None
    from hermes_builtins.doctor.api import Finding

    await (await profile.store()).sessions(1, {"id": ""})
    return [Finding("database", "ok", "Postgres answers, and its schema is current.")]
