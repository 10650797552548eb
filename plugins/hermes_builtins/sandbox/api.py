"""What other plugins may ask of the sandbox (`profile.find(Sandbox)`), and what it asks of them."""

# mypy: disable-error-code="empty-body"
from typing import NamedTuple, Protocol

from hermes import Call, Session, Verdict, hookspec


class Connection(NamedTuple):
    """Where a command wants to connect to.

    A port of this machine has the host `localhost`. A Unix socket has its path as the host, and the port 0.
    `names` holds all that the host goes by, its address included.
    """

    host: str
    port: int
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.port:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Sandbox(Protocol):
    async def confines(self, call: Call) -> bool:
        """Whether this call's command would run in the OS sandbox, or on a backend that is `isolated`."""

    def serves(self, session: Session, address: str, port: int) -> bool:
        """Whether a server that this session's commands started is what listens at this IP address and port."""


class SandboxHooks:
    @staticmethod
    @hookspec
    def judge_connection(call: Call, connection: Connection, question: Verdict) -> Verdict | None:
        """A sandboxed command is about to connect somewhere other than its session's own servers.

        The strictest verdict wins, and an error refuses. With none, public registries and the user's own
        indexes are allowed, and for any other place the user is asked `question`.
        """
