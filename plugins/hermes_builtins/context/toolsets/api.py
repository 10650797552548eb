"""`matching(names, tools)`: the names of the tools that toolset names stand for, as the config reads them."""

from hermes_builtins.context.toolsets.selection import matching

__all__ = ["matching"]
