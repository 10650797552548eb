"""The folder of saved outputs, kept small."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from hermes import Profile
from hermes_builtins.lib.paths import user_folder_name

FILE_BYTES = 256 * 2**20
FOLDER_BYTES = 2**30
KEEP_SECONDS = 7 * 24 * 3600


def saved_folder(profile: Profile, user: str = "") -> Path:
    """Return the folder that holds the whole text of results that were too long. Each user has their own."""
    owners = profile.home / "cache" / "tool-output"
    return owners / user_folder_name(user) if user else owners


def create(profile: Profile, user: str) -> tuple[Path, BinaryIO]:
    """Create a file that only the user can read, after making room for it."""
    folder = saved_folder(profile, user)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _prune(saved_folder(profile))
    path = folder / f"{os.urandom(6).hex()}.txt"
    return path, open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _prune(folder: Path) -> None:
    files = []
    for path in folder.rglob("*.txt"):
        with suppress(FileNotFoundError):  # another process prunes too
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    used = FILE_BYTES
    for changed, size, path in sorted(files, reverse=True):
        used += size
        if used > FOLDER_BYTES or changed < time.time() - KEEP_SECONDS:
            path.unlink(missing_ok=True)
