"""The web dashboard: `hermes dashboard`."""

from collections.abc import Mapping

from hermes import hookimpl


@hookimpl
def settings() -> Mapping[str, str]:
    return {"dashboard": "hermes_builtins.frontends.dashboard.options:Options"}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"dashboard": "hermes_builtins.frontends.dashboard.command:dashboard"}
