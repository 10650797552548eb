"""A turn of `read_file` steps, checked to have really read."""

import os

import click

from hermes.testing import call

SHORT, LONG = 2, 52


def read_files(contender, count, *arguments):
    """Each step reads a new file of 20 lines, so that no guard against loops and no cache of reads applies."""
    marks = [os.urandom(6).hex() for _ in range(count)]
    paths = [contender.workspace / f"notes-{at}.txt" for at in range(count)]
    for path, mark in zip(paths, marks, strict=True):
        path.write_text("a line of ordinary text\n" * 19 + f"the mark is {mark}\n")
    steps = [call(contender.reading_tool, path=str(path)) for path in paths]
    run = contender.run(*arguments, script=[*steps, "All read."])
    for path, mark, request in zip(paths, marks, run.requests[1:], strict=True):
        result = request["messages"][-1]
        if result["role"] != "tool" or mark not in str(result["content"]):
            raise click.ClickException(f"{contender.name} did not send back the text of {path.name}, but {result}")
        path.unlink()
    return run


def per_step(contender, short=SHORT, long=LONG):
    """CPU and elapsed milliseconds: a long turn less a short one, so that start and exit cancel out."""
    few, many = (read_files(contender, count, "-z", "Read the notes.") for count in (short, long))
    return [1000 * seconds / (long - short) for seconds in (many.cpu - few.cpu, many.elapsed - few.elapsed)]
