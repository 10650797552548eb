"""Reading `plugin.yaml`, which a folder has and a wheel may have."""

import importlib.util
import sys
from collections.abc import Mapping
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from hermes import HermesError
from hermes.cli import warn
from hermes.convert import plain
from hermes.files import read_text
from hermes.yamlfile import load_yaml
from hermes_builtins.lib.paths import as_spelled

MANIFESTS = ("plugin.yaml", "plugin.yml")
Manifest = Mapping[str, Any]


def manifest_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / as_spelled(folder, name) for name in MANIFESTS)), None)


def manifest_of(point: EntryPoint) -> Path | None:
    """Find the manifest nearest to an entry point's module, or else its package's only one. Nothing is imported."""
    top, *inner = point.module.split(".")
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    for place in (spec.submodule_search_locations or ()) if spec else ():
        for depth in range(len(inner), -1, -1):
            if found := manifest_in(Path(place, *inner[:depth])):
                return found
    shipped = [file for file in (point.dist.files or ()) if file.name.lower() in MANIFESTS] if point.dist else []
    return Path(str(shipped[0].locate())) if len(shipped) == 1 else None


def read_manifest(path: Path | None, quietly: bool = False) -> Manifest:
    if path is None:
        return {}
    try:
        manifest = plain(load_yaml(read_text(path), path.name, last_wins=True)[0])
    except HermesError as error:  # a published memory provider ships a broken one, and works
        if not quietly:
            warn(f"{error} It is passed over.")
        return {}
    return manifest if isinstance(manifest, dict) else {}


def items_of(manifest: Manifest, key: str) -> list[Any]:
    """Return a list that may also be written as its one item."""
    value = manifest.get(key) or []
    return [item for item in value if item] if isinstance(value, list) else [value]


def names_in(manifest: Manifest, key: str) -> list[str]:
    """Return a list whose items are names, or maps with a `name` or an `id`."""
    items = items_of(manifest, key)
    names = [item.get("name") or item.get("id") if isinstance(item, dict) else item for item in items]
    return [str(name) for name in names if name]
