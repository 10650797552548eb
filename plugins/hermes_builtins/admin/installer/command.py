"""`hermes plugins`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import format_table, say, warn
from hermes.plugins import AT_START, ON_DEMAND
from hermes_builtins.admin.installer import author_commands, folders, settings, updates
from hermes_builtins.admin.installer.api import Preview
from hermes_builtins.admin.installer.blocked import refuse_to_turn_on
from hermes_builtins.admin.installer.examining import examined
from hermes_builtins.admin.installer.hints import say_if_restart_is_needed
from hermes_builtins.admin.installer.hook_calls import why_blocked
from hermes_builtins.admin.installer.install import Installer
from hermes_builtins.admin.installer.lock import read_lock
from hermes_builtins.admin.installer.lookup import installed_name, locked_name, plugins_named, unmanaged_folder
from hermes_builtins.admin.installer.packages import Packages
from hermes_builtins.admin.installer.reports import Report, basic_report, full_reports, without_aliases
from hermes_builtins.admin.installer.switches import switch
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import json_option, yes_option
from hermes_builtins.lib.system.api import in_neutral_folder


class _Group(click.Group):
    """A group to which other plugins add subcommands."""

    def _added(self, ctx: click.Context) -> dict[str, tuple[str, str]]:
        answers = ctx.obj.hooks.declared("plugin_commands") if ctx.obj else []
        return {name: (plugin, target) for plugin, offered in answers for name, target in offered.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._added(ctx)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        added = self._added(ctx)
        if cmd_name in self.commands or cmd_name not in added:
            return self.commands.get(cmd_name)
        command: click.Command = ctx.obj.hooks.resolve(*added[cmd_name])
        return command


@click.group(
    cls=_Group,
    invoke_without_command=True,
    commands=[author_commands.new, author_commands.check, author_commands.test, author_commands.hooks],
)
@click.pass_context
def plugins(context: click.Context) -> None:
    """Install, manage and write plugins.

    Example: hermes plugins install hermes-llmwiki
    """
    context.obj.config.get()  # a file that does not parse must not pass for one that lists nothing
    if not context.invoked_subcommand:
        context.invoke(list_plugins)


@plugins.command()
@click.argument("source")
@yes_option
@click.option("-e", "--editable", is_flag=True, help="Use a local folder where it is, so that edits show at once.")
@click.option(
    "-f", "--force", is_flag=True, help="Install it even if it does not load, or pins one of Hermes's packages."
)
@click.option("--allow-tool-override", is_flag=True, help="Let it replace built-in tools.")
@click.option("--enable/--no-enable", default=True, help="Whether to turn it on.")
@click.option("--dry-run", is_flag=True, help="Only show what would be installed. None of its code runs.")
@click.option("--json", "as_json", is_flag=True, help="With --dry-run, print JSON.")
@click.option("--expect", metavar="FINGERPRINT", default="", help="Refuse if it has changed since that dry run.")
@click.option("--settings-stdin", is_flag=True, help="With -y, read its settings from the input, as a JSON object.")
@click.pass_obj
def install(
    profile: Profile,
    source: str,
    yes: bool,
    editable: bool,
    force: bool,
    allow_tool_override: bool,
    enable: bool,
    dry_run: bool,
    as_json: bool,
    expect: str,
    settings_stdin: bool,
) -> None:
    """Install a plugin and its dependencies in this profile.

    \b
    Examples:
      hermes plugins install "hermes-llmwiki>=0.1"
      hermes plugins install NAME@MARKETPLACE
      hermes plugins install owner/repo/subfolder#v1.2
      hermes plugins install https://example.com/plugin.git
      hermes plugins install ./my-plugin --editable
    """
    if as_json and not dry_run:
        raise click.UsageError("--json needs --dry-run.")
    if settings_stdin and not yes:
        raise click.UsageError("--settings-stdin needs -y, since the input cannot also answer the question.")
    given = _read_settings() if settings_stdin else None
    installer = Installer(profile, yes=yes, force=force, may_replace=allow_tool_override, enable=enable, given=given)
    if not dry_run:
        installer.install(source, editable, expect)
    elif as_json:
        click.echo(json.dumps(_as_data(profile, installer.preview(source, editable)), indent=2))
    else:
        say("\n".join(installer.preview(source, editable).summary))
        say("This was a dry run. Nothing was changed.")


@plugins.command("list")
@click.option("--all", "everything", is_flag=True, help="Built-in plugins too.")
@click.option("--timing", is_flag=True, help="Every plugin's hooks, tools and start-up cost, the slowest first.")
@json_option
@click.pass_obj
def list_plugins(profile: Profile, everything: bool, timing: bool, as_json: bool) -> None:
    """List plugins, and why any is broken.

    Example: hermes plugins list --timing
    """
    infos = sorted(without_aliases(profile, profile.plugins.found.values()), key=lambda info: (info.builtin, info.name))
    infos = [info for info in infos if everything or timing or not info.builtin or not info.on]
    full = timing or as_json
    reports = profile.run(full_reports(profile, infos)) if full else [basic_report(profile, info) for info in infos]
    _add_from_lock(profile, reports)
    if as_json:
        click.echo(json.dumps(reports, indent=2))
        return
    if timing:
        reports = sorted(reports, key=lambda report: -report["load_ms"])
    rows = [_cells(report, timing) for report in reports]
    lines = format_table(rows, right=[0] if timing else []).splitlines()
    for report, line in zip(reports, lines, strict=True):
        say(line)
        details = {"reason": report["error"], "also named": ", ".join(report["aliases"])}
        details["note"] = " ".join(report["problems"])
        if timing:
            details |= {"hooks": ", ".join(report["hooks"]), "tools": ", ".join(report["tools"])}
        for key, text in details.items():
            if text:
                say(f"    {key}: {text}")
    if not reports:
        say(f"No plugin is installed. Add one with `{profile.command} plugins install`; --all lists the built-in ones.")


@plugins.command()
@click.argument("name")
@json_option
@click.pass_obj
def info(profile: Profile, name: str, as_json: bool) -> None:
    """Show a plugin's source, hooks, tools and start-up cost.

    Example: hermes plugins info terminal
    """
    entry = read_lock(profile.home)["plugins"].get(locked_name(profile, name), {})
    origin = {"source": entry.get("source", ""), "commit": entry.get("commit", "")}
    infos = without_aliases(profile, plugins_named(profile, name))
    found = profile.run(full_reports(profile, infos))
    _add_from_lock(profile, found)
    reports = [{**report, **origin} for report in found]
    if as_json:
        click.echo(json.dumps(reports[0] if len(reports) == 1 else reports, indent=2))
        return
    for report in reports:
        say(format_table(_fact(key, value) for key, value in report.items() if value))


@plugins.command()
@click.argument("name")
@click.pass_obj
def enable(profile: Profile, name: str) -> None:
    """Turn a plugin on.

    Example: hermes plugins enable clarify
    """
    infos = plugins_named(profile, name)
    entry = read_lock(profile.home)["plugins"].get(locked_name(profile, name))
    if entry:
        refuse_to_turn_on(profile, entry)
    ours = {each.point.name for each in profile.plugins.entry_points if each.point.group in (AT_START, *ON_DEMAND)}
    names = [*dict.fromkeys(info.name for info in infos)]
    # Any of these in `plugins.disabled` would keep it off.
    places = [Path(info.folder) for info in infos if info.folder]
    others = [each for place in places for each in (place.name, f"{place.parent.name}/{place.name}")]
    switch(profile, [*names, *others, name], on=True, listed=[name for name in names if name not in ours])
    say(f"Enabled {', '.join(names)}.")
    say_if_restart_is_needed(profile)


@plugins.command()
@click.argument("name")
@click.pass_obj
def disable(profile: Profile, name: str) -> None:
    """Turn a plugin off, and keep it installed.

    Example: hermes plugins disable clarify
    """
    # Safe mode sees no installed plugin, and is the way to turn off one that breaks the start.
    names = [name] if profile.safe_mode else [*dict.fromkeys(info.name for info in plugins_named(profile, name))]
    if "installer" in names:
        raise HermesError("That is this command, which could not turn itself on again. Edit plugins.disabled instead.")
    switch(profile, names, on=False)
    say(f"Disabled {', '.join(names)}.")
    say_if_restart_is_needed(profile)


@plugins.command()
@json_option
@click.pass_obj
def outdated(profile: Profile, as_json: bool) -> None:
    """List the plugins that `update` would change. One that is used in place is left out.

    Example: hermes plugins outdated
    """
    packages = Packages(profile)
    rows = []
    unknown = []
    for name, entry in read_lock(profile.home)["plugins"].items():
        if entry.get("editable"):
            continue
        try:
            with in_neutral_folder(), examined(profile, entry["source"], old=entry) as candidate:
                available = updates.newer(candidate, entry, packages)
        except HermesError as error:
            warn(f"{name}: {error}")
            unknown.append(name)
            continue
        if available:
            rows.append({"name": name, "installed": updates.label(entry), "available": available})
    if as_json:
        click.echo(json.dumps(rows, indent=2))
    elif rows:
        say(format_table([("plugin", "installed", "available"), *(tuple(row.values()) for row in rows)]))
        say(f"To see what would change: {profile.command} plugins update --dry-run")
    elif not unknown:
        say("No plugin is out of date.")
    if unknown:
        raise HermesError(f"Could not check {', '.join(unknown)}, for the reason above.")


@plugins.command()
@click.argument("name", required=False)
@click.option("--dry-run", is_flag=True, help="Only show what would change, also in its powers. No new code runs.")
@yes_option
@click.pass_obj
def update(profile: Profile, name: str | None, dry_run: bool, yes: bool) -> None:
    """Update one plugin, or all, from where each was installed. A version or ref that you named stays.

    Example: hermes plugins update --dry-run
    """
    entries = read_lock(profile.home)["plugins"]
    # Asking for an update is the yes, where nobody could give another.
    installer = Installer(profile, yes=yes or not sys.stdin.isatty())
    failed = []
    for each in [installed_name(profile, name)] if name else entries:
        try:
            installer.update(each, dry_run)
        except HermesError as error:
            if name:
                raise
            warn(f"{each}: {error}")
            failed.append(each)
    if not entries:
        say("No plugin is installed.")
    elif dry_run:
        say("This was a dry run. Nothing was changed.")
    if failed:
        raise HermesError(f"Not updated, for the reason above: {', '.join(failed)}.")


@plugins.command()
@click.argument("name")
@yes_option
@click.pass_obj
def rollback(profile: Profile, name: str, yes: bool) -> None:
    """Undo a plugin's last update, or its last rollback. Files that you changed in it stay.

    Example: hermes plugins rollback hermes-llmwiki
    """
    Installer(profile, yes=yes).roll_back(installed_name(profile, name))


@plugins.command()
@click.argument("name")
@yes_option
@click.pass_obj
def remove(profile: Profile, name: str, yes: bool) -> None:
    """Remove a plugin, and the dependencies that no other needs. Its keys and data stay.

    Example: hermes plugins remove hermes-llmwiki
    """
    if package := locked_name(profile, name):
        confirm(f"Remove {package}?", yes)
        Installer(profile).remove(package)
    else:
        folder = unmanaged_folder(profile, name)
        confirm(f"Remove {folder}?", yes)
        say(f"Its folder is kept in {folders.set_aside(profile.home / 'plugins', folder)}.")
        switch(profile, [name], on=None)
    say(f"Removed {package or name}.")
    say_if_restart_is_needed(profile)


@plugins.command()
@click.pass_obj
def sync(profile: Profile) -> None:
    """Install the locked set again: after an upgrade of Python, or on another machine.

    Example: hermes plugins sync
    """
    Installer(profile).sync()
    say(f"In place: {', '.join(read_lock(profile.home)['plugins']) or 'no plugin'}.")
    say_if_restart_is_needed(profile)


@plugins.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def run(profile: Profile, program: str, arguments: tuple[str, ...]) -> None:
    """Run a command that an installed package brings.

    Example: hermes plugins run hermes-local-memory install-shim
    """
    site = profile.home / "plugins" / read_lock(profile.home)["site"]
    known = sorted(path.name for path in site.glob("bin/*"))
    if program not in known:
        raise HermesError(f"No installed package has the command {program!r}. There is: {', '.join(known) or 'none'}.")
    path = os.pathsep.join(filter(None, [str(site), profile.environ.get("PYTHONPATH")]))
    environ = profile.environ | {"PYTHONPATH": path, "HERMES_HOME": str(profile.home)}
    script = site / "bin" / program
    # Its first line names the Python that installed it, which may be gone.
    command: list[str | Path] = [sys.executable, script] if b"python" in script.read_bytes()[:200] else [script]
    sys.exit(subprocess.run([*command, *arguments], env=environ).returncode)


def _read_settings() -> dict[str, str]:
    try:
        given = json.loads(sys.stdin.read())
    except ValueError:  # its message could quote a secret
        given = None
    if not isinstance(given, dict) or not all(isinstance(value, str) for value in given.values()):
        raise HermesError("With --settings-stdin, the input must be a JSON object whose values are strings.")
    return given


def _as_data(profile: Profile, preview: Preview) -> dict[str, object]:
    asked = [
        {
            "key": setting.key,
            "title": setting.title,
            "description": setting.description,
            "required": setting.required,
            "default": setting.default,
            "secret": bool(setting.variable),
            "is_set": settings.is_set(profile, setting),
        }
        for setting in preview.settings
    ]
    return preview._asdict() | {"settings": asked}


def _add_from_lock(profile: Profile, reports: list[Report]) -> None:
    """Add each plugin's form, and that it is on a block list."""
    for name, entry in read_lock(profile.home)["plugins"].items():
        reason = why_blocked(profile, entry, offline=True)
        for report in reports:
            is_its_folder = "link" in entry and Path(report["folder"]) == profile.home / "plugins" / entry["link"]
            if report["package"] == name or is_its_folder:
                report["form"] = entry.get("form", "")
                if reason:
                    report["problems"].append(f"{reason} To remove it: {profile.command} plugins remove {name}")


def _fact(key: str, value: object) -> tuple[str, object]:
    if key == "load_ms":
        return "start-up", f"{value} ms"
    return key, ", ".join(value) if isinstance(value, list | dict) else value


def _cells(report: Report, timing: bool) -> list[str]:
    source = report["package"] or report["form"] or "folder"
    origin = "built in" if report["builtin"] else f"{source} {report['version']}".strip()
    if timing and report["kind"] != "plugin":
        origin += " (loaded only when chosen)"
    # The caller counts on one line a plugin, and a manifest can put a line break in its name or version.
    cells = [" ".join(cell.split()) for cell in (report["name"], report["status"], report["kind"], origin)]
    return [f"{report['load_ms']:.1f} ms", *cells] if timing else cells
