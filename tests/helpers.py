"""Small things that many tests share."""

import asyncio
import os
import pty
import re
import select
import termios
import time
from types import SimpleNamespace

from hermes import hookimpl


def plugin(*tools, **hooks):
    """A plugin made of tools and hook functions."""
    if tools:
        hooks["tools"] = lambda: list(tools)
    return SimpleNamespace(**{name: hookimpl(function) for name, function in hooks.items()})


async def eventually(condition, seconds=10):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def install(home, name, source, group="hermes.plugins"):
    """Lay out a one-module distribution with an entry point, where `home.run` finds it."""
    site = home.path.parent / "site"
    (site / f"{name}-1.0.dist-info").mkdir(parents=True)
    (site / f"{name}.py").write_text(source)
    (site / f"{name}-1.0.dist-info/METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (site / f"{name}-1.0.dist-info/entry_points.txt").write_text(f"[{group}]\n{name} = {name}\n")
    home.environ["PYTHONPATH"] = str(site)


class Terminal:
    """`hermes` on a pseudo-terminal."""

    def __init__(self, home, *arguments, term="xterm-256color"):
        self.fd, child = pty.openpty()
        termios.tcsetwinsize(child, (50, 200))
        environ = home.environ | {"TERM": term}
        self.process = home.start(*arguments, stdin=child, stdout=child, stderr=child, env=environ)
        os.close(child)
        self.screen, self._read_to = "", 0

    def expect(self, pattern, seconds=30):
        deadline = time.monotonic() + seconds
        while not (found := re.compile(pattern).search(self.screen, self._read_to)):
            ready = select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"{pattern!r} never came:\n{self.screen}"
            try:
                self.screen += os.read(self.fd, 65536).decode(errors="replace")
            except OSError:
                raise AssertionError(f"hermes exited before {pattern!r}:\n{self.screen}") from None
        self._read_to = found.end()
        return found

    def type(self, text):
        """A newline stands for the Enter key."""
        os.write(self.fd, text.replace("\n", "\r").encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)


def lay_out(folder, files):
    """Write text files by their relative paths. None deletes one."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_bytes(text.encode())


def invoke(home, *arguments, input=None, **plugins):
    """Run a `hermes` command in this process. A `HermesError` ends up in the result's `exception`."""
    from click.testing import CliRunner

    from hermes import HermesError
    from hermes.cli import _Root

    result = CliRunner().invoke(_Root(home.profile(**plugins)), [*map(str, arguments)], input)
    if not isinstance(result.exception, HermesError | SystemExit | None):
        raise result.exception
    return result


def without_listing(text):
    """Return a first message as the model got it, less the list of its folder's files."""
    return re.sub(r"\n\n\(Files in the current folder: .*(\nWork by calling tools\..*)?", "", text)


def without_time(text):
    """Return a message as the model got it, less the line that tells the time."""
    return re.sub(r"\n\n\(Sent on [^)]*\)", "", text)


def without_receipt(text):
    """What a chat or an editor shows, less the receipts under its answers."""
    return re.sub(r"\n\n`Receipt: [^`]*`", "", text)
