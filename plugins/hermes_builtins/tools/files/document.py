"""A text file as a model sees it, and the way back to its bytes."""

import codecs
import re
from collections.abc import Iterable
from typing import NamedTuple

from hermes import ToolError

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE_END = re.compile(r"\r?\n")


class Edit(NamedTuple):
    """Put `text` in the place of `start:end`."""

    start: int
    end: int
    text: str


class Document:
    """`text` has no BOM, and only LF line ends. Bytes that are not UTF-8 pass through it unchanged."""

    def __init__(self, data: bytes = b"") -> None:
        self._bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
        self._encoding = _BOMS.get(self._bom, "utf-8")
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        try:
            written = data[len(self._bom) :].decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise ToolError("The file starts as UTF-16 but is not. Change it with the terminal.") from None
        self._ends: list[str] = _LINE_END.findall(written)
        self.text = written.replace("\r\n", "\n")

    @property
    def is_utf8(self) -> bool:
        return self._encoding == "utf-8"

    def apply(self, edits: Iterable[Edit]) -> None:
        """Make edits, given in order. A line that stays keeps its own end, and a new one gets its neighbour's."""
        pieces, ends, position, line = [], [], 0, 0
        for start, end, text in edits:
            first = line + self.text.count("\n", position, start)
            ends += self._ends[line:first]
            line = first + self.text.count("\n", start, end)
            old_lines, new_lines = self.text[start:end].split("\n")[:-1], text.split("\n")[:-1]
            old_ends = self._ends[first:line]
            known = dict(zip(old_lines, old_ends, strict=True))
            current = self._ends[min(first, len(self._ends) - 1)] if self._ends else "\n"
            for at, new in enumerate(new_lines):
                in_place = at < len(old_lines) and (new == old_lines[at] or new not in known)
                current = old_ends[at] if in_place else known.get(new, current)
                ends.append(current)
            pieces += [self.text[position:start], text]
            position = end
        self.text, self._ends = "".join([*pieces, self.text[position:]]), ends + self._ends[line:]

    def replace_all(self, text: str) -> None:
        """Text that brings CRLF of its own is taken as it is."""
        text = text.removeprefix("\ufeff") if self._bom else text
        if "\r\n" in text:
            self.text, self._ends = text.replace("\r\n", "\n"), _LINE_END.findall(text)
        else:
            self.apply([Edit(0, len(self.text), text)])

    def encode(self) -> bytes:
        lines = self.text.split("\n")
        written = "".join(line + end for line, end in zip(lines, [*self._ends, ""], strict=True))
        return self._bom + written.encode(self._encoding, self._errors)
