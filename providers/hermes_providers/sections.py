"""The config's sections as types, for `hermes config` and the check before a run. Loaded only for those present."""

from typing import Any, Literal

import attrs

from hermes_providers.settings import KEYS

_FIELDS = {key: kind | None for key, (kind, _) in KEYS.items()} | dict.fromkeys(("name", "api_keys", "models"), Any)
Entry: Any = attrs.make_class(
    "Entry", {key: attrs.field(type=kind, default=None) for key, kind in _FIELDS.items()}, eq=False, repr=False
)
EntriesByName = dict[str, Entry | None]
Entries = list[Entry]


@attrs.frozen(eq=False, repr=False)
class Routing:
    """OpenRouter's choice among the hosts of a model."""

    sort: Literal["price", "throughput", "latency"] | None = None
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    quantizations: tuple[str, ...] = ()
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    data_collection: Literal["allow", "deny"] | None = None
    zdr: bool | None = None
    max_price: dict[str, float] | None = None
