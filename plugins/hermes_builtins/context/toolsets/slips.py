"""Repairing a call that uses another agent's name for a tool or a parameter. Models learn those in training."""

import re
from collections.abc import Collection, Mapping

from attrs import evolve

from hermes import Call, ToolError
from hermes_builtins.lib.system.api import find_program

TOOLS = {
    "bash": "terminal",
    "shell": "terminal",
    "run_command": "terminal",
    "read": "read_file",
    "write": "write_file",
    "edit": "patch",
    "edit_file": "patch",
}
PARAMETERS = {
    "cmd": "command",
    "cwd": "workdir",
    "run_in_background": "background",
    "file": "path",
    "file_name": "path",
    "file_path": "path",
    "filename": "path",
    "filepath": "path",
    "contents": "content",
    "old_str": "old_string",
    "old_text": "old_string",
    "new_str": "new_string",
    "new_text": "new_string",
    "regex": "pattern",
}
SWITCHES = ("append", "background", "replace_all")


def repaired(call: Call) -> Call:
    """Return the call with the names that this session has. A name that could mean two things stays as it is."""
    session = call.session
    # A name with capitals, such as Claude Code's, is left to the plugin that translates its parameters too.
    name = _meant(call.name, session.tools, TOOLS) if call.name.islower() else call.name
    tool = session.tools.get(name)
    if tool is None and "terminal" in session.tools and _names_a_program(call):
        raise ToolError(
            f"There is no tool {call.name!r} in this session. To run a program, call terminal, with the whole command "
            "line as its command. To see a file, call read_file."
        )
    # Another plugin's tool may take parameters that its schema does not list.
    if tool is None or not session.profile.plugins.is_builtin(tool.plugin) or tool.toolset.startswith("mcp-"):
        return evolve(call, name=name)
    declared = tool.parameters.get("properties", {})
    arguments = {given: value for given, value in call.arguments.items() if not _is_idle(given, value, declared)}
    meant = {given: _meant(given, declared, PARAMETERS) for given in arguments}
    if len(set(meant.values())) < len(meant):
        return evolve(call, name=name)
    return evolve(call, name=name, arguments={meant[given]: value for given, value in arguments.items()})


def _is_idle(name: str, value: object, declared: Collection[str]) -> bool:
    """Return whether this is another tool's switch, and is off. Leaving it out then changes nothing."""
    return value is False and name in SWITCHES and name not in declared


def _names_a_program(call: Call) -> bool:
    """Any other unknown name may still be another plugin's alias, or a tool that has gone away."""
    if call.id in call.session.history.started or not re.fullmatch(r"[\w.+-]{1,60}", call.name):
        return False
    return call.name.endswith((".py", ".sh")) or bool(find_program(call.name, call.session.profile.environ))


def _meant(name: str, known: Collection[str], others: Mapping[str, str]) -> str:
    if name in known:
        return name
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name.strip()).lower()
    return next((each for each in (plain, others.get(plain, "")) if each in known), name)
