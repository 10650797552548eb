"""Finding a program that Hermes may run outside the sandbox."""

import os
from collections.abc import Callable, Mapping
from pathlib import PurePath

from hermes_builtins.lib.system.api import find_program, real_path

__all__ = ["TEMP_FOLDERS", "find_trusted_program"]

TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
"""The folders in which every user may write."""
TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")


def find_trusted_program(
    name: str, environ: Mapping[str, str], workspace: str, is_writable: Callable[[str], bool]
) -> str | None:
    """Search PATH for a program that no command could have written, and return its path.

    Relative folders, the workspace and the temp folders are passed over, and so is a link that leads into them.

    Args:
        environ: Its PATH is searched.
        is_writable: Says whether commands can write at any other real path.
    """
    unsafe = [real_path(folder) for folder in (workspace, *TEMP_FOLDERS, *map(environ.get, TEMP_VARIABLES)) if folder]

    def is_safe(path: str) -> bool:
        real = real_path(path)
        return not any(PurePath(real).is_relative_to(folder) for folder in unsafe) and not is_writable(real)

    for folder in environ.get("PATH", os.defpath).split(os.pathsep):
        program = find_program(name, {**environ, "PATH": folder})
        # A command could also replace a link that leads to the folder.
        if program and is_safe(program) and all(map(is_safe, _links_to(folder))) and is_safe(folder):
            return program
    return None


def _links_to(folder: str) -> list[str]:
    """Return the folders that hold a link on the way to this one."""
    path = PurePath(folder)
    return [str(step.parent) for step in (path, *path.parents) if os.path.islink(step)]
