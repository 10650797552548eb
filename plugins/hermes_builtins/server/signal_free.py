"""uvicorn's server, for a process that has its own use for signals."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn


class SignalFreeServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
