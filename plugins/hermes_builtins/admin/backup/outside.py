"""What a profile keeps outside its home: keys in the system keyring, and its data in Postgres.

A backup holds each as a file in the profile's folder. On restoring, that file is put back where it came from, and never
into the home.
"""

import filecmp
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hermes import HermesError, Profile
from hermes.files import read_text, write_atomic
from hermes.secrets import Secrets
from hermes.store import readable
from hermes_builtins.stores.postgres.api import PostgresStores

KEYS_VERSION = 1
MayReplace = Callable[[str], bool]


class Place(NamedTuple):
    """A place outside the home.

    Attributes:
        save: Writes the place's content to a file, or writes nothing if the profile does not use the place.
        restore: Takes the profile, that file, a path for what gets replaced, and a function that asks whether the thing
            that it names may be replaced. It returns whether the place now has all of the file's content.
    """

    name: str
    save: Callable[[Profile, Path], None]
    restore: Callable[[Profile, Path, Path, MayReplace], bool]


def _stored_secrets(profile: Profile) -> Secrets:
    """Return the profile's secrets without the environment's, which would hide those of the same name."""
    return Secrets(profile.home, {}, profile.notify)


def _write_keys(path: Path, keys: dict[str, str]) -> None:
    write_atomic(path, json.dumps({"version": KEYS_VERSION, "keys": keys}), 0o600)


def _save_keys(profile: Profile, target: Path) -> None:
    secrets = _stored_secrets(profile)
    keys = {name: value for name in secrets.keyring_names if (value := secrets.get(name))}
    if keys:
        _write_keys(target, keys)


def _restore_keys(profile: Profile, source: Path, kept: Path, may_replace: MayReplace) -> bool:
    try:
        keys = dict(readable(json.loads(source.read_bytes()), "The backup's list of keys", KEYS_VERSION)["keys"])
    except (ValueError, LookupError, TypeError):
        raise HermesError("The backup's list of keys is damaged.") from None
    secrets = _stored_secrets(profile)
    present = {name: value for name in keys if (value := _key_if_readable(secrets, name))}
    differing = {name: value for name, value in present.items() if value != keys[name]}
    replace = bool(differing) and may_replace(", ".join(differing))
    if replace:
        _write_keys(kept, differing)
    for name, value in keys.items():
        if name not in present or (replace and name in differing):
            secrets.set(name, value)
    return replace or not differing


def _key_if_readable(secrets: Secrets, name: str) -> str | None:
    try:
        return secrets.get(name)
    except HermesError:  # this machine has no keyring, so the key will go into .env
        return None


def _postgres(profile: Profile) -> PostgresStores | None:
    stores = profile.find(PostgresStores)
    return stores if stores and stores.is_chosen else None


def _save_database(profile: Profile, target: Path) -> None:
    try:
        stores = _postgres(profile)
    except HermesError:  # the config is broken, which is a good time for a backup
        if "database" in read_text(profile.config.path).lower():
            raise
        return
    if stores:
        stores.dump(target)


def _restore_database(profile: Profile, source: Path, kept: Path, may_replace: MayReplace) -> bool:
    stores = _postgres(profile)
    if not stores:
        raise HermesError("The profile uses no Postgres here. Set database.url.")
    present = source.with_name(f"{source.name}.present")
    if stores.dump(present):
        if filecmp.cmp(source, present, shallow=False):
            return True
        if not may_replace("all sessions and state in Postgres, for every machine that uses it,"):
            return False
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        present.chmod(0o600)
        present.rename(kept)
    stores.load(source)
    return True


# By the name of their file in a backup. The keys come first, since the database's address may be one.
PLACES = {
    "hermes-backup.keyring": Place("the keys in the system keyring", _save_keys, _restore_keys),
    "hermes-backup.postgres": Place("the data in Postgres", _save_database, _restore_database),
}
