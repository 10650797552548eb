"""A worker's `/health` and `/metrics`."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from temporalio.service import RPCError

from hermes import HermesError, Profile
from hermes_builtins.cluster.client import Temporal
from hermes_builtins.lib.signal_free import SignalFreeServer

CHECK_SECONDS = 3


@asynccontextmanager
async def serving(
    address: str, profile: Profile, temporal: Temporal, metrics: CollectorRegistry, draining: Callable[[], bool]
) -> AsyncIterator[None]:
    async def health(_: Request) -> Response:
        status = "the store does not answer"
        with suppress(HermesError, RPCError, TimeoutError):
            async with asyncio.timeout(CHECK_SECONDS):
                await (await profile.store()).get_state("cluster", "")
                status = "Temporal does not answer"
                if await (await temporal.client()).service_client.check_health():
                    status = "draining" if draining() else "ok"
        return JSONResponse({"status": status}, 200 if status in ("ok", "draining") else 503)

    async def figures(_: Request) -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    host, _, port = address.rpartition(":")
    try:
        listener = socket.create_server((host or "127.0.0.1", int(port)))
    except (OSError, ValueError, OverflowError) as error:
        raise HermesError(f"--monitor cannot listen on {address}: {error}. Give a free PORT or HOST:PORT.") from None
    app = Starlette(routes=[Route("/health", health), Route("/metrics", figures)])
    server = SignalFreeServer(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
