"""Telling the user which extra to install."""

from importlib.util import find_spec

from hermes import HermesError


def need_extra(extra: str, what: str, *modules: str, otherwise: str = "") -> None:
    """Raise an error that names the command to run, and any other way on, unless these top-level modules are there."""
    if not all(map(find_spec, modules)):
        advice = f"Run `hermes extras install {extra}`. {otherwise}".rstrip()
        raise HermesError(f"{what} needs an extra that is not installed. {advice}")
