"""Reading a bundle's files without leaving its folder, and naming the file in every problem."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from hermes import HermesError
from hermes.convert import BOOLEANS
from hermes.files import read_text
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.wording import json_cause
from hermes_compat.bundles.cache import stamp

T = TypeVar("T")
MAX_FILE_BYTES = 2_000_000
MAX_FILES = 20_000
_KINDS = {str: "text", dict: "an object", list: "a list", bool: "true or false"}


class Malformed(HermesError):
    """A part of a bundle is wrong. The text starts with its file."""


class Folder:
    """A bundle's folder.

    Attributes:
        stamps: Each path that was looked at, so that a cache knows when to read the bundle again.
        skipped: A sentence for each part that was left out.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.stamps: dict[str, int] = {}
        self.skipped: list[str] = []
        self._real = Path(os.path.realpath(root))

    def spelled(self, name: str) -> str:
        """Return a name in the letter case that it has here. A path that is kept for later must be spelled so."""
        self.stamps[name] = stamp(self._real / name)
        if os.path.lexists(self._real / name):
            return name
        found = as_spelled(self._real, name)
        for each in (found, *map(str, PurePosixPath(found).parents)):  # it may yet appear, in any letter case
            self.stamps[each] = stamp(self._real / each)
        return found

    def path(self, name: str) -> Path:
        """Return the real path of a name in the folder. Raises `Malformed` if it leads outside."""
        if "\0" in name:
            raise Malformed(f"{name!r} is no path.")
        if len(self.stamps) > MAX_FILES:
            raise HermesError(f"{self.root} has over {MAX_FILES:,} skills, commands and other parts.")
        real = Path(os.path.realpath(self._real / self.spelled(name)))
        if not real.is_relative_to(self._real):
            raise Malformed(f"{name} leads outside the folder.")
        return real

    def has(self, name: str) -> bool:
        """Return whether there is such an entry. Where it leads is checked when it is read."""
        return os.path.lexists(self._real / self.spelled(name))

    def is_folder(self, name: str) -> bool:
        return self.path(name).is_dir()

    def names(self, folder: str) -> list[str]:
        """Return the paths of a folder's entries, sorted. A missing folder has none."""
        folder = self.spelled(folder)
        real = self.path(folder)
        above = PurePosixPath(folder).parents
        if real != self._real / folder and any(Path(os.path.realpath(self._real / each)) == real for each in above):
            raise Malformed(f"{folder} is a link that leads in a circle.")
        try:
            found = os.listdir(real) if real.is_dir() else []
        except OSError as error:
            raise Malformed(f"{folder} cannot be read ({error.strerror}).") from None
        return [tidy(f"{folder}/{name}") for name in sorted(found) if not name.startswith(".")]

    def text(self, name: str) -> str:
        real = self.path(name)
        if not real.is_file():
            raise Malformed(f"{name} is missing, or is no file.")
        if real.suffix.lower() != Path(name).suffix.lower():  # a project's .env must not pass for a skill
            raise Malformed(f"{name} is a link to another kind of file.")
        try:
            return read_text(real, MAX_FILE_BYTES)
        except HermesError as error:
            raise Malformed(str(error).replace(str(real), name)) from None

    def json(self, name: str) -> dict[str, Any]:
        try:
            data = json.loads(self.text(name))
            json.dumps(data, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Malformed(f"{name} holds half of a Unicode surrogate pair.") from None
        except json.JSONDecodeError as error:
            raise Malformed(f"{name}, line {error.lineno}: this is not JSON ({json_cause(error)}).") from None
        except (RecursionError, ValueError):
            raise Malformed(f"{name} is nested too deeply, or holds a number that is too long.") from None
        return checked(data, dict, f"{name}: the whole file")

    @contextmanager
    def part(self) -> Iterator[None]:
        """Read one part in the block. If it is malformed, that is noted and the rest goes on."""
        try:
            yield
        except Malformed as error:
            self.skipped.append(str(error))


def tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def checked(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise Malformed(f"{what} must be {_KINDS[kind]}.")
    return value


def optional(data: Mapping[str, Any], key: str, kind: type[T], where: str) -> T:
    """Return a key's value, or an empty one if it is absent or null."""
    return kind() if data.get(key) is None else checked(data[key], kind, f"{where}: {key}")


def required(data: Mapping[str, Any], key: str, where: str) -> str:
    text = optional(data, key, str, where)
    if not text.strip():
        raise Malformed(f"{where}: {key} is missing or empty.")
    return text


def flag(data: Mapping[str, Any], key: str, where: str, default: bool = False) -> bool:
    """Return a key's true or false, which people also write in quotes."""
    if data.get(key) is None:
        return default
    value = {**BOOLEANS, "1": True, "0": False}.get(str(data[key]).strip().lower())
    return checked(value, bool, f"{where}: {key}")


def text_list(data: Mapping[str, Any], key: str, where: str) -> list[str]:
    return [_scalar(item, f"{where}: each of {key}") for item in optional(data, key, list, where)]


def text_map(data: Mapping[str, Any], key: str, where: str) -> dict[str, str]:
    return {name: _scalar(item, f"{where}: {key}.{name}") for name, item in optional(data, key, dict, where).items()}


def _scalar(value: Any, what: str) -> str:
    return json.dumps(value) if isinstance(value, bool | int | float) else checked(value, str, what)


def plugin_name(written: str, where: str) -> str:
    """Return a name that can be a folder's, and can be typed after a slash."""
    name = re.sub(r"[\s.]+", "-", written.strip().lower())
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", name):
        raise Malformed(f"{where}: the name {written[:100]!r} must be letters, digits and hyphens.")
    return name
