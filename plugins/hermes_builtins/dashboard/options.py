"""The `dashboard` section of the config."""

from attrs import field, frozen, validators

from hermes import Profile

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@frozen
class Options:
    port: int = field(default=9119, validator=[validators.ge(0), validators.le(65535)])
    allowed_hosts: list[str] = field(factory=list)


def options_of(profile: Profile) -> Options:
    return profile.config.section("dashboard", Options)
