"""Requests on kept connections, straight on httpcore2: loading httpx2 above it would take a seventh of a start.

Its pool looks at every connection for each request, which takes seconds with a thousand. So each request has its own.
"""

import base64
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from urllib.parse import quote, unquote, urlsplit

import httpcore2

from hermes_providers.wires.encoding import Content
from hermes_providers.wires.pacing import PacedBackend

MOST_KEPT = 64
KEPT_SECONDS = 60
CONNECT_SECONDS = 15
URL_MARKS = "/?%:@!$&'()*+,;=[]"


class Client:
    """Raises `ValueError` for a proxy that cannot be used."""

    def __init__(
        self, headers: Mapping[str, str], seconds: float, tls: ssl.SSLContext | None, proxy: str | None
    ) -> None:
        self._headers = {"accept": "*/*", "accept-encoding": "identity", **headers}
        self._timeouts = {"connect": min(CONNECT_SECONDS, seconds), "read": seconds, "write": seconds}
        through = _proxy(proxy) if proxy else None
        self._new = partial(
            httpcore2.AsyncConnectionPool,
            tls,
            through,
            max_connections=None,
            keepalive_expiry=KEPT_SECONDS,
            network_backend=PacedBackend(),
        )
        self._idle = list[httpcore2.AsyncConnectionPool]()
        self._busy = set[httpcore2.AsyncConnectionPool]()

    @asynccontextmanager
    async def stream(
        self, url: str, content: Content | None, proof: Mapping[str, str]
    ) -> AsyncIterator[httpcore2.Response]:
        """A POST of `content`, or without any a GET. `proof` is the headers that say who is asking this time."""
        target, host, login = _parts(url)
        headers = {"host": host, **self._headers, **proof}
        if login:
            headers["authorization"] = f"Basic {base64.b64encode(b':'.join(login)).decode()}"
        if content is not None:
            headers["content-length"] = str(sum(map(len, content)))
        pool = self._idle.pop() if self._idle else self._new()
        self._busy.add(pool)
        try:
            async with pool.stream(
                "GET" if content is None else "POST",
                target,
                headers=[*headers.items()],
                content=None if content is None else _joined(content),
                extensions={"timeout": self._timeouts},
            ) as response:
                yield response
        finally:
            if pool in self._busy:
                self._busy.remove(pool)
                if len(self._idle) < MOST_KEPT:
                    self._idle.append(pool)
                else:
                    await pool.aclose()

    async def aclose(self) -> None:
        pools = [*self._idle, *self._busy]
        self._idle = []
        self._busy = set()
        for pool in pools:
            await pool.aclose()


async def _joined(content: Content) -> AsyncIterator[bytes]:
    yield b"".join(content)


def _parts(url: str) -> tuple[httpcore2.URL, str, tuple[bytes, bytes] | None]:
    """The URL as it is sent, its Host header, and its user and password."""
    parts = urlsplit(url)
    name = parts.hostname or ""
    name = name if name.isascii() else name.encode("idna").decode()
    query = f"?{parts.query}" if parts.query else ""
    target = quote((parts.path or "/") + query, URL_MARKS)
    host = f"[{name}]" if ":" in name else name
    if parts.port:
        host += f":{parts.port}"
    login = unquote(parts.username or "").encode(), unquote(parts.password or "").encode()
    return (
        httpcore2.URL(scheme=parts.scheme, host=name, port=parts.port, target=target),
        host,
        login if any(login) else None,
    )


def _proxy(url: str) -> httpcore2.Proxy:
    target, _, login = _parts(url)
    if not target.host or target.scheme not in (
        b"http",
        b"https",
        *((b"socks5", b"socks5h") if find_spec("socksio") else ()),
    ):
        raise ValueError(url)
    return httpcore2.Proxy(target, login)
