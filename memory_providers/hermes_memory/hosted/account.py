"""A service's settings, read from the files that the original keeps them in."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from attrs import field, fields_dict, frozen

from hermes import HermesError, Profile
from hermes.convert import Invalid, from_typed
from hermes.files import locked, read_text, write_atomic
from hermes_memory.api import Setting

T = TypeVar("T")


@frozen
class Key:
    """`place` is its variable's name, or the file that holds it."""

    value: str = field(repr=False)
    place: str
    in_file: bool = False

    def question(self, url: str = "") -> list[Setting]:
        """One that a file holds would outrank the answer."""
        return [] if self.in_file else [Setting(self.place, "API key; your own server may need none", True, url=url)]


@frozen
class Account(Generic[T]):
    """place: where the options are. unused: keys there that mean nothing here. lack: what it cannot work without.

    recall, capture, tools: whether to add memories to messages, to send turns, and to offer its tools.
    """

    options: T
    place: str
    url: str
    key: Key
    unused: Sequence[str] = ()
    lack: str = ""
    recall: bool = True
    capture: bool = True
    tools: bool = True

    @property
    def problem(self) -> str:
        if not re.fullmatch(r"[!-~]*", self.key.value):
            return f"The key in {self.key.place} has a space or a letter that no key has. Copy it again."
        return self.lack or url_problem(self.url)


def url_problem(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return ""
    except ValueError:
        pass
    return f"The memory service's address {url!r} is no URL. Give one like https://host:port to `hermes memory setup`."


def find_key(profile: Profile, variable: str, from_file: str, file: Path) -> Key:
    value = (from_file or profile.secrets.get(variable) or "").strip()
    profile.secrets.protect(value)
    return Key(value, str(file), in_file=True) if from_file else Key(value, variable)


def lacking_key(name: str, key: Key, url: str, cloud: str) -> str:
    lacking = url.rstrip("/") == cloud and not key.value
    if not lacking:
        return ""
    return f"{name} needs {key.place}, or your own server's address. Run `hermes memory setup {name}`."


def user_folder(profile: Profile) -> Path:
    return Path(profile.environ.get("HOME") or Path.home())


def first_file(*paths: Path) -> Path:
    return next((path for path in paths if path.exists()), paths[0])


def read_object(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path).strip() or "{}")
    except json.JSONDecodeError as error:
        raise HermesError(f"{path}, line {error.lineno} is not valid JSON: {error.msg}. Correct it.") from None
    return as_object(data, path)


def as_object(data: Any, place: object) -> dict[str, Any]:
    if not isinstance(data, dict | None):
        raise HermesError(f"{place} must be a JSON object, in braces. Correct it.")
    return data or {}


def read_options(kind: type[T], place: Path, *layers: Mapping[str, Any]) -> tuple[T, list[str]]:
    """Later layers win, and `apiKey` is `api_key`. Also returns the keys that `kind` lacks."""
    given = {key: value for layer in layers for key, value in layer.items() if value not in (None, "")}
    names = {key: re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower() for key in given}
    known, spelt = fields_dict(kind), {name: key for key, name in names.items()}  # type: ignore[arg-type]
    try:
        options = from_typed({names[key]: value for key, value in given.items() if names[key] in known}, kind)
    except Invalid as error:
        path, words = error.problems[0]
        key = spelt.get(str(path[0]), path[0]) if path else "a setting"
        raise HermesError(f"{place}: {key} {words.rstrip('.')}. Correct it.") from None
    return options, [key for key in given if names[key] not in known]


def change_file(path: Path, source: str, change: Callable[[dict[str, Any]], object]) -> None:
    """Write `source`'s object, changed, to `path`: other programs may share `source`, so it is left alone."""
    with locked(path):
        data = read_object(path if path.exists() else Path(source))
        change(data)
        write_atomic(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n", mode=0o600)


def changed(settings: Sequence[Setting], answers: Mapping[str, str]) -> dict[str, str]:
    new = {each.key: answers[each.key] for each in settings if answers.get(each.key, each.default) != each.default}
    for key, value in new.items():
        if key.lower().endswith(("url", "endpoint")) and url_problem(value):
            raise HermesError(f"{key} must be a URL like https://host:port, not {value!r}. Run this again.")
    return new
