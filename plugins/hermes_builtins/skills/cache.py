"""Keeping what was read from a folder of skills, so that a start only has to `stat` its files."""

import json
import os
import time
import zlib
from collections.abc import Callable
from typing import Any, Self

from hermes import Profile
from hermes.files import is_settled, write_atomic
from hermes.hooks import log

VERSION = 3  # of the layout, and of what is made of a file or folder


class Cache:
    def __init__(self, profile: Profile, root: str) -> None:
        self._path = profile.home / f"cache/skills/{zlib.crc32(os.fsencode(root)):08x}.json"
        self._root = root
        self._used: dict[str, list[Any]] = {}
        self._changed = False
        try:
            self._kept: dict[str, list[Any]] = json.loads(self._path.read_bytes())[str(VERSION)]
        except (OSError, ValueError, KeyError, TypeError) as error:
            log.debug("Reading the skills in %s anew: %s", root, error)
            self._kept = {}

    def get(self, path: str, info: os.stat_result, read: Callable[[str], list[Any]]) -> list[Any]:
        """Return `read(path)`, from the cache if the path has not changed."""
        key = path.removeprefix(self._root)
        stamp = hash((info.st_ctime_ns, info.st_mtime_ns, info.st_size, info.st_ino))
        row = self._kept.get(key)
        if not row or row[0] != stamp:
            row = [stamp if is_settled(info.st_ctime_ns, time.time_ns()) else None, *read(path)]
            self._changed = True
        self._used[key] = row
        return row[1:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._changed:
            try:
                write_atomic(self._path, json.dumps({VERSION: self._used}, separators=(",", ":")))
            except OSError as error:  # a read-only home only starts more slowly
                log.debug("Cannot keep %s: %s", self._path, error)
