"""Writing an export."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from hermes import HermesError
from hermes.files import open_atomic


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path` only when it is whole. A stream is written as it is."""
    try:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            with click.open_file(path, "wb") as stream:
                yield stream
        else:
            with open_atomic(path.resolve()) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HermesError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
