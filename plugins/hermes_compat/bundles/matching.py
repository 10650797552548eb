"""Which events a hook's matcher covers, and which calls a permission rule such as `Bash(git *)` does."""

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

from hermes import Call
from hermes_builtins.terminal.api import workplace
from hermes_compat.bundles.vocabulary import Counterpart, TheirCall

_RULE = re.compile(r"([^(]+)(?:\((.*)\))?", re.DOTALL)


@cache
def compile_matcher(matcher: str, flags: int = 0) -> Callable[[str], object]:
    """A matcher is a list of exact names, or else a JavaScript pattern that may match anywhere. Raises `re.error`."""
    if matcher.strip() in ("", "*"):
        return lambda name: True
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return re.compile("|".join(name.strip() for name in re.split("[|,]", matcher)), flags).fullmatch
    return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", matcher), flags).search


def matches(matcher: str, names: Iterable[str]) -> bool:
    return any(map(compile_matcher(matcher), names))


def missed_by_case(matcher: str, tools: Iterable[Counterpart]) -> list[str]:
    """Return the tools that a matcher would cover if letter case did not count, as it does in the other agents."""
    missed = (tool for tool in tools if not matches(matcher, (*tool.names, tool.ours)))
    return [name for tool in missed for name in tool.names if compile_matcher(matcher, re.IGNORECASE)(name)]


def split_rule(rule: str) -> tuple[str, str]:
    """Return a rule's tool, and what stands in its brackets. `Bash(*)` says no more than `Bash`."""
    found = _RULE.fullmatch(rule.strip())
    if not found:
        return rule, ""
    return found[1].strip(), "" if found[2] in (None, "*") else found[2]


async def touches(rule: str, call: Call, theirs: TheirCall) -> bool:
    """Return whether any part of a call falls under a rule. A command that cannot be read does."""
    tool, detail = split_rule(rule)
    names = (*theirs.names, "Edit") if "Write" in theirs.names else theirs.names
    if not any(fnmatchcase(name.lower(), tool.lower()) for name in names):
        return False
    if not detail:
        return True
    if "terminal" in theirs.names:
        commands = await _commands(call)
        return commands is None or any(_is_command(command, detail) for command in commands)
    return any(fnmatchcase(subject, detail.replace("**/", "*")) for subject in _subjects(call, theirs))


async def is_within(rules: Iterable[str], call: Call) -> bool:
    """Return whether each command in a call falls under one of the rules."""
    details = [split_rule(rule)[1] for rule in rules]
    commands = await _commands(call)
    return commands is not None and all(any(_is_command(each, detail) for detail in details) for each in commands)


async def _commands(call: Call) -> list[str] | None:
    reading = await workplace(call.session).read_command(call)
    if any(risk.rule == "unreadable" for risk in reading.risks) or any(None in words[:1] for words in reading.commands):
        return None
    return [" ".join(word or "?" for word in words) for words in reading.commands if words]


def _is_command(command: str, detail: str) -> bool:
    if detail.endswith((":*", " *")):
        return fnmatchcase(command, detail[:-2]) or fnmatchcase(command, f"{detail[:-2]} *")
    return fnmatchcase(command, detail)


def _subjects(call: Call, theirs: TheirCall) -> list[str]:
    given = {key: value for key, value in theirs.input.items() if isinstance(value, str)}
    path = given.get("file_path") or given.get("path")
    if path:
        relative = os.path.relpath(path, call.session.workspace)
        return [path, f"/{path}", relative, f"./{relative}", f"/{relative}", os.path.basename(path)]
    if "url" in given:
        return [f"domain:{urlsplit(given['url'].replace('[', '')).hostname}"]
    return [given[key] for key in ("subagent_type", "skill", "name", "query") if key in given]
