"""A request's body as bytes. Encoding a long history would take longer than all the rest of a step."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

# A body stays in pieces until it is sent. Joined, it would be one more copy of the history while the model answers.
Content = Sequence[bytes]

HISTORY_FIELDS = ("messages", "input")

_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict)


def encode(value: Any) -> bytes:
    # Half a surrogate pair, as from an undecodable file name, is JSON that providers refuse.
    return _encoder.encode(value).encode(errors="replace")


class SharedList(list[Any]):
    """A field that many bodies have, such as the tools. It is encoded once, so nobody may change it."""

    @cached_property
    def encoded(self) -> bytes:
        return encode(self)


class BodyEncoder:
    """Encodes one session's bodies. The messages that the last body began with are not encoded again."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._encoded: list[bytes] = []

    def encode(self, body: Mapping[str, Any]) -> Content:
        """Return the body's JSON. Nobody may change its messages afterwards."""
        pieces = [b"{"]
        for at, (name, value) in enumerate(body.items()):
            pieces.append(b"%b%b:" % (b"," if at else b"", encode(name)))
            if name in HISTORY_FIELDS and isinstance(value, list):
                pieces += [b"[", *self._history(value), b"]"]
            else:
                pieces.append(value.encoded if isinstance(value, SharedList) else encode(value))
        return [*pieces, b"}"]

    def _history(self, messages: list[Any]) -> list[bytes]:
        known = _shared_length(self._messages, messages)
        del self._encoded[known:]
        for message in messages[known:]:
            self._encoded.append(b"," + encode(message) if self._encoded else encode(message))
        self._messages = messages
        return self._encoded


def _shared_length(before: list[Any], now: list[Any]) -> int:
    """Return how many items both lists start with."""
    if now[: len(before)] == before:
        return len(before)
    differences = (at for at, (old, new) in enumerate(zip(before, now, strict=False)) if old != new)
    return next(differences, len(now))
