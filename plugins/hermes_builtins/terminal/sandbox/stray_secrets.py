"""Secrets with no fixed place: other projects' .env files, and backups. A mount or a Landlock rule needs a path.

What a session has found stays found, so a command cannot uncover it by filling the search with other things.
"""

import os
import sys
from collections.abc import Iterable
from functools import partial

from hermes_builtins.lib.paths import within
from hermes_builtins.terminal.sandbox import places
from hermes_builtins.terminal.sandbox.archives import Archives
from hermes_builtins.terminal.sandbox.survey import Listing
from hermes_builtins.terminal.sandbox.table import Level, Table, children, is_of_system

MOST_ENV_FILES = 300  # each is a mount
MOST_CANDIDATES = 300  # each is looked at before every command


def around_the_project(table: Table) -> list[Listing]:
    """List the folders beside the project, and those of the home."""

    def enters(folder: str) -> bool:
        return _may_hold_files(table, folder) and (folder == table.home or folder not in table.opened)

    roots = [] if within(table.home, table.workspace) else [os.path.dirname(table.project), table.home]
    return table.survey.outside.listings(roots, enters)


def env_files(table: Table, around: Iterable[Listing]) -> list[str]:
    candidates = dict.fromkeys([*table.survey.env_files, *(path for each in around for path in each.env_files)])
    hidden = [path for path in candidates if os.path.isfile(path) and table.level(path) == Level.HIDDEN]
    table.survey.env_files = hidden[:MOST_ENV_FILES]
    found = []
    for path in table.survey.env_files:
        real = os.path.realpath(path) if os.path.islink(path) else path
        if real == path or (table.nearest(real) == table.nearest(path) and not is_of_system(real)):
            found.append(real)
    return found


def archives(table: Table, known: Archives, around: Iterable[Listing]) -> list[str]:
    """Find the archives that are where they were made, in the workspace, or in these listings."""
    is_guarded = sys.platform == "darwin" and within(table.home, table.workspace)  # macOS would ask for each folder
    inside = table.survey.inside.listings([] if is_guarded else [table.workspace], partial(_may_hold_files, table))
    candidates = [path for listing in (*inside, *around) for path in listing.archives][:MOST_CANDIDATES]
    if known.places:  # at the top of the workspace, one is known under any name
        candidates += [entry.path for entry in children(table.workspace)[:MOST_CANDIDATES]]
    paths = dict.fromkeys([*table.survey.archives, *known.places, *candidates])
    table.survey.archives = [path for path in paths if path in known and table.level(path) > Level.HIDDEN]
    return table.survey.archives


def _may_hold_files(table: Table, folder: str) -> bool:
    """Return whether the folder may hold the user's own files, and commands can see them."""
    if folder in (table.workspace, table.home):
        return True
    name = folder.rpartition("/")[2]
    if name.startswith(".") or name in places.NOT_PROJECTS or folder in places.SYSTEM_FOLDERS:
        return False
    return table.rules.get(folder) != Level.HIDDEN
