"""Choosing the OS sandbox, and putting a command in it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from hermes_builtins.sandbox import bubblewrap, places, seatbelt
from hermes_builtins.sandbox.boundary import Boundary, Level
from hermes_builtins.system.api import user_ids

TRIAL_SECONDS = 10


class Engine(NamedTuple):
    """`problem` says why it cannot be used here."""

    name: str
    program: str = ""
    problem: str = ""

    def confine(self, boundary: Boundary) -> tuple[list[str], Callable[[], None] | None]:
        """The words to put before a command, and a function for the thread that starts it."""
        if self.name == "seatbelt":
            return [self.program, *seatbelt.arguments(boundary)], None
        if self.name == "bubblewrap":
            temp = _spare_temp(boundary, bubblewrap.frozen_folders(boundary))
            return [self.program, *bubblewrap.arguments(boundary), *temp], None
        from hermes_builtins.sandbox import landlock

        return _spare_temp(boundary, landlock.frozen_folders(boundary)), partial(landlock.restrict_thread, boundary)


def choose(wanted: str, boundary: Boundary, search_path: str) -> Engine:
    if not (ids := user_ids()):
        return Engine(wanted, problem="Hermes has none for Windows, but has in WSL2")
    names = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
    if ids[0] == 0 and os.path.exists(boundary.workspace) and os.stat(boundary.workspace).st_uid != 0:
        names.reverse()  # in bubblewrap, root has no power over other users' files
    problems = []
    for name in names if wanted == "auto" else [wanted]:
        if not (engine := _try(name, boundary, search_path)).problem:
            _make_caches(boundary, search_path)
            return engine
        problems.append(engine.problem)
    return Engine(wanted, problem="; ".join(problems))


def _try(name: str, boundary: Boundary, search_path: str) -> Engine:
    if name == "landlock":
        from hermes_builtins.sandbox import landlock

        works = sys.platform == "linux" and landlock.abi() >= landlock.OLDEST_ABI
        return Engine(name, problem="" if works else "Landlock needs Linux 6.2 or later, with it turned on")
    if name == "seatbelt":
        program, trial = shutil.which(seatbelt.PROGRAM), ["-p", "(version 1) (allow default)"]
    else:
        # A command could put a program of that name in a folder that it may write to.
        folders = [folder for folder in search_path.split(":") if boundary.level(boundary.real(folder)) < Level.WRITE]
        program, trial = shutil.which("bwrap", path=":".join(folders)), [*bubblewrap.BASE]
    if not program:
        return Engine(name, problem=f"{name} is not installed")
    try:
        ran = subprocess.run(
            [program, *trial, "/bin/sh", "-c", ":"], env={}, capture_output=True, timeout=TRIAL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Engine(name, problem=f"{name} does not work here ({error})")
    said = ran.stderr.decode(errors="replace").strip()
    return Engine(name, program, f"{name} does not work here ({said})" if ran.returncode else "")


def _make_caches(boundary: Boundary, search_path: str) -> None:
    for program, paths in places.CACHES.items():
        missing = [path for path in map(boundary.real, paths) if not os.path.exists(path)]
        if missing and (program == "pip" or shutil.which(program, path=search_path)):  # every venv brings a pip
            for path in missing:
                with suppress(OSError):  # a read-only home has no caches outside the sandbox either
                    os.makedirs(path)


def _spare_temp(boundary: Boundary, frozen: set[str]) -> list[str]:
    """Where no file can be made in the temp folder itself, programs are pointed to a folder in it."""
    if boundary.temp not in frozen or not (ids := user_ids()):
        return []
    spare = f"{boundary.temp}/hermes-{ids[0]}"
    os.makedirs(spare, mode=0o700, exist_ok=True)
    if os.lstat(spare).st_uid != ids[0]:
        raise PermissionError(f"{spare} belongs to another user. Remove it, or set TMPDIR to another folder.")
    return ["/usr/bin/env", f"TMPDIR={spare}"]
