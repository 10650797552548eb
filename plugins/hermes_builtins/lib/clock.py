"""Times in the owner's time zone: the config's `timezone`, or else this computer's."""

import time
from datetime import UTC, date, datetime, tzinfo

from hermes import HermesError, Profile
from hermes.convert import did_you_mean

__all__ = ["WEEKDAYS", "chosen_zone", "is_zone_in_doubt", "local_time", "shown_time", "start_of_day", "zone_of"]

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
"""In English whatever the locale, and in the order of `datetime.weekday`."""


def chosen_zone(profile: Profile) -> str:
    """Return the zone that the owner has set, as they wrote it, or "" for none."""
    return (profile.secrets.get("HERMES_TIMEZONE") or profile.config.section("timezone", str)).strip()


def is_zone_in_doubt(profile: Profile) -> bool:
    """Return whether no zone is set and the computer keeps UTC, as servers do wherever their owner lives."""
    return not chosen_zone(profile) and time.strftime("%Z") == "UTC"


def zone_of(profile: Profile, named: str | None = None) -> tzinfo:
    """Return the zone that is named, else the profile's, else this computer's. A city alone will do, as in `berlin`.

    Raises:
        HermesError: There is no such zone.
    """
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

    name = (named or chosen_zone(profile)).strip()
    try:
        if name:
            return ZoneInfo(name)
        from tzlocal import get_localzone

        return get_localzone()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zones = sorted(available_timezones())
    if not name:
        raise HermesError("No time zone is set. Run `hermes setup timezone`.")
    wanted = name.lower().replace(" ", "_")
    found = [zone for zone in zones if zone.lower() == wanted]
    # Etc/GMT+2 lies west of Greenwich, which is not what someone who types GMT+2 means.
    found = found or [zone for zone in zones if zone.lower().endswith(f"/{wanted}") and not zone.startswith("Etc/")]
    if len(found) == 1:
        return ZoneInfo(found[0])
    cities = [zone.rpartition("/")[2] for zone in zones if not zone.startswith("Etc/")]
    hint = did_you_mean(name, zones if "/" in name else cities)
    if found:
        hint = f" It could be {' or '.join(found)}."
    raise HermesError(f"{name!r} is no time zone.{hint} Use a name such as Europe/Berlin.")


def local_time(profile: Profile, seconds: float | None = None) -> datetime:
    """Return a moment, by default the present one, on the owner's clock."""
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.astimezone(zone_of(profile) if chosen_zone(profile) else None)


def start_of_day(profile: Profile, day: date) -> float:
    """Return the moment at which a day begins on the owner's clock."""
    zone = zone_of(profile) if chosen_zone(profile) else None
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()


def shown_time(profile: Profile, seconds: float) -> str:
    """Return a moment as listings show it, such as `2027-03-01 09:00 CET`."""
    return f"{local_time(profile, seconds):%Y-%m-%d %H:%M %Z}"
