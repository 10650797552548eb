"""Keeping what was read of a bundle, so that a start only has to `stat` its files."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from attrs import asdict

from hermes import Profile
from hermes.convert import from_stored
from hermes.files import is_settled, write_atomic
from hermes.hooks import log
from hermes_compat.bundles.model import Bundle

VERSION = 8  # of the layout, and of what is made of a file
ABSENT = 0
UNSETTLED = -1


def stamp(path: Path | str) -> int:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    if not is_settled(status.st_ctime_ns, time.time_ns()):
        return UNSETTLED
    return hash((status.st_ctime_ns, status.st_size, status.st_ino))


def cached_bundle(profile: Profile, root: Path, is_project: bool) -> Bundle:
    """Return the bundle in a folder. Raises `HermesError` if it has none, or its manifest is malformed."""
    path = profile.home / f"cache/bundles/{zlib.crc32(os.fsencode(f'{is_project} {root}')):08x}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):  # it is only a cache
        kept = json.loads(path.read_bytes())
        is_ours = (kept["version"], kept["root"]) == (VERSION, str(root))
        if is_ours and all(UNSETTLED != old == stamp(f"{root}/{name}") for name, old in kept["stamps"].items()):
            bundle: Bundle = from_stored(kept["bundle"], Bundle)
            return bundle
    from hermes_compat.bundles.reading import Folder, read_plugin, read_project

    folder = Folder(root)
    bundle = read_project(folder) if is_project else read_plugin(folder)
    kept = {"version": VERSION, "root": str(root), "stamps": folder.stamps, "bundle": asdict(bundle)}
    try:
        write_atomic(path, json.dumps(kept), mode=0o600)
    except OSError as error:  # a read-only home only starts more slowly
        log.debug("Cannot keep %s: %s", path, error)
    return bundle
