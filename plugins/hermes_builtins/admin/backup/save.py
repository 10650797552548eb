"""A home as a zip file, made while Hermes may be running in it."""

import json
import os
import sqlite3
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, printable, say, warn
from hermes.files import open_atomic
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
from hermes_builtins.lib.wording import counted
from hermes_builtins.terminal.sandbox.api import Sandbox


@click.command()
@click.option("-o", "--output", type=UserPath(path_type=Path), default=".", help="A new file, or a folder for it.")
@click.pass_obj
def backup(profile: Profile, output: Path) -> None:
    """Save this home, with its keys and profiles, in a zip file. Hermes can keep running.

    With -p NAME, only that profile is saved. To share one without its keys, use `hermes profile export`.

    Example: hermes backup -o ~/hermes.zip
    """
    target = output / f"hermes-backup-{time.strftime('%Y%m%d-%H%M%S')}.zip" if output.is_dir() else output
    if target.exists():
        raise HermesError(f"{target} exists. Choose another name with -o.")
    if not target.absolute().parent.is_dir():
        raise HermesError(f"The folder {target.parent} does not exist. Create it.")
    paths = list(_files(profile.home, profile.home, frozenset())) if profile.home.is_dir() else []
    if not paths:
        raise HermesError(f"There is nothing in {profile.home} to back up.")
    with (
        tempfile.TemporaryDirectory(prefix=".hermes-backup", dir=target.absolute().parent) as scratch,
        open_atomic(target) as file,
        ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps({"version": VERSION, "profile": profile.name}))
        saved = sum(_add(archive, profile.home, path, Path(scratch)) for path in with_progress(paths, "Saving"))
        missing = _add_outside(archive, profile, Path(scratch))
    if sandbox := profile.find(Sandbox):
        sandbox.hide_archive(target)
    say(
        f"Saved {counted(saved, 'file')} in {target} ({target.stat().st_size / 1e6:,.1f} MB)."
        " It holds your keys: keep it private."
    )
    for problem in missing:
        warn(problem)
    if missing:
        sys.exit(1)


def _add_outside(archive: ZipFile, profile: Profile, scratch: Path) -> list[str]:
    """Add what each profile keeps outside its home. Return a message for each part that could not be read."""
    missing = []
    for home in (profile.home, *sorted(profile.home.glob("profiles/*/"))):
        owner = profile_in(home, profile)
        for name, place in PLACES.items():
            copy = scratch / name
            try:
                place.save(owner, copy)
                if copy.exists():
                    copy.chmod(0o600)
                    archive.write(copy, (home / name).relative_to(profile.home).as_posix())
            except HermesError as error:
                missing.append(f"The backup is incomplete: it lacks {place.name} of the profile {owner.name}. {error}")
            copy.unlink(missing_ok=True)
    return missing


def _files(home: Path, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        name = path.relative_to(home).as_posix()
        if LEFT_OUT.fullmatch(name) or name == MANIFEST or path.name in PLACES:
            continue
        if printable(name) != name:
            warn(f"{name!r} is left out, because its name is not plain UTF-8. Rename it.")
        elif _is_inner_link(home, path):
            yield path
        elif path.is_dir() and path.is_symlink() and folder != home:
            warn(f"{name} is a link to a folder outside the home, so it is left out.")
        elif path.is_dir() and path.resolve() not in above and not home.resolve().is_relative_to(path.resolve()):
            yield from _files(home, path, above | {path.resolve()})
        elif path.is_file() and not (path.suffix == ".lock" and _size(path) == 0):
            yield path


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_inner_link(home: Path, path: Path) -> bool:
    """Return whether this is a link within the home. Only those are saved as links, and not as their target."""
    return path.is_symlink() and Path(os.path.realpath(path)).is_relative_to(home.resolve())


def _add(archive: ZipFile, home: Path, path: Path, scratch: Path) -> bool:
    name = path.relative_to(home).as_posix()
    try:
        if _is_inner_link(home, path):
            link = ZipInfo(name)
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, os.path.relpath(os.path.realpath(path), (home.resolve() / name).parent))
        elif is_database(path):
            copy = scratch / "copy.db"
            copy.touch(0o600)
            copy_database(path, copy)
            archive.write(copy, name)
            copy.unlink()
        else:
            archive.write(path, name)
    except FileNotFoundError:  # it was removed meanwhile
        return False
    except sqlite3.Error as error:
        raise HermesError(f"Cannot copy {path}: {error}. No backup was made. See `hermes doctor`.") from None
    return True
