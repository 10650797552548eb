"""The `hermes profile` commands that deal in distributions."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, format_table, say, warn
from hermes.files import bundled
from hermes_builtins.admin.profiles import homes
from hermes_builtins.admin.profiles.aliases import add_alias
from hermes_builtins.admin.profiles.distributions import installer, publisher, state
from hermes_builtins.admin.profiles.distributions.capabilities import inspector, settings_in
from hermes_builtins.admin.profiles.distributions.contents import fetch, fetch_again, read_distribution
from hermes_builtins.admin.profiles.distributions.manifest import MANIFEST, read_manifest
from hermes_builtins.admin.profiles.distributions.merge import conflicts, read_file
from hermes_builtins.admin.profiles.distributions.parts import live_files, parts_of
from hermes_builtins.admin.profiles.distributions.scripts import absent_scripts
from hermes_builtins.admin.profiles.distributions.trial import install_for_trial
from hermes_builtins.admin.profiles.secret_scan import SETTINGS_FILES, Scrubber, variables_in
from hermes_builtins.lib.options import json_option
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.sources.api import write_folder
from hermes_builtins.ranking.api import rank

yes_option = click.option("-y", "--yes", is_flag=True, help="Agree to every question.")
plugins_option = click.option("--no-plugins", is_flag=True, help="Leave its plugins out.")


@click.command()
@click.argument("words", nargs=-1)
@json_option
def search(words: tuple[str, ...], as_json: bool) -> None:
    """Search the distributions that come with Hermes. Without words, list them.

    Example: hermes profile search research
    """
    paths = sorted(bundled("distributions").glob(f"*/{MANIFEST}"))
    rows = [{"name": path.parent.name, "description": read_manifest(path.read_bytes()).description} for path in paths]
    if words:
        texts = [" ".join(row.values()) for row in rows]
        rows = [rows[at] for at in rank(" ".join(words), texts, len(rows))]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
    elif rows:
        say(format_table(tuple(row.values()) for row in rows))
        say("To install one: hermes profile install NAME")
    else:
        say(
            "No bundled distribution matches. Others install from their repositories: hermes profile install OWNER/REPO"
        )


@click.command()
@click.argument("source")
@click.option("--name", help="The profile's name; by default the distribution's.")
@click.option("--alias", is_flag=True, help="Give it a command of its own.")
@click.option("--force", is_flag=True, help="If the profile exists, merge this source into it, as an update does.")
@plugins_option
@yes_option
@click.pass_obj
def install(
    current: Profile, source: str, name: str | None, alias: bool, force: bool, no_plugins: bool, yes: bool
) -> None:
    """Install a whole agent as a new profile.

    \b
    Examples:
      hermes profile install github.com/you/research-bot
      hermes profile install you/agents/reviewer#v2 --name reviewer
      hermes profile install research-assistant      (bundled)
    """
    distribution = fetch(current, source)
    name = (name or distribution.manifest.profile_name).strip().lower()
    if force and name in homes.names(current.root)[1:]:
        home = homes.home_of(current.root, name)
        installer.update(current, home, distribution, yes=yes, with_plugins=not no_plugins)
    else:
        home = homes.free_home(current.root, name, "Give it another name with --name, or see `hermes profile update`.")
        installer.install(current, distribution, home, yes, not no_plugins)
        installer.say_next_steps(current, home, distribution.files)
    if alias:
        say(f"Wrote {add_alias(current, home, home.name)}.")


@click.command()
@click.argument("name")
@click.option("--force-config", is_flag=True, help="Replace your config.yaml with the author's.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@plugins_option
@yes_option
@click.pass_obj
def update(current: Profile, name: str, force_config: bool, dry_run: bool, no_plugins: bool, yes: bool) -> None:
    """Merge the author's changes into a profile. Your edits, skills and jobs stay.

    Example: hermes profile update research-bot --dry-run
    """
    home = homes.home_of(current.root, name)
    installer.update(current, home, yes=yes, force_config=force_config, dry_run=dry_run, with_plugins=not no_plugins)


@click.command()
@click.argument("name")
@plugins_option
@yes_option
@click.pass_obj
def rollback(current: Profile, name: str, no_plugins: bool, yes: bool) -> None:
    """Undo the last update, or the last rollback. Your edits since then stay.

    Example: hermes profile rollback research-bot
    """
    installer.roll_back(current, homes.home_of(current.root, name), yes, with_plugins=not no_plugins)


@click.command()
@click.argument("name")
@json_option
@click.pass_obj
def info(current: Profile, name: str, as_json: bool) -> None:
    """Show where a profile came from, and what its distribution can do.

    Example: hermes profile info research-bot
    """
    home = homes.home_of(current.root, name)
    found = installer.installed(home)
    files = state.loaded(home, found["files"])
    manifest = read_manifest((files.get(MANIFEST) or read_file(home, MANIFEST) or sys.exit(1)).data)
    facts = {"name": manifest.name, "version": found["label"], "description": manifest.description}
    facts |= {"source": found["source"], "commit": found["commit"]}
    facts["previous"] = found["previous"]["label"] if found["previous"] else ""
    with inspector(current, home) as inspect:
        powers = inspect.capabilities(files) if files else []
    live = live_files(parts_of(current))
    lists = {
        "powers": powers,
        "edited": [path for path, file in files.items() if path not in live and read_file(home, path) != file],
        "conflicts": conflicts(home, files),
    }
    if as_json:
        say(json.dumps(facts | lists, indent=2))
        return
    say(format_table((key, value) for key, value in facts.items() if value))
    for key, lines in lists.items():
        installer.show(f"{key}:", lines)


@click.command()
@click.argument("name")
@click.option("--upstream", is_flag=True, help="Show the author's changes since, not yours.")
@click.pass_obj
def diff(current: Profile, name: str, upstream: bool) -> None:
    """Show how you have changed the shipped files.

    Example: hermes profile diff research-bot
    """
    home = homes.home_of(current.root, name)
    found = installer.installed(home)
    shipped = state.loaded(home, found["files"])
    if upstream:
        other = fetch_again(current, found["source"]).files
    else:
        for name in live_files(parts_of(current)):
            shipped.pop(name, None)
        other = {path: file for path in shipped if (file := read_file(home, path))}
    text = "\n".join(installer.differences(shipped, other, ("shipped", "upstream" if upstream else "yours")))
    say(Scrubber(homes.opened(current, home)).masked(text.encode()).decode() or "No differences.")


@click.command()
@click.argument("folder", metavar="DIR", type=UserPath(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace another profile there, and undo commits that this one lacks.")
@click.pass_obj
def publish(current: Profile, folder: Path, force: bool) -> None:
    """Turn this profile into a git repository that others can install. It refuses to leak a secret.

    Example: hermes -p research-bot profile publish ~/src/research-bot
    """
    current.check()
    installer.show(f"{folder} holds the profile {current.name}:", publisher.publish(current, folder, force))
    say(f"Check its {MANIFEST}, then push it. Others run: hermes profile install github.com/OWNER/REPO")


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=UserPath(exists=True, file_okay=False, path_type=Path))
@click.pass_obj
def lint(current: Profile, folder: Path) -> None:
    """Find what would trouble those who install a distribution.

    Example: hermes profile lint ~/src/research-bot
    """
    distribution = read_distribution(current, folder.resolve())
    files = distribution.files
    manifest = distribution.manifest
    problems = [*distribution.notes, *filter(None, [manifest.warning])]
    problems += [f"{place} holds a secret. Take it out." for place in publisher.leaks(files, Scrubber(current))]
    problems += [
        f"It has no {name}. Add one."
        for name in (MANIFEST, "SOUL.md")
        if not (folder / as_spelled(folder, name)).exists()
    ]
    if manifest.profile_name in ("", *homes.RESERVED):
        problems.append(f"{manifest.name!r} cannot name a profile. Change the name in {MANIFEST}.")
    used = variables_in([settings_in(files, name) for name in SETTINGS_FILES])
    declared = [variable.name for variable in manifest.variables]
    problems += [f"{name} is used, but not in env_requires. Add it." for name in used if name not in declared]
    absent = [path for path in manifest.owned if not (folder / path).exists()]
    problems += [f"distribution_owned lists {path}, which is not there." for path in absent]
    problems += absent_scripts(files)
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(Path(scratch), files)
        profile = homes.opened(current, Path(scratch))
        try:
            profile.check()
        except HermesError as error:
            problems.append(str(error).replace(f"{scratch}/", ""))
        for part in parts_of(current):
            problems += part.lint(files, profile)
    installer.show("Problems:", problems)
    in_skills = (folder / "skills").is_dir() and _hermes(
        current, current.home, "skills", "lint", str(folder / "skills")
    )
    if problems or in_skills:
        raise HermesError("The distribution has problems.")
    say("No problems.")


@click.command()
@click.argument("target", metavar="[NAME|DIR]", type=UserPath(), required=False)
@click.pass_obj
def test(current: Profile, target: str | None) -> None:
    """Run the scenarios of a profile's skills, or of a distribution's in a throwaway profile with your model.

    Example: hermes profile test ~/src/research-bot
    """
    target = target or ("." if Path(MANIFEST).exists() else current.name)
    no_scenario = HermesError(f"No skill of {target} has a scenario. See `hermes skills test --help` for making one.")
    with tempfile.TemporaryDirectory() as scratch:
        if Path(target, MANIFEST).exists():
            distribution = read_distribution(current, Path(target).resolve())
            if not any(re.fullmatch(r"skills/(.*/)?scenarios/[^/]*\.y[^/]*ml", name) for name in distribution.files):
                raise no_scenario
            installer.show("Notes:", distribution.notes)
            warn("This runs the distribution's plugins and MCP servers.")
            home = Path(scratch, "trial")
            install_for_trial(current, distribution, home)
        else:
            home = homes.home_of(current.root, target)
        tested = sorted({path.parents[1] for path in home.glob("skills/**/scenarios/*.y*ml")})
        if not tested:
            raise no_scenario
        failed = [skill.name for skill in tested if _hermes(current, home, "skills", "test", str(skill))]
        if failed:
            raise HermesError(f"Scenarios failed in: {', '.join(failed)}.")


def _hermes(current: Profile, home: Path, *arguments: str) -> int:
    name, root = (home.name, home.parent.parent) if home.parent.name == "profiles" else ("default", home)
    command = [sys.executable, "-P", "-m", "hermes", "-p", name, *arguments]
    return subprocess.run(command, env=current.environ | {"HERMES_HOME": str(root)}).returncode


COMMANDS = [search, install, update, rollback, info, diff, publish, lint, test]
