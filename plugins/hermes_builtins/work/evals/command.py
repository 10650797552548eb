"""`hermes eval`."""

import json
import shlex
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import click
from attrs import asdict

from hermes import HermesError, ModelChoice, Profile
from hermes.cli import UserPath, say, warn
from hermes.convert import did_you_mean
from hermes_builtins.lib.wording import counted
from hermes_builtins.work.evals import report, runs, saving, tasks
from hermes_builtins.work.evals.runner import open_run, run_tasks

MOST_NAMED = 10


@click.group()
def evals() -> None:
    """Measure how many tasks a model, a profile or a release solves.

    Example: hermes eval run everyday
    """


@evals.command()
@click.argument("names", nargs=-1, metavar="[TASK]...")
@click.option("--name", help="The run's name. By default, the time.")
@click.option("-m", "--model", default="", help="By default, the config's.")
@click.option("--provider", default="", help="By default, the config's.")
@click.option("--workers", type=click.IntRange(1, 64), default=1, show_default=True, help="Tasks that run at once.")
@click.option("--resume", is_flag=True, help="Go on with the run that --name names.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.pass_obj
def run(
    profile: Profile,
    names: tuple[str, ...],
    name: str | None,
    model: str,
    provider: str,
    workers: int,
    resume: bool,
    as_json: bool,
) -> None:
    """Run tasks, each in a throwaway workspace, and check them.

    A TASK is a file, a folder, the name of a saved task, or `everyday` for the set that comes with Hermes.
    With none, all saved tasks run.
    """
    if resume and not name:
        raise click.UsageError("Name the run to go on with, as in --resume --name NAME.")
    paths = _chosen(profile, names)
    for path in paths.values():  # before any costs tokens
        tasks.load(path)
    profile.check()
    profile.notify = lru_cache(256)(profile.notify)  # each session would say the same
    name = name or time.strftime("%Y%m%d_%H%M%S")
    choice = ModelChoice(provider, model)
    tell = warn if as_json else say
    going_on = f"To go on, give the same command with --resume --name {name}."

    async def run_all() -> runs.Run:
        opened = await open_run(profile, name, choice, resume)
        tell(f"Running {counted(len(paths), 'task')} on {opened.model}, as the run {name}.")
        try:
            await run_tasks(profile, opened, paths, choice, workers, lambda *done: tell(report.task_line(*done)))
        except HermesError as error:
            raise HermesError(f"{error}\n{going_on}" if opened.results else str(error)) from None
        return opened

    try:
        finished = profile.run(run_all())
    except KeyboardInterrupt:
        warn(f"Interrupted. {going_on}" if runs.path_of(profile, name).exists() else "Interrupted.")
        raise SystemExit(130) from None
    results = finished.results.values()
    tell(report.summary(results))
    if errors := sum(bool(result.error) for result in results):
        tell(f"The model gave no outcome for {counted(errors, 'task')}. {going_on}")
    if as_json:
        say(finished.as_json())
    raise SystemExit(0 if all(result.is_solved for result in results) else 1)


def _chosen(profile: Profile, names: Sequence[str]) -> dict[str, Path]:
    """Return the task files that the arguments name. A task is known by its file's name."""
    saved = {path.stem: path for path in tasks.tasks_in(runs.folder_of(profile, "tasks"))}
    if not names and not saved:
        raise HermesError(
            "No task is saved. Save one with `hermes eval save SESSION`, or run `hermes eval run everyday`."
        )
    bundled = {"everyday": tasks.BUNDLED}
    bundled |= {f"everyday/{folder.name}": folder for folder in tasks.BUNDLED.iterdir()}
    bundled |= {f"everyday/{path.stem}": path for path in tasks.tasks_in(tasks.BUNDLED)}
    known = bundled | saved
    chosen = {} if names else saved
    for name in names:
        place = Path(name) if Path(name).exists() else known.get(name)
        if place is None:
            raise HermesError(f"There is no task, file or folder {name!r}.{did_you_mean(name, known)}")
        found = list(tasks.tasks_in(place)) if place.is_dir() else [place]
        if not found:
            raise HermesError(f"{place} holds no task. A task is a file that ends in .yaml.")
        for path in found:
            other = chosen.setdefault(path.stem, path)
            if not other.samefile(path):
                raise HermesError(f"Two tasks are named {path.stem}: {other} and {path}. Rename one.")
    return chosen


@evals.command()
@click.argument("names", nargs=-1, metavar="[RUN RUN]")
@click.pass_obj
def compare(profile: Profile, names: tuple[str, ...]) -> None:
    """Show two runs side by side: those with these names or in these files, or else the last two."""
    names = names or tuple(path.stem for path in runs.stored_runs(profile)[-2:])
    if len(names) != 2:
        raise HermesError("A comparison takes two runs. See `hermes eval list`, or make one with `hermes eval run`.")
    say(report.comparison(*(runs.find_run(profile, name) for name in names)))


@evals.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
@click.pass_obj
def list_runs(profile: Profile, as_json: bool) -> None:
    """List the runs and the saved tasks."""
    found = []
    for path in runs.stored_runs(profile):
        try:
            found.append(runs.read_run(path))
        except HermesError as error:
            warn(str(error))
    folder = runs.folder_of(profile, "tasks")
    saved = [path.stem for path in tasks.tasks_in(folder)]
    if as_json:
        say(json.dumps({"runs": [asdict(run) for run in found], "tasks": saved}, indent=2))
        return
    say(report.listing(found) if found else f"There is no run yet. Try `{profile.command} eval run everyday`.")
    if saved:
        say(f"\nSaved tasks, in {folder}: {', '.join(saved)}")


@evals.command()
@click.argument("session")
@click.argument("name", default="")
@click.option("--to", type=UserPath(file_okay=False, path_type=Path), help="A folder of your own for the task.")
@click.pass_obj
def save(profile: Profile, session: str, name: str, to: Path | None) -> None:
    """Turn a past session into a task. SESSION is an id, a title or `latest`."""
    folder = to or runs.folder_of(profile, "tasks")
    saved = profile.run(saving.save(profile, session, folder, name, with_project=True))
    say(f"Saved {saved.path}.")
    if saved.project:
        say(f"It starts from {counted(len(saved.project.files), 'file')}, as the session found them.")
        left_out = sorted(saved.project.left_out)
        if left_out:
            more = f" and {len(left_out) - MOST_NAMED:,} more" if len(left_out) > MOST_NAMED else ""
            say(f"Left out: {', '.join(left_out[:MOST_NAMED])}{more}. If the task needs those, make them in `setup`.")
    else:
        count = counted(len(saved.task.get("files", ())), "file")
        say(f"The session has no checkpoint, so the task starts from only the {count} that it read or named.")
    if "check" in saved.task:
        say(f"Its check runs: {saved.task['check']}")
    else:
        say("No passing tests were found to check it with. Open it, and add a `check` command or what must be `said`.")
    say(f"Run it with: {profile.command} eval run {shlex.quote(str(saved.path) if to else saved.path.stem)}")
