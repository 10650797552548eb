"""Connections through the user's own proxy, which speaks HTTP or SOCKS5 (RFC 1928)."""

import asyncio
import base64
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote

__all__ = [
    "CHUNK",
    "CONNECT_SECONDS",
    "SOCKS",
    "Streams",
    "connect_to_proxy",
    "login_headers",
    "open_streams",
    "read_socks_address",
    "tunnel_through",
]

CONNECT_SECONDS = 20
"""How long a connection, and then a proxy's greeting, may take."""
CHUNK = 2**18
"""The most bytes that a stream buffers."""
SOCKS = b"\x05"
"""The first byte of a SOCKS5 message."""

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def read_socks_address(reader: asyncio.StreamReader, kind: int) -> tuple[str, int]:
    """Read the host and port of a SOCKS5 message, whose address is of the type `kind`."""
    if kind == 3:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode(errors="replace")
    else:
        host = str(ip_address(await reader.readexactly(4 if kind == 1 else 16)))
    return host, int.from_bytes(await reader.readexactly(2))


async def open_streams(host: str, port: int, seconds: float, tls: bool = False) -> Streams:
    """Connect within a time limit. Raises `OSError`."""
    async with asyncio.timeout(seconds):
        return await asyncio.open_connection(host, port, ssl=tls or None, limit=CHUNK)


async def connect_to_proxy(proxy: SplitResult) -> Streams:
    """Connect to the proxy at this URL. Raises `OSError`."""
    port = proxy.port or {"http": 80, "https": 443}.get(proxy.scheme, 1080)
    return await open_streams(proxy.hostname or "", port, CONNECT_SECONDS, tls=proxy.scheme == "https")


def login_headers(proxy: SplitResult) -> list[str]:
    """Return the header line for the login in an HTTP proxy's URL, if it has one."""
    login = base64.b64encode(f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode())
    return [f"Proxy-Authorization: Basic {login.decode()}"] if proxy.username else []


async def tunnel_through(proxy: SplitResult, host: str, port: int) -> Streams:
    """Open a tunnel through the user's own proxy, which looks the name up itself."""
    reader, writer = await connect_to_proxy(proxy)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            greet = _greet_http if proxy.scheme.startswith("http") else _greet_socks
            if problem := await greet((reader, writer), proxy, host, port):
                raise ConnectionError(f"the user's proxy {proxy.hostname} answered {problem}")
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def _greet_http(streams: Streams, proxy: SplitResult, host: str, port: int) -> str:
    reader, writer = streams
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    writer.write(
        "\r\n".join([f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", *login_headers(proxy), "", ""]).encode()
    )
    status = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").partition("\r\n")[0].partition(" ")[2]
    return "" if status.startswith("2") else status


async def _greet_socks(streams: Streams, proxy: SplitResult, host: str, port: int) -> str:
    reader, writer = streams
    writer.write(SOCKS + b"\x02\x00\x02")  # with no login, or with a name and a password (RFC 1929)
    if (await reader.readexactly(2))[1] == 2:
        user, password = (unquote(part or "").encode() for part in (proxy.username, proxy.password))
        writer.write(bytes([1, len(user), *user, len(password), *password]))
        if (await reader.readexactly(2))[1]:
            return "that the login is wrong"
    writer.write(SOCKS + bytes([1, 0, 3, len(host), *host.encode()]) + port.to_bytes(2))
    _, code, _, kind = await reader.readexactly(4)
    await read_socks_address(reader, kind)
    return f"with the SOCKS error {code}" if code else ""
