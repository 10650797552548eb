"""A quick syntax check, for the formats that the standard library can parse."""

import ast
import json
import posixpath
import tomllib
import warnings
from collections.abc import Callable
from xml.parsers import expat

LINT_BYTES = 2_000_000


def _python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data, "the file")


_CHECKS: dict[str, Callable[[bytes], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".ipynb": json.loads,
    ".toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    ".xml": lambda data: expat.ParserCreate().Parse(data, True),
    ".svg": lambda data: expat.ParserCreate().Parse(data, True),
}


def lint(path: str, data: bytes) -> dict[str, str]:
    check = _CHECKS.get(posixpath.splitext(path)[1].lower())
    if not check or len(data) > LINT_BYTES:
        return {"status": "skipped", "message": ""}
    try:
        check(data)
    except (SyntaxError, ValueError, LookupError, expat.ExpatError, RecursionError, MemoryError) as error:
        return {"status": "error", "message": f"Written, but it does not parse: {error}"}
    return {"status": "ok", "message": ""}
