"""`config.yaml`. It is read on first use, so that the commands that repair a broken one still start."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from hermes.convert import Invalid, KeyPath, dotted, from_typed, plain
from hermes.errors import HermesError
from hermes.files import MAX_TEXT_BYTES, locked, read_text, write_atomic
from hermes.yamlcache import load_cached

T = TypeVar("T")
_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)\}")


def expand(data: Any, lookup: Callable[[str], str | None]) -> Any:
    """Replace `${VAR}` in strings at any depth, but not in keys. An unset one is left as written."""
    if isinstance(data, str):
        return _VARIABLE.sub(lambda match: match[0] if (value := lookup(match[1])) is None else value, data)
    if isinstance(data, Mapping):
        return {key: expand(value, lookup) for key, value in data.items()}
    return [expand(item, lookup) for item in data] if isinstance(data, list) else data


class Problem(NamedTuple):
    """What is wrong with a setting. `text` is a sentence that starts with the key."""

    path: KeyPath
    text: str


class Config:
    """The settings in `config.yaml`. Unknown keys and comments are kept.

    A key is dotted, as `terminal.timeout` is, or a tuple where a part holds a dot. Each change is checked before it
    is written, and one that adds a problem raises `HermesError`.
    """

    def __init__(
        self,
        path: Path,
        lookup: Callable[[str], str | None],
        find_problems: Callable[["Config"], list[Problem]] = lambda _: [],
    ) -> None:
        self.path = path
        self.asked_for: set[str] = set()
        self._lookup = lookup
        self._find_problems = find_problems
        self._sections: dict[tuple[Any, Any], Any] = {}

    @cached_property
    def _parsed(self) -> tuple[dict[str, Any], dict[KeyPath, int]]:
        data, lines = self._parse()
        if not isinstance(data, dict | None):
            raise HermesError(f"{self.path}, line {lines[()]}: settings must be written as `key: value` lines.")
        return data or {}, lines

    def _parse(self) -> tuple[Any, dict[KeyPath, int]]:
        text = read_text(self.path)
        cache = self.path.parent / "cache" / f"{self.path.stem}.parsed"
        return load_cached(text, str(self.path), cache) if text else (None, {})

    def get(self, key: str | KeyPath = (), default: Any = None, *, raw: bool = False) -> Any:
        """Return a value as plain data, or with no key the whole file. `raw` leaves `${VAR}` as it is written."""
        value = self._find(_path(key))
        if value is None:
            return default
        return plain(value if raw else expand(value, self._lookup))

    def section(self, key: str | KeyPath, kind: type[T]) -> T:
        """Return a value as `kind`, or `kind()` if it is not set. Raises `InvalidConfig`, which names the line."""
        self.asked_for.update(map(str, _path(key)[:1]))
        if (key, kind) not in self._sections:
            value = self._find(_path(key))
            try:
                typed = kind() if value in (None, "") else from_typed(expand(value, self._lookup), kind, _path(key))
            except Invalid as error:
                problems = [Problem(path, f"{dotted(path)} {words}.") for path, words in error.problems]
                raise InvalidConfig(self, problems) from None
            self._sections[key, kind] = typed
        return cast(T, self._sections[key, kind])

    def where(self, key: str | KeyPath) -> str:
        """Return the file and line of a key, or of the nearest section that exists, for an error message."""
        path, lines = _path(key), self._parsed[1]
        found = [lines[path[:length]] for length in range(1, len(path) + 1) if path[:length] in lines]
        return f"{self.path}, line {found[-1]}" if found else str(self.path)

    def set(self, key: str | KeyPath, value: Any) -> None:
        """Write one value. No other line of the file changes."""
        self.update(key, lambda _: value)

    def unset(self, key: str | KeyPath) -> None:
        """Remove one key. No other line of the file changes."""
        self.update(key, lambda _: None)

    def update(self, key: str | KeyPath, change: Callable[[Any], Any]) -> None:
        """Write `change(the value as written)` under the file's lock. None stands for "not set"."""
        with self.editing() as draft:
            draft.update(key, change)

    def replace_text(self, text: str, expected: str | None = None) -> None:
        """Write the whole file. With `expected`, only if that is still its text."""
        with self.editing() as draft:
            if expected not in (None, draft.text):
                raise HermesError(f"{self.path} was changed meanwhile, so it was not replaced. Edit it again.")
            draft.replace_text(text)

    @contextmanager
    def editing(self) -> Iterator["Draft"]:
        """Make several changes to the draft that this gives. They are checked together, and all or none are written."""
        with locked(self.path):
            before = read_text(self.path)
            draft = Draft(self.path, self._lookup, before)
            with suppress(HermesError):  # while the file cannot be parsed, a running process keeps what it has
                self._take_up(draft)
            yield draft
            if draft.text != before:
                self.refuse_new_problems(Draft(self.path, self._lookup, before), draft)
                has_bom = before and self.path.read_bytes().startswith(codecs.BOM_UTF8)
                write_atomic(self.path, draft.text.encode("utf-8-sig" if has_bom else "utf-8"))
                self._take_up(Config(self.path, self._lookup))  # not the draft, so that the parsed copy is replaced too

    def refuse_new_problems(self, before: "Config", after: "Config") -> None:
        """Raise `HermesError` if a change adds problems.

        Problems that were there already do not count, so that a broken file can be mended one step at a time.
        """
        problems = self._find_problems(after)
        if problems:
            with suppress(HermesError):  # the old text cannot even be parsed
                old = self._find_problems(before)
                mends_one = any(problem not in problems for problem in old)
                problems = [problem for problem in problems if problem not in old]
                if mends_one:  # a check may stop at its first problem, so mending that can bring up the next
                    problems = [problem for problem in problems if _differ(before, after, problem.path)]
        if problems:
            raise HermesError(" ".join([*(problem.text for problem in problems), "Nothing was changed."]))

    def reload(self) -> None:
        """Forget what was read, so that the next use reads the file again."""
        vars(self).pop("_parsed", None)
        self.expand_again()

    def _take_up(self, other: "Config") -> None:
        """Use another's settings. After `reload`, a file that broke before its next use would leave none in force."""
        self._parsed = other._parsed
        self.expand_again()

    def expand_again(self) -> None:
        """Keep the settings as they were read, with the variables as they are now."""
        self._sections.clear()

    def _find(self, path: KeyPath) -> Any:
        self.asked_for.update(map(str, path[:1]))
        value: Any = self._parsed[0]
        for part in path:
            if isinstance(value, list) and isinstance(part, int) and part < len(value):
                value = value[part]
            else:
                value = value.get(str(part)) if isinstance(value, dict) else None
        return value


class Draft(Config):
    """A config's text in memory, to change and check before it is written."""

    def __init__(self, path: Path, lookup: Callable[[str], str | None], text: str) -> None:
        super().__init__(path, lookup)
        self.text = text

    def _parse(self) -> tuple[Any, dict[KeyPath, int]]:
        from hermes.yamlfile import load_yaml

        return load_yaml(self.text, str(self.path))

    def update(self, key: str | KeyPath, change: Callable[[Any], Any]) -> None:
        """Set a key in the text to `change(the value as written)`. None stands for "not set"."""
        from hermes.yamledit import REMOVE, edit_yaml

        old = self.get(key, raw=True)
        new = change(old)
        if new is not None or old is not None or _path(key) in self._parsed[1]:
            path = [str(part) for part in _path(key)]
            self.replace_text(edit_yaml(self.text, path, REMOVE if new is None else new, str(self.path)))

    def replace_text(self, text: str, expected: str | None = None) -> None:
        """Replace the whole text. Raises `HermesError` if it is too long or is no YAML."""
        if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
            raise HermesError(f"{self.path} would be over the limit of {MAX_TEXT_BYTES:,} bytes. Nothing was changed.")
        self.text = text.removeprefix("\ufeff")
        self.reload()
        self.get(raw=True)  # an error now, if it cannot be parsed


class InvalidConfig(HermesError):
    """Raised when settings are wrong. The message names the line of each of the `problems`."""

    def __init__(self, config: Config, problems: list[Problem]) -> None:
        lines = (f"{config.where(path)}: {text}" for path, text in problems)
        super().__init__("\n".join(lines) + " Fix it with `hermes config edit`.")
        self.problems = problems


def _differ(before: Config, after: Config, path: KeyPath) -> bool:
    """Return whether a key's value has changed. For a key that is missing, the section around it is compared."""
    while path and after.get(path) is None:
        path = path[:-1]
    return bool(before.get(path) != after.get(path))


@lru_cache(maxsize=1024)  # each step looks up dozens of keys
def _split(key: str) -> KeyPath:
    return tuple(int(part) if part.isdecimal() else part for part in key.split("."))


def _path(key: str | KeyPath) -> KeyPath:
    return _split(key) if isinstance(key, str) else key
