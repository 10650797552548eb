"""Models with no price. A spending limit cannot count them, so they are refused while one is set."""

import time
from contextlib import suppress
from datetime import date, timedelta

from hermes import HermesError, ModelChoice, Profile, Usage
from hermes.hooks import invoke
from hermes_builtins.lib.clock import local_time, start_of_day
from hermes_builtins.usage.ledger import read_day, read_since
from hermes_builtins.usage.options import Options
from hermes_builtins.usage.prices import priced

DAYS_LOOKED_BACK = 62  # a monthly job's last run is within them


async def models(profile: Profile, only: ModelChoice | None) -> list[str]:
    if not profile.config.section("spending", Options).limits:
        return []
    if only and await _has_price(profile, only):
        return []
    # Some providers state a cost with each reply, so a model's latest request tells whether it needs a price.
    today = local_time(profile).date()
    requests = await read_since(profile, start_of_day(profile, today if only else today.replace(day=1)))
    states_cost = {(spent.provider, spent.model): spent.usage.cost is not None for spent in requests}
    used = [(only.provider, only.model)] if only else [*await _main_model(profile), *states_cost]
    return [
        model or provider
        for provider, model in dict.fromkeys(used)
        if not states_cost.get((provider, model)) and not await _has_price(profile, ModelChoice(provider, model))
    ]


async def is_proven(profile: Profile, choice: ModelChoice) -> bool:
    """Return whether a model has no price, and its latest reply stated no cost either.

    Only a reply shows whether a provider states costs, so a model's first request is let through. It is counted as soon
    as the model has a price.
    """
    if await _has_price(profile, choice):
        return False
    today = date.fromtimestamp(time.time())
    for days_ago in range(DAYS_LOOKED_BACK):
        for spent in reversed(await read_day(profile, today - timedelta(days_ago))):
            has_tokens = spent.usage.input or spent.usage.output  # else the reply's usage was lost, cost and all
            if has_tokens and (spent.provider, spent.model) == (choice.provider, choice.model):
                return spent.usage.cost is None
    return False


async def _has_price(profile: Profile, choice: ModelChoice) -> bool:
    usage: Usage = await invoke(priced, profile, choice.provider, choice.model, Usage(1, 1))  # the list is slow to load
    return usage.cost is not None


async def _main_model(profile: Profile) -> list[tuple[str, str]]:
    with suppress(HermesError):  # with no model, nothing is spent
        choice = await profile.choose_model()
        return [(choice.provider, choice.model)]
    return []
