"""The `sandbox` section of the config."""

from typing import Literal

from attrs import field, frozen


@frozen
class SandboxSettings:
    enabled: bool = True
    engine: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = "auto"
    network: Literal[True, False, "ask"] = "ask"
    writable: list[str] = field(factory=list)
    hidden: list[str] = field(factory=list)
    readable: list[str] = field(factory=list)

    def __attrs_post_init__(self) -> None:
        for path in (*self.writable, *self.hidden, *self.readable):
            if not path.strip() or set(path) & set("*?$\0"):
                raise ValueError(f"must name whole files or folders, with no pattern or unset variable, not {path!r}")
