"""Where the files that came with messages are kept. The sandbox opens each user's folder to that user's sessions."""

from pathlib import Path

from hermes import Profile
from hermes_builtins.lib.paths import user_folder_name

__all__ = ["uploads_folder"]


def uploads_folder(profile: Profile, user: str = "") -> Path:
    """Return the folder of a user's uploads. The owner's, for the user "", contains all the others."""
    owners = profile.home / "sessions" / "uploads"
    return owners / f"user-{user_folder_name(user)}" if user else owners
