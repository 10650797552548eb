"""A session's backend and current directory, as `Workplace` describes them."""

from __future__ import annotations

import errno
import os
import posixpath
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

from hermes import Access, Call, HermesError, Note, Opened, Profile, Session, ToolError
from hermes.convert import did_you_mean
from hermes.hooks import invoke, merged
from hermes.secrets import is_private
from hermes_builtins.terminal import TerminalOptions
from hermes_builtins.terminal.api import BackendPath, command_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from contextlib import AbstractAsyncContextManager

    from hermes_builtins.lib.shell_risks.api import Reading, Setting
    from hermes_builtins.terminal.api import Backend, CommandOutput, Process, Program

MOST_READINGS = 16  # enough for the commands of one reply, which are judged side by side


class SessionWorkplaces:
    """The service `Workplaces`."""

    def __init__(self, profile: Profile) -> None:
        pass

    def of(self, session: Session) -> SessionWorkplace:
        return session.local(SessionWorkplace)


class SessionWorkplace:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._passed: set[str] = set()
        self._judged_environ: Mapping[str, str] = {}
        self._public: dict[str, str] = {}
        self._unpredictable: set[str] = set()
        self._readings: dict[tuple[str, Setting], Reading] = {}

    @property
    def own_settings(self) -> Mapping[str, Any]:
        return self._session.read_options(TerminalOptions).terminal or {}

    @cached_property
    def backend_name(self) -> str:
        profile = self._session.profile
        name: str = self.own_settings.get("backend") or profile.config.section("terminal.backend", str)
        name = name or profile.secrets.get("TERMINAL_ENV") or ""
        return name.strip().lower() or "local"

    @cached_property
    def backend(self) -> Backend:
        profile = self._session.profile
        name = self.backend_name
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
        kind = self.backend_name
        config = self._session.profile.config
        if kind == "local":
            return kind
        address = [config.get(f"terminal.{key}") for key in ("ssh_host", "ssh_port", f"{kind}_image")]
        return f"{kind} {address} {self._session.workspace}"

    def backend_for_reading(self, path: str) -> Backend:
        from hermes_builtins.lib.tool_output.api import saved_folder
        from hermes_builtins.terminal.local import LocalBackend

        folder = saved_folder(self._session.profile, self._session.user)
        is_saved = posixpath.dirname(path.replace(os.sep, "/")) == folder.as_posix()
        return LocalBackend(self._session) if is_saved else self.backend

    @cached_property
    def start_directory(self) -> str:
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
        """Check that the folder exists, and make it if it is in a place of the profile's own.

        Elsewhere, the name may be a typo or a disk that is unplugged.
        """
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

    @cached_property
    def project(self) -> str:
        start = self.backend.resolve(self.start_directory)
        is_chosen = self.own_settings.get("cwd") or self._session.profile.config.section("terminal.cwd", str)
        if self.backend_name != "local" or is_chosen not in ("", "."):
            return start
        from hermes_builtins.terminal.folders import project_of

        return project_of(self._session, start)

    @property
    def added_folders(self) -> list[str]:
        if self.backend_name != "local":
            return []
        note = self._session.history.note("terminal", "folders", newest=1)
        given = self._session.read_options(TerminalOptions).add_dir
        return [*dict.fromkeys([*(note.data["paths"] if note else ()), *given])]

    @property
    def folders(self) -> list[str]:
        return [self.project, *self.added_folders]

    @property
    def virtual_environment(self) -> str:
        note = self._session.history.note("terminal", "exports", newest=1)
        return str(note.data.get("venv", "")) if note else ""

    @property
    def is_read_only(self) -> bool:
        return any(answer for _, answer in self._session.hooks.declared("keeps_read_only", session=self._session))

    @property
    def directory(self) -> str:
        start = self.start_directory
        note = self._session.history.note("terminal", "directory", newest=1)
        if not note:
            return start
        # A `cd` does not follow a session that is resumed in another folder.
        made_in = note.data.get("workspace") or next(self._session.history.entries(Opened)).workspace
        return str(note.data["path"]) if made_in == str(self._session.workspace) else start

    async def add_folder(self, path: str) -> None:
        from hermes_builtins.terminal.folders import add_folder

        await add_folder(self._session, self.resolve(path))

    async def change_directory(self, path: str) -> None:
        if sys.platform == "win32":  # Git Bash says /c/Users for C:/Users
            path = self.backend.resolve(path)
        if path != self.directory:
            data = {"version": 1, "path": path, "workspace": str(self._session.workspace)}
            await self._session.append(Note("terminal", "directory", data))

    def resolve(self, path: str) -> str:
        if not path.strip() or "\0" in path:
            raise ToolError("The path is empty or holds a NUL character. Give a file's path.")
        return self.backend.resolve(_join(self.directory, path))

    def without_links(self, path: str) -> AbstractContextManager[str]:
        from hermes_builtins.terminal.local import pinned

        return pinned(path) if self.backend_name == "local" else nullcontext(path)

    def save_new(self, folder: str, name: str, data: bytes) -> str:
        folder = posixpath.join(self.backend.resolve(self.start_directory), folder)
        if self.backend.resolve(folder) != folder:
            raise ToolError(f"{folder} is a link, so nothing is saved there. Remove it.")
        try:
            taken = set(self.backend.entries(folder))
        except FileNotFoundError:
            taken = set()
        name = re.sub(r"[^\w .()+-]", "_", name).strip(". ")[-60:] or "file"
        stem, suffix = posixpath.splitext(name)
        numbers = count(2)
        while name in taken:
            name = f"{stem}-{next(numbers)}{suffix}"
        path = posixpath.join(folder, name)
        self.backend.write(path, data)
        return path

    def access(self, call: Call, reads: Iterable[str] = (), writes: Iterable[str] = ()) -> Access:
        read = [self.resolve(path) for path in reads]
        written = [self.resolve(path) for path in writes]
        if self._follows_unpredictable(call):
            # An earlier command may yet change the directory or a link, and so what these paths name.
            read = ["/"] if read else []
            written = ["/"] if written else []
        return Access([*map(BackendPath, read)], [*map(BackendPath, written)])

    def _follows_unpredictable(self, call: Call) -> bool:
        open_calls = list(self._session.history.open_calls)
        if call.id not in open_calls:
            return False
        return not self._unpredictable.isdisjoint(open_calls[: open_calls.index(call.id)])

    async def read_command(self, call: Call) -> Reading:
        from hermes_builtins.lib.shell_risks.api import Setting, read_command

        directory = self.resolve(call.arguments.get("workdir") or ".")
        key = command_of(call), Setting(directory, self.resolve("~"), self.project, tuple(self.added_folders))
        reading = self._readings.get(key)
        if reading is None:
            reading = await invoke(read_command, *key)
            self._readings[key] = reading
            if len(self._readings) > MOST_READINGS:
                del self._readings[next(iter(self._readings))]
        return reading

    def new_output(self, call: Call) -> CommandOutput:
        from hermes_builtins.terminal.output import Output, live

        return Output(self._session, live(call))

    def start_program(
        self, program: Program, stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]
    ) -> AbstractAsyncContextManager[Process]:
        from hermes_builtins.terminal.programs import Programs

        return self._session.local(Programs).start(program, stdout, stderr)

    def exclusive_access(self, call: Call) -> Access:
        """Return the `Access` of a call that may change anything, the meaning of later calls' paths included."""
        self._unpredictable.intersection_update(self._session.history.open_calls)
        self._unpredictable.add(call.id)
        return Access(writes=["/"])

    def pass_variables(self, names: Iterable[str]) -> None:
        self._passed.update(names)

    def passed_variables(self) -> dict[str, str]:
        profile = self._session.profile
        names = {*profile.config.section("terminal.env_passthrough", list[str]), *self._passed}
        values = {name: profile.secrets.get(name) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    def environment(self) -> dict[str, str]:
        profile = self._session.profile
        private = profile.secrets.file_values.keys() - {"PATH", "HOME"}  # nothing runs without these
        if self._judged_environ != profile.environ:  # judging each value is slow, and they seldom change
            self._public = {name: value for name, value in profile.environ.items() if not is_private(name, value)}
            self._judged_environ = dict(profile.environ)
        public = self._public
        return {name: public[name] for name in public.keys() - private} | self.passed_variables()

    def unattended_exports(self, can_type: bool = False) -> str:
        from hermes_builtins.terminal.unattended import exports

        return exports(self.passed_variables(), can_type)

    async def aclose(self) -> None:
        if "backend" in vars(self):
            await self.backend.aclose()


def _join(folder: str, path: str) -> str:
    is_absolute = path == "~" or path.startswith("~/") or os.path.isabs(path)
    return path if is_absolute else posixpath.join(folder, path)
