"""Reading and writing users' files, and locks between processes."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hermes.errors import HermesError

MAX_TEXT_BYTES = 1_000_000
FINE_TICK_NS = 50_000_000
COARSE_TICK_NS = 3_000_000_000  # FAT counts in two seconds, and HFS+ in one


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Return a user's UTF-8 file, without any BOM and with its own line ends. A missing file is empty.

    Raises `HermesError` if it cannot be read, is not UTF-8, or has over `limit` bytes.
    """
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise HermesError(f"{path} is over the limit of {limit:,} bytes. Shorten it.")
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HermesError(f"{path}, line {line}: the file is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise HermesError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def open_atomic(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` when the block ends. After an error, `path` is as it was.

    The file gets the permissions `mode`, less the umask, and inherits nothing from the one that it replaces.
    A link at `path` is replaced, not followed. Raises `OSError` if the file cannot be written.
    """
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomic(path: Path, data: str | bytes, mode: int | None = None, follow: bool = True) -> None:
    """Replace a file with `data`, whole or not at all, and make its folder if that is missing.

    The file keeps its extended attributes and, unless `mode` is given, its permissions. Under root it keeps its
    owner too. Without `follow`, a link is replaced. Raises `OSError` if the file cannot be written.
    """
    path = path.resolve() if follow else path
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if mode is None and old:
        mode = old.st_mode & 0o7777
    with open_atomic(path, 0o600 if mode else 0o666) as file:
        file.write(data.encode() if isinstance(data, str) else data)
        file.flush()  # a later write would clear the set-user-ID bit
        draft = Path(file.name)
        if old and sys.platform != "win32" and os.geteuid() == 0:
            os.chown(draft, old.st_uid, old.st_gid)
        if mode is not None:
            draft.chmod(mode)
        if old:
            _copy_attributes(path, draft)


def _copy_attributes(source: Path, target: Path) -> None:
    """Copy a file's extended attributes, such as access lists and security labels. Python has them on Linux only."""
    if sys.platform == "linux":
        with suppress(OSError):  # the file system has none
            for name in os.listxattr(source):
                with suppress(OSError):  # only root may set some
                    os.setxattr(target, name, os.getxattr(source, name))


def _sync_folder(folder: Path) -> None:
    """Make a rename in it outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    """Return a value that changes whenever the file does, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_settled(stamp: int, now: int) -> bool:
    """Return whether a file's time is old enough to be relied on. Both times are in nanoseconds.

    A second change within the same tick of the file system's clock would leave the same stamp.
    """
    is_fine = stamp % 10_000_000 != 0
    return now - stamp > (FINE_TICK_NS if is_fine else COARSE_TICK_NS)


def take_lock(file: IO[bytes], wait: bool) -> bool:
    """Lock an open file until it is closed or its process dies. Without `wait`, return False if it is locked."""
    try:
        if sys.platform == "win32":
            import msvcrt

            while wait and not take_lock(file, wait=False):  # LK_LOCK gives up after ten seconds
                time.sleep(0.02)
            if not wait:
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold `path`'s sibling `.lock` file, for a read, change and write that others must not cross."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(path.name + ".lock").open("ab") as file:
        take_lock(file, wait=True)
        yield


def bundled(name: str) -> Path:
    """Return the folder `skills` or `distributions` that comes with Hermes."""
    package = Path(__file__).parent
    return package / "_bundled" / name if (package / "_bundled").is_dir() else package.parent.parent / name
