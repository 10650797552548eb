"""A plugin that is one folder of a repository: finding it there, and the files around it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from hermes import HermesError
from hermes.cli import warn
from hermes.files import read_text
from hermes_builtins.admin.installer.manifest import manifest_in
from hermes_builtins.lib.paths import as_spelled, repository_root
from hermes_builtins.lib.sources.api import MAX_BYTES, MAX_FILES, File, git, read_folder

NOT_COPIED = (".venv", "venv", "node_modules")
NOT_THE_PLUGIN = (*NOT_COPIED, "tests", "test", "examples", "docs", "build", "dist", "__pycache__")
MAX_DEPTH = 5
_GROUP = re.compile(r"""hermes\w*\.[\w.]*(plugin|provider|memory)\w*["']?\s*[]=:]""")


def declares_entry_points(folder: Path) -> bool:
    """Return whether a project names one of our groups, in the words of any build tool."""
    texts = (read_text(folder / as_spelled(folder, name)) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    return any(_GROUP.search(text) for text in texts)


def plugins_below(top: Path) -> list[Path]:
    found = []
    for current, inner, _ in os.walk(top):
        folder = Path(current)
        is_plugin = manifest_in(folder) and (folder / "__init__.py").is_file()
        if folder != top and (is_plugin or declares_entry_points(folder)):
            found.append(folder)
            inner.clear()
        elif len(folder.relative_to(top).parts) >= MAX_DEPTH:
            inner.clear()
        else:
            inner[:] = [name for name in inner if name.lower() not in NOT_THE_PLUGIN and name != ".git"]
    return sorted(found)


def files_with(folder: Path, environ: Mapping[str, str], quietly: bool = False) -> tuple[Path, dict[str, File]]:
    """Return the root of a plugin's repository, and by their paths there its own files and all that git tracks.

    A plugin that is in no repository is its own root.
    """
    root = repository_root(folder)
    tracked = tracked_files(root, environ, quietly) if root != folder else {}
    prefix = f"{folder.relative_to(root).as_posix()}/"
    if f"{prefix}__init__.py" not in tracked:
        return folder, read_folder(folder, skipped=NOT_COPIED)
    files = {prefix + name: file for name, file in read_folder(folder, root, NOT_COPIED).items()}
    others = {name: path for name, path in tracked.items() if not name.startswith(prefix)}
    if len(others) > MAX_FILES or sum(path.stat().st_size for path in others.values()) > MAX_BYTES:
        if not quietly:
            warn(f"Its repository is over {MAX_FILES:,} files or {MAX_BYTES:,} bytes, so only {prefix} is kept.")
        return root, files
    for name, path in others.items():
        files[name] = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return root, files


def tracked_files(root: Path, environ: Mapping[str, str], quietly: bool) -> dict[str, Path]:
    """Return the real place of each tracked file. A link that leads outside or nowhere is left out."""
    try:
        names = git(root, environ, "ls-files", "-z").split("\0")
    except HermesError as error:
        if not quietly:
            warn(f"The other files of {root} are left out: {error}")
        return {}
    places = {name: Path(os.path.realpath(root / name)) for name in names}
    return {
        name: path
        for name, path in places.items()
        if path.is_relative_to(root) and ".git" not in path.relative_to(root).parts and path.is_file()
    }
