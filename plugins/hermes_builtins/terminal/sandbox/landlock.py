"""The boundary as Landlock rules, put on the thread that starts the command: a helper program would be slower.

Landlock only allows, and a right on a folder covers all below it. So a folder that holds something protected
does not get the right; each of its other entries does.
"""

import ctypes
import os
import stat
import struct
import sys
import time
import weakref

from hermes.files import is_settled
from hermes_builtins.terminal.sandbox.boundary import Boundary, Level, cover, lineage
from hermes_builtins.terminal.sandbox.places import ACCELERATORS
from hermes_builtins.terminal.sandbox.survey import Survey, changed_at

CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446
OLDEST_ABI = 3  # before it, any file could be truncated
SOCKETS_ABI = 9
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK = (1 << bit for bit in (0, 1, 2, 3, 6, 11))
TRUNCATE = 1 << 14
RESOLVE_UNIX = 1 << 16
EVERY_RIGHT = (1 << 15) - 1
READ = EXECUTE | READ_FILE
WRITE = EVERY_RIGHT & ~(READ | READ_DIR | MAKE_CHAR | MAKE_BLOCK)
FOR_FILES = READ | WRITE_FILE | TRUNCATE | RESOLVE_UNIX
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
SET_NO_NEW_PRIVS = 38
ROOT_KEEPS = sum(1 << bit for bit in (0, 1, 3, 4, 5, 10))  # owning and changing files, signals, and low ports

_libc = ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    return int(_libc.syscall(CREATE_RULESET, None, ctypes.c_long(0), 1))


def frozen_folders(boundary: Boundary) -> set[str]:
    """Return the writable folders in which nothing new can be made."""
    return _frozen(boundary, boundary.edges())


def _frozen(boundary: Boundary, edges: dict[str, Level]) -> set[str]:
    held = [path for path, level in edges.items() if level < Level.WRITE] + [*boundary.links]
    held += [f"{boundary.home}/."]  # the dot-files that are not there yet
    above = {folder for parent in {*map(os.path.dirname, held)} for folder in lineage(parent)}
    return {folder for folder in above if boundary.level(folder) == Level.WRITE}


class _Ruleset:
    """A Landlock ruleset. A folder that holds something protected takes a rule for each entry, so it is reused."""

    def __init__(self, boundary: Boundary, edges: dict[str, Level]) -> None:
        self._basis = _basis(boundary, edges)
        self._began = time.time_ns()
        held = [*edges, *boundary.links, *boundary.sockets, f"{boundary.home}/.", "/dev/null"]
        folders = {folder for path in held for folder in lineage(os.path.dirname(path))}
        self._folders = {folder: changed_at(folder) for folder in folders}
        handled = EVERY_RIGHT | (RESOLVE_UNIX if abi() >= SOCKETS_ABI else 0)
        self.fd = _checked(_libc.syscall(CREATE_RULESET, struct.pack("Q", handled), ctypes.c_long(8), 0))
        weakref.finalize(self, os.close, self.fd)
        for path, rights in _grants(boundary, edges).items():
            _allow(self.fd, path, rights & handled)

    def fits(self, boundary: Boundary, edges: dict[str, Level]) -> bool:
        """Return whether this ruleset can be reused for the boundary.

        A rule holds for a file and not for its name, so none of the folders that name one may have changed.
        """
        return self._basis == _basis(boundary, edges) and all(
            changed_at(folder) == stamp and is_settled(stamp, self._began) for folder, stamp in self._folders.items()
        )


_last_rulesets: weakref.WeakKeyDictionary[Survey, _Ruleset] = weakref.WeakKeyDictionary()


def restrict_thread(boundary: Boundary) -> None:
    edges = boundary.edges()
    ruleset = _last_rulesets.get(boundary.survey)
    if not ruleset or not ruleset.fits(boundary, edges):
        ruleset = _Ruleset(boundary, edges)
        _last_rulesets[boundary.survey] = ruleset
    _checked(_libc.prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0))))
    _checked(_libc.syscall(RESTRICT_SELF, ruleset.fd, 0))
    _drop_capabilities()


def _basis(boundary: Boundary, edges: dict[str, Level]) -> object:
    return edges, boundary.links, boundary.sockets


def _grants(boundary: Boundary, edges: dict[str, Level]) -> dict[str, int]:
    readable = {path: level > Level.HIDDEN for path, level in edges.items()} | {"/dev": False}
    readable[f"{boundary.home}/."] = False  # the dot-files that are not there yet
    writable = {path: level == Level.WRITE for path, level in edges.items()} | {"/dev": False}
    writable |= dict.fromkeys(boundary.links, False)
    for folder in _frozen(boundary, edges):
        writable[f"{folder}/."] = False
    if writable["/"]:
        writable |= {"/proc": False, "/sys": False}
    reachable = readable | {"/dev": True} | dict.fromkeys(boundary.sockets, False)
    grants = {"/": READ_DIR}
    for right, rules in ((READ, readable), (WRITE, writable), (RESOLVE_UNIX, reachable)):
        for path in cover(rules):
            grants[path] = grants.get(path, 0) | right
    for name in (*DEVICES, *(name for name in os.listdir("/dev") if name.startswith(ACCELERATORS))):
        grants[f"/dev/{name}"] = READ_FILE | WRITE_FILE | TRUNCATE
    return grants


def _allow(ruleset: int, path: str, rights: int) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    try:
        fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except (FileNotFoundError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            rights &= FOR_FILES
        if rights:
            _checked(_libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, fd), 0))
    finally:
        os.close(fd)


def _drop_capabilities() -> None:
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    sets = (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    _checked(_libc.capset(header, struct.pack("6I", sets[0] & ROOT_KEEPS, sets[1] & ROOT_KEEPS, 0, 0, 0, 0)))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock could not be set up: {os.strerror(ctypes.get_errno())}")
    return result
