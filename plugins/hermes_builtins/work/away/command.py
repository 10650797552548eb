"""`hermes away`."""

import json

import click

from hermes import Profile
from hermes.cli import say
from hermes_builtins.lib.options import json_option
from hermes_builtins.work.away.report import as_text, report


@click.command()
@click.argument("since", nargs=-1)
@json_option
@click.pass_obj
def away(profile: Profile, since: tuple[str, ...], as_json: bool) -> None:
    """List the jobs, tasks, questions, things learned and cost since you were last here. No model is asked.

    SINCE is a span such as 8h, a time such as 18:00, yesterday, a weekday, or a date.

    Example: hermes away yesterday
    """
    profile.check()
    found = profile.run(report(profile, " ".join(since)))
    say(json.dumps(found, indent=2) if as_json else as_text(profile, found))
