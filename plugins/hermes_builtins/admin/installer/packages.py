"""Resolving and installing all of a profile's packages together, with uv, into a new folder."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from hermes import HermesError, Profile
from hermes.plugins import DISTRIBUTION
from hermes_builtins.lib.sources.api import without_passwords
from hermes_builtins.lib.system.api import neutral_uv

HOSTS = ("hermes-agent", DISTRIBUTION)


def distributions_in(*folders: Path | str) -> dict[str, importlib.metadata.Distribution]:
    found = importlib.metadata.distributions(path=[*map(str, folders)])
    return {canonicalize_name(each.name): each for each in found if each.name}


def host_versions() -> dict[str, str]:
    """Return the packages of Hermes's own environment. It comes first on the path, so a plugin must agree with it."""
    found = distributions_in(sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    return {name: each.version for name, each in found.items() if name not in HOSTS}


class HostConflict(HermesError):
    """A plugin asks for another version of the packages `names` than Hermes itself uses."""

    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = names


class Packages:
    """`folder` is the profile's `plugins/`, which relative requirements start from."""

    def __init__(self, profile: Profile) -> None:
        self.folder = profile.home / "plugins"
        self.environ = profile.environ
        self._mask = profile.secrets.mask
        # Copies, since a link to uv's cache would let a sandboxed command change a plugin's code.
        self._uv_environ = profile.environ | {"UV_LINK_MODE": "copy", "NO_COLOR": "1"}

    def fresh(self, kind: str, name: str = "") -> Path:
        """Return a new folder, which counts for nothing until the lock names it."""
        path = self.folder / f".{kind}" / f"{name}{name and '-'}{os.urandom(4).hex()}"
        path.mkdir(parents=True)
        return path

    def build_wheel(self, source: Path) -> Path:
        """Keeping the wheel means that later changes need neither the folder nor the repository."""
        target = self.fresh("wheels")
        self._uv(f"build {source.name}", "build", "--wheel", "--no-sources", "--out-dir", target, source)
        return next(target.glob("*.whl"))

    def resolve(
        self, requirements: Iterable[str], preferred: Mapping[str, str], *options: str, overridden: Collection[str] = ()
    ) -> list[str]:
        """Return a pinned requirement for each package. `preferred` versions stay where they can.

        The `overridden` packages get Hermes's version, whichever is asked for.
        """
        held = host_versions()
        with tempfile.TemporaryDirectory() as scratch:
            files = {
                "wanted": requirements,
                "pins": (f"{name}=={version}" for name, version in held.items()),
                "overrides": (f"{name}=={held[name]}" for name in overridden if name in held),
                "excluded": HOSTS,
                "resolved": (f"{name}=={version}" for name, version in preferred.items()),
            }
            wanted, pins, overrides, excluded, resolved = paths = [Path(scratch, f"{name}.txt") for name in files]
            for path, lines in zip(paths, files.values(), strict=True):
                path.write_text("\n".join(lines) + "\n", encoding="utf-8")
            arguments: list[str | Path] = [
                "--constraints",
                pins,
                "--overrides",
                overrides,
                "--excludes",
                excluded,
                "--output-file",
                resolved,
                *options,
            ]
            plain = ["--no-header", "--no-annotate", "--no-sources"]
            self._uv("resolve the plugins", "pip", "compile", wanted, *arguments, *plain)
            return [line for line in resolved.read_text(encoding="utf-8").splitlines() if line[:1] not in ("", "#")]

    def is_on_index(self, name: str) -> bool:
        """Return whether the index has a package of this name. Raises `HermesError` if it cannot be asked."""
        try:
            self.resolve([name], {}, "--no-deps", "--only-binary", ":all:", "--refresh-package", name)
        except HermesError as error:
            said = " ".join(str(error).split())
            if "No solution found" not in said or re.search(
                "could not be queried|Forbidden|not found in the cache", said
            ):
                raise
            return not re.search("was not found in the|there are no versions of", said)
        return True

    def entry_point_groups(self, name: str) -> set[str]:
        """Read the groups of a package on the index from its wheel. One that would need a build has none."""
        try:
            site = self.install([name], "--only-binary", ":all:")
        except HermesError:
            return set()
        try:
            return {group for package in distributions_in(site).values() for group in package.entry_points.groups}
        finally:
            shutil.rmtree(site)

    def install(self, pinned: Sequence[str], *more_options: str) -> Path:
        site = self.fresh("sites")
        listed = site / "requirements.txt"
        listed.write_text("\n".join(pinned) + "\n", encoding="utf-8")
        options: list[str | Path] = ["--no-deps", "--no-sources", "--compile-bytecode", "--target", site]
        try:
            self._uv("install the plugins", "pip", "install", *options, *more_options, "--requirements", listed)
        finally:
            listed.unlink()
        return site

    def _uv(self, doing: str, *arguments: str | Path) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with neutral_uv(self._uv_environ) as (uv, environ):
            done = subprocess.run(
                [*uv, *arguments, "--python", sys.executable, "--quiet"],
                cwd=self.folder,
                env=environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if done.returncode:
            said = self._mask(without_passwords(done.stderr.strip()))[-3000:]
            held = [name for name, version in host_versions().items() if f" {name}=={version}" in said]
            if not held:
                raise HermesError(f"Could not {doing}:\n{said}\nNothing was changed.")
            why = f"Hermes itself uses that version of {', '.join(held)}, which no plugin can replace."
            advice = "To try the plugin with that version, install it with --force."
            raise HostConflict(f"Could not {doing}:\n{said}\n{why} Nothing was changed. {advice}", held)
