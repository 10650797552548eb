"""Work that any machine may do. `profile.find(Cluster)` is None where there is only this one."""

# mypy: disable-error-code="empty-body"
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from hermes import Profile, Session, TurnEnded, hookspec
from hermes_builtins.driver.api import Workers

TURN = "turn"
Work = Callable[[str], Awaitable[float | None]]


class ClusterHooks:
    @staticmethod
    @hookspec
    def cluster_work(profile: Profile) -> Mapping[str, Work]:
        """Offer kinds of work to `hermes worker`, by name. Mark it `@hookimpl(optionalhook=True)`.

        Each is given an id, does what is due for it, and may return a time (since the epoch) to be called again.
        One id is worked on by one worker at a time. After a crash or an error it is called again, on any worker.
        """

    @staticmethod
    @hookspec
    def prepare_on_worker(session: Session, frontend: str) -> None:
        """A worker is about to run a session for the frontend of this name: add your plugins to it."""


class Cluster(Protocol):
    async def wake(self, kind: str, id: str) -> None:
        """Have a worker do what is due. Once this returns it will happen, whatever becomes of this process."""

    async def finish(self, kind: str, id: str) -> None:
        """`wake`, and wait until nothing more is due."""


async def run_anywhere(session: Session, frontend: str, go_on: bool = False) -> TurnEnded | None:
    """`session.run`, or in a cluster all that is due for the session, on a worker. Its `history` is kept up to date.

    The worker gets `attended` and `options`. For the session's own plugins, implement `prepare_on_worker`.
    Cancelling this leaves the worker at work.
    """
    workers = session.profile.find(Workers)
    return await (workers.run(session, frontend, go_on) if workers else session.run(go_on=go_on))
