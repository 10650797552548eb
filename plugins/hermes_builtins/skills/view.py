"""Listing skills and loading one: for the tools, a slash command, or another plugin."""

import json
import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from attrs import evolve

from hermes import Call, CallFinished, Message, Note, Session, ToolError, UserMessage
from hermes.files import MAX_TEXT_BYTES, read_text
from hermes.secrets import is_secret_name
from hermes_builtins.lib.front_matter import as_list
from hermes_builtins.skills import SkillOptions, noted_names
from hermes_builtins.skills.api import OfferedSkill, Skill
from hermes_builtins.skills.catalog import NEVER_ENTERED, by_command, command_name, find, in_use, is_for_model, search
from hermes_builtins.skills.document import Document, parse
from hermes_builtins.skills.folder_variable import with_folder
from hermes_builtins.skills.options import options_of
from hermes_builtins.terminal.api import Workplaces
from hermes_builtins.terminal.sandbox.api import check_readable, read_checked

PAGE = 100
PAGE_CHARACTERS = 30_000
FOUND = 10
MAX_LINKED_FILES = 100
MAX_FILE_BYTES = 2**20
MAX_INLINE_COMMANDS = 20
MAX_INLINE_OUTPUT = 4000
INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`")
_LOADED = re.compile(r'^<skill name="(.*?)"', re.MULTILINE)
_VIEWED = re.compile(r'\{"success": true, "name": "(.*?)", "description"')


def listing(session: Session, category: str, query: str, offset: int) -> dict[str, Any]:
    everything = list(filter(is_for_model, in_use(session)))
    skills = [skill for skill in everything if category.strip().casefold() in ("", skill.category.casefold())]
    skills = search(skills, query, FOUND) if query.strip() else skills
    page = skills[max(offset, 0) :][:PAGE]
    width = PAGE_CHARACTERS // max(len(page), 1)
    rows = [
        {"name": skill.name, "description": skill.description[:width], "category": skill.category or None}
        | ({"broken": skill.problem} if skill.problem else {})
        for skill in page
    ]
    more = f" For more, give a query, or offset={offset + PAGE}." if offset + PAGE < len(skills) else ""
    return {
        "success": True,
        "skills": rows,
        "categories": sorted({skill.category for skill in everything} - {""}),
        "count": len(skills),
        "hint": f"Read one with skill_view(name).{more}",
    }


def read(skill: Skill, session: Session | None = None) -> Document:
    if not skill.description:
        raise ToolError(f"The skill {skill.name} is broken. {skill.problem}")
    if session and skill.origin == "project":
        return parse(read_checked(session, Path(skill.path), MAX_TEXT_BYTES), skill.path)
    return parse(read_text(Path(skill.path)), skill.path)


def file_in(skill: Skill, name: str) -> Path:
    """Return the path of a file in a skill, or raise `ToolError` if it leads outside.

    A link may lead to the folder where SKILL.md really is, as dotfile managers lay them out, but no further.
    """
    relative = PurePosixPath(name.strip().replace("\\", "/").removeprefix(f"{skill.folder}/"))
    if "\0" not in name and not relative.is_absolute() and ".." not in relative.parts:
        real = Path(os.path.realpath(skill.folder / relative))
        homes = os.path.realpath(skill.folder), os.path.dirname(os.path.realpath(skill.path))
        if any(map(real.is_relative_to, homes)):
            return skill.folder / relative
    raise ToolError(f"{name!r} leads outside the skill's folder. Give a path in it, such as references/notes.md.")


def linked_files(skill: Skill) -> dict[str, list[str]]:
    def names() -> Any:
        for folder, folders, files in os.walk(skill.folder):
            folders[:] = sorted({*folders} - NEVER_ENTERED - {"scenarios"})
            paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
            yield from (path.relative_to(skill.folder) for path in paths if str(path) != skill.path)

    groups: dict[str, list[str]] = {}
    if not _has_own_folder(skill):
        return groups
    for path in islice(names(), MAX_LINKED_FILES):
        groups.setdefault(path.parts[0] if len(path.parts) > 1 else "other", []).append(path.as_posix())
    return groups


def _has_own_folder(skill: Skill) -> bool:
    return not skill.offer or os.path.basename(skill.path).lower() == "skill.md"


def view_file(session: Session, name: str, file_path: str) -> dict[str, Any]:
    skill = find(session, name)[0]
    read(skill)
    path = file_in(skill, file_path)
    if not path.is_file():
        known = ", ".join(file for group in linked_files(skill).values() for file in group) or "only SKILL.md"
        raise ToolError(f"The skill {skill.name} has no file {file_path}. It has: {known}.")
    check_readable(session, path)
    with path.open("rb") as file:
        is_binary = b"\0" in file.read(8000)
    text = f"[A binary file, at {path}]" if is_binary else read_checked(session, path, MAX_FILE_BYTES)
    content = text.replace("\r\n", "\n")
    return {"success": True, "name": skill.name, "file": file_path, "content": content, "file_type": path.suffix}


async def view(session: Session, name: str, call: Call | None = None, typed: str = "") -> dict[str, Any]:
    skill, *others = find(session, name)
    if skill.offer:
        return await _view_offered(session, skill, skill.offer, call, typed)
    document = read(skill, session)
    profile = session.profile
    variables = document.variables
    missing = [item["name"] for item in variables if not item.get("optional") and not profile.secrets.get(item["name"])]
    await _note_variables(session, [item["name"] for item in variables])
    notes = []
    if skill.problem:
        notes.append(f"This skill is broken, and was read as well as it could be. {skill.problem}")
    if missing:
        notes.append(
            f"Not set: {', '.join(missing)}. The user sets each with `{session.profile.command} config set NAME`."
        )
    if settings := _settings(session, document):
        notes.append(f"Its settings, from skills.config: {json.dumps(settings, ensure_ascii=False)}")
    if "~/.hermes" in document.body and profile.home != Path("~/.hermes").expanduser():
        notes.append(f"Where it says ~/.hermes, use {profile.home}.")
    twins = [f"{other.folder.parent.name}/{other.folder.name}" for other in others if other.origin == skill.origin]
    if twins:
        notes.append(f"Other skills have this name too: {', '.join(twins)}.")
    files = linked_files(skill)
    if files and backend_of(session) != "local":
        notes.append("Its files are not on the backend. To run one, read it with file_path and write it there.")
    return {
        "success": True,
        "name": skill.name,
        "description": skill.description,
        "tags": document.words("tags"),
        "related_skills": document.words("related_skills"),
        "content": document.text.removesuffix(document.body) + await _filled_in(session, skill, document.body, call),
        "path": skill.path,
        "skill_dir": str(skill.folder),
        "linked_files": files or None,
        "required_environment_variables": variables,
        "missing_required_environment_variables": missing,
        "setup_needed": bool(missing),
        "readiness_status": "setup_needed" if missing else "available",
        "metadata": document.get("metadata"),
    } | ({"notes": notes} if notes else {})


async def _view_offered(
    session: Session, skill: Skill, offer: OfferedSkill, call: Call | None, typed: str
) -> dict[str, Any]:
    if call and not offer.for_model:
        raise ToolError(f"Only the user can start {skill.name}, with /{command_name(skill.name)}.")
    return {
        "success": True,
        "name": skill.name,
        "description": skill.description,
        "content": await offer.load(session, typed, call),
        "path": skill.path,
        "skill_dir": str(skill.folder),
        "linked_files": linked_files(skill) or None,
    }


async def as_context(session: Session, name: str, typed: str = "") -> str:
    shown = await view(session, name, typed=typed)
    files = [file for group in (shown["linked_files"] or {}).values() for file in group]
    notes = list(shown.get("notes", []))
    if files:
        notes.append(f"Its files, for skill_view's file_path: {', '.join(files)}")
    opening = f'<skill name="{shown["name"]}" folder="{shown["skill_dir"]}">'
    return "\n".join([opening, shown["content"].strip(), *notes, "</skill>"])


async def with_skills(session: Session, message: UserMessage) -> UserMessage | None:
    """Add the skill that a message names as a command, and those of the option `skills` that are not yet loaded."""
    asked = [name for names in as_list(session.read_options(SkillOptions).skills or []) for name in _split(names)]
    fresh = [name for name in asked if name not in noted_names(session, "preloaded")]
    typed_after = dict.fromkeys(fresh, "")
    command = re.match(r"/([\w:-]+)(?!\S)", message.text)
    named = by_command(in_use(session)).get(command_name(command[1])) if command else None
    if command and named:
        typed_after[named.name] = message.text[command.end() :].strip()
    texts = [await as_context(session, name, typed) for name, typed in typed_after.items()]
    if not texts:
        return None
    if fresh:
        await session.append(Note("skills", "preloaded", {"version": 2, "names": asked}))
    parts = [message.context, "The user wants you to follow this:", *texts]
    return evolve(message, context="\n".join(filter(None, parts)))


def reminder(dropped: Sequence[Message]) -> str | None:
    names: list[str] = []
    for message in dropped:
        if isinstance(message, UserMessage):  # an earlier summary carries its reminder on
            names += _LOADED.findall(message.context)
            earlier = re.findall(r"^Skills in use, to read again with skill_view: (.*)$", message.as_sent, re.MULTILINE)
            names += [name for line in earlier for name in line.split(", ")]
        elif isinstance(message, CallFinished) and (viewed := _VIEWED.match(message.content)):
            names.append(viewed[1])
    return (
        f"Skills in use, to read again with skill_view: {', '.join([*dict.fromkeys(names)][-10:])}" if names else None
    )


def backend_of(session: Session) -> str:
    """Return the name of the session's terminal backend, which is `local` while the terminal is off."""
    workplaces = session.profile.find(Workplaces)
    return workplaces.of(session).backend_name if workplaces else "local"


def secrets_wanted(session: Session, document: Document) -> set[str]:
    """Return the secrets that commands would come to see if this skill were viewed."""
    secrets = session.profile.secrets
    names = {item["name"] for item in document.variables}
    if workplaces := session.profile.find(Workplaces):
        names -= workplaces.of(session).passed_variables().keys()
    return {name for name in names if (is_secret_name(name) or name in secrets.file_values) and secrets.get(name)}


def _split(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in (names if isinstance(names, str) else ",".join(names)).split(",") if name.strip()]


async def _note_variables(session: Session, names: list[str]) -> None:
    """Note in the log the variables that commands should get.

    `wrap_call` passes them on from there, also after a resume.
    """
    passed = set(noted_names(session, "variables"))
    if set(names) - passed:
        await session.append(Note("skills", "variables", {"version": 2, "names": sorted(passed | set(names))}))


def _settings(session: Session, document: Document) -> dict[str, Any]:
    config = session.profile.config
    settings = {}
    for item in as_list(document.extra("config")):
        if isinstance(item, dict) and item.get("key"):
            key = str(item["key"])
            under_one_name = config.get(("skills", "config", key), item.get("default"))
            settings[key] = config.get(f"skills.config.{key}", under_one_name)
    return settings


async def _filled_in(session: Session, skill: Skill, body: str, call: Call | None) -> str:
    options = options_of(session.profile)
    if options.template_vars:
        body = with_folder(body, str(skill.folder)).replace("${HERMES_SESSION_ID}", session.id)
    if not options.inline_shell:
        return body
    outputs: dict[str, str] = {}
    for command in [*dict.fromkeys(INLINE_COMMAND.findall(body))][:MAX_INLINE_COMMANDS]:
        arguments = {"command": command, "workdir": str(skill.folder), "timeout": options.inline_shell_timeout}
        result = await (call.nested if call else session.call_tool)("terminal", arguments)
        try:
            outcome = json.loads(result.content)
        except ValueError:  # another plugin has reworded it
            outcome = {"output": result.content}
        text = f"[{command}: {outcome['error']}]" if outcome.get("error") else outcome.get("output", "")
        outputs[command] = text.strip()[:MAX_INLINE_OUTPUT]
    return INLINE_COMMAND.sub(lambda found: outputs.get(found[1], found[0]), body)
