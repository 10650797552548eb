"""The chat, on a pseudo-terminal: the time to the prompt, and that of an interrupt."""

import os
import pty
import select
import signal
import subprocess
import termios
import time

import click

from hermes.testing import call
from tests.benchmarks.table import Row, compare

WAIT_SECONDS = 60
MOST_INTERRUPT_MS = 100


class Screen:
    def __init__(self, contender, *arguments):
        self._fd, child = pty.openpty()
        termios.tcsetwinsize(child, (40, 100))
        environ = {"PATH": os.defpath, "LANG": "C.UTF-8", "TERM": "xterm-256color", "HOME": str(contender.folder)}
        environ |= {"HERMES_HOME": str(contender.home), "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), child)
        self._name, self._all, self._began = contender.name, bytearray(), time.perf_counter()
        self._process = subprocess.Popen(
            [*contender.command, *arguments], cwd=contender.workspace, env=environ, start_new_session=True, **streams
        )
        os.close(child)

    def until_it_takes_input(self):
        """Milliseconds from the start until the program itself, and not the terminal's echo, shows a typed key."""
        seen = b""
        while "é".encode() not in seen:  # typed again, since a program may drop what came early
            if not self._echoes():
                os.write(self._fd, "é".encode())
            seen += self._read(0.01, self._began)
            if self._echoes():  # the original turns the echo off for a moment, long before its prompt
                seen = b""
        taken = (time.perf_counter() - self._began) * 1000
        os.write(self._fd, b"\x15")
        return taken

    def until_it_is_whole(self):
        """Wait until the status bar's gauge is there too."""
        while "░".encode() not in self._all:
            self._read(1, self._began)

    def press(self, keys, shows):
        """Milliseconds until the screen shows this."""
        while self._read(0.2, time.perf_counter()):
            pass
        return self.press_at_once(keys, shows)

    def press_at_once(self, keys, shows):
        began, seen = time.perf_counter(), b""
        os.write(self._fd, keys.encode())
        while shows.encode() not in seen:
            seen += self._read(1, began)
        return (time.perf_counter() - began) * 1000

    def _echoes(self):
        return termios.tcgetattr(self._fd)[3] & termios.ECHO

    def _read(self, seconds, since):
        if time.perf_counter() - since > WAIT_SECONDS or self._process.poll() is not None:
            raise click.ClickException(f"{self._name} never showed what was waited for.")
        data = os.read(self._fd, 1 << 16) if select.select([self._fd], [], [], seconds)[0] else b""
        self._all += data
        if b"\x1b[6n" in data:  # a real terminal says where its cursor is
            os.write(self._fd, b"\x1b[1;1R")
        return data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._fd)


def time_to_prompt(contender):
    with Screen(contender) as screen:
        return [screen.until_it_takes_input()]


def interrupt(contender):
    contender.endpoint.steps = [call("terminal", command="echo wait''ing; sleep 30")]
    with Screen(contender) as screen:
        screen.until_it_is_whole()
        screen.press("go\r", "waiting")
        return [screen.press_at_once("\x03", "Interrupted")]


def measure(bench):
    original, ours = bench.original(), bench.ours()
    [theirs], [mine] = bench.medians(time_to_prompt, original, ours)
    yield compare("time until the chat takes input", "ms", original.name, theirs, mine, times_less=5)
    [[stop]] = bench.medians(interrupt, ours)
    target = f"{MOST_INTERRUPT_MS} ms or less"
    yield Row("Ctrl+C on a running command", "", "", f"{stop:,.0f} ms", "", target, stop <= MOST_INTERRUPT_MS)
