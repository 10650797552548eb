"""Plugins in the original's form: a folder with `plugin.yaml` and `__init__.py`.

Each shows in `plugins/` as a link to its copy, so that one rename updates it.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hermes import HermesError
from hermes.cli import warn
from hermes.files import read_text, write_atomic
from hermes_builtins.admin.installer.lock import Entry, is_a_copy
from hermes_builtins.admin.installer.manifest import items_of, manifest_in, read_manifest
from hermes_builtins.admin.installer.needs import check_host
from hermes_builtins.admin.installer.packages import HOSTS, Packages
from hermes_builtins.admin.installer.repository import files_with
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.sources.api import write_folder

OWN_FOLDERS = (".sites", ".wheels", ".folders", ".removed")
HASHES_VERSION = 1


def describe(path: Path, entry: Entry, declared: Sequence[str]) -> tuple[str, Entry, str, tuple[str, ...]] | None:
    """Return a folder's plugin name, entry, description and requirements, or None if it is no such plugin."""
    code = read_text(path / "__init__.py", 10_000_000)[:8192]
    manifest_path = manifest_in(path)
    is_provider = re.search("MemoryProvider|ProviderProfile", code)
    if not (path / "__init__.py").exists() or not (manifest_path or is_provider):
        return None
    manifest = read_manifest(manifest_path, quietly=not is_provider)  # any other's trial fails, and says why
    name = str(manifest.get("name") or re.split(r"[/#@]", entry["source"].rstrip("/"))[-1].removesuffix(".git"))
    if not re.fullmatch(r"\w[\w .-]{0,99}", name) or name in ("lock.json", "model-providers"):
        raise HermesError(f"{name!r} cannot name a plugin's folder. Give it a plain name in plugin.yaml.")
    is_model = manifest.get("kind") == "model-provider" or ("register_provider" in code and "ProviderProfile" in code)
    listed = [*items_of(manifest, "pip_dependencies"), *items_of(manifest, "python_dependencies")]
    lines = [*listed, *declared, *read_text(path / as_spelled(path, "requirements.txt")).splitlines()]
    lines = [re.sub(r"(^|\s)#.*", "", str(line)).strip() for line in lines]
    check_host(name, lines)
    needs = list(dict.fromkeys(_requirements(lines)))
    link = f"model-providers/{name}" if is_model else name
    entry = entry | Entry(link=link, version=str(manifest.get("version", "")), needs=needs)
    return name, entry | Entry(plugins=[name], enables=[name]), str(manifest.get("description", "")), tuple(needs)


def stage(path: Path, entry: Entry, packages: Packages) -> Entry:
    place = os.path.relpath(path, packages.folder.resolve())
    if not place.startswith("."):  # it needs only its packages
        return entry | Entry(folder=place, link=place)
    if entry.get("editable"):
        return entry | Entry(folder=str(path))
    root, files = files_with(path, packages.environ)
    copy = packages.fresh("folders") / (entry["link"].rpartition("/")[2] if root == path else root.name)
    write_folder(copy, files)
    entry = entry | Entry(folder=(copy / path.relative_to(root)).relative_to(packages.folder).as_posix())
    if root != path:
        entry["root"] = copy.relative_to(packages.folder).as_posix()
    return entry | Entry(files=_hashes(packages.folder, entry))


def record_hashes(plugins: Path, entry: Entry) -> None:
    """Another agent's plugin may have many thousands of files, too many for the lock, which every start reads."""
    write_atomic(
        _hashes_path(plugins, entry), json.dumps({"version": HASHES_VERSION, "files": _hashes(plugins, entry)})
    )


def _hashes_path(plugins: Path, entry: Entry) -> Path:
    return (plugins / entry["folder"]).with_name(".hashes.json")


def _recorded_hashes(plugins: Path, entry: Entry) -> dict[str, str] | None:
    """Return the hashes of a copy as it was installed, or None if it is no copy."""
    if "form" not in entry or not is_a_copy(entry):
        return entry.get("files")
    path = _hashes_path(plugins, entry)
    if not path.exists():  # the copy is gone with it
        return None
    try:
        record = json.loads(read_text(path, 100_000_000))
        if record["version"] > HASHES_VERSION:
            raise HermesError(f"{path} was written by a newer Hermes. Upgrade Hermes to update this plugin.")
        return dict(record["files"])
    except (ValueError, TypeError, KeyError):
        raise HermesError(f"{path} is damaged. Remove the plugin, which keeps its folder, and install it.") from None


def carry_over(plugins: Path, old: Entry, new: Entry) -> None:
    """Keep what the user or the plugin wrote in the old copy, and fill in `X` from each `X.example`."""
    had = _recorded_hashes(plugins, old)
    has = _recorded_hashes(plugins, new)
    if has is None:
        return
    source = plugins / old.get("folder", "")
    target = plugins / new["folder"]
    root = plugins / new.get("root", new["folder"])
    if had is not None:
        present = _hashes(plugins, new)
        for name, content in _hashes(plugins, old).items():
            if content in (had.get(name), has.get(name), present.get(name)):
                continue
            if not Path(os.path.normpath(target / name)).is_relative_to(os.path.normpath(root)):
                warn(f"{name} has no place in this version. It stays in {os.path.normpath(source / name)}.")
                continue
            if name in present and has.get(name) != had.get(name):
                shutil.move(target / name, target / f"{name}.new")
                warn(f"You changed {name}, so it stays. The author's is beside it, as {name}.new.")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, target / name)
    if "form" in new:  # a filled-in .mcp.json would start servers that the user was not shown
        return
    for example in target.glob("*.example"):
        if example.is_file() and not example.with_suffix("").exists():
            shutil.copy(example, example.with_suffix(""))


def link(plugins: Path, entry: Entry) -> None:
    shown = plugins / entry["link"]
    draft = plugins / f".link-{os.urandom(4).hex()}"
    if entry["folder"] == entry["link"]:
        return
    shown.parent.mkdir(exist_ok=True)
    if shown.exists() and not shown.is_symlink():
        warn(f"The folder that was there is now {set_aside(plugins, shown)}.")
    folder = entry["folder"]
    draft.symlink_to(folder if os.path.isabs(folder) else os.path.relpath(plugins / folder, shown.parent))
    draft.replace(shown)


def unlink(plugins: Path, entry: Entry) -> None:
    if "link" in entry and (plugins / entry["link"]).is_symlink():
        (plugins / entry["link"]).unlink()


def set_aside(plugins: Path, folder: Path) -> Path:
    """A plugin may keep its data in its folder, so a removed one is moved, not deleted."""
    kept = plugins / ".removed" / os.urandom(4).hex()
    kept.mkdir(parents=True)
    return folder.rename(kept / folder.name)


def _requirements(lines: Sequence[str]) -> Iterator[str]:
    for line in filter(None, lines):
        try:
            if canonicalize_name(Requirement(line).name) not in HOSTS:
                yield line
        except InvalidRequirement:
            warn(f"The plugin's requirement {line!r} names no package, and is left out.")


def _hashes(plugins: Path, entry: Entry) -> dict[str, str]:
    """Hash each file of a copy, by its path from the plugin's own folder."""
    root = plugins / entry.get("root", entry["folder"])
    made = {"__pycache__", "node_modules", ".venv", "uv.lock"} if "form" in entry else {"__pycache__"}
    hashes = {}
    for file in root.rglob("*"):
        if file.is_file() and made.isdisjoint(file.relative_to(root).parts):
            name = Path(os.path.relpath(file, plugins / entry["folder"])).as_posix()
            hashes[name] = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    return hashes
