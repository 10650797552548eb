"""`hermes security audit`."""

from collections.abc import Mapping
from typing import Annotated, Any

from hermes import hookimpl
from hermes.effects import SENDS_DATA


@hookimpl
def settings() -> Mapping[str, Any]:
    return {"security.osv_url": Annotated[str, SENDS_DATA]}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"security": "hermes_builtins.admin.audit.command:security"}
