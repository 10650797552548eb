"""A model may copy a file as `read_file` showed it. The line numbers must not get into the file."""

import json
import re

from hermes import CallFinished, Session, ToolError

_NUMBERED = re.compile(r"\d+\|")
MOST_COMPARED = 20


def check_unnumbered(session: Session, text: str) -> None:
    """Refuse a text whose every line has a number, if one of them is just as `read_file` showed it.

    The second test lets through a table whose first column is a number.
    """
    if not _NUMBERED.match(text):
        return
    lines = text.splitlines()
    if not all(map(_NUMBERED.match, filter(None, lines))):
        return
    results = [entry.content for entry in session.history.entries(CallFinished) if entry.name == "read_file"]
    if any(_was_shown(line, results) for line in lines[:MOST_COMPARED]):
        raise ToolError(
            "Nothing was written: the text has read_file's line numbers in it. Leave out NUMBER| at each line's start. "
            "If the file really should have them, write it with terminal."
        )


def _was_shown(line: str, results: list[str]) -> bool:
    """Return whether the line, with its number, is a whole line of a result. The results are JSON."""
    if not line.partition("|")[2].strip():
        return False
    escaped = re.escape(json.dumps(line, ensure_ascii=False)[1:-1])
    return any(re.search(rf'(?:"|\\n){escaped}(?:"|\\n)', result) for result in results)
