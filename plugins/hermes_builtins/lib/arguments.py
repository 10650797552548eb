"""The texts in a call's arguments, for guards that must judge a tool whose parameters they do not know."""

from collections.abc import Iterator, Mapping
from typing import Any

__all__ = ["named_texts"]


def named_texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in a JSON value, however deep, after the nearest key above it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from named_texts(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from named_texts(item, name)
