"""What models were asked, and what that cost: `profile.get(Insights)`."""

# mypy: disable-error-code="empty-body"
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from hermes import ModelChoice, Profile, Reply, Request, Session, Usage, hookspec

__all__ = ["Insights", "Spent", "cost_of", "uncounted_warning"]

_FREE_PROVIDERS = ("embedded", "ollama", "lmstudio", "llamacpp", "vllm")


class Spent(NamedTuple):
    """One request to a model, or the sum of several `requests`.

    Attributes:
        usage: Its `cost` is None where no price is known.
        root: The session at the top of `session`'s parents.
        task: A side job's name, such as `compression`.
        tools: The names of the tools that the reply called.
    """

    time: float
    provider: str
    model: str
    usage: Usage
    session: str = ""
    root: str = ""
    task: str = ""
    tools: Sequence[str] = ()
    requests: int = 1

    def as_reply(self) -> Reply:
        """Return an empty reply with this usage, provider and model."""
        return Reply(usage=self.usage, provider=self.provider, model=self.model)


class Insights(Protocol):
    """The service of the plugin `usage`: the ledger of requests, and the spending limits."""

    async def spent(self, since: float, root: str = "") -> list[Spent]:
        """Return each request since a Unix time, side jobs included. `root` picks one session and its children."""

    async def summary(self, days: int = 30) -> dict[str, Any]:
        """Return the last days' totals, as the JSON that docs/guides/models.md describes."""

    async def uncounted_models(self, choice: ModelChoice | None = None) -> list[str]:
        """Return the models that the spending limits cannot count, for want of a price. With no limit there are none.

        Args:
            choice: The only model to look at. By default the main model is, and all that were asked this month.
        """

    async def charge(self, session: Session, request: Request, proceed: Callable[[Request], Awaitable[Reply]]) -> Reply:
        """Hold a request that another profile sends to the limits of `session`, and count it there too.

        Args:
            session: The session of this profile that pays.
            proceed: Sends the request, as in the hook `wrap_request`.

        Raises:
            HermesError: A limit is spent, or cannot count the model.
        """


class UsageHooks:
    @staticmethod
    @hookspec
    def more_usage(profile: Profile, since: float) -> Iterable[Spent] | None:
        """Add requests that were made elsewhere to the summary. Spending limits do not count them. Collected."""


def cost_of(profile: Profile, reply: Reply) -> float | None:
    """Return a reply's cost in US dollars: as its provider stated it, or else by today's prices.

    A local server with no price is free. For any other model with none, return None. The first call may block, to load
    the price list.
    """
    if reply.usage.cost is not None:
        return reply.usage.cost
    from hermes_providers.api import Prices

    prices = profile.find(Prices)
    cost = prices.cost(reply) if prices else None
    return 0.0 if cost is None and reply.provider in _FREE_PROVIDERS else cost


def uncounted_warning(models: Sequence[str]) -> str:
    """Return what to tell the user about `Insights.uncounted_models`, with the command that sets a price."""
    import shlex

    key = shlex.quote(f"spending.prices.{json.dumps(models[0], ensure_ascii=False)}")
    return (
        f"There is no known price for {', '.join(models)}, so it cannot be used under a spending limit. Give one, in "
        "US dollars for a million tokens, or 0 if it is free: "
        f"hermes config set {key} '{{input: AMOUNT, output: AMOUNT}}'"
    )
