"""The person's part of a login: a page to open, and the address that the browser is sent back to."""

import asyncio
import sys
import webbrowser
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from hermes import HermesError
from hermes.cli import warn
from hermes.hooks import invoke
from hermes_builtins.lib.system.api import on_input_line
from hermes_builtins.tools.mcp.server import Server

LOGIN_SECONDS = 300
MAX_VISITS = 3


class Browser:
    """done: tokens were stored. insist: log in although the server answers strangers too."""

    def __init__(self, server: Server) -> None:
        self.server, self.redirect_uri, self.done, self.insist = server, "", False, False
        self._answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()
        self._state, self._visits = "", 0
        self._opening: asyncio.Task[bool] | None = None

    async def log_in(self) -> None:
        server, port = self.server, (self.server.entry.oauth or {}).get("redirect_port") or "0"
        if not port.isdecimal() or int(port) > 65535:
            raise HermesError(f"oauth.redirect_port of {server.name} is {port!r}. Give the number of a port.")
        listener = await asyncio.start_server(self._receive, "127.0.0.1", int(port))
        self.redirect_uri = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
        server.browser, server.entry = self, server.entry._replace(connect_timeout=LOGIN_SECONDS)
        if sys.stdin.isatty():
            on_input_line(lambda line: self._take(line.strip()))
        try:
            await server.connect()
            if not self.done:
                self.insist = True
                await server.aclose()
                await server.connect()
        finally:
            listener.close()

    async def visit(self, url: str) -> None:
        self._visits += 1
        if self._visits > MAX_VISITS:
            raise HermesError("it keeps asking for more rights. Check what your account may do there")
        if urlsplit(url).scheme not in ("http", "https"):
            raise HermesError("its login page is not a web address")
        self._state = dict(parse_qsl(url.rpartition("?")[2]))["state"]
        warn(f"Open this page to log in to {self.server.name}:\n{url}")
        if sys.stdin.isatty():
            warn("If the browser runs on another machine, paste here the address that it ends on.")
        environ = self.server.profile.environ  # with no screen, a text browser would take over the terminal
        if sys.platform != "linux" or environ.keys() & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}:
            self._opening = asyncio.create_task(invoke(webbrowser.open, url))

    async def answer(self) -> dict[str, str]:
        if "code" not in (fields := await self._answers.get()):
            raise HermesError(f"the login was refused ({fields.get('error_description') or fields.get('error')})")
        return fields

    def _take(self, address: str) -> bool:
        fields = dict(parse_qsl(address.partition("?")[2]))
        if is_ours := bool(self._state) and fields.get("state") == self._state:
            self._answers.put_nowait(fields)
        return is_ours

    async def _receive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError):
            address = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            status, text = ("200 OK", "You can go back to Hermes.") if self._take(address) else ("404 Not Found", "")
            head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}\r\n"
            writer.write(f"{head}Connection: close\r\n\r\n{text}".encode())
        writer.close()
