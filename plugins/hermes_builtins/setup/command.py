import json
import sys

import click

from hermes import HermesError, Profile
from hermes.cli import for_profile, format_table, say
from hermes.convert import did_you_mean
from hermes_builtins.setup.api import steps


@click.command()
@click.argument("step", required=False)
@click.option("--list", "listing", is_flag=True, help="List the steps.")
@click.option("--json", "as_json", is_flag=True, help="List them as JSON.")
@click.option("--portal", is_flag=True, help="Use Nous Portal: the same as the step portal.")
@click.pass_obj
def setup(profile: Profile, step: str | None, listing: bool, as_json: bool, portal: bool) -> None:
    """Choose a model and test it, in three questions at most.

    Nothing is installed, and nothing is saved until the model has answered. On a computer that keeps UTC, it also
    asks for your time zone. With STEP, set up another part.

    Example: hermes setup
    """
    profile.check()
    if portal and step:
        raise click.UsageError("Give either STEP or --portal.")
    offered = steps(profile)
    name = (step or ("portal" if portal else "model")).lower()
    if as_json:
        click.echo(json.dumps([{"name": each.name, "label": each.label} for each in offered.values()], indent=2))
    elif listing:
        say(format_table((each.name, each.label) for each in offered.values()))
    elif name not in offered:
        raise HermesError(f"There is no step {name!r}.{did_you_mean(name, offered)} See `hermes setup --list`.")
    else:
        offered[name].run()
        if not step:
            for other in offered.values():
                if other.is_needed and sys.stdin.isatty() and other.is_needed():
                    other.run()
            advice = "Start a chat with `hermes`. `hermes setup --list` shows what else you can set up."
            say(f"\n{for_profile(profile, advice)}")
