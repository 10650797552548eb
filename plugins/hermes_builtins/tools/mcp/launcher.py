"""Runs a server's script on Hermes's Python. Most were written when `MCPServer` was called `FastMCP`."""

import os
import runpy
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def renamed(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module("mcp.server.mcpserver"), "MCPServer" if name == "FastMCP" else name)


if __name__ == "__main__":
    sys.modules["mcp.server.fastmcp"] = older = ModuleType("mcp.server.fastmcp")
    vars(older)["__getattr__"] = renamed
    del sys.argv[0]
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
    runpy.run_path(sys.argv[0], run_name="__main__")
