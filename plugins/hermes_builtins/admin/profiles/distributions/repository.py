"""The git repository that a profile is published to."""

import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hermes import HermesError
from hermes.cli import warn
from hermes.files import write_atomic
from hermes_builtins.admin.profiles.distributions.contents import Files
from hermes_builtins.admin.profiles.distributions.merge import read_file
from hermes_builtins.lib.line_merge import merge_lines
from hermes_builtins.lib.sources.api import git

SUBJECT = "Publish"
PUBLISHER = "hermes.profile"  # in the repository's own git config, which is never pushed


class Repository:
    """`parts` are the top files and folders that publishing replaces. The rest of the repository is its author's."""

    def __init__(self, folder: Path, environ: Mapping[str, str], parts: Sequence[str]) -> None:
        self._folder = folder
        self._environ = environ
        self._parts = parts

    def has_uncommitted_changes(self) -> bool:
        return self._exists() and bool(self._git("status", "--porcelain", "--", *self._parts))

    def has_content(self) -> bool:
        return any((self._folder / part).exists() for part in self._parts)

    def publisher(self) -> str:
        """Return the name of the profile that last published to this clone, or ""."""
        return self._git("config", "--local", "--default=", "--get", PUBLISHER).strip() if self._exists() else ""

    def work_undone_by(self, files: Files) -> list[str]:
        """Return the files whose changes since the last publishing, such as a merged pull request, `files` lack."""
        if not self._exists():  # what is overwritten here cannot be had back
            ours = (name for name in files if name.partition("/")[0] in self._parts)
            return [name for name in ours if (read_file(self._folder, name) or files[name]).data != files[name].data]
        last = self._last_published()
        changed = self._names("diff", "--name-only", "--no-renames", last) if last else self._names("ls-files")
        with tempfile.TemporaryDirectory() as scratch:
            if last and changed:
                self._git("clone", "--quiet", "--shared", "--no-checkout", ".", scratch)
                git(Path(scratch), self._environ, "checkout", "--quiet", last)
            return [name for name in changed if not self._has_changes(name, files, Path(scratch))]

    def commit(self, files: Files, name: str, publisher: str) -> None:
        """Commit `files` and nothing else: an ignored or a staged file of the author's was not checked for secrets."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._git("init", "--quiet", "--initial-branch=main")
        self._git("config", "--local", PUBLISHER, publisher)
        if gone := [path for path in self._names("ls-files") if path not in files]:
            self._git_on(gone, "rm", "--quiet")
        for path, file in files.items():
            write_atomic(self._folder / path, file.data, 0o755 if file.executable else 0o644)
        self._git_on(files, "add", "--force")
        staged = self._git("diff", "--cached", "--name-only", "--no-renames", "-z").split("\0")
        if changed := {*files, *gone}.intersection(staged):
            try:
                self._git_on(changed, "commit", "--quiet", "--message", f"{SUBJECT} {name}")
            except HermesError as error:
                command = shlex.join(["git", "-C", str(self._folder), "commit", "-m", f"{SUBJECT} {name}"])
                warn(f"The files are staged, but not committed: {error}")
                warn(f"Once that is settled: {command}")

    def _has_changes(self, name: str, files: Files, last: Path) -> bool:
        """Whether `files` has what was done to one file since it was as in the folder `last`."""
        was, now, new = read_file(last, name), read_file(self._folder, name), files.get(name)
        if not now or not new:
            return now is new
        return now.data == new.data or bool(was and merge_lines(was.data, new.data, now.data) == new.data)

    def _last_published(self) -> str:
        with suppress(HermesError):  # there is no commit yet
            commits = (line.split(" ") for line in self._git("log", "--format=%H %s").split("\n"))
            return next((commit for commit, *words in commits if words[:1] == [SUBJECT]), "")
        return ""

    def _exists(self) -> bool:
        return (self._folder / ".git").exists()

    def _names(self, *arguments: str) -> list[str]:
        return [name for name in self._git(*arguments, "-z", "--", *self._parts).split("\0") if name]

    def _git_on(self, paths: Iterable[str], *arguments: str) -> None:
        """Run git on exactly these paths, which may hold wildcards and be too many for a command line."""
        with tempfile.TemporaryDirectory() as scratch:
            listing = Path(scratch, "paths")
            listing.write_bytes("".join(f":(literal){path}\0" for path in paths).encode(errors="surrogateescape"))
            self._git(*arguments, f"--pathspec-from-file={listing}", "--pathspec-file-nul")

    def _git(self, *arguments: str) -> str:
        return git(self._folder, self._environ, *arguments)
