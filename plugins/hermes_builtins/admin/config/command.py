"""The commands that show and change `config.yaml` and the secrets."""

import io
import json
import re
import sys
from contextlib import suppress
from typing import Any

import click
from ruamel.yaml import YAML

from hermes import HermesError, Profile
from hermes.cli import for_profile, printable, warn
from hermes.config import InvalidConfig
from hermes.secrets import is_secret_name
from hermes_builtins.admin.config.checks import doubts
from hermes_builtins.admin.config.declared import declared_settings, misspelling, read_value
from hermes_builtins.admin.config.edits import edit_file, set_value, unset_value
from hermes_builtins.admin.config.keys import kind_at, path_of
from hermes_builtins.admin.config.secret_values import hidden, names_a_secret
from hermes_builtins.usage.api import Insights, uncounted_warning


@click.group(invoke_without_command=True)
@click.pass_context
def config(context: click.Context) -> None:
    """Show and change settings and keys.

    Example: hermes config set model.default anthropic/claude-sonnet-4.5
    """
    if not context.invoked_subcommand:
        context.invoke(show)


@config.command()
@click.option("--json", "as_json", is_flag=True, help="Print the settings as JSON.")
@click.pass_obj
def show(profile: Profile, as_json: bool) -> None:
    """Show every setting: the file laid over the defaults. Secrets are hidden.

    Example: hermes config show --json
    """
    profile.check()
    settings = hidden(_effective(profile))
    if as_json:
        click.echo(profile.secrets.mask(json.dumps(settings, indent=2, default=str)))
        return
    _echo(profile, f"# {profile.config.path}\n{_as_text(settings)}")
    for where, names in ((".env", profile.secrets.file_values), ("the keyring", profile.secrets.keyring_names)):
        if names:
            _echo(profile, f"# Set in {where}: {', '.join(names)}")


@config.command()
@click.argument("key")
@click.option("--json", "as_json", is_flag=True, help="Print the value as JSON.")
@click.pass_obj
def get(profile: Profile, key: str, as_json: bool) -> None:
    """Print one setting, or its default. For a secret, only that it is set.

    Example: hermes config get agent.max_turns
    """
    name = _variable(key)
    path = (name,) if name else path_of(profile, key)
    value: Any = profile.secrets.get(name) if name else profile.config.get(path)
    if not name and (value is None or isinstance(value, dict)):
        value = _effective(profile)
        for part in path:
            value = value.get(str(part)) if isinstance(value, dict) else None
    if value is None:
        raise HermesError(f"{key} is not set.{misspelling(key, declared_settings(profile))} See `hermes config show`.")
    value = hidden(value, path)
    _echo(profile, json.dumps(value, default=str) if as_json else _as_text(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value", required=False)
@click.pass_obj
def set_(profile: Profile, key: str, value: str | None) -> None:
    """Change one setting, and no other line of the file.

    A name in capitals is a variable, and goes to the keyring or .env, as does any other secret.
    Leave the value out to pipe it in, or to type a secret unseen. A change that would break the
    config is refused. If the dots in a name are misread, quote the name.

    \b
    Examples:
      hermes config set terminal.timeout 300
      hermes config set OPENROUTER_API_KEY
      hermes config set spending.prices.my-model-3.5 '{input: 1, output: 2}'
      hermes config set 'mcp_servers."docs.example".timeout' 60
    """
    if variable := _variable(key):
        value = _typed_value(key, value, is_secret_name(key))
        click.echo(f"Saved {variable} in {profile.secrets.set(variable, value)}.")
        return
    path = path_of(profile, key)
    is_secret = names_a_secret(path)
    typed = _typed_value(key, value, is_secret)
    is_one_secret = is_secret and not typed.startswith("[")
    parsed = typed if is_one_secret else read_value(key, typed, kind_at(profile, path))
    for line in set_value(profile, path_of(profile, key, parsed), parsed):
        _echo(profile, line)
    if hint := misspelling(key, declared_settings(profile)):
        warn(f"No plugin reads {key}.{hint}")
    if path[0] in ("spending", "model"):
        _warn_of_uncounted(profile)


def _warn_of_uncounted(profile: Profile) -> None:
    insights = profile.find(Insights)
    if not insights:
        return
    with suppress(HermesError):  # the change is saved, whatever else is still wrong
        if models := profile.run(insights.uncounted_models()):
            warn(for_profile(profile, uncounted_warning(models)))


def _typed_value(key: str, value: str | None, is_secret: bool) -> str:
    if value is None and not sys.stdin.isatty():
        value = sys.stdin.read().removesuffix("\n") or None
    elif value is None and is_secret:
        value = click.prompt(key, hide_input=True, err=True)
    if is_secret and not (value or "").strip():
        raise HermesError(f"The value is empty. To remove {key}, run `hermes config unset {key}`.")
    if value is None:
        raise click.UsageError(f"Give the value too: hermes config set {key} VALUE")
    return value.strip() if is_secret else value


@config.command()
@click.argument("key")
@click.pass_obj
def unset(profile: Profile, key: str) -> None:
    """Remove a setting or a secret.

    Example: hermes config unset terminal.timeout
    """
    name = _variable(key)
    removed = profile.secrets.unset(name) if name else unset_value(profile, path_of(profile, key))
    _echo(profile, f"Removed {key}." if removed else f"{key} was not set.")


@config.command()
@click.pass_context
def edit(context: click.Context) -> None:
    """Edit the file in $EDITOR. An edit that would break it is not saved.

    Example: hermes config edit
    """
    profile: Profile = context.obj
    if not edit_file(profile):
        warn("Nothing was changed. If the editor is still open, make it wait, as in EDITOR='code --wait'.")
    context.obj = Profile(profile.home, safe_mode=profile.safe_mode, notify=warn)
    context.invoke(check)


@config.command()
@click.pass_obj
def path(profile: Profile) -> None:
    """Print where the file is.

    Example: hermes config path
    """
    click.echo(profile.config.path)


@config.command()
@click.pass_obj
def check(profile: Profile) -> None:
    """Check config.yaml and .env. Exits with 1 if either is broken.

    Example: hermes config check
    """
    written = profile.config.get(raw=True)
    if problems := profile.problems():
        raise InvalidConfig(profile.config, problems)
    profile.check()
    doubtful = list(doubts(profile))
    for doubt, fix in doubtful:
        warn(doubt if doubt.endswith("?") else for_profile(profile, f"{doubt} Run `{fix}`."))
    if doubtful:
        click.echo(f"{profile.config.path} loads, but check the lines above.")
    else:
        click.echo(f"{profile.config.path} is valid." if written else "There are no settings yet; the defaults apply.")


@config.command()
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.pass_obj
def migrate(profile: Profile, dry_run: bool) -> None:
    """Move settings from their older places to today's. Both work, here and in the original.

    Example: hermes config migrate --dry-run
    """
    from hermes_builtins.admin.config.migration import migrate_config

    profile.check()
    for line in migrate_config(profile, dry_run):
        _echo(profile, line)


def _variable(key: str) -> str:
    """Return the variable that `key` names, or nothing if it is a setting."""
    is_variable = re.fullmatch(r"[A-Z_][A-Z0-9_]*", key) or (re.fullmatch(r"[\w-]+", key) and is_secret_name(key))
    return key.upper() if is_variable else ""


def _effective(profile: Profile) -> dict[str, Any]:
    settings: dict[str, Any] = profile.config.get(raw=True)
    for key, setting in declared_settings(profile).items():
        if setting.default in (None, ""):
            continue
        *sections, name = key.split(".")
        inside = settings
        for section in sections:
            if inside.get(section) is None:
                inside[section] = {}
            inside = inside[section] if isinstance(inside[section], dict) else {}
        if inside.get(name) is None:
            inside[name] = json.loads(json.dumps(setting.default, default=str))
    return settings


def _as_text(value: Any) -> str:
    if not isinstance(value, dict | list):
        return value if isinstance(value, str) else json.dumps(value)
    text = io.StringIO()
    YAML().dump(value, text)
    return text.getvalue().rstrip()


def _echo(profile: Profile, text: str) -> None:
    click.echo(printable(profile.secrets.mask(text)))
