"""Starting scripts on Linux and macOS, and making sure that they end."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from hermes import Call, ToolError
from hermes.hooks import invoke
from hermes_builtins.lib.system.api import default_signals, find_bash

assert sys.platform != "win32"

GRACE_SECONDS = 1
CHUNK = 65_536
PIPE_CAPACITY = 2**20

# Its stdin ends when Hermes does, however that happens. Each line lists the groups that are running.
GUARDIAN = """
while read -r line; do groups=$line; done
for group in $groups; do kill -KILL -- "-$group"; pkill -KILL -s "$group"; done
"""
# The script comes through a socket, so it has no size limit, and cannot start before the guardian knows of it.
LOADER = "IFS= read -r -d '' -u {fd} __hermes_script || exit; exec {fd}<&-; eval \"$__hermes_script\""


class Spawner:
    def __init__(self, environment: Mapping[str, str]) -> None:
        bash = find_bash(environment)
        if not bash:
            raise ToolError("Commands need bash, which is not installed or not on PATH. Ask the user to install it.")
        self._bash = bash
        self._running: set[LocalProcess] = set()
        self._guardian = subprocess.Popen(
            [bash, "--norc", "-c", GUARDIAN],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={"PATH": environment.get("PATH", os.defpath)},
            start_new_session=True,
        )

    async def spawn(
        self,
        call: Call,
        script: str,
        environment: Mapping[str, str],
        stdout: Callable[[bytes], None],
        stderr: Callable[[bytes], None],
        stdin: str,
    ) -> "LocalProcess":
        source = os.fsencode(script) + b"\0"
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                argv = [self._bash, "--norc", "-c", LOADER.format(fd=theirs.fileno()), "bash"]
                hooks = call.session.hooks
                argv = await hooks.chain("wrap_command", "argv", call=call, argv=argv)
                limits = [await hooks.call(impl, call=call) for impl in hooks.impls("restrict_spawn")]
                if stdin == "pty":  # only the session's leader can take the terminal, and a wrapper may fork
                    argv = [self._bash, "--norc", "-p", "-c", 'exec "$@"', "bash", *argv]
                start = partial(_start, [*filter(None, limits)], argv, environment, theirs.fileno())
                process = LocalProcess(start, stdout, stderr, stdin, self._forget)
            self._running.add(process)
            self._tell_guardian()
            ours.setblocking(False)
            with suppress(ConnectionError):  # a wrapper failed to start bash; its stderr says why
                await asyncio.get_running_loop().sock_sendall(ours, source)
        return process

    def _forget(self, process: "LocalProcess") -> None:
        self._running.discard(process)
        self._tell_guardian()

    def _tell_guardian(self) -> None:
        assert self._guardian.stdin
        with suppress(BrokenPipeError):  # somebody ended it; commands still work
            self._guardian.stdin.write(" ".join(str(process.pid) for process in self._running).encode() + b"\n")

    async def aclose(self) -> None:
        await asyncio.gather(*(process.kill() for process in self._running))
        await invoke(self._guardian.communicate)


def _start(
    limits: Sequence[Callable[[], None]], argv: list[str], environment: Mapping[str, str], script_fd: int, *ends: int
) -> "subprocess.Popen[bytes]":
    def start() -> "subprocess.Popen[bytes]":
        for limit in limits:
            limit()
        return subprocess.Popen(
            argv,
            stdin=ends[0],
            stdout=ends[1],
            stderr=ends[2],
            pass_fds=[script_fd],
            cwd="/",
            env=environment,
            start_new_session=True,
            **default_signals(),
        )

    if not limits:
        return start()
    with ThreadPoolExecutor(1) as thread:
        id = thread.submit(threading.get_native_id).result()
        popen = thread.submit(start).result()
    while os.path.exists(f"/proc/self/task/{id}"):  # it shares the child's limits, and Hermes's memory
        time.sleep(0)
    return popen


class LocalProcess:
    """A local script. It counts as running until it has exited and no child holds its output."""

    def __init__(
        self,
        start: Callable[[int, int, int], "subprocess.Popen[bytes]"],
        stdout: Callable[[bytes], None],
        stderr: Callable[[bytes], None],
        stdin: str,
        finished: Callable[["LocalProcess"], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._finished = finished
        self._is_pty = stdin == "pty"
        self._input: int | None = None
        self._code: int | None = None
        self._released = False
        with ExitStack() as child_ends, ExitStack() as on_failure:
            self._output, child_output = os.openpty() if self._is_pty else os.pipe()
            errors, child_errors = os.pipe()
            child_input = subprocess.DEVNULL
            if self._is_pty:
                termios.tcsetwinsize(child_output, (40, 160))
                child_input = os.dup(child_output)
                self._input = os.dup(self._output)
            elif stdin == "pipe":
                child_input, self._input = os.pipe()
            for fd in {child_input, child_output, child_errors} - {subprocess.DEVNULL}:
                child_ends.callback(os.close, fd)
            for end in (self._input, self._output, errors):
                if end is not None:
                    os.set_blocking(end, False)
                    on_failure.callback(os.close, end)
            popen = start(child_input, child_output, child_errors)
            on_failure.pop_all()
        self.pid = popen.pid
        self._readers = {self._output: stdout, errors: stderr}
        for fd in self._readers:
            self._loop.add_reader(fd, self._read, fd)
        self._exit = self._loop.create_task(self._reap(popen))

    async def wait(self) -> int:
        return await asyncio.shield(self._exit)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._input is None:
                raise BrokenPipeError
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                await asyncio.sleep(0.005)

    async def close_input(self) -> None:
        if self._is_pty:
            await self.write(b"\x04")
        else:
            self._close_input()

    async def kill(self) -> None:
        if self._released:  # its id may be another process's by now
            return
        self._signal(signal.SIGTERM)
        try:
            await asyncio.wait([self._exit], timeout=GRACE_SECONDS)
            for _ in range(GRACE_SECONDS * 200):  # children clean up after the shell has gone
                if self._released or not self._exit.done():
                    break
                await asyncio.sleep(0.005)
        finally:
            self._signal(signal.SIGKILL)
        await asyncio.wait([self._exit], timeout=GRACE_SECONDS)
        self._release()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)
        # `timeout` and job control move to groups of their own, but stay in the session.
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ())):
            with suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) == self.pid != os.getpgid(pid):
                    os.kill(pid, number)

    async def _reap(self, popen: "subprocess.Popen[bytes]") -> int:
        code: int = await invoke(popen.wait)
        for fd in list(self._readers):
            left = PIPE_CAPACITY  # a child that was left running may never stop writing
            while left > 0 and fd in self._readers:
                count = self._read(fd)
                if not count:
                    break
                left -= count
        self._code = code if code >= 0 else 128 - code
        if self._output not in self._readers:
            self._release()
        return self._code

    def _read(self, fd: int) -> int:
        try:
            data = os.read(fd, CHUNK)
        except BlockingIOError:
            return 0
        except OSError:  # how a pty says that its other side is closed
            data = b""
        if data:
            self._readers[fd](data)
        else:
            self._stop_reading(fd)
            if fd == self._output and self._code is not None:
                self._release()
        return len(data)

    def _stop_reading(self, fd: int) -> None:
        self._loop.remove_reader(fd)
        del self._readers[fd]
        os.close(fd)

    def _close_input(self) -> None:
        if self._input is not None:
            os.close(self._input)
            self._input = None

    def _release(self) -> None:
        if not self._released:
            self._released = True
            for fd in list(self._readers):
                self._stop_reading(fd)
            self._close_input()
            self._finished(self)
