"""The `Sessions` service."""

import sys
from pathlib import Path

from hermes import HermesError, History, Profile, SessionInfo, UserMessage
from hermes.convert import did_you_mean
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.sessions.uploads import Uploads, paths_in, save


class SessionService(Sessions):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._uploads = Uploads(profile)

    async def find(self, reference: str) -> SessionInfo:
        store = await self._profile.store()
        wanted = reference.strip()
        if wanted.lower() == "latest":
            latest = await store.sessions(1, {"source": "cli", "parent": ""})
            if not latest:
                raise HermesError("There is no earlier session to go on with. Start one without -c or -r.")
            return latest[0]
        for field in ("id", "title"):
            exact = await store.sessions(1, {field: wanted}) if wanted else []
            if exact:
                return exact[0]
        everything = await store.sessions(sys.maxsize) if wanted else []
        for session in everything:
            if session.title.casefold() == wanted.casefold():
                return session
        starting = [session for session in everything if session.id.startswith(wanted)]
        if len(starting) > 1:
            raise HermesError(f"{len(starting)} session ids start with {wanted!r}. Give more of it.")
        if not starting:
            hint = did_you_mean(wanted, (session.title for session in everything[:1000] if session.title))
            raise HermesError(f"No session has the id or title {wanted!r}.{hint} See `hermes sessions list`.")
        return starting[0]

    async def new_workspace(self, session: SessionInfo, here: Path) -> Path | None:
        if Path(session.workspace).is_dir():
            return None
        if History(await (await self._profile.store()).read(session.id)).in_turn:
            return None  # its open calls were meant for the other folder
        self._profile.notify(f"This session's folder, {session.workspace}, is gone. It works in {here}.")
        return here

    async def as_markdown(self, session_id: str) -> str:
        from hermes_builtins.sessions.markdown import as_markdown

        store = await self._profile.store()
        found = await store.sessions(1, {"id": session_id})
        if not found:
            raise HermesError(f"The session {session_id} has no messages. Send one first.")
        return as_markdown(self._profile, found[0], await store.read(session_id))

    async def delete(self, session_id: str) -> None:
        await self.delete_alone(session_id)
        for child in await (await self._profile.store()).sessions(sys.maxsize, {"parent": session_id}):
            await self.delete(child.id)

    async def delete_alone(self, session_id: str) -> None:
        """Delete a session, and leave its children."""
        from hermes_builtins.sessions.vectors import forget

        store = await self._profile.store()
        uploads = await self._uploads.of(store, session_id)
        await store.delete(session_id)
        await forget(self._profile, session_id)
        await self._uploads.remove_unused(store, uploads)
        await self._profile.hooks.collect("session_deleted", profile=self._profile, session_id=session_id)

    def save_upload(self, name: str, data: bytes, user: str = "") -> Path:
        return save(self._profile, name, data, user)

    def uploads_of(self, message: UserMessage) -> list[Path]:
        return sorted(paths_in(self._profile, [message]))

    async def drop_uploads(self, *messages: UserMessage) -> None:
        await self._uploads.remove_unused(await self._profile.store(), paths_in(self._profile, messages))
