"""The files of this machine that a call says it accesses."""

import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from hermes import Call
from hermes_builtins.lib.arguments import named_texts
from hermes_builtins.lib.system.api import real_path
from hermes_builtins.terminal.api import BackendPath, workplace


def declared(call: Call, entries: Sequence[PurePath | str]) -> list[str]:
    """Return the real paths among the entries of an `Access`."""
    place = workplace(call.session)
    found: list[str] = []
    is_local = place.backend_name == "local"
    for entry in entries:
        if isinstance(entry, BackendPath):
            if is_local:
                found.append(entry)
        elif _is_path(call, entry):
            path = in_home(call.session.profile.environ, str(entry))
            # The tool may take a relative path from either folder.
            workspace = str(call.session.workspace)
            folders = [workspace, place.directory] if is_local else [workspace]
            found += [real_path(os.path.join(folder, path)) for folder in folders]
    return list(dict.fromkeys(found))


def in_home(environ: Mapping[str, str], path: str) -> str:
    if (path == "~" or path.startswith("~/")) and environ.get("HOME"):
        return environ["HOME"] + path[1:]
    return os.path.expanduser(path)


def _is_path(call: Call, entry: PurePath | str) -> bool:
    """Return whether an entry of an `Access` names a file.

    An entry such as "/" or "todo" only keeps calls in order. A bare name is a file's if the model gave it.
    """
    text = str(entry)
    if "\0" in text:
        return False
    if text == "/":
        return call.arguments.get("path") == "/"
    if isinstance(entry, str) and text.isidentifier():
        return text != call.tool.toolset and any(text == given for _, given in named_texts(call.arguments))
    return True
