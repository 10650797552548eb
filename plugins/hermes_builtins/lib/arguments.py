"""Reading a call's arguments, for guards and screens that do not know its tool's parameters."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

__all__ = ["named_texts", "parsed_object"]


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


def parsed_object(text: str) -> Mapping[str, Any]:
    """Return the JSON object in a call's arguments or result, or an empty one if the text is anything else."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
