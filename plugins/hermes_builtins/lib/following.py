"""Following a session's log on a screen, while any process may write to it."""

from collections.abc import Callable
from contextlib import aclosing

from hermes import Delta, Record, Session

__all__ = ["follow_others"]


async def follow_others(
    session: Session, last_shown: Callable[[], int], logged: Callable[[Record], None], streamed: Callable[[Delta], None]
) -> None:
    """Pass on each record that the screen lacks, and the pieces of the reply that comes next, until cancelled.

    Args:
        last_shown: Returns the sequence number of the newest record on the screen, which may have come another way.
        logged: Gets a record, which the session's history may not have yet.
        streamed: Gets a delta, also one of this process's own.
    """
    position = last_shown()
    async with aclosing(session.store.follow(session.id, position)) as events:
        async for event in events:
            if isinstance(event, Record):
                position = event.seq
                if position > last_shown():
                    logged(event)
            # A notice may be this process's own, and belongs to the screen that runs the turn otherwise.
            elif position == last_shown() and event.kind != "notice":
                streamed(event)
