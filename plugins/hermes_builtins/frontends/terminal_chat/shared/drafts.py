"""What the user types: folded pastes, pasted images, the stash, and the history of earlier input."""

import asyncio
import base64
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

import click

from hermes import HermesError, Image
from hermes.cli import printable
from hermes_builtins.context.user_input.api import is_shell_line
from hermes_builtins.frontends.terminal_chat.live.link import Draft, Link, Notice, Status
from hermes_builtins.frontends.terminal_chat.prompt import MAX_INPUT_BYTES

FOLD_LINES = 5
FOLD_CHARACTERS = 1000
HISTORY_BYTES = 1_000_000
TWICE_SECONDS = 2
CLIPBOARDS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("pngpaste", "-"),
)


class Drafts:
    """The user's input and its history.

    The history file has the original's name and format: each entry is a `#` line, then its lines after `+`.
    """

    def __init__(self, home: Path, mask: Callable[[str], str]) -> None:
        self._path = home / ".hermes_history"
        self._mask = mask
        self._pastes: dict[str, str] = {}
        self._images: dict[str, Image] = {}
        self._stash: list[str] = []
        self._came_back = ""
        self._pressed = -float(TWICE_SECONDS)

    @cached_property
    def history(self) -> list[str]:
        """The earlier inputs, oldest first."""
        if not os.access(self._path, os.R_OK):
            return []
        with self._path.open("rb") as file:
            file.seek(max(0, self._path.stat().st_size - HISTORY_BYTES))
            entries = re.findall(r"^#.*\n((?:\+.*\n)+)", printable(file.read().decode(errors="replace")), re.M)
        return [re.sub(r"(?m)^\+", "", entry).removesuffix("\n") for entry in entries]

    @property
    def hint(self) -> str:
        if self._armed:
            return "Ctrl+C again leaves"
        return f"{len(self._stash)} stashed; Ctrl+S on an empty line brings it back" if self._stash else ""

    @property
    def _armed(self) -> bool:
        return time.monotonic() - self._pressed < TWICE_SECONDS

    def suggestion(self, text: str) -> str:
        """Return the rest of the newest one-line history entry that starts with `text`."""
        found = (entry for entry in reversed(self.history) if entry.startswith(text) and "\n" not in entry)
        return next(found, text)[len(text) :] if text.strip() else ""

    def paste(self, text: str) -> str:
        """Return what to insert for a paste: the text, or a marker if it is long."""
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        lines = len(text.splitlines())
        if lines <= FOLD_LINES and len(text) <= FOLD_CHARACTERS:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        marker = f"[Pasted text #{len(self._pastes) + 1}: {size}]"
        self._pastes[marker] = text
        return marker

    async def paste_image(self) -> str:
        commands = [command for command in CLIPBOARDS if shutil.which(command[0])]
        if not commands:
            raise HermesError("Pasting an image needs wl-paste, xclip or pngpaste. Install one, or write @shot.png.")
        for command in commands:
            try:
                done = await asyncio.to_thread(
                    subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
                )
            except subprocess.TimeoutExpired:
                raise HermesError(f"{command[0]} did not answer. Save the image, and write @shot.png.") from None
            if len(done.stdout) > MAX_INPUT_BYTES:
                raise HermesError(f"The image is over the limit of {MAX_INPUT_BYTES:,} bytes. Scale it down.")
            if done.stdout.startswith(b"\x89PNG"):
                marker = f"[Image #{len(self._images) + 1}]"
                self._images[marker] = Image("image/png", base64.b64encode(done.stdout).decode())
                return marker
        raise HermesError("There is no image on the clipboard.")

    def stash(self, text: str) -> str:
        """Stash the input, or bring the last one back if it is empty. Returns the new input."""
        if text:
            self._stash.append(text)
        return self._stash.pop() if self._stash and not text else ""

    def restored(self, text: str, typed: str) -> str:
        """Return the input with text that comes back before it. What was pasted in that text is folded again."""
        for marker, pasted in self._pastes.items():
            text = text.replace(pasted, marker)
        if typed.startswith("/"):  # a command that is being typed must not become part of a message
            self.stash(text)
            return typed
        self._came_back = text
        return f"{text}\n{typed}" if typed else text

    def gives_way(self, text: str, added: str = "/") -> bool:
        """Return whether what is typed or pasted after this input begins a command, so that the input is to be stashed.

        That is so for a message that came back and is untouched, unless it ends in a path or a mention.
        """
        if not re.match(r"/[\w:-]*(\s|$)", added):
            return False
        return bool(text) and text == self._came_back and not re.search(r"[@/]\S*$", text[-500:])

    def draft(self, text: str) -> Draft:
        text = text.encode(errors="replace").decode()
        pastes = tuple(pair for pair in self._pastes.items() if pair[0] in text)
        return Draft(text, pastes, tuple(image for marker, image in self._images.items() if marker in text))

    def enter(self, text: str, link: Link, status: Status) -> Notice | None:
        """Send the input, as an answer if a question is open. Returns anything that the screen should add."""
        draft = self.draft(text)
        self._came_back = ""
        self._pressed = -TWICE_SECONDS
        is_command = re.match(r"/[\w:-]+(\s|$)", text) or is_shell_line(text)
        if status.question and not is_command:
            link.answer(status.question.id, draft.unfolded)
            return None
        link.submit(draft)
        entry = self._mask(draft.text)
        if not text.strip() or self.history[-1:] == [entry]:
            return None
        self.history.append(entry)
        if draft.pastes or draft.images:  # their markers mean nothing to a later process
            return None
        lines = "".join(f"+{line}\n" for line in entry.split("\n"))
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(f"\n# {time.strftime('%Y-%m-%d %H:%M:%S')}\n{lines}".encode())
        except OSError as error:
            return Notice(f"The input history was not saved to {self._path}: {error.strerror}.", "warning")
        return None

    def pressed_twice(self) -> bool:
        """Count a Ctrl+C."""
        twice = self._armed
        self._pressed = time.monotonic()
        return twice


def completes_unasked(before_cursor: str) -> bool:
    """Return whether choices are shown without a Tab: for a command's name, and after an @."""
    return bool(re.fullmatch(r"/[\w:-]*", before_cursor) or re.search(r"(^|[\s(])@\S*$", before_cursor[-500:]))


def enter_completes(before_cursor: str, offered: Collection[str]) -> bool:
    """Return whether Enter takes the first choice, and does not send: only half of a mention is typed."""
    mention = re.search(r"(?<![^\s(])@\S*[^\s/]$", before_cursor[-500:])
    return bool(mention and offered and mention[0] not in offered and f"{mention[0]}/" not in offered)


def edited(text: str) -> str:
    """Let the user edit the text in $VISUAL or $EDITOR. This blocks, and needs the terminal to itself."""
    try:
        result = click.edit(text, extension=".md", require_save=False)
    except click.ClickException as error:
        raise HermesError(f"{error.message}. The draft is as it was. Check $VISUAL and $EDITOR.") from None
    return printable(result or "").removesuffix("\n")
