"""The `/rollback` command."""

import heapq
from collections.abc import Sequence
from itertools import dropwhile, islice
from textwrap import indent
from typing import NamedTuple

from hermes import HermesError, Note, Profile, Session
from hermes.cli import format_table
from hermes.hooks import invoke
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.terminal.api import workplace
from hermes_builtins.tools.checkpoints.archive import Checkpoint
from hermes_builtins.tools.checkpoints.compare import compare, name_of
from hermes_builtins.tools.checkpoints.restore import Change, Difference
from hermes_builtins.tools.checkpoints.saver import listed
from hermes_builtins.tools.checkpoints.scope import Scope, Scopes

USAGE = "[N [PATH] | diff N [PATH] | undo | commits]"
BEFORE_ROLLBACK = "before a rollback"
MAX_DIFF_LINES = 300
MAX_NAMED = 30


class Offer(NamedTuple):
    """A line of the list. `began` is when the checkpoint's turn did."""

    scope: Scope
    checkpoint: Checkpoint
    began: float


async def rollback(session: Session, line: str) -> str:
    scopes = session.local(Scopes)
    word, _, rest = line.strip().partition(" ")
    if word.lower() in ("", "list"):
        listing: str = await invoke(_list, session.profile, scopes)
        return listing
    if word.lower() == "commits":
        saved = [scope for scope in scopes.reachable if scope.commits.are_saved]
        return "\n\n".join(scope.commits.describe(session.profile) for scope in saved or [scopes.project])
    only_diff = word.lower() == "diff"
    if only_diff:
        word, _, rest = (rest.strip() or "1").partition(" ")
    typed = rest.strip().strip("\"'")
    within = workplace(session).resolve(typed) if typed else "/"
    if not only_diff and session.history.open_calls:
        raise HermesError("A turn is still at work. Stop it or let it end, then roll back.")
    outcome: tuple[str, list[Change]] = await invoke(_roll_back, scopes, word.lower(), within, only_diff)
    text, restored = outcome
    if restored:
        await session.append(Note("checkpoints", "restored", {"version": 1, "paths": _names(scopes, restored)}))
    return str(text)


def _list(profile: Profile, scopes: Scopes) -> str:
    project = scopes.project
    offers = _offered(scopes)
    if not offers:
        why = "One is taken before a turn's first change." if project.options.enabled else "checkpoints.enabled is off."
        return f"There is no checkpoint to go back to in {project.root}. {why}"
    rows = []
    for number, (scope, checkpoint, _) in enumerate(offers, 1):
        label = checkpoint.label
        if scope is not project:
            label += f" (in {scopes.name_of(scope.root)})"
        if not checkpoint.tree and not checkpoint.turn:
            label += " (named files only)"
        rows.append((number, shown_time(profile, checkpoint.time), label))
    table = indent(format_table(rows, right=[0]), "  ")
    return "\n".join([f"Checkpoints of {project.root}:", table, "/rollback diff N compares; /rollback N restores."])


def _offered(scopes: Scopes) -> list[Offer]:
    """List the checkpoints of all the session's folders, the newest turn first."""
    lists = [_offered_in(scope) for scope in scopes.reachable if scope.has_archive]
    return list(heapq.merge(*lists, key=lambda offer: -offer.began))


def _offered_in(scope: Scope) -> list[Offer]:
    """List a folder's checkpoints, less the newest that equal the present, so that number 1 undoes something."""

    def is_present(checkpoint: Checkpoint) -> bool:
        try:
            difference = Difference(scope, archive, checkpoint)
        except OSError:  # an added folder is gone, which must not hide the others' checkpoints
            return False
        return not difference.changes and not difference.problems

    with scope.archive() as archive:
        checkpoints = archive.checkpoints()
        times = {checkpoint.id: checkpoint.time for checkpoint in checkpoints}
        return [Offer(scope, each, times.get(each.turn, each.time)) for each in dropwhile(is_present, checkpoints)]


def _roll_back(scopes: Scopes, word: str, within: str, only_diff: bool) -> tuple[str, list[Change]]:
    scope, checkpoint, _ = _choose(_offered(scopes), word)
    with scope.archive() as archive:
        difference = Difference(scope, archive, checkpoint)
        changes = [change for change in difference.changes if f"{change.path}/".startswith(f"{within.rstrip('/')}/")]
        if difference.changes and not changes:  # the path may be misspelt, or meant from another folder
            others = f"Changed since then, in {scopes.project.root}: {_names(scopes, difference.changes)}"
            return "\n".join([f"Nothing differs at {within}.", others, *difference.problems]), []
        if not changes:
            return "\n".join(["Nothing differs from that checkpoint.", *difference.problems]), []
        every_line = (line for change in changes for line in compare(scopes, scope, archive, change).shown)
        lines = list(islice(every_line, MAX_DIFF_LINES + 1))
        if len(lines) > MAX_DIFF_LINES:
            lines[MAX_DIFF_LINES:] = ["... (name a path to see the rest)"]
        if only_diff:
            return "\n".join([f"Changed since then: {_names(scopes, changes)}", *lines]), []
        difference.changes = changes
        difference.keep_present(archive, BEFORE_ROLLBACK)
    with scope.archive() as archive:  # the undo is on disk before the first file changes
        difference.restore(archive)
    changes = difference.changes
    problems = [f"Not restored: {problem}" for problem in difference.problems[:MAX_NAMED]]
    if len(difference.problems) > MAX_NAMED:
        problems.append(f"Not restored: {len(difference.problems) - MAX_NAMED:,} more.")
    done = f"Restored {_names(scopes, changes) or 'nothing'} to {checkpoint.label}. /rollback undo takes this back."
    return "\n".join(["These changes are undone:", *lines, *problems, done]), changes


def _choose(offers: Sequence[Offer], word: str) -> Offer:
    if word == "undo":
        if found := next((offer for offer in offers if offer.checkpoint.label == BEFORE_ROLLBACK), None):
            return found
        raise HermesError("There is no rollback to undo.")
    if not word.isdecimal() or len(word) > 9:
        raise HermesError(f"Write /rollback {USAGE}, where N is a number from the list that /rollback shows.")
    if not 1 <= int(word) <= len(offers):
        raise HermesError(f"There is no checkpoint {word}. /rollback lists the {len(offers)} that there are.")
    return offers[int(word) - 1]


def _names(scopes: Scopes, changes: Sequence[Change]) -> str:
    return listed([name_of(scopes, change) for change in changes], most=MAX_NAMED)
