"""`hermes config`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from hermes import Profile, hookimpl
from hermes.convert import KeyPath
from hermes.plugins import Timeouts

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding


@hookimpl
def settings() -> Mapping[str, type]:
    """The kernel reads these, and declares nothing."""
    return {"database.store": str, "plugins.disabled": list[str], "plugins.timeouts": Timeouts}


@hookimpl
def check_config(profile: Profile) -> Iterable[tuple[KeyPath, str]]:
    from hermes_builtins.config.checks import wrong_values

    return wrong_values(profile)


@hookimpl
def commands() -> Mapping[str, str]:
    return {"config": "hermes_builtins.config.command:config"}


@hookimpl(optionalhook=True)
def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.config.checks import examine

    return examine(profile)
