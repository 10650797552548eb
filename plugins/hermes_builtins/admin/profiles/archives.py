"""A profile as a `.tar.gz`, with one folder at its top. It holds no secrets."""

import io
import os
import re
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import IO

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes.files import open_atomic
from hermes_builtins.admin.profiles.homes import building, free_home
from hermes_builtins.admin.profiles.moving import MOVED_FILES, made_portable, pattern_for, repoint
from hermes_builtins.admin.profiles.review import review
from hermes_builtins.admin.profiles.secret_scan import SETTINGS_FILES, Scrubber, is_key_file
from hermes_builtins.terminal.sandbox.api import Sandbox

MAX_BYTES = 20 * 2**30
MAX_MEMBERS = 500_000
MAX_FILE_BYTES = 2**30
# Keys, what can hold copies of them, and what belongs to one machine or one running process.
LEFT_OUT = re.compile(
    r"(profiles|active_profile|mcp-tokens|logins|pairing|home|logs|\w*cache|checkpoints|learning|sandboxes|backups|bin|node"
    r"|hermes-agent|\.hermes_history|gateway[._]\w+(\.json)?|processes\.json|(hermes_)?state\.db"
    r"|sessions/(holders|doorbells)|plugins/\.(sites|removed)|config\.yaml\..*"
    r"|(.*/)?(__pycache__|node_modules|\.venv|\.git|[^/]*\.db-(wal|shm))"
    r"|.*\.(yaml|json|md|env)\.lock)"
)
# What would run, or stand in for a file that the user has reviewed. Each is made again when it is missing.
NEVER_IMPORTED = re.compile(r"(cache|bin|node|plugins/\.sites|(.*/)?__pycache__)(/|$)", re.IGNORECASE)


def export_profile(profile: Profile, target: Path) -> None:
    scrubber = Scrubber(profile)
    files = sorted(_files(profile.home, {target.resolve()}), key=lambda path: path.name not in SETTINGS_FILES)
    with open_atomic(target) as file:
        _write(file, profile, files, scrubber)
    sandbox = profile.find(Sandbox)
    if sandbox:  # it holds the settings and the sessions
        sandbox.hide_archive(target)


def _write(file: IO[bytes], profile: Profile, files: list[Path], scrubber: Scrubber) -> None:
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        top = tarfile.TarInfo(profile.name)
        top.type = tarfile.DIRTYPE
        top.mode = 0o700
        archive.addfile(top)
        for path in files:
            name = path.relative_to(profile.home).as_posix()
            member = archive.gettarinfo(path, f"{profile.name}/{name}")
            data = b""
            member.uid = 0
            member.gid = 0
            member.uname = ""
            member.gname = ""
            if not path.is_symlink():
                data = _content(path)
                data = scrubber.settings(name, data) if name in SETTINGS_FILES else data
                data = made_portable(name, data, pattern_for(profile)) if name in MOVED_FILES else data
                if any(scrubber.found(data)):
                    if b"\0" in data:
                        warn(f"{name} holds a secret, so it is left out.")
                        continue
                    warn(f"{name} holds a secret, which is masked.")
                    data = scrubber.masked(data)
                member.type = tarfile.REGTYPE
                member.size = len(data)
                member.linkname = ""
            archive.addfile(member, io.BytesIO(data))


def _files(home: Path, skipped: set[Path]) -> Iterator[Path]:
    pending = [home]
    while pending:
        for path in sorted(pending.pop().iterdir()):
            name = path.relative_to(home).as_posix()
            if path.name == ".git" and name.startswith("workspace/"):
                warn(f"{name} is left out, as it cannot be searched for secrets. Push it, or make a backup.")
            if LEFT_OUT.fullmatch(name) or is_key_file(path.name) or path.resolve() in skipped:
                continue
            if path.is_symlink() and (os.path.isabs(os.readlink(path)) or home.resolve() not in path.resolve().parents):
                warn(f"{name} is a link that leads out of the profile, so it is left out.")
            elif path.is_dir() and not path.is_symlink():
                pending.append(path)
            elif path.lstat().st_size > MAX_FILE_BYTES:
                warn(f"{name} is over {MAX_FILE_BYTES:,} bytes, so it is left out. Copy it yourself.")
            elif path.is_file() or path.is_symlink():
                yield path


def _content(path: Path) -> bytes:
    """A database may be in use, so SQLite makes its copy, which also leaves out what was deleted."""
    with path.open("rb") as file:
        if file.read(16) != b"SQLite format 3\0":
            return path.read_bytes()
    try:
        with tempfile.TemporaryDirectory() as scratch, closing(sqlite3.connect(path)) as db:
            copy = f"{scratch}/copy"
            db.execute("VACUUM INTO ?", (copy,))
            return Path(copy).read_bytes()
    except sqlite3.Error as error:
        raise HermesError(f"Cannot copy {path}: {error}. Repair or move it, then export again.") from None


def import_profile(current: Profile, source: Path, name: str | None, yes: bool) -> Path:
    try:
        with tarfile.open(source) as archive:
            members = _members(archive)
            tops = {PurePosixPath(member.name).parts[0] for member in members}
            if len(tops) != 1 or any(not member.isdir() and "/" not in member.name for member in members):
                raise HermesError(f"{source} is no profile's export: those hold one folder. Check the file.")
            home = free_home(current.root, name or tops.pop(), "Give it a name with --name.")
            with building(home) as draft:
                for member in members:
                    inside = PurePosixPath(*PurePosixPath(member.name).parts[1:])
                    if is_key_file(inside.name) or member.islnk():
                        warn(f"Left out: {inside}")
                    elif inside.parts and not NEVER_IMPORTED.match(str(inside)):
                        archive.extract(member.replace(name=str(inside)), draft, filter="data")
                repoint(draft, home)
                review(current, draft, home.name, yes)
    except (tarfile.TarError, EOFError) as error:
        raise HermesError(f"{source} cannot be imported: {str(error).splitlines()[0].rstrip(':')}.") from None
    return home


def _members(archive: tarfile.TarFile) -> list[tarfile.TarInfo]:
    members = list[tarfile.TarInfo]()
    size = 0
    for member in archive:
        size += member.size
        if size > MAX_BYTES or len(members) > MAX_MEMBERS:
            raise HermesError(f"The archive is over the limit of {MAX_BYTES:,} bytes or {MAX_MEMBERS:,} files.")
        if PurePosixPath(member.name).parts:
            members.append(member)
    return members
