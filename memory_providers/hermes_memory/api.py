"""What a memory provider needs beyond the kernel's hooks.

A provider is an ordinary plugin in the entry-point group `hermes.memory_providers`. It is loaded when
`memory.provider` names it, and works beside MEMORY.md and USER.md.
"""

# mypy: disable-error-code="empty-body"
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from hermes import Profile, Session, hookspec

__all__ = ["GROUP", "MemoryProviders", "ProviderSetup", "Setting"]

GROUP = "hermes.memory_providers"


class Setting(NamedTuple):
    """A value that `hermes memory setup` asks for.

    `key` is a dotted config key or, for a `secret`, a variable's name. `url` is where to get one.
    """

    key: str
    description: str = ""
    secret: bool = False
    required: bool = False
    default: str = ""
    choices: Sequence[str] = ()
    url: str = ""


class ProviderSetup(NamedTuple):
    """How to set a provider up.

    With `save`, the answers that are not secret go to it, by key, and not to config.yaml.
    `check` raises `HermesError` if it cannot work with the settings that it now has. It reaches no server.
    """

    settings: Sequence[Setting] = ()
    save: Callable[[Mapping[str, str]], None] | None = None
    check: Callable[[], object] | None = None


class MemoryHooks:
    @staticmethod
    @hookspec
    def memory_setup(profile: Profile) -> ProviderSetup:
        """State what `hermes memory setup` should ask for. A plain function.

        Raise `HermesError` if the provider cannot work here, as when a package is missing.
        """

    @staticmethod
    @hookspec
    def memory_written(session: Session, action: str, target: str, content: str, previous: str) -> bool | None:
        """The `memory` tool changed an entry, or one that it wrote has left the files. Collected; each has 10 seconds.

        `action` is add, replace or remove, and `target` is memory, user or project. `content` is the new
        entry, or the removed one; `previous` is the one that was replaced. An entry that was undone or edited by hand
        comes as a remove, before the next turn. Return False if the provider is not in use in this session: an entry
        that has left then comes as a remove before each turn, until no provider returns False.
        """

    @staticmethod
    @hookspec
    def owner_ids(profile: Profile) -> Sequence[str]:
        """Name the users, such as `telegram:7`, who are known to be the profile's owner. Collected.

        What each has stored under that id is merged into the owner's memory, once, and the owner's searches reach
        their sessions. Mark it `optionalhook=True`.
        """


class MemoryProviders(Protocol):
    """The installed memory providers."""

    def check(self, name: str) -> None:
        """Raise `HermesError` if the provider lacks a package, key or setting. No server is reached."""
