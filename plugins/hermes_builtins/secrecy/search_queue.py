"""Running the sessions' searches for `.env` files a few at a time.

Hundreds of threads at once would keep the event loop from the interpreter. They would also use up each other's time,
so that a search could end before it had reached a file.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from hermes import Profile
from hermes.hooks import invoke
from hermes_builtins.secrecy.env_files import EnvFiles

AT_ONCE = 2
LONGEST_HOLD_SECONDS = 0.1  # a search on a slow or hung disk goes on, but lets the next one start


class SearchQueue:
    def __init__(self, profile: Profile) -> None:
        self._places = asyncio.Semaphore(AT_ONCE)

    async def look_around(self, files: EnvFiles, named: list[Path], reads_one_file: bool = False) -> None:
        await self._places.acquire()
        with ExitStack() as place:
            place.callback(self._places.release)
            place.callback(asyncio.get_running_loop().call_later(LONGEST_HOLD_SECONDS, place.close).cancel)
            await invoke(files.look_around, named, reads_one_file)

    @asynccontextmanager
    async def searching_after(self, files: EnvFiles, named: list[Path]) -> AsyncIterator[None]:
        """Search once the block has ended, however it ends."""
        try:
            try:
                yield
            except Exception:
                await self.look_around(files, named)
                raise
            await self.look_around(files, named)
        except asyncio.CancelledError:
            # What an interrupted command has printed is logged next. Awaiting the search would let a second
            # cancellation skip it, and one interrupt cancels parallel calls twice.
            files.look_around(named)
            raise
