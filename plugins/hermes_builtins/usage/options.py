"""The `spending` section of the config. All amounts are US dollars."""

from attrs import asdict, field, frozen, validators

_AMOUNT = validators.optional(validators.ge(0))


@frozen
class Options:
    per_turn: float | None = field(default=None, validator=_AMOUNT)
    per_job: float | None = field(default=None, validator=_AMOUNT)
    per_day: float | None = field(default=None, validator=_AMOUNT)
    per_month: float | None = field(default=None, validator=_AMOUNT)

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set."""
        return {name: limit for name, limit in asdict(self).items() if limit is not None}
