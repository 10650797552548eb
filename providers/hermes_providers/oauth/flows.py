"""Logging in and out on the terminal: by device code (RFC 8628), or in a browser with PKCE (RFC 7636 and 8252)."""

import queue
import secrets
import select
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from hermes import HermesError, ProviderError
from hermes.cli import warn
from hermes.files import locked
from hermes_providers.oauth.server import AuthServer, Refused
from hermes_providers.oauth.tokens import Tokens, declared

BROWSER_SECONDS = 300
SLOW_DOWN_SECONDS = 5

Show = Callable[[str], None]


def log_in(tokens: Tokens, flow: str | None = None, browser: bool = True) -> str:
    """Returns a sentence. An earlier login stays until the new one is whole."""
    offered = [name for name, url in (("device", tokens.login.device_url), ("pkce", tokens.login.authorize_url)) if url]
    if not offered or (flow and flow not in offered):
        raise HermesError(f"{tokens.provider} has no {flow or 'device or pkce'} login. {tokens.advice * bool(offered)}")
    show = partial(_show, tokens, browser)
    with AuthServer(tokens) as server:
        granted = (_by_device if (flow or offered[0]) == "device" else _by_pkce)(tokens, server, show)
    tokens.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(tokens.path):
        tokens.keep(granted)
    return f"Logged in to {tokens.provider}. The tokens are in {tokens.path}."


def log_out(tokens: Tokens) -> str:
    said = f"Logged out of {tokens.provider}."
    with locked(tokens.path):
        try:
            login = declared(tokens.profile, tokens.provider)
            if login and login.revoke_url and (stored := tokens.stored()):
                with AuthServer(tokens) as server:
                    kind = "refresh_token" if stored.refresh_token else "access_token"
                    server.revoke(getattr(stored, kind), kind)
                said += " The login is revoked."
        except HermesError as error:
            warn(f"{error} The login is forgotten here, but not revoked.")
        tokens.path.unlink(missing_ok=True)
    return said


def _show(tokens: Tokens, browser: bool, page: str) -> None:
    if not page.startswith(("https://", "http://")):
        raise HermesError(f"The login page of {tokens.provider} is not a web address.")
    warn(f"Open this page to log in to {tokens.provider}:\n{page}")
    # With no screen, a text browser would take over the terminal.
    screen = sys.platform != "linux" or tokens.profile.environ.keys() & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}
    if browser and screen:
        threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()


def _by_device(tokens: Tokens, server: AuthServer, show: Show) -> dict[str, Any]:
    code = server.device_code()
    show(code["page"])
    warn(f"The code is {code['user_code']}. Waiting ...")
    interval, deadline, problem = max(code["interval"], 0), time.monotonic() + code["expires_in"], ""
    while time.monotonic() + interval < deadline:
        time.sleep(interval)
        try:
            return server.grant("urn:ietf:params:oauth:grant-type:device_code", device_code=code["device_code"])
        except Refused as error:
            if error.code == "expired_token":
                break
            if error.code not in ("authorization_pending", "slow_down"):
                raise
            interval, problem = interval + SLOW_DOWN_SECONDS * (error.code == "slow_down"), ""
        except ProviderError as error:
            interval, problem = interval * 2, f"{error} "
    raise HermesError(f"{problem}The code ran out before the login was confirmed. {tokens.advice}")


def _by_pkce(tokens: Tokens, server: AuthServer, show: Show) -> dict[str, Any]:
    port, verifier = tokens.login.redirect_port, secrets.token_urlsafe(48)
    try:
        listener = _Listener(port)
    except OSError as error:
        raise HermesError(f"Cannot listen on port {port} for the login: {error.strerror}. Free that port.") from None
    with listener:
        redirect_uri = f"http://127.0.0.1:{listener.server_port}/callback"
        page, listener.state = server.authorization_page(redirect_uri, verifier)
        show(page)
        fields = listener.answer()
    if not fields:
        raise HermesError(f"No login came back within {BROWSER_SECONDS} s. {tokens.advice}")
    if "code" not in fields:
        raise HermesError(f"The login was refused ({fields.get('error_description') or fields.get('error')}).")
    return server.grant("authorization_code", code=fields["code"], code_verifier=verifier, redirect_uri=redirect_uri)


class _Listener(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Callback)
        self.state, self._answers = "", queue.SimpleQueue[dict[str, str]]()

    def take(self, address: str) -> bool:
        fields = dict(parse_qsl(address.partition("?")[2]))
        if is_ours := fields.get("state") == self.state:
            self._answers.put(fields)
        return is_ours

    def answer(self) -> dict[str, str] | None:
        pasting = sys.stdin.isatty() and sys.platform != "win32"
        if pasting:
            warn("If the browser runs on another machine, paste here the address that it ends on.")
        deadline = time.monotonic() + BROWSER_SECONDS
        while self._answers.empty() and time.monotonic() < deadline:
            ready = select.select([self.socket, *[sys.stdin] * pasting], [], [], 0.05)[0]
            if self.socket in ready:
                self.handle_request()
            if sys.stdin in ready and (pasting := bool(line := sys.stdin.readline())) and not self.take(line.strip()):
                warn("That is not the address of this login. Paste all of it.")
        return None if self._answers.empty() else self._answers.get()


class _Callback(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        is_ours = self.server.take(self.path)
        self.send_response(200 if is_ours else 404)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can go back to Hermes." * is_ours)

    def log_message(self, format: str, *args: Any) -> None:
        """The address holds the code."""
