"""Running the user's git."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hermes import HermesError
from hermes_builtins.lib.sources.api import Source, without_login
from hermes_builtins.lib.system.api import find_program, neutral_environment

SECONDS = 300
SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "protocol.ext.allow=never", "gc.auto=0")


def run(folder: Path, environ: Mapping[str, str], *arguments: str) -> str:
    if not (program := find_program("git", environ)):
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


def fetch(source: Source, root: Path, environ: Mapping[str, str]) -> str:
    """Check one commit out in the new folder `root`, and return its id."""
    (root / ".git/info").mkdir(parents=True)
    run(root, environ, "init", "--quiet", "--template=")
    # This outranks the repository's own attributes, which could start a filter program or change bytes.
    (root / ".git/info/attributes").write_text("* -filter -text -ident -working-tree-encoding\n")
    try:
        commit = run(root, environ, "rev-parse", "--verify", f"{_download(source, root, environ)}^{{commit}}")
        run(root, environ, "checkout", "--quiet", "--detach", commit)
    except HermesError as error:
        raise HermesError(f"Cannot fetch {source}. Check the address and your access to it. ({error})") from None
    return commit


def _download(source: Source, root: Path, environ: Mapping[str, str]) -> str:
    start, wanted = ("fetch", "--quiet", "--no-recurse-submodules"), source.ref or "HEAD"
    try:
        run(root, environ, *start, "--depth=1", "--", source.location, wanted)
    except HermesError as error:
        if re.fullmatch(r"[0-9a-f]{4,64}", wanted):  # a server is asked for a commit only by its whole id, if at all
            run(root, environ, *start, "--tags", "--", source.location, "+refs/heads/*:refs/remotes/source/*")
            return wanted
        if "shallow" not in str(error):
            raise
        run(root, environ, *start, "--", source.location, wanted)  # a plain web server has only whole histories
    return "FETCH_HEAD"
