"""`hermes profile`."""

import json
from pathlib import Path
from typing import Any

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, format_table, say
from hermes_builtins.admin.profiles import homes
from hermes_builtins.admin.profiles.aliases import add_alias, aliases_of
from hermes_builtins.admin.profiles.archives import export_profile, import_profile
from hermes_builtins.admin.profiles.clone import clone_into
from hermes_builtins.admin.profiles.distributions.command import COMMANDS
from hermes_builtins.admin.profiles.distributions.state import read_state
from hermes_builtins.admin.profiles.moving import pattern_for, repoint
from hermes_builtins.admin.profiles.processes import processes, refuse_if_running
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import json_option, yes_option


@click.group(invoke_without_command=True, commands=COMMANDS)
@click.pass_context
def profile(context: click.Context) -> None:
    """Keep separate agents, and install or publish whole ones.

    Example: hermes profile install github.com/you/research-bot
    """
    if not context.invoked_subcommand:
        context.invoke(show)


@profile.command()
@click.argument("name")
@click.option("--clone", is_flag=True, help="Copy this profile's config, keys, SOUL.md, skills and plugins.")
@click.option("--clone-from", metavar="PROFILE", help="Copy those of another.")
@click.pass_obj
def create(current: Profile, name: str, clone: bool, clone_from: str | None) -> None:
    """Make a profile, with its own config, keys, memory, sessions, skills and plugins.

    Example: hermes profile create work --clone
    """
    home = homes.free_home(current.root, name)
    source = homes.with_its_plugins(current, homes.home_of(current.root, clone_from)) if clone_from else current
    with homes.building(home) as draft:
        notes = clone_into(draft, source, home.name) if clone or clone_from else []
    say("\n".join([f"Made {home}. Use it with `hermes -p {home.name}`.", *notes]))


@profile.command("list")
@json_option
@click.pass_obj
def list_profiles(current: Profile, as_json: bool) -> None:
    """List the profiles. The active one has a star.

    Example: hermes profile list
    """
    rows = [_facts(current, name) for name in homes.names(current.root)]
    say(json.dumps(rows, indent=2) if as_json else format_table(map(_cells, rows)))


@profile.command()
@click.argument("name", required=False)
@json_option
@click.pass_obj
def show(current: Profile, name: str | None, as_json: bool) -> None:
    """Show a profile; by default the active one.

    Example: hermes profile show work
    """
    facts = _facts(current, name or current.name)
    texts = {key: ", ".join(value) if isinstance(value, list) else value for key, value in facts.items() if value}
    say(json.dumps(facts, indent=2) if as_json else format_table(texts.items()))


@profile.command()
@click.argument("name")
@click.pass_obj
def use(current: Profile, name: str) -> None:
    """Make a profile the one that is used without -p.

    Example: hermes profile use default
    """
    homes.home_of(current.root, name)
    name = name.strip().lower()
    homes.make_sticky(current.root, name)
    say(f"Now using {name}.")


@profile.command()
@click.argument("old")
@click.argument("new")
@click.pass_obj
def rename(current: Profile, old: str, new: str) -> None:
    """Rename a profile and its alias. It is refused while the profile runs.

    Example: hermes profile rename work office
    """
    before = _named_home(current, old, "renamed")
    after = homes.free_home(current.root, new)
    aliases = aliases_of(current, before)
    old_folder = pattern_for(homes.opened(current, before))
    before.rename(after)
    repoint(after, after, old_folder)
    if homes.sticky(current.root) == before.name:
        homes.make_sticky(current.root, after.name)
    say(f"{before.name} is now {after.name}.")
    for path in aliases:
        path.unlink()
        add_alias(current, after, after.name if path.name == before.name else path.name)


@profile.command()
@click.argument("name")
@yes_option
@click.pass_obj
def delete(current: Profile, name: str, yes: bool) -> None:
    """Delete a profile with all that it holds.

    Example: hermes profile delete work
    """
    home = _named_home(current, name, "deleted")
    confirm(f"Delete {home}, with its keys, memories and sessions? This cannot be undone.", yes)
    refuse_if_running(home, "deleted")  # it may have been started while the question waited
    secrets = homes.opened(current, home).secrets
    for key in secrets.keyring_names:
        secrets.unset(key)
    for path in aliases_of(current, home):
        path.unlink()
    if homes.sticky(current.root) == home.name:
        homes.make_sticky(current.root, "default")
    homes.discard(home)
    say(f"Deleted {home.name}.")


@profile.command()
@click.argument("name")
@click.option("--name", "alias_name", metavar="COMMAND", help="The command's name; by default the profile's.")
@click.option("--remove", is_flag=True, help="Remove the profile's aliases.")
@click.pass_obj
def alias(current: Profile, name: str, alias_name: str | None, remove: bool) -> None:
    """Give a profile a command of its own, in ~/.local/bin.

    Example: hermes profile alias work
    """
    home = homes.home_of(current.root, name)
    if not remove:
        say(f"Wrote {add_alias(current, home, alias_name or name.strip().lower())}.")
        return
    paths = [path for path in aliases_of(current, home) if alias_name in (None, path.name)]
    for path in paths:
        path.unlink()
    say(f"Removed {', '.join(map(str, paths))}." if paths else "It has no such alias.")


@profile.command("export")
@click.argument("name")
@click.option("-o", "--output", type=UserPath(dir_okay=False, path_type=Path), help="By default NAME.tar.gz.")
@click.pass_obj
def export_command(current: Profile, name: str, output: Path | None) -> None:
    """Pack a profile, with its memories and sessions but no secrets.

    Example: hermes profile export work -o work.tar.gz
    """
    source = homes.opened(current, homes.home_of(current.root, name))
    target = output or Path(f"{source.name}.tar.gz")
    export_profile(source, target)
    say(f"Wrote {target}. It holds no keys; they must be set again after an import.")


@profile.command("import")
@click.argument("archive", type=UserPath(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="By default the name that it was exported with.")
@click.option("-y", "--yes", is_flag=True, help="Agree to what it brings.")
@click.pass_obj
def import_command(current: Profile, archive: Path, name: str | None, yes: bool) -> None:
    """Unpack an export as a new profile, once you have agreed to the programs, jobs and plugins that it brings.

    Example: hermes profile import work.tar.gz --name office
    """
    home = import_profile(current, archive, name, yes)
    say(f"Made {home}. Set its keys with `hermes -p {home.name} config set NAME`.")
    if (home / "plugins" / "lock.json").exists():
        say(f"Install its plugins with `hermes -p {home.name} plugins sync`.")


def _named_home(current: Profile, name: str, done: str) -> Path:
    home = homes.home_of(current.root, name)
    if home == current.root:
        raise HermesError(f"The default profile holds the others, so it cannot be {done}.")
    refuse_if_running(home, done)
    return home


def _cells(facts: dict[str, Any]) -> tuple[str, str]:
    notes = [facts["model"] or "-", facts["distribution"]]
    if facts["default"] and not facts["active"]:
        notes.append("(used without -p)")
    if facts["running"]:
        notes.append("(running)")
    star = "*" if facts["active"] else " "
    return f"{star} {facts['name']}", "  ".join(filter(None, notes))


def _facts(current: Profile, name: str) -> dict[str, Any]:
    other = homes.opened(current, homes.home_of(current.root, name))
    facts = {"name": other.name, "path": str(other.home), "active": other.name == current.name}
    facts |= {"default": other.name == homes.sticky(current.root), "running": bool(processes(other.home))}
    try:
        model = other.config.get("model", "")
        state = read_state(other.home)
        model = model.get("default") or model.get("model") or model.get("name") if isinstance(model, dict) else model
        keys = [*other.secrets.file_values, *other.secrets.keyring_names]
    except HermesError as error:  # one broken profile must not hide the others
        return facts | {"model": "", "distribution": "", "error": str(error)}
    return facts | {
        "model": model or "",
        "distribution": f"{state['source']} {state['label']}" if state else "",
        "keys": keys,
        "skills": sum(1 for _ in other.home.glob("skills/**/SKILL.md")),
        "aliases": [path.name for path in aliases_of(current, other.home)],
    }
