"""A SOCKS5 proxy (RFC 1928) that all of a local browser's connections go through.

Playwright's own routing sees neither redirects nor the address that a name turns into. This sees both.
"""

import asyncio
import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

from hermes import Session, ToolError
from hermes_builtins.lib.tunnels import read_socks_address, tunnel_through
from hermes_builtins.web.api import addresses_for

GRANTED = 0
NOT_ALLOWED = 2
CONNECT_SECONDS = 10
MOST_PROBLEMS = 10


class Gate:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._connections: set[asyncio.Task[None]] = set()
        self.problems: list[str] = []

    async def open(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def aclose(self) -> None:
        self._server.close()
        await asyncio.gather(*(task for task in self._connections if task.cancel()), return_exceptions=True)

    def report(self, problem: str) -> None:
        earlier = [other for other in self.problems[-MOST_PROBLEMS:] if other != problem]
        self.problems = [*earlier, problem]

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError):  # either side may hang up at any time
            await reader.readexactly((await reader.readexactly(2))[1])
            writer.write(b"\x05\x00")
            kind = (await reader.readexactly(4))[3]
            host, port = await read_socks_address(reader, kind)
            try:
                far_reader, far_writer = await self._connect(host.strip("[]"), port)
            except ToolError as error:
                self.report(str(error))
                writer.write(_reply(NOT_ALLOWED))
                return
            try:
                writer.write(_reply(GRANTED))
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
            finally:
                far_writer.close()

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        addresses = await addresses_for(self._session.profile, host, port, self._session)
        proxy = _proxy_for(host, port)
        if proxy:
            try:
                return await tunnel_through(proxy, host, port)
            except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
                raise ToolError(f"{host}:{port} cannot be reached through the user's proxy: {error}") from None
        for address in addresses:
            with suppress(OSError):
                async with asyncio.timeout(CONNECT_SECONDS):
                    return await asyncio.open_connection(address, port)
        raise ToolError(f"Nothing answers at {host}:{port}.")


def _proxy_for(host: str, port: int) -> SplitResult | None:
    """Return the user's proxy for a connection. As in browsers, this machine's own servers are reached directly."""
    if re.fullmatch(r"(.*\.)?localhost|127(\.\d+){3}|::1", host) or proxy_bypass(host):
        return None
    proxies = getproxies()
    url = proxies.get("http" if port == 80 else "https") or proxies.get("http") or proxies.get("all")
    if not url:
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _reply(code: int) -> bytes:
    return bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0])


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(65_536):
            writer.write(data)
            await writer.drain()
    writer.close()
