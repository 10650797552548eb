import asyncio
from contextlib import aclosing, closing
from urllib.parse import urlsplit

import pytest

from hermes_builtins.lib.tunnels import tunnel_through
from hermes_builtins.web.browser import gate


async def test_a_local_browsers_connections_go_through_the_users_proxy(open_session, monkeypatch):
    async def proxy(reader, writer):
        heard.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        writer.write(b"HTTP/1.1 403 No\r\n\r\n" if heard[1:] else b"HTTP/1.1 200 OK\r\n\r\nhello")
        writer.close()

    async def on_this_machine(*_):
        return ["127.0.0.1"]

    heard = []
    monkeypatch.setattr(gate, "addresses_for", on_this_machine)
    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        monkeypatch.setattr(gate, "getproxies", lambda: {"https": f"127.0.0.1:{port}"})
        async with aclosing(gate.Gate(await open_session())) as opened:
            as_the_browser = urlsplit(await opened.open())
            reader, writer = await tunnel_through(as_the_browser, "shop.test", port)
            with closing(writer):
                assert await reader.read() == b"hello" and heard == [[b"CONNECT", f"shop.test:{port}".encode()]]
            with pytest.raises(ConnectionError):
                await tunnel_through(as_the_browser, "shop.test", port)
            assert "403 No" in opened.problems[0]
