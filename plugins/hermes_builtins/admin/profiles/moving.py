"""Paths into a profile's own folder, which must follow it when it is renamed, cloned or exported."""

import re
from collections.abc import Iterable
from pathlib import Path

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes.files import write_atomic
from hermes_builtins.admin.profiles.secret_scan import (
    SETTINGS_FILES,
    leaves,
    parsed,
    with_folders_as_variables,
    with_value,
)

VARIABLE = "${HERMES_HOME}"
# The field of each file that holds a path. These files take no variables, so a path is written out at its new place.
PATH_FIELDS = {"cron/jobs.json": "workdir", "plugins/lock.json": "source"}
MOVED_FILES = (*SETTINGS_FILES, *PATH_FIELDS)


def pattern_for(profile: Profile, parts: Iterable[str] | None = None) -> str:
    """Return a pattern for the profile's folder in a path to one of `parts`, or by default to anything of its own."""
    spellings = [str(profile.home)]
    if (home := profile.environ.get("HOME")) and profile.home.is_relative_to(home):
        inside = profile.home.relative_to(home).as_posix()
        spellings += [f"~/{inside}", f"${{HOME}}/{inside}"]
    folder = "|".join(map(re.escape, spellings))
    if parts:
        return f"(?:{folder})(?=/({'|'.join(map(re.escape, parts))})(/|$))"
    return f"(?:{folder})(?!/(profiles|bin|node|hermes-agent)/)" if profile.name == "default" else f"(?:{folder})"


def made_portable(name: str, data: bytes, pattern: str) -> bytes:
    """Return one of `MOVED_FILES` with a variable for the folder that `pattern` matches."""
    if name in SETTINGS_FILES:
        return with_folders_as_variables(name, data, {"HERMES_HOME": pattern})
    return _with_paths(name, data, pattern, VARIABLE)


def repoint(folder: Path, home: Path, pattern: str = re.escape(VARIABLE)) -> None:
    """Make the paths that `pattern` matches lead to `home`, in the files of `folder`, which is or becomes `home`."""
    for name in (name for name in MOVED_FILES if (folder / name).is_file()):
        path = folder / name
        try:
            data = path.read_bytes()
            is_settings = name in SETTINGS_FILES
            new = made_portable(name, data, pattern) if is_settings else _with_paths(name, data, pattern, str(home))
            if new != data:
                write_atomic(path, new)
        except HermesError as error:
            warn(f"{error} Paths in it may still lead to the earlier folder.")


def _with_paths(name: str, data: bytes, pattern: str, folder: str) -> bytes:
    text = before = data.decode("utf-8-sig", errors="replace")
    for path, value in leaves(parsed(name, data)):
        if path[-1:] == (PATH_FIELDS[name],) and (found := re.match(rf"{pattern}(?=/|$)", str(value))):
            text = with_value(name, text, path, value, folder + value[found.end() :])
    return data if text == before else text.encode()
