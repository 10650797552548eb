"""The `terminal` section of the config."""

from typing import Annotated

from attrs import field, frozen

from hermes.effects import LOOSENS, RESTRICTS


@frozen
class TerminalSettings:
    backend: Annotated[str, LOOSENS, RESTRICTS] = "local"
    cwd: Annotated[str, LOOSENS] = "."
    timeout: float = 180
    env_passthrough: Annotated[list[str], LOOSENS] = field(factory=list)

    def __attrs_post_init__(self) -> None:
        if self.timeout <= 0:
            raise ValueError("must have a timeout above 0 seconds")
