"""Reading a plugin's code once, so that what it will miss is said at install and not at first use."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermes_compat import host
from hermes_compat.tool_names import NEWER_NAMES

NOT_RUN = {"tests", "test", "scripts", "examples", "docs", "node_modules", "venv"}
SCREENS = {"dashboard/manifest.json": "its dashboard page", "desktop/plugin.js": "its desktop page"}
_HOST_IMPORT = re.compile(rf"\b(from|import) +({'|'.join(host.TOP_NAMES)})\b")
_MISSING_METHOD = re.compile(r"\bctx\.(?:emit_to_session|fork_session|platform_actions|subagent_lifecycle)\b")


class Survey(NamedTuple):
    """`missing` has the parts of the original that it uses and we lack, and `tool_names` the newer names in it."""

    missing: list[str]
    tool_names: list[str]


def survey(code: Path, roots: Sequence[Path]) -> Survey:
    """`code` is a package's folder or a single module. Its own absolute imports are found under `roots`."""
    missing = {part for file, part in SCREENS.items() if (code / file).is_file()}
    tool_names: set[str] = set()
    for file in _files(code):
        text = file.read_text("utf-8-sig", errors="replace")
        tool_names.update(name for name in NEWER_NAMES.values() if name in text)
        missing.update(_MISSING_METHOD.findall(text))
        for module, name in _imports(text) if _HOST_IMPORT.search(text) else ():
            if not _is_own(module, [code, file.parent, *roots]):
                missing.add(host.lacking(module, name))
    return Survey(sorted(missing - {""}), sorted(tool_names))


def _files(code: Path) -> Iterator[Path]:
    if code.is_file():
        yield code
    for folder, folders, names in os.walk(code):
        folders[:] = [name for name in folders if name.lower() not in NOT_RUN and not name.startswith(".")]
        files = [Path(folder, name) for name in names if not name.startswith(("test_", "conftest"))]
        yield from (file for file in files if file.suffix == ".py" and os.access(file, os.R_OK))


def _imports(text: str) -> Iterator[tuple[str, str]]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # a template, or a fault that loading it will name
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from ((node.module, alias.name) for alias in node.names)


def _is_own(module: str, folders: Sequence[Path]) -> bool:
    paths = [folder.joinpath(*module.split(".")) for folder in folders]
    return any(path.is_dir() or path.with_suffix(".py").is_file() for path in paths)
