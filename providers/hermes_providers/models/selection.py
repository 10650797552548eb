"""Completing a choice of model. Flags come first, then the environment, then the config, then any key found."""

import re
from collections.abc import Mapping
from typing import Any

from hermes import HermesError, ModelChoice, Profile
from hermes_providers.endpoints.catalog import canonical, checked_url, find_key, is_endpoint, named_entries, row_at
from hermes_providers.endpoints.table import BY_NAME, CLOUDS, CUSTOM, ROWS
from hermes_providers.hosts import same_origin
from hermes_providers.settings import KEYS, Effort, read_entry, read_value

OF_A_MODEL = ("context_length", "max_tokens")
_MAKERS = {
    "claude": "anthropic",
    r"gpt-|o\d": "openai-api",
    "gemini": "gemini",
    "grok": "xai",
    "deepseek": "deepseek",
    "glm": "zai",
    "kimi": "kimi-coding",
    "minimax": "minimax",
}


def for_session(profile: Profile, wanted: ModelChoice) -> ModelChoice:
    section = model_section(profile)
    written = section.pop("provider", "")
    default = section.pop("default", "")
    model = wanted.model.strip() or _variable(profile, "HERMES_INFERENCE_MODEL")
    # Exported for one run, the variable outranks the config. Left in .env, it does not.
    variable = _variable(profile, "HERMES_INFERENCE_PROVIDER")
    exported = profile.environ.get("HERMES_INFERENCE_PROVIDER")
    configured = canonical(profile, written) or _implied(section)
    provider = (
        canonical(profile, wanted.provider)
        or (_implied(wanted.settings) if wanted.settings.get("base_url") and not _is_at(wanted, section) else "")
        or canonical(profile, exported or "")
        or configured
        or canonical(profile, variable)
        or _by_key(profile, model or default, section)
    )
    if not provider:
        return ModelChoice("embedded", "", {"unasked": True})
    settings: dict[str, Any] = {}
    by_address = provider == "custom" and "base_url" in section and not canonical(profile, written)
    if not configured or ((by_address or _same(provider, configured)) and _is_at(wanted, section)):
        model = model or default
        settings = section
        if not configured:
            settings = _without(settings, "api_key", "api_keys", "key_env")  # nothing says whose they are
        if default and model != default and (provider in BY_NAME or provider in CLOUDS):
            settings = _without(settings, *OF_A_MODEL)
    if _is_remote(provider) and (effort := read_value(profile, ("agent", "reasoning_effort"), Effort)):
        settings.setdefault("reasoning_effort", effort)
    return ModelChoice(provider, model or _default_model(profile, provider), settings | dict(wanted.settings))


def for_task(profile: Profile, main: ModelChoice, task: str, seconds: float | None) -> ModelChoice:
    own = {key: value for key, value in read_entry(profile, ("auxiliary", task)).items() if key in KEYS}
    written = own.pop("provider", "")
    model = own.pop("default", "")
    provider = "" if written.lower() == "main" else canonical(profile, written)
    if not provider and "base_url" in own:
        provider = _implied(own)
    if not provider and not main.provider:
        main = for_session(profile, main)
    provider = provider or main.provider
    if _same(provider, main.provider) and _is_at(ModelChoice(settings=own), main.settings):
        if not _is_remote(provider) and model in ("", main.model):
            return main  # other settings would make another instance, and load a local model twice
        changed = OF_A_MODEL if model not in ("", main.model) and (provider in BY_NAME or provider in CLOUDS) else ()
        provider = main.provider
        model = model or main.model
        settings = _without(main.settings, *changed)
    else:
        fallback = "" if provider in BY_NAME or not is_endpoint(provider) else main.model
        chosen = for_session(
            profile, ModelChoice(provider, model or _default_model(profile, provider) or fallback, own)
        )
        model = chosen.model
        settings = dict(chosen.settings)
    timeout = {"request_timeout_seconds": seconds} if seconds else {}
    return ModelChoice(provider, model, _without(settings, "reasoning_effort") | timeout | own)


def model_section(profile: Profile) -> dict[str, Any]:
    if isinstance(profile.config.get("model"), dict):
        section = read_entry(profile, ("model",))
        name = read_value(profile, ("model", "name"), str)
        section.pop("name", None)
    else:
        section = {}
        name = read_value(profile, ("model",), str)
    gaps = read_entry(profile, ("provider",))  # some distributions write a whole entry there
    gaps["provider"], name = gaps.get("provider") or gaps.pop("name", None), name or gaps.get("default")
    for key in ("provider", "base_url", "context_length"):
        if not isinstance(profile.config.get(key), dict):
            gaps[key] = read_value(profile, (key,), KEYS[key][0]) or gaps.get(key)
    section = {key: value for key, value in (gaps | {"default": name}).items() if value} | section
    for key in ("provider", "default"):
        if "${" in section.get(key, ""):
            raise HermesError(f"{profile.config.where(('model', key))}: {section[key]} is not set. Set the variable.")
    if "base_url" in section:
        section["base_url"] = checked_url(section["base_url"], f"{profile.config.where('model.base_url')}: base_url")
    return section


def _implied(settings: Mapping[str, Any]) -> str:
    """The provider that an address or a key stands for."""
    if url := settings.get("base_url"):
        row = row_at(checked_url(url, "The base_url"))
        return row.id if row else "custom"
    key = settings.get("api_key", "")
    return "openrouter" if key.startswith("sk-or-") else "anthropic" if key.startswith("sk-ant-") else ""


def _by_key(profile: Profile, model: str, section: Mapping[str, Any]) -> str:
    """The provider whose own key is there, or nothing if the embedded model is to be offered."""
    if "api_key" in section or "key_env" in section:
        raise HermesError(f"{profile.config.where('model')}: there is a key, but no model.provider. Say whose it is.")
    makers = [maker for pattern, maker in _MAKERS.items() if re.match(pattern, model, re.I)]
    for row in sorted(ROWS, key=lambda row: row.id not in makers):
        if name := find_key(profile, row, named=False)[0]:
            using = f"{row.id} with {model or row.model}" if model or row.model else row.id
            profile.notify(f"Using {using}, because {name} is set. Choose otherwise with --provider and --model.")
            return row.id
    if not model and "embedded" in profile.plugins.names("hermes.providers"):
        return ""
    raise HermesError(
        f"No provider is set{f' for the model {model}' if model else ''}, and no provider's key was found. Pass "
        "--provider, or set a key, as in `hermes config set OPENROUTER_API_KEY KEY`."
    )


def _default_model(profile: Profile, provider: str) -> str:
    entry = named_entries(profile).get(provider.removeprefix("custom:"), {})
    first = next(iter(entry["models"]), "") if isinstance(entry.get("models"), dict | list) else ""
    first = first.get("id") or first.get("name") if isinstance(first, dict) else first
    if entry.get("base_url") or not (row := BY_NAME.get(provider) or CLOUDS.get(provider)):
        return str(entry.get("default") or first or "")
    return str(entry.get("default") or row.model)


def _is_remote(provider: str) -> bool:
    return is_endpoint(provider) or provider in CLOUDS


def _same(provider: str, other: str) -> bool:
    return provider == other or ("custom" in (provider, other) and provider in CUSTOM and other in CUSTOM)


def _is_at(wanted: ModelChoice, settings: Mapping[str, Any]) -> bool:
    """Whether these settings, and so their key, are for the address that is wanted."""
    url = wanted.settings.get("base_url")
    other = settings.get("base_url")
    return not url or bool(other and same_origin(checked_url(url, "The base_url"), checked_url(other, "The base_url")))


def _variable(profile: Profile, name: str) -> str:
    return (profile.secrets.get(name) or "").strip()


def _without(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
