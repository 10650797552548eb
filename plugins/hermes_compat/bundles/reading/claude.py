"""Claude Code's plugins and projects, and Codex's plugins, which have nearly the same shape."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from hermes import HermesError
from hermes_builtins.admin.installer.api import MARKETPLACE_ENTRY
from hermes_compat.bundles.model import CLAUDE, CODEX, PROJECT, Bundle
from hermes_compat.bundles.reading.folder import Folder, Malformed, checked, optional, plugin_name, required, tidy
from hermes_compat.bundles.reading.hooks import add_hook_file, add_hooks, note_env_file
from hermes_compat.bundles.reading.prompts import add_agents, add_commands, add_skills
from hermes_compat.bundles.reading.servers import add_language_servers, add_servers, add_settings

CLAUDE_MANIFEST = ".claude-plugin/plugin.json"
CODEX_MANIFEST = ".codex-plugin/plugin.json"
COMPONENTS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers")
DEFAULT_PLACES = ("skills", "commands", "agents", "hooks/hooks.json", ".mcp.json", ".lsp.json", "SKILL.md")
# What Hermes has no place for: a manifest's key, its default place, and what to call it.
UNSUPPORTED = (
    ("outputStyles", "output-styles", "output styles"),
    ("workflows", "workflows", "workflows"),
    ("themes", "themes", "themes"),
    ("monitors", "monitors/monitors.json", "monitors"),
    ("channels", "", "channels"),
    ("settings", "settings.json", "settings for Claude Code itself"),
    ("apps", ".app.json", "apps, which are connectors that only OpenAI's products can reach"),
)

Adder = Callable[[Bundle, Folder, Any, str], None]


def read_claude(folder: Folder) -> Bundle | None:
    return _read(folder, CLAUDE, CLAUDE_MANIFEST) if folder.has(CLAUDE_MANIFEST) else None


def read_listed(folder: Folder) -> Bundle | None:
    """Read a plugin whose parts are named in its marketplace's entry, whatever other manifests lie in its folder."""
    listing = folder.json(MARKETPLACE_ENTRY) if folder.has(MARKETPLACE_ENTRY) else {}
    return _read(folder, CLAUDE, "") if _names_parts(listing) and not folder.has(CODEX_MANIFEST) else None


def read_codex(folder: Folder) -> Bundle | None:
    return _read(folder, CODEX, CODEX_MANIFEST) if folder.has(CODEX_MANIFEST) else None


def read_without_manifest(folder: Folder) -> Bundle | None:
    is_listed = folder.has(MARKETPLACE_ENTRY)
    if not is_listed and not any(map(folder.has, DEFAULT_PLACES)):
        return None
    bundle = _read(folder, CLAUDE, "")
    bundle.declared = is_listed
    parts = (bundle.prompts, bundle.agents, bundle.handlers, bundle.servers, bundle.language_servers, folder.skipped)
    return bundle if is_listed or any(parts) else None


def read_project(folder: Folder) -> Bundle:
    """A project that is over a limit is left out, and its sessions still open."""
    try:
        return _read_project(folder)
    except HermesError as error:
        return Bundle("", PROJECT, skipped=[str(error)])


def _read_project(folder: Folder) -> Bundle:
    bundle = Bundle("", PROJECT)
    add_skills(bundle, folder, [".claude/skills"])
    add_commands(bundle, folder, [".claude/commands"])
    add_agents(bundle, folder, [".claude/agents"])
    for path in filter(folder.has, (".claude/settings.json", ".claude/settings.local.json")):
        with folder.part():
            add_hooks(bundle, folder, folder.json(path).get("hooks") or {}, path)
    if folder.has(".mcp.json"):
        with folder.part():
            add_servers(bundle, folder, folder.json(".mcp.json"), ".mcp.json")
    bundle.skipped = folder.skipped
    return bundle


def _read(folder: Folder, form: str, file: str) -> Bundle:
    own = folder.json(file) if file else {}
    listing = folder.json(MARKETPLACE_ENTRY) if folder.has(MARKETPLACE_ENTRY) else {}
    where = file or "Its marketplace's entry"
    # An entry that names no part cannot be the whole definition, whatever it says.
    if listing.get("strict") is False and _names_parts(listing) and _names_parts(own):
        raise Malformed(f"{file} names components, but its marketplace's entry says that it is the whole definition.")
    manifest = listing | own
    name = required(manifest, "name", where) if manifest or file else _name_of(folder)
    bundle = Bundle(
        name=plugin_name(name, where),
        form=form,
        version=optional(manifest, "version", str, where),
        description=optional(manifest, "description", str, where),
        has_programs=folder.has("bin") and form == CLAUDE,
    )
    declared = {key: [*_items(listing, key, MARKETPLACE_ENTRY), *_items(own, key, where)] for key in COMPONENTS}
    _add_prompts(bundle, folder, declared, listing, where)
    # With an empty object, a repository says that its .mcp.json is for its own developers.
    default_servers = "" if own.get("mcpServers") == {} else ".mcp.json"
    _add_files(bundle, folder, declared["mcpServers"], default_servers, add_servers, where)
    _add_files(bundle, folder, declared["lspServers"], ".lsp.json", add_language_servers, where)
    if form == CODEX and folder.has("hooks.json") and not declared["hooks"]:
        add_hook_file(bundle, folder, "hooks.json")
    # Codex takes a manifest's hooks in place of the default file, which may be another agent's.
    default_hooks = "" if form == CODEX and declared["hooks"] else "hooks/hooks.json"
    _add_files(bundle, folder, declared["hooks"], default_hooks, add_hooks, where)
    note_env_file(bundle, folder)
    add_settings(bundle, optional(manifest, "userConfig", dict, where), where)
    for needed in (*optional(listing, "dependencies", list, where), *optional(own, "dependencies", list, where)):
        with folder.part():
            _add_need(bundle, folder, needed, f"{where}: each of dependencies")
    named = manifest | optional(manifest, "experimental", dict, where)
    for key, place, what in UNSUPPORTED:
        if named.get(key) or (place and folder.has(place)):
            folder.skipped.append(f"Hermes does not use its {what}.")
    return bundle


def _names_parts(manifest: Mapping[str, Any]) -> bool:
    return any(manifest.get(key) for key in COMPONENTS)


def _add_need(bundle: Bundle, folder: Folder, written: Any, where: str) -> None:
    needed = {"name": written} if isinstance(written, str) else checked(written, dict, where)
    name = required(needed, "name", where)
    marketplace = optional(needed, "marketplace", str, where)
    source = f"{name}@{marketplace}" if marketplace else name
    if not re.fullmatch(r"\w[\w.-]*(@\w[\w.-]*)?", source, re.ASCII):
        raise Malformed(f"{where} must name a plugin, and {source[:100]!r} does not.")
    versions = optional(needed, "version", str, where)
    if versions:
        folder.skipped.append(f"It asks for {name} {versions}, and that range is not checked.")
    if source not in bundle.needs:
        bundle.needs.append(source)


def _name_of(folder: Folder) -> str:
    """Make a name from the folder's, which nobody chose for that: a browser saves "skills-main (1)"."""
    words = re.findall(r"[a-z0-9][a-z0-9_-]*", folder.root.name.lower().removesuffix(".git"))
    return "-".join(words)[:100] or "unnamed"


def _items(manifest: Mapping[str, Any], key: str, where: str) -> list[Any]:
    """Return a component's paths and inline objects."""
    value = manifest.get(key)
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(item, str | dict) for item in items):
        raise Malformed(f"{where}: {key} must be a path, a list of paths or an object.")
    return items


def _add_prompts(
    bundle: Bundle, folder: Folder, declared: Mapping[str, list[Any]], listing: Mapping[str, Any], where: str
) -> None:
    skills, commands, agents = (_paths(folder, declared[key], f"{where}: {key}") for key in COMPONENTS[:3])
    # Several plugins of one marketplace may share its root, each with its own choice of the skills there.
    shares_root = listing.get("skills") and listing.get("source") in (".", "./")
    add_skills(bundle, folder, skills if shares_root else ["skills", *skills])
    if not bundle.prompts and folder.has("SKILL.md"):
        add_skills(bundle, folder, ["SKILL.md"])
    add_commands(bundle, folder, commands if declared["commands"] else ["commands"])
    add_agents(bundle, folder, agents if declared["agents"] else ["agents"])


def _paths(folder: Folder, items: list[Any], where: str) -> list[str]:
    paths = []
    for item in items:
        with folder.part():
            path = tidy(checked(item, str, f"{where}: each path"))
            if not folder.path(path).exists():
                raise Malformed(f"{where}: {path} is missing.")
            paths.append(path)
    return paths


def _add_files(bundle: Bundle, folder: Folder, items: list[Any], default: str, add: Adder, where: str) -> None:
    paths = [tidy(item) for item in items if isinstance(item, str)]
    for path in dict.fromkeys([default, *paths] if default and folder.has(default) else paths):
        with folder.part():
            add(bundle, folder, folder.json(path), path)
    for inline in items:
        if isinstance(inline, dict):
            add(bundle, folder, inline, where)
