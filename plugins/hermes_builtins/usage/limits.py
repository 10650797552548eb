"""Refusing a request once a limit is spent. The sums come from the ledger, so they hold across processes."""

import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import date

from hermes import HermesError, History, Profile, Reply, Request, Session, StateConflict, TurnEnded, UserMessage
from hermes.cli import for_profile
from hermes.hooks import invoke
from hermes.store import read_state
from hermes_builtins.lib.clock import local_time, start_of_day
from hermes_builtins.lib.heartbeats import is_in_heartbeat
from hermes_builtins.usage import uncounted
from hermes_builtins.usage.api import Spent, uncounted_warning
from hermes_builtins.usage.ledger import NAMESPACE, VERSION, read_day, read_since, record, root_of
from hermes_builtins.usage.options import Options
from hermes_builtins.usage.prices import dollars, priced, with_cost

JOB_SOURCE = "cron"
SPANS = {"per_turn": "This turn", "per_job": "This job's run", "per_day": "Today", "per_month": "This month"}


class _LimitState:
    def __init__(self, session: Session) -> None:
        self.root = History() if session.parent else session.history
        self.unpriced: set[str] = set()


async def within_limits(profile: Profile, request: Request, proceed: Callable[[Request], Awaitable[Reply]]) -> Reply:
    options = profile.config.section("spending", Options)
    session = request.session
    is_limited = False
    for name, limit in options.limits.items():
        spent = await _spent(profile, session, name)
        if spent is None:
            continue
        is_limited = True
        if round(spent, 9) >= limit:
            raise HermesError(
                f"{SPANS[name]} has cost {dollars(spent)}, and the limit is {dollars(limit)}, so the model was not "
                f"asked. To raise it: hermes config set spending.{name} AMOUNT"
            )
    if is_limited and await uncounted.is_proven(profile, request.model):
        raise HermesError(f"The model was not asked. {uncounted_warning([request.model.model])}")
    reply = await proceed(request)
    usage = await invoke(priced, profile, reply.provider, reply.model, reply.usage)  # the price list is slow to load
    await record(profile, request, reply, usage)
    if is_limited and usage.cost is None and session and reply.model not in session.local(_LimitState).unpriced:
        session.local(_LimitState).unpriced.add(reply.model)
        session.notify(for_profile(session.profile, uncounted_warning([reply.model])))
    return reply


async def standing(profile: Profile) -> str:
    options = profile.config.section("spending", Options)
    parts = []
    for name in ("per_day", "per_month"):
        amount = dollars(await _spent(profile, None, name) or 0)
        limit = getattr(options, name)
        if limit is not None:
            amount += f" of {dollars(limit)}"
        parts.append(f"{amount} {SPANS[name].lower()}")
    text = ", ".join(parts)
    models = await uncounted.models(profile, None)
    return f"{text}. {for_profile(profile, uncounted_warning(models))}" if models else text


async def _spent(profile: Profile, session: Session | None, limit: str) -> float | None:
    """Return what has been spent toward a limit, or None if it does not apply to this request."""
    if limit in ("per_day", "per_month"):
        today = local_time(profile).date()
        return await _cost_since(profile, start_of_day(profile, today if limit == "per_day" else today.replace(day=1)))
    if not session:
        return None
    root = await root_of(session)
    history = session.local(_LimitState).root
    if session.parent:
        history.extend(await session.store.read(root, len(history.records)))
    if not history.records:
        return None
    if limit == "per_turn" or is_in_heartbeat(history):
        since = _turn_start(history)
    elif getattr(history.records[0].entry, "source", "") == JOB_SOURCE:
        since = history.records[0].time
    else:
        return None
    return _sum(profile, await read_since(profile, since, root))


def _turn_start(history: History) -> float:
    """Return when the current turn began, or else the last one.

    Work that outlasts a turn, such as the background review, counts toward the last one.
    """
    if history.turn:
        return history.turn[0].time
    start = None
    for _, at, entry in reversed(history.records):
        if isinstance(entry, TurnEnded) and start:
            break
        start = at if isinstance(entry, UserMessage | Reply) else start
    return start or history.records[0].time


async def _cost_since(profile: Profile, since: float) -> float:
    """Return the cost up to now. The owner's day may begin in the middle of one of the ledger's."""
    first = date.fromtimestamp(since)
    today = date.fromtimestamp(time.time())
    cost = 0.0
    for day in map(date.fromordinal, range(first.toordinal(), today.toordinal() + 1)):
        is_whole = since <= time.mktime(day.timetuple())
        if is_whole and day < today:
            cost += await _past_day_cost(profile, day)
        else:
            cost += _sum(profile, (spent for spent in await read_day(profile, day) if spent.time >= since))
    return cost


async def _past_day_cost(profile: Profile, day: date) -> float:
    """Return what a past day cost. The sum is cached until the user's prices change."""
    store = await profile.store()
    prices = profile.config.get("spending.prices")
    state = await read_state(store, NAMESPACE, f"day/{day}")
    if state.value and state.value["prices"] == prices:
        return float(state.value["cost"])
    cost = _sum(profile, await read_day(profile, day))
    with suppress(StateConflict):  # another process wrote the same sum
        await store.set_state(state._replace(value={"version": VERSION, "cost": cost, "prices": prices}))
    return cost


def _sum(profile: Profile, requests: Iterable[Spent]) -> float:
    return sum(with_cost(profile, spent).usage.cost or 0 for spent in requests)
