"""Skills, commands and agents: Markdown files with front matter."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hermes_builtins.lib.front_matter import FrontMatter, as_list, description_of, one_line, read_front_matter
from hermes_compat.bundles.model import Agent, Bundle, Prompt
from hermes_compat.bundles.reading.folder import Folder, Malformed, flag
from hermes_compat.bundles.reading.hooks import add_hooks
from hermes_compat.bundles.templates import INLINE_COMMAND

MAX_DEPTH = 5
_RULE = re.compile(r"[^\s,(]+(?:\([^)]{0,1000}\))?")


def add_skills(bundle: Bundle, folder: Folder, places: Sequence[str], depth: int = MAX_DEPTH) -> None:
    """Add the skills at these places. Each is a skill's folder, or a folder of those."""
    for place in dict.fromkeys(map(folder.spelled, places)):
        for path in _skill_files(folder, place, depth):
            with folder.part():
                document = _read(folder, path)
                own_folder = posixpath.basename(posixpath.dirname(path)) or bundle.name
                _add_prompt(bundle, folder, _name(document) or own_folder, path, document, is_command=False)


def add_commands(bundle: Bundle, folder: Folder, places: Sequence[str]) -> None:
    for place in dict.fromkeys(places):
        for name, path in files_under(folder, place, ".md"):
            with folder.part():
                _add_prompt(bundle, folder, name, path, _read(folder, path), is_command=True)


def add_agents(bundle: Bundle, folder: Folder, places: Sequence[str]) -> None:
    for place in dict.fromkeys(places):
        for name, path in files_under(folder, place, ".md"):
            with folder.part():
                agent = _agent(name, path, _read(folder, path))
                if any(other.name == agent.name for other in bundle.agents):
                    raise Malformed(f"{path}: another agent is named {agent.name} too.")
                bundle.agents.append(agent)


def files_under(folder: Folder, place: str, ending: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield a name and a path for each file. `git/sync.md` is named `git:sync`."""
    place = folder.spelled(place)
    with folder.part():
        if not folder.is_folder(place):
            stem = posixpath.basename(place)[: -len(ending)]
            is_for_authors = stem.lower() == "readme" or stem in ("AGENTS", "CLAUDE")
            if place.lower().endswith(ending) and not is_for_authors:
                yield f"{prefix}{stem}", place
            return
        for path in folder.names(place) if prefix.count(":") < MAX_DEPTH else ():
            inner = prefix if path.lower().endswith(ending) else f"{prefix}{posixpath.basename(path)}:"
            yield from files_under(folder, path, ending, inner)


def _skill_files(folder: Folder, place: str, depth: int) -> Iterator[str]:
    with folder.part():
        if posixpath.basename(place).lower() == "skill.md":
            yield place
            return
        paths = folder.names(place)
        own = [path for path in paths if posixpath.basename(path).lower() == "skill.md"]
        yield from own[:1]
        for path in paths if depth and not own else ():
            if posixpath.basename(path) != "node_modules":
                yield from _skill_files(folder, path, depth - 1)


def _read(folder: Folder, path: str) -> FrontMatter:
    """Front matter that is not valid YAML is common, and is read key by key."""
    document = read_front_matter(folder.text(path), path)
    if not document.body.strip() and not document.fields.get("description"):
        raise Malformed(document.problem or f"{path} has no text.")
    return document


def _name(document: FrontMatter) -> str:
    name = one_line(document.fields.get("name"))
    return name.rpartition(":")[2] if re.fullmatch(r"\w[\w :-]{0,99}", name) else ""


def _add_prompt(bundle: Bundle, folder: Folder, name: str, path: str, document: FrontMatter, is_command: bool) -> None:
    fields = document.fields
    name = re.sub(r"[^\w:-]+", "-", name)
    taken = next((other for other in bundle.prompts if other.name == name), None)
    if taken and taken.is_command == is_command and taken.path != path:
        raise Malformed(f"{path}: {taken.path} has the name {name} too.")
    if taken:  # a command often only stands in for the skill of its name, which wins
        return
    hint = fields.get("argument-hint")
    bundle.prompts.append(
        Prompt(
            name=name,
            path=path,
            description=f"{description_of(fields, document.body)} {one_line(fields.get('when_to_use'))}".strip(),
            is_command=is_command,
            usage=f"[{one_line(hint)}]" if isinstance(hint, list | dict) else one_line(hint),
            for_model=not _flag(folder, path, fields, "disable-model-invocation", False),
            for_user=_flag(folder, path, fields, "user-invocable", True),
            runs_commands=bool(INLINE_COMMAND.search(document.body)),
        )
    )
    if fields.get("hooks"):
        add_hooks(bundle, folder, fields["hooks"], path, skill=name)


def _agent(file_name: str, path: str, document: FrontMatter) -> Agent:
    fields = document.fields
    steps = one_line(fields.get("maxturns") or fields.get("max_turns"))
    return Agent(
        name=(_name(document) or file_name).replace(" ", "-"),
        path=path,
        description=description_of(fields, document.body),
        tools=None if fields.get("tools") is None else _rules(fields["tools"]),
        withheld=_rules(fields.get("disallowedtools")),
        skills=_rules(fields.get("skills")),
        max_steps=int(steps) if steps.isdecimal() and len(steps) < 7 else 0,
        worktree=one_line(fields.get("isolation")).lower() == "worktree",
    )


def _rules(value: Any) -> list[str]:
    """Split a list of tools, which is a YAML list or one line with spaces or commas."""
    return [rule for item in as_list(value) for rule in _RULE.findall(str(item))]


def _flag(folder: Folder, path: str, fields: Mapping[str, Any], key: str, default: bool) -> bool:
    """A wrong value is reported, and the prompt then has the default."""
    with folder.part():
        return flag(fields, key, path, default)
    return default
