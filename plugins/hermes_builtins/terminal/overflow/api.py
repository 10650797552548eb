"""For tools that bound their own output: the session's limits, and a sink for a stream of any size."""

from hermes_builtins.terminal.overflow.capture import Capture
from hermes_builtins.terminal.overflow.limits import Limits, json_size, limits_of
from hermes_builtins.terminal.overflow.saved import saved_folder

__all__ = ["Capture", "Limits", "json_size", "limits_of", "saved_folder"]
