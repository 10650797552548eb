"""Shell hooks: programs under `hooks:` in the config, which get an event as JSON and may answer in JSON."""

import asyncio
import difflib
import json
import math
import os
import re
import shlex
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from hermes import HermesError, Profile, Session
from hermes.config import expand
from hermes.convert import did_you_mean
from hermes_builtins.lib.system.api import APART, exit_code_within
from hermes_compat.consent import Consent
from hermes_compat.events import SHELL_HOOKS, hooks_for, plugin_of
from hermes_compat.events.dispatch import Events
from hermes_compat.messages import Json
from hermes_compat.tool_names import NEWER_NAMES

DEFAULT_SECONDS = 60
MAX_SECONDS = 300
MAX_ANSWER_BYTES = 1_000_000
GUARD = "pre_tool_call"


class ShellHook(NamedTuple):
    event: str
    command: str
    matcher: str
    timeout: float
    fail_closed: bool | None  # None where a guard does not say, so that the user is asked
    problem: str = ""


def configured(profile: Profile, notify: Callable[[str], None]) -> list[ShellHook]:
    """Read the shell hooks from the config.

    An entry that cannot be read is named and passed over. If it may be a guard, it comes with its `problem`.
    """
    config = profile.config
    hooks = []

    def faulty(problem: str, is_guard: bool, entry: object = None) -> None:
        matcher = entry.get("matcher") if isinstance(entry, dict) else None
        if is_guard:
            hooks.append(ShellHook(GUARD, "", matcher.strip() if isinstance(matcher, str) else "", 0, True, problem))
        notify(f"{problem} {'The calls that it guards are blocked.' if is_guard else 'That hook is passed over.'}")

    events = config.get("hooks", {})
    if not isinstance(events, dict):
        faulty(f"{config.where('hooks')}: hooks must list commands under each event's name.", GUARD in str(events))
        return hooks
    for event, entries in events.items():
        if event not in SHELL_HOOKS:
            meant = difflib.get_close_matches(event.lower().replace("-", "_"), SHELL_HOOKS, 1, 0.85)
            problem = f"{config.where(('hooks', event))}: Hermes Kernel has no hook {event}."
            faulty(problem + did_you_mean(event.lower(), SHELL_HOOKS), meant == [GUARD] and bool(entries))
            continue
        if not entries:
            continue
        is_list = isinstance(entries, list)
        for at, entry in enumerate(entries if is_list else [entries]):
            try:
                key_path = ("hooks", event, at) if is_list else ("hooks", event)
                hooks.append(_read(profile, event, key_path, entry))
            except HermesError as error:
                faulty(str(error), event == GUARD, entry)
    return hooks


def _read(profile: Profile, event: str, path: tuple[Any, ...], entry: object) -> ShellHook:
    def value(key: str, kind: type) -> Any:
        return profile.config.section((*path, key), kind)

    # As written: consent is for this very text, and a variable in it may hold a secret.
    command = profile.config.get(path if isinstance(entry, str) else (*path, "command"), raw=True)
    if not isinstance(command, str) or not command.strip():
        raise HermesError(f"{profile.config.where(path)}: a hook needs a `command`.")
    seconds = value("timeout", float)
    stated = [value(key, bool) for key in ("fail_closed", "failClosed") if isinstance(entry, dict) and key in entry]
    closed: bool | None = False
    if event == GUARD:
        closed = any(stated) if stated else None
    seconds = min(seconds, MAX_SECONDS) if seconds > 0 else DEFAULT_SECONDS
    return ShellHook(event, command.strip(), value("matcher", str).strip(), seconds, closed)


def load(profile: Profile) -> object:
    hooks = configured(profile, profile.notify)
    consent = Consent(profile, [(hook.event, hook.command) for hook in hooks if not hook.problem])

    async def run(session: Session, hook: ShellHook, /, **given: Any) -> Json | None:
        if not _matches(hook, given.get("tool_name")):
            newer = NEWER_NAMES.get(given["tool_name"])
            if not newer or not _matches(hook, newer):
                return None
            given["tool_name"] = newer
        if hook.problem:
            return {"action": "block", "message": f"A guard cannot run until the user corrects it. {hook.problem}"}
        if (hook.event, hook.command) not in consent.given:
            return None
        try:
            return await _ask(session, hook, given)
        except HermesError as error:
            if hook.fail_closed:
                return {"action": "block", "message": f"The hook {hook.command} failed closed: {error}"}
            if hook.fail_closed is None:
                message = f"The hook {hook.command} could not check this call: {error}"
                return {"action": "approve", "message": message, "rule_key": f"calls that {hook.command} fails on"}
            session.notify(f"The hook {hook.command} failed, and is passed over: {error}")
            return None

    callbacks = {hook.event: [each for each in hooks if each.event == hook.event] for hook in hooks}
    plugin = plugin_of([consent.filter_tools, *hooks_for(Events("shell-hooks", callbacks, run))])
    vars(plugin)["timeout_seconds"] = math.inf  # each hook has its own limit, and consent waits for a person
    return plugin


def _matches(hook: ShellHook, tool: str | None) -> bool:
    try:
        return not hook.matcher or hook.matcher == "*" or not tool or bool(re.fullmatch(hook.matcher, tool))
    except re.error:  # a guard with a mistyped pattern had better see too much
        return True


async def _ask(session: Session, hook: ShellHook, given: Json) -> Json | None:
    event = {
        "hook_event_name": hook.event,
        "tool_name": given.pop("tool_name", None),
        "tool_input": given.pop("args", None),
        "session_id": given.pop("session_id"),
        "cwd": str(session.workspace),
        "profile": session.profile.name,
        "extra": given,
    }
    code, output, errors = await _run(session, hook, json.dumps(event, default=str).encode())
    try:
        answer = json.loads(output or "{}")
    except (ValueError, RecursionError):
        answer = None
    said = answer if isinstance(answer, dict) else {}
    asks = said.get("action") in ("block", "modify", "approve", "continue") or said.get("decision") in (
        "block",
        "modify",
    )
    if code == 2 and hook.event == GUARD:
        message = said.get("message") or said.get("reason") or errors or f"The hook {hook.command} blocked it."
        return {"action": "block", "message": message}
    if code and not asks and (hook.fail_closed is not False or "context" not in said):
        raise HermesError(f"it ended with status {code}. {errors}".strip())
    if answer is None and hook.fail_closed is None:  # it ended well, and only logs
        return None
    if answer is None:
        raise HermesError("what it printed is not JSON.")
    return said


async def _run(session: Session, hook: ShellHook, event: bytes) -> tuple[int, str, str]:
    profile = session.profile
    # Files, not pipes: a hook need not read its input, and may leave a child running.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(event)
        stdin.seek(0)
        try:
            child = await asyncio.create_subprocess_exec(
                *(os.path.expanduser(expand(word, profile.secrets.get)) for word in shlex.split(hook.command)),
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=session.workspace,
                env=profile.environ | profile.secrets.file_values,
                **APART,
            )
        except (OSError, ValueError) as error:
            raise HermesError(f"it cannot start ({error}).") from None
        code = await exit_code_within(child, hook.timeout)
        if code is None:
            raise HermesError(f"it took over {hook.timeout:g} s.")
        stdout.seek(0)
        stderr.seek(0)
        output = stdout.read(MAX_ANSWER_BYTES)
        errors = stderr.read(400)
    return code, output.decode("utf-8-sig", "replace").strip(), errors.decode(errors="replace").strip()
