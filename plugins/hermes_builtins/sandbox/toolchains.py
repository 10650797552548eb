"""What stays readable in the hidden parts of the home, because everyday development needs it."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hermes_builtins.sandbox import places

if TYPE_CHECKING:
    from hermes_builtins.sandbox.survey import Survey


def named_by(environ: Mapping[str, str]) -> Iterator[str]:
    """What the toolchains' own variables lead to."""
    for name in places.TOOLCHAIN_VARIABLES:
        yield from absolute_entries(environ.get(name, ""))


def absolute_entries(search_path: str) -> list[str]:
    return [entry for entry in dict.fromkeys(search_path.split(os.pathsep)) if os.path.isabs(entry)]


def installation(folder: str) -> list[str]:
    """A folder of programs, and what they load. Not all that is beside it: many keep their login there."""
    above, name = os.path.split(folder.rstrip("/"))
    if name not in ("bin", "sbin", "shims"):
        return [folder]
    return [folder, *(f"{above}/{part}" for part in places.BESIDE_PROGRAMS)]


def linked_from(folder: str, survey: "Survey") -> Iterator[str]:
    """The programs that a folder on the PATH has links to, each by way of its link."""
    for link in survey.listing(folder).links:
        if os.path.isfile(link) and os.access(link, os.X_OK):
            yield link
            first_step = os.path.normpath(os.path.join(folder, os.readlink(link)))
            if os.path.basename(os.path.dirname(first_step)) == "bin":
                yield from installation(os.path.dirname(first_step))
