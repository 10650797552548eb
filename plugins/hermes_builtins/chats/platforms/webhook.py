"""Signed webhooks: each POST to /webhooks/ROUTE becomes a prompt, and is stored before it is answered."""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import re
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web
from attrs import field, fields_dict, frozen

from hermes import HermesError, Profile
from hermes.convert import did_you_mean
from hermes.profile import Verbatim
from hermes_builtins.chats.api import Adapter, Event, Inbox, Outgoing, setting

ROUTES = ("platforms", "webhook", "extra", "routes")
TOLERANCE_SECONDS = 300
WHOLE_LENGTH = 4000
VALUE_LENGTH = 2000
DELIVERY_IDS = ("X-GitHub-Delivery", "X-Gitlab-Event-UUID", "X-Request-ID")


def _with_plain_platform(target: str) -> str:
    platform, colon, chat = target.partition(":")
    return (platform.strip().lower() or "log") + colon + chat


@frozen
class Route:
    secret: str = ""
    events: tuple[str, ...] = ()
    prompt: str = ""
    skills: tuple[str, ...] = ()
    toolsets: list[str] | None = None
    deliver: str = field(default="log", converter=_with_plain_platform)
    deliver_extra: dict[str, Any] = field(factory=dict)
    deliver_only: bool = False

    def takes(self, kinds: set[str]) -> bool:
        wanted = {kind.strip().lower() for written in self.events for kind in written.split(",")}
        return not wanted or any(kind.lower() in wanted for kind in kinds)


class Webhook(Adapter):
    max_length = 100_000

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._secret: str = setting(profile, "webhook", "secret", "")
        self._routes = profile.config.section(ROUTES, dict[str, Route])
        self._arrivals: dict[str, deque[float]] = {name: deque() for name in self._routes}
        for name, route in self._routes.items():
            secret = route.secret or self._secret
            profile.secrets.protect(secret)
            where = profile.config.where((*ROUTES, name))
            written = profile.config.get((*ROUTES, name))
            if not secret or secret == "INSECURE_NO_AUTH" or secret.startswith("${"):
                raise HermesError(f"{where}: the route {name} has no secret. Give it one, or set WEBHOOK_SECRET.")
            if written.get("filters") or written.get("script") or route.deliver == "github_comment":
                raise HermesError(f"{where}: filters, script and github_comment are not supported. Remove them.")
            known = fields_dict(Route)
            for key in written.keys() - known:
                if hint := did_you_mean(str(key), known):  # other keys may be the original's, such as `description`
                    profile.notify(f"{where}: the route {name} has a key {key}, which is ignored.{hint}")

    def interval(self, chat: str) -> float:
        return 0

    async def listen(self, inbox: Inbox) -> None:
        async def post(request: web.Request) -> web.Response:
            status, answer = await self._receive_request(request, inbox)
            return web.json_response(answer, status=status)

        async def health(_: web.Request) -> web.Response:
            return web.json_response({"status": "ok", "platform": "webhook"})

        app = web.Application(client_max_size=self._setting("max_body_bytes", 1_048_576))
        app.add_routes([web.post("/webhooks/{route}", post), web.get("/health", health)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
        await runner.setup()
        host = self._setting("host", "127.0.0.1")
        port = self._setting("port", 8644)
        try:
            await web.TCPSite(runner, host, port).start()
            await asyncio.Future()
        except (OSError, OverflowError) as error:
            raise HermesError(f"Cannot listen on {host}:{port} ({error}). Set WEBHOOK_PORT or WEBHOOK_HOST.") from None
        finally:
            await runner.cleanup()

    async def send(self, message: Outgoing) -> str:
        sent = message.file.name if message.file else message.text
        self._profile.notify(Verbatim(f"Webhook {message.chat}: {sent}"))
        return message.key

    def _setting(self, key: str, default: Any) -> Any:
        return setting(self._profile, "webhook", key, default)

    async def _receive_request(self, request: web.Request, inbox: Inbox) -> tuple[int, dict[str, str]]:
        name = request.match_info["route"]
        headers = request.headers
        route = self._routes.get(name)
        if not route:
            return 404, {"error": "There is no such route."}
        body = await request.read()
        id = _verify(headers, body, route.secret or self._secret)
        if id is None:
            return 401, {"error": "The signature is missing, wrong or too old."}
        if self._is_too_fast(name):
            return 429, {"error": "Too many requests in a minute; see platforms.webhook.extra.rate_limit."}
        try:
            is_form = request.content_type == "application/x-www-form-urlencoded" and body.lstrip()[:1] not in b"{["
            form = dict(parse_qsl(body.decode())) if is_form else {}
            payload = form if form and "payload" not in form else json.loads(form.get("payload", body))
            text = _fill(route.prompt or "A webhook brought this:\n{__raw__}", payload)
        except (ValueError, RecursionError):
            return 400, {"error": "The body is neither JSON nor a form."}
        kind = headers.get("X-GitHub-Event") or headers.get("X-Gitlab-Event") or ""
        kinds = {kind, *(str(_look_up(payload, key)) for key in ("event_type", "object_kind", "type"))}
        if not route.takes(kinds):
            return 200, {"status": "ignored", "event": kind}
        id = id or next((headers[key] for key in DELIVERY_IDS if headers.get(key)), os.urandom(8).hex())
        try:
            is_new = await inbox.receive(self._event(id, name, text, payload))
        except HermesError as error:
            self._profile.notify(f"Webhook {name} was not taken: {error}")
            return 503, {"error": "It could not be stored; see the gateway's output."}
        if is_new:
            return 202, {"status": "accepted", "delivery_id": id}
        return 200, {"status": "duplicate", "delivery_id": id}

    def _event(self, id: str, name: str, text: str, payload: Any) -> Event:
        route = self._routes[name]
        extra = {key: _fill(str(value), payload) for key, value in route.deliver_extra.items()}
        parts = route.deliver, extra.get("chat_id"), extra.get("message_thread_id") or extra.get("thread_id")
        target = "" if route.deliver == "log" else ":".join(filter(None, parts))
        if route.skills and not route.deliver_only:
            text = f"First load these skills with skill_view: {', '.join(route.skills)}.\n\n{text}"
        toolsets = route.toolsets
        if toolsets is None:  # a payload is a stranger's text, so it gets few tools
            toolsets = self._profile.config.get("platform_toolsets.webhook", ["hermes-webhook"])
        skill_tools = ["skill_view"] if route.skills else []
        return Event(id, name, text, target, [*toolsets, *skill_tools], route.deliver_only)

    def _is_too_fast(self, name: str) -> bool:
        arrivals = self._arrivals[name]
        now = time.monotonic()
        while arrivals and now - arrivals[0] > 60:
            arrivals.popleft()
        if len(arrivals) >= self._setting("rate_limit", 30):
            return True
        arrivals.append(now)
        return False


def _verify(headers: Mapping[str, str], body: bytes, secret: str) -> str | None:
    """Return None for a wrong signature. Otherwise return the delivery's id if the signature covers one, or ""."""

    def digest(signed: str = "", key: bytes = secret.encode()) -> bytes:
        return hmac.digest(key, signed.encode(errors="replace") + body, hashlib.sha256)

    def same(given: str, expected: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), expected.encode())

    def is_fresh(stamp: str) -> bool:
        return bool(re.fullmatch("[0-9]{1,12}", stamp)) and abs(time.time() - int(stamp)) <= TOLERANCE_SECONDS

    for family in ("webhook", "svix"):  # Standard Webhooks
        id = headers.get(f"{family}-id")
        given = headers.get(f"{family}-signature")
        if id and given:
            stamp = headers.get(f"{family}-timestamp", "")
            key = secret.encode()
            with suppress(ValueError):
                key = base64.b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else key
            expected = "v1," + base64.b64encode(digest(f"{id}.{stamp}.", key)).decode()
            return id if is_fresh(stamp) and any(same(each, expected) for each in given.split()) else None
    if given := headers.get("X-Webhook-Signature-V2", "").lower():
        stamp = headers.get("X-Webhook-Timestamp", "")
        is_signed = is_fresh(stamp) and same(given, digest(f"{stamp}.").hex())
        return headers.get("X-Request-ID", given) if is_signed else None
    if given := (headers.get("X-Hub-Signature-256") or headers.get("X-Webhook-Signature", "")).lower():
        return "" if same(given.removeprefix("sha256="), digest().hex()) else None
    return "" if same(headers.get("X-Gitlab-Token", ""), secret) else None


def _look_up(payload: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(payload, list):
            payload = {str(number): item for number, item in enumerate(payload)}
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload


def _fill(template: str, payload: Any) -> str:
    """Fill a template from the payload.

    `{a.b}` is a field of the payload, and `{__raw__}` all of it. A missing field stays as written.
    """

    def value(mark: re.Match[str]) -> str:
        is_whole = mark[1] == "__raw__"
        found = payload if is_whole else _look_up(payload, mark[1])
        if found is None or isinstance(found, str):
            return mark[0] if found is None else found
        text = json.dumps(found, ensure_ascii=False)
        most = WHOLE_LENGTH if is_whole else VALUE_LENGTH
        return text if len(text) <= most else f"{text[:most]} [cut off]"

    return re.sub(r"\{([\w.-]+)\}", value, template)
