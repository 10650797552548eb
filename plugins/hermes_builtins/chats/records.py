"""What chats keep in the store's state records. Each value carries a `version`.

in/TIME             a message that no session has yet     seen/CHAT/ID     it has come before
out/CHAT/item/TIME  a message to deliver                  failed/TIME      one that was refused
out/CHAT/live/ID    a session is at work, and its text    draft/ID         the message that shows that text
lane/KEY            a conversation's current session      open/ID          how far a session's log is delivered
ask/ID              a question, and who may answer        told/CHAT        what was sent from outside a conversation
file/ID             a file on its way in or out           handoff/CHAT     a session that waits for its owner
access/PLATFORM     paired users and pending codes        position/PLATFORM  how far an adapter has read
"""

import asyncio
import base64
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from hermes import Profile, State, Store
from hermes.store import read_state, read_states, retry_on_conflict
from hermes_builtins.chats import Opened
from hermes_builtins.chats.api import File

NAMESPACE, VERSION = "chats", 1
CLOCK_SKEW_SECONDS = 60  # between the machines of a cluster
POLL_SECONDS = 0.25  # for what other processes write


class Address(NamedTuple):
    """`via` names the profile whose bot reaches the chat, if that is another."""

    platform: str
    chat: str
    thread: str = ""
    via: str = ""

    def __str__(self) -> str:
        return ":".join(filter(None, self[:3]))

    @property
    def chat_key(self) -> str:
        return key_of(self.via, self.platform, self.chat)

    def as_origin(self) -> dict[str, str]:
        """In the form that the original's jobs have."""
        return {"platform": self.platform, "chat_id": self.chat, "thread_id": self.thread, "via": self.via}

    @classmethod
    def from_origin(cls, origin: Mapping[str, Any]) -> "Address":
        return cls(*(str(origin.get(key) or "") for key in ("platform", "chat_id", "thread_id", "via")))


def key_of(*parts: str) -> str:
    return "/".join(quote(part, safe="", errors="replace") for part in parts)


def is_ahead(moment: float) -> bool:
    """Whether it was noted by a clock that ran ahead, and has been corrected since."""
    return moment > time.time() + CLOCK_SKEW_SECONDS


def is_within(moment: float, seconds: float) -> bool:
    """Whether it lies in the last `seconds`."""
    return time.time() - moment < seconds and not is_ahead(moment)


def new(key: str, **value: Any) -> State:
    return State(NAMESPACE, key, {"version": VERSION, **value})


def changed(state: State, **value: Any) -> State:
    return state._replace(value={"version": VERSION, **(state.value or {}), **value})


def gone(state: State) -> State:
    return state._replace(value=None)


def file_record(file: File) -> State:
    data = base64.b64encode(file.data).decode()
    return new(f"file/{os.urandom(8).hex()}", name=file.name, media_type=file.media_type, data=data)


def file_in(state: State) -> File:
    return File(state.value["name"], state.value["media_type"], base64.b64decode(state.value["data"]))


class Records:
    def __init__(self, store: Store, mask: Callable[[str], str]) -> None:
        self.store = store
        self._mask = mask
        self._watchers: list[tuple[str, asyncio.Event]] = []
        self._last = 0

    def stamp(self) -> str:
        """A key that sorts after all before it."""
        self._last = max(time.time_ns(), self._last + 1)
        return f"{self._last:020}"

    async def get(self, key: str) -> State:
        return await read_state(self.store, NAMESPACE, key, VERSION)

    async def under(self, prefix: str) -> list[State]:
        return await read_states(self.store, NAMESPACE, prefix, VERSION)

    async def write(self, *states: State) -> None:
        """All or nothing."""
        await self.store.set_state(*states)
        for prefix, event in self._watchers:
            if any(not state.version and state.key.startswith(prefix) for state in states):
                event.set()

    async def write_one(self, state: State, *others: State) -> State:
        """Returns the first as it now stands."""
        await self.write(state, *others)
        return state._replace(version=0 if state.value is None else state.version + 1)

    async def update(self, key: str, change: Callable[[State], Iterable[State]]) -> None:
        """For a record that several processes write: `change` gives the writes, and is asked again after a clash."""

        async def attempt() -> None:
            await self.write(*change(await self.get(key)))

        await retry_on_conflict(attempt)

    async def changes(self, prefix: str) -> AsyncGenerator[list[State], None]:
        """The records under a prefix: now, when one is added, and every so often."""
        self._watchers.append(watcher := (prefix, asyncio.Event()))
        try:
            while True:
                watcher[1].clear()
                yield await self.under(prefix)
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await watcher[1].wait()
        finally:
            self._watchers.remove(watcher)

    def outgoing(self, address: Address, text: str, files: Sequence[File] = (), **more: Any) -> list[State]:
        """The writes that put a message in the outbox. The first is the message's own."""
        kept = [*map(file_record, files)]
        text = self._mask(text).encode(errors="replace").decode()  # no platform takes half a surrogate pair
        key = f"out/{address.chat_key}/item/{self.stamp()}"
        return [new(key, address=address, text=text, files=[state.key for state in kept], sent=0, **more), *kept]


async def records_of(profile: Profile) -> Records:
    opened, store = profile.get(Opened), await profile.store()
    opened.records = opened.records or Records(store, profile.secrets.mask)
    return opened.records
