"""What a call is about, as rules see it: its commands, paths and hosts."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from hermes import Call
from hermes_builtins.lib.arguments import named_texts
from hermes_builtins.lib.shell_risks.api import Reading
from hermes_builtins.terminal.api import command_of, workplace
from hermes_builtins.terminal.sandbox.api import Sandbox

_PATH_KEY = re.compile(r"(^|_)(path|file|filename|dir|directory|folder|workdir|cwd|source|destination)s?$", re.I)
_HOST_KEY = re.compile(r"(^|_)(host|hostname|domain|url|uri|endpoint)s?$", re.I)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.I)


class Subjects:
    """The parts of a call that rules are matched against.

    `reading` is of the shell command that the call runs, if it runs one, in the folder `directory`.
    """

    def __init__(self, call: Call, command: str = "", directory: str = "", reading: Reading | None = None) -> None:
        self.call = call
        self.command = command
        self.directory = directory
        self.reading = reading

    @cached_property
    def written(self) -> list[str]:
        if self.reading:
            return self._resolved(self.reading.writes)
        return self._declared(self.call.access.writes) if self.call.tool.access else []

    @cached_property
    def paths(self) -> list[str]:
        if self.reading:
            return [*self._resolved(self.reading.reads), *self.written]
        named = [text for key, text in self._texts if _PATH_KEY.search(key) and not _URL.match(text)]
        read = self._declared(self.call.access.reads) if self.call.tool.access else []
        return [*self._resolved(named), *read, *self.written]

    @cached_property
    def hosts(self) -> list[str]:
        if self.reading:
            return [host.rstrip(".") for host in self.reading.hosts]
        named = [text for key, text in self._texts if _HOST_KEY.search(key) or _URL.match(text)]
        return [host for host in map(host_of, named) if host]

    @cached_property
    def _texts(self) -> list[tuple[str, str]]:
        return [(key, text.strip()) for key, text in named_texts(self.call.arguments)]

    def _resolved(self, paths: tuple[str, ...] | list[str]) -> list[str]:
        return [workplace(self.call.session).resolve(path) for path in paths if path.strip() and "\0" not in path]

    @staticmethod
    def _declared(paths: Any) -> list[str]:
        return [path for path in map(str, paths) if path.startswith("/") and path != "/"]


def host_of(text: str) -> str:
    text = text.strip().replace("\\", "/")  # as browsers read it
    try:
        return (urlsplit(text if _URL.match(text) else f"//{text}").hostname or "").rstrip(".")
    except ValueError:
        return text.lower()


def port_of(pattern: str) -> int | None:
    found = re.search(r"(?:^[^:]*|\]|//[^:/]*):(\d+)(?:/|$)", pattern.strip())
    return int(found[1]) if found else None


def directory_of(call: Call) -> str:
    place = workplace(call.session)
    return place.resolve(call.arguments.get("workdir") or ".")


async def subjects_of(call: Call) -> Subjects:
    command = command_of(call)
    if not command.strip():
        return Subjects(call)
    reading = await workplace(call.session).read_command(call)
    if await _is_confined(call):
        reading = reading.confined()
    return Subjects(call, command, directory_of(call), reading)


async def _is_confined(call: Call) -> bool:
    sandbox = call.session.profile.find(Sandbox)
    if sandbox and call.name != "process":
        return await sandbox.confines(call)
    return bool(getattr(workplace(call.session).backend, "isolated", False))
