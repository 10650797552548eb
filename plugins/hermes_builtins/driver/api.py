"""Keeping a session running: `async with profile.get(Driver).attach(session) as running`."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple, Protocol, Self

from hermes import Mail, Question, Session, TurnEnded, UserMessage

WhenBusy = Literal["interrupt", "queue", "steer"]
Proceed = Callable[[bool], Awaitable[TurnEnded | None]]


class Ended(NamedTuple):
    """At least one turn has ended since the last outcome, and `turn` is the last of them."""

    turn: TurnEnded


class Parked(NamedTuple):
    """A turn is open and waits. It has no `questions` of its own if it waits for a subagent."""

    questions: tuple[Question, ...]


class Idle:
    """There was nothing to do."""


Outcome = Ended | Parked | Idle


class Frontend:
    """What differs between the users of the driver. Override the parts that you need.

    Attributes:
        name: With a name, the session's turns run on a worker where there is a cluster, and `prepare_on_worker` is
            called with that name. With none, they always run in this process.
    """

    name = ""

    def should_run(self, mail: Sequence[Mail]) -> bool:
        """Return False to leave the open turn, and this waiting mail, to another frontend."""
        return True

    async def run(self, proceed: Proceed, go_on: bool) -> TurnEnded | None:
        """Wrap one run of the session. `proceed(go_on)` does it, and returns what `Session.run` would."""
        return await proceed(go_on)

    def held_up(self, error: Exception) -> None:
        """Tell the user why the session cannot run now. It is called once for a cause, while the driver tries again.

        The error is a `SessionBusy` if another process holds the session.
        """

    async def has_work(self, session: Session) -> bool:
        """Whether background work is under way that `Running.until_quiet` should wait for."""
        answers = await session.hooks.collect("background_work", 2, session=session)
        return any(work.active for _, offered in answers for work in offered)


class Running(Protocol):
    """A session whose turns start as mail comes, from any process. Leaving the `async with` stops that.

    A turn that is under way then stays open, as after a crash. The session itself is not closed.
    """

    @property
    def is_busy(self) -> bool:
        """Whether a turn is running or parked."""

    async def submit(self, message: str | UserMessage, when_busy: WhenBusy = "queue", key: str = "") -> bool:
        """Post a message, and return False if the idempotency `key` was used before.

        `when_busy` says whether it ends the open turn, waits for it, or joins it at its next step.
        """

    def wake(self, go_on: bool = False) -> None:
        """Run what is due. With `go_on`, also take up a turn that was interrupted, failed or left unfinished."""

    async def until_idle(self) -> Outcome:
        """Wait until nothing more can be done. Raises the error if the session cannot run, except `SessionBusy`."""

    async def until_finished(self) -> Ended | Idle:
        """`until_idle`, and wait through a parked turn too, whoever answers it."""

    async def until_quiet(self) -> Outcome:
        """`until_idle`, and wait for background work too, with the turns that its reports start."""

    async def aclose(self) -> None: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *error: object) -> None: ...


class Driver(Protocol):
    def attach(self, session: Session, frontend: Frontend | None = None) -> Running:
        """Start running the session, beginning with what it has open or waiting. Close the result."""


class Workers(Protocol):
    """A cluster provides this, and the driver then has it run the turns of each frontend that has a name."""

    async def run(self, session: Session, frontend: str, go_on: bool) -> TurnEnded | None:
        """Do all that is due for the session elsewhere, and keep its `history` up to date."""
