"""Restoring a backup, ours or the original's. It is unpacked and checked whole before the home is touched."""

import filecmp
import json
import os
import re
import shutil
import sqlite3
import stat
import sys
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, say, warn
from hermes.files import write_atomic
from hermes_builtins.admin.backup.files import (
    LEFT_OUT,
    MANIFEST,
    VERSION,
    copy_database,
    is_database,
    profile_in,
    with_progress,
)
from hermes_builtins.admin.backup.outside import PLACES
from hermes_builtins.asking.api import agreed, confirm
from hermes_builtins.lib.wording import counted

MAX_BYTES = 100 * 2**30
MAX_MEMBERS = 1_000_000
NAMES_SHOWN = 15
MARKS = (MANIFEST, "config.yaml", ".env", "state.db", "sessions/state.db", *PLACES)


@click.command("import")
@click.argument("file", type=UserPath(exists=True, dir_okay=False, path_type=Path))
@click.option("-f", "--force", "-y", "--yes", "force", is_flag=True, help="Replace files that differ, without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.pass_obj
def restore(profile: Profile, file: Path, force: bool, dry_run: bool) -> None:
    """Restore a backup into this home.

    Missing files are added. One that differs is replaced only if you agree, and a copy of it is kept.

    Example: hermes import ~/hermes.zip
    """
    home = profile.home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restoring-", dir=home) as scratch:
        staged = Path(scratch)
        files, links, saved_from = _unpack(file, staged)
        if saved_from not in ("", profile.name):
            _check_target(profile, saved_from, force or dry_run)
        outside = sorted(name for name in files if PurePosixPath(name).name in PLACES)
        files = [name for name in files if name not in outside]
        blocked = next((name for name in files if _is_blocked(home, name)), None)
        if blocked:
            raise HermesError(
                f"{home / blocked} is a folder here, or lies under a file. Move that away, and try again."
            )
        new = [name for name in files if not os.path.lexists(home / name)]
        differing = [name for name in files if os.path.lexists(home / name) and not _same(staged / name, home / name)]
        if differing:
            more = [f"and {len(differing) - NAMES_SHOWN:,} more"] if len(differing) > NAMES_SHOWN else []
            say("\n  ".join([f"These differ from the ones in {home}:", *differing[:NAMES_SHOWN], *more]))
        if dry_run:
            for name in outside:
                say(f"The backup also holds {PLACES[PurePosixPath(name).name].name} for {(home / name).parent}.")
            say(f"This would add {counted(len(new), 'file')}. Nothing was changed.")
            return
        replace = bool(differing) and agreed("Replace them with the backup's?", force)
        kept = home / "backups" / f"replaced-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        to_restore = [*new, *differing] if replace else list(new)
        for name in with_progress(to_restore, "Restoring"):
            _place(staged / name, home / name, kept / name)
        for name, target in links.items():
            _link(home, name, target)
        restored = [_restore_outside(profile, name, staged, kept, force) for name in outside]
    say(f"Added {counted(len(new), 'file')} to {home}.")
    if replace:
        say(f"Replaced {len(differing):,}; the earlier ones are in {kept}. Restart any Hermes that is running.")
    elif differing:
        warn(f"Left {counted(len(differing), 'file')} unchanged. To replace what differs, add --force.")
    if not all(restored) or (differing and not replace):
        sys.exit(1)


def _check_target(profile: Profile, saved_from: str, yes: bool) -> None:
    """Ask before one agent's keys, jobs and memories are added to another's, as by a forgotten -p."""
    warn(f"This is a backup of the profile {saved_from}, and it goes into {profile.name}.")
    if any((profile.home / name).exists() for name in MARKS):
        confirm(
            f"Mix it into {profile.name}? To restore {saved_from} itself, answer no and add `-p {saved_from}`.", yes
        )


def _restore_outside(profile: Profile, name: str, staged: Path, kept: Path, force: bool) -> bool:
    """Put back what a profile keeps outside its home, and return whether all of it is there now."""
    path = profile.home / name
    place = PLACES[path.name]
    owner = profile_in(path.parent, profile)
    what = f"{place.name} of the profile {owner.name}"

    def may_replace(differing: str) -> bool:
        return agreed(f"In the profile {owner.name}, replace {differing} with the backup's?", force)

    try:
        is_whole = place.restore(owner, staged / name, kept / name, may_replace)
    except HermesError as error:
        warn(f"Could not restore {what}. {error} Then import again.")
        return False
    if not is_whole:
        warn(f"Left {what} unchanged. To replace what differs, add --force.")
    elif (kept / name).exists():
        say(f"Replaced {what}; the earlier state is in {kept / name}. Restart any Hermes that is running.")
    else:
        say(f"Restored {what}.")
    return is_whole


def _unpack(file: Path, staged: Path) -> tuple[list[str], dict[str, str], str]:
    """Return the names of the files, the links with their targets, and the profile's name if the backup has it."""
    files = dict[str, None]()
    links = {}
    saved_from = ""
    try:
        with ZipFile(file) as archive:
            members = _members(archive, staged)
            if MANIFEST in members:
                saved_from = _profile_named_in(json.loads(archive.open(members.pop(MANIFEST)).read(10_000)))
            for name, member in with_progress(list(members.items()), "Reading"):
                with archive.open(member) as source:
                    mode = member.external_attr >> 16
                    if stat.S_ISLNK(mode):
                        links[name] = source.read(4096).decode()
                        continue
                    (staged / name).parent.mkdir(parents=True, exist_ok=True)
                    with (staged / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
                        target.flush()
                        os.fsync(target.fileno())
                (staged / name).chmod(0o700 if mode & 0o100 else 0o600)
                files[name] = None
    except (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise HermesError(f"{file} is no whole Hermes backup ({error}). Nothing was changed.") from None
    return list(files), links, saved_from


def _members(archive: ZipFile, staged: Path) -> dict[str, ZipInfo]:
    members = {m.filename.replace("\\", "/"): m for m in archive.infolist() if not m.is_dir()}
    members = {name: member for name, member in members.items() if not name.startswith("__MACOSX/")}
    size = sum(member.file_size for member in members.values())
    if size > MAX_BYTES or len(members) > MAX_MEMBERS:
        raise HermesError(f"The archive is over the limit of {MAX_BYTES:,} bytes or {MAX_MEMBERS:,} files.")
    if size > shutil.disk_usage(staged).free:
        raise HermesError(f"The backup needs {size / 1e6:,.0f} MB, and the disk has less. Free some space.")
    for name in members:
        if name.startswith("/") or ".." in name.split("/") or re.match(r"\w:", name):
            raise ValueError(f"{name!r} leads out of the home")
    members = {PurePosixPath(name).as_posix(): member for name, member in members.items()}
    if not members.keys() & MARKS and len({name.partition("/")[0] for name in members}) == 1:  # a zipped folder
        members = {name.partition("/")[2]: member for name, member in members.items()}
    if not members.keys() & MARKS:
        raise ValueError("it has no config.yaml, .env or sessions")
    if any(name.endswith(".db-wal") and member.file_size for name, member in members.items()):
        raise ValueError("a database was copied while in use; make the archive with `hermes backup`")
    return {
        name: member
        for name, member in members.items()
        if not any(LEFT_OUT.fullmatch(part.as_posix()) for part in (PurePosixPath(name), *PurePosixPath(name).parents))
    }


def _profile_named_in(manifest: object) -> str:
    if not isinstance(manifest, dict) or not isinstance(manifest.get("version"), int):
        raise ValueError(f"{MANIFEST} has no version")
    if manifest["version"] > VERSION:
        raise HermesError("This backup was made by a newer Hermes. Run `hermes update` first.")
    return str(manifest.get("profile") or "")


def _is_blocked(home: Path, name: str) -> bool:
    return (home / name).is_dir() or any((home / above).is_file() for above in PurePosixPath(name).parents)


def _same(staged: Path, present: Path) -> bool:
    if not present.exists():
        return False
    if not (is_database(staged) and is_database(present)):
        return filecmp.cmp(staged, present, shallow=False)
    copy = staged.with_name(f"{staged.name}.present")
    try:
        copy_database(present, copy)
        with staged.open("rb") as ours, copy.open("rb") as theirs:
            ours.seek(100)  # the header counts writes
            theirs.seek(100)
            while (block := ours.read(2**20)) == theirs.read(2**20):
                if not block:
                    return True
    except sqlite3.Error:
        return False
    finally:
        copy.unlink(missing_ok=True)
    return False


def _place(staged: Path, target: Path, kept: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if target.exists():
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if is_database(staged) and _is_sound(target):
            try:
                kept.touch(0o600)
                copy_database(target, kept)
                copy_database(staged, target)
            except sqlite3.Error as error:
                raise HermesError(f"Cannot replace {target}: {error}. Stop Hermes, and import again.") from None
            return
        shutil.copy2(target, kept)
    if is_database(staged):  # the side files of a damaged or deleted one would be applied to it
        for ending in ("-wal", "-shm", "-journal"):
            side = Path(f"{target}{ending}")
            if side.exists():
                kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                shutil.move(side, kept.with_name(side.name))
    if target.is_symlink():
        write_atomic(target, staged.read_bytes())
    else:
        shutil.move(staged, target)


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.OperationalError:  # only busy
        return True
    except sqlite3.DatabaseError:
        return False


def _link(home: Path, name: str, target: str) -> None:
    """Restore a symbolic link, unless it leads out of the home.

    Links come last, so that no file of the archive is written through one.
    """
    path = home / name
    ends = (Path(os.path.realpath(place)) for place in (path.parent, path.parent / target))
    if os.path.lexists(path):
        if not path.is_symlink() or os.path.realpath(path) != os.path.realpath(path.parent / target):
            warn(f"{name} is left as it is. In the backup it is a link to {target}.")
    elif not all(end.is_relative_to(home.resolve()) for end in ends):
        warn(f"{name} is a link that leads out of the home, so it is left out.")
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
