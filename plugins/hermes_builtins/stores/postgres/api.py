"""Opening a Postgres store other than the profile's own, and copying the profile's data."""

from pathlib import Path
from typing import Protocol

from hermes import Store

__all__ = ["PostgresStores"]


class PostgresStores(Protocol):
    """Opens stores with the profile's `database.postgres` settings: `profile.get(PostgresStores)`."""

    @property
    def is_chosen(self) -> bool:
        """Whether the profile keeps its sessions in Postgres."""

    def dump(self, target: Path) -> bool:
        """Write one committed state of the profile's data to a file, and return whether there was any. It blocks.

        Raises:
            HermesError: The database cannot be used.
        """

    def load(self, source: Path) -> None:
        """Replace all of the profile's data with what `dump` wrote, or else change nothing. It blocks.

        Raises:
            HermesError: The database cannot be used, or the file is damaged or from a newer Hermes.
        """

    def open(self, url: str = "", read_only: bool = False) -> Store:
        """Return a store, which connects on first use and which the caller closes. The first call is slow to import.

        Args:
            url: By default `database.url`.

        Raises:
            HermesError: The extra `postgres` is not installed, or the URL is wrong.
        """
