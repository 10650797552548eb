"""A request's body as bytes. Encoding a long history would take longer than all the rest of a step."""

import json
from collections.abc import Mapping
from typing import Any

HISTORY_FIELDS = ("messages", "input")

_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict)


def encode(value: Any) -> bytes:
    # Half a surrogate pair, as from an undecodable file name, is JSON that providers refuse.
    return _encoder.encode(value).encode(errors="replace")


class BodyEncoder:
    """Encodes one session's bodies. The messages that the last body began with are not encoded again."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._encoded: list[bytes] = []

    def encode(self, body: Mapping[str, Any]) -> bytes:
        """Return the body's JSON. Nobody may change its messages afterwards."""
        fields = []
        for name, value in body.items():
            is_history = name in HISTORY_FIELDS and isinstance(value, list)
            fields.append(b"%b:%b" % (encode(name), self._history(value) if is_history else encode(value)))
        return b"{%b}" % b",".join(fields)

    def _history(self, messages: list[Any]) -> bytes:
        known = _shared_length(self._messages, messages)
        self._encoded[known:] = [encode(message) for message in messages[known:]]
        self._messages = messages
        return b"[%b]" % b",".join(self._encoded)


def _shared_length(before: list[Any], now: list[Any]) -> int:
    """Return how many items both lists start with."""
    if now[: len(before)] == before:
        return len(before)
    differences = (at for at, (old, new) in enumerate(zip(before, now, strict=False)) if old != new)
    return next(differences, len(now))
