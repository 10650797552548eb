"""Keeps commands and tools inside one boundary: see docs/guides/permissions.md."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from ipaddress import ip_address
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, cast
from weakref import WeakValueDictionary

from hermes import Call, Profile, Session, SlashCommand, ToolResult, Verdict, hookimpl
from hermes.effects import GUARD_SECTION, Effect
from hermes_builtins.terminal.api import ProgramCall, command_of
from hermes_builtins.terminal.sandbox.api import Sandbox, SandboxHooks

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding
    from hermes_builtins.terminal.sandbox.files import FileGuard
    from hermes_builtins.terminal.sandbox.git.watch import Workspace
    from hermes_builtins.terminal.sandbox.guard import Guard
    from hermes_builtins.terminal.sandbox.network.listeners import OwnSockets

requires = ["terminal"]


def _guard(session: Session) -> "Guard":
    from hermes_builtins.terminal.sandbox.guard import Guard

    return session.local(Guard)


def _files(session: Session) -> "FileGuard":
    from hermes_builtins.terminal.sandbox.files import FileGuard

    return session.local(FileGuard)


class _Sandbox:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.sockets: WeakValueDictionary[str, OwnSockets] = WeakValueDictionary()
        self.git_workspaces: WeakValueDictionary[str, Workspace] = WeakValueDictionary()
        self._root = profile.root

    async def confines(self, call: Call) -> bool:
        return await _guard(call.session).confines(call)

    def judge_path(self, session: Session, path: PurePath | str, writing: bool = False) -> Verdict | None:
        real = _files(session).real(str(path))
        verdict = _files(session).judge_path(real, writing)
        if verdict or not writing or _files(session).is_agreed(real, writing):
            return verdict
        return _guard(session).judge_git_file(real)

    def is_writable(self, session: Session, path: str) -> bool:
        return _files(session).is_writable(path)

    def why_absent(self) -> str:
        from hermes_builtins.terminal.sandbox.checks import engine_of
        from hermes_builtins.terminal.sandbox.options import SandboxSettings

        settings = self._profile.config.section("sandbox", SandboxSettings)
        return engine_of(self._profile, settings).problem if settings.enabled else "sandbox.enabled is false"

    def hide_archive(self, path: Path) -> None:
        from hermes_builtins.terminal.sandbox.archives import record

        try:
            record(self._root, path)
        except OSError as error:  # a home that has become full or read-only needs its backup most
            self._profile.notify(
                f"Keep {path} out of your workspaces: it could not be noted as secret ({error.strerror})."
            )

    def serves(self, session: Session, address: str, port: int) -> bool:
        from hermes_builtins.terminal.sandbox.network.listeners import is_this_machine, plain

        target = plain(ip_address(address.partition("%")[0]))
        return is_this_machine(target) and own_sockets(session).has_port(target, port)


def own_sockets(session: Session) -> "OwnSockets":
    """Return the record of the sockets that the session opened, which it shares with its subagents."""
    from hermes_builtins.terminal.sandbox.network.listeners import OwnSockets

    return cast(_Sandbox, session.profile.get(Sandbox)).sockets.setdefault(session.parent or session.id, OwnSockets())


def git_workspaces(profile: Profile) -> "WeakValueDictionary[str, Workspace]":
    return cast(_Sandbox, profile.get(Sandbox)).git_workspaces


@hookimpl
def hookspecs() -> object:
    return SandboxHooks


@hookimpl
def commands() -> Mapping[str, str]:
    return {"sandbox": "hermes_builtins.terminal.sandbox.network.report:sandbox"}


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    from hermes_builtins.terminal.sandbox.network.report import USAGE, network

    return [SlashCommand("network", "List where commands connected to, or allow a host.", network, USAGE)]


@hookimpl
def settings() -> Mapping[str, str]:
    return {"sandbox": "hermes_builtins.terminal.sandbox.options:SandboxSettings"}


@hookimpl
def setting_effects() -> Mapping[str, Sequence[Effect]]:
    return {"sandbox": [GUARD_SECTION]}


@hookimpl
def provides() -> Mapping[type, Callable[[Profile], object]]:
    return {Sandbox: _Sandbox}


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    if call.name == "terminal":
        return await _guard(call.session).judge_command(call)
    return _files(call.session).judge_files(call) if call.tool.access else None


@hookimpl(specname="judge_call")
async def judge_network(call: Call) -> Verdict | None:
    return await _guard(call.session).judge_network(call) if call.name != "process" and command_of(call) else None


@hookimpl(specname="judge_call")
async def judge_unconfined_code(call: Call) -> Verdict | None:
    if call.name == "process" or not command_of(call):
        return None
    return await _guard(call.session).judge_unconfined_code(call)


@hookimpl(specname="judge_call")
async def judge_git(call: Call) -> Verdict | None:
    return None if call.tool.read_only else await _guard(call.session).judge_git(call)


@hookimpl(optionalhook=True)
async def hidden_paths(session: Session) -> list[str | Callable[[str], bool]]:
    return _files(session).hidden_paths()


@hookimpl(trylast=True)
async def wrap_command(call: Call, argv: Sequence[str]) -> Sequence[str] | None:
    return await _guard(call.session).wrap(call, argv)


@hookimpl
async def restrict_spawn(call: Call) -> Callable[[], None] | None:
    return _guard(call.session).take_restriction(call)


@hookimpl
async def around_program(call: ProgramCall) -> AbstractAsyncContextManager[None]:
    return _guard(call.session).watch_program(call)


@hookimpl
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    if call.name != "process" and not command_of(call):
        if not call.approved:
            return await proceed(call)
        with _files(call.session).running(call):
            return await _guard(call.session).watch(call, proceed)
    return await _guard(call.session).watch(call, proceed)


@hookimpl(optionalhook=True)
def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.terminal.sandbox.checks import examine

    return examine(profile)
