"""Where the files that came with messages are kept. The sandbox opens each user's folder to that user's sessions."""

import hashlib
from pathlib import Path

from hermes import Profile

__all__ = ["uploads_folder"]


def uploads_folder(profile: Profile, user: str = "") -> Path:
    """Return the folder of a user's uploads. The owner's, for the user "", contains all the others."""
    owners = profile.home / "sessions" / "uploads"
    return owners / f"user-{hashlib.sha256(user.encode(errors='replace')).hexdigest()[:16]}" if user else owners
