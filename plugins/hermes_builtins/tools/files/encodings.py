"""A file that is not UTF-8 keeps its encoding. Which one it has is not guessed, so only ASCII can be added."""

import re
from collections import Counter
from collections.abc import Iterable

from hermes import ToolError
from hermes_builtins.tools.files.document import Edit

_LEGACY_BYTE = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_ISO_2022 = re.compile(r"\x1b\$[@AB(]")
# As Python, Ruby, XML and HTML declare it, near the start of a file.
_DECLARED = re.compile(
    r"""(?:^[ \t]*#.*?coding[:=][ \t]*|<\?xml[^>]*encoding=["']|<meta[^>]*charset=["']?)([\w.-]+)""", re.I | re.M
)
_DECLARED_WITHIN = 1024
# In Shift-JIS, Big5 and GBK, the second byte of a character may be one of these.
_SECOND_BYTE = re.compile("(?<=[^\0-\x7f])[@-~]")


def check_encoding(path: str, before: str, after: str, is_utf8: bool) -> None:
    """`is_utf8` is false where a BOM says that the file has another form of Unicode, which can hold any text."""
    if not is_utf8 or after.isascii() or not _is_legacy(before, after):
        return
    # Some pairs of legacy bytes happen to read as UTF-8, so what counts is what the edit adds.
    if Counter(_NOT_ASCII.findall(after)) - Counter(_NOT_ASCII.findall(before)):
        raise _garbles(path)


def check_edges(path: str, text: str, edits: Iterable[Edit]) -> None:
    if _LEGACY_BYTE.search(text):
        for start, end, new in edits:
            if _SECOND_BYTE.match(text, start) and end > start and new[:1] != text[start]:
                raise _garbles(path)


def _is_legacy(before: str, after: str) -> bool:
    if _LEGACY_BYTE.search(before) or _ISO_2022.search(before):
        return True
    declared = _DECLARED.search(after[:_DECLARED_WITHIN]) if before and before.isascii() else None
    return bool(declared and not declared[1].lower().startswith("utf"))


def _garbles(path: str) -> ToolError:
    return ToolError(
        f"Nothing was written: {path} is not UTF-8, and this would garble it. Change only ASCII text with patch, "
        "or convert the file with iconv first."
    )
