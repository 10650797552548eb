"""Parting Hermes's own code from uv's cache.

uv installs a file as a hard link to its cache, and so to every other environment that has that package. A command may
write to the cache and to the project's environment, which would change the code that Hermes runs.
"""

import os
import shutil
import sys
from itertools import chain, islice
from pathlib import Path

MOST_FILES = 30_000  # Hermes with all of its usual extras has fewer


def part_from_cache() -> None:
    """Replace hard links to uv's cache with copies, once after an installation. This blocks. Raises `OSError`."""
    prefix = Path(sys.prefix)
    loaded = (getattr(module, "__file__", None) or "" for name, module in sys.modules.copy().items() if "." not in name)
    installed = [path for path in loaded if path.startswith(f"{prefix}/") and path.endswith(".py")]
    if any(map(_is_shared, installed)) and _was_made_by_uv(prefix):
        copy_shared_code(prefix)


def copy_shared_code(prefix: Path) -> None:
    for path in islice(chain(*map(prefix.rglob, ("*.pth", "*.py", "*.abi3.so", "*.cpython-*.so"))), MOST_FILES):
        if _is_shared(str(path)):
            draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
            try:
                shutil.copy2(path, draft)  # with its time, so that its bytecode stays valid
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


def _is_shared(path: str) -> bool:
    return os.path.isfile(path) and os.lstat(path).st_nlink > 1 and os.access(os.path.dirname(path), os.W_OK)


def _was_made_by_uv(prefix: Path) -> bool:
    settings = prefix / "pyvenv.cfg"
    return settings.is_file() and "\nuv = " in settings.read_text(errors="replace")
