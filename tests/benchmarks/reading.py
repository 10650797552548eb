"""A turn of `read_file` steps, checked to have really read."""

import os
import time
from functools import partial
from itertools import pairwise

import click

from hermes.testing import call


def read_files(contender, count, *arguments, asked=lambda body: None):
    """Each step reads a new file of 20 lines, so that no guard against loops and no cache of reads applies."""

    def step(path, body):
        asked(body)
        return call(contender.reading_tool, path=str(path))

    marks = [os.urandom(6).hex() for _ in range(count)]
    paths = [contender.workspace / f"notes-{at}.txt" for at in range(count)]
    for path, mark in zip(paths, marks, strict=True):
        path.write_text("a line of ordinary text\n" * 19 + f"the mark is {mark}\n")
    steps = [partial(step, path) for path in paths]
    run = contender.run(*arguments, script=[*steps, "All read."])
    for path, mark, request in zip(paths, marks, run.requests[1:], strict=True):
        result = request["messages"][-1]
        if result["role"] != "tool" or mark not in str(result["content"]):
            raise click.ClickException(f"{contender.name} did not send back the text of {path.name}, but {result}")
        path.unlink()
    return run


def own_times(contender, count):
    """Return the milliseconds from each request to the next, less the time that the endpoint worked."""
    times = []

    def asked(body):
        del body["messages"][:-1]  # the endpoint keeps each request, and a long turn's would fill the memory
        times.append(time.perf_counter() - time.process_time())

    read_files(contender, count, "-z", "Read the notes.", asked=asked)
    return [(after - before) * 1000 for before, after in pairwise(times)]
