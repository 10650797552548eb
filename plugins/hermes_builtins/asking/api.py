"""Asking before a change, and asking for a key, in ways that also work with no terminal."""

import sys

import click

from hermes import HermesError
from hermes.cli import printable, warn
from hermes.secrets import is_secret_name


def agreed(question: str, yes: bool = False, default: bool = False) -> bool:
    """Ask, unless the user said `yes` beforehand. The end of the input is a no."""
    try:
        return yes or click.confirm(printable(question), default, err=True)
    except click.Abort as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        warn("\nThere was no answer. Add -y to agree beforehand.")
        return False


def confirm(question: str, yes: bool = False) -> None:
    if not agreed(question, yes):
        raise HermesError("Nothing was changed.")


def ask_for_variable(name: str, description: str = "", default: str = "", yes: bool = False) -> str:
    """A key's or variable's value, or nothing if it is skipped. With `yes`, only a terminal is asked."""
    if yes and not sys.stdin.isatty():
        return default
    question = printable(f"{name}{description and f', {description}'} ({default or 'Enter skips'})")
    try:
        hidden = is_secret_name(name) and sys.stdin.isatty()
        return str(click.prompt(question, default, hidden, show_default=False, err=True)).strip()
    except click.Abort as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        return default
