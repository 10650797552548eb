"""Telling a live holder from a dead one. Each keeps a file locked, and the system unlocks it on death."""

import os
from pathlib import Path
from typing import IO

from hermes.files import locked, take_lock


class Holders:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own: IO[bytes] | None = None

    def own_name(self) -> str:
        if self._own is None:
            with locked(self._folder):  # else another's sweep could take the new file before we lock it
                self._folder.mkdir(exist_ok=True)
                for path in self._folder.iterdir():
                    if not self.is_alive(path.name):
                        path.unlink(missing_ok=True)
                self._own = (self._folder / f"{os.getpid()}-{os.urandom(4).hex()}").open("xb")
                take_lock(self._own, wait=True)
        return Path(self._own.name).name

    def is_alive(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                return not take_lock(file, wait=False)
        except FileNotFoundError:
            return False

    def close(self) -> None:
        if self._own:
            self._own.close()
            Path(self._own.name).unlink(missing_ok=True)


class OnlyHolder:
    """For a store in memory, which no other process can reach."""

    def own_name(self) -> str:
        return str(os.getpid())

    def is_alive(self, name: str) -> bool:
        return True

    def close(self) -> None:
        pass
