"""Files that came with messages. Each is named by its content, so sessions and their branches may share one."""

import hashlib
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from hermes import Profile, SessionInfo, Store, UserMessage
from hermes.files import write_atomic
from hermes.hooks import invoke
from hermes_builtins.lib.uploads import uploads_folder

# A session names a file where it was saved, and earlier releases saved it in cache/.
PARENTS = ("sessions", "cache")
_SAVED = re.compile(
    r"[\\/](sessions|cache)[\\/]uploads[\\/]((?:user-[0-9a-f]{16}[\\/])?[0-9a-f]{16})[\\/](\w[\w.-]*|-[\w.-]*)$",
    re.MULTILINE,
)


def save(profile: Profile, name: str, data: bytes, user: str) -> Path:
    path = uploads_folder(profile, user) / hashlib.sha256(data).hexdigest()[:16] / name
    write_atomic(path, data, mode=0o600)
    return path


def paths_in(profile: Profile, messages: Iterable[object]) -> set[Path]:
    contexts = (message.context for message in messages if isinstance(message, UserMessage))
    saved = (found for context in contexts for found in _SAVED.findall(context))
    return {profile.home / parent / "uploads" / digest / name for parent, digest, name in saved}


class Uploads:
    """An index of which sessions use which uploaded files.

    A log is read once while it stays as it is, however many are deleted.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._logged: dict[SessionInfo, set[Path]] = {}

    async def of(self, store: Store, session_id: str) -> set[Path]:
        if not any((self._profile.home / parent / "uploads").exists() for parent in PARENTS):
            return set()
        return await self._in_inbox(store, session_id) | await self._in_log(store, session_id)

    async def remove_unused(self, store: Store, paths: set[Path]) -> None:
        unused = {path.parent for path in paths if path.exists()}
        for session in await store.sessions(sys.maxsize) if unused else ():
            # The inbox comes first, since a message moves from there to the log.
            used = await self._in_inbox(store, session.id)
            if session not in self._logged:
                self._logged[session] = await self._in_log(store, session.id)
            unused -= {path.parent for path in used | self._logged[session]}
            if not unused:
                return
        for folder in unused:
            await invoke(shutil.rmtree, folder)

    async def _in_inbox(self, store: Store, session_id: str) -> set[Path]:
        return paths_in(self._profile, [mail.content for mail in await store.inbox(session_id)])

    async def _in_log(self, store: Store, session_id: str) -> set[Path]:
        return paths_in(self._profile, [record.entry for record in await store.read(session_id)])
