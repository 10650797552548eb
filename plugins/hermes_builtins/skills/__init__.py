"""Skills: instructions in folders that the model reads when a task calls for them. See docs/guides/skills.md."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import click

from hermes import (
    Access,
    Call,
    Message,
    Profile,
    Session,
    SlashCommand,
    SlashResult,
    Tool,
    ToolResult,
    UserMessage,
    Verdict,
    hookimpl,
    tool,
)
from hermes_builtins.lib.options import RemoteOption
from hermes_builtins.lib.result_text import with_other_fields
from hermes_builtins.skills.api import Skill, SkillHooks
from hermes_builtins.terminal.api import Workplaces

if TYPE_CHECKING:
    from pathlib import Path

    from hermes_builtins.doctor.api import Finding


class SkillOptions(NamedTuple):
    skills: Annotated[Any, "The names of skills whose text is added to the next message."] = None


@tool(toolset="skills", read_only=True)
def skills_list(call: Call, category: str = "", query: str = "", offset: int = 0) -> dict[str, Any]:
    """List skills, or with a query in plain words, find the best ones."""
    from hermes_builtins.skills.view import listing

    return listing(call.session, category, query, offset)


def _render_skill(result: Mapping[str, Any]) -> str:
    """Give the skill's text as it is written. Its front matter is part of that, so those fields are left out."""
    in_the_text = ("content", "name", "description", "tags", "related_skills", "metadata")
    of_no_use = ("success", "path", "file", "file_type", "setup_needed", "readiness_status")
    return with_other_fields(result["content"].rstrip("\n"), result, known=in_the_text + of_no_use)


@tool(toolset="skills", read_only=True, render=_render_skill)
async def skill_view(call: Call, name: str, file_path: str = "", args: str = "") -> dict[str, Any]:
    """Read a skill, or one of its files."""
    from hermes_builtins.skills.view import view, view_file

    return view_file(call.session, name, file_path) if file_path else await view(call.session, name, call, args)


@tool(toolset="skills", access=lambda call: Access(writes=["skills"]))
def skill_manage(
    call: Call,
    action: Literal["create", "patch", "edit", "delete", "write_file", "remove_file"],
    name: str,
    content: str = "",
    category: str = "",
    old_string: str = "",
    new_string: str = "",
    replace_all: bool = False,
    file_path: str = "",
    file_content: str = "",
    absorbed_into: str = "",
) -> dict[str, Any]:
    """Create, change or delete a skill. Prefer patch to edit.

    Args:
        content: For create and edit: all of SKILL.md. `name:` and `description:` between two lines of ---,
            then general steps.
        file_path: Under references, templates, scripts or assets. For patch, SKILL.md if not given.
        absorbed_into: For delete: the skill that now covers it.
    """
    from hermes_builtins.skills.manage import manage

    return manage(call)


@hookimpl
def hookspecs() -> object:
    return SkillHooks


@hookimpl
def settings() -> Mapping[str, str]:
    return {"skills": "hermes_builtins.skills.options:Options"}


@hookimpl
def session_options() -> list[type | str]:
    return [SkillOptions]


@hookimpl
def provides() -> Mapping[str, str]:
    return {"hermes_builtins.skills.api:Skills": "hermes_builtins.skills.service:SkillService"}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"skills": "hermes_builtins.skills.cli.main:skills"}


@hookimpl(optionalhook=True)
def chat_options() -> Iterable[click.Option]:
    return [RemoteOption(["-s", "--skills"], multiple=True, metavar="NAMES", help="Load these skills at once.")]


@hookimpl
async def tools() -> list[Tool]:
    return [skills_list, skill_view, skill_manage]


@hookimpl
async def prompt_section(session: Session) -> tuple[int, str]:
    from hermes_builtins.skills.index import prompt_index

    return 60, prompt_index(session)


@hookimpl
async def recall(session: Session, message: UserMessage) -> str | None:
    from hermes_builtins.skills.index import hints

    return await hints(session, message.text) if message.origin == "user" else None


@hookimpl
async def before_message(session: Session, message: UserMessage) -> UserMessage | None:
    if not message.text.startswith("/") and not session.read_options(SkillOptions).skills:
        return None
    from hermes_builtins.skills.view import with_skills

    return await with_skills(session, message)


@hookimpl(trylast=True)
async def slash_commands(session: Session) -> list[SlashCommand]:
    """Offer `/skills`, and a command for each skill.

    A skill's command sends the line as typed, and `before_message` adds the skill to it.
    """
    from hermes_builtins.skills.catalog import by_command, command_name, in_use, search, short_name
    from hermes_builtins.skills.index import shortened

    def command(name: str, skill: Skill) -> SlashCommand:
        async def run(_: Session, rest: str) -> SlashResult:
            return SlashResult(send=f"/{name} {rest}".strip())

        short = short_name(name)
        aliases = (short,) if short != name and commands.get(short) is skill else ()
        usage = skill.offer.usage if skill.offer else ""
        return SlashCommand(name, help_of(skill), run, usage or "[TASK]", aliases)

    async def show(_: Session, words: str) -> str:
        found = search(skills, words, 10) if words else skills
        return "\n".join(f"{skill.name}: {help_of(skill)}" for skill in found) or "No skill was found."

    def help_of(skill: Skill) -> str:
        return shortened(skill.description, 80) or "A broken skill."

    skills = in_use(session)
    commands = by_command(skills)
    own = SlashCommand("skills", "List the skills, or search them.", show, "[WORDS]")
    whole = {name: skill for name, skill in commands.items() if name != own.name and name == command_name(skill.name)}
    return [own, *(command(name, skill) for name, skill in whole.items())]


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    if call.session.user:
        from hermes_builtins.skills.guard import judge_guest

        refusal = judge_guest(call)
        if refusal:
            return refusal
    if call.name == "terminal":
        if not os.path.exists(call.session.profile.home / "skills/.hub/ownership.json"):
            return None
        from hermes_builtins.skills.guard import judge_command

        return await judge_command(call)
    if call.tool.access and not call.tool.read_only and call.name != "skill_manage":
        profile = call.session.profile
        if not os.path.exists(profile.home / "skills/.hub/ownership.json") and not profile.config.get("skills"):
            return None
    elif call.name not in ("skill_manage", "skill_view") or (call.tool.read_only and call.arguments.get("file_path")):
        return None
    from hermes_builtins.skills.guard import judge_change, judge_files, judge_view

    return {"skill_manage": judge_change, "skill_view": judge_view}.get(call.name, judge_files)(call)


@hookimpl(optionalhook=True)
def private_paths(profile: Profile, user: str) -> "list[Path]":
    from hermes_builtins.skills import guests

    return guests.private_paths(profile, user)


def noted_names(session: Session, topic: str) -> list[str]:
    note = session.history.note("skills", topic, newest=2)
    if not note:
        return []
    return list(note.data if isinstance(note.data, list) else note.data["names"])  # version 1 was the bare list


@hookimpl
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    names = noted_names(call.session, "variables")
    if names and (workplaces := call.session.profile.find(Workplaces)):
        workplaces.of(call.session).pass_variables(names)
    return await proceed(call)


@hookimpl(optionalhook=True)
async def keep_in_summary(dropped: Sequence[Message]) -> str | None:
    from hermes_builtins.skills.view import reminder

    return reminder(dropped)


@hookimpl(optionalhook=True)
def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.skills.checks import examine

    return examine(profile)
