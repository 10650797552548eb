"""Writing a chosen model into the config, with nothing left over from the last one."""

import re
from collections.abc import Iterator

from hermes import ModelChoice, Profile
from hermes.config import Config
from hermes_providers.accounts.keys import add_key, free_variable, keys_for
from hermes_providers.endpoints.catalog import named_entries
from hermes_providers.endpoints.table import BY_NAME
from hermes_providers.hosts import host_of
from hermes_providers.models.selection import OF_A_MODEL
from hermes_providers.settings import KEYS, read_entry

OF_A_PLACE = (
    "base_url",
    "api_key",
    "api_keys",
    "key_env",
    "api_mode",
    "auth_mode",
    "entra",
    "extra_headers",
    "extra_body",
    "ssl_verify",
    "ssl_ca_cert",
)


def save(profile: Profile, choice: ModelChoice, same_place: bool, key: str) -> Iterator[str]:
    """Yields a line for each thing that was stored."""
    before = read_entry(profile, ("model",))
    now = profile.run(profile.choose_model()).settings if same_place else {}
    stale = [] if same_place else [*OF_A_PLACE]
    if not same_place or before.get("default") != choice.model:
        stale += OF_A_MODEL
    with profile.config.editing() as config:
        short = config.get("model", raw=True)
        if isinstance(short, str):
            config.set("model", {"default": short})
        kept = "" if same_place else _keep_old_place(profile, config)
        for name in stale:
            for spelling in _spellings(name):
                config.unset(("model", spelling))
            if name in ("base_url", "context_length"):  # at the top level they would fill the gap
                config.unset(name)
        config.set("model.provider", choice.provider)
        for name in (*_spellings("default")[1:], "name"):
            config.unset(("model", name))
        config.set("model.default", choice.model or None)
        for name in ("base_url", "auth_mode"):
            if choice.settings.get(name) and not (same_place and choice.settings[name] == now.get(name)):
                config.set(("model", name), choice.settings[name])
    if kept:
        yield f"The earlier endpoint is kept. To go back: {profile.command} model {kept}"
    if key:
        yield _store_key(profile, choice, key)
    yield f"Saved in {config.path}."


def _store_key(profile: Profile, choice: ModelChoice, key: str) -> str:
    """In place of the one that was refused, if there was one."""
    held = keys_for(profile, choice.provider)
    row = BY_NAME.get(choice.provider)
    if held and held[0].setting:
        name = free_variable(profile, f"HERMES_{choice.provider}")
        where = profile.secrets.set(name, key)
        profile.config.set(held[0].setting, f"${{{name}}}")
        return f"Saved {name} in {where}."
    if held and row:
        return f"Saved {row.key_names[0]} in {profile.secrets.set(row.key_names[0], key)}."
    return add_key(profile, choice.provider, key)


def _keep_old_place(profile: Profile, draft: Config) -> str:
    """An address or key of the user's own becomes an entry under `providers`, to go back to. Returns its name."""
    old = read_entry(profile, ("model",))
    written = draft.get("model", {}, raw=True)
    row = BY_NAME.get(str(old.get("provider", "")).lower())
    url = old.get("base_url") or (row.url if row else "")
    if not url or (row and url.rstrip("/") == row.url and not old.keys() & {"api_key", "api_keys"}):
        return ""
    names = [spelling for name in (*OF_A_PLACE, *OF_A_MODEL, "default") for spelling in _spellings(name)]
    entry = {"base_url": url} | {name: written[name] for name in names if written.get(name) not in (None, "")}
    entries = named_entries(profile)
    if any(profile.config.get(other["path"], raw=True) == entry for other in entries.values()):
        return ""
    name = base = re.sub(r"\W+", "-", host_of(url) or "server")
    for number in range(2, len(entries) + 3):
        name = f"{base}-{number}" if name in entries else name
    draft.set(("providers", name), entry)
    return name


def _spellings(name: str) -> tuple[str, ...]:
    return (name, *KEYS[name][1]) if name in KEYS else (name,)
