"""The dashboard in a window of its own: `hermes desktop`."""

from collections.abc import Mapping

from hermes import hookimpl


@hookimpl
def commands() -> Mapping[str, str]:
    return {"desktop": "hermes_builtins.frontends.desktop.command:desktop"}
