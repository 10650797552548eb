"""Copying a profile's settings, keys and skills into a new one."""

import shutil
from pathlib import Path

from hermes import HermesError, Profile
from hermes.convert import KeyPath, dotted
from hermes_builtins.admin.profiles import homes
from hermes_builtins.admin.profiles.moving import pattern_for, repoint

CLONED = (
    "config.yaml",
    ".env",
    "SOUL.md",
    "mcp.json",
    "skills",
    "plugins",
    "scripts",
    "skins",
    "tools",
    "lib",
    "config",
)


def clone_into(draft: Path, source: Profile, name: str) -> list[str]:
    """Fill the folder that becomes the profile `name`. Returns what the user should know."""
    _copy_files(source.home, draft)
    repoint(draft, draft.with_name(name), pattern_for(source, CLONED))
    clone = homes.opened(source, draft)
    exclusive = _exclusive_credentials(source)
    variables = sorted(each for each in exclusive if isinstance(each, str))
    for key in source.secrets.keyring_names:
        if key not in variables:
            clone.secrets.set(key, source.secrets.get(key) or "")
    for key in variables:
        if key in clone.secrets.file_values:
            clone.secrets.unset(key)
    left_out = [key for key in variables if source.secrets.file_values.get(key) or key in source.secrets.keyring_names]
    for path in sorted(each for each in exclusive if isinstance(each, tuple)):
        if clone.config.get(path, raw=True):
            clone.config.unset(path)
            left_out.append(dotted(path))

    notes = []
    if left_out:
        notes.append(
            f"Left out, as only one running bot can hold each: {', '.join(left_out)}. "
            f"Give it its own with `hermes -p {name} gateway setup`."
        )
    shared = [key for key in variables if source.environ.get(key) and key not in left_out]
    if shared:
        notes.append(
            f"Your shell exports {', '.join(shared)}, which only one running bot can hold, to every profile. "
            "Keep that in one profile instead, with `hermes config set`."
        )
    return notes


def _copy_files(home: Path, draft: Path) -> None:
    for path in (home / part for part in CLONED):
        if path.is_dir():
            try:
                shutil.copytree(path, draft / path.name, symlinks=True)
            except shutil.Error as error:  # it lists every file that failed
                raise HermesError(f"No profile was made: {error.args[0][0][2]}.") from None
        elif path.exists():
            shutil.copy(path, draft)


def _exclusive_credentials(source: Profile) -> set[str | KeyPath]:
    with homes.with_every_builtin(source) as builtins:
        return {
            credential
            for profile in (builtins, source)
            for _, named in profile.hooks.declared("exclusive_credentials", profile=profile)
            for credential in named
        }
