"""Where profiles live, what they may be called, and making one appear whole."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes import HermesError, Profile
from hermes.convert import did_you_mean
from hermes.files import read_text, write_atomic

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
RESERVED = ("hermes", "default", "test", "tmp", "root", "sudo")
FOLDERS = ("memories", "skills", "cron", "workspace")


def names(root: Path) -> list[str]:
    return ["default", *sorted(path.name for path in root.glob("profiles/*/") if NAME.fullmatch(path.name))]


def home_of(root: Path, name: str) -> Path:
    name = name.strip().lower()
    known = names(root)
    if name not in known:
        raise HermesError(f"There is no profile {name!r}.{did_you_mean(name, known)} See `hermes profile list`.")
    return root if name == "default" else root / "profiles" / name


def free_home(root: Path, name: str, advice: str = "Choose another name.") -> Path:
    name = name.strip().lower()
    if not NAME.fullmatch(name):
        raise HermesError(f"{name!r} cannot name a profile. Use up to 64 letters from a to z, digits, - and _.")
    if name in RESERVED:
        raise HermesError(f"The name {name} is reserved. {advice}")
    home = root / "profiles" / name
    if home.exists():
        raise HermesError(f"The profile {name} exists. {advice}")
    return home


def opened(current: Profile, home: Path) -> Profile:
    """Another profile, with none of its own plugins' code run."""
    return Profile(home, safe_mode=True, environ=current.environ, notify=current.notify)


def with_its_plugins(current: Profile, home: Path) -> Profile:
    """Another profile, with the plugins that the user has installed in it."""
    if home == current.home:
        return current
    return Profile(home, safe_mode=current.asked_for_safe_mode, environ=current.environ, notify=current.notify)


@contextmanager
def with_every_builtin(current: Profile) -> Iterator[Profile]:
    """Yield an empty profile, for the declarations of plugins that are off in the user's own."""
    with tempfile.TemporaryDirectory(prefix="hermes-") as scratch:
        yield opened(current, Path(scratch))


def sticky(root: Path) -> str:
    return read_text(root / "active_profile").strip().lower() or "default"


def make_sticky(root: Path, name: str) -> None:
    path = root / "active_profile"
    if name == "default":
        path.unlink(missing_ok=True)
    else:
        write_atomic(path, f"{name}\n")


@contextmanager
def building(home: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then becomes `home` in one rename."""
    home.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f".{home.name}-", dir=home.parent))
    try:
        yield draft
        for folder in FOLDERS:
            (draft / folder).mkdir(exist_ok=True)
        draft.rename(home)
    finally:
        if draft.exists():
            shutil.rmtree(draft)


def discard(home: Path) -> None:
    """Delete a home. It is renamed first, so it is gone at once, however long its files take."""
    if home.is_symlink():
        home.unlink()
        return
    doomed = Path(tempfile.mkdtemp(prefix=f".{home.name}-", dir=home.parent))
    home.rename(doomed / home.name)
    shutil.rmtree(doomed)
