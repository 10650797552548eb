"""`hermes` in tmux, started from a shell, on a server of the test's own."""

import re
import shlex
import subprocess
import sys
import tempfile
import time


class Tmux:
    def __init__(self, home, columns=80, rows=40):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._environ = home.environ | {"LANG": "C.UTF-8"}
        self._environ.pop("TMUX", None)
        size = ("-x", columns, "-y", rows)
        self.run("-f", "/dev/null", "new-session", "-d", *size, "-c", home.workspace, "PS1='shell$ ' bash --norc")

    def run(self, *arguments, input=None):
        command = ["tmux", "-u", "-S", f"{self._folder.name}/socket", *map(str, arguments)]
        done = subprocess.run(command, env=self._environ, input=input, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *arguments):
        self.expect(r"shell\$\s*\Z")
        self.run("send-keys", f"clear; {shlex.join([sys.executable, '-P', '-m', 'hermes', *arguments])}", "Enter")
        self.expect(r"(?m)^\S+ · .*\d+%")

    def screen(self, *options):
        """With the scrollback."""
        return self.run("capture-pane", "-p", "-S", "-", *options)

    def expect(self, pattern, gone=False):
        deadline = time.monotonic() + 30
        while bool(re.search(pattern, screen := self.screen())) == gone:
            assert time.monotonic() < deadline, f"{pattern!r} never {'went' if gone else 'came'}:\n{screen}"
            time.sleep(0.04)
        return screen

    def keys(self, *keys):
        self.run("send-keys", *keys)

    def type(self, text):
        self.run("send-keys", "-l", "--", text)

    def say(self, text):
        self.type(text + "\r")

    def paste(self, text):
        self.run("load-buffer", "-", input=text)
        self.run("paste-buffer", "-p")

    def mouse(self, text):
        """Click the last place that shows this text, once it has stopped moving."""
        lines, before = [], None
        while before != (before := [y for y, line in enumerate(lines) if text in line]) or not before:
            time.sleep(0.2)
            lines = self.expect(re.escape(text)).splitlines()
        y = before[-1]
        at = f"\x1b[<0;{lines[y].rindex(text) + 1};{y + 1}"
        self.type(f"{at}M{at}m")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("kill-server")
        self._folder.cleanup()
