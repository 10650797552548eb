"""Find and delete stored sessions, and keep their uploads: `profile.get(Sessions)`."""

# mypy: disable-error-code="empty-body"
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol

from hermes import (
    Entry,
    History,
    Note,
    Profile,
    Reconfigured,
    Reply,
    Rewound,
    SessionInfo,
    TurnEnded,
    UserMessage,
    hookspec,
)
from hermes_builtins.lib.lineage import parent_of

__all__ = ["Sessions", "parent_of", "preview_of", "rewinding", "turn_starts"]

PREVIEW_LENGTH = 120
Exporter = Callable[[Profile, Sequence[SessionInfo], IO[bytes]], Awaitable[None]]


class SessionHooks:
    @staticmethod
    @hookspec
    def export_formats() -> Mapping[str, Exporter]:
        """Offer formats to `hermes sessions export --format NAME`. Mark it `@hookimpl(optionalhook=True)`.

        Each is an async function that gets the profile, the chosen sessions and a binary file to write to.
        """

    @staticmethod
    @hookspec
    def session_deleted(profile: Profile, session_id: str) -> None:
        """This process deleted a session: drop what you keep of it. Mark it `optionalhook=True`. Collected."""


class Sessions(Protocol):
    """The service of the plugin `sessions`."""

    async def find(self, reference: str) -> SessionInfo:
        """Return the session that a user means.

        Args:
            reference: An id, a title, the unique start of an id, or `latest`.

        Raises:
            HermesError: No session matches, or several do.
        """

    async def new_workspace(self, session: SessionInfo, here: Path) -> Path | None:
        """Return the `workspace` for `Session.resume`: None, or `here` if its own folder is gone. Tells the user."""

    async def as_markdown(self, session_id: str) -> str:
        """Return a session as Markdown, with its secrets masked. Raises `HermesError` if it has had no message."""

    async def delete(self, session_id: str) -> None:
        """Delete a session and its children, with their uploads and cached embeddings.

        Raises:
            SessionBusy: A process is running one of them.
        """

    def save_upload(self, name: str, data: bytes, user: str = "") -> Path:
        """Save a file that came with a message, and return its path. This blocks.

        End a line of the message's `context` with the path, and the file is deleted with the last session that has it.

        Args:
            name: The file's name, of letters, digits and `_.-`.
            data: Its content.
            user: The session's user, whose sessions can read the file. The owner's always can.
        """

    def uploads_of(self, message: UserMessage) -> list[Path]:
        """Return the paths of the uploads that a message names."""

    async def drop_uploads(self, *messages: UserMessage) -> None:
        """Delete the uploads of messages that are gone, unless a session still uses them."""


def preview_of(message: UserMessage | Reply) -> str:
    """Return the text that a store keeps as `SessionInfo.preview` for a session's first message."""
    return " ".join(message.text.lstrip()[:PREVIEW_LENGTH].split()) or "(no text)"


def turn_starts(history: History) -> list[tuple[int, UserMessage]]:
    """Return the message that began each of the user's turns, with its sequence number, oldest first."""
    starts = []
    between_turns = True
    for seq, _, entry in history.live:
        if isinstance(entry, UserMessage) and between_turns and entry.origin == "user":
            starts.append((seq, entry))
        if isinstance(entry, UserMessage | TurnEnded):
            between_turns = isinstance(entry, TurnEnded)
    return starts


def rewinding(history: History, to: int) -> list[Entry]:
    """Return the entries that rewind to a sequence number.

    A model or personality that was chosen since then stays chosen. So does the latest note of a topic, if its data has
    `"outlasts_rewind": True`.
    """
    dropped = [record.entry for record in history.records[to:]]
    kept: list[Entry] = []
    if any(isinstance(entry, Reconfigured) for entry in dropped):
        kept.append(Reconfigured(history.setup))
    latest = {(entry.plugin, entry.topic): entry for entry in dropped if isinstance(entry, Note)}
    kept += [note for note in latest.values() if isinstance(note.data, dict) and note.data.get("outlasts_rewind")]
    return [Rewound(to), *kept]
