"""The server's settings: `gateway.api_server` in the config, under the `API_SERVER_*` variables."""

from collections.abc import Iterator
from typing import Annotated, Any

from attrs import evolve, field, frozen, validators

from hermes import HermesError, Profile
from hermes.convert import Invalid, from_typed
from hermes.effects import LETS_IN
from hermes_builtins.doctor.api import Finding
from hermes_builtins.lib.hosts import LOOPBACK_NAMES
from hermes_builtins.server.api import SHORTEST_KEY

MAKE_KEY = 'hermes config set API_SERVER_KEY "$(openssl rand -hex 32)"'


@frozen
class Options:
    enabled: Annotated[bool, LETS_IN] = False
    host: Annotated[str, LETS_IN] = "127.0.0.1"
    port: int = field(default=8642, validator=[validators.ge(0), validators.le(65535)])
    model_name: str = "hermes-agent"
    cors_origins: Annotated[tuple[str, ...], LETS_IN] = ()
    max_concurrent_runs: int = field(default=2000, validator=validators.ge(1))
    max_body_bytes: int = field(default=10_000_000, validator=validators.ge(1))
    keep_runs_days: float = field(default=30, validator=validators.gt(0))


def options_of(profile: Profile) -> Options:
    options = profile.config.section("gateway.api_server", Options)
    for name, kind in {"host": str, "port": int, "model_name": str, "cors_origins": tuple[str, ...]}.items():
        value = _variable(profile, name, kind)
        if value is not None:
            try:
                options = evolve(options, **{name: value})
            except ValueError as error:
                raise HermesError(f"API_SERVER_{name.upper()} is wrong: {error}.") from None
    origins = (origin.strip().rstrip("/") for listed in options.cors_origins for origin in listed.split(","))
    return evolve(options, cors_origins=tuple(filter(None, origins)))


def is_enabled(profile: Profile) -> bool:
    said: bool | None = _variable(profile, "enabled", bool)
    return profile.config.section("gateway.api_server", Options).enabled if said is None else said


def key_of(profile: Profile) -> str:
    key = (profile.secrets.get("API_SERVER_KEY") or "").strip()
    if len(key) < SHORTEST_KEY:
        raise HermesError(
            f"Whoever reaches the API server can run commands, so it needs an API_SERVER_KEY of {SHORTEST_KEY} "
            f"characters or more. Make one: {MAKE_KEY}"
        )
    return key


def findings(profile: Profile) -> Iterator[Finding]:
    if not is_enabled(profile):
        return
    options = options_of(profile)
    try:
        key_of(profile)
    except HermesError:
        yield Finding("API server", "fault", f"API_SERVER_KEY is unset or under {SHORTEST_KEY} characters.", MAKE_KEY)
    if options.host in LOOPBACK_NAMES:
        yield Finding("API server", "ok", f"It listens on {options.host}, port {options.port}.")
    else:
        fix = "Put a proxy with TLS in front of it, and unset API_SERVER_HOST."
        yield Finding("API server", "warning", f"It listens on {options.host}, without encryption.", fix)


def _variable(profile: Profile, name: str, kind: Any) -> Any:
    variable = f"API_SERVER_{name.upper()}"
    text = profile.secrets.get(variable)
    try:
        return from_typed(text.strip(), kind) if text else None
    except Invalid as error:
        raise HermesError(f"{variable} {error}.") from None
