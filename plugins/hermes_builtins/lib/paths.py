"""Questions about paths that several plugins ask."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

__all__ = ["as_spelled", "repository_root", "up_to_repository_root", "user_folder_name", "within"]


def within(path: str, folder: str) -> bool:
    """Return whether a POSIX path is the folder or lies below it. Only the text counts: no link is followed."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def as_spelled(folder: Path | str, name: str) -> str:
    """Return a relative POSIX path in the letter case that it has in a folder. An exact match comes first."""
    parts = name.split("/")
    for at, part in enumerate(parts):
        above = os.path.join(folder, *parts[:at])
        if not os.path.lexists(os.path.join(above, part)):
            with suppress(OSError, ValueError):  # whoever opens the path learns why it is not there
                parts[at] = min((each for each in os.listdir(above) if each.lower() == part.lower()), default=part)
    return "/".join(parts)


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
