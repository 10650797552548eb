"""Keeping off the installed plugins that a block list has come to name."""

import time

from hermes import HermesError, Profile
from hermes.files import write_atomic
from hermes_builtins.admin.installer.hook_calls import why_blocked
from hermes_builtins.admin.installer.in_use import is_locked
from hermes_builtins.admin.installer.lock import Entry, read_lock
from hermes_builtins.admin.installer.switches import switch

CHECK_SECONDS = 24 * 3600


def check_daily(profile: Profile) -> None:
    """Fetch the block lists that could name an installed plugin, unless that was tried within a day. It blocks."""
    mark = profile.home / "cache" / "block-lists.checked"
    if mark.exists() and 0 <= time.time() - mark.stat().st_mtime < CHECK_SECONDS:
        return
    write_atomic(mark, "")  # first, so that a list that is slow to answer does not delay every exit
    for entry in read_lock(profile.home)["plugins"].values():
        why_blocked(profile, entry)
    turn_off_blocked(profile)


def turn_off_blocked(profile: Profile) -> None:
    """The config then holds the verdict, so that a start need not read any list."""
    hermes = profile.command
    for name, entry in read_lock(profile.home)["plugins"].items():
        disabled = profile.config.section("plugins.disabled", list[str])
        is_on = any(plugin not in disabled for plugin in entry["plugins"])
        reason = why_blocked(profile, entry, offline=True) if is_on else ""
        if not reason:
            continue
        switch(profile, entry["plugins"], on=False)
        profile.notify(f"{reason} It is turned off from the next start. To remove it: {hermes} plugins remove {name}")
        if is_locked(profile.home / "gateway.lock"):
            profile.notify(f"The gateway still runs it, until: {hermes} gateway restart")


def refuse_to_turn_on(profile: Profile, entry: Entry) -> None:
    reason = why_blocked(profile, entry, offline=True)
    if reason:
        raise HermesError(f"{reason} It stays off. If the list has changed, `plugins marketplace update` fetches it.")
