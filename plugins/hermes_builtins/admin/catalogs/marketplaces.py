"""Claude's and Codex's marketplaces: a `marketplace.json` in a repository, in a folder or at a web address."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hermes import HermesError
from hermes.files import MAX_TEXT_BYTES
from hermes_builtins.admin.catalogs.catalog import (
    MAX_CATALOG_BYTES,
    NAME,
    BadEntry,
    Catalog,
    commit_in,
    git_url,
    inner_path,
    text_in,
    words_in,
)
from hermes_builtins.admin.installer.api import Listing, Location
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.sources.api import (
    Index,
    checked_out,
    download_index,
    is_address,
    is_at_commit,
    parse_source,
    read_json,
    without_login,
)
from hermes_builtins.lib.system.api import in_neutral_folder

FILES = (".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json")
_MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json")


def stored_form(typed: str) -> str:
    """Return a source as the config keeps it: with one meaning, in whichever folder Hermes is run."""
    text = typed.strip()
    if without_login(text) != text:
        raise HermesError("The address holds a login, which would be stored. Give that to git's credential helper.")
    if _is_web_file(text):
        return text
    if not is_address(text) and os.path.isfile(os.path.expanduser(text)):
        return os.path.abspath(os.path.expanduser(text))
    with_ref = re.fullmatch(r"([\w-]+/[\w.-]+)@([\w./-]+)", text)  # as Claude Code spells a ref
    return str(parse_source("#".join(with_ref.groups()) if with_ref and not os.path.isdir(text) else text))


def fetch(source: str, environ: Mapping[str, str], stamp: str) -> Index | None:
    """The content has the marketplace's `document`, its `file`, the `root` of its relative paths and `descriptions`."""
    if _is_web_file(source):
        index = download_index(source, stamp, MAX_CATALOG_BYTES)
        return index and index._replace(content=_content(index.content, without_login(source), None))
    if source.startswith("~") or os.path.isabs(source):
        path = Path(source).expanduser().resolve()
        if not path.is_file():
            return Index(_from_folder(path, str(path), Location("folder", str(path))))
        places = [path.parents[name.count("/")] for name in FILES if path.match(name)]
        root = places[0] if places else path.parent
        return Index(_from_file(path, str(path), root, Location("folder", str(root))))
    if is_address(source):
        parsed = parse_source(source)
    else:
        with in_neutral_folder():  # the config was edited by hand
            parsed = parse_source(source)
    if parsed.local:
        raise HermesError(f"{source} is a relative path. Give the whole path.")
    if stamp and is_at_commit(parsed, stamp, environ):
        return None
    with checked_out(parsed, environ) as checkout:
        subfolder = "/".join(checkout.folder.relative_to(checkout.root).parts)
        location = Location("git", without_login(parsed.location), subfolder, checkout.commit)
        return Index(_from_folder(checkout.folder, str(parsed), location), checkout.commit)


def read(name: str, source: str, index: Index) -> Catalog:
    """`name` is the marketplace's name in this profile. By default it is the one that it gives itself."""
    content = index.content
    document = content["document"]
    catalog = Catalog(name or document["name"], without_login(source), note=index.note)
    catalog.take(document["plugins"], content["file"], partial(_listing, catalog, content))
    renames = document.get("renames") or {}
    if not isinstance(renames, dict):
        catalog.problems.append(f"In {content['file']}, `renames` is skipped: it is no object.")
        return catalog
    for old, new in renames.items():
        if isinstance(new, str):
            catalog.renames[old.lower()] = new
        else:
            catalog.withdrawn[old.lower()] = f"The marketplace {catalog.name} has withdrawn this plugin."
    return catalog


def listed_in(folder: Path) -> list[Listing]:
    if not any(os.path.lexists(folder / as_spelled(folder, name)) for name in FILES):
        return []
    catalog = read("", str(folder), Index(_from_folder(folder, folder.name, Location("folder", str(folder)))))
    if catalog.problems and not catalog.listings:
        raise HermesError(catalog.problems[0])
    return list(catalog.listings.values())


def _is_web_file(source: str) -> bool:
    return bool(re.match(r"https?://[\w.:@-]+/", source)) and urlsplit(source).path.lower().endswith(".json")


def _from_folder(folder: Path, shown: str, location: Location) -> dict[str, Any]:
    for name in (as_spelled(folder, each) for each in FILES):
        if os.path.lexists(folder / name):
            file = _file_in(folder, name)
            if not file:
                raise HermesError(f"{name} of {shown} is no plain file, or is a link that leads outside.")
            return _from_file(file, f"{name} of {shown}", folder, location)
    raise HermesError(f"{shown} has no {' and no '.join(FILES)}, so it is no marketplace. Check the source.")


def _from_file(file: Path, shown: str, root: Path, location: Location) -> dict[str, Any]:
    content = _content(read_json(file, shown, MAX_CATALOG_BYTES), shown, location)
    # Codex's entries describe nothing, so a search needs what the plugins say of themselves.
    for listing in read("", "", Index(content)).listings.values():
        place = listing.location
        if place and not listing.description and (place.address, place.pin) == (location.address, location.pin):
            inner = Path(place.subfolder).relative_to(location.subfolder)
            content["descriptions"][listing.name] = _description_in(root, inner)
    return content


def _content(document: Any, file: str, root: Location | None) -> dict[str, Any]:
    if not isinstance(document, dict) or not isinstance(document.get("plugins"), list):
        raise HermesError(f"{file} is no marketplace: it has no list `plugins`.")
    if not isinstance(document.get("name"), str) or not NAME.fullmatch(document["name"]):
        raise HermesError(f"{file} is no marketplace: it has no `name` of letters, digits and -.")
    return {"document": document, "file": file, "root": root and root._asdict(), "descriptions": {}}


def _file_in(root: Path, name: str | Path) -> Path | None:
    path = Path(os.path.realpath(root / name))
    return path if path.is_relative_to(root.resolve()) and os.path.isfile(path) else None


def _description_in(root: Path, folder: Path) -> str:
    for file in filter(None, (_file_in(root, folder / name) for name in _MANIFESTS)):
        with suppress(HermesError):  # installing that plugin names the fault
            manifest = read_json(file, file.name, MAX_TEXT_BYTES)
            return " ".join(words_in(manifest, "description")) if isinstance(manifest, dict) else ""
    return ""


def _listing(catalog: Catalog, content: Mapping[str, Any], name: str, entry: Mapping[str, Any]) -> Listing:
    source = entry.get("source")
    if isinstance(source, str):
        source = {"source": "local", "path": source}
    if not isinstance(source, dict):
        raise BadEntry("its `source` is missing, or is no path and no object")
    refusal = _refusal(name, entry, source, content)
    return Listing(
        name,
        catalog.name,
        None if refusal else _location(source, content),
        refusal,
        description=" ".join(words_in(entry, "description")) or content["descriptions"].get(name, ""),
        version=" ".join(words_in(entry, "version")),
        keywords=words_in(entry, "displayName", "category", "tags", "keywords"),
        entry=entry,
        origin=catalog.source.partition("#")[0],
    )


def _refusal(name: str, entry: Mapping[str, Any], source: Mapping[str, Any], content: Mapping[str, Any]) -> str:
    policy = entry.get("policy")
    if isinstance(policy, dict) and str(policy.get("installation")).upper() == "NOT_AVAILABLE":
        return f"Its marketplace marks {name} as not available."
    if source.get("source") == "command":
        return (
            f"The source of {name} is a command, which would run on this machine before you could see the plugin. "
            "If you trust it, run it yourself, and install the folder that it prints."
        )
    if source.get("source") == "local" and not content["root"]:
        return f"{name} is a folder beside its marketplace, which was added as one file. Add its repository instead."
    return ""


def _location(source: Mapping[str, Any], content: Mapping[str, Any]) -> Location:
    kind = text_in(source, "source", required=True)
    if kind == "local":
        return _beside(text_in(source, "path", required=True), content)
    if kind in ("github", "url", "git-subdir"):
        url = git_url(text_in(source, "repo" if kind == "github" else "url", required=True))
        ref = text_in(source, "ref")
        if not re.fullmatch(r"(\w[\w./@+-]*)?", ref):
            raise BadEntry("its `ref` is no branch or tag")
        path = text_in(source, "path", required=kind == "git-subdir")
        return Location("git", url, inner_path(path), commit_in(source) or ref)
    if kind == "archive":
        sha256 = text_in(source, "sha256").lower()
        if not re.fullmatch(r"([0-9a-f]{64})?", sha256):
            raise BadEntry("its `sha256` is not 64 hexadecimal digits")
        return Location("file", _web_address(source, "url"), pin=sha256)
    if kind == "npm":
        registry = _web_address(source, "registry") if text_in(source, "registry") else ""
        package = text_in(source, "package", required=True)
        return Location("npm", package, pin=text_in(source, "version"), registry=registry)
    raise BadEntry(f"Hermes does not know the kind of source {kind!r:.50}")


def _beside(path: str, content: Mapping[str, Any]) -> Location:
    """A bare name lies under `metadata.pluginRoot`, and a path that begins with ./ under the marketplace's root."""
    root = Location(**content["root"])
    metadata = content["document"].get("metadata")
    is_bare = not path.startswith(".") and isinstance(metadata, dict)
    parts = (root.subfolder, inner_path(text_in(metadata, "pluginRoot")) if is_bare else "", inner_path(path))
    return root._replace(subfolder="/".join(filter(None, parts)))


def _web_address(source: Mapping[str, Any], key: str) -> str:
    address = text_in(source, key, required=True)
    if not re.fullmatch(r"https?://[\w.-]+(:\d+)?([/?][!-~]*)?", address, re.ASCII):
        raise BadEntry(f"its `{key}` is no web address, or holds a login")
    return address
