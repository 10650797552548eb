"""Whether the model, its key and its fallbacks can be used."""

import asyncio
import re

from hermes import HermesError, ModelChoice, Profile, ProviderError
from hermes_builtins.doctor.api import Finding
from hermes_providers.accounts.keys import all_keys, keys_for
from hermes_providers.accounts.probe import try_model
from hermes_providers.endpoints.catalog import is_endpoint
from hermes_providers.endpoints.table import BY_NAME, CLOUDS, LOGIN_ONLY
from hermes_providers.oauth.tokens import Tokens, declared, stored_logins
from hermes_providers.settings import Path, listed, read_entry

ANSWER_SECONDS = 60


async def configured(profile: Profile) -> ModelChoice | None:
    """The model of a new session, unless nothing names one."""
    choice = await profile.choose_model()
    return None if choice.settings.get("unasked") else choice


async def problem_with(profile: Profile, choice: ModelChoice) -> str:
    """What can be told with no request."""
    try:
        await profile.provider(choice)
        _check_login(profile, choice.provider)
    except HermesError as error:
        return str(error)
    return ""


def _check_login(profile: Profile, provider: str) -> None:
    if declared(profile, provider) and not keys_for(profile, provider):
        tokens = Tokens.of(profile, provider)
        stored = tokens.stored()
        if stored and stored.has_ended:
            raise tokens.ended()


def fallbacks(profile: Profile) -> list[tuple[Path, ModelChoice]]:
    paths = [*listed(profile, "fallback_providers"), *listed(profile, "fallback_model")]
    entries = [(path, read_entry(profile, path)) for path in paths]
    return [(path, ModelChoice(entry.pop("provider", ""), entry.pop("default", ""), entry)) for path, entry in entries]


def label(choice: ModelChoice) -> str:
    return f"{choice.model} at {choice.provider}" if choice.model else choice.provider


async def standing(profile: Profile) -> dict[str, str]:
    try:
        choice = await configured(profile)
        model = f"{label(choice)}. {await problem_with(profile, choice)}".removesuffix(". ") if choice else ""
    except HermesError as error:
        model = str(error)
    keys = [key.provider for key in all_keys(profile)]
    logins = [f"{tokens.provider} (login)" for tokens in stored_logins(profile)]
    counted = [f"{name} ({keys.count(name)})" for name in dict.fromkeys(keys)]
    return {
        "model": model or f"none; run `{profile.command} setup`",
        "fallbacks": ", ".join(label(each) for _, each in fallbacks(profile)) or "none",
        "keys": ", ".join([*logins, *counted]) or "none",
    }


async def examine(profile: Profile, offline: bool) -> list[Finding]:
    return [*await _main(profile, offline), *await _fallbacks(profile), *_files(profile)]


async def _main(profile: Profile, offline: bool) -> list[Finding]:
    try:
        choice = await configured(profile)
    except HermesError as error:
        return [Finding("endpoint", "fault", str(error), "hermes setup")]
    if not choice:
        return [Finding("endpoint", "fault", "No model is set up.", "hermes setup")]
    name = choice.provider
    if problem := await problem_with(profile, choice):
        if _login_command(problem):
            return [Finding("keys", "fault", problem, _login_command(problem))]
        if "needs a key" in problem:
            return [Finding("keys", "fault", problem, f"hermes auth add {name}")]
        return [Finding("endpoint", "fault", problem, f"hermes model {LOGIN_ONLY.get(name, '')}".strip())]
    keys = [key.name for key in keys_for(profile, name)] if is_endpoint(name) or name in CLOUDS else []
    found = Finding("keys", "ok", f"{name} uses {', '.join(keys)}." if keys else f"No key is kept for {name}.")
    if any(tokens.provider == name for tokens in stored_logins(profile)):
        found = Finding("keys", "ok", f"{name} has an OAuth login.")
    elif choice.settings.get("auth_mode") == "entra_id" or (name in CLOUDS and not keys):
        found = Finding("keys", "ok", f"{name} uses its cloud's login.")
    if offline or name == "embedded":  # that would download or load gigabytes
        return [found, Finding("endpoint", "ok", f"The model is {label(choice)}. No request was sent.")]
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return [found, Finding("endpoint", "ok", f"{label(choice)} {await try_model(profile, choice)}")]
    except TimeoutError:
        problem = f"{label(choice)} did not answer within {ANSWER_SECONDS} s."
    except HermesError as error:
        if isinstance(error, ProviderError) and error.status in (401, 403):
            fix = f"hermes model {name}   # asks for a new key" if is_endpoint(name) else "hermes auth status --test"
            return [Finding("keys", "fault", str(error), _login_command(str(error)) or fix)]
        problem = str(error)
    return [found, Finding("endpoint", "fault", problem, "Check the server, or choose again with `hermes model`.")]


def _login_command(problem: str) -> str:
    """Return the login that a message asks for, if any."""
    command = re.search(r"`(hermes auth login [^`]+)`", problem)
    return command[1] if command else ""


async def _fallbacks(profile: Profile) -> list[Finding]:
    found = []
    for number, (_, choice) in enumerate(fallbacks(profile), 1):
        try:
            whole = choice.provider and choice.model
            problem = (
                await problem_with(profile, await profile.choose_model(choice))
                if whole
                else "It needs both a provider and a model."
            )
        except HermesError as error:
            problem = str(error)
        if problem:
            fix = f"hermes auth add {choice.provider}" if whole and choice.provider in BY_NAME else ""
            fix = _login_command(problem) or fix or f"hermes fallback remove {number}"
            found.append(Finding("keys", "warning", f"Fallback {number}: {problem}", fix))
    return found


def _files(profile: Profile) -> list[Finding]:
    found = []
    for path in (profile.secrets.path, profile.home / "auth.json", *profile.home.glob("logins/*.json")):
        if path.exists() and path.stat().st_mode & 0o044 and profile.home.stat().st_mode & 0o011:
            found.append(Finding("keys", "warning", f"Other users can read {path}.", f"chmod 600 {path}"))
    return found
