"""Answering a question of another session or process, and carrying its turn on."""

import asyncio
from collections.abc import Callable
from typing import cast

from hermes import (
    Answer,
    Delta,
    HermesError,
    History,
    Profile,
    Question,
    Record,
    Session,
    SessionBusy,
    SlashResult,
    TurnEnded,
)
from hermes.questions import open_questions
from hermes_builtins.approvals.api import describe_question

POLL_SECONDS = 0.2


async def waiting_calls(profile: Profile) -> list[tuple[str, float, Question]]:
    """Each with its session's id and the time of asking."""
    found = await open_questions(await profile.store())
    questions = [(session, record.time, cast(Question, record.entry)) for session, record in found]
    return [row for row in questions if row[2].verdicts]


async def resolve(
    profile: Profile, id: str, text: str, reason: str = "", notify: Callable[[str], None] | None = None
) -> TurnEnded | None:
    """None if the turn parks again."""
    sessions = {question.id: session for session, _, question in await waiting_calls(profile)}
    id, tell = only_match(id, list(sessions), "waiting question", "list"), notify or profile.notify

    def show(event: Record | Delta) -> None:
        if isinstance(event, Delta) and event.kind == "notice":
            tell(event.text)

    async with await Session.resume(profile, sessions[id]) as session:
        session.listen(show)
        note = reason and f"The user refused it: {reason}"
        # The key makes the first answer the only one; a second command just carries the turn on.
        if not await session.post(Answer(id, text, by="user", note=note), key=f"answer/{id}"):
            tell("It was answered before, and that answer stands.")
        ending = await _carry_on(session)
    # A parent may be parked on its child. Where there is a chat to notify, the chat runs the parent.
    while ending and session.parent and not notify and History(await session.store.read(session.parent)).in_turn:
        async with await Session.resume(profile, session.parent) as session:
            session.listen(show)
            ending = await _carry_on(session)
    return ending


async def answer_from_chat(text: str, session: Session, start: str) -> SlashResult:
    """`/approve` and `/deny` reach only this session's own questions, and those of its children."""
    family = {session.id, *(child.id for child in await session.store.sessions(1000, {"parent": session.id}))}
    asked = {question.id: (id, question) for id, _, question in await waiting_calls(session.profile) if id in family}
    if not start.strip() and len(asked) != 1:
        shown = [f"{id}  {describe_question(question)}" for id, (_, question) in asked.items()]
        return SlashResult("\n".join([*shown, "Name one by its id." if shown else "Nothing is waiting."]))
    id = only_match(start.strip() or next(iter(asked)), list(asked), "waiting question of this session", "list")
    if asked[id][0] == session.id:
        await session.post(Answer(id, text, by="user"), key=f"answer/{id}")
        return SlashResult(go_on=True)
    ending = await resolve(session.profile, id, text, notify=session.notify)
    return SlashResult(ending.answer or ending.reason if ending else "")


async def _carry_on(session: Session) -> TurnEnded | None:
    """Run the turn to its end, or wait while another process does."""
    seen = History(session.history.records)
    while seen.in_turn:
        try:
            return await session.run() or (None if session.history.in_turn else session.history.ending)
        except SessionBusy:
            await asyncio.sleep(POLL_SECONDS)
        for record in await session.store.read(session.id, len(seen.records)):
            if isinstance(record.entry, TurnEnded):
                return record.entry
            if isinstance(record.entry, Question):
                session.notify(f"The turn goes on in another process, which asks: {describe_question(record.entry)}")
            seen.extend([record])
    return seen.ending


def only_match(start: str, ids: list[str], what: str, listing: str) -> str:
    found = [id for id in ids if start.strip() and id.startswith(start.strip().lower())]
    if len(found) != 1:
        count = "More than one" if found else "No"
        raise HermesError(f"{count} {what} has an id that starts with {start!r}. See `hermes approvals {listing}`.")
    return found[0]
