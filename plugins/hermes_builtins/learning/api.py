"""For plugins that let the agent change its memory or skills: recording a change, so that it can be undone."""

# mypy: disable-error-code="empty-body"
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from hermes import Profile, Session, hookspec

REVIEW = "review"  # the `source` of a background review's session


class FileChange(NamedTuple):
    """None stands for no file. `mode` is the one to restore it with."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None


class Change(NamedTuple):
    """`kind` names its owner, such as "memory"; `summary` is one line for the user; `data` is the owner's JSON."""

    kind: str
    summary: str
    files: Sequence[FileChange]
    data: Any = None


class LearningHooks:
    @staticmethod
    @hookspec
    def undo_change(profile: Profile, change: Change, force: bool) -> bool | None:
        """Reverse a change of your own kind and return True, or raise `HermesError`. The first answer wins.

        `force` is the user's wish to go ahead although it has been edited since.
        With no answer, its files are put back, unless they have changed since.
        """


def recorded(session: Session, change: Change) -> AbstractContextManager[None]:
    """Make the change inside this. It is recorded first, and shown to the user once made. Safe on a thread."""
    from hermes_builtins.learning.journal import recording

    return recording(session, change)
