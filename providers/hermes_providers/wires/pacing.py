"""Spreading a burst of replies over several passes of the event loop.

A pass runs all that is ready. If a thousand replies came at once, it would take a step of each session, and all else on
the loop would wait for seconds.
"""

import asyncio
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
    def __init__(self, stream: httpcore2.AsyncNetworkStream, places: asyncio.Semaphore) -> None:
        self._stream = stream
        self._places = places

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        data = await self._stream.read(max_bytes, timeout)
        await self._places.acquire()
        asyncio.get_running_loop().call_soon(self._places.release)
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        await self._stream.write(buffer, timeout)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def start_tls(self, *args: Any, **kwargs: Any) -> httpcore2.AsyncNetworkStream:
        return _PacedStream(await self._stream.start_tls(*args, **kwargs), self._places)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
