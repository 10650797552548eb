"""Running every plugin's checks, and showing what they found."""

import asyncio
import importlib.metadata
import json
import shutil
import sys
import textwrap

import click
import pluggy

from hermes import HermesError, ModelChoice, Profile
from hermes.cli import for_profile, format_table, printable, say, warn
from hermes.plugins import DISTRIBUTION
from hermes_builtins.doctor.api import Finding
from hermes_builtins.doctor.live import check_provider

CHECK_SECONDS = 90
AREAS = ("config", "keys", "endpoint", "plugins", "skills", "mcp", "sandbox", "database")
MARKS = {"ok": ("ok", "green"), "warning": ("warn", "yellow"), "fault": ("FAULT", "red")}


@click.command()
@click.option("--offline", is_flag=True, help="Send no test request, log in to no chat app, start no MCP server.")
@click.option(
    "--provider",
    metavar="[NAME]",
    is_flag=False,
    flag_value="",
    help="Instead, try text, tools, an image, a schema and caching on your provider, or on this one.",
)
@click.option("-m", "--model", default="", help="With --provider: the model to try.")
@click.option("-y", "--yes", is_flag=True, help="With --provider: agree to the cost.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def doctor(profile: Profile, offline: bool, provider: str | None, model: str, yes: bool, as_json: bool) -> None:
    """Check this profile, and name the fix for each fault.

    It changes no setting, sends the model one short request, and exits with 1 if there is a fault.

    Example: hermes doctor --offline
    """
    if provider is None and model:
        raise click.UsageError("--model goes with --provider.")
    if provider is not None:
        if offline:
            raise click.UsageError("--provider sends requests, so it cannot go with --offline.")
        sys.exit(check_provider(profile, ModelChoice(provider, model), yes, as_json))
    if sys.stderr.isatty():
        warn(f"Checking {profile.home} ...")
    findings = [
        found._replace(text=for_profile(profile, found.text), fix=for_profile(profile, found.fix))
        for found in profile.run(_examine(profile, offline))
    ]
    faults, warnings = (sum(found.status == status for found in findings) for status in ("fault", "warning"))
    if as_json:
        click.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    else:
        for finding in findings:
            _show(finding)
        fault_noun = "fault" if faults == 1 else "faults"
        warning_noun = "warning" if warnings == 1 else "warnings"
        say(f"\n{faults or 'No'} {fault_noun}, {warnings or 'no'} {warning_noun}.")
    sys.exit(bool(faults))


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.pass_obj
def status(profile: Profile, as_json: bool) -> None:
    """Show the model, keys, sessions and spending at a glance.

    Example: hermes status --json
    """
    profile.check()
    lines = {"version": importlib.metadata.version(DISTRIBUTION), "profile": profile.name, "home": str(profile.home)}
    for _, offered in profile.run(profile.hooks.collect("status_lines", profile=profile)):
        lines |= {label: profile.secrets.mask(text) for label, text in offered.items()}
    say(json.dumps(lines, indent=2) if as_json else format_table(lines.items()))


async def _examine(profile: Profile, offline: bool) -> list[Finding]:
    async def ask(impl: pluggy.HookImpl) -> list[Finding]:
        name = impl.plugin_name
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                answer = await profile.hooks.call(impl, profile=profile, offline=offline) or []
            if isinstance(answer, list | tuple) and all(isinstance(f, Finding) and f.status in MARKS for f in answer):
                return list(answer)
            problem = "Its doctor_checks must return a list of Finding."
        except TimeoutError:
            problem = f"Its check took over {CHECK_SECONDS} s."
        except HermesError as error:
            problem = str(error)
        return [
            Finding(
                name, "fault", problem, "" if profile.plugins.is_builtin(name) else f"hermes plugins disable {name}"
            )
        ]

    try:
        profile.check()
    except HermesError as error:  # every other check would only repeat this
        in_config = str(profile.config.path) in str(error)
        return [Finding("config", "fault", str(error), "hermes config edit" if in_config else "Correct that file.")]
    answers = await asyncio.gather(*map(ask, profile.hooks.impls("doctor_checks")))
    mask = profile.secrets.mask
    findings = [found._replace(text=mask(found.text), fix=mask(found.fix)) for answer in answers for found in answer]
    return sorted(findings, key=lambda found: (AREAS.index(found.area) if found.area in AREAS else 99, found.area))


def _show(finding: Finding) -> None:
    (mark, colour), indent = MARKS[finding.status], " " * 16
    width = min(shutil.get_terminal_size().columns, 120) - len(indent) if sys.stdout.isatty() else 10_000
    lines = textwrap.wrap(printable(finding.text), max(width, 20), break_long_words=False, break_on_hyphens=False)
    click.echo(f"{click.style(f'{mark:5}', colour)} {printable(finding.area):9} " + f"\n{indent}".join(lines))
    if finding.fix:
        say(f"{indent}Fix: {finding.fix}")
