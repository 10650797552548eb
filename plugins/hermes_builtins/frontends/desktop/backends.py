"""The dashboard that the window shows: one of its own, or one that runs elsewhere."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import httpx2

from hermes import HermesError, Profile
from hermes_builtins.frontends.dashboard.api import TOKEN_VARIABLE, Dashboard
from hermes_builtins.lib.hosts import LOOPBACK_NAMES

SECONDS = 20


class Backend(NamedTuple):
    url: str
    token: str

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.url).hostname in LOOPBACK_NAMES

    def client(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=SECONDS, trust_env=not self.is_loopback)


@asynccontextmanager
async def local(profile: Profile) -> AsyncIterator[Backend]:
    token = secrets.token_urlsafe(32)
    url = asyncio.get_running_loop().create_future()
    serving = asyncio.create_task(profile.get(Dashboard).serve(token, url.set_result))
    try:
        await asyncio.wait([url, serving], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()
        yield Backend(url.result(), token)
    finally:
        serving.cancel()
        await asyncio.wait([serving])


def remote(profile: Profile, address: str) -> Backend:
    """Check a remote dashboard's address and token, and return it as a backend.

    A window could only show that something failed, and not what to do about it.
    """
    try:
        parts = urlsplit(address.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise HermesError("--url needs a whole address, such as http://127.0.0.1:9119.")
    token = (parse_qs(parts.fragment).get("token", [""])[0] or profile.secrets.get(TOKEN_VARIABLE) or "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise HermesError(f"That dashboard's token is needed. Save it with `hermes config set {TOKEN_VARIABLE}`.")
    backend = Backend(f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}", token)
    if parts.scheme == "http" and not backend.is_loopback:
        profile.notify("Over plain HTTP the token can be read on the way. Use HTTPS, a VPN or an SSH tunnel.")
    asyncio.run(_check(backend))
    return backend


async def _check(backend: Backend) -> None:
    try:
        async with backend.client() as client:
            status = (await client.get("dashboard/about")).status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise HermesError(f"{backend.url} does not answer ({cause}). Is `hermes dashboard` running there?") from None
    problems = {
        401: f"refuses the token. Save its own with `hermes config set {TOKEN_VARIABLE}`.",
        403: "does not answer to that name. Add it to dashboard.allowed_hosts there.",
    }
    if status != 200:
        raise HermesError(f"{backend.url} {problems.get(status, f'answers {status}. Is it a `hermes dashboard`?')}")
