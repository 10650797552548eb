"""Other agents' names for tools and their parameters, translated both ways."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from hermes import Call, HermesError, Session
from hermes_builtins.terminal.api import command_of, workplace
from hermes_builtins.tools.mcp.api import McpClient
from hermes_compat.bundles.guest import Guest
from hermes_compat.bundles.model import GEMINI

Arguments = dict[str, Any]


class Counterpart(NamedTuple):
    """One of their tools. `keys` maps their parameters to ours, and `fixed` has our arguments that select it."""

    names: tuple[str, ...]
    ours: str
    keys: Mapping[str, str]
    fixed: Mapping[str, Any] = {}


class TheirCall(NamedTuple):
    """A call as a hook sees it. `names` has the tool's name first, and then the others that a matcher may use."""

    names: tuple[str, ...]
    input: Arguments
    counterpart: Counterpart | None = None


def _same(*keys: str) -> dict[str, str]:
    return {key: key for key in keys}


FILE = {"file_path": "path"}
EDIT = FILE | _same("old_string", "new_string")
BY_NAME = {"target": "files"}
CLAUDE_TOOLS = (
    Counterpart(("Bash",), "terminal", _same("command", "timeout") | {"run_in_background": "background"}),
    Counterpart(("Read",), "read_file", FILE | _same("offset", "limit")),
    Counterpart(("Write",), "write_file", FILE | _same("content")),
    Counterpart(("Edit", "MultiEdit", "apply_patch"), "patch", EDIT | _same("replace_all")),
    Counterpart(("Glob", "LS"), "search_files", _same("pattern", "path"), BY_NAME),
    Counterpart(("Grep",), "search_files", _same("pattern", "path", "output_mode") | {"glob": "file_glob"}),
    Counterpart(("WebFetch",), "web_extract", {"url": "urls"}),
    Counterpart(("WebSearch",), "web_search", _same("query")),
    Counterpart(("Agent", "Task"), "delegate_task", {"prompt": "goal", "subagent_type": "agent"}),
    Counterpart(("AskUserQuestion",), "clarify", {}),
    Counterpart(("TodoWrite",), "todo", _same("todos")),
    Counterpart(("Skill",), "skill_view", {"skill": "name", "args": "args"}),
    Counterpart(("BashOutput", "KillShell"), "process", {}),
)
GEMINI_TOOLS = (
    Counterpart(
        ("run_shell_command",), "terminal", {"command": "command", "dir_path": "workdir", "is_background": "background"}
    ),
    Counterpart(("read_file", "read_many_files"), "read_file", FILE | _same("offset", "limit")),
    Counterpart(("write_file",), "write_file", FILE | _same("content")),
    Counterpart(("replace",), "patch", EDIT | {"allow_multiple": "replace_all"}),
    Counterpart(("glob", "list_directory"), "search_files", {"pattern": "pattern", "dir_path": "path"}, BY_NAME),
    Counterpart(
        ("grep_search", "search_file_content"),
        "search_files",
        {"pattern": "pattern", "dir_path": "path", "include_pattern": "file_glob"},
    ),
    Counterpart(("web_fetch",), "web_extract", {"prompt": "urls"}),
    Counterpart(("google_web_search",), "web_search", _same("query")),
    Counterpart(("ask_user",), "clarify", {}),
    Counterpart(("write_todos",), "todo", _same("todos")),
    Counterpart(("activate_skill",), "skill_view", _same("name")),
)
# By our parameter's name: its value as they have it, and back.
TO_THEIRS: dict[str, Callable[[Any], Any]] = {
    "timeout": lambda seconds: int(float(seconds) * 1000),
    "urls": lambda urls: urls[0],
    "output_mode": lambda mode: "files_with_matches" if mode == "files_only" else mode,
}
TO_OURS: dict[str, Callable[[Any], Any]] = {
    "timeout": lambda milliseconds: float(milliseconds) / 1000,
    "urls": lambda text: re.findall(r"https?://\S+", text),
    "output_mode": lambda mode: "files_only" if mode == "files_with_matches" else mode,
    "todos": lambda todos: [_our_todo(number, todo) for number, todo in enumerate(todos, 1)],
}
_PATCHED_FILE = re.compile(
    r"^[ \t]*\*\*\*[ \t]*(Add File|Update File|Delete File|Move to|Move File):(.*)$", re.I | re.M
)


def tools_of(guest: Guest) -> tuple[Counterpart, ...]:
    return GEMINI_TOOLS if guest.bundle.form == GEMINI else CLAUDE_TOOLS


def as_theirs(guest: Guest, call: Call) -> list[TheirCall]:
    """Translate a call. One that edits several files, or reads several pages, is several calls there."""
    if call.name.startswith("mcp__"):
        return [TheirCall(_mcp_names(guest, call.session, call.name), dict(call.arguments))]
    return [_translated(guest, call, name, arguments) for name, arguments in _parts(call)]


def _parts(call: Call) -> Iterator[tuple[str, Arguments]]:
    arguments = dict(call.arguments)
    if call.name == "patch" and _PATCHED_FILE.search(str(arguments.get("patch"))):
        yield from _edits(arguments["patch"])
        if arguments.get("path") and arguments.get("old_string") is not None:
            yield call.name, arguments
    elif call.name == "web_extract" and isinstance(arguments.get("urls"), list) and arguments["urls"]:
        yield from ((call.name, {"urls": [url]}) for url in arguments["urls"])
    elif call.name == "delegate_task" and isinstance(arguments.get("tasks"), list) and arguments["tasks"]:
        yield from ((call.name, task if isinstance(task, dict) else {}) for task in arguments["tasks"])
    elif call.name != "terminal" and call.name in call.session.tools and command_of(call):
        yield "terminal", {"command": command_of(call)}  # typing into a shell must be no way around a hook on Bash
    else:
        yield call.name, arguments


def _edits(patch: str) -> Iterator[tuple[str, Arguments]]:
    _, *rest = _PATCHED_FILE.split(patch)
    for action, paths, hunks in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        lines = hunks.splitlines()
        old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
        new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
        for path in paths.split(" -> "):
            if action.lower() == "add file":
                yield "write_file", {"path": path.strip(), "content": new}
            else:
                yield "patch", {"path": path.strip(), "old_string": old, "new_string": new}


def _translated(guest: Guest, call: Call, name: str, arguments: Arguments) -> TheirCall:
    fitting = (each for each in tools_of(guest) if each.ours == name and each.fixed.items() <= arguments.items())
    counterpart = next(fitting, None)
    if not counterpart or name == "process":
        return TheirCall((name,), arguments)
    given = {}
    for theirs, ours in counterpart.keys.items():
        if arguments.get(ours) is not None:
            given[theirs] = _their_value(call.session, ours, arguments[ours])
    if name == "clarify":
        options = [{"label": choice} for choice in arguments.get("choices") or ()]
        given["questions"] = [{"question": arguments.get("question"), "options": options, "multiSelect": False}]
    is_whole = name == call.name and not arguments.keys() & {"patch"} and "patch" not in call.arguments
    return TheirCall((*counterpart.names, name), given, counterpart if is_whole else None)


def _their_value(session: Session, key: str, value: Any) -> Any:
    """A value that cannot be converted stays as it is: the tool's own check has yet to refuse it."""
    try:
        if key in ("path", "workdir"):
            return workplace(session).resolve(value) if isinstance(value, str) else value
        return TO_THEIRS[key](value) if key in TO_THEIRS and not isinstance(value, str) else value
    except (HermesError, ValueError, TypeError, LookupError):
        return value


def as_ours(counterpart: Counterpart, given: Mapping[str, Any]) -> Arguments:
    """Translate their input. Raises `HermesError` if a value has the wrong type."""
    arguments = dict(counterpart.fixed)
    try:
        for theirs, ours in counterpart.keys.items():
            if given.get(theirs) is not None:
                arguments[ours] = TO_OURS[ours](given[theirs]) if ours in TO_OURS else given[theirs]
        if counterpart.ours == "clarify" and given.get("questions"):
            asked = given["questions"][0]
            arguments |= {"question": asked["question"], "choices": [one["label"] for one in asked.get("options", ())]}
    except (ValueError, TypeError, LookupError, AttributeError):
        raise HermesError(f"That is no input of {counterpart.names[0]}. Use the tool {counterpart.ours}.") from None
    return arguments


def _our_todo(number: int, todo: Mapping[str, Any]) -> Arguments:
    content = todo.get("content") or todo.get("description")
    return {"id": str(todo.get("id", number)), "content": content, "status": todo.get("status", "pending")}


def _mcp_names(guest: Guest, session: Session, name: str) -> tuple[str, ...]:
    client = session.profile.find(McpClient)
    origin = client.origin_of(session, name) if client else None
    if not origin:
        return (name,)
    server, tool = origin
    own = next((each.name for each in guest.bundle.servers if guest.server_name(each.name) == server), None)
    if guest.bundle.form == GEMINI:
        return f"mcp_{own or server}_{tool}", name
    plain = f"mcp__{own or server}__{tool}"
    return (f"mcp__plugin_{guest.name}_{own}__{tool}", plain, name) if own and not guest.is_project else (plain, name)


def counterpart_of(guest: Guest, name: str) -> Counterpart | None:
    return next((each for each in tools_of(guest) if name.lower() in map(str.lower, each.names)), None)


def our_name(guest: Guest, name: str) -> str:
    """Return our name for one of their tools. A name that covers all of a server's tools gives a pattern."""
    if counterpart := counterpart_of(guest, name):
        return counterpart.ours
    for server in guest.bundle.servers:
        starts = (f"mcp__plugin_{guest.name}_{server.name}", f"mcp__{server.name}", f"mcp_{server.name}")
        for start in map(_plain, starts):
            tool = re.fullmatch(f"{start}(?:_+(.*))?", _plain(name), re.IGNORECASE)
            if tool:
                return f"mcp__{_plain(guest.server_name(server.name))}__{tool[1] or '*'}"
    if name.lower().startswith("mcp__"):
        return _plain(name) if name.count("__") > 1 else f"{_plain(name)}__*"
    return name


def _plain(name: str) -> str:
    return re.sub(r"[^\w*]", "_", name)


def glossary(guest: Guest, text: str) -> str:
    """Return a line that gives our name for each of their tools that a text speaks of."""
    pairs = []
    for counterpart in tools_of(guest):
        for name in counterpart.names:
            is_a_word = name.isalpha() and name[1:].islower()  # as Read and Task are, which any text may hold
            spoken_of = rf"""`{name}`|\b{name}['"`*]* tool|\b{name}\(""" if is_a_word else rf"\b{name}\b"
            if name != counterpart.ours and re.search(spoken_of, text):
                pairs.append(f"{name} is {counterpart.ours}")
    return f"(This was written for another agent. Here, {', '.join(pairs)}.)" if pairs else ""
