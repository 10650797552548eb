"""`hermes auth`."""

import json
import sys
from contextlib import aclosing
from typing import Any

import click
from attrs import evolve

from hermes import HermesError, ModelChoice, Profile
from hermes.cli import format_table, say, warn
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import yes_option
from hermes_providers.accounts.checks import configured, problem_with
from hermes_providers.accounts.keys import (
    Key,
    add_key,
    all_keys,
    check_takes_key,
    checked_key,
    keys_for,
    main_provider,
    place_of,
    remove_key,
)
from hermes_providers.accounts.probe import known_provider, try_model
from hermes_providers.endpoints.auth_file import logins
from hermes_providers.endpoints.catalog import is_endpoint
from hermes_providers.endpoints.resolve import resolve, spare_keys
from hermes_providers.endpoints.table import CLOUDS
from hermes_providers.oauth.tokens import Tokens, declared, stored_logins
from hermes_providers.wires.connection import Connection


@click.group(invoke_without_command=True)
@click.pass_context
def auth(context: click.Context) -> None:
    """Keep providers' API keys and logins. Several keys for one provider rotate on a rate limit.

    Example: hermes auth add openrouter
    """
    context.obj.check()
    if not context.invoked_subcommand:
        context.invoke(list_)


@auth.command()
@click.argument("provider")
@click.option("--api-key", metavar="KEY", help="The key. Leave it out to type it unseen, or to pipe it in.")
@click.option("--type", "kind", type=click.Choice(["api-key", "api_key", "oauth"]), hidden=True)  # the original's
@click.pass_obj
def add(profile: Profile, provider: str, api_key: str | None, kind: str | None) -> None:
    """Add a key, after those that the provider has.

    Example: hermes auth add anthropic
    """
    if kind == "oauth":
        click.get_current_context().invoke(login, provider=provider)
        return
    provider = profile.run(known_provider(profile, provider))
    check_takes_key(provider)
    if api_key is None:
        api_key = (
            click.prompt(f"API key for {provider}", hide_input=True) if sys.stdin.isatty() else sys.stdin.read(9999)
        )
    say(add_key(profile, provider, checked_key(api_key or "")))
    count = len(keys_for(profile, provider))
    if count > 1:
        say(f"{provider} has {count} keys. The next is used when one is limited or refused.")


@auth.command()
@click.argument("provider")
@click.option(
    "--flow", type=click.Choice(["device", "pkce"]), help="How, where the provider has both. [default: device]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page to open.")
@click.option("--new-account", is_flag=True, help="Use another account or workspace than the last time.")
@click.pass_obj
def login(profile: Profile, provider: str, flow: str | None, no_browser: bool, new_account: bool) -> None:
    """Log in to a provider with OAuth.

    Example: hermes auth login chatgpt
    """
    from hermes_providers.oauth.flows import log_in

    provider = profile.run(known_provider(profile, provider))
    say(log_in(Tokens.of(profile, provider), flow, not no_browser, new_account))
    if main_provider(profile) != provider:
        say(f"To use it in new sessions, run `{profile.command} model {provider}`.")


@auth.command("list")
@click.argument("provider", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_obj
def list_(profile: Profile, provider: str | None, as_json: bool) -> None:
    """List the keys and logins, without their values.

    Example: hermes auth list openrouter
    """
    provider = provider and profile.run(known_provider(profile, provider))
    rows = [_login_row(tokens) for tokens in stored_logins(profile) if provider in (None, tokens.provider)]
    rows += [_row(profile, key) for key in (keys_for(profile, provider) if provider else all_keys(profile))]
    _show(rows, as_json, f"There is no key. Add one with `{profile.command} auth add PROVIDER`.")
    for name, command in logins(profile).items():
        warn(f"The original's OAuth login for {name} does not work here. Run `{command}`.")


@auth.command()
@click.argument("provider", required=False)
@click.option("--test", is_flag=True, help="Send a short request with each key.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("-m", "--model", default="", metavar="NAME", help="The model for --test, if none is set for it.")
@click.pass_obj
def status(profile: Profile, provider: str | None, model: str, test: bool, as_json: bool) -> None:
    """Show whether a provider, by default the model's, has what it needs. Exits with 1 if not.

    Example: hermes auth status --test
    """

    async def examine() -> tuple[str, list[dict[str, Any]]]:
        wanted = ModelChoice(await known_provider(profile, provider)) if provider else None
        choice = await (profile.choose_model(wanted) if wanted else configured(profile))
        if not choice:
            raise HermesError("No model is set up. Run `hermes setup`.")
        if model:
            choice = evolve(choice, model=model)
        elif not (test or choice.model or choice.settings.get("default")) and choice.provider != "embedded":
            choice = evolve(choice, model="unnamed")  # no request is sent, so only the key or login is in question
        if problem := await problem_with(profile, choice):
            raise HermesError(problem)
        keys = keys_for(profile, choice.provider)
        by_key = is_endpoint(choice.provider) and choice.settings.get("auth_mode") != "entra_id"
        states = [await _tried(profile, choice, key) if test and by_key else "not tested" for key in keys]
        rows = [_row(profile, key) | {"state": state} for key, state in zip(keys, states, strict=True)]
        if choice.provider in CLOUDS and rows and test:
            rows[0]["state"] = await _outcome(profile, choice)
        elif own := _own_login(profile, choice):
            rows.insert(0, own | {"state": await _outcome(profile, choice) if test else "not tested"})
        return choice.provider, rows

    name, rows = profile.run(examine())
    _show(rows, as_json, f"{name} is used with no key of its own.")
    if not as_json and declared(profile, name):
        _show_account(Tokens.of(profile, name))
    sys.exit(any(row["state"] not in ("works", "not tested") for row in rows))


@auth.command()
@click.argument("provider")
@click.argument("key", required=False)
@yes_option
@click.pass_obj
def logout(profile: Profile, provider: str, key: str | None, yes: bool) -> None:
    """Forget a provider's login, else its keys, or one key by its name or number. Keys are not revoked.

    Example: hermes auth logout openrouter 2
    """
    provider = profile.run(known_provider(profile, provider))
    if key in (None, "login") and (held := [each for each in stored_logins(profile) if each.provider == provider]):
        from hermes_providers.oauth.flows import log_out

        say(log_out(held[0]))
        if left := [each.name for each in keys_for(profile, provider)]:
            warn(f"{provider} now falls back on {', '.join(left)}.")
        return
    chosen = [each for n, each in enumerate(keys_for(profile, provider), 1) if key in (None, str(n), each.name)]
    if not chosen:
        missing = "no such key" if key else "no key or login"
        raise HermesError(f"{provider} has {missing}. See `hermes auth list`.")
    if len(chosen) > 1:
        confirm(f"Forget {', '.join(each.name for each in chosen)}?", yes)
    for each in reversed(chosen):
        say(remove_key(profile, each))
    if not key and (left := [each.name for each in keys_for(profile, provider) if each not in chosen]):
        warn(f"{provider} now falls back on {', '.join(left)}.")


async def _tried(profile: Profile, choice: ModelChoice, key: Key) -> str:
    endpoint = resolve(profile, choice)
    if key.value not in (endpoint.api_key, *dict(spare_keys(profile, choice, endpoint)).values()):
        return "not tested"  # it is not one that may go to this address
    try:
        async with aclosing(Connection(profile, evolve(endpoint, api_key=key.value, key_hint=""))) as connection:
            return await _outcome(profile, choice, connection)
    except HermesError as error:
        return profile.secrets.mask(str(error))


async def _outcome(profile: Profile, choice: ModelChoice, connection: Connection | None = None) -> str:
    try:
        await try_model(profile, choice, connection)
    except HermesError as error:
        return profile.secrets.mask(str(error))
    return "works"


def _own_login(profile: Profile, choice: ModelChoice) -> dict[str, Any] | None:
    if declared(profile, choice.provider):
        tokens = Tokens.of(profile, choice.provider)
        return _login_row(tokens) if tokens.stored() else None
    keyless_cloud = choice.provider in CLOUDS and not keys_for(profile, choice.provider)
    if keyless_cloud or choice.settings.get("auth_mode") == "entra_id":
        return {"provider": choice.provider, "name": "login", "ending": "", "place": "the cloud's own tools"}
    return None


def _show_account(tokens: Tokens) -> None:
    stored = tokens.stored()
    if stored and stored.account:
        say(f"Logged in as {stored.account}. {tokens.note}".rstrip())


def _login_row(tokens: Tokens) -> dict[str, Any]:
    place = str(tokens.path.relative_to(tokens.profile.home))
    return {"provider": tokens.provider, "name": "login", "ending": "", "place": place}


def _row(profile: Profile, key: Key) -> dict[str, Any]:
    return {"provider": key.provider, "name": key.name, "ending": key.ending, "place": place_of(profile, key)}


def _show(rows: list[dict[str, Any]], as_json: bool, none: str) -> None:
    table = format_table(list(row.values()) for row in rows)
    say(json.dumps(rows, indent=2) if as_json else table or none)
