"""Keeping a copy of an index, such as a catalog of plugins, for when it cannot be fetched."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from hermes import HermesError, Profile
from hermes.files import read_text, write_atomic
from hermes_builtins.lib.sources.downloads import download
from hermes_builtins.lib.sources.git import without_login
from hermes_builtins.lib.wording import json_cause

VERSION = 1
MAX_INDEX_BYTES = 200_000_000


class Index(NamedTuple):
    """An index's JSON `content`. `stamp` is its ETag or commit. `note` tells the user that it is an old copy."""

    content: Any
    stamp: str = ""
    note: str = ""


def index_address(profile: Profile, setting: str, variable: str, default: str) -> str:
    """Return where an index is: by a key of the config, else by a variable, else `default`. Return "" if it is off."""
    address = profile.config.section(setting, str).strip() or profile.environ.get(variable, "").strip() or default
    return "" if address.lower() in ("off", "false", "no", "none") else address


def cached_index(
    cache: Path, source: str, fetch: Callable[[str], Index | None], offline: bool = False, max_age: float = 0
) -> Index:
    """Return an index as it is now, or else the copy that the file `cache` holds. This blocks.

    Args:
        source: Where it comes from. A copy from elsewhere does not count.
        fetch: Is given the copy's stamp, and returns None if that is current. If it raises `HermesError`, also
            for a malformed index, the copy stays.
        offline: Do not fetch.
        max_age: The seconds for which a copy counts as current.

    Raises:
        HermesError: It cannot be fetched, and there is no copy.
    """
    source = without_login(source)
    copy = _read_copy(cache, source)
    checked = cache.stat().st_mtime if copy else 0
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(checked))
    if copy and not offline and 0 <= time.time() - checked < max_age:
        return copy
    if offline and not copy:
        raise HermesError(f"The cache has no copy of {source}. Try again with the network.")
    if offline and copy:
        return copy._replace(note=f"Offline, so this uses the cache of {when}.")
    try:
        fetched = fetch(copy.stamp if copy else "")
    except HermesError as error:
        if not copy:
            raise
        return copy._replace(note=f"It is offline or unreadable, so this uses the cache of {when}. {error}")
    if fetched:
        record = {"version": VERSION, "source": source, "stamp": fetched.stamp, "content": fetched.content}
        write_atomic(cache, json.dumps(record))
        return fetched
    assert copy
    cache.touch()
    return copy


def download_index(url: str, etag: str, limit: int = MAX_INDEX_BYTES) -> Index | None:
    """Download a JSON document of up to `limit` bytes, or return None if `etag` is still its own. This blocks.

    Raises:
        HermesError: It cannot be fetched, or is no JSON.
    """
    with TemporaryDirectory(prefix="hermes-index-") as scratch:
        file = Path(scratch, "index.json")
        stamp = download(url, file, limit, etag)
        return None if stamp is None else Index(read_json(file, without_login(url), limit), stamp)


def read_json(path: Path, shown: str, limit: int) -> Any:
    """Parse a JSON file of up to `limit` bytes. Raises `HermesError`, which calls the file `shown`."""
    try:
        return json.loads(read_text(path, limit))
    except HermesError as error:
        raise HermesError(str(error).replace(str(path), shown)) from None
    except json.JSONDecodeError as error:
        raise HermesError(f"{shown} is not valid JSON, at line {error.lineno}: {json_cause(error)}.") from None
    except ValueError as error:
        raise HermesError(f"{shown} is not valid JSON: {error}.") from None
    except RecursionError:
        raise HermesError(f"{shown} is nested too deeply.") from None


def _read_copy(cache: Path, source: str) -> Index | None:
    with suppress(HermesError, TypeError, KeyError):  # a copy that is missing or damaged is fetched again
        record = read_json(cache, cache.name, MAX_INDEX_BYTES)
        if record["version"] == VERSION and record["source"] == source:
            return Index(record["content"], record["stamp"])
    return None
