"""The `.env` files on another machine. Each look is a round trip, so there is no search of its tree."""

import posixpath
from contextlib import suppress

from hermes import Call, Session
from hermes_builtins.secrecy.env_files import LARGEST_FILE, MOST_NAMED, EnvFiles, is_env_file, words_like_paths
from hermes_builtins.terminal.api import Workplaces, workplace

_TOOLSETS = ("file", "terminal", "code_execution")


def runs_elsewhere(call: Call) -> bool:
    workplaces = call.session.profile.find(Workplaces) if call.tool.toolset in _TOOLSETS else None
    return workplaces is not None and workplaces.of(call.session).backend_name != "local"


class RemoteFiles:
    """Reads those in each folder that the shell comes to, and those that a call names. It blocks."""

    def __init__(self, session: Session) -> None:
        self._place = workplace(session)
        self._files = session.local(EnvFiles)
        self._listed: set[str] = set()

    def look_around(self, call: Call) -> None:
        names = [word for word in words_like_paths(call) if is_env_file(posixpath.basename(word))]
        folder = self._place.directory
        if folder not in self._listed:
            with suppress(OSError):
                names += filter(is_env_file, self._place.backend.entries(folder))
            self._listed.add(folder)
        for name in list(dict.fromkeys(names))[:MOST_NAMED]:
            self._read(self._place.resolve(name))

    def _read(self, path: str) -> None:
        backend = self._place.backend
        with suppress(OSError):  # the call may be about to create it
            about = backend.stat(path)
            if about.kind == "file" and about.size <= LARGEST_FILE:
                with backend.open(path) as file:
                    self._files.learn(path, file.read(LARGEST_FILE))
