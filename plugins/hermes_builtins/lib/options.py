"""Command-line options that many commands share, and those that plugins add through `chat_options`."""

import click

__all__ = ["RemoteOption", "json_option", "yes_option"]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
"""Gives a command `--json`, as its parameter `as_json`."""
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
"""Gives a command `-y` and `--yes`, as its parameter `yes`."""


class RemoteOption(click.Option):
    """An option that a screen may also set on a server's session. It must lift no guard, and name no file."""
