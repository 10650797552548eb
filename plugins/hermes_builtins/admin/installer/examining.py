"""From what the user typed to a `Candidate`. None of its code runs."""

import re
import shlex
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from hermes import HermesError, Profile
from hermes.files import read_text
from hermes_builtins.admin.installer import folders, foreign
from hermes_builtins.admin.installer.api import Listing, Location, PluginSetting
from hermes_builtins.admin.installer.candidates import Candidate, is_plugin_group, package_name, wheel_name
from hermes_builtins.admin.installer.fetching import fetched, is_plugin_file, subfolder_of
from hermes_builtins.admin.installer.hook_calls import answers, refuse_if_blocked
from hermes_builtins.admin.installer.lock import Entry, Listed, location_of
from hermes_builtins.admin.installer.manifest import manifest_in, names_in, read_manifest
from hermes_builtins.admin.installer.needs import check_host, original_mismatch
from hermes_builtins.admin.installer.repository import declares_entry_points, plugins_below
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.sources.api import (
    MAX_UNPACKED_FILES,
    Checkout,
    checked_out,
    is_address,
    parse_source,
    without_passwords,
)
from hermes_builtins.lib.wording import counted

INDEX_PREFIX = "pypi:"
_BUILD_FILES = ("pyproject.toml", "setup.py")
_LISTED_NAME = re.compile(r"\w[\w.-]*@\w[\w.-]*")


def is_project(folder: Path) -> bool:
    return any((folder / as_spelled(folder, name)).exists() for name in _BUILD_FILES) or bool(manifest_in(folder))


def refuse_other_case(folder: Path, name: str) -> None:
    """Raise if a file that build tools read has its name in another letter case, in which they do not find it."""
    spelled = as_spelled(folder, name)
    if spelled != name:
        raise HermesError(f"Build tools do not find {spelled}, because of its letter case. Rename it to {name}.")


@contextmanager
def examined(profile: Profile, source: str, editable: bool = False, old: Entry | None = None) -> Iterator[Candidate]:
    """Fetch a source for the length of the block. `old` is the installed plugin that it is to update."""
    with ExitStack() as cleanup:
        candidate = _Examination(profile, cleanup, old or Entry()).of_source(source.strip(), editable)
        if old and "overrides" in old:  # what the user allowed holds for an update
            candidate.entry["overrides"] = old["overrides"]
        yield candidate


@contextmanager
def examined_again(profile: Profile, entry: Entry) -> Iterator[Candidate]:
    """Fetch the very version that an entry of the lock was made from, as far as its source can give that."""
    commit = entry.get("commit")
    location = location_of(entry)
    with ExitStack() as cleanup:
        examination = _Examination(profile, cleanup, entry)
        if location:
            pinned = location._replace(pin=commit or location.pin)
            yield examination.of_location(pinned, Entry(source=entry["source"], listed=entry["listed"]))
        else:
            source = f"{entry['source'].partition('#')[0]}#{commit}" if commit else entry["source"]
            yield examination.of_source(source, editable=False)


class _Examination:
    """Finding the plugin in one source. What it fetches lasts until `cleanup` ends."""

    def __init__(self, profile: Profile, cleanup: ExitStack, old: Entry) -> None:
        self._profile = profile
        self._cleanup = cleanup
        self._old = old
        self._notes: list[str] = []
        self._root: Path | None = None

    def of_source(self, source: str, editable: bool) -> Candidate:
        local = Path(source).expanduser()
        is_repository = not is_project(local) and ((local / "HEAD").exists() or "#" in source)
        is_local = is_project(local) or local.is_file() or source.startswith((".", "/", "~"))
        is_local = is_local or (editable and local.is_dir()) or (not self._old and _is_meant_as_file(source))
        if source and is_local and not is_repository and not is_address(source):
            return self._of_local(local.resolve(), editable)
        if editable:
            raise HermesError(f"--editable needs a local folder, and {source!r} is none. Clone it first.")
        if _LISTED_NAME.fullmatch(source):
            return self._of_listed(source)
        is_web = re.fullmatch(r"https?://[^#?\s]+([#?].*)?", source)
        if is_web and is_plugin_file(urlsplit(source).path):
            _refuse_password(source)
            address, _, sha256 = source.partition("#sha256=")
            address = re.sub(r"^(https://github\.com/[^/]+/[^/]+)/blob/", r"\1/raw/", address)  # the file, not its page
            return self.of_location(Location("file", address, pin=sha256), Entry(source=source))
        if re.fullmatch(r"https?://[^#?\s]+\.whl(#.*)?", source):
            name = wheel_name(unquote(urlsplit(source).path.rpartition("/")[2]))[0]
            source = f"{name} @ {source}"
        if "/" not in source.partition(" @ ")[0]:
            refuse_if_blocked(self._profile, source, None)
            return _from_index(source)
        checkout = _clone(self._profile, source, self._cleanup)
        self._root = None if checkout.source.local else checkout.root
        return self._of_folder(checkout.folder, Entry(source=str(checkout.source), commit=checkout.commit))

    def of_location(self, location: Location, entry: Entry) -> Candidate:
        refuse_if_blocked(self._profile, entry["source"], location)
        found = self._cleanup.enter_context(fetched(location, self._profile.environ))
        self._root = found.root
        self._notes += found.notes
        if found.commit:
            entry["commit"] = found.commit
        return self._of_folder(found.folder, entry)

    def _of_listed(self, source: str) -> Candidate:
        listings = (each for answer in answers(self._profile, "find_plugins", name=source) for each in answer)
        try:
            listing: Listing | None = next(listings, None)
        except HermesError:
            if self._old:  # the block list may say why it is no longer listed
                refuse_if_blocked(self._profile, source, location_of(self._old))
            raise
        hermes = self._profile.command
        if listing is None:
            raise HermesError(
                f"No catalog has {source}. If its marketplace is not in `{hermes} plugins marketplace list`, "
                f"add it first: {hermes} plugins marketplace add OWNER/REPO"
            )
        if listing.location is None:
            raise HermesError(f"{listing.refusal} Nothing was changed.")
        if "listed" in self._old and self._old["listed"]["origin"] != listing.origin:
            raise HermesError(
                f"It came from {self._old['listed']['origin']}, and {listing.catalog} is now {listing.origin}. "
                f"To take it from there: {hermes} plugins install {shlex.quote(listing.source)}"
            )
        self._notes += listing.notes
        said = None if listing.entry is None else dict(listing.entry)
        listed = Listed(location=listing.location._asdict(), entry=said, origin=listing.origin)
        candidate = self.of_location(listing.location, Entry(source=listing.source, listed=listed))
        return candidate._replace(obstacle=original_mismatch(listing.requires_hermes) or candidate.obstacle)

    def _of_local(self, path: Path, editable: bool) -> Candidate:
        if not path.exists():
            raise HermesError(f"{path} does not exist. Check the path.")
        if path.is_dir():
            return self._of_folder(path, Entry(source=str(path), editable=editable))
        if not editable and is_plugin_file(path.name) and not _is_source_archive(path):
            return self.of_location(Location("file", str(path)), Entry(source=str(path)))
        if editable or not path.name.endswith((".whl", ".tar.gz", ".zip")):
            others = "" if editable else ", a wheel, a .zip, a .mcpb or a server.json"
            raise HermesError(f"{path} is a file. Give the plugin's folder{others}.")
        name, version = wheel_name(path.name) if path.suffix == ".whl" else (path.name.rpartition("-")[0], "")
        return Candidate(package_name(name), Entry(source=str(path), version=version), path=path)

    def _of_folder(self, path: Path, entry: Entry, inherited: tuple[str, ...] = ()) -> Candidate:
        """One repository may serve several agents. Ours comes first, but an installed plugin keeps its form."""
        if "form" in self._old and (other := self._of_other_agent(path, entry)):
            return other
        project, damage = _project_in(path)
        declared = tuple(map(str, project.get("dependencies", ())))
        if any(map(is_plugin_group, project.get("entry-points", ()))):
            return self._of_package(path, entry, project)
        if damage and manifest_in(path):
            raise damage
        if found := folders.describe(path, entry, (*inherited, *declared)):
            manifest = read_manifest(manifest_in(path), quietly=True)
            return Candidate(
                *found,
                path=path,
                capabilities=tuple(names_in(manifest, "capabilities")),
                settings=tuple(PluginSetting(key, required=True, variable=key) for key in _keys_in(manifest)),
                notes=tuple(self._notes),
                obstacle=original_mismatch(str(manifest.get("requires_hermes") or "")),
            )
        is_ours = declares_entry_points(path)
        below = [] if is_ours else plugins_below(path)
        names = ", ".join(folder.relative_to(path).as_posix() for folder in below[:30])
        was_ours = bool(self._old) and "form" not in self._old
        other = None if is_ours or was_ours else self._of_other_agent(path, entry, must_declare=bool(below))
        if other and below:
            example = _with_subfolder(entry, below[0].relative_to(path))
            note = f"It also has a plugin for Hermes, in {names}. To install that instead, give the source {example}"
            return other._replace(notes=(*other.notes, note))
        if other and not self._old and other.plugin and not other.plugin.declared:
            return other._replace(notes=(*other.notes, *self._others_below(path, entry)))
        if other:
            return other
        if damage:
            raise damage
        # A package with commands may be one that sets its plugin up itself.
        is_program = "scripts" in project and "[build-system]" in read_text(path / as_spelled(path, "pyproject.toml"))
        if below and is_program:
            self._notes.append(f"It is installed as a package. For a plugin alone, name one of its folders: {names}.")
        elif len(below) == 1:
            self._notes.append(f"The plugin is in the folder {names}.")
            return self._of_folder(below[0], entry, declared)
        elif below:
            raise HermesError(f"{entry['source']} holds {len(below)} plugins. Name one of its folders: {names}.")
        return self._of_package(path, entry, project)

    def _of_package(self, path: Path, entry: Entry, project: Mapping[str, Any]) -> Candidate:
        refuse_other_case(path, "pyproject.toml")
        if not (path / "pyproject.toml").exists() and not (path / "setup.py").exists():
            refuse_other_case(path, "setup.py")
            advice = " ".join(self._others_below(path, entry)) or "Check the source."
            if (path / as_spelled(path, "distribution.yaml")).exists():
                advice = "It is a distribution, which is a whole agent. Install it with `hermes profile install`."
            raise HermesError(
                f"{entry['source']} has no pyproject.toml and no plugin.yaml with an __init__.py, "
                f"and is no other agent's plugin. {advice}"
            )
        if entry.get("editable") and "name" not in project:
            raise HermesError(f"--editable needs a name under [project] in {path / 'pyproject.toml'}. Add one.")
        entry["version"] = str(project.get("version", ""))
        name = package_name(str(project.get("name", path.name)))
        declared = tuple(map(str, project.get("dependencies", ())))
        check_host(name, declared)
        return Candidate(name, entry, str(project.get("description", "")), declared, path, notes=tuple(self._notes))

    def _of_other_agent(self, path: Path, entry: Entry, must_declare: bool = False) -> Candidate | None:
        said = entry["listed"]["entry"] if "listed" in entry else None
        listings = [] if said is not None else self._listed_in(path)
        if len(listings) == 1 and listings[0].location and listings[0].location.kind == "folder":
            self._root = self._root or path
            path = subfolder_of(path, listings[0].location.subfolder)
            said = dict(listings[0].entry or {})
        if said is None or entry.get("editable"):  # a look at the folder itself spares copying one that is no plugin
            plugin = foreign.recognise(self._profile, path)
            is_declared = said is not None or bool(plugin and plugin.declared)
            if listings and not is_declared and not must_declare and "form" not in self._old:
                raise HermesError(self._offer(entry, listings))
            if plugin is None or (must_declare and not is_declared):
                return None
        if entry.get("editable") and plugin:
            described: foreign.Described | None = foreign.Described(plugin, path)
        else:
            described = foreign.describe_copy(self._profile, path, self._root, said, self._cleanup)
        if described is None:
            return None
        name, entry = foreign.entry_for(self._profile, described, entry)
        plugin = described.plugin
        notes = (*self._notes, *described.notes)
        return Candidate(
            name, entry, plugin.description, path=described.folder, plugin=plugin, settings=plugin.settings, notes=notes
        )

    def _others_below(self, path: Path, entry: Entry) -> Iterator[str]:
        """Yield a sentence if some folders further down hold other agents' plugins."""
        below = foreign.declared_below(self._profile, path)
        if below:
            names = ", ".join(folder.as_posix() for folder in below[:30])
            example = _with_subfolder(entry, below[0])
            yield f"These folders in it hold a plugin: {names}. For one, give the source {example}"

    def _listed_in(self, path: Path) -> list[Listing]:
        try:
            return [each for answer in answers(self._profile, "plugins_listed_in", folder=path) for each in answer]
        except HermesError as error:
            plugin = foreign.recognise(self._profile, path)
            if not (plugin and plugin.declared) and not plugins_below(path):
                raise
            self._notes.append(f"Its marketplace is passed over: {error}")
            return []

    def _offer(self, entry: Entry, listings: list[Listing]) -> str:
        hermes = self._profile.command
        names = ", ".join(listing.name for listing in listings[:30]) + (", and more" if len(listings) > 30 else "")
        return (
            f"{entry['source']} is a marketplace of {counted(len(listings), 'plugin')}: {names}. "
            f"Add it, and then install one:\n  {hermes} plugins marketplace add {shlex.quote(entry['source'])}\n"
            f"  {hermes} plugins install {listings[0].source}"
        )


def _is_meant_as_file(source: str) -> bool:
    """A mistyped file's name must not be looked up as a package, or as a repository."""
    has_ending = source.lower().endswith((".mcpb", ".dxt", ".zip", ".whl", ".tar.gz", ".tgz", ".json"))
    return has_ending and not re.search("[:@]", source) and Path(source).parent.is_dir()


def _project_in(folder: Path) -> tuple[dict[str, Any], HermesError | None]:
    """Return the table `[project]`, and what is wrong with its file. Another agent's plugin does without it."""
    file = folder / as_spelled(folder, "pyproject.toml")
    try:
        return tomllib.loads(read_text(file)).get("project", {}), None
    except tomllib.TOMLDecodeError as error:
        return {}, HermesError(f"{file} is not valid TOML: {error}. Correct it.")


def _keys_in(manifest: Mapping[str, Any]) -> list[str]:
    return [name for name in dict.fromkeys(names_in(manifest, "requires_env")) if name.isidentifier()]


def _with_subfolder(entry: Entry, subfolder: Path) -> str:
    location = location_of(entry)
    place, mark, ref = str(location or entry["source"]).partition("#")
    is_whole_repository = entry.get("commit") and "//" not in place.partition("://")[2]
    return f"{place}{'//' if is_whole_repository else '/'}{subfolder.as_posix()}{mark}{ref}"


def _is_source_archive(path: Path) -> bool:
    """Return whether a file is a Python package's source distribution."""
    is_record = re.compile(r"[^/]+/PKG-INFO").fullmatch
    with suppress(zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError):  # unpacking names the damage
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return any(map(is_record, archive.namelist()))
        if path.name.endswith(".tar.gz"):
            with tarfile.open(path) as members:
                return any(is_record(member.name) for member in islice(members, MAX_UNPACKED_FILES))
    return False


def _clone(profile: Profile, text: str, cleanup: ExitStack) -> Checkout:
    pips = re.fullmatch(
        r"git\+(\w+://[^/]*/[^@#]+)(?:@([^#]+))?(?:#(?:egg=[^&]*&?)?(?:subdirectory=([^&]*).*)?)?", text
    )
    source = parse_source(f"{pips[1]}//{pips[3] or ''}#{pips[2] or ''}" if pips else text.removeprefix("git+"))
    environ = profile.environ
    refuse_if_blocked(profile, str(source), None)
    try:
        return cleanup.enter_context(checked_out(source, environ))
    except HermesError as error:
        if source.subfolder or not source.ref or ".." in source.ref:
            raise
        try:  # for the original, what follows # is a subfolder
            return cleanup.enter_context(checked_out(source._replace(ref="", subfolder=source.ref), environ))
        except HermesError:
            raise error from None


def _from_index(text: str) -> Candidate:
    try:
        requirement = Requirement(text.removeprefix(INDEX_PREFIX))
    except InvalidRequirement:
        raise HermesError(
            f"{without_passwords(text)!r} is not a package's name, owner/repo, a git URL, a wheel or a folder. "
            "See `hermes plugins install --help`."
        ) from None
    _refuse_password(text)
    return Candidate(package_name(requirement.name), Entry(source=text, requirement=str(requirement)))


def _refuse_password(text: str) -> None:
    if without_passwords(text) != text:
        raise HermesError("The URL holds a password, which would be stored. Put it in ~/.netrc instead.")
