"""Finding skills. It runs at every start, so it works on strings, and parses only files that have changed."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes import HermesError, Profile, Session, ToolError
from hermes.convert import did_you_mean
from hermes.files import bundled, read_text
from hermes.hooks import log, merged
from hermes_builtins.lib.paths import up_to_repository_root
from hermes_builtins.skills.api import OfferedSkill, Skill
from hermes_builtins.skills.cache import Cache

_NEVER = """.git .github .hub .archive .venv venv node_modules site-packages __pycache__ .tox .nox .pytest_cache
.mypy_cache .ruff_cache"""
NEVER_ENTERED = frozenset(_NEVER.split())
OWN_FOLDERS = ("references", "templates", "scripts", "assets", "scenarios")
SYSTEMS = {"macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "win32"}

Found = tuple[str, str]  # a SKILL.md and its category


def discover(profile: Profile, workspace: Path | None) -> list[Skill]:
    if os.path.exists(f"{profile.home}/skills/.hub/pending.json"):
        from hermes_builtins.skills.hub import changing

        with changing(profile):  # this finishes an install that was killed
            pass
    seen: set[tuple[int, int]] = set()
    skills: list[Skill] = []
    for origin, root in ((origin, root) for origin, root in roots(profile, workspace) if os.path.isdir(root)):
        bounds = os.path.realpath(root.parent.parent) if origin == "project" else ""
        with Cache(profile, str(root)) as cache:
            found = [_skill(cache, *place, origin) for place in walk(str(root), seen, bounds, cache)]
        skills += [_confined(skill, bounds) for skill in found] if bounds else found
    offered = merged(profile.hooks.declared("offer_skills", profile=profile, workspace=workspace))
    paths = {name: path for name, path in offered.items() if not isinstance(path, OfferedSkill)}
    if len(paths) < len(offered):
        made = [_offered(name, offer) for name, offer in offered.items() if name not in paths]
        at = next((at for at, skill in enumerate(skills) if skill.origin == "bundled"), len(skills))
        skills[at:at] = made
    if paths:
        with Cache(profile, "plugins") as cache:
            skills += [_skill(cache, str(path), "", "plugin")._replace(name=name) for name, path in paths.items()]
    return skills


def _offered(name: str, offer: OfferedSkill) -> Skill:
    return Skill(name, offer.description, "", "", {}, str(offer.path), name.rpartition(":")[0], "plugin", offer)


def walk(root: str, seen: set[tuple[int, int]], follow_to: str = "", cache: Cache | None = None) -> Iterator[Found]:
    """Yield the skills under `root` in order of path. `seen` holds the folders entered, so links cannot circle.

    With `follow_to`, a real path, only links that stay in it are followed.
    """
    pending = [(root, "", 0)]
    while pending:
        folder, category, depth = pending.pop()
        try:
            info = os.stat(folder)
            identity = (info.st_dev, info.st_ino)
            if identity in seen:
                continue
            seen.add(identity)
            main, folders, links = cache.get(folder, info, _listing) if cache else _listing(folder)
        except OSError as error:
            log.debug("No skills in %s: %s", folder, error)
            continue
        if main:
            yield f"{folder}/{main}", category if depth > 1 else ""
        if folders or links:
            targets = {name: os.path.realpath(f"{folder}/{name}") for name in links}
            followed = [name for name, real in targets.items() if f"{real}/".startswith(f"{follow_to}/")]
            for name in sorted(folders + followed, reverse=True):
                pending.append((f"{folder}/{name}", category or name, depth + 1))


def _listing(folder: str) -> list[Any]:
    """Return the name of its SKILL.md, then the folders and the links that may hold more skills."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    main = min((entry.name for entry in entries if entry.name.lower() == "skill.md"), default="")
    skipped = NEVER_ENTERED.union(OWN_FOLDERS if main else (), [main])
    entries = [entry for entry in entries if entry.name not in skipped]
    folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    return [main, folders, [entry.name for entry in entries if entry.is_symlink()]]


def why_off(profile: Profile, skill: Skill, source: str = "cli") -> str:
    """Return why a skill may not be used here, or ""."""
    return _why_off(skill, _disabled(profile, source))


def _disabled(profile: Profile, source: str) -> set[str]:
    keys = ("skills", "disabled"), ("skills", "platform_disabled", source)
    return {name.casefold() for key in keys for name in profile.config.section(key, list[str])}


def _why_off(skill: Skill, disabled: set[str]) -> str:
    if disabled and disabled & {skill.name.casefold(), os.path.basename(os.path.dirname(skill.path)).casefold()}:
        return "disabled in the config"
    platforms = " ".join(skill.needs.get("platforms", ())).lower().split()
    if platforms:
        fits = any(word in ("all", "any") or sys.platform.startswith(SYSTEMS.get(word, word)) for word in platforms)
        return "" if fits else f"only for {', '.join(platforms)}"
    return ""


def within_reach(session: Session) -> list[Skill]:
    """Return the skills that the session's user may know of."""
    skills = discover(session.profile, session.workspace)
    private = out_of_reach(session, skills) if session.user else []
    return [skill for skill in skills if skill not in private] if private else skills


def out_of_reach(session: Session, skills: list[Skill]) -> list[Skill]:
    from hermes_builtins.skills.guests import is_guest, private_skills

    return private_skills(session.profile, skills) if is_guest(session.profile, session.user) else []


def in_use(session: Session) -> list[Skill]:
    """Return the skills that are on, one of each name."""
    first: dict[str, Skill] = {}
    disabled = _disabled(session.profile, session.source)
    for skill in within_reach(session):
        if not ((disabled or skill.needs) and _why_off(skill, disabled)):
            first.setdefault(skill.name, skill)
    return list(first.values())


def command_name(name: str) -> str:
    return re.sub(r"[^\w:-]", "", re.sub(r"[\s_]+", "-", name.lower()))


def matching(skills: list[Skill], wanted: str) -> list[Skill]:
    """Return the skills that match by name, else by the end of the folder's path, else by slash command."""
    wanted = wanted.strip().strip("/")
    return (
        [skill for skill in skills if wanted in (skill.name, f"{skill.category}/{skill.name}")]
        or [skill for skill in skills if os.path.dirname(skill.path).endswith(f"/{wanted}")]
        or [skill for skill in skills if "/" not in wanted and command_name(skill.name) == command_name(wanted)]
        or by_short_name(skills, wanted)
    )


def by_short_name(skills: list[Skill], wanted: str) -> list[Skill]:
    """Return the skills named `plugin:wanted`."""
    return [
        skill for skill in skills if ":" in skill.name and command_name(short_name(skill.name)) == command_name(wanted)
    ]


def short_name(name: str) -> str:
    return name.partition(":")[2] or name


def is_for_model(skill: Skill) -> bool:
    return not skill.offer or skill.offer.for_model


def by_command(skills: list[Skill]) -> dict[str, Skill]:
    """Return the skills by their slash commands. `plugin:name` also has `name`, where that can mean no other."""
    commands: dict[str, Skill] = {}
    for skill in skills:
        if not skill.offer or skill.offer.for_user:
            commands.setdefault(command_name(skill.name), skill)
    short_names = Counter(map(short_name, commands))
    for name, skill in list(commands.items()):
        short = short_name(name)
        if short_names[short] == 1:
            commands.setdefault(short, skill)
    commands.pop("", None)
    return commands


def find(session: Session, name: str, advice: str = "Search with skills_list(query).") -> list[Skill]:
    """Return the skills of this name that are on, the one in use first."""
    skills = within_reach(session)
    named = matching(skills, name)
    if not named:
        hint = did_you_mean(name, (skill.name for skill in skills))
        raise ToolError(f"There is no skill {name!r}.{hint} {advice}")
    on = [skill for skill in named if not why_off(session.profile, skill, session.source)]
    if not on:
        raise ToolError(f"The skill {name} is {why_off(session.profile, named[0], session.source)}.")
    names = [*dict.fromkeys(skill.name for skill in on)]
    if len(names) > 1 and all(":" in each for each in names):
        raise ToolError(f"Several skills are named {name}. Choose one of: {', '.join(names)}.")
    return on


def search(skills: list[Skill], query: str, limit: int) -> list[Skill]:
    from hermes_builtins.ranking.api import rank

    return [skills[at] for at in rank(query, [*map(searchable, skills)], limit)]


def searchable(skill: Skill) -> str:
    return f"{skill.name} {skill.name} {skill.category} {skill.tags} {skill.description}"


def roots(profile: Profile, workspace: Path | None) -> Iterator[tuple[str, Path]]:
    for folder in up_to_repository_root(workspace) if workspace else ():
        # In the user's home folder they are the user's own, and may link to anywhere.
        yield "external" if str(folder) == profile.environ.get("HOME") else "project", folder / ".agents/skills"
    yield "user", profile.home / "skills"
    for name in filter(None, profile.config.section("skills.external_dirs", list[str])):
        yield "external", profile.home / os.path.expanduser(name)
    if not (profile.home / ".no-bundled-skills").exists():
        yield "bundled", bundled("skills")


def _confined(skill: Skill, project: str) -> Skill:
    """Mark a project's skill as broken if it links out of the project, or to another kind of file.

    A cloned repository must not get the user's files into the prompt by linking to them.
    """
    real = Path(os.path.realpath(skill.path))
    if not real.is_relative_to(project):
        problem = f"{skill.path}, line 1: it links out of the project. Name its real folder in skills.external_dirs."
    elif real.suffix.lower() != ".md":
        problem = f"{skill.path}, line 1: it links to {real.name}, which is no Markdown file. Replace the link."
    else:
        return skill
    return skill._replace(name=skill.folder.name, description="", tags="", problem=problem)


def _skill(cache: Cache, path: str, category: str, origin: str) -> Skill:
    try:
        fields = cache.get(path, os.stat(path), _summary)
    except (OSError, HermesError) as error:
        problem = f"Cannot read {path}: {error.strerror}." if isinstance(error, OSError) else str(error)
        fields = [os.path.basename(os.path.dirname(path)), "", "", problem, {}]
    return Skill._make((*fields, path, category, origin, None))


def _summary(path: str) -> list[Any]:
    text = read_text(Path(path)) if os.path.isfile(path) else ""
    from hermes_builtins.skills.document import summary

    return summary(path, text)
