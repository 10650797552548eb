"""One command's proxy: HTTP, CONNECT and SOCKS5 (RFC 1928) on one loopback port."""

import asyncio
import socket
from contextlib import closing, suppress
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from hermes_builtins.lib.tunnels import (
    CHUNK,
    CONNECT_SECONDS,
    SOCKS,
    Streams,
    connect_to_proxy,
    login_headers,
    open_streams,
    read_socks_address,
    tunnel_through,
)
from hermes_builtins.terminal.sandbox.network.gate import Gate, Refused

if TYPE_CHECKING:
    from hermes_builtins.terminal.sandbox.network.session import Network

NEXT_ADDRESS_SECONDS = 3
GRANTED = 0
NOT_ALLOWED = 2
UNREACHABLE = 4
NOT_SUPPORTED = 7
ONE_HOP = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")


class Proxy:
    """One command's proxy, which costs only a listening socket until the command first uses it."""

    def __init__(self, network: "Network", gate: Gate) -> None:
        self._network = network
        self._gate = gate
        self._loop = asyncio.get_running_loop()
        self._connections: set[asyncio.Task[None]] = set()
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._loop.add_reader(self._socket, self._accept)

    def close(self) -> None:
        self._loop.remove_reader(self._socket)
        self._socket.close()
        for connection in self._connections:
            connection.cancel()

    def _accept(self) -> None:
        with suppress(OSError):  # it has hung up, or there is no descriptor to spare
            task = self._loop.create_task(self._serve(self._socket.accept()[0]))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

    async def _serve(self, client: socket.socket) -> None:
        # Either side may hang up or send nonsense at any time.
        with client, suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            reader, writer = await asyncio.open_connection(sock=client, limit=CHUNK)
            try:
                first = await reader.readexactly(1)
                far = await (self._socks(reader, writer) if first == SOCKS else self._http(first, reader, writer))
                if far:
                    await _relay((reader, writer), far)
                writer.close()
                await writer.wait_closed()
            finally:
                writer.transport.abort()

    async def _socks(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Streams | None:
        await reader.readexactly((await reader.readexactly(1))[0])
        writer.write(SOCKS + b"\0")
        _, command, _, kind = await reader.readexactly(4)
        host, port = await read_socks_address(reader, kind)
        far = None
        code = NOT_SUPPORTED
        try:
            if command == 1:
                far = await self._tunnel(_normal(host), port)
                code = GRANTED
        except Refused:
            code = NOT_ALLOWED
        except OSError:
            code = UNREACHABLE
        writer.write(SOCKS + bytes([code, 0, 1, 0, 0, 0, 0, 0, 0]))
        return far

    async def _http(self, first: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Streams | None:
        start, *headers = (first + await reader.readuntil(b"\r\n\r\n")).rstrip(b"\r\n").split(b"\r\n")
        method, target, version = start.decode("latin-1").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not url.hostname or url.scheme not in ("", "http"):
            writer.write(_response("400 Bad Request", "This is a proxy. Send a whole http:// address, or CONNECT."))
            return None
        try:
            if method != "CONNECT":
                return await self._forward(method, url, version, headers)
            far = await self._tunnel(_normal(url.hostname), url.port or 443)
            writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            return far
        except Refused as refusal:
            writer.write(_response("403 Refused by the sandbox", str(refusal)))
        except OSError as error:
            writer.write(_response("502 Bad Gateway", f"{url.hostname} cannot be reached: {error or 'no answer'}"))
        return None

    async def _forward(self, method: str, url: SplitResult, version: str, headers: list[bytes]) -> Streams:
        """Forward a plain HTTP request.

        A connection carries only one request, since the next might be for another host.
        """
        host = _normal(url.hostname or "")
        port = url.port or 80
        await self._gate.admit(host, port)
        authority = url.netloc.rpartition("@")[2]
        target = url._replace(scheme="", netloc="", path=url.path or "/", fragment="").geturl()
        is_upgrade = any(line.lower().startswith(b"upgrade:") for line in headers)
        lines = [f"Host: {authority}", f"Connection: {'upgrade' if is_upgrade else 'close'}"]
        upstream = self._network.proxy_for(host, port)
        if upstream and upstream.scheme.startswith("http"):
            far = await connect_to_proxy(upstream)
            target = f"http://{authority}{target}"
            lines = lines + login_headers(upstream)
        else:
            far = await self._connect(host, port, upstream)
        kept = [line for line in headers if line.partition(b":")[0].strip().lower() not in ONE_HOP]
        ours = [line.encode("latin-1") for line in (f"{method} {target} {version}", *lines)]
        far[1].write(b"\r\n".join([*ours, *kept, b"", b""]))
        return far

    async def _tunnel(self, host: str, port: int) -> Streams:
        await self._gate.admit(host, port)
        return await self._connect(host, port, self._network.proxy_for(host, port))

    async def _connect(self, host: str, port: int, upstream: SplitResult | None) -> Streams:
        if upstream:
            return await tunnel_through(upstream, host, port)
        *others, last = await self._gate.addresses(host, port)  # the addresses that were checked, not the name again
        for address in others:
            with suppress(OSError):
                return await open_streams(str(address), port, NEXT_ADDRESS_SECONDS)
        return await open_streams(str(last), port, CONNECT_SECONDS)


def _normal(host: str) -> str:
    return host.strip("[]").lower().rstrip(".")


def _response(status: str, text: str) -> bytes:
    body = f"{text}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return head.encode() + body


async def _relay(near: Streams, far: Streams) -> None:
    """Copy both ways until the far side is done. The command may close its half first, and still read the answer."""
    with closing(far[1]):
        sending = asyncio.create_task(_copy(near[0], far[1]))
        try:
            await _copy(far[0], near[1])
        finally:
            sending.cancel()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(CHUNK):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
