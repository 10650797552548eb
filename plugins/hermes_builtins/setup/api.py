"""Adding to `hermes setup`. Mark the hook `@hookimpl(optionalhook=True)`."""

# mypy: disable-error-code="empty-body"
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hermes import Profile, hookspec

__all__ = ["Step", "steps"]


class Step(NamedTuple):
    """A step of setup. `hermes setup NAME` calls `run`, which may ask questions and raise `HermesError`.

    Plain `hermes setup` runs the step `model`, whose first screen also lists the steps that are `offered`.
    After that, and after a first chat's setup, a terminal gets each step whose `is_needed` returns True.
    """

    name: str
    label: str
    run: Callable[[], None]
    offered: bool = False
    is_needed: Callable[[], bool] | None = None


class SetupHooks:
    @staticmethod
    @hookspec
    def setup_steps(profile: Profile) -> Iterable[Step] | None:
        """Add steps to `hermes setup`. A plain function; the first of a name wins."""


def steps(profile: Profile) -> dict[str, Step]:
    """Return the steps that the profile's plugins offer, by name."""
    answers = reversed(profile.hooks.declared("setup_steps", profile=profile))
    return {step.name: step for _, offered in answers for step in offered}
