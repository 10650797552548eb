"""From what a person typed to a folder and its commit. Nothing in a repository is ever run."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from hermes import HermesError
from hermes_builtins.lib.sources.archives import MAX_UNPACKED_BYTES, MAX_UNPACKED_FILES, unpack
from hermes_builtins.lib.sources.downloads import download
from hermes_builtins.lib.sources.git import fetch, git, init, without_login, without_passwords
from hermes_builtins.lib.sources.indexes import Index, cached_index, download_index, index_address, read_json

__all__ = [
    "LITTER", "MAX_BYTES", "MAX_FILES", "MAX_UNPACKED_BYTES", "MAX_UNPACKED_FILES", "Checkout", "File", "Index",
    "Source", "cached_index", "checked_out", "download", "download_index", "git", "index_address", "is_address",
    "is_at_commit", "parse_source", "read_folder", "read_json", "unpack", "without_login", "without_passwords",
    "write_folder",
]  # fmt: skip

MAX_FILES = 10_000
"""The most files that are read from one source."""
MAX_BYTES = 200_000_000
"""The most bytes that are read from one source."""
LITTER = frozenset({".git", "__pycache__", ".DS_Store"})
"""The names of files and folders that are never part of a source."""
_GITHUB = re.compile(
    r"(?:(?:https?://)?(?:www\.)?github\.com/)?(?P<repository>[\w-]+/[\w.-]+?)(?:\.git)?"
    r"(?:/(?:tree|blob)/(?P<ref>[^/]+))?(?:/(?P<subfolder>.*))?",
    re.IGNORECASE,
)
_GIT_URL = re.compile(r"((?:(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:).+?)(?:(?:(?<=\.git)/|//)(.*))?")


class Source(NamedTuple):
    """A place to install from. `location` is a git URL, or the absolute path of a `local` folder.

    `str()` gives a spelling to show and store, which parses to the same source without any password.
    """

    location: str
    ref: str = ""
    subfolder: str = ""
    local: bool = False

    def __str__(self) -> str:
        location = without_login(self.location)
        return location + (f"//{self.subfolder}" if self.subfolder else "") + (f"#{self.ref}" if self.ref else "")


class Checkout(NamedTuple):
    """A source's files on disk. `folder` is the part of `root` that was asked for.

    Only read them: a local source is the user's own folder, as it is now, and has no `commit`.
    """

    source: Source
    root: Path
    folder: Path
    commit: str


class File(NamedTuple):
    """A file's content, and whether it may be executed."""

    data: bytes
    executable: bool = False


def is_address(text: str) -> bool:
    """Return whether the text is a URL or a git address. Such a text is never read as a path."""
    return "://" in text or bool(_GIT_URL.fullmatch(text))


def _is_folder(text: str) -> bool:
    return not is_address(text) and os.path.isdir(os.path.expanduser(text))


def parse_source(text: str) -> Source:
    """Parse a local folder, `owner/repo[/path]`, a github.com address or `GIT_URL[//path]`. Each may end in `#ref`.

    Raises:
        HermesError: The text is none of these.
    """
    text = text.strip()
    place, _, ref = (text, "", "") if _is_folder(text) else text.partition("#")
    if _is_folder(place):
        path = os.path.expanduser(place)
        is_bare = all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects", "refs"))
        if ref or is_bare:
            source = Source(f"file://{os.path.abspath(path)}", ref)
        else:
            source = Source(os.path.abspath(path), local=True)
    elif found := _GITHUB.fullmatch(place):
        url = f"https://github.com/{found['repository']}.git"
        source = Source(url, ref or found["ref"] or "", unquote(found["subfolder"] or "").strip("/"))
    elif found := _GIT_URL.fullmatch(place):
        source = Source(found[1], ref, (found[2] or "").strip("/"))
    else:
        raise HermesError(
            f"{without_login(text)!r} is not a folder here, a git URL or owner/repo[/path]. Check the spelling."
        )
    if ".." in PurePosixPath(source.subfolder).parts or not re.fullmatch(r"(\w[\w./@+-]*)?", source.ref):
        raise HermesError(f"{source} has `..` in its path, or no branch, tag or commit after #. Check the spelling.")
    return source


@contextmanager
def checked_out(source: Source, environ: Mapping[str, str]) -> Iterator[Checkout]:
    """Fetch a source for the length of the block, with the user's own git and so their logins. This blocks.

    Raises:
        HermesError: It cannot be fetched, or has no such subfolder.
    """

    if source.local:
        yield Checkout(source, Path(source.location), Path(source.location), "")
        return
    with TemporaryDirectory(prefix="hermes-source-") as scratch:
        name = re.split("[/:]", source.location.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        root = Path(scratch).resolve() / (name.strip(".") or "source")
        init(root, environ)
        try:
            commit = fetch(source.location, source.ref, root, environ)
        except HermesError as error:
            raise HermesError(f"Cannot fetch {source}. Check the address and your access to it. ({error})") from None
        folder = Path(os.path.realpath(root / source.subfolder))
        folder = folder.parent if folder.is_file() else folder
        if not folder.is_dir() or not folder.is_relative_to(root):
            raise HermesError(f"{without_login(source.location)} has no folder {source.subfolder}. Check the path.")
        yield Checkout(source, root, folder, commit)


def is_at_commit(source: Source, commit: str, environ: Mapping[str, str]) -> bool:
    """Ask a repository whether a source still means this commit, and fetch nothing. This blocks.

    Raises:
        HermesError: It cannot be asked.
    """
    if source.ref == commit:
        return True
    ref = source.ref or "HEAD"
    with TemporaryDirectory(prefix="hermes-source-") as scratch:
        init(Path(scratch), environ)
        try:
            listed = git(Path(scratch), environ, "ls-remote", "--", source.location, ref, f"{ref}^{{}}")
        except HermesError as error:
            raise HermesError(f"Cannot reach {source}. ({error})") from None
    names = (ref, f"refs/heads/{ref}", f"refs/tags/{ref}", f"refs/tags/{ref}^{{}}")
    return any(f"{commit}\t{name}" in listed.splitlines() for name in names)


def read_folder(folder: Path, root: Path | None = None, skipped: Collection[str] = ()) -> dict[str, File]:
    """Return every file in a folder by its relative path, without `LITTER`. A link gives what it leads to.

    Args:
        root: The folder that links must stay in. By default, `folder`.
        skipped: More names of files and folders to leave out.

    Raises:
        HermesError: A link leads outside or nowhere, or the folder is over `MAX_FILES` or `MAX_BYTES`.
    """
    files: dict[str, File] = {}
    top = (root or folder).resolve()
    size = count = 0
    pending = [(folder, {folder.resolve()})]
    while pending:
        current, above = pending.pop()
        for path in (path for path in current.iterdir() if path.name not in LITTER and path.name not in skipped):
            real = Path(os.path.realpath(path))
            name = path.relative_to(folder).as_posix()
            inside = real.is_relative_to(top) and ".git" not in real.relative_to(top).parts
            if not inside or real in above or not (real.is_dir() or real.is_file()):
                raise HermesError(
                    f"{folder.name}/{name} is a link that leads outside, in a circle or nowhere, or is no plain file. "
                    "Put a copy in its place."
                )
            size += real.stat().st_size
            count += 1
            if size > MAX_BYTES or count > MAX_FILES:
                raise HermesError(
                    f"{folder.name} is over the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes. Name a subfolder."
                )
            if real.is_dir():
                pending.append((path, {*above, real}))
            else:
                files[name] = File(real.read_bytes(), bool(real.stat().st_mode & 0o100))
    return dict(sorted(files.items()))


def write_folder(folder: Path, files: Mapping[str, File]) -> None:
    """Write files into a new folder, which the caller then renames into place. Raises `OSError` if one exists."""
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o777 if file.executable else 0o666
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as output:
            output.write(file.data)
