"""Where a session's commands may read a `.env` file, and when to look for one."""

import os
import re
from pathlib import Path

from hermes import Call, HermesError, Session
from hermes_builtins.secrecy.search import LARGEST_FILE, MOST_SECRETS, Search, Searches, is_env_file
from hermes_builtins.terminal.api import Workplaces

FIRST_SEARCH_SECONDS = 1.0  # before the first call
SEARCH_SECONDS = 0.025  # around each later call
MOST_NAMED = 50  # of one call


def paths_named_by(call: Call) -> list[Path]:
    access = call.access
    names = [*map(str, access.reads), *map(str, access.writes), *words_like_paths(call)]
    names = list(dict.fromkeys(name for name in names if len(name) < 1000))[:MOST_NAMED]
    return [Path(os.path.normpath(os.path.join(call.session.workspace, name))) for name in names]


def words_like_paths(call: Call) -> list[str]:
    if call.tool.local:  # its other arguments are a file's text
        return [str(call.arguments.get("path") or ".")]
    names = []
    for value in call.arguments.values():
        if isinstance(value, str):
            words = re.split(r"""[\s"'`=@<>|;&(),]+""", value[:20_000])
            names += [word for word in words if "/" in word or is_env_file(word)]
    return names


class EnvFiles:
    """A session's use of the search for `.env` files. All but `is_up_to_date` block."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._search: Search | None = None
        self._own_roots: list[str] = []  # empty until all of them are known
        self._added: list[str] = []
        self._has_looked = False
        self._has_warned = False

    def glance(self) -> None:
        search = self._current_search()
        search.glance()
        self._warn_of_limits(search)

    def look_around(self, named: list[Path], reads_one_file: bool = False) -> None:
        search = self._current_search()
        seconds = SEARCH_SECONDS if self._has_looked else FIRST_SEARCH_SECONDS
        search.look_around(named, seconds, may_rest=reads_one_file and self._has_looked)
        self._has_looked = True
        self._warn_of_limits(search)

    def is_up_to_date(self, named: list[Path]) -> bool:
        """Return whether `look_around` would find nothing to do for a call that reads one file."""
        if not self._search or not self._has_looked or self._have_roots_changed():
            return False
        return self._search.is_up_to_date(named)

    def learn(self, path: str, data: bytes) -> None:
        search = self._current_search()
        search.learn(path, data)
        self._warn_of_limits(search)

    def _current_search(self) -> Search:
        if self._search and not self._have_roots_changed():
            return self._search
        own = self._find_own_roots()
        added = self._added_folders()
        roots = tuple(dict.fromkeys([str(self._session.workspace), *added, *own]))
        if not self._search or self._search.roots != roots:
            self._search = self._session.profile.get(Searches).below(roots)
            self._has_looked = False
        self._own_roots = own
        self._added = added
        return self._search

    def _have_roots_changed(self) -> bool:
        return not self._own_roots or self._added != self._added_folders()

    def _find_own_roots(self) -> list[str]:
        """Return the workspace, `terminal.cwd` and the repository around that."""
        try:
            start = self._local_start()
        except HermesError:  # `terminal.cwd` names no folder yet, which the tools report
            return []
        if not start:
            return [str(self._session.workspace)]
        home = Path(os.path.realpath(self._session.profile.environ.get("HOME") or Path.home()))
        return [str(start), str(_top_of_repository(start, home))]

    def _added_folders(self) -> list[str]:
        workplaces = self._session.profile.find(Workplaces)
        return list(workplaces.of(self._session).added_folders) if workplaces else []

    def _local_start(self) -> Path | None:
        """Return the folder where commands start, or None if they run on another machine."""
        profile = self._session.profile
        workplaces = profile.find(Workplaces)
        if not workplaces:
            return self._session.workspace
        place = workplaces.of(self._session)
        if place.backend_name != "local":
            return None
        # Only `terminal.cwd` needs the backend, which a session that runs no command should not load.
        has_cwd = place.own_settings.get("cwd") or profile.config.get("terminal.cwd")
        return Path(place.start_directory) if has_cwd else self._session.workspace

    def _warn_of_limits(self, search: Search) -> None:
        if search.too_large and not self._has_warned:
            self._has_warned = True
            self._session.notify(
                f"Not all of {search.too_large} is masked: the limits are {LARGEST_FILE:,} bytes a file, and "
                f"{MOST_SECRETS:,} secrets a workspace. Start Hermes in a smaller folder, or add the file to "
                "sandbox.hidden."
            )


def _top_of_repository(folder: Path, home: Path) -> Path:
    """Return the repository's top folder, or else the folder itself. A repository of the whole home is none."""
    real = Path(os.path.realpath(folder))
    top = next((above for above in (real, *real.parents) if os.path.lexists(above / ".git")), real)
    return folder if top == real or home.is_relative_to(top) else top
