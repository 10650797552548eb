"""What git would run in a workspace, as the user last had it or agreed to it. Everything here blocks."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from hermes_builtins.terminal.sandbox.git.changes import Change, put, take_back_settings
from hermes_builtins.terminal.sandbox.git.finding import Finder
from hermes_builtins.terminal.sandbox.git.runnables import Content, Git, Repository, Runnable, content_of, is_in_dot_git
from hermes_builtins.terminal.sandbox.git.settings import Values

MOST_REPOSITORIES = 500
CLOCK_TICK_NS = 20_000_000


class Baseline:
    """roots: the folders to look in. entries: the `.git` of a repository that lies around them.

    start_up: files that no mount can keep from being made, and that git or the user's shell would then obey.
    """

    def __init__(self, git: Git, roots: Sequence[str], entries: Sequence[str], start_up: Sequence[str]) -> None:
        self._git = git
        self._roots = roots
        self._start_up = start_up
        self._entries = dict.fromkeys(entries)
        self._finder = Finder()
        self._began = time.time_ns() - CLOCK_TICK_NS
        self._state: dict[Runnable, Values | Content | None] = {}
        self._configs: dict[str, Content | None] = {}
        self._familiar: set[tuple[str, Values | Content | None]] = set()

    def accept(self) -> None:
        """Take all that is there now as the user's."""
        self._remember(self._scan())

    def take_back(self, could_write: Callable[[str], bool]) -> list[Change]:
        """Undo what is new since, in the places that a command could write to."""
        taken: list[Change] = []
        repositories = self._scan()
        # Settings go first: with `core.hooksPath` gone, the files in that folder are no hooks, and can stay.
        new_settings = [change for change in self._changes(repositories, could_write) if change.runnable.key]
        for path, changes in groupby(new_settings, lambda change: change.runnable.path):
            taken += take_back_settings(self._git.program, list(changes), self._configs.get(path))
        if taken:
            repositories = self._scan()
        new_files = [change for change in self._changes(repositories, could_write) if not change.runnable.key]
        for change in new_files:
            put(self._git.program, change.runnable, change.old)
        # Not from a new scan: a process may have written again since, and that would pass for the user's.
        self._remember(repositories, kept=self._changes(repositories, could_write))
        return taken + new_files

    def put_in(self, changes: Iterable[Change]) -> None:
        for change in changes:
            put(self._git.program, change.runnable, change.new)
        self.accept()  # with the files that these lead to

    def _scan(self) -> list[Repository]:
        """A repository that was once found stays in view."""
        entries = [entry for entry in self._entries if os.path.lexists(entry)]
        entries = list(dict.fromkeys(entries + self._finder.repositories(self._roots)))
        for entry in entries:  # the list grows by submodules, and by theirs
            if len(entries) < MOST_REPOSITORIES:
                entries += [found for found in self._git.submodules(entry) if found not in entries]
        self._entries = dict.fromkeys(entries)
        home = Repository("", {Runnable(path): content_of(path) for path in self._start_up}, [], [], set())
        return [home, *map(self._git.read, entries)]

    def _remember(self, repositories: list[Repository], kept: Sequence[Change] = ()) -> None:
        """`kept` are changes that these repositories show, and whose old values hold."""
        self._state = {runnable: value for each in repositories for runnable, value in each.runnables.items()}
        self._state |= {change.runnable: change.old for change in kept}
        if not any(change.runnable.key for change in kept):
            self._configs = {path: content_of(path) for each in repositories for path in each.configs}
        templates = [self._git.read(self._git.template)] if self._git.template else []
        own = templates + [each for each in repositories if is_in_dot_git(each.shared)]
        self._familiar = {
            (_name(runnable), self._state.get(runnable, value))
            for each in own
            for runnable, value in each.runnables.items()
        }

    def _changes(self, repositories: list[Repository], could_write: Callable[[str], bool]) -> list[Change]:
        changes = {
            runnable: Change(runnable, self._state.get(runnable), value)
            for repository in repositories
            for runnable, value in repository.runnables.items()
            if value and value != self._state.get(runnable) and self._is_new(repository, runnable)
        }
        made = {path for path in self._start_up if self._state.get(Runnable(path)) is None}
        return [changes[each] for each in sorted(changes) if each.path in made or could_write(each.path)]

    def _is_new(self, repository: Repository, runnable: Runnable) -> bool:
        if runnable in self._state:
            return True
        if runnable.path in repository.named:  # the hook or setting that leads to it is what is new
            return False
        if runnable.path in self._configs:
            return True
        # A repository that has come into view may be an old one, a copy of the user's, or made from their template.
        is_familiar = (_name(runnable), repository.runnables[runnable]) in self._familiar
        is_old = all(_changed_at(path) < self._began for path in (runnable.path, repository.shared))
        return not is_familiar and not is_old


def _name(runnable: Runnable) -> str:
    return runnable.key or os.path.basename(runnable.path)


def _changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0
