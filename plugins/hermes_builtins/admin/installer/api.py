"""Installing plugins from another plugin, and adding to what the installer does."""

# mypy: disable-error-code="empty-body"
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from hermes import Profile, hookspec

__all__ = [
    "MARKETPLACE_ENTRY",
    "FolderPlugin",
    "Listing",
    "Location",
    "PluginInstaller",
    "PluginSetting",
    "Preview",
]

MARKETPLACE_ENTRY = ".marketplace-entry.json"
"""The file, in a plugin's folder, that holds what its marketplace says about it. Only the installer writes it."""


class PluginSetting(NamedTuple):
    """One thing that the user is asked for at the install."""

    title: str
    description: str = ""
    required: bool = False
    default: str = ""
    variable: str = ""
    """For a secret, the name under which it is kept with the profile's secrets."""
    path: tuple[str, ...] = ()
    """For any other setting, its key in `config.yaml`. The value is stored as the text that was typed."""

    @property
    def key(self) -> str:
        """Its name for `hermes config set`, and among the values that are given to an install."""
        return self.variable or ".".join(self.path)


class FolderPlugin(NamedTuple):
    """A folder in a format that some plugin knows how to load."""

    name: str
    form: str
    """The format, as the user reads it: "Claude Code plugin"."""
    place: str
    """The installer links the plugin as `plugins/<place>/<name>`. This must begin with a dot."""
    version: str = ""
    description: str = ""
    summary: tuple[str, ...] = ()
    """The lines to show before the question: what it holds, what it may do and what is skipped."""
    powers: frozenset[str] = frozenset()
    """What it may do, one phrase each. An update says which of them come and go."""
    settings: tuple[PluginSetting, ...] = ()
    question: str = ""
    """What to ask in place of "Plugins run with all your rights. Install it?"."""
    declared: bool = True
    """False if it has no manifest, and was only recognised by its folders."""
    needs: tuple[str, ...] = ()
    """Other plugins that it needs, each as `NAME` in its own catalog or as `NAME@CATALOG`."""


class Location(NamedTuple):
    """Where a plugin's files are."""

    kind: Literal["git", "folder", "file", "npm"]
    """A file is a zip or tar archive, or an MCP server's registry entry."""
    address: str
    """A git URL, a folder's path, a file's path or URL, or an npm package's name."""
    subfolder: str = ""
    pin: str = ""
    """A commit or another ref, a file's SHA-256, or an npm version."""
    registry: str = ""
    """For npm, in place of the user's own."""

    def __str__(self) -> str:
        if self.kind == "npm":
            return f"the npm package {self.address}@{self.pin or 'latest'}"
        place = f"{self.address}//{self.subfolder}" if self.subfolder else self.address
        return f"{place}#{self.pin}" if self.pin and self.kind == "git" else place


class Listing(NamedTuple):
    """A plugin as a catalog lists it."""

    name: str
    catalog: str
    location: Location | None
    """None if it cannot be installed."""
    refusal: str = ""
    """Why it cannot be installed, as a sentence."""
    description: str = ""
    version: str = ""
    keywords: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """More lines to show before the question."""
    entry: Mapping[str, Any] | None = None
    """What to write to `MARKETPLACE_ENTRY`."""
    origin: str = ""
    """Where the catalog is. An update is refused if the catalog's name has come to mean another."""
    requires_hermes: str = ""
    """The versions of the original that it asks for, such as ">=0.21"."""

    @property
    def source(self) -> str:
        """Its name in full, as `hermes plugins install` takes it."""
        return f"{self.name}@{self.catalog}"


class Preview(NamedTuple):
    """What an install would show and ask."""

    name: str
    version: str
    source: str
    summary: tuple[str, ...]
    question: str
    settings: tuple[PluginSetting, ...]
    fingerprint: str
    """Changes when the source does. Give it to the install as `expected`."""


class InstallerHooks:
    @staticmethod
    @hookspec
    def implied_requirements(sources: Sequence[Path]) -> Iterable[str] | None:
        """Name packages that a plugin, whose Python files these are, needs but does not declare. A plain function."""

    @staticmethod
    @hookspec
    def describe_folder(profile: Profile, folder: Path) -> FolderPlugin | None:
        """Say what plugin a folder holds, if it is in a format that you load. A plain function, which runs none of it.

        The installer asks about a folder that is no Python plugin and has no `plugin.yaml`. The first answer counts.
        A declared one wins over a Hermes plugin deeper in the folder, and any other loses to it.
        A `HermesError` ends the install with its message.
        """

    @staticmethod
    @hookspec
    def prepare_folder(profile: Profile, folder: Path, plugin: FolderPlugin) -> None:
        """Finish the copy of a plugin, after the user has agreed and before it is tried. A plain function.

        Every plugin that has this hook is called, so look at `plugin.place`. A `HermesError` ends the install.
        """

    @staticmethod
    @hookspec
    def find_plugins(profile: Profile, name: str) -> Iterable[Listing] | None:
        """Return what your catalogs list as `NAME` or `NAME@CATALOG`, as they are now. A plain function.

        The installer chooses among them and the package index, and asks again by the full name at each update.
        A `HermesError` ends the install with its message.
        """

    @staticmethod
    @hookspec
    def plugins_listed_in(profile: Profile, folder: Path) -> Iterable[Listing] | None:
        """Return the plugins of the catalog that a folder holds, if it holds one. A plain function.

        Where the folder's catalog lists one plugin, which lies in that folder, that one is installed.
        """

    @staticmethod
    @hookspec
    def block_plugin(profile: Profile, source: str, address: str, offline: bool) -> str | None:
        """Return a sentence if a plugin must not be installed, updated or kept. A plain function.

        `source` is what the user named, and `address` is where the files come from.
        With `offline`, as for `hermes plugins list`, answer without the network.
        """

    @staticmethod
    @hookspec
    def plugin_commands() -> Mapping[str, str]:
        """Add subcommands to `hermes plugins`: each name with the "module:attribute" of a click command."""


class PluginInstaller(Protocol):
    """The service of the plugin `installer`."""

    def preview(self, source: str) -> Preview:
        """Fetch a plugin, and return what its install would show and ask. This blocks, and runs none of its code.

        Raises:
            HermesError: It cannot be installed.
        """

    def install(
        self,
        source: str,
        *,
        yes: bool = False,
        editable: bool = False,
        settings: Mapping[str, str] | None = None,
        expected: str = "",
    ) -> None:
        """Install a plugin in the profile, as `hermes plugins install` does. This blocks, and uses the terminal.

        Args:
            source: A catalog's plugin, a package, a git address, a folder or an archive.
            yes: Do not ask.
            editable: Load a folder from where it is, without copying it.
            settings: Values by `PluginSetting.key`. With these and `yes`, nothing is read from the terminal.
            expected: A preview's fingerprint. The install is refused if the source has changed since.

        Raises:
            HermesError: The install failed, or the user declined it.
        """

    def restore(self, source: str) -> bool:
        """Roll back the plugin whose version before this one came from `source`. Return False if there is none.

        Raises:
            HermesError: That version can no longer be installed.
        """

    def turn_off_blocked(self) -> None:
        """Turn off each installed plugin that a block list names, and tell the user. Call it when a list is new."""

    def sources(self) -> dict[str, str]:
        """Return where each of the profile's installed plugins came from, by name."""
