"""Which of the original's plugins a profile has, and of what kind.

Only running a plugin shows its kind, so that is done once, for one that is on, and recorded. From then on
a provider is imported only when it is chosen.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hermes import HermesError, Profile
from hermes.files import write_atomic
from hermes.hooks import log
from hermes.plugins import AT_START, ON_DEMAND, Declared, PluginInfo
from hermes_builtins.lib.paths import as_spelled

MODELS, MEMORY = ON_DEMAND
MANIFESTS = ("plugin.yaml", "plugin.yml")
RECORD_VERSION = 2
BESIDE_BUILT_IN = "-plugin"


class Source:
    """A folder or an entry point.

    facts: what is recorded of it: `name`, `version`, `description`, its manifest's needs, `problem`, the group
    that it `seems` to be in and, once it has run, the names that it `offers` in each group.
    peers: the other plugins of the original that are on, by name.
    """

    def __init__(self, key: str, stamp: str, folder: str = "", declared: Declared | None = None) -> None:
        self.key = key
        self.stamp = stamp
        self.folder = folder
        self.declared = declared
        self.id = f"{declared.point.group}:{key}" if declared else folder
        self.facts: dict[str, Any] = {}
        self.outcome: object = None
        self.peers: dict[str, Source] = {}


class Record:
    """A cache of what is known about each plugin.

    It only saves work, so one that is damaged or of another version is made anew.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.facts: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError, KeyError):
            kept = json.loads(path.read_bytes())
            self.facts = dict(kept["plugins"]) if kept["version"] == RECORD_VERSION else {}

    def keep(self, sources: Sequence[Source]) -> None:
        facts = {source.id: source.facts for source in sources}
        if facts != self.facts:
            self.facts = facts
            try:
                write_atomic(self._path, json.dumps({"version": RECORD_VERSION, "plugins": facts}))
            except OSError as error:  # a read-only home only starts more slowly
                log.debug("Cannot keep %s: %s", self._path, error)


def offer(profile: Profile, folders: Sequence[Path], points: Sequence[Declared]) -> list[PluginInfo]:
    record = Record(profile.home / "cache" / "plugin-kinds.json")
    sources = [*(source for folder in folders for source in _in_folder(str(folder))), *_of_entry_points(points)]
    for source in sources:
        known = record.facts.get(source.id, {})
        source.facts = known if known.get("stamp") == source.stamp else _describe(source) | {"stamp": source.stamp}
    enabled = {*profile.config.section("plugins.enabled", list[str])}
    memory = str(profile.config.get("memory.provider", "")).strip()
    wanted = (enabled | {memory}) - profile.plugins.disabled
    peers = {source.facts["name"]: source for source in sources if {source.facts["name"], source.key} & wanted}
    for source in sources:
        source.peers = peers
    infos = {}

    def load(source: Source, group: str) -> object:
        try:
            return _load(profile, source, group)
        finally:
            record.keep(sources)

    # Of two with one name, the later wins.
    for source in {(each.facts["seems"], each.facts["name"]): each for each in sources}.values():
        for group, name, on in _offers(profile, source, enabled):
            held = profile.plugins.found.get((group, name))
            if group == AT_START and held and held.builtin:  # its author could not know our plugins' names
                name += BESIDE_BUILT_IN
            distribution = source.declared.distribution if source.declared else ""
            facts = source.facts
            details = (distribution, source.folder, facts["version"], on, facts["requires_env"])
            infos[group, name] = PluginInfo(name, group, partial(load, source, group), *details)
    record.keep(sources)
    return list(infos.values())


def load_entry_point(profile: Profile, declared: Declared) -> object:
    """Load a provider of the original's that is declared in one of our own groups."""
    source = Source(declared.point.name, "", declared=declared)
    source.facts = _describe(source) | {"offers": {}}  # it has no record, and is not surveyed at every start
    return _load(profile, source, declared.point.group)


def _offers(profile: Profile, source: Source, enabled: set[str]) -> Iterator[tuple[str, str, bool]]:
    """Yield each group and name that a plugin goes by, and whether it is on there."""
    seems = source.facts["seems"]
    name = source.facts["name"]
    last = source.key.rpartition("/")[2]
    names = {name, source.key, last, *(each for known in source.facts.get("offers", {}).values() for each in known)}
    names.add(name + BESIDE_BUILT_IN)
    allowed = not names & profile.plugins.disabled
    listed = bool(names & enabled)
    listed = listed or bool(source.declared and source.declared.point.group == AT_START)  # on once installed
    # As in the original, a provider needs no place in `plugins.enabled` if it is where providers are looked for.
    in_place = seems == MODELS and (source.declared is not None or source.key.startswith("model-providers/"))
    chosen = str(profile.config.get("memory.provider", "")).strip().lower() in (name.lower(), last.lower())
    if "offers" not in source.facts and allowed and (listed or in_place or chosen):
        try:
            with profile.plugins.loading(name):
                _load(profile, source, "")
        except HermesError as error:  # the kernel reports it, when it loads the plugin
            source.outcome = error
    guess = {MEMORY if chosen else seems: [last if seems == MEMORY or chosen else name]}
    for group, known in source.facts.get("offers", guess).items():
        yield from ((group, each, allowed and (listed or in_place or group == MEMORY)) for each in known)


def _load(profile: Profile, source: Source, group: str) -> object:
    if source.outcome is None:
        from hermes_compat.loader import load

        source.outcome = HermesError("its requires_plugins form a circle.")  # what a plugin that needs it back finds
        for needed in source.facts["requires_plugins"]:
            with suppress(KeyError, HermesError):  # each is reported under its own name
                _load(profile, source.peers[needed], "")
        try:
            source.outcome, offers = load(profile, source)
            source.facts = source.facts | {"offers": offers}
        except HermesError as error:
            source.outcome = error
    if isinstance(source.outcome, HermesError):
        raise source.outcome
    if group in ON_DEMAND and group not in source.facts["offers"]:
        raise HermesError(f"it registers no {'memory' if group == MEMORY else 'model'} provider.")
    return source.outcome


def _in_folder(folder: str, category: str = "") -> Iterator[Source]:
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        path = os.path.join(folder, name)
        if name.startswith((".", "__")) or not os.path.isdir(path):
            continue
        manifests = [as_spelled(path, each) for each in MANIFESTS]
        files = [os.stat(file) for each in ("__init__.py", *manifests) if os.path.isfile(file := f"{path}/{each}")]
        if files:
            yield Source(category + name, str([(f.st_ino, f.st_mtime_ns, f.st_size) for f in files]), path)
        elif not category:
            yield from _in_folder(path, f"{name}/")


def _of_entry_points(points: Sequence[Declared]) -> Iterator[Source]:
    for declared in points:
        # Authors guess at the group's name, and an unrelated project has groups such as `hermes.harvest`.
        group = declared.point.group
        if re.search("plugin|provider|memory", group) and group != "hermes_agent.plugin_capabilities":
            stamp = f"{declared.distribution} {declared.version} {declared.point.value}"
            yield Source(declared.point.name, stamp, declared=declared)


def _describe(source: Source) -> dict[str, Any]:
    """Return what can be told about a plugin without running it."""
    from hermes_compat.manifest import needs_of

    if declared := source.declared:
        group = declared.point.group
        if "memory" in group:
            seems = MEMORY
        elif re.search(r"(model.|\.)provider", group):
            seems = MODELS
        else:
            seems = AT_START
        return needs_of(_packaged_manifest(declared)) | {
            "name": source.key,
            "version": declared.version,
            "seems": seems,
        }
    folder = Path(source.folder)
    problem = ""
    try:
        manifest = manifest_in(folder)
    except HermesError as error:
        manifest = {}
        problem = str(error)
    code = b""
    with suppress(OSError):  # loading it says why
        code = (folder / "__init__.py").read_bytes()[:8192]
    kind = manifest.get("kind")
    if source.key.startswith("model-providers/") or kind == "model-provider":
        seems = MODELS
    elif kind == "exclusive" or (not kind and re.search(b"MemoryProvider|register_memory_provider", code)):
        seems = MEMORY
    else:
        seems = AT_START
    return needs_of(manifest) | {
        "name": str(manifest.get("name") or folder.name),
        "version": str(manifest.get("version") or ""),
        "description": str(manifest.get("description") or ""),
        "seems": seems,
        "problem": problem if seems == AT_START else "",  # a published memory provider has a broken manifest
    }


def manifest_in(folder: Path) -> dict[str, Any]:
    from hermes_compat.manifest import read

    paths = (folder / as_spelled(folder, name) for name in MANIFESTS)
    return next((read(path) for path in paths if path.exists()), {})


def _packaged_manifest(declared: Declared) -> dict[str, Any]:
    """The manifest nearest to the entry point's module. A package needs none, so a broken one counts as none."""
    point = declared.point
    parts = point.module.split(".")
    while parts and point.dist:
        with suppress(HermesError):
            if manifest := manifest_in(Path(str(point.dist.locate_file("/".join(parts))))):
                return manifest
        parts.pop()
    return {}
