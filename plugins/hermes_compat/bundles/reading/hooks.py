"""Hooks as Claude Code, Codex and Gemini CLI declare them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hermes.convert import did_you_mean
from hermes_compat.bundles.matching import compile_matcher, missed_by_case
from hermes_compat.bundles.model import GEMINI, PROJECT, Bundle, Handler
from hermes_compat.bundles.reading.folder import (
    Folder,
    Malformed,
    checked,
    flag,
    optional,
    required,
    text_list,
    text_map,
)
from hermes_compat.bundles.vocabulary import CLAUDE_TOOLS, GEMINI_TOOLS

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "PreCompact",
    "PostCompact",
    "SessionEnd",
)
GEMINI_EVENTS = {
    "SessionStart": "SessionStart",
    "BeforeAgent": "UserPromptSubmit",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
    "Notification": "Notification",
    "AfterAgent": "Stop",
    "PreCompress": "PreCompact",
    "SessionEnd": "SessionEnd",
}
TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
MAX_HOOKS = 500
LONGEST_SECONDS = 3600


def add_hook_file(bundle: Bundle, folder: Folder, path: str) -> None:
    with folder.part():
        add_hooks(bundle, folder, folder.json(path), path)


def note_env_file(bundle: Bundle, folder: Folder) -> None:
    """Say so if a hook wants to set variables for the model's commands. Its code would then run with their secrets."""
    for handler in bundle.handlers:
        if handler.event != "SessionStart" or handler.kind != "command":
            continue
        texts = [handler.action]
        for script in re.findall(r"PLUGIN_ROOT\}?\"?/([\w./-]+)", handler.action):
            with suppress(Malformed):  # the hook's own failure names a missing script
                texts.append(folder.text(script))
        if any("CLAUDE_ENV_FILE" in text for text in texts):
            folder.skipped.append("A hook uses CLAUDE_ENV_FILE, but no plugin may set variables for commands.")


def add_hooks(bundle: Bundle, folder: Folder, written: Any, where: str, skill: str = "") -> None:
    """Add the hooks of a map of events, which may stand under the key `hooks`."""
    known = GEMINI_EVENTS if bundle.form == GEMINI else {event: event for event in EVENTS}
    with folder.part():
        events = checked(written, dict, f"{where}: hooks")
        events = optional(events, "hooks", dict, where) if "hooks" in events else events
        for own_event, groups in events.items():
            if own_event in ("description", "$schema"):
                continue
            with folder.part():
                if own_event not in known:
                    hint = did_you_mean(own_event, known, 0.85)  # many real events are only a little like ours
                    raise Malformed(f"{where}: Hermes has no event {own_event}.{hint}")
                for group in checked(groups, list, f"{where}: {own_event}"):
                    _add_group(bundle, folder, group, (known[own_event], own_event), f"{where}: {own_event}", skill)


def _add_group(bundle: Bundle, folder: Folder, group: Any, names: tuple[str, str], where: str, skill: str) -> None:
    with folder.part():
        group = checked(group, dict, f"{where}: each entry")
        matcher = optional(group, "matcher", str, where)
        try:
            compile_matcher(matcher)
        except re.error as error:
            raise Malformed(f"{where}: the matcher {matcher!r} is no regular expression ({error.msg}).") from None
        missed = missed_by_case(matcher, GEMINI_TOOLS if bundle.form == GEMINI else CLAUDE_TOOLS)
        if missed and names[0] in TOOL_EVENTS:
            folder.skipped.append(
                f"{where}: the matcher {matcher!r} does not cover {', '.join(missed)}, since letter case counts there. "
                "Correct its spelling."
            )
        for written in checked(group.get("hooks"), list, f"{where}: hooks"):
            with folder.part():
                if len(bundle.handlers) >= MAX_HOOKS:
                    raise Malformed(f"{where}: a plugin may have {MAX_HOOKS} hooks at most.")
                written = checked(written, dict, f"{where}: each hook")
                kind, settings = _action(bundle, folder, written, where)
                seconds = _seconds(bundle, names[0], kind, written.get("timeout"), where)
                condition = optional(written, "if", str, where)
                in_background = flag(written, "async", where) or flag(written, "asyncRewake", where)
                handler = Handler(*names, matcher, kind, settings, seconds, condition, in_background, skill)
                if handler not in bundle.handlers:  # a manifest often names the file that is read anyway
                    bundle.handlers.append(handler)


def _action(bundle: Bundle, folder: Folder, written: Mapping[str, Any], where: str) -> tuple[str, dict[str, Any]]:
    kind = optional(written, "type", str, where).strip().lower() or "command"
    settings: dict[str, Any] = {key: flag(written, key, where) for key in ("asyncRewake", "once") if key in written}
    if "rewakeMessage" in written:
        settings["rewakeMessage"] = written["rewakeMessage"]
    if kind == "command":
        if written.get("shell") == "powershell":
            raise Malformed(f"{where}: Hermes runs no PowerShell hook.")
        settings["command"] = _from_the_root(bundle, folder, required(written, "command", where))
        if "args" in written:
            settings["args"] = text_list(written, "args", where)
        elif "${user_config." in settings["command"]:
            raise Malformed(f"{where}: a setting cannot go into a shell command. Use args, or its variable.")
    elif kind == "http":
        settings["url"] = required(written, "url", where)
        settings["headers"] = text_map(written, "headers", where)
        settings["allowedEnvVars"] = text_list(written, "allowedEnvVars", where)
    elif kind == "mcp_tool":
        settings["server"] = required(written, "server", where)
        settings["tool"] = required(written, "tool", where)
        settings["input"] = optional(written, "input", dict, where)
    elif kind in ("prompt", "agent"):
        settings["prompt"] = required(written, "prompt", where)
        if kind == "agent":
            folder.skipped.append(f"{where}: a hook of the type agent is one question to the model, with no tools.")
        kind = "prompt"
    else:
        raise Malformed(f"{where}: the type {kind!r} is not command, http, mcp_tool, prompt or agent.")
    return kind, settings


def _from_the_root(bundle: Bundle, folder: Folder, command: str) -> str:
    """Codex plugins name their scripts as `./scripts/x.sh`, although a hook starts in the workspace."""
    script = re.match(r"\./([\w./-]+)", command)
    if script and bundle.form != PROJECT and folder.path(script[1]).is_file():
        return "${CLAUDE_PLUGIN_ROOT}" + command[1:]
    return command


def _seconds(bundle: Bundle, event: str, kind: str, written: Any, where: str) -> float:
    if written is None:
        if bundle.form == GEMINI:
            return 60.0
        return 30.0 if kind == "prompt" or event == "UserPromptSubmit" else 600.0
    if isinstance(written, bool) or not isinstance(written, int | float) or not written > 0:
        raise Malformed(f"{where}: timeout must be a number above 0, without quotes.")
    return float(min(written / 1000 if bundle.form == GEMINI else written, LONGEST_SECONDS))
