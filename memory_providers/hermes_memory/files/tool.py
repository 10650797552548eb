"""The `memory` tool."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from hermes import Call, Session, ToolError, ToolResult
from hermes.cli import printable
from hermes.convert import from_typed
from hermes.hooks import invoke
from hermes_builtins.learning.api import Change, FileChange, recorded
from hermes_memory.files import SEPARATOR, Notebook, notebooks, parse
from hermes_memory.files.copies import announce
from hermes_memory.files.edits import Draft, describe_archived, edit
from hermes_memory.files.recall import SeenEntries
from hermes_memory.files.undo import Edit, as_data

MAX_OPERATIONS = 100
VERBS = {"add": "added", "replace": "replaced", "remove": "removed"}


@frozen
class Operation:
    action: Literal["add", "replace", "remove"]
    content: str = ""
    old_text: str = ""


def check(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    _operations(arguments)
    return {name: value for name, value in arguments.items() if value is not None} | {
        "target": from_typed(arguments.get("target") or "memory", str, ("target",)).strip().lower()
    }


def question(call: Call) -> str:
    """What a call of this tool, or of a file tool, would do to memory, if anything."""
    if call.name != "memory":
        folder = (call.session.profile.home / "memories").resolve()
        files = {book.path.resolve() for book in notebooks(call.session)}
        paths = (Path(path) for path in call.access.writes)
        return "this edits a memory file" if any(path in files or path.is_relative_to(folder) for path in paths) else ""
    steps = (
        " ".join([op.action, *map(repr, filter(None, (op.old_text, op.content)))]) for op in _operations(call.arguments)
    )
    return f"this changes memory ({call.arguments['target']}): {'; '.join(steps)}"


async def run(call: Call) -> dict[str, Any] | ToolResult:
    session = call.session
    target = call.arguments["target"]
    books = {book.target: book for book in notebooks(session) if book.writable}
    if target not in books:
        raise ToolError(f"There is no target {target!r} here. Use one of: {', '.join(books)}.")
    book = books[target]
    writing = _Writing(session, books[target], _operations(call.arguments))
    try:
        draft = await invoke(edit, book, writing.apply)
    except ToolError as error:
        live = parse(writing.text)
        failure = {"success": False, "error": f"{error} Nothing was changed.", "current_entries": live}
        return ToolResult(json.dumps(failure | {"usage": book.usage(live)}, ensure_ascii=False), "error")
    if writing.moved:
        session.notify(describe_archived(book, writing.moved))
    for change in writing.edits:
        writing.seen.add(change.new)
        await announce(session, book, change.action, change.old, change.new)
    moved = f"{len(writing.moved)} older entries moved to the archive, and are recalled when relevant. "
    return {
        "success": True,
        "done": True,
        "target": target,
        "usage": book.usage(draft.live),
        "entry_count": len(draft.live),
        "message": " ".join(writing.messages),
        "note": f"{moved if writing.moved else ''}Do not repeat this call.",
    }


def _operations(arguments: Mapping[str, Any]) -> list[Operation]:
    def given(fields: Any) -> Any:  # models write null for "not given"
        return {key: value for key, value in fields.items() if value is not None} if type(fields) is dict else fields

    if listed := from_typed(arguments.get("operations") or [], list[Any], ("operations",)):
        if arguments.get("content") or arguments.get("old_text"):
            raise ValueError("give either operations, or one action with its content and old_text.")
        if len(listed) > MAX_OPERATIONS:
            raise ValueError(f"operations can hold {MAX_OPERATIONS} items.")
        operations: list[Operation] = from_typed([*map(given, listed)], list[Operation], ("operations",))
    else:
        operations = [from_typed(given(dict(arguments)), Operation, ())]
    for operation in operations:
        if operation.action != "remove" and not parse(printable(operation.content)):
            raise ValueError(f"{operation.action} needs content.")
        if operation.action != "add" and not operation.old_text.strip():
            raise ValueError(f"{operation.action} needs old_text, a piece of the entry.")
    return operations


class _Writing:
    """One call's operations, and what came of them."""

    def __init__(self, session: Session, book: Notebook, operations: Sequence[Operation]) -> None:
        self.session = session
        self.book = book
        self.operations = operations
        self.seen = session.local(SeenEntries).entries.setdefault(book.path, set())

    def apply(self, draft: Draft) -> AbstractContextManager[None]:
        self.text = draft.text
        self.edits: list[Edit] = []
        self.messages: list[str] = []
        self.moved: list[str] = []
        for operation in self.operations:
            self.messages.append(self._apply_one(draft, operation))
        self.moved = draft.make_room(keep={change.new for change in self.edits}) if self.edits else []
        return recorded(self.session, self._change(draft)) if self.edits else nullcontext()

    def _apply_one(self, draft: Draft, operation: Operation) -> str:
        new = "" if operation.action == "remove" else self._entry(operation.content)
        old = "" if operation.action == "add" else self._match(draft, operation.old_text)
        key = _plain(new)
        twin = next((entry for entry in (*draft.live, *draft.archived) if entry != old and _plain(entry) == key), "")
        if old == new or (twin and not old):
            return "Entry already exists (no duplicate added)."
        place = draft.drop(old) if old else None
        if new and not twin:
            draft.live.insert(len(draft.live) if place is None else place, new)
        self.edits.append(Edit(old, "" if twin else new, place))
        return f"Entry {VERBS[operation.action]}."

    def _entry(self, content: str) -> str:
        entry, *more = parse(printable(content.replace("\r\n", "\n").replace("\r", "\n")))
        if more:
            raise ToolError("A line with only § separates entries. Leave it out, or add each entry in `operations`.")
        if self.session.profile.secrets.mask(entry) != entry:
            raise ToolError("The entry holds a secret. Save where the secret is kept, never its value.")
        if len(entry) > self.book.limit:
            raise ToolError(
                f"The entry has {len(entry):,} characters, and the limit is {self.book.limit:,}. Shorten it."
            )
        return entry

    def _match(self, draft: Draft, old_text: str) -> str:
        """The one entry meant: the whole of one wins over a piece, and a current one over an archived one."""
        piece = _plain(old_text)
        mask = self.session.profile.secrets.mask
        shown = (lambda entry: _plain(mask(entry))) if "[secret]" in piece else _plain
        live, archived = ([e for e in entries if piece in shown(e)] for entries in (draft.live, draft.archived))
        holding = [*live, *archived]
        found = (
            [e for e in holding if e == old_text.strip()]
            or [e for e in holding if shown(e) == piece]
            or live
            or archived
        )
        if not found:
            raise ToolError(f"No entry holds {old_text!r}.")
        if len(found) > 1:
            starts = [entry[:80] for entry in found[:5]]
            raise ToolError(f"{len(found)} entries hold {old_text!r}, such as {starts}. Give a longer piece.")
        return self._without_outside_text(draft, found[0], piece)

    def _without_outside_text(self, draft: Draft, entry: str, piece: str) -> str:
        """Text appended by hand with no § line joins the last entry. The model never saw it, so it must stay."""
        if entry in self.seen or entry not in draft.live:
            return entry
        grown = [old for old in self.seen - {*draft.live} if entry.startswith(old) and piece in _plain(old)]
        if not grown:
            return entry
        known = max(grown, key=len)
        place = draft.live.index(entry)
        draft.live[place : place + 1] = [known, *parse(entry.removeprefix(known))]
        return known

    def _change(self, draft: Draft) -> Change:
        profile = self.session.profile
        book = self.book
        summary = "; ".join(f"{VERBS[change.action]} “{change.new or change.old}”" for change in self.edits)
        archive_note = f", {len(self.moved)} archived" if self.moved else ""
        summary = f"Memory ({book.target}{archive_note}): {summary}"
        # The archive is too large to copy each time, so what left it is shown as leaving the file.
        before = [change.old for change in self.edits if change.old and change.place is None] + parse(self.text)
        old, new = (profile.secrets.mask(SEPARATOR.join(entries)).encode() for entries in (before, draft.live))
        return Change(
            "memory", summary, [FileChange(book.path, old, new)], as_data(profile, book, self.edits, self.moved)
        )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
