"""The `dashboard` section of the config."""

from typing import Annotated

from attrs import field, frozen, validators

from hermes import Profile
from hermes.effects import LETS_IN


@frozen
class Options:
    port: int = field(default=9119, validator=[validators.ge(0), validators.le(65535)])
    allowed_hosts: Annotated[list[str], LETS_IN] = field(factory=list)


def options_of(profile: Profile) -> Options:
    return profile.config.section("dashboard", Options)
