"""How Hermes was installed, from the record that installers leave (PEP 610)."""

import importlib.metadata
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hermes import HermesError
from hermes.plugins import DISTRIBUTION
from hermes_builtins.lib.sources.api import without_passwords
from hermes_builtins.lib.system.api import find_program, neutral_environment, neutral_folder, run_uv


class Environment(NamedTuple):
    python: str
    prefix: Path
    site: Path


class Installation(NamedTuple):
    """An installed Hermes, from a `folder`, a `git_url` or neither. `tool` is true under `uv tool`."""

    environment: Environment
    version: str
    folder: Path | None
    editable: bool
    git_url: str
    revision: str
    commit: str
    extras: list[str]
    tool: bool

    @property
    def origin(self) -> str:
        source = str(self.folder or without_passwords(self.git_url) or "a built package")
        editable = " (editable)" if self.editable else ""
        tool = " with uv tool" if self.tool else ""
        return f"{source}{editable}{tool}"

    @property
    def skills(self) -> set[str]:
        top = (
            self.folder / "skills"
            if self.folder and self.editable
            else self.environment.site / "hermes/_bundled/skills"
        )
        return {path.parent.name for path in top.glob("**/SKILL.md")}


def this_environment() -> Environment:
    return Environment(sys.executable, Path(sys.prefix), Path(sysconfig.get_path("purelib")))


def installation(environment: Environment | None = None) -> Installation:
    environment = environment or this_environment()
    # Each is read from its folder, since importlib remembers a listing that an update outdates.
    packages = [importlib.metadata.PathDistribution(path) for path in environment.site.glob("*.dist-info")]
    installed = {canonicalize_name(package.name): package for package in packages if package.name}
    ours = installed.get(canonicalize_name(DISTRIBUTION))
    if not ours:
        raise HermesError(f"Hermes is not installed in {environment.site}. Use the tool that installed it.")
    origin = json.loads(ours.read_text("direct_url.json") or "{}")
    git = origin.get("vcs_info", {})
    needs = [Requirement(line) for line in ours.requires or ()]
    extras = [
        extra
        for extra in ours.metadata.get_all("Provides-Extra") or ()
        if all(
            canonicalize_name(need.name) in installed
            for need in needs
            if need.marker and need.marker.evaluate({"extra": extra})
        )
    ]
    return Installation(
        environment,
        ours.version,
        Path(url2pathname(urlsplit(origin["url"]).path)) if "dir_info" in origin else None,
        bool(origin.get("dir_info", {}).get("editable")),
        origin["url"] if git.get("vcs") == "git" else "",
        git.get("requested_revision", ""),
        git.get("commit_id", ""),
        extras,
        (environment.prefix / "uv-receipt.toml").exists(),
    )


def git(*arguments: str | Path) -> str:
    program = find_program("git", os.environ)
    if not program:
        raise HermesError("This needs git. Install it.")
    with neutral_folder() as folder:
        environ = neutral_environment(os.environ) | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        ran = subprocess.run(
            [program, *arguments], cwd=folder, env=environ, capture_output=True, text=True, errors="replace"
        )
    if ran.returncode:
        raise HermesError(f"git stopped, and nothing was changed: {without_passwords(ran.stderr.strip())}")
    return ran.stdout.strip()


def uv(installed: Installation, *arguments: str) -> bool:
    environ = os.environ | ({"UV_TOOL_DIR": str(installed.environment.prefix.parent)} if installed.tool else {})
    return run_uv(environ, *arguments)
