"""Keeping other sites out: the checks of Host and Origin, and the headers that bind the page."""

import base64
import hashlib
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermes_builtins.lib.hosts import LOOPBACK_NAMES

# It lets a plugin's page import from "hermes". A browser takes such a map only inline, so the policy names its hash.
IMPORT_MAP = '{"imports": {"hermes": "./ui.js"}}'
IMPORT_MAP_HASH = base64.b64encode(hashlib.sha256(IMPORT_MAP.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'self' 'sha256-{IMPORT_MAP_HASH}'; "
    "style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class OriginChecks:
    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = {*LOOPBACK_NAMES, *map(_name_in, allowed_hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if "immutable" not in headers.get("Cache-Control", ""):
                    headers["Cache-Control"] = "no-store"
            await send(message)

        problem = "" if scope["type"] == "lifespan" else self._problem(Headers(scope=scope))
        if not problem:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "http":
            refusal = {"error": {"message": problem, "type": "permission_error", "code": "foreign_site"}}
            await JSONResponse(refusal, 403)(scope, receive, send_with_headers)
        else:
            await send({"type": "websocket.close"})

    def _problem(self, headers: Headers) -> str:
        host = headers.get("host", "").lower()
        if _name_in(host) not in self._hosts:  # any port, as a tunnel may change it
            return "The dashboard does not answer to this name. If it is yours, add it to dashboard.allowed_hosts."
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return "Another site may not use the dashboard. A proxy in front of it must pass on the Host header."
        return ""


def _name_in(address: str) -> str:
    try:
        return urlsplit(address.strip() if "://" in address else f"//{address.strip()}").hostname or ""
    except ValueError:
        return ""
