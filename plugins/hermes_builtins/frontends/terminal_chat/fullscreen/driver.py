"""Textual's driver, made to outlast its terminal.

Textual writes on a thread, which dies at the first error. Its queue then fills, and blocks the event loop for ever.
"""

from contextlib import suppress
from typing import Any, TextIO

from textual.driver import Driver


class _Output:
    """The terminal. Once that has closed, what is drawn is dropped, and the hang-up signal can end the chat."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.fileno = file.fileno

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()


def outlasting_its_terminal(base: Any) -> type[Driver]:
    """Return a subclass of the platform's driver class. Textual has no public way to choose a driver's output."""

    class Outlasting(base):  # type: ignore[misc]
        _file: Any

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            if hasattr(self, "_file"):  # the driver for a browser has none
                self._file = _Output(self._file)

    return Outlasting
