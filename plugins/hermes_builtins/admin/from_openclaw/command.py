"""`hermes claw migrate`."""

import json
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, for_profile, format_table, say, warn
from hermes_builtins.admin.from_openclaw.plan import Plan
from hermes_builtins.admin.from_openclaw.settings import plan_settings
from hermes_builtins.admin.from_openclaw.source import Source, usual_folder
from hermes_builtins.admin.from_openclaw.workspace import plan_workspace
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import yes_option
from hermes_builtins.lib.wording import counted


@click.group()
def claw() -> None:
    """Move over from OpenClaw.

    Example: hermes claw migrate --dry-run
    """


@claw.command()
@click.option("--source", type=UserPath(file_okay=False, path_type=Path), help="Its folder; ~/.openclaw by default.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--overwrite", is_flag=True, help="Replace what differs here, and keep a copy of it.")
@click.option("--no-secrets", is_flag=True, help="Leave keys and other variables out.")
@click.option("--json", "as_json", is_flag=True, help="List the changes as JSON.")
@yes_option
@click.pass_obj
def migrate(profile: Profile, /, source: Path | None, **options: bool) -> None:
    """Copy OpenClaw's settings, keys, memories and skills. Its own files stay as they are.

    Example: hermes claw migrate --dry-run
    """
    profile.check()
    run_migration(profile, source or usual_folder(profile), **options)


def run_migration(
    profile: Profile,
    folder: Path,
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    no_secrets: bool = False,
    as_json: bool = False,
    yes: bool = False,
) -> None:
    plan = Plan(profile, overwrite, not no_secrets)
    try:
        source = Source(folder)
        plan_settings(plan, source)
        plan_workspace(plan, source)
    except (TypeError, AttributeError) as error:
        raise HermesError(
            f"A setting in {folder} has a shape that OpenClaw does not write ({error})."
            " Run `openclaw doctor`. Nothing was changed."
        ) from None
    rows = [
        {"action": c.action, "what": c.what, "note": for_profile(profile, profile.secrets.mask(c.note))}
        for c in plan.changes
    ]
    table = format_table((row["action"], ": ".join(filter(None, [row["what"], row["note"]]))) for row in rows)
    say(json.dumps(rows, indent=2) if as_json else table)
    work = [change.apply for change in plan.changes if change.apply]
    if dry_run or not work:
        click.echo("Nothing was changed." if work else "There is nothing new to copy.", err=as_json)
        return
    confirm(f"Make {counted(len(work), 'change')} in {profile.home}?", yes)
    profile.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(change.action == "replace" for change in plan.changes):
        plan.keep_copy(profile.config.path)
        plan.keep_copy(profile.secrets.path)
    refused = []
    for apply in work:
        try:
            apply()
        except HermesError as error:  # one setting that means nothing here must not hold back the rest
            refused.append(str(error))
            warn(f"Skipped: {error}")
    copies = f" What was replaced is in {plan.kept}." if plan.kept.exists() else ""
    click.echo(
        f"Made {counted(len(work) - len(refused), 'change')}.{copies} Check with `{profile.command} doctor`.",
        err=as_json,
    )
