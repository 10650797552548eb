"""Running the user's git."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hermes import HermesError
from hermes_builtins.lib.system.api import find_program, neutral_environment

SECONDS = 300
SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "protocol.ext.allow=never", "gc.auto=0")


def without_login(text: str) -> str:
    """Return the text without the user and password of any web address in it."""
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def without_passwords(text: str) -> str:
    """Return the text without the login of an address of any scheme. SSH's `git@` is no secret, and stays."""
    return re.sub(r"(?<=://)(?!git@)[^/@\s]+@", "", text)


def git(folder: Path, environ: Mapping[str, str], *arguments: str) -> str:
    """Run the user's git in `folder`, with hooks off, and return its output. This blocks.

    Raises:
        HermesError: git is missing, failed or took too long. The message is in git's words.
    """
    program = find_program("git", environ)
    if not program:
        raise HermesError("git is not on the PATH. Install it, or give a local folder.")
    environ = neutral_environment(environ)
    command = [program, *(word for setting in SETTINGS for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise HermesError(f"git {arguments[0]} took over {SECONDS} seconds. Check the network.") from None
    if done.returncode:
        raise HermesError(without_login(" ".join(done.stderr.decode(errors="replace").split())[:600]))
    return done.stdout.decode(errors="replace").strip()


def init(root: Path, environ: Mapping[str, str]) -> None:
    """Make an empty repository in the new folder `root`."""
    (root / ".git/info").mkdir(parents=True)
    git(root, environ, "init", "--quiet", "--template=")
    # This outranks the repository's own attributes, which could start a filter program or change bytes.
    (root / ".git/info/attributes").write_text("* -filter -text -ident -working-tree-encoding\n")


def fetch(url: str, ref: str, root: Path, environ: Mapping[str, str]) -> str:
    """Check one commit out in the empty repository `root`, and return its id."""
    commit = git(root, environ, "rev-parse", "--verify", f"{_download(url, ref, root, environ)}^{{commit}}")
    git(root, environ, "checkout", "--quiet", "--detach", commit)
    return commit


def _download(url: str, ref: str, root: Path, environ: Mapping[str, str]) -> str:
    start = ("fetch", "--quiet", "--no-recurse-submodules")
    wanted = ref or "HEAD"
    try:
        git(root, environ, *start, "--depth=1", "--", url, wanted)
    except HermesError as error:
        if re.fullmatch(r"[0-9a-f]{4,64}", wanted):  # a server is asked for a commit only by its whole id, if at all
            git(root, environ, *start, "--tags", "--", url, "+refs/heads/*:refs/remotes/source/*")
            return wanted
        if "shallow" not in str(error):
            raise
        git(root, environ, *start, "--", url, wanted)  # a plain web server has only whole histories
    return "FETCH_HEAD"
