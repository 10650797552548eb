"""Files that people edit, kept the same on every machine; and locks that reach as far as the store does."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from hermes import Opened, Profile, Record, SessionBusy, Setup, Store


class SharedFiles(Protocol):
    """A store that several machines use may provide this."""

    def together(self, paths: Sequence[Path]) -> AbstractContextManager[object]:
        """Lock these files of the home on all machines and bring them up to date; then share what has changed."""


def together(profile: Profile, *paths: Path) -> AbstractContextManager[object]:
    """Hold this around reading or changing the files. It blocks, and on one machine it does nothing."""
    shared = profile.find(SharedFiles)
    return shared.together(paths) if shared else nullcontext()


@asynccontextmanager
async def sole_holder(store: Store, name: str) -> AsyncIterator[bool]:
    """Whether this is the name's one holder. It claims a session with no message, so it ends with its process."""
    id = f"lock:{name}"
    await store.create(id, [Record(1, time.time(), Opened(Setup(), "", "lock"))])
    try:
        epoch = await store.claim(id)
    except SessionBusy:
        yield False
        return
    try:
        yield True
    finally:
        await store.release(id, epoch)
