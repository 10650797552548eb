"""The files that a command names for deleting or replacing."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from hermes import Call
from hermes_builtins.checkpoints.place import Place
from hermes_builtins.checkpoints.scanning import MARKS_OF_MADE_FOLDERS, NEVER_COVERED
from hermes_builtins.risks.api import Loss, Setting, read_command
from hermes_builtins.terminal.api import Backend, Kind, command_of, workplace


class CannotSave(Exception):
    """Its text names a path, and why it cannot be saved."""


def losses_of(call: Call) -> Sequence[Loss]:
    """It blocks. What is typed into a running program is left out, since nobody knows that program's folder."""
    if call.name == "process" or not (command := command_of(call)).strip():
        return ()
    place = workplace(call.session)
    directory = place.resolve(call.arguments.get("workdir") or ".")
    return _losses(command, Setting(directory, place.resolve("~"), place.start_directory, confined=True))


@lru_cache(4)  # a call is read to be judged, and again to be run
def _losses(command: str, setting: Setting) -> Sequence[Loss]:
    return read_command(command, setting).losses


def files_lost(place: Place, losses: Sequence[Loss]) -> list[str]:
    """The existing files, with links resolved. It blocks, and raises `CannotSave` past the limits of a checkpoint."""
    options = place.options
    sizes: dict[str, int] = {}
    total = 0
    for loss in losses:
        for path in _files(place.backend, loss):
            try:
                info = place.backend.stat(path)
            except OSError:  # it is not there, or the command cannot reach it either
                continue
            if info.kind != "file" or path in sizes:
                continue
            sizes[path] = info.size
            total += info.size
            if info.size > options.max_file_size_mb * 2**20:
                raise CannotSave(f"{path}, which is over {options.max_file_size_mb} MB")
            if total > options.max_workspace_mb * 2**20 or len(sizes) > options.max_files:
                raise CannotSave(f"{loss.path}: over {options.max_files:,} files or {options.max_workspace_mb} MB")
    return list(sizes)


def _files(backend: Backend, loss: Loss) -> Iterator[str]:
    for path in _matches(backend, loss.path) if loss.is_pattern else [loss.path]:
        folder, name = posixpath.split(path)
        real = backend.resolve(path)
        if not loss.removes:
            yield real
        elif real == posixpath.join(backend.resolve(folder), name):  # to remove a link loses no content
            yield from _under(backend, real)


def _under(backend: Backend, top: str) -> Iterator[str]:
    """`top` and the files under it, less the folders that a tool can make again."""
    yield top
    folders = [top]
    while folders:
        folder = folders.pop()
        entries = _entries(backend, folder)
        if posixpath.basename(folder) in NEVER_COVERED or not MARKS_OF_MADE_FOLDERS.isdisjoint(entries):
            continue
        for name, kind in entries.items():
            if kind == "folder":
                folders.append(posixpath.join(folder, name))
            elif kind == "file":
                yield posixpath.join(folder, name)


def _matches(backend: Backend, pattern: str) -> list[str]:
    paths = ["/"]
    for part in filter(None, pattern.split("/")):
        if set(part).isdisjoint("*?["):
            paths = [posixpath.join(path, part) for path in paths]
        else:
            paths = [
                posixpath.join(path, name) for path in paths for name in _entries(backend, path) if _fits(name, part)
            ]
    return paths


def _fits(name: str, part: str) -> bool:
    is_hidden = name.startswith(".") and not part.startswith(".")
    return name == part or (not is_hidden and fnmatchcase(name, part.replace("[^", "[!")))


def _entries(backend: Backend, folder: str) -> Mapping[str, Kind]:
    try:
        return backend.entries(folder)
    except OSError:  # it is no folder, or the command cannot list it either
        return {}
