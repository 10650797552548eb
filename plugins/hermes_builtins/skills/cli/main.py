"""The commands for a skill's user."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import click

from hermes import HermesError, Profile
from hermes.cli import for_profile, format_table, warn
from hermes.files import read_text
from hermes_builtins.lib.options import json_option, yes_option
from hermes_builtins.lib.sources.api import read_folder, without_login
from hermes_builtins.lib.wording import counted
from hermes_builtins.ranking.api import rank
from hermes_builtins.skills import hub
from hermes_builtins.skills.catalog import discover, matching, searchable, why_off
from hermes_builtins.skills.cli import author_commands, installer, public_index, sources
from hermes_builtins.skills.cli.audit import audit, verdict
from hermes_builtins.skills.cli.installer import confirm, say
from hermes_builtins.skills.options import options_of

T = TypeVar("T")
NO_TAPS = "To see other people's skills, add a repository: hermes skills tap add anthropics/skills"


@click.group(commands=[author_commands.new, author_commands.lint, author_commands.test, author_commands.publish])
def skills() -> None:
    """Find, install, write and test skills.

    Example: hermes skills list
    """


def _table(rows: Sequence[dict[str, str]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    lines = [[name.upper() for name in columns]]
    for row in rows:
        *cells, last = (row[name] for name in columns)
        lines.append([*cells, last if len(last) <= 70 else f"{last[:67]}..."])
    if rows:
        say(format_table(lines))


def _each(items: Iterable[T], work: Callable[[T], None]) -> None:
    """Do the work for every item, even after a failure, and then exit."""
    failed = False
    for item in items:
        try:
            work(item)
        except HermesError as error:
            warn(f"Error: {error}")
            failed = True
    sys.exit(int(failed))


@skills.command("list")
@json_option
@click.pass_obj
def list_skills(profile: Profile, as_json: bool) -> None:
    """List every skill, with where it is from and whether it is on."""
    rows = []
    in_use = set()
    found = discover(profile, Path.cwd())
    locked = hub.ownership(profile)["locked"]
    installed = hub.installed(profile)["installed"]
    for skill in found:
        off = why_off(profile, skill) or ("shadowed" if skill.name in in_use else "")
        if not off:
            in_use.add(skill.name)
        marks = ["broken" if skill.problem else "", off, "locked" if skill.name in locked else ""]
        status = ", ".join(filter(None, marks))
        origin = "installed" if skill.origin == "user" and skill.name in installed else skill.origin
        row = {key: getattr(skill, key) for key in ("name", "category", "description", "path", "problem")}
        rows.append(row | {"origin": origin, "status": status or "on"})
    _table(rows, ("name", "category", "origin", "status", "description"), as_json)
    if not as_json:
        if not found:
            say(f"No skills yet. Start one with `{profile.command} skills new NAME`.")
        for skill in found:
            if skill.problem:
                say(f"Broken: {skill.problem}")
    for name in options_of(profile).external_dirs:
        if not (profile.home / os.path.expanduser(name)).is_dir():
            warn(f"{profile.config.where('skills.external_dirs')}: {name} is no folder. Correct it, or take it out.")


@skills.command()
@click.argument("skill")
@click.pass_obj
def inspect(profile: Profile, skill: str) -> None:
    """Show a skill and its audit: one of yours by name, or any source without installing it."""
    if found := matching(discover(profile, Path.cwd()), skill):
        entry = hub.installed(profile)["installed"].get(found[0].name, {})
        source = f" from {entry.get('identifier')} {entry.get('commit', '')}" if entry else ""
        say(f"{found[0].name} ({found[0].origin}{source.rstrip()}) in {found[0].folder}")
        _audit(Path(found[0].path))
        say(f"Broken: {found[0].problem}\n" if found[0].problem else "")
        say(read_text(Path(found[0].path)))
        return
    with sources.offers(profile, skill) as offers:
        for offer in offers:
            files = offer.files()
            installer.show(offer, files)
            if len(offers) == 1:
                main = next(file for name, file in files.items() if name.lower() == "skill.md")
                say(f"  files: {', '.join(files)}\n\n{main.data.decode('utf-8-sig', 'replace')}")


def _rows(offers: Iterable[sources.Offer]) -> list[dict[str, str]]:
    return [{"name": offer.name, "source": offer.identifier, "description": offer.description} for offer in offers]


@skills.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=10, metavar="N", help="How many.")
@json_option
@click.pass_obj
def search(profile: Profile, words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search your skills, your taps and the index of public skills, best first."""
    own = discover(profile, Path.cwd())
    offers = sources.tapped(profile)
    rows = [{"name": skill.name, "source": skill.origin, "description": skill.description} for skill in own]
    rows += _rows(offers)
    texts = [*map(searchable, own), *(f"{o.name} {o.name} {o.tags} {o.description}" for o in offers)]
    best = [rows[at] for at in rank(" ".join(words), texts, limit)]
    known = {row["source"] for row in rows}
    best += [row for row in public_index.matches(profile, " ".join(words)) if row["source"] not in known]
    best = best[:limit]
    _table(best, ("name", "source", "description"), as_json)
    if not best and not as_json:
        say(f"No skill matches. {'' if offers else for_profile(profile, NO_TAPS)}".strip())


@skills.command()
@click.argument("source", required=False)
@json_option
@click.pass_obj
def browse(profile: Profile, source: str | None, as_json: bool) -> None:
    """List the skills of a source, or of all your taps."""
    if source:
        with sources.offers(profile, source) as offers:
            rows = _rows(offers)
    elif not (rows := _rows(sources.tapped(profile))):
        warn(for_profile(profile, NO_TAPS))
    _table(rows, ("name", "source", "description"), as_json)


@skills.command()
@click.argument("source")
@click.option("--all", "everything", is_flag=True, help="Take every skill that the source has.")
@click.option("--force", is_flag=True, help="Accept the verdict `caution`, and replace a skill of the same name.")
@click.option("--category", default="", help="A folder to group it in.")
@click.option("--name", default="", help="Install it under this name.")
@yes_option
@click.pass_obj
def install(profile: Profile, source: str, everything: bool, force: bool, category: str, name: str, yes: bool) -> None:
    """Install from a folder, owner/repo[/path], a git URL, a web address or a tap.

    Example: hermes skills install anthropics/skills/skills/pdf
    """
    with sources.offers(profile, source) as offers:
        if len(offers) > 1 and (name or not everything):
            _table(_rows(offers), ("name", "source", "description"), False)
            raise HermesError(f"It has {len(offers)} skills. Give the source of one, or add --all (without --name).")
        first = {offer.name: offer for offer in reversed(offers)}
        for twin in (offer for offer in offers if first[offer.name] is not offer):
            warn(f"{twin.identifier} is left out: its name is taken. Install it alone with --name.")
        chosen = [offer for offer in offers if first[offer.name] is offer]
        _each(chosen, lambda offer: installer.install(profile, offer, name, category, force, yes))


@skills.command()
@click.argument("names", nargs=-1)
@click.option("--force", is_flag=True, help="Accept the verdict `caution`. Your edits are still safe.")
@click.option("-y", "--yes", is_flag=True, hidden=True, expose_value=False)
@click.pass_obj
def update(profile: Profile, names: tuple[str, ...], force: bool) -> None:
    """Update installed skills from their sources, keeping your edits."""
    with hub.changing(profile):
        installed = hub.installed(profile)["installed"]
    unknown = [name for name in names if name not in installed]
    if unknown:
        raise HermesError(f"{unknown[0]} was not installed from a source. See `hermes skills list`.")
    if not installed:
        say("No skill was installed from a source.")
    _each(names or installed, lambda name: installer.update(profile, name, force))


@skills.command()
@click.argument("name")
@yes_option
@click.pass_obj
def remove(profile: Profile, name: str, yes: bool) -> None:
    """Remove a skill. One that you wrote or edited is kept in skills/.archive."""
    own = matching([skill for skill in discover(profile, None) if skill.origin == "user"], name)
    if own:
        name = own[0].name
        path = own[0].folder.relative_to(profile.home / "skills").as_posix()
    elif not (path := hub.installed(profile)["installed"].get(name, {}).get("install_path")):
        origin = author_commands.named(profile, name).origin
        raise HermesError(f"{name} is not in your home ({origin}). To turn it off, add it to skills.disabled.")
    if not yes:
        confirm(f"Remove {hub.inside_skills(profile, path)}?")
    with hub.changing(profile) as record:
        installer.check_unlocked(record, name)
        kept = hub.replace(profile, name, path, {}, None)
    say(f"Removed {name}. It is kept in {kept}." if kept else f"Removed {name}.")


skills.add_command(click.Command("uninstall", callback=remove.callback, params=remove.params, hidden=True))


@skills.command("audit")
@click.argument("names", nargs=-1, metavar="[SKILL]...")
@click.pass_obj
def audit_skills(profile: Profile, names: tuple[str, ...]) -> None:
    """Look for signs of harm in skills, by name or path; with none, in all of yours."""

    def check(path: Path) -> None:
        say(path.parent)
        if _audit(path) == "dangerous":
            raise HermesError(f"{path.parent.name} looks dangerous. Read it, and remove it if you do not trust it.")

    paths = author_commands.skill_files(profile, names)
    if not paths:
        say("You have only the bundled skills.")
    _each(paths, check)


def _audit(path: Path) -> str:
    findings = audit(read_folder(path.resolve().parent))
    say("\n".join([f"  audit: {verdict(findings)}", *map(str, findings)]))
    return verdict(findings)


@skills.command()
@click.argument("name")
@click.pass_obj
def lock(profile: Profile, name: str) -> None:
    """Keep the agent, and updates, from changing a skill."""
    name = author_commands.named(profile, name).name
    with hub.changing(profile) as record:
        record["locked"] = sorted({*record["locked"], name})
    say(f"Locked {name}.")


@skills.command()
@click.argument("name")
@click.pass_obj
def unlock(profile: Profile, name: str) -> None:
    """Let a locked skill be changed again."""
    name = name if name in hub.ownership(profile)["locked"] else author_commands.named(profile, name).name
    with hub.changing(profile) as record:
        record["locked"] = sorted({*record["locked"]} - {name})
    say(f"Unlocked {name}.")


@skills.group()
def tap() -> None:
    """Choose the repositories that search, browse and install by name look in."""


@tap.command("add")
@click.argument("source")
@click.pass_obj
def add_tap(profile: Profile, source: str) -> None:
    """Add owner/repo, a git URL or a folder."""
    with sources.offers(profile, source) as offers, hub.changing(profile):
        record = sources.taps(profile)
        repo = _tap_name(source)
        if all(tap["repo"] != repo for tap in record["taps"]):
            sources.save_taps(profile, record | {"taps": [*record["taps"], {"repo": repo, "path": "skills/"}]})
    say(f"Tapped {repo}, which has {counted(len(offers), 'skill')}. See them with `{profile.command} skills browse`.")


@tap.command("remove")
@click.argument("source")
@click.pass_obj
def remove_tap(profile: Profile, source: str) -> None:
    """Remove a tap. Skills installed from it stay."""
    with hub.changing(profile):
        record = sources.taps(profile)
        kept = [tap for tap in record["taps"] if tap["repo"] != _tap_name(source)]
        if kept == record["taps"]:
            raise HermesError(f"{without_login(source)} is no tap. See `hermes skills tap list`.")
        sources.save_taps(profile, record | {"taps": kept})
    say(f"Removed the tap {without_login(source)}.")


@tap.command("list")
@json_option
@click.pass_obj
def list_taps(profile: Profile, as_json: bool) -> None:
    """List the taps."""
    taps = [tap["repo"] for tap in sources.taps(profile)["taps"]]
    say(json.dumps(taps) if as_json else "\n".join(taps) or for_profile(profile, NO_TAPS))


def _tap_name(source: str) -> str:
    return os.path.abspath(source) if os.path.isdir(source) else without_login(source)
