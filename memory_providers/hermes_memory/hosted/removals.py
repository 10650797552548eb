"""The entries that a service has yet to remove. They are stored, so that no outage and no crash leaves one there."""

import uuid
from collections.abc import Callable
from typing import Any

from hermes import Store
from hermes.store import read_state, update_state
from hermes_memory.files.copies import NAMESPACE
from hermes_memory.hosted.service import Service, digest

VERSION = 1


class Removals:
    """Those of one user on one service. Each has an id, since an entry may be removed, written and removed again."""

    def __init__(self, store: Store, service: Service) -> None:
        self._store = store
        self._key = f"removals/{service.title.lower()}/{digest(service.guest)}"

    async def pending(self) -> dict[str, str]:
        """Return each entry's text by its removal's id."""
        return _entries((await read_state(self._store, NAMESPACE, self._key)).value)

    async def add(self, text: str) -> str:
        id = uuid.uuid4().hex
        await self._change(lambda entries: entries | {id: text})
        return id

    async def settle(self, id: str) -> None:
        await self._change(lambda entries: {other: text for other, text in entries.items() if other != id})

    async def cancel(self, text: str) -> None:
        """The entry was written again, so a removal that came late would lose it."""
        await self._change(lambda entries: {id: other for id, other in entries.items() if other != text})

    async def _change(self, change: Callable[[dict[str, str]], dict[str, str]]) -> None:
        def changed(record: Any) -> dict[str, Any] | None:
            entries = change(_entries(record))
            return {"version": VERSION, "entries": entries} if entries else None

        await update_state(self._store, NAMESPACE, self._key, changed)


def _entries(record: Any) -> dict[str, str]:
    return record["entries"] if record else {}
