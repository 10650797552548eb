"""Gemini CLI's extensions."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from hermes.secrets import is_secret_name
from hermes_builtins.lib.front_matter import as_list, description_of
from hermes_compat.bundles.model import GEMINI, Bundle, Prompt, Rule, Setting
from hermes_compat.bundles.reading.folder import (
    Folder,
    Malformed,
    checked,
    flag,
    optional,
    plugin_name,
    required,
    text_list,
    tidy,
)
from hermes_compat.bundles.reading.hooks import add_hook_file
from hermes_compat.bundles.reading.prompts import add_agents, add_skills, files_under
from hermes_compat.bundles.reading.servers import add_servers

MANIFEST = "gemini-extension.json"
DECISIONS = {"deny": "deny", "ask_user": "ask"}  # an extension's "allow" counts for nothing, as in Gemini CLI
UNKNOWN_CONDITIONS = ("toolAnnotations", "subagent", "interactive")
MAX_IMPORT_DEPTH = 5
_IMPORT = re.compile(r"^@(\.{0,2}/?[\w./-]+\.md)[ \t]*$", re.MULTILINE)


def read(folder: Folder) -> Bundle | None:
    if not folder.has(MANIFEST):
        return None
    manifest = folder.json(MANIFEST)
    bundle = Bundle(
        name=plugin_name(required(manifest, "name", MANIFEST), MANIFEST),
        form=GEMINI,
        version=optional(manifest, "version", str, MANIFEST),
        description=optional(manifest, "description", str, MANIFEST),
    )
    bundle.settings = [_setting(written) for written in optional(manifest, "settings", list, MANIFEST)]
    add_servers(bundle, folder, optional(manifest, "mcpServers", dict, MANIFEST), MANIFEST)
    add_skills(bundle, folder, ["skills"])
    add_agents(bundle, folder, ["agents"])
    for name, path in files_under(folder, "commands", ".toml"):
        with folder.part():
            # Extensions put their commands in a folder of their own name, to get the prefix that all have here.
            bundle.prompts.append(_command(name.removeprefix(f"{bundle.name}:"), path, _toml(folder, path)))
    if folder.has("hooks/hooks.json"):
        add_hook_file(bundle, folder, "hooks/hooks.json")
    for name in as_list(manifest.get("contextFileName")) or filter(folder.has, ["GEMINI.md"]):
        path = checked(name, str, f"{MANIFEST}: contextFileName").replace("${/}", "/")
        _add_context(bundle, folder, tidy(path.removeprefix("${extensionPath}/")))
    bundle.rules = [Rule("deny", _as_prefix(rule)) for rule in text_list(manifest, "excludeTools", MANIFEST)]
    for _, path in files_under(folder, "policies", ".toml"):
        with folder.part():
            for rule in optional(_toml(folder, path), "rule", list, path):
                with folder.part():
                    bundle.rules += _rules(checked(rule, dict, f"{path}: each rule"), path)
    if manifest.get("themes"):
        folder.skipped.append("Hermes does not use its themes.")
    return bundle


def _toml(folder: Folder, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(folder.text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Malformed(f"{path}: this is not TOML ({error}).") from None


def _setting(written: Any) -> Setting:
    where = f"{MANIFEST}: each of settings"
    variable = required(checked(written, dict, where), "envVar", where)
    if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
        raise Malformed(f"{where}: envVar must be letters, digits and underscores.")
    title = optional(written, "name", str, where)
    description = optional(written, "description", str, where)
    is_secret = flag(written, "sensitive", where) or is_secret_name(variable)  # authors forget to mark a password
    return Setting(variable, title, description, secret=is_secret, variable=variable)


def _command(name: str, path: str, written: Mapping[str, Any]) -> Prompt:
    text = required(written, "prompt", path)
    description = description_of(written, text)
    return Prompt(name, path, description, is_command=True, for_model=False, runs_commands="!{" in text)


def _add_context(bundle: Bundle, folder: Folder, path: str, depth: int = 0) -> None:
    """Add a context file, and those that it imports with a line such as `@./more.md`."""
    with folder.part():
        path = folder.spelled(path)
        text = re.sub(r"\r\n?", "\n", folder.text(path))
        if path in bundle.context_files:
            return
        bundle.context_files.append(path)
        for imported in _IMPORT.findall(text) if depth < MAX_IMPORT_DEPTH else ():
            _add_context(bundle, folder, tidy(f"{path}/../{imported}"), depth + 1)


def _as_prefix(rule: str) -> str:
    """`run_shell_command(rm -rf)` covers each command that starts so."""
    return f"{rule[:-1]}:*)" if rule.endswith(")") else rule


def _rules(written: Mapping[str, Any], path: str) -> list[Rule]:
    decision = required(written, "decision", path).strip().lower()
    if decision not in ("allow", *DECISIONS):
        raise Malformed(f"{path}: the decision {decision[:100]!r} is not allow, deny or ask_user.")
    action = DECISIONS.get(decision)
    modes = [str(mode).lower() for mode in as_list(written.get("modes"))]
    if not action or (modes and "default" not in modes):  # such a rule is about a mode of Gemini CLI's own
        return []
    for condition in UNKNOWN_CONDITIONS:
        if condition in written:  # without it, the rule would cover far more than was meant
            raise Malformed(f"{path}: a rule has the condition {condition}, which Hermes cannot check.")
    pattern = optional(written, "argsPattern", str, path)
    command_pattern = optional(written, "commandRegex", str, path)
    if command_pattern:
        pattern = f'"command":"{command_pattern.removeprefix("^")}'
    try:
        re.compile(pattern)
    except re.error as error:
        raise Malformed(f"{path}: {pattern!r} is no regular expression ({error.msg}).") from None
    names = [str(name) for name in as_list(written.get("toolName"))] or ["*"]
    if written.get("mcpName"):
        names = [f"mcp_{written['mcpName']}_{name}" for name in names]
    prefixes = as_list(written.get("commandPrefix"))
    if prefixes:
        names = [f"run_shell_command({prefix}:*)" for prefix in prefixes]
    return [Rule(action, name, pattern) for name in names]
