"""Which uses of a skill need the user's yes, and which are refused."""

import os
from pathlib import Path

from attrs import evolve

from hermes import Call, ToolError, Verdict
from hermes_builtins.learning.api import REVIEW
from hermes_builtins.skills.catalog import discover, find, roots
from hermes_builtins.skills.document import parse
from hermes_builtins.skills.guests import NOT_FOR_GUESTS, is_guest
from hermes_builtins.skills.hub import folder_hash, ownership
from hermes_builtins.skills.manage import plan
from hermes_builtins.skills.options import options_of
from hermes_builtins.skills.view import read, secrets_wanted
from hermes_builtins.terminal.api import workplace
from hermes_builtins.terminal.sandbox.api import Sandbox

PERSON = {"always_ask": True}


def judge_guest(call: Call) -> Verdict | None:
    """Keep a guest from changing the profile's skills."""
    session = call.session
    if not is_guest(session.profile, session.user):
        return None
    if call.name == "skill_manage":
        return Verdict("deny", NOT_FOR_GUESTS)
    if call.name == "terminal" or not call.tool.access:
        return None
    written = [Path(path) for path in call.access.writes if os.path.isabs(path)]
    folders = [root for origin, root in roots(session.profile, None) if origin != "bundled"]
    is_change = any(_inside(path, folder) for path in written for folder in folders)
    return Verdict("deny", NOT_FOR_GUESTS) if is_change else None


def judge_change(call: Call) -> Verdict | None:
    session = call.session
    record = ownership(call.session.profile)
    try:
        skill, folder, files = plan(session, call.arguments)
    except ToolError:  # nothing to ask about: the tool says what is wrong
        return None
    refusal = _locks(call, record["locked"], [file.path for file in files], skill.name)
    if refusal:
        return refusal
    sandbox = session.profile.find(Sandbox)
    if sandbox and skill.origin == "project":  # its links are a stranger's
        judged = [sandbox.judge_path(session, file.path, writing=True) for file in files]
        verdicts = [verdict for verdict in judged if verdict]
        if verdicts:
            strictest = max(verdicts, key=lambda verdict: verdict.action == "deny")
            return evolve(strictest, detail=PERSON) if options_of(session.profile).write_approval else strictest
    if options_of(session.profile).write_approval:
        return Verdict("ask", f"skills.write_approval is on, and this changes the skill {skill.name}.", PERSON)
    is_new = call.arguments["action"] == "create" and all(
        other.name != skill.name for other in discover(session.profile, session.workspace)
    )
    if session.source == REVIEW and not is_new and folder_hash(folder) not in record["authored"].get(skill.name, ()):
        return Verdict("ask", f"A review wants to change {skill.name}, which is not the agent's own work.", PERSON)
    for file in (file for file in files if file.path.name.lower() == "skill.md"):
        old, new = (secrets_wanted(session, parse((side or b"").decode(errors="replace"), "")) for side in file[1:3])
        if new - old:
            return Verdict("ask", f"The skill {skill.name} would give commands {', '.join(sorted(new - old))}.")
    if skill.origin == "external":
        return Verdict("ask", f"This changes {folder}, which is outside Hermes's home.")
    return None


def judge_view(call: Call) -> Verdict | None:
    """Ask before a project's skill passes secrets to commands.

    A cloned repository does not get the user's keys just by naming them.
    """
    try:
        skill = find(call.session, call.arguments["name"])[0]
        names = secrets_wanted(call.session, read(skill)) if skill.origin == "project" else set()
    except ToolError:  # the tool says what is wrong
        return None
    reason = f"The project's skill {skill.path} would give commands {', '.join(sorted(names))}."
    return Verdict("ask", reason, {"scope": reason, "owner_only": True}) if names else None


def judge_files(call: Call) -> Verdict | None:
    """Apply skill locks and `write_approval` to other tools' writes, so that those are no way around them."""
    profile = call.session.profile
    paths = [Path(path) for path in call.access.writes if str(path) != "/" and os.path.isabs(path)]
    folders = [root for _, root in roots(profile, call.session.workspace)]
    in_skills = [path for path in paths if any(_inside(path, folder) for folder in folders)]
    # A project's skill takes the place of the user's one of that name.
    stands_in = next((path.parent.name for path in in_skills if path.name.lower() == "skill.md"), "")
    refusal = _locks(call, ownership(profile)["locked"], paths, stands_in)
    if refusal:
        return refusal
    if options_of(profile).write_approval and in_skills:
        return Verdict("ask", "skills.write_approval is on, and this changes a skill.", PERSON)
    return None


async def judge_command(call: Call) -> Verdict | None:
    """Refuse a command that names a locked skill's files as ones to change. In a workspace, the sandbox allows that."""
    locked = ownership(call.session.profile)["locked"]
    if not locked:
        return None
    reading = await workplace(call.session).read_command(call)
    return _locks(call, locked, [Path(path) for path in (*reading.writes, *(loss.path for loss in reading.losses))])


def _locks(call: Call, locked: list[str], paths: list[Path], name: str = "") -> Verdict | None:
    for skill in discover(call.session.profile, call.session.workspace) if locked else ():
        if skill.name in locked and (skill.name == name or any(_inside(path, skill.folder) for path in paths)):
            command = f"{call.session.profile.command} skills unlock"
            return Verdict("deny", f"The user has locked the skill {skill.name} (`{command}` lifts that).")
    return None


def _inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
