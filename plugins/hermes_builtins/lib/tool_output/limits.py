"""How large one result may be."""

import json
from typing import NamedTuple

from attrs import frozen

from hermes import HermesError, Session

BYTES_PER_TOKEN = 3  # code and logs take more tokens than prose
SMALLEST_RESULT = 1000  # room for the keys of a result and the path of its file
READ_CHARS = 100_000


@frozen
class OutputSettings:
    max_bytes: int = 50_000
    max_lines: int = 2000
    max_line_length: int = 2000

    def __attrs_post_init__(self) -> None:
        if min(self.max_bytes, self.max_lines, self.max_line_length) < 1:
            raise ValueError("must hold only numbers above 0")


class Limits(NamedTuple):
    """The limits on a session's tool results.

    Attributes:
        result_bytes: The size of any result, as JSON.
        page_chars: The characters in one page of a file.
        window_bytes: What no page may pass, since the model's window is small.
        lines: The lines in one page.
        line_chars: The characters of one line that are shown.
    """

    result_bytes: int
    page_chars: int
    window_bytes: int
    lines: int
    line_chars: int


def limits_of(session: Session) -> Limits:
    """Return the configured limits, lowered so that one result takes at most about a quarter of the model's window.

    Raises:
        HermesError: A setting has a wrong value.
    """
    config = session.profile.config
    output = config.section("tool_output", OutputSettings)
    page_chars = config.section("file_read_max_chars", int) or READ_CHARS
    if page_chars < 0:
        raise HermesError(f"{config.where('file_read_max_chars')}: file_read_max_chars must be above 0.")
    window = max(SMALLEST_RESULT, (session.info.window or 10**9) * BYTES_PER_TOKEN // 4)
    result = max(SMALLEST_RESULT, min(output.max_bytes, window))
    return Limits(result, page_chars, window, output.max_lines, output.max_line_length)


_encoder = json.JSONEncoder(ensure_ascii=False)


def json_size(value: object) -> int:
    """Return the number of bytes that a value takes in a result."""
    return len(_encoder.encode(value).encode(errors="replace"))
