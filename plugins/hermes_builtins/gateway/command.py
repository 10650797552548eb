"""`hermes gateway`."""

import subprocess
import sys

import click

from hermes import HermesError, Profile
from hermes.cli import for_profile, say
from hermes.convert import did_you_mean
from hermes.hooks import merged
from hermes_builtins.gateway.control import is_locked, running, status_of, wait_for
from hermes_builtins.gateway.host import Host, sole_gateway
from hermes_builtins.gateway.keys import check_keys
from hermes_builtins.gateway.profiles import HERMES
from hermes_builtins.gateway.units import Unit, unit_of
from hermes_builtins.lib.clock import is_zone_in_doubt
from hermes_builtins.lib.service_log import log_notices
from hermes_builtins.lib.system.api import APART, replace_process, send_request


@click.group(invoke_without_command=True)
@click.pass_context
def gateway(context: click.Context) -> None:
    """Host the long-running services: chats, scheduled jobs, the board. With no command, run them.

    Example: hermes gateway install
    """
    if not context.invoked_subcommand:
        context.invoke(run)


@gateway.command()
@click.option("--replace", is_flag=True, help="First stop a gateway that is running on this profile.")
@click.option("--served", is_flag=True, hidden=True)
@click.pass_obj
def run(profile: Profile, replace: bool, served: bool) -> None:
    """Run the services in the foreground, until Ctrl+C or SIGTERM.

    Example: hermes gateway run
    """
    profile.check()
    log_notices(profile)
    if replace:
        _end_process(profile)
    with sole_gateway(profile):
        again = profile.run(Host(profile, served).run())
    if again:  # in the same process, which a service manager then need not know of
        safe_mode = ["--safe-mode"] if profile.safe_mode else []
        options = ["-p", profile.name, *safe_mode, "gateway", "run"]
        if served:
            options.append("--served")
        replace_process([*HERMES, *options], profile.environ)


@gateway.command()
@click.argument("name", required=False, type=str.lower)
@click.pass_obj
def setup(profile: Profile, name: str | None) -> None:
    """Connect a messaging platform. Example: hermes gateway setup telegram"""
    profile.check()
    offered = merged(profile.hooks.declared("gateway_setups", profile=profile))
    name = name or click.prompt("Which one", type=click.Choice(sorted(offered), case_sensitive=False), err=True)
    if name not in offered:
        raise HermesError(f"There is no {name!r}.{did_you_mean(name, offered)} Choose from: {', '.join(offered)}.")
    offered[name]()
    if is_zone_in_doubt(profile):
        advice = "Run `hermes setup timezone`, or send /timezone CITY."
        say(f"Reminders are in UTC until you set your time zone. {for_profile(profile, advice)}")
    command = "hermes gateway restart" if running(profile.home) else "hermes gateway run, or hermes gateway install"
    say(f"Next: {for_profile(profile, command)}")


@gateway.command()
@click.option("-y", "--yes", is_flag=True, help="Copy keys that the service could not read to .env, without asking.")
@click.pass_obj
def install(profile: Profile, yes: bool) -> None:
    """Have the system keep this profile's gateway running. Example: hermes gateway install"""
    profile.check()
    unit = unit_of(profile)
    check_keys(profile, unit, yes)
    advice = unit.install()
    start = for_profile(profile, "hermes gateway start")
    say(f"Wrote {unit.path}. It starts when you log in, or now with `{start}`.\n{advice}")


@gateway.command()
@click.pass_obj
def uninstall(profile: Profile) -> None:
    """Stop the service and remove it. Example: hermes gateway uninstall"""
    unit = unit_of(profile)
    if not unit.path.exists():
        raise HermesError(f"No service is installed: there is no {unit.path}.")
    unit.uninstall()
    say(f"Removed {unit.path}.")


@gateway.command()
@click.pass_obj
def start(profile: Profile) -> None:
    """Start the service or, if none is installed, a background process. Example: hermes gateway start"""
    profile.check()
    if not running(profile.home):
        unit = unit_of(profile)
        if unit.path.exists():
            unit.start()
            wait_for(lambda: running(profile.home), "It did not start. Try `hermes gateway run` to see why.")
        else:
            _start_detached(profile, unit)
    say(for_profile(profile, "\n".join(profile.run(status_of(profile)))))


@gateway.command()
@click.pass_obj
def stop(profile: Profile) -> None:
    """Stop it. Turns that were under way carry on at the next start. Example: hermes gateway stop"""
    was_running = is_locked(profile.home)
    unit = unit_of(profile)
    if unit.path.exists():
        unit.stop()
    _end_process(profile)
    say("The gateway has stopped." if was_running else "The gateway was not running.")


@gateway.command()
@click.pass_context
def restart(context: click.Context) -> None:
    """Start it anew, with the current config and plugins. Example: hermes gateway restart"""
    profile: Profile = context.obj
    profile.check()
    if before := running(profile.home):
        send_request(profile.home, before["pid"], restart=True)
        failure = "It did not come back. Try `hermes gateway run` to see why."
        wait_for(lambda: (running(profile.home) or before)["started"] != before["started"], failure)
    context.invoke(start)


@gateway.command()
@click.pass_obj
def status(profile: Profile) -> None:
    """Show each service, and what waits. It exits with 1 if none runs. Example: hermes gateway status"""
    say(for_profile(profile, "\n".join(profile.run(status_of(profile)))))
    unit = unit_of(profile)
    if unit.path.exists():
        say(f"It is installed as {unit.path}.")
    sys.exit(0 if running(profile.home) else 1)


def _start_detached(profile: Profile, unit: Unit) -> None:
    unit.log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with unit.log.open("ab") as log:
        child = subprocess.Popen(
            unit.command, env=profile.environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **APART
        )
    failure = f"It did not start. See {unit.log}."
    wait_for(lambda: running(profile.home) or child.poll() is not None, failure)
    if child.poll() is not None:
        raise HermesError(failure)
    say(f"Its output goes to {unit.log}.")


def _end_process(profile: Profile) -> None:
    failure = "Another program holds this profile's gateway.lock. If it is the original's gateway, stop that."
    wait_for(lambda: running(profile.home) or not is_locked(profile.home), failure)
    if found := running(profile.home):
        send_request(profile.home, found["pid"], restart=False)
        wait_for(
            lambda: not is_locked(profile.home), f"Process {found['pid']} does not stop. Kill it; nothing is lost."
        )
