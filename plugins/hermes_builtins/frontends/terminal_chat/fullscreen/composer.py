"""The input box."""

from collections.abc import Callable

from textual import _ansi_sequences, events
from textual.keys import Keys
from textual.message import Message
from textual.widgets import TextArea

from hermes_builtins.frontends.terminal_chat.shared.drafts import Drafts

# Textual would read Alt+Enter as a plain Enter, on terminals without the kitty protocol.
_ansi_sequences.ANSI_SEQUENCES_KEYS["\x1b\r"] = (Keys.ControlJ,)  # type: ignore[index]
BREAKS = ("ctrl+j", "alt+enter", "shift+enter")
CHORDS = {("escape", "enter"): "ctrl+j", ("ctrl+x", "ctrl+e"): "ctrl+g"}


class Composer(TextArea):
    """The input box. It handles the keys of editing and history, and posts the others as `Wanted`."""

    class Wanted(Message):
        def __init__(self, key: str, text: str) -> None:
            super().__init__()
            self.key = key
            self.text = text

    def __init__(self, drafts: Drafts, takes_back: Callable[[], bool]) -> None:
        """`takes_back` says whether Up is wanted for a message that waits."""
        self._takes_back = takes_back
        self._drafts = drafts
        self._last_key = self._unsent = ""
        self._steps_back = 0
        self.menu_is_open = False
        self.unfinished: str | None = None  # the text with which Enter takes the menu's first choice
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def is_recalling(self) -> bool:
        return bool(self._steps_back) and self.text == self._drafts.history[-self._steps_back]

    def put(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def end_chord(self) -> None:
        """Note that the last key has done its work alone, so an Enter after that Esc sends."""
        self._last_key = ""

    def update_suggestion(self) -> None:
        self.suggestion = self._drafts.suggestion(self.text) if self.cursor_at_end_of_text else ""

    async def _on_key(self, event: events.Key) -> None:
        key = CHORDS.get((self._last_key, event.key), event.key)
        self._last_key = event.key
        if key in BREAKS:
            self.insert("\n")
            self.post_message(self.Wanted("break", self.text))
        elif key == "up" and self._takes_back():
            self.post_message(self.Wanted("take back", ""))
        elif key == "enter" and self.text == self.unfinished:
            self.post_message(self.Wanted("pick", self.text))
        elif key == "enter":
            self.post_message(self.Wanted(key, self.text))
            self._steps_back = 0
            self.put("")
        elif key == "ctrl+s":
            self.put(self._drafts.stash(self.text))
        elif key == "slash" and self.cursor_at_end_of_text and self._drafts.gives_way(self.text):
            self._drafts.stash(self.text)
            self.put("/")
        elif key in ("tab", "shift+tab", "escape", "ctrl+g", "alt+v") or (key in ("up", "down") and self.menu_is_open):
            self.post_message(self.Wanted(key, self.text))
        elif key == "ctrl+d" and not self.text:
            self.post_message(self.Wanted(key, ""))
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif key != "ctrl+x":
            return  # Textual calls TextArea's own handler next
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if self.cursor_at_end_of_text and self._drafts.gives_way(self.text, event.text):
            self.put(self._drafts.stash(self.text))
        self.replace(self._drafts.paste(event.text), *self.selection, maintain_selection_offset=False)

    def _recall(self, steps: int) -> None:
        history = self._drafts.history
        if 0 <= self._steps_back + steps <= len(history):
            self._unsent = self._unsent if self._steps_back else self.text
            self._steps_back += steps
            self.put(history[-self._steps_back] if self._steps_back else self._unsent)
