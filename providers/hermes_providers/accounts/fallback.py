"""`hermes fallback`."""

import json

import click

from hermes import HermesError, ModelChoice, Profile
from hermes.cli import say, warn
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import yes_option
from hermes_providers.accounts.checks import fallbacks, label, problem_with
from hermes_providers.accounts.probe import known_provider
from hermes_providers.endpoints.catalog import checked_url
from hermes_providers.hosts import public_form


@click.group(invoke_without_command=True)
@click.pass_context
def fallback(context: click.Context) -> None:
    """Manage the models that are asked, in order, when the main one fails.

    Example: hermes fallback add ollama qwen3
    """
    context.obj.check()
    if not context.invoked_subcommand:
        context.invoke(list_)


@fallback.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def list_(profile: Profile, as_json: bool) -> None:
    """List the fallbacks.

    Example: hermes fallback list --json
    """
    rows = [
        {"provider": each.provider, "model": each.model, "base_url": url and public_form(url)}
        for _, each in fallbacks(profile)
        for url in [each.settings.get("base_url")]
    ]
    lines = [
        f"{n}. {row['model']} at {row['provider']} {row['base_url'] or ''}".strip() for n, row in enumerate(rows, 1)
    ]
    none = f"There is no fallback. Add one with `{profile.command} fallback add PROVIDER MODEL`."
    say(json.dumps(rows, indent=2) if as_json else "\n".join(lines) or none)


@fallback.command()
@click.argument("provider")
@click.argument("model")
@click.option("--base-url", metavar="URL", help="The server's address, for the provider custom.")
@click.option("--key-env", metavar="NAME", help="The variable that holds that server's key.")
@click.pass_obj
def add(profile: Profile, provider: str, model: str, base_url: str | None, key_env: str | None) -> None:
    """Add a model at the end.

    Example: hermes fallback add openrouter anthropic/claude-sonnet-4.5
    """
    given = {"base_url": base_url and checked_url(base_url, "--base-url"), "key_env": key_env}
    settings = {name: value for name, value in given.items() if value}
    choice = ModelChoice(profile.run(known_provider(profile, provider)), model.strip(), settings)
    if not choice.model:
        raise click.UsageError("The model's name is empty.")
    if choice in [each for _, each in fallbacks(profile)]:
        say(f"{label(choice)} is a fallback already.")
        return
    entry = {"provider": choice.provider, "model": choice.model} | settings
    profile.config.update("fallback_providers", lambda old: [*([old] if isinstance(old, dict) else old or ()), entry])
    say(f"Added {label(choice)}.")
    if problem := profile.run(problem_with(profile, profile.run(profile.choose_model(choice)))):
        warn(f"It cannot be used yet. {problem}")


@fallback.command()
@click.argument("which")
@click.pass_obj
def remove(profile: Profile, which: str) -> None:
    """Remove one, by its number, model or provider.

    Example: hermes fallback remove 1
    """
    numbered = enumerate(fallbacks(profile), 1)
    found = [(path, each) for n, (path, each) in numbered if which in (str(n), each.model, each.provider)]
    if len(found) != 1:
        raise HermesError(f"{len(found) or 'No'} fallbacks match {which!r}. Give a number from `hermes fallback list`.")
    (section, *at), choice = found[0]
    profile.config.update((section,), lambda old: [e for n, e in enumerate(old) if [n] != at] or None if at else None)
    say(f"Removed {label(choice)}.")


@fallback.command()
@yes_option
@click.pass_obj
def clear(profile: Profile, yes: bool) -> None:
    """Remove them all.

    Example: hermes fallback clear -y
    """
    confirm("Remove every fallback?", yes)
    for section in ("fallback_providers", "fallback_model"):
        profile.config.unset(section)
    say("There is no fallback now.")
