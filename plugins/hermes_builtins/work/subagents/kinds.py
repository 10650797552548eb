"""Finding the kind of subagent that a task names, and telling the model which there are."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from hermes import Session, ToolError
from hermes.convert import did_you_mean
from hermes_builtins.work.subagents import kinds_of
from hermes_builtins.work.subagents.api import SubagentKind

PLAIN = ("general-purpose", "general", "explore", "plan")  # texts for other agents name these, which are built in there
FINDERS = ("tool_search", "tool_call")  # without them, the tools that a kind keeps might be out of reach
PROMPT_CHARACTERS = 800
TOOL_CHARACTERS = 12_000


def find_kind(session: Session, name: str) -> tuple[str, SubagentKind | None]:
    """Return the kind's whole name, and the kind. Raises `ToolError` if there is none, or several."""
    kinds = kinds_of(session) if name else {}
    wanted = name.strip().lower()
    found = [each for each in kinds if each.lower() == wanted]
    found = found or [each for each in kinds if each.lower().endswith(f":{wanted}")]
    if len(found) == 1:
        return found[0], kinds[found[0]]
    if found:
        raise ToolError(f"Several kinds of subagent are named {name}. Choose one of: {', '.join(found)}.")
    if not wanted or wanted in PLAIN:
        return "", None
    raise ToolError(f"There is no kind of subagent {name!r}.{did_you_mean(name, kinds)} For a plain one, leave it out.")


def tools_for(kind: SubagentKind, names: Iterable[str]) -> list[str]:
    def is_among(name: str, patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    kept = ["*"] if kind.tools is None else [*kind.tools, *FINDERS]
    withheld = [pattern.lower() for pattern in kind.withheld]  # a slip of letter case must not leave it a tool
    return [name for name in names if is_among(name, kept) and not is_among(name.lower(), withheld)]


def in_prompt(kinds: Mapping[str, SubagentKind]) -> str:
    heading = "Kinds of subagent, for the `agent` of delegate_task"
    described = _described(kinds, PROMPT_CHARACTERS)
    if described:
        return f"{heading}:{described}"
    names = ", ".join(kinds)
    if len(names) > PROMPT_CHARACTERS:
        names = f"{names[:PROMPT_CHARACTERS].rpartition(', ')[0]} and more"
    return f"{heading} (tool_search describes them): {names}"


def in_tool(kinds: Mapping[str, SubagentKind]) -> str:
    return f"A kind of subagent:{_described(kinds, TOOL_CHARACTERS) or ' ' + ', '.join(kinds)[:TOOL_CHARACTERS]}"


def _described(kinds: Mapping[str, SubagentKind], room: int) -> str:
    """Return a line for each kind, or "" if the room leaves too little of the descriptions."""
    width = (room - sum(len(name) + 5 for name in kinds)) // len(kinds)
    if width < 40:
        return ""
    return "".join(f"\n- {name}: {kind.description[: min(width, 300)]}" for name, kind in kinds.items())
