"""What is taken from a distribution's folder, and what is not. Nothing in it is run."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml.nodes import MappingNode, SequenceNode

from hermes import HermesError, Profile
from hermes.convert import did_you_mean
from hermes.files import bundled
from hermes.yamlfile import compose, load_yaml
from hermes_builtins.admin.profiles.distributions.manifest import MANIFEST, Manifest, read_manifest
from hermes_builtins.admin.profiles.distributions.parts import parts_of
from hermes_builtins.admin.profiles.secret_scan import (
    SETTINGS_FILES,
    Scrubber,
    is_key_file,
    parsed,
    with_folders_as_variables,
)
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.sources.api import LITTER, MAX_BYTES, MAX_FILES, File, Source, checked_out, parse_source
from hermes_builtins.lib.system.api import in_neutral_folder

Files = dict[str, File]
_MARKS = (MANIFEST, "distribution.yml", "SOUL.md")  # a folder with one of these is a distribution
_FIXED_FILES = (*_MARKS, *SETTINGS_FILES, ".env.template", ".env.EXAMPLE")
_FIXED_NAMES = {name.lower(): name for name in (*_FIXED_FILES, "skills", "plugins", "cron", "scripts", "skins")}
_THE_USERS = re.compile(
    r"auth\.lock|(hermes_state|state|response_store|kanban)\.db.*|gateway(\.pid|_state\.json)|processes\.json|memories"
    r"|active_profile|\.update_check|errors\.log|\.hermes_history|sessions|logs|plans|home|local|\w*cache|checkpoints"
    r"|browser_screenshots|sandboxes|backups|hermes-agent|\.worktrees|profiles|bin|node|node_modules|pairing|learning"
    r"|shell-hooks-allowlist\.json|mcp-tokens|logins"
    r"|\.distribution|plugins/(lock\.json|\..*)|skills/\.(hub|usage\.json)|cron/(output|\..*)",
    re.IGNORECASE,
)


class Distribution(NamedTuple):
    """`source` can be fetched again. `notes` say what was skipped or changed."""

    source: str
    commit: str
    manifest: Manifest
    files: Files
    notes: list[str]


def fetch(current: Profile, text: str) -> Distribution:
    text = text.strip()
    if re.fullmatch(r"[\w-]+", text) and not Path(text, MANIFEST).exists():
        ours = sorted(path.parent.name for path in bundled("distributions").glob(f"*/{MANIFEST}"))
        if text.lower() in ours:
            return read_distribution(current, bundled("distributions") / text.lower())._replace(source=text.lower())
        if not Path(text).is_dir():
            hint = did_you_mean(text, ours) or f" Those are: {', '.join(ours)}."
            raise HermesError(f"{text!r} is no folder, no owner/repo and no bundled distribution.{hint}")
    source: Source = parse_source(text)
    with checked_out(source, current.environ) as checkout:
        distribution = read_distribution(current, checkout.folder, checkout.root)
    return distribution._replace(source=str(source), commit=checkout.commit)


def fetch_again(current: Profile, stored: str) -> Distribution:
    with in_neutral_folder():
        return fetch(current, stored)


def read_distribution(current: Profile, folder: Path, root: Path | None = None) -> Distribution:
    notes: list[str] = []
    if not any((folder / as_spelled(folder, name)).exists() for name in _MARKS):
        inside = sorted(str(path.parent.relative_to(folder)) for path in folder.glob(f"*/{MANIFEST}"))
        inside += sorted(str(path.parent.relative_to(folder)) for path in folder.glob(f"*/*/{MANIFEST}"))
        otherwise = "Check the source. For a plugin, use `hermes plugins install`."
        hint = f"Name one of its folders: {', '.join(inside[:10])}." if inside else otherwise
        raise HermesError(f"{folder.name} has no {MANIFEST} and no SOUL.md, so it is no distribution. {hint}")
    files = _in_our_case(dict(_walk(folder, (root or folder).resolve(), notes)), notes)
    if MANIFEST not in files:
        files[MANIFEST] = files.pop("distribution.yml", File(f"name: {json.dumps(folder.name)}\n".encode()))
    if template := files.pop(".env.template", None):
        files[".env.EXAMPLE"] = template
    for name in filter(files.__contains__, (MANIFEST, "config.yaml")):
        files[name] = _without_repeats(name, files[name], notes)
    manifest = read_manifest(files[MANIFEST].data)
    for part in parts_of(current):
        notes += part.prepare(files)
    # Authors spell out where it would be installed, which is wrong under another name or home.
    usual_place = rf"(?:~|\$\{{?\w+\}}?|/[^\s=:]*)/\.hermes/profiles/{re.escape(manifest.profile_name)}"
    for name in filter(files.__contains__, SETTINGS_FILES):
        if not isinstance(parsed(name, files[name].data), dict):
            raise HermesError(f"The distribution's {name} must hold keys and values. Tell its author.")
        scrubber = Scrubber()
        data = scrubber.settings(name, files[name].data)
        files[name] = File(with_folders_as_variables(name, data, {"HERMES_HOME": usual_place}))
        notes += [f"A secret in {name} was not taken: it now reads ${{{variable}}}." for variable in scrubber.replaced]
    return Distribution(str(folder), "", manifest, dict(sorted(files.items())), notes)


def _in_our_case(written: Files, notes: list[str]) -> Files:
    """Spell the fixed names as a profile needs them, whatever letter case the author gave them."""
    files: Files = {}
    for name, file in written.items():
        top, slash, rest = name.partition("/")
        ours = _FIXED_NAMES.get(top.lower(), top) + slash + rest
        if ours != name and (ours in written or ours in files):
            notes.append(f"Skipped {name}: there is {ours} too.")
        else:
            files[ours] = file
    return files


def _without_repeats(name: str, file: File, notes: list[str]) -> File:
    """Keep only the last of a key that is set twice, as the original does. Hermes would refuse the file."""
    try:
        text = file.data.decode("utf-8-sig")
    except UnicodeDecodeError:  # said when it is parsed
        return file
    load_yaml(text, name, last_wins=True)  # so that the walk below is within its limits
    cuts = {}
    pending = [compose(text, name)]
    while pending:
        node = pending.pop()
        if isinstance(node, SequenceNode):
            pending += node.value
        elif isinstance(node, MappingNode):
            last = {key.value: key for key, _ in node.value}
            for at, (key, value) in enumerate(node.value):
                if last[key.value] is key or key.value == "<<":
                    pending.append(value)
                else:
                    cuts[key.start_mark.index] = key, node.value[at + 1][0].start_mark.index
    kept = []
    position = 0
    for start, (key, end) in sorted(cuts.items()):
        notes.append(f"Skipped {key.value} in {name}, line {key.start_mark.line + 1}: it is set again further down.")
        kept.append(text[position:start])
        position = end
    return File("".join([*kept, text[position:]]).encode()) if cuts else file


def _walk(folder: Path, root: Path, notes: list[str]) -> Iterator[tuple[str, File]]:
    def is_barred(path: Path, base: Path) -> bool:
        parts = path.relative_to(base).parts
        tops = ("/".join(parts[:length]) for length in (1, 2))
        return any(map(_THE_USERS.fullmatch, tops)) or is_key_file(path.name) or ".git" in parts

    pending: list[tuple[Path, tuple[Path, ...]]] = [(folder, (folder.resolve(),))]
    count = size = 0
    while pending:
        current, above = pending.pop()
        for path in sorted(path for path in current.iterdir() if path.name not in (*LITTER, ".github", ".venv")):
            name = path.relative_to(folder).as_posix()
            real = Path(os.path.realpath(path))
            base = above[0] if real.is_relative_to(above[0]) else root
            if not real.is_relative_to(root) or real in above or not (real.is_dir() or real.is_file()):
                notes.append(f"Skipped {name}: a link that leads outside, in a circle or nowhere.")
                continue
            if is_barred(path, folder) or is_barred(real, base):
                notes.append(f"Skipped {name}: secrets, memories, sessions and other state are never taken.")
                continue
            count += 1
            size += real.stat().st_size
            if count > MAX_FILES or size > MAX_BYTES:
                raise HermesError(
                    f"It is over the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes. Nothing was done."
                )
            if real.is_dir():
                pending.append((path, (*above, real)))
            else:
                yield name, File(real.read_bytes(), bool(real.stat().st_mode & 0o100))
