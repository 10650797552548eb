"""Giving an installed agent the user's model, with that model's keys and no others."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes import HermesError, ModelChoice, Profile
from hermes.cli import say, warn
from hermes_builtins.admin.profiles.secret_scan import variables_in
from hermes_builtins.asking.api import agreed

MODEL_KEYS = ("model", "provider", "base_url", "context_length")
ENDPOINT_KEYS = ("providers", "custom_providers")


def settle_model(current: Profile, profile: Profile, name: str, yes: bool) -> None:
    """Offer the model of `current` to `profile`, unless its own can be used."""
    try:
        if any(profile.config.get(key) for key in MODEL_KEYS):
            _connect(_reopened(profile))
            return
        warn("It names no model.")
    except HermesError as error:
        warn(f"Its model cannot be used: {error}")
    if not _lend(_reopened(current), profile, yes):
        warn(f"Choose one with `hermes -p {name} config set model.provider NAME`, and set its key.")


def _lend(lender: Profile, profile: Profile, yes: bool) -> bool:
    try:
        choice = _connect(lender)
    except HermesError:
        return False
    settings = {key: lender.config.get(key, raw=True) for key in MODEL_KEYS}
    entries = {key: _entries_for(choice.provider, lender.config.get(key, raw=True)) for key in ENDPOINT_KEYS}
    keys = _keys_for(lender, choice, {key: value for key, value in (settings | entries).items() if value})
    model = f"{choice.model or 'the default'} at {choice.provider}"
    if not agreed(f"Use your current one, {model}{', with its key' if keys else ''}?", yes, default=True):
        return False
    stored = (*lender.secrets.file_values, *lender.secrets.keyring_names)
    for key, value in keys.items():
        if key in stored and not profile.secrets.get(key):
            profile.secrets.set(key, value)
    with profile.config.editing() as draft:
        for key, setting in settings.items():
            draft.set(key, setting)
        for key in filter(entries.get, entries):
            ours, theirs = entries[key], draft.get(key, raw=True)
            draft.set(key, theirs | ours if isinstance(theirs, dict) and isinstance(ours, dict) else ours)
    say(f"It uses your model, {model}.")
    return True


def _entries_for(provider: str, section: Any) -> Any:
    """Return one of `ENDPOINT_KEYS` without the entries of other providers, which have keys of their own."""
    wanted = slug(provider.removeprefix("custom:"))

    def is_named(entry: Any) -> bool:
        return isinstance(entry, dict) and slug(entry.get("name", "")) == wanted

    if isinstance(section, list):
        return list(filter(is_named, section))
    if isinstance(section, dict) and not is_named(section):
        return {key: entry for key, entry in section.items() if slug(key) == wanted or is_named(entry)}
    return section


def _keys_for(lender: Profile, choice: ModelChoice, settings: dict[str, Any]) -> dict[str, str]:
    """Return the variables that a profile with only these settings reads to reach its model.

    `lender` has read more: its plugins' keys, and those of its other settings.
    """
    names = {*lender.secrets.asked_for, *variables_in(settings)}
    values = {name: value for name in names if (value := lender.secrets.get(name))}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.yaml").write_text(json.dumps(settings, default=str), encoding="utf-8")
        bare = Profile(Path(scratch), safe_mode=True, environ=lender.environ | values, notify=lambda _: None)
        with suppress(HermesError):  # a login or a plugin's provider is not there, and needs no variable copied
            _connect(bare, ModelChoice(choice.provider))
    needed = {*bare.secrets.asked_for, *variables_in(settings)}
    return {name: values[name] for name in sorted(values.keys() & needed)}


def slug(value: Any) -> str:
    return "-".join(str(value).lower().split())


def _reopened(profile: Profile) -> Profile:
    """Return a copy to connect with, since that closes it."""
    return Profile(profile.home, safe_mode=profile.safe_mode, environ=profile.environ, notify=lambda _: None)


def _connect(profile: Profile, wanted: ModelChoice | None = None) -> ModelChoice:
    """Return the profile's model, or raise `HermesError` if it cannot be used. No request is made."""

    async def connect() -> ModelChoice:
        choice = await profile.choose_model(wanted)
        if choice.settings.get("unasked"):
            raise HermesError("No model is set up.")
        await profile.provider(choice)
        return choice

    return profile.run(connect())
