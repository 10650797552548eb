"""A copy of the commits that exist nowhere else, since a snapshot leaves `.git` out. Everything here blocks."""

import hashlib
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

MOST_KEPT = 10
SECONDS = 10
# This runs outside the sandbox in a repository that may be hostile, so git may start no hook, monitor or transport.
SETTINGS = ("-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.devnull, "-c", "pack.compression=1")
VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_CONFIG_NOSYSTEM": "1"}


class Commits:
    """The bundles of one workspace's repository. See git-bundle(1); a bundle's first line gives its version."""

    def __init__(self, home: Path, workspace: str, environ: Mapping[str, str]) -> None:
        self._workspace = Path(workspace)
        self._folder = home / "checkpoints" / "commits" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
        folders = [Path(folder) for folder in environ.get("PATH", os.defpath).split(os.pathsep)]
        outside = [str(folder) for folder in folders if folder.is_absolute() and not folder.is_relative_to(workspace)]
        self._git = shutil.which("git", path=os.pathsep.join(outside))
        self._tried = b""

    def keep(self, largest: int) -> bool:
        """Save all that no remote has, unless that is saved already. False if it is too much."""
        if not any((folder / ".git").exists() for folder in (self._workspace, *self._workspace.parents)):
            return True
        references = self._ask("show-ref", "--head")
        if not references or references == self._tried:
            return True
        self._tried = references
        target = self._folder / f"{hashlib.sha256(references).hexdigest()[:16]}.bundle"
        if target.exists():
            target.touch()
            return True
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            size = self._ask("rev-list", "--objects", "--disk-usage", "--all", "--not", "--remotes")
            if int(size or 0) > largest:
                return False
            # Git writes it atomically, and writes none if every commit has been pushed.
            self._ask("bundle", "create", str(target), "--all", "--not", "--remotes")
        except subprocess.TimeoutExpired:
            Path(f"{target}.lock").unlink(missing_ok=True)
            return False
        for old in self._bundles()[MOST_KEPT:]:
            old.unlink(missing_ok=True)
        return True

    def describe(self) -> str:
        bundles = self._bundles()
        if not bundles:
            return f"No commits of {self._workspace} are saved. Those that no remote has are saved with a checkpoint."
        lines = [f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(each.stat().st_mtime))}  {each}" for each in bundles]
        return "\n".join(
            [
                "The commits that no remote had, newest first:",
                *lines,
                "To get them back as restored/BRANCH, run this in the repository, or in a new clone of it:",
                # In short lines: a chat breaks a long one, and it could then not be pasted.
                "git fetch \\",
                f"  {_for_a_shell(bundles[0])} \\",
                "  'refs/heads/*:refs/heads/restored/*'",
            ]
        )

    def _bundles(self) -> list[Path]:
        return sorted(self._folder.glob("*.bundle"), key=lambda bundle: bundle.stat().st_mtime, reverse=True)

    def _ask(self, *arguments: str) -> bytes:
        """Empty if there is no git, or no repository that it can read."""
        if not self._git:
            return b""
        command = [self._git, *SETTINGS, *arguments]
        return subprocess.run(command, capture_output=True, cwd=self._workspace, env=VARIABLES, timeout=SECONDS).stdout


def _for_a_shell(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return f"~/{shlex.quote(str(path.relative_to(Path.home())))}"
    return shlex.quote(str(path))
