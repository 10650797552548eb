"""The settings of chats."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from attrs import frozen

from hermes import HermesError, Profile
from hermes.convert import Invalid, from_typed
from hermes.effects import LETS_IN, SENDS_DATA
from hermes_builtins.lib.clock import local_time


@frozen
class Route:
    """A rule that sends matching chats to another profile. A part that is left out matches all."""

    profile: str
    platform: str = ""
    chat_id: str = ""
    thread_id: str = ""
    user_id: str = ""


@frozen
class Options:
    owners: Annotated[tuple[str, ...], LETS_IN] = ()
    user_commands: Annotated[tuple[str, ...], LETS_IN] = ()
    forward_questions_after_seconds: Annotated[float | Literal["never"], SENDS_DATA.unless("never")] = 120
    profile_routes: Annotated[tuple[Route, ...], LETS_IN] = ()


@frozen
class Reset:
    mode: Literal["none", "idle", "daily", "both"] = "none"
    at_hour: int = 4
    idle_minutes: int = 1440

    def is_due(self, profile: Profile, last: float, now: float) -> bool:
        before, after = (local_time(profile, time) - timedelta(hours=self.at_hour) for time in (last, now))
        idle = self.mode in ("idle", "both") and now - last > self.idle_minutes * 60
        return idle or (self.mode in ("daily", "both") and before.date() < after.date())


def options_of(profile: Profile) -> Options:
    return profile.config.section("gateway", Options)


def read_setting(profile: Profile, platform: str, key: str, default: Any) -> Any:
    variable = f"{platform}_{key}".upper()
    if profile.secrets.get(variable):
        return read_variable(profile, variable, default)
    for path in ((platform, key), ("platforms", platform, "extra", key), ("platforms", platform, key)):
        value = profile.config.get(path)
        if value not in (None, ""):
            return split_list(value) if isinstance(default, list) else profile.config.section(path, type(default))
    return default


def read_variable(profile: Profile, name: str, default: Any) -> Any:
    text = (profile.secrets.get(name) or "").strip()
    if not text:
        return default
    try:
        return split_list(text) if isinstance(default, list) else from_typed(text, type(default))
    except Invalid as error:
        raise HermesError(f"{name} {error.problems[0][1]}. Correct it in {profile.secrets.path}.") from None


def split_list(value: Any) -> list[str]:
    parts = value if isinstance(value, list) else str(value).strip("[]").replace(";", ",").replace(",", " ").split()
    return [str(part).strip("\"' ") for part in parts]
