"""The entries that providers have heard of, so that they also hear when one leaves the files.

An undo, an editor or another machine may remove an entry while no session is open, so the files are compared with this
record before each turn. Entries that the user wrote by hand are never in it, and so are never sent anywhere.
"""

from typing import Any

from hermes import Session
from hermes.hooks import invoke
from hermes.store import read_state, update_state
from hermes_memory.files import Notebook, read

NAMESPACE = "memory"
VERSION = 1
DEADLINE_SECONDS = 10


async def announce(session: Session, book: Notebook, action: str, old: str, new: str) -> None:
    """Tell the providers of a change to an entry. `old` or `new` is "" where there is none."""
    if not session.hooks.impls("memory_written"):
        return

    written = {"action": action, "target": book.target, "content": new or old, "previous": old if new else ""}
    answers = await session.hooks.collect("memory_written", DEADLINE_SECONDS, session=session, **written)
    all_heard = all(answer is not False for _, answer in answers)
    settled = (old, new) if all_heard else (new,)

    def note(record: Any) -> dict[str, Any] | None:
        entries = [entry for entry in (record["entries"] if record else ()) if entry not in settled]
        if new:
            entries.append(new)
        return {"version": VERSION, "entries": entries} if entries else None

    await update_state(session.store, NAMESPACE, _key(book), note)


async def announce_removals(session: Session, book: Notebook) -> None:
    record = (await read_state(session.store, NAMESPACE, _key(book))).value
    if not record:
        return
    present = await invoke(lambda: {*read(book.path), *read(book.archive)})
    for entry in record["entries"]:
        if entry not in present:
            await announce(session, book, "remove", entry, "")


def _key(book: Notebook) -> str:
    return f"announced/{book.path.relative_to(book.profile.home).as_posix()}"
