"""A turn of `read_file` steps, checked to have really read."""

import os
import time
from functools import partial

import click

from hermes.testing import call

SHORT, LONG = 2, 52


def read_files(contender, count, *arguments, asked=lambda: None):
    """Each step reads a new file of 20 lines, so that no guard against loops and no cache of reads applies."""

    def step(path, _body):
        asked()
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


def per_step(contender):
    """CPU milliseconds: a long turn less a short one, so that start and exit cancel out. Elapsed milliseconds: from one
    request to the next, past the short turn's steps. A slow start varies by more than fifty quick steps take."""
    times = []
    few = read_files(contender, SHORT, "-z", "Read the notes.")
    many = read_files(contender, LONG, "-z", "Read the notes.", asked=lambda: times.append(time.perf_counter()))
    return 1000 * (many.cpu - few.cpu) / (LONG - SHORT), 1000 * (times[-1] - times[SHORT]) / (LONG - SHORT - 1)
