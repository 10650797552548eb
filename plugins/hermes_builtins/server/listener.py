"""Serving an app with uvicorn, inside an event loop that has other work and its own signal handlers."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from hermes import HermesError, Profile
from hermes_builtins.lib.service_log import announce
from hermes_builtins.lib.signal_free import SignalFreeServer
from hermes_builtins.server.api import Routes, bearer, stored_key
from hermes_builtins.server.app import make_app
from hermes_builtins.server.conversations import conversations_of
from hermes_builtins.server.guard import Admits
from hermes_builtins.server.options import Options, key_of, options_of

BACKLOG = 4096
OPEN_FILES = 10_240  # the most that macOS grants
OTHER_FILES = 1024
SHUTDOWN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep an idle connection


class UvicornServer:
    """The implementation of `api.Server`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def make_app(self, admits: Admits, *more: Routes) -> FastAPI:
        return make_app(self._profile, admits, more)

    async def serve(self, app: FastAPI, host: str, port: int, ready: Callable[[str], None]) -> None:
        await serve(self._profile, app, host, port, ready)

    async def serve_alone(self, app: FastAPI, host: str, port: int, ready: Callable[[str], None]) -> None:
        await serve_alone(app, host, port, ready)


async def serve_api(profile: Profile, host: str | None = None, port: int | None = None) -> None:
    key_of(profile)  # it must be there at the start
    options = options_of(profile)
    app = make_app(profile, bearer(stored_key(profile, "API_SERVER_KEY")))
    port = options.port if port is None else port
    await serve(
        profile, app, host or options.host, port, lambda url: announce(profile, f"The API server listens on {url}")
    )


async def serve(profile: Profile, app: FastAPI, host: str, port: int, ready: Callable[[str], None]) -> None:
    conversations = conversations_of(profile)
    _allow_more_files(conversations.options.max_concurrent_runs)
    with _listen(host, port) as listener:
        await conversations.recover()
        tidying = asyncio.create_task(conversations.runs.delete_expired())
        try:
            await _run(app, host, listener, options_of(profile).max_body_bytes, ready)
        finally:
            tidying.cancel()
            await asyncio.wait([tidying])
            # The profile would close them only after the store and the services that their turns still use.
            await conversations.aclose()


async def serve_alone(app: FastAPI, host: str, port: int, ready: Callable[[str], None]) -> None:
    with _listen(host, port) as listener:
        await _run(app, host, listener, Options().max_body_bytes, ready)


async def _run(app: FastAPI, host: str, listener: socket.socket, limit: int, ready: Callable[[str], None]) -> None:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="error",  # lower levels show URLs, which may hold a token
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        ws="websockets-sansio",
        ws_max_size=limit,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = SignalFreeServer(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        for task in server.server_state.tasks:  # streams have no end to wait for
            task.cancel()
        await asyncio.wait([serving])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise HermesError(f"Cannot listen on {host}, port {port}: {cause}. Choose another host or port.") from None
    # asyncio turns Nagle's delay off only on sockets that name their protocol.
    return socket.socket(family, kind, protocol, listener.detach())


def _allow_more_files(conversations: int) -> None:
    """Raise the limit on open files. A conversation takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if sys.platform == "darwin" else max(OPEN_FILES, 2 * conversations + OTHER_FILES)
        if hard != resource.RLIM_INFINITY:
            wanted = min(wanted, hard)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):  # a container may forbid it
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
