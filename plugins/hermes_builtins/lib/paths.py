"""Questions about paths that several plugins ask."""

import hashlib
import os
from pathlib import Path

__all__ = ["repository_root", "up_to_repository_root", "user_folder_name", "within"]


def within(path: str, folder: str) -> bool:
    """Return whether a POSIX path is the folder or lies below it. Only the text counts: no link is followed."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def up_to_repository_root(folder: Path) -> list[Path]:
    """Return the folder and those above it, up to the top of its git repository. Outside one, only the folder."""
    above = [folder, *folder.parents]
    top = next((at for at, each in enumerate(above) if os.path.exists(f"{each}/.git")), 0)
    return above[: top + 1]


def repository_root(folder: Path) -> Path:
    """Return the top of the git repository that holds the folder, or else the folder."""
    return up_to_repository_root(folder)[-1]


def user_folder_name(user: str) -> str:
    """Return a name for a user's folder, which is valid on every file system whatever the user's id holds."""
    return hashlib.sha256(user.encode(errors="replace")).hexdigest()[:16]
