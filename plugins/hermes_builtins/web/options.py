from typing import Annotated

from attrs import Factory, field, frozen, validators

from hermes.effects import LOOSENS, RESTRICTS, SENDS_DATA


@frozen
class Options:
    backend: Annotated[str, SENDS_DATA] = ""
    search_backend: Annotated[str, SENDS_DATA] = ""
    extract_char_limit: int = field(default=15_000, validator=validators.ge(100))
    max_download_bytes: int = field(default=25_000_000, validator=validators.ge(1))
    timeout: float = field(default=60, validator=validators.gt(0))


@frozen
class Blocklist:
    enabled: Annotated[bool, RESTRICTS] = False
    domains: Annotated[tuple[str, ...], RESTRICTS] = ()


@frozen
class Security:
    allow_private_urls: Annotated[bool, LOOSENS] = False
    private_hosts: Annotated[tuple[str, ...], LOOSENS] = ()
    website_blocklist: Blocklist = Factory(Blocklist)
