"""Installing plugins from another plugin, and adding to what the installer does."""

# mypy: disable-error-code="empty-body"
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from hermes import HermesError, Profile, hookspec


class InstallerHooks:
    @staticmethod
    @hookspec
    def implied_requirements(sources: Sequence[Path]) -> Iterable[str] | None:
        """Name packages that a plugin, whose Python files these are, needs but does not declare. A plain function."""


def need_extra(extra: str, what: str, *modules: str, otherwise: str = "") -> None:
    """Raise an error that names the command to run, and any other way on, unless these top-level modules are there."""
    if not all(map(find_spec, modules)):
        advice = f"Run `hermes extras install {extra}`. {otherwise}".rstrip()
        raise HermesError(f"{what} needs an extra that is not installed. {advice}")


def install_plugin(profile: Profile, source: str, *, yes: bool = False, editable: bool = False) -> None:
    """As `hermes plugins install` does it, on the terminal. Raises `HermesError` if it fails or is declined."""
    from hermes_builtins.admin.installer.installing import Installer

    Installer(profile, yes=yes).install(source, editable)


def installed_sources(profile: Profile) -> dict[str, str]:
    """Where each of the profile's installed packages and folders came from, by name."""
    from hermes_builtins.admin.installer.lock import read_lock

    return {name: entry["source"] for name, entry in read_lock(profile.home)["plugins"].items()}
