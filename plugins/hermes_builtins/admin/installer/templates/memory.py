"""A memory provider: it learns after each turn, and recalls before the next."""

import os
import time

from hermes import Session, State, UserMessage, hookimpl
from hermes.store import read_states
from hermes_builtins.ranking.api import best_matches


def _space(session: Session) -> str:
    return f"my-plugin/{session.user}"  # each user of a shared gateway has their own


@hookimpl
async def learn(session: Session) -> None:
    said = [message for message in session.history.entries(UserMessage) if message.origin == "user"]
    key = f"{time.time_ns()}-{os.urandom(2).hex()}"
    await session.store.set_state(State(_space(session), key, {"version": 1, "text": said[-1].text[:1000]}))


@hookimpl
async def recall(session: Session, message: UserMessage) -> str | None:
    notes = [state.value["text"] for state in await read_states(session.store, _space(session))]
    best = await best_matches(session.profile, message.text, notes, limit=3)
    return "\n".join(f"The user once said: {notes[position]}" for position in best) or None
