"""The commands for a skill's author."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath
from hermes.convert import did_you_mean
from hermes_builtins.lib.options import yes_option
from hermes_builtins.lib.sources.api import File, git, parse_source, read_folder, write_folder
from hermes_builtins.lib.wording import counted
from hermes_builtins.skills.api import Scenarios, Skill
from hermes_builtins.skills.catalog import discover, matching, walk
from hermes_builtins.skills.cli import lint as linting
from hermes_builtins.skills.cli.audit import audit, verdict
from hermes_builtins.skills.cli.installer import confirm, say

SKILL = """\
---
name: {name}
description: Say what this does, then when to use it.
---

# {name}

1. Write the steps here, with the exact commands.
2. Say how to check the result.
"""
SCENARIO = """\
# Run with `hermes skills test {name}`. The other checks are called, not_called, written and not_said.
version: 1
prompt: What does notes.txt say to water?
files:
  notes.txt: Water the fern.
said: [fern]
"""


def named(profile: Profile, name: str) -> Skill:
    skills = discover(profile, Path.cwd())
    found = matching(skills, name)
    if not found:
        hint = did_you_mean(name, (skill.name for skill in skills))
        raise HermesError(f"There is no skill {name!r}.{hint} See `hermes skills list`.")
    return found[0]


def skill_files(profile: Profile, targets: tuple[str, ...]) -> list[Path]:
    """Return the SKILL.md of each folder, file or name. With none, those of all skills but the bundled ones."""
    if not targets:
        return [Path(skill.path) for skill in discover(profile, Path.cwd()) if skill.origin != "bundled"]
    paths: list[Path] = []
    for target in map(os.path.expanduser, targets):
        found = [target] if os.path.isfile(target) else [path for path, _ in walk(target, set())]
        paths += map(Path, map(os.path.abspath, found or [named(profile, target).path]))
    return paths


def one_skill(profile: Profile, target: str) -> Path:
    paths = skill_files(profile, (target,))
    if len(paths) > 1 and paths[0].parent != Path(os.path.abspath(os.path.expanduser(target))):
        raise HermesError(f"{target} holds {len(paths)} skills. Name one.")
    return paths[0]


@click.command()
@click.argument("name")
@click.option("--category", default="", help="A folder to group it in.")
@click.option("--dir", "parent", type=UserPath(file_okay=False, path_type=Path), help="Make it here, not in the home.")
@click.pass_obj
def new(profile: Profile, name: str, category: str, parent: Path | None) -> None:
    """Start a skill, with a scenario to test it."""
    for word in (name, category or name):
        if not linting.SPEC_NAME.fullmatch(word):
            raise HermesError(
                f"{word!r} cannot name a skill or category. Use a-z, 0-9 and hyphens, as in weekly-report."
            )
    folder = (parent or profile.home / "skills") / category / name
    twins = [] if parent else [s.folder for s in discover(profile, None) if s.name == name and s.origin == "user"]
    if twins or os.path.lexists(folder):
        raise HermesError(f"{[*twins, folder][0]} exists. Edit it, or choose another name.")
    texts = {"scenarios/first.yaml": SCENARIO, "SKILL.md": SKILL}
    write_folder(folder, {path: File(text.format(name=name).encode()) for path, text in texts.items()})
    target = shlex.quote(str(folder)) if parent else name
    say(f"Made {folder / 'SKILL.md'}. Edit it, then run `{profile.command} skills lint {target}`.")


@click.command()
@click.argument("skills", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.pass_obj
def lint(profile: Profile, skills: tuple[str, ...], strict: bool) -> None:
    """Check skills, by name or path; with none, all of yours."""
    paths = skill_files(profile, skills)
    problems = [problem for path in paths for problem in linting.lint(profile, path)]
    errors = sum(level == "error" for level, _ in problems)
    found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
    say("\n".join([*(words for _, words in problems), f"{counted(len(paths), 'skill')}: {found}."]))
    sys.exit(int(bool(errors or (strict and problems))))


@click.command()
@click.argument("skill")
@click.argument("names", nargs=-1, metavar="[SCENARIO]...")
@click.option("--save", "session", metavar="SESSION", help="Run nothing; save this stored session as a scenario.")
@click.pass_obj
def test(profile: Profile, skill: str, names: tuple[str, ...], session: str | None) -> None:
    """Run a skill's scenarios on the configured model.

    Example: hermes skills test weekly-report --save latest
    """
    folder = one_skill(profile, skill).parent
    scenarios = profile.get(Scenarios)
    if session:
        saved = profile.run(scenarios.save(session, folder / "scenarios", *names[:1]))
        say(f"Saved {saved}. Read it, and add what must be said.")
        return
    paths = [path for path in linting.scenario_files(folder) if not names or {path.stem, path.name} & {*names}]
    if len(paths) < max(len(set(names)), 1):
        raise HermesError(
            f"{folder / 'scenarios'} lacks {' or '.join(names) or 'a scenario'}. Write one, or use --save."
        )
    for path in paths:  # before any costs tokens
        scenarios.check(path)

    async def run_all() -> int:
        failed = 0
        for path in paths:
            trial = await scenarios.run(path, folder)
            failed += bool(trial.failures)
            say(
                "\n  ".join(
                    [f"{'FAIL' if trial.failures else 'pass'} {path.stem} (session {trial.session})", *trial.failures]
                )
            )
        return failed

    failed = profile.run(run_all())
    say(f"{len(paths) - failed} passed, {failed} failed.")
    sys.exit(int(bool(failed)))


@click.command()
@click.argument("skill")
@click.option("--repo", required=True, metavar="SOURCE", help="owner/repo or a git URL that you can push to.")
@click.option("--branch", help="The branch to push to; by default skill/NAME.")
@click.option("--to", type=click.Choice(["github"]), hidden=True, expose_value=False)
@yes_option
@click.pass_obj
def publish(profile: Profile, skill: str, repo: str, branch: str | None, yes: bool) -> None:
    """Lint and audit a skill, then push it to a branch of a repository."""
    path = one_skill(profile, skill)
    source = parse_source(repo)
    source = source._replace(location=f"file://{source.location}") if source.local else source
    name = path.parent.name
    files = read_folder(path.parent)
    problems = [words for level, words in linting.lint(profile, path) if level == "error"]
    findings = audit(files)
    if verdict(findings) == "dangerous":
        problems += map(str, findings)
    for file, (data, _) in files.items():
        text = data.decode(errors="replace")
        if Path(file).name == ".env" or profile.secrets.mask(text) != text:
            problems.append(f"{file} holds one of your secrets, or is a .env file. Take it out.")
    if problems:
        raise HermesError("\n".join([f"{name} was not published:", *problems]))
    branch = branch or f"skill/{name}"
    place = f"{source.subfolder or 'skills'}/{name}"
    if not yes:
        confirm(f"Push {', '.join(files)} to {place} on the branch {branch} of {source}?")
    with TemporaryDirectory(prefix="hermes-publish-") as scratch:

        def run(*arguments: str) -> str:
            return git(Path(scratch), profile.environ, *arguments)

        branch_option = [f"--branch={source.ref}"] if source.ref else []
        run("clone", "--quiet", *branch_option, "--", source.location, ".")
        if run("for-each-ref", "--", f"refs/remotes/origin/{branch}"):
            run("checkout", "--quiet", "--detach", f"origin/{branch}")
        folder = Path(scratch).resolve() / place
        if folder.resolve() != folder:
            raise HermesError(f"In {source}, the way to {place} has a link. Name another folder after //.")
        shutil.rmtree(folder, ignore_errors=True)
        write_folder(folder, files)
        run("add", "--all", "--force", "--", place)
        if run("status", "--porcelain"):
            run("commit", "--quiet", "-m", f"Publish the skill {name}")
        run("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
    published = source._replace(ref=branch, subfolder=place)
    say(f"Published. Install it with: hermes skills install '{published}'")
