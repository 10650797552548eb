"""Spreading a burst of replies over several passes of the event loop.

A pass runs all that is ready. If a thousand replies came at once, it would take a step of each session, and all else on
the loop would wait for seconds.
"""

import asyncio
from contextlib import suppress
from typing import Any

import httpcore2

READS_IN_A_PASS = 8


class PacedBackend(httpcore2.AsyncNetworkBackend):
    """httpcore2's own network, on which only a few reads return in each pass. The others wait in order."""

    def __init__(self) -> None:
        self._backend = httpcore2.AnyIOBackend()
        self._places = asyncio.Semaphore(READS_IN_A_PASS)

    async def connect_tcp(self, *args: Any, **kwargs: Any) -> httpcore2.AsyncNetworkStream:
        return _PacedStream(await self._backend.connect_tcp(*args, **kwargs), self._places)


class _PacedStream(httpcore2.AsyncNetworkStream):
    """It holds what is written until the answer is read, so that a request's head and body leave in one write."""

    def __init__(self, stream: httpcore2.AsyncNetworkStream, places: asyncio.Semaphore) -> None:
        self._stream = stream
        self._places = places
        self._unsent = b""

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            with suppress(httpcore2.WriteError):  # a server may stop reading, and answer with an error
                await self._stream.write(self._unsent, timeout)
            self._unsent = b""
        data = await self._stream.read(max_bytes, timeout)
        await self._places.acquire()
        asyncio.get_running_loop().call_soon(self._places.release)
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def start_tls(self, *args: Any, **kwargs: Any) -> httpcore2.AsyncNetworkStream:
        return _PacedStream(await self._stream.start_tls(*args, **kwargs), self._places)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
