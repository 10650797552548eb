"""Where a session's commands run and its files live: the backend protocol, its hooks, and `workplace`."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

import errno
import os
import posixpath
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from hermes import Access, Call, HermesError, Note, Profile, Session, ToolError, hookspec
from hermes.convert import did_you_mean
from hermes.hooks import merged
from hermes.secrets import is_private

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import BinaryIO

    from hermes_builtins.terminal.output import Output

Kind = Literal["file", "folder", "link", "special"]


class BackendPath(str):
    """In an `Access`: a real path on the session's backend. Any other path there is taken to be of this machine."""


class FileInfo(NamedTuple):
    kind: Kind
    size: int
    mode: int


class Process(Protocol):
    """A running script and all that it starts."""

    pid: int

    async def wait(self) -> int:
        """The exit code (128 + N after signal N), once the script's own output has been delivered.

        It does not wait for children that the script left running.
        """

    async def write(self, data: bytes) -> None: ...

    async def close_input(self) -> None: ...

    async def kill(self) -> None:
        """End the script and its children, and return when the script is gone."""


class Backend(Protocol):
    """A machine or container. Paths are absolute and its own.

    The file methods block, are called on a thread, and raise `OSError`. One that cannot be reached raises
    `ToolError`. A container sets the attribute `isolated` to True; guards read it with `getattr`.
    """

    def start_directory(self) -> str:
        """Where a session starts, and what a relative `terminal.cwd` is relative to."""

    def resolve(self, path: str) -> str:
        """Expand a leading `~`, and follow links if that is quick: this is called on the event loop."""

    async def spawn(
        self,
        call: Call,
        script: str,
        *,
        stdout: Callable[[bytes], None],
        stderr: Callable[[bytes], None],
        stdin: Literal["closed", "pipe", "pty"],
    ) -> Process:
        """Run a bash script, of any length, in a process group that ends if Hermes dies.

        With `pty`, stdin and stdout are a terminal. The script may hold secrets: keep it out of argv.
        """

    def stat(self, path: str) -> FileInfo:
        """Follows links."""

    def entries(self, folder: str) -> Mapping[str, Kind]:
        """What a folder holds. Links are not followed."""

    def open(self, path: str) -> BinaryIO: ...

    def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        """Replace or create a file and its folders, whole or not at all. It keeps its links, and its mode."""

    def remove(self, path: str) -> None:
        """Remove a file, a link or an empty folder."""

    async def aclose(self) -> None:
        """End what still runs."""


class TerminalHooks:
    @staticmethod
    @hookspec
    def terminal_backends(profile: Profile) -> Mapping[str, Callable[[Session], Backend]]:
        """Offer backends by name; `terminal.backend` chooses one. A plain function, and the factory
        must not block: connect on first use."""

    @staticmethod
    @hookspec
    def shell_command(call: Call) -> str | None:
        """For a tool of yours that starts programs with `Backend.spawn`: the shell command that the call amounts
        to. Guards judge it as they judge the terminal's. A plain function."""

    @staticmethod
    @hookspec
    def wrap_command(call: Call, argv: Sequence[str]) -> Sequence[str] | None:
        """Wrap the argv that the `local` backend is about to start. Each sees the last one's result,
        and an error fails the call. The wrapper must leave inherited file descriptors open."""

    @staticmethod
    @hookspec
    def restrict_spawn(call: Call) -> Callable[[], None] | None:
        """After `wrap_command`: give a function to run on a new thread, which then starts the process and ends.
        It is for limits that a child inherits from its thread. An error fails the call."""


class Workplace:
    """A session's backend and current directory. Get it with `workplace(session)`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._passed: set[str] = set()
        self._unpredictable: set[str] = set()

    @property
    def own_settings(self) -> Mapping[str, Any]:
        """The session's option `terminal`: keys of the config's section of that name, which it outranks."""
        return self._session.options.get("terminal") or {}

    @cached_property
    def backend_name(self) -> str:
        profile = self._session.profile
        name: str = self.own_settings.get("backend") or profile.config.section("terminal.backend", str)
        name = name or profile.secrets.get("TERMINAL_ENV") or ""
        return name.strip().lower() or "local"

    @cached_property
    def backend(self) -> Backend:
        profile, name = self._session.profile, self.backend_name
        offered = merged(self._session.hooks.declared("terminal_backends", profile=profile))
        if name not in offered:
            raise HermesError(
                f"{profile.config.where('terminal.backend')}: no plugin offers the terminal backend {name!r}."
                f"{did_you_mean(name, offered)} Nothing was run. Set terminal.backend to one of: {', '.join(offered)}."
            )
        backend: Backend = offered[name](self._session)
        return backend

    @property
    def machine(self) -> str:
        """A lasting name for where the files are: on two machines or containers, one path names two files."""
        kind, config = self.backend_name, self._session.profile.config
        if kind == "local":
            return kind
        address = [config.get(f"terminal.{key}") for key in ("ssh_host", "ssh_port", f"{kind}_image")]
        return f"{kind} {address} {self._session.workspace}"

    def backend_for_reading(self, path: str) -> Backend:
        """The session's backend, except for saved output, which is always on this machine."""
        from hermes_builtins.terminal.local import LocalBackend
        from hermes_builtins.terminal.overflow.api import saved_folder

        is_saved = posixpath.dirname(path.replace(os.sep, "/")) == saved_folder(self._session.profile).as_posix()
        return LocalBackend(self._session) if is_saved else self.backend

    @cached_property
    def start_directory(self) -> str:
        """Raises `ToolError` while `terminal.cwd` names no folder."""
        configured = self.own_settings.get("cwd") or self._session.profile.config.section("terminal.cwd", str)
        start = self.backend.start_directory()
        if configured in ("", "."):
            return start
        folder = self.backend.resolve(_join(start, configured))
        try:
            self._ensure_folder(folder)
        except OSError as error:
            config = self._session.profile.config
            where = "The session's options" if self.own_settings.get("cwd") else config.where("terminal.cwd")
            raise ToolError(
                f"{where}: terminal.cwd names {folder}, which is not a folder on the {self.backend_name} backend "
                f"({error.strerror}). Nothing was done. Ask the user to create it, or to change terminal.cwd."
            ) from None
        return folder

    def _ensure_folder(self, folder: str) -> None:
        """Only a place of the profile's own is made: elsewhere, the name may be a typo or a disk that is unplugged."""
        backend = self.backend
        try:
            if backend.stat(folder).kind != "folder":
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        except FileNotFoundError:
            if self.backend_name == "local":
                own = backend.resolve(self._session.profile.home.as_posix())
            elif getattr(backend, "isolated", False):
                own = backend.start_directory()
            else:
                raise
            if not folder.startswith(posixpath.join(own, "")):
                raise
            placeholder = posixpath.join(folder, f".{os.urandom(8).hex()}")  # a backend makes folders only for a file
            backend.write(placeholder, b"")
            backend.remove(placeholder)

    @property
    def directory(self) -> str:
        """Where the last command left the shell. It is in the log, so it survives a resume."""
        start = self.start_directory
        note = self._session.history.note("terminal", "directory", newest=1)
        return str(note.data["path"]) if note else start

    async def change_directory(self, path: str) -> None:
        if sys.platform == "win32":  # Git Bash says /c/Users for C:/Users
            path = self.backend.resolve(path)
        if path != self.directory:
            await self._session.append(Note("terminal", "directory", {"version": 1, "path": path}))

    def resolve(self, path: str) -> str:
        """The absolute path that a tool's argument names, with links followed."""
        if not path.strip() or "\0" in path:
            raise ToolError("The path is empty or holds a NUL character. Give a file's path.")
        return self.backend.resolve(_join(self.directory, path))

    def without_links(self, path: str) -> AbstractContextManager[str]:
        """For a resolved path that is about to be changed: a name for it that no link made meanwhile can divert."""
        from hermes_builtins.terminal.local import pinned

        return pinned(path) if self.backend_name == "local" else nullcontext(path)

    def save_new(self, folder: str, name: str, data: bytes) -> str:
        """Write a new file in a folder of the workspace, under a safe form of `name`. It blocks. Returns its path."""
        top = self.backend.resolve(self.start_directory)
        if self.backend.resolve(folder := posixpath.join(top, folder)) != folder:
            raise ToolError(f"{folder} is a link, so nothing is saved there. Remove it.")
        stem, suffix = posixpath.splitext(re.sub(r"[^\w .()+-]", "_", name).strip(". ")[-60:] or "file")
        try:
            taken = set(self.backend.entries(folder))
        except FileNotFoundError:
            taken = set()
        names = (f"{stem}-{number}{suffix}" if number > 1 else f"{stem}{suffix}" for number in range(1, len(taken) + 2))
        self.backend.write(path := posixpath.join(folder, next(name for name in names if name not in taken)), data)
        return path

    def access(self, call: Call, reads: Iterable[str] = (), writes: Iterable[str] = ()) -> Access:
        """For `Tool.access`: these path arguments, resolved."""
        read, written = [*map(self.resolve, reads)], [*map(self.resolve, writes)]
        open_calls = list(self._session.history.open_calls)
        if call.id in open_calls and self._unpredictable.intersection(open_calls[: open_calls.index(call.id)]):
            # An earlier command may yet change the directory or a link, and so what these paths name.
            read, written = ["/"] if read else [], ["/"] if written else []
        return Access([*map(BackendPath, read)], [*map(BackendPath, written)])

    def exclusive_access(self, call: Call) -> Access:
        """For `Tool.access`: the call may change anything, the meaning of later calls' paths included."""
        self._unpredictable.intersection_update(self._session.history.open_calls)
        self._unpredictable.add(call.id)
        return Access(writes=["/"])

    def pass_variables(self, names: Iterable[str]) -> None:
        """Let this session's commands see these variables, secret or not, until this process closes it."""
        self._passed.update(names)

    def passed_variables(self) -> dict[str, str]:
        """The values of `terminal.env_passthrough`, and of what was given to `pass_variables`."""
        profile = self._session.profile
        names = {*profile.config.section("terminal.env_passthrough", list[str]), *self._passed}
        return {name: value for name in names if (value := profile.secrets.get(name)) is not None}

    def environment(self) -> dict[str, str]:
        """The environment for a child on this machine: the profile's, less its secrets."""
        profile = self._session.profile
        private = profile.secrets.file_values.keys() - {"PATH", "HOME"}  # nothing runs without these
        public = {name: value for name, value in profile.environ.items() if not is_private(name, value)}
        return {name: public[name] for name in public.keys() - private} | self.passed_variables()

    def unattended_exports(self, can_type: bool = False) -> str:
        """A command to start a script with, so that no editor, pager or password prompt waits in it."""
        from hermes_builtins.terminal.unattended import exports

        return exports(self.passed_variables(), can_type)

    async def aclose(self) -> None:
        if "backend" in vars(self):
            await self.backend.aclose()


def workplace(session: Session) -> Workplace:
    return session.local(Workplace)


def output_of(call: Call) -> Output:
    """A sink for a program's bytes, which shows them live and keeps them as text within the session's limits."""
    from hermes_builtins.terminal.output import Output, live

    return Output(call.session, live(call))


def command_of(call: Call) -> str:
    """The shell text in a call: what it runs, or what it types into a command that runs in the background."""
    if key := {"terminal": "command", "process": "data"}.get(call.name):
        return str(call.arguments.get(key, ""))
    return next((text for _, text in call.session.hooks.declared("shell_command", call=call)), "")


def _join(folder: str, path: str) -> str:
    return path if path == "~" or path.startswith("~/") or os.path.isabs(path) else posixpath.join(folder, path)
