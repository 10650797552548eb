"""The `memory` section of the config."""

from attrs import field, frozen, validators

from hermes_memory.files import Defaults


@frozen
class Options:
    memory_enabled: bool = Defaults.memory_enabled
    user_profile_enabled: bool = Defaults.user_profile_enabled
    memory_char_limit: int = field(default=Defaults.memory_char_limit, validator=validators.ge(1))
    user_char_limit: int = field(default=Defaults.user_char_limit, validator=validators.ge(1))
    share_with_users: bool = Defaults.share_with_users
    write_approval: bool = Defaults.write_approval
    provider: str = ""
    provider_owners: list[str] = field(factory=list)
