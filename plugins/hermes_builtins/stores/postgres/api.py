"""Opening a Postgres store."""

from hermes import Profile, Store
from hermes_builtins.lib.extras import need_extra


def need_packages() -> None:
    need_extra("postgres", "Postgres", "psycopg", "sqlalchemy", "greenlet")


def store_of(profile: Profile, url: str = "", read_only: bool = False) -> Store:
    """The store at `url` or `database.url`, with the profile's `database.postgres`. It connects on first use."""
    need_packages()
    from hermes_builtins.stores.postgres.address import address_of
    from hermes_builtins.stores.postgres.store import PostgresStore

    return PostgresStore(address_of(profile, url, read_only))
