"""Taking a turn's checkpoint, and saving what each call is about to replace or delete."""

import asyncio
import os
import posixpath
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

from hermes import Call, Note, Session, ToolError, ToolResult, UserMessage, Verdict
from hermes.hooks import describe, invoke, log
from hermes_builtins.checkpoints.archive import Archive, Node, Tree, hash_of
from hermes_builtins.checkpoints.losses import CannotSave, files_lost, losses_of
from hermes_builtins.checkpoints.place import NotAFile, Place
from hermes_builtins.checkpoints.scanning import TooLarge

LABEL_CHARS = 60
NAMED_IN_A_LABEL = 3


class Taker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._place = session.local(Place)
        self._lock = asyncio.Lock()
        self._failure = ""
        self._turn = 0  # the checkpoint that the next two are about
        self._tree: Tree | None = None
        self._left_by_calls: dict[str, Node | None] = {}

    @property
    def is_on(self) -> bool:
        return bool(self._session.options.get("checkpoints", self._place.options.enabled))

    async def judge(self, call: Call) -> Verdict | None:
        """What cannot be saved first is not lost without a yes."""
        try:
            lost = await invoke(self._files_lost, call)
        except CannotSave as error:
            return Verdict("ask", f"It would delete or replace {error}. That is too much to save for /rollback.")
        if self._failure and (existing := await invoke(self._existing, [*_declared(call), *lost])):
            return Verdict("ask", f"It would change {existing[0]}, and no checkpoint can be taken: {self._failure}")
        return None

    async def around(self, call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
        declared, lost = _declared(call), []
        with suppress(CannotSave):  # the user has agreed to that
            lost = await invoke(self._files_lost, call)
        try:
            await self._save(declared, lost)
            self._failure = ""
        except Exception as error:
            await self._fail(call, error, [*declared, *lost])
        result = await proceed(call)
        await invoke(self._note_outputs, call, declared)
        return result

    def _files_lost(self, call: Call) -> list[str]:
        return files_lost(self._place, losses_of(call))

    async def _fail(self, call: Call, error: Exception, files: Sequence[str]) -> None:
        log.debug("No checkpoint was taken", exc_info=error)
        if not self._failure:
            self._session.notify(f"No checkpoint was taken, so /rollback cannot undo what follows. {describe(error)}")
        self._failure = describe(error)
        is_agreed = any(verdict.plugin == "checkpoints" for verdict in call.approved)
        if not is_agreed and (existing := await invoke(self._existing, files)):
            raise ToolError(
                f"Not run: {existing[0]} could not be saved first. Make the same call again, to ask the user."
            )

    def _existing(self, paths: Sequence[str]) -> list[str]:
        existing = []
        for path in paths:
            with suppress(OSError):
                if self._place.backend.stat(path).kind == "file":
                    existing.append(path)
        return existing

    async def _save(self, declared: Sequence[str], lost: Sequence[str]) -> None:
        session, files = self._session, list(dict.fromkeys([*declared, *lost]))
        if not files and not self._place.whole:
            return
        async with self._lock:
            # The log says whether this turn has one, so that a turn resumed after a crash keeps its own.
            first = session.history.turn[0] if session.history.turn else None
            note = session.history.note("checkpoints", "taken", newest=1)
            id = note.data["id"] if note and first and note.data["turn"] == first.seq else 0
            if id and not files:
                return
            asked = first.entry.text if first and isinstance(first.entry, UserMessage) else "a command"
            taken = await invoke(self._take, id, f"before: {' '.join(asked.split())[:LABEL_CHARS]}", files)
            if first and not id:
                await session.append(Note("checkpoints", "taken", {"version": 1, "turn": first.seq, "id": taken}))

    def _take(self, id: int, label: str, files: Sequence[str]) -> int:
        with self._place.archive() as archive:
            is_new = not id
            id = id or archive.add(label, self._scan(archive), self._place.options.max_snapshots)
            if is_new or id != self._turn:
                self._turn, self._tree, self._left_by_calls = id, None, {}
            earlier = archive.edited_in(id)
            changed_since = {}
            for path in files:
                try:
                    node = self._place.read(path, archive.put)
                except NotAFile as error:  # the tool is about to find the same, and will say so
                    log.debug("%s is not in the checkpoint: %s", path, error)
                    continue
                archive.add_edited(id, path, node)
                # What a call left there is in the log. Anything else, such as the user's own edit, is nowhere yet.
                if node and not is_new and node != self._left_by_calls.get(path):
                    held = self._held(archive, path, earlier.get(path, node))
                    if not held or held[1] != node[1]:
                        changed_since[path] = node
            if changed_since:
                archive.add_later(id, self._label(changed_since), changed_since)
        return id

    def _held(self, archive: Archive, path: str, edited: Node | None) -> Node | None:
        """What a rollback of this turn would put at `path`."""
        if self._tree is None:
            key = next((each.tree for each in archive.checkpoints() if each.id == self._turn), "")
            self._tree = archive.tree(key) if key else Tree({}, ["."])
        if self._place.is_covered(path, self._tree.skipped):
            return self._tree.nodes.get(posixpath.relpath(path, self._place.root))
        return edited

    def _label(self, files: Mapping[str, Node]) -> str:
        names = [path.removeprefix(posixpath.join(self._place.root, "")) for path in files]
        more = f" and {len(names) - NAMED_IN_A_LABEL:,} more" if len(names) > NAMED_IN_A_LABEL else ""
        return f"later in that turn, only {', '.join(names[:NAMED_IN_A_LABEL])}{more}"

    def _note_outputs(self, call: Call, declared: Sequence[str]) -> None:
        named = [loss.path for loss in losses_of(call) if not loss.is_pattern]
        largest = self._place.options.max_file_size_mb * 2**20
        for path in {*declared, *named}:
            with suppress(OSError, ToolError):
                if self._place.backend.stat(path).size <= largest:
                    self._left_by_calls[path] = self._place.read(path, hash_of)

    def _scan(self, archive: Archive) -> str:
        try:
            return self._place.scan().into(archive) if self._place.whole else ""
        except TooLarge:
            self._place.whole, options = False, self._place.options
            self._session.notify(
                f"The workspace is over {options.max_files:,} files or {options.max_workspace_mb} MB, so checkpoints "
                "cover only the files that calls name. To change that, see `hermes config get checkpoints`."
            )
            return ""


def _declared(call: Call) -> list[str]:
    return [path for path in map(str, call.access.writes) if path != "/" and (path[:1] == "/" or os.path.isabs(path))]
