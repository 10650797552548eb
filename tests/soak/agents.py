"""Agents run at once inside a FastAPI app, each with a tool call. Full size: `python -m tests.soak.agents 1000`.

The model answers nobody until all have asked, so they must all be under way together. It is a process of its own, so
that the pauses of the app's event loop are the app's alone.
"""

import asyncio
import gc
import json
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx2
from fastapi import FastAPI

from hermes.testing import ScriptedEndpoint, TemporaryHome, call
from hermes_sdk import Agent, Context, Runtime


async def whose(context: Context[str]) -> str:
    """Whose request this is."""
    return context.value


def be_the_model(count, pipe):
    together = threading.Barrier(count, timeout=300)
    arrived = []

    def step(body):
        if body["messages"][-1]["role"] == "tool":
            return body["messages"][-1]["content"]
        arrived.append(together.wait())
        return call("whose")

    with ScriptedEndpoint(default=step) as endpoint:
        pipe.send(endpoint.config)
        pipe.recv()
    pipe.send(max(arrived) + 1)


class Pauses:
    """The longest time that a task waited for the loop: in all, and less Python's garbage collections."""

    def __init__(self):
        self._pauses, self._collections = [], []  # the start and the end of each

    async def watch(self):
        gc.callbacks.append(self._time_collection)
        try:
            while True:
                before = time.perf_counter()
                await asyncio.sleep(0.001)
                self._pauses.append((before, time.perf_counter()))
        finally:
            gc.callbacks.remove(self._time_collection)

    def _time_collection(self, phase, _):
        """A collection may run on another thread, which then reports its end late. So its CPU time is what counts."""
        if phase == "start":
            self._began = time.perf_counter(), time.thread_time()
        else:
            start, cpu = self._began
            self._collections.append((start, start + time.thread_time() - cpu))

    def longest(self):
        return max(end - start for start, end in self._pauses)

    def longest_less_collections(self):
        longest = 0
        for start, end in self._pauses:
            if end - start > longest:
                overlaps = (min(end, last) - max(start, first) for first, last in self._collections)
                longest = max(longest, end - start - sum(overlap for overlap in overlaps if overlap > 0))
        return longest


async def serve(home, count):
    app = FastAPI()
    agent = Agent("Answer.", tools=[whose])
    users = [f"u{number}" for number in range(count)]
    pauses = Pauses()

    @app.get("/")
    async def ask_for_all() -> list[str]:
        results = await asyncio.gather(*(agent.run("Who am I?", context=user, runtime=runtime) for user in users))
        return [result.output for result in results]

    async with Runtime(home.path) as runtime, httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        began = time.perf_counter()
        watcher = asyncio.create_task(pauses.watch())
        await asyncio.sleep(0)
        answers = await client.get("http://app/")
        watcher.cancel()
    assert answers.json() == users
    return {
        "seconds": round(time.perf_counter() - began, 1),
        "longest pause": round(pauses.longest(), 3),
        "longest pause, less collections": round(pauses.longest_less_collections(), 3),
    }


def run(folder, count):
    home = TemporaryHome(Path(folder))
    pipe, models_end = multiprocessing.Pipe()
    model = multiprocessing.get_context("spawn").Process(target=be_the_model, args=(count, models_end), daemon=True)
    model.start()
    models_end.close()
    try:
        home.configure(model=pipe.recv())
        figures = asyncio.run(serve(home, count))
        pipe.send("stop")
        return figures | {"most at once": pipe.recv()}
    finally:
        model.kill()
        model.join()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        found = run(scratch, int(sys.argv[1]))
    print(json.dumps(found | {"MB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)}))
