"""Locks that show what is running on this machine: a scheduler, or an open chat."""

from typing import IO, Literal

from hermes import Profile
from hermes.files import take_lock

Holder = Literal["scheduler", "chat"]


def lock_file(profile: Profile, holder: Holder) -> IO[bytes]:
    folder = profile.home / "cron" / ".locks"
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / f"{holder}.lock").open("ab")


def is_scheduler_running(profile: Profile) -> bool:
    """Return whether a scheduler runs. A cluster's may be on any machine, and is taken to be up."""
    return (
        bool(profile.config.get("cluster.temporal")) or _is_held(profile, "scheduler") or is_original_running(profile)
    )


def is_original_running(profile: Profile) -> bool:
    """Return whether the original's gateway runs on this home.

    Both gateways lock `gateway.lock`, but only the original writes `gateway.pid`, and ours removes one that was left.
    """
    if not (profile.home / "gateway.pid").exists():
        return False
    with (profile.home / "gateway.lock").open("ab") as file:
        return not take_lock(file, wait=False)


def is_chat_open(profile: Profile) -> bool:
    return _is_held(profile, "chat")


def _is_held(profile: Profile, holder: Holder) -> bool:
    with lock_file(profile, holder) as file:
        return not take_lock(file, wait=False)
