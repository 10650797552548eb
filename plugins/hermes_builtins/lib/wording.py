"""Text for people: numbers with their nouns, JSON's errors, and characters that a screen would hide."""

import json
import unicodedata

__all__ = ["counted", "json_cause", "one_line", "visible"]

_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")  # control and invisible characters


def counted(number: int, one: str, several: str = "") -> str:
    """Return a number with its noun, as in "1 file" and "1,200 files". `several` is an irregular plural."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"


def json_cause(error: json.JSONDecodeError) -> str:
    """Say why a text is not JSON. For the usual slips, the parser only says what it had expected."""
    before = error.doc[: error.pos].rstrip()
    after = error.doc[error.pos :].lstrip()
    if not before and not after:
        return "it is empty"
    if after.startswith(("//", "/*", "#")):
        return "JSON allows no comments"
    if after.startswith("```"):
        return "remove the lines with ```"
    if before.endswith(",") and after.startswith(("}", "]")):
        return f"remove the comma before {after[0]}"
    return error.msg


def one_line(text: str) -> str:
    """Return a stranger's text as one line, with control and invisible characters written as escapes."""
    line = " ".join(text.split())
    return line if line.isprintable() else visible(line)


def visible(text: str) -> str:
    """Return `text` with control and invisible characters written as escapes."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in _UNSEEN and character not in "\n\t" else character
        for character in text
    )
