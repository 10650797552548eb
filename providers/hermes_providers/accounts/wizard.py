"""The three questions: where the model runs, the key, and the model."""

import re
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import click
from attrs import evolve

from hermes import HermesError, ModelChoice, Profile, ProviderError
from hermes.cli import printable, say, warn
from hermes_builtins.setup.api import steps
from hermes_providers.accounts.checks import configured, problem_with
from hermes_providers.accounts.config_writer import save
from hermes_providers.accounts.keys import check_takes_key, checked_key, keys_for
from hermes_providers.accounts.probe import known_provider, models_at, try_model
from hermes_providers.endpoints.catalog import checked_url, is_endpoint, named_entries, row_at
from hermes_providers.endpoints.resolve import resolve, settings_for
from hermes_providers.endpoints.table import BY_NAME, CLOUDS, CUSTOM, ROWS
from hermes_providers.hosts import host_of, is_local, public_form
from hermes_providers.models.selection import OF_A_MODEL
from hermes_providers.oauth.tokens import Tokens, declared

LOCAL = {
    "embedded": "a small model that Hermes runs itself; downloads about 3 GB",
    "ollama": "Ollama",
    "lmstudio": "LM Studio",
    "llamacpp": "llama.cpp's server",
    "vllm": "vLLM",
}
PLANS = {"chatgpt": "Continue with ChatGPT, and use your plan"}
HOSTED = {
    "openrouter": "OpenRouter: most models with one key",
    "anthropic": "Anthropic",
    "openai-api": "OpenAI",
    "gemini": "Google Gemini",
}
MODELS_SHOWN = 12


class Unanswered(HermesError):
    pass


def ask_for_model(profile: Profile) -> None:
    rows: list[str] = []
    while True:
        # After a mistake the choices are not shown again: they fill a screen, and would push its cause off the top.
        if not rows:
            offered = {name: step for name, step in steps(profile).items() if step.offered}
            rows = _show_choices(profile, {name: step.label for name, step in offered.items()})
        typed = _pick("Number, name or address", rows, "")
        try:
            if typed in offered:
                offered[typed].run()
                profile.reload()
                imported = profile.run(configured(profile))
                if not imported:
                    rows = []
                    continue
                choose(profile, imported.provider, imported.model)
            else:
                choose(profile, typed, "")
            return
        except HermesError as error:
            if isinstance(error, Unanswered) or not sys.stdin.isatty():
                raise
            warn(f"\n{profile.secrets.mask(str(error))}\nThe model was not changed. Choose again, or press Ctrl+C.\n")


def set_up_portal(profile: Profile) -> None:
    if not declared(profile, "nous") and not keys_for(profile, "nous"):
        say("Make an API key at https://portal.nousresearch.com. (A browser login needs your own nous.client_id.)")
    choose(profile, "nous", "")


def choose(profile: Profile, place: str, model: str, test: bool = True, key: str = "") -> None:
    """`place` is a provider or an address. Only what is missing is asked for."""
    choice, same_place = profile.run(choice_at(profile, place))
    row = BY_NAME.get(choice.provider)
    listed = None
    keyless = not key and not keys_for(profile, choice.provider)
    if key:
        choice, key = with_key(profile, choice, key)
    login = Tokens.of(profile, choice.provider) if test and declared(profile, choice.provider) else None
    if login:
        if keyless or choice.provider in CLOUDS:
            _log_in_if_needed(login)
    elif test and choice.provider == "azure-foundry":
        choice, typed = _ask_about_azure(profile, choice, keyless)
        key = typed or key
    elif row and test and not is_local(host_of(row.url)) and keyless:
        choice, key = _ask_for_key(profile, choice, needed=True)
    if not model and (is_endpoint(choice.provider) or choice.provider in CLOUDS):
        listed = profile.run(models_at(profile, choice))
        own = not row and choice.provider not in CLOUDS
        if listed is None and own and keyless and not choice.settings.get("api_key"):
            choice, key = _ask_for_key(profile, choice, needed=False)
            listed = profile.run(models_at(profile, choice)) if key else None
        model = _ask_for_unlisted(profile, choice) if listed is None and own else _ask_which(profile, choice, listed)
    if model and model != choice.model:
        kept = {name: v for name, v in choice.settings.items() if name not in OF_A_MODEL}
        choice = ModelChoice(choice.provider, model, kept)
    while test:
        say(f"Asking {choice.model or choice.provider} ...")
        try:
            say(f"It {profile.run(try_model(profile, choice))}")
            break
        except ProviderError as error:
            by_login = (login and login.stored()) or choice.settings.get("auth_mode") == "entra_id"
            if error.status not in (401, 403) or key or by_login or not is_endpoint(choice.provider):
                advice = "The key was refused. Copy it again." if key and error.status == 401 else str(error)
                raise HermesError(advice) from None
            warn(profile.secrets.mask(str(error)))
            choice, key = _ask_for_key(profile, choice, needed=True, why=f"It answered HTTP {error.status}")
    for line in save(profile, choice, same_place, key):
        say(line)
    if not test and (problem := profile.run(problem_with(profile, choice))):
        warn(problem)


async def choice_at(profile: Profile, place: str) -> tuple[ModelChoice, bool]:
    """And whether the config points there already, so that its address and key stay."""
    settings: dict[str, Any] = {}
    if re.search(r"://|:\d+(/|$)|^[\w-]+(\.[\w-]+)+(/|$)", place):
        url = checked_url(place, "The address")
        row = row_at(url)
        if not urlsplit(url).path and not urlsplit(url).query and not row:
            url += "/v1"
        provider, settings = (row.id, {}) if row else ("custom", {"base_url": url})
    else:
        provider = await known_provider(profile, place)
    with suppress(HermesError):  # what the config says now may be why the user is here
        now = await configured(profile)
        if now and now.provider == provider and settings.items() <= now.settings.items():
            return now, True
    if provider in CUSTOM and not CUSTOM[provider] and not settings:
        raise HermesError("Give the server's address in place of that name, such as http://localhost:8000/v1.")
    default = named_entries(profile).get(provider.removeprefix("custom:"), {}).get("default", "")
    return ModelChoice(provider, default, settings), False


def _show_choices(profile: Profile, offered: dict[str, str]) -> list[str]:
    with_keys = [row.id for row in ROWS if keys_for(profile, row.id, named=False)]
    hosted = {name: f"{label} (key found)" if name in with_keys else label for name, label in HOSTED.items()}
    own = {name: host_of(entry["base_url"]) for name, entry in named_entries(profile).items() if "base_url" in entry}
    on_demand = profile.plugins.names("hermes.providers")
    ours = {*LOCAL, *BY_NAME, *CLOUDS}
    plugins = {name: "from a plugin" for name in on_demand if name not in ours}
    groups = {
        "On this computer, with no account": LOCAL,
        "Hosted, with an API key": {name: "(key found)" for name in with_keys if name not in HOSTED} | hosted,
        "Hosted, with a plan that you have": {name: label for name, label in PLANS.items() if name in on_demand},
        "Yours": own | plugins | offered,
    }
    rows: list[str] = []
    click.secho("Where should the model run?", bold=True)
    for heading, group in groups.items():
        if group:
            click.echo(f"\n{heading}")
        for name, label in group.items():
            rows.append(name)
            say(f"{len(rows):3}  {name:11} {label}")
    names = [*(name for name in on_demand if name in CLOUDS), *(row.id for row in ROWS)]
    names = [name for name in names if name not in rows]
    others = textwrap.fill(", ".join(names), 78, break_on_hyphens=False)
    say(f"\nOr type the address of any OpenAI-compatible server, or one of:\n{others}\n")
    return rows


def _log_in_if_needed(tokens: Tokens) -> None:
    from hermes_providers.oauth.flows import log_in

    if not tokens.profile.run(tokens.is_usable()):
        say(log_in(tokens))


def _ask_about_azure(profile: Profile, choice: ModelChoice, keyless: bool) -> tuple[ModelChoice, str]:
    settings = settings_for(profile, choice.provider, choice)
    if not settings.get("base_url") and not profile.secrets.get("AZURE_FOUNDRY_BASE_URL"):
        url = checked_url(_pick("The resource's endpoint, like https://NAME.openai.azure.com", (), ""), "That")
        choice = evolve(choice, settings={**choice.settings, "base_url": url})
    if not keyless or settings.get("auth_mode") == "entra_id":
        return choice, ""
    choice, key = _ask_for_key(profile, choice, needed=False, otherwise="to use your Entra ID login")
    return (choice, key) if key else (evolve(choice, settings={**choice.settings, "auth_mode": "entra_id"}), "")


def _ask_for_key(
    profile: Profile, choice: ModelChoice, needed: bool, otherwise: str = "if it needs none", why: str = ""
) -> tuple[ModelChoice, str]:
    name = "this server" if choice.provider == "custom" else choice.provider
    try:
        typed = _ask(f"API key for {name}{'' if needed else f' (Enter {otherwise})'}", "", sys.stdin.isatty())
    except Unanswered:
        unlisted = f"There is no list of models at {name}. Check the address, and whether it needs a key"
        lack = f"A key is needed for {name}" if needed else unlisted
        raise Unanswered(". ".join(filter(None, (why, lack, "The model was not changed.")))) from None
    return with_key(profile, choice, typed) if typed or needed else (choice, "")


def with_key(profile: Profile, choice: ModelChoice, typed: str) -> tuple[ModelChoice, str]:
    check_takes_key(choice.provider)
    key = checked_key(typed)
    profile.secrets.protect(key)
    return evolve(choice, settings={**choice.settings, "api_key": key}), key


def _ask_for_unlisted(profile: Profile, choice: ModelChoice) -> str:
    """Most servers list their models, so the likely cause is a mistake in one of the earlier answers."""
    address = public_form(resolve(profile, evolve(choice, model="any")).base_url)
    doubt = f"{address} gave no list of models. Check the address and the key. If both are right, name the model."
    say(doubt)
    try:
        model = _ask("Model" if choice.model else "Model (Enter goes back)", choice.model)
    except Unanswered:
        raise Unanswered(f"{doubt} Nothing was changed.") from None
    if not model:
        raise HermesError("No model was named.")
    return model


def _ask_which(profile: Profile, choice: ModelChoice, listed: Sequence[str] | None) -> str:
    if listed == []:
        pull = " Get one with `ollama pull NAME`." if choice.provider == "ollama" else " Load one there."
        raise HermesError(f"The server is up, but has no model.{pull}")
    listed = [name for name in listed or () if "embed" not in name.lower()] or listed or []
    if len(listed) == 1:
        return listed[0]
    row = BY_NAME.get(choice.provider) or CLOUDS.get(choice.provider)
    usual = choice.model or (row.model if row else "")
    known = not listed or any(name.removeprefix("models/") == usual for name in listed)
    suggested = [usual] if usual and known else []
    shown = list(dict.fromkeys([*suggested, *listed]))[:MODELS_SHOWN]
    for number, name in enumerate(shown if listed else (), 1):
        say(f"{number:3}  {name}")
    if len(listed) > len(shown):
        say(f"     Type any name; `{profile.command} model {choice.provider} --list` shows all {len(listed):,}.")
    try:
        return _pick("Model", shown, shown[0] if shown else "")
    except Unanswered:
        examples = f", such as {', '.join(shown[:3])}" if shown else ""
        raise Unanswered(f"Name the model too{examples}. Nothing was changed.") from None


def _pick(question: str, rows: Sequence[str], default: str) -> str:
    while True:
        typed = _ask(question, default)
        if typed.isdecimal() and 1 <= int(typed[:9]) <= len(rows):
            return rows[int(typed[:9]) - 1]
        if typed and not typed.isdecimal():
            return typed
        warn(f"Type a name{f', or a number from 1 to {len(rows)}' if rows else ''}.")


def _ask(question: str, default: str, hidden: bool = False) -> str:
    try:
        shown = f"{question} [{default}]" if default else question
        return str(click.prompt(printable(shown), default, hidden, show_default=False)).strip()
    except click.Abort as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        raise Unanswered(
            "There was no answer, so the model was not changed. In a script, use `hermes auth add PROVIDER` and "
            "`hermes model PROVIDER MODEL`."
        ) from None
