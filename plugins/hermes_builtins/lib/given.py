"""What a model was given, as opposed to what it wrote. A call that it only quotes may be someone else's idea."""

from collections.abc import Iterable, Iterator

from hermes import CallFinished, Message, Reply

__all__ = ["given_texts"]


def given_texts(messages: Iterable[Message]) -> Iterator[str]:
    """Yield the text of each user message and each result, as the model gets it."""
    for message in messages:
        if not isinstance(message, Reply):
            yield message.content if isinstance(message, CallFinished) else message.as_sent
