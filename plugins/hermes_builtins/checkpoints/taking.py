"""Taking a turn's checkpoint."""

import asyncio
from collections.abc import Sequence

from hermes import HermesError, Note, Session, UserMessage
from hermes.hooks import invoke, log
from hermes_builtins.checkpoints.archive import Archive
from hermes_builtins.checkpoints.place import Place
from hermes_builtins.checkpoints.scanning import TooLarge

LABEL_CHARS = 60


class Taker:
    def __init__(self, session: Session) -> None:
        self._session, self._place, self._lock = session, session.local(Place), asyncio.Lock()
        self._failed = False

    async def before_change(self, written: Sequence[str]) -> None:
        """`written` holds the paths that a call is about to change; "/" stands for any."""
        session, files = self._session, [path for path in written if path != "/"]
        if not session.options.get("checkpoints", self._place.options.enabled) or not (files or self._place.whole):
            return
        async with self._lock:
            # The log says whether this turn has one, so that a turn resumed after a crash keeps its own.
            first = session.history.turn[0] if session.history.turn else None
            note = session.history.note("checkpoints", "taken", newest=1)
            id = note.data["id"] if note and first and note.data["turn"] == first.seq else 0
            if id and not files:
                return
            asked = first.entry.text if first and isinstance(first.entry, UserMessage) else "a command"
            try:
                taken = await invoke(self._take, id, f"before: {' '.join(asked.split())[:LABEL_CHARS]}", files)
            except (HermesError, OSError) as error:
                if not self._failed:
                    session.notify(f"No checkpoint was taken, so /rollback cannot undo what follows. {error}")
                self._failed = True
                return
            if first and not id:
                await session.append(Note("checkpoints", "taken", {"version": 1, "turn": first.seq, "id": taken}))

    def _take(self, id: int, label: str, files: Sequence[str]) -> int:
        with self._place.archive() as archive:
            id = id or archive.add(label, self._tree(archive), self._place.options.max_snapshots)
            for path in files:
                try:
                    archive.add_edited(id, path, self._place.read(archive, path))
                except OSError as error:  # the tool is about to find the same, and will say so
                    log.debug("%s is not in the checkpoint: %s", path, error)
        return id

    def _tree(self, archive: Archive) -> str:
        try:
            return self._place.scan(archive) if self._place.whole else ""
        except TooLarge:
            self._place.whole, options = False, self._place.options
            self._session.notify(
                f"The workspace is over {options.max_files:,} files or {options.max_workspace_mb} MB, so checkpoints "
                "cover only the files that tools edit. To change that, see `hermes config get checkpoints`."
            )
            return ""
