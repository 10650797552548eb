import json
import shlex
import time
from datetime import datetime

import pytest

from hermes import Reply, Usage
from hermes.testing import call
from hermes_builtins.driver.api import SessionStatus
from hermes_builtins.usage import ledger
from hermes_builtins.usage.api import Insights
from tests.helpers import invoke


def costing(cost, *calls):
    return Reply("ok", calls, usage=Usage(1000, 100, 250, cost=cost))


async def test_side_requests_and_deleted_sessions_count(open_session, model):
    model.script(costing(0.5, call("tool_call", name="todo")), costing(0.25), costing(0.125))
    session = await open_session()
    await session.send("go")
    await session.ask("compression", "Sum up.", "text")
    await session.store.delete(session.id)
    summary = await session.profile.get(Insights).summary(2)
    total = summary["total"]
    assert (total["requests"], total["cost"], total["cache_hit_rate"], total["tools"]) == (3, 0.875, 0.25, {"todo": 1})
    assert [(row["task"], row["cost"]) for row in summary["tasks"]] == [("", 0.75), ("compression", 0.125)]
    assert [row["input"] for row in summary["days"]] == [0, 3000]


async def test_the_status_counts_each_request_once_with_side_jobs(open_session, model):
    model.script(costing(0.5, call("todo")), costing(0.25), costing(0.125))
    session = await open_session()
    await session.send("go")
    before = await session.hooks.chain("session_status", "status", session=session, status=SessionStatus())
    await session.ask("compression", "Sum up.", "text")
    after = await session.hooks.chain("session_status", "status", session=session, status=SessionStatus())
    assert (before.used.requests, before.used.cost, before.used.calls) == (2, 0.75, 1)
    assert (after.used.requests, after.used.cost, after.used.calls) == (3, 0.875, 1)
    assert after.context_tokens > len(session.history.setup.prompt) // 4


async def test_a_turn_stops_at_its_limit_and_the_next_starts_anew(home, open_session, model):
    home.configure(spending={"per_turn": 1})
    model.script(costing(0.6, call("todo")), costing(0.6, call("todo")), costing(0.6))
    session = await open_session()
    ending = await session.send("go")
    assert (ending.status, len(model.requests)) == ("failed", 2)
    assert "$1.20" in ending.reason and "spending.per_turn" in ending.reason
    assert (await session.send("again")).status == "completed"


@pytest.mark.parametrize(("source", "status"), [("cron", "failed"), ("cli", "completed")])
async def test_children_count_toward_their_roots_job(home, open_session, model, source, status):
    home.configure(spending={"per_job": 1})
    model.script(*[costing(0.4)] * 5)
    root = await open_session(source=source)
    await root.send("go")
    child = await open_session(parent=root.id, source="subagent")
    await child.send("go")
    await (await open_session(parent=child.id, source="subagent")).send("go")
    assert [(await session.send("more")).status for session in (child, root)] == [status] * 2


async def test_a_childs_cost_counts_toward_the_roots_turn(home, open_session, model):
    home.configure(spending={"per_turn": 1})
    root = await open_session()

    async def delegate(_):
        await (await open_session(parent=root.id)).send("go")
        return costing(0.1, call("todo"))

    model.script(delegate, costing(0.95))
    assert "This turn has cost $1.05" in (await root.send("go")).reason


async def test_the_month_counts_earlier_days_and_the_day_does_not(home, open_session, model, monkeypatch):
    model.script(*[costing(3)] * 3)
    session = await open_session()
    for day in ((2026, 2, 28), (2026, 3, 2)):
        with monkeypatch.context() as patch:
            patch.setattr(ledger.time, "time", lambda day=day: time.mktime((*day, 12, 0, 0, 0, 0, -1)))
            await session.ask("review", "", "text")
    monkeypatch.setattr(time, "time", lambda: time.mktime((2026, 3, 9, 12, 0, 0, 0, 0, -1)))
    home.configure(spending={"per_day": 1, "per_month": 3})
    for _ in range(2):  # the second time from the kept sums
        assert "This month has cost $3.00" in (await (await open_session()).send("go")).reason


@pytest.mark.parametrize(("zone", "offset"), [("Pacific/Auckland", "+13:00"), ("Pacific/Honolulu", "-10:00")])
async def test_days_and_months_turn_at_the_owners_midnight(home, open_session, model, monkeypatch, zone, offset):
    home.configure(timezone=zone)
    session = await open_session()
    for at, cost in ("02-28T23:30", 1), ("03-01T00:30", 2), ("03-03T23:30", 4), ("03-04T00:30", 8), ("03-04T23:30", 16):
        monkeypatch.setattr(time, "time", datetime.fromisoformat(f"2026-{at}{offset}").timestamp)
        model.script(costing(cost))
        await session.ask("review", "", "text")
    days = (await session.profile.get(Insights).summary(2))["days"]
    assert [(row["day"], row["cost"]) for row in days] == [("2026-03-03", 4), ("2026-03-04", 24)]
    for limit, said in ("per_day", "Today has cost $24.00"), ("per_month", "This month has cost $30.00"):
        home.configure(spending={limit: 1})
        assert said in (await (await open_session()).send("go")).reason


def test_a_days_limit_holds_across_processes_with_own_prices(home, endpoint):
    endpoint.default = Reply("ok", usage=Usage(1_000_000, 500_000))
    home.configure(spending={"per_day": 2})
    assert "no known price" in home.run("-z", "one").stderr
    home.configure(spending={"per_day": 2, "prices": {"scripted": {"input": 1, "output": 4}}})
    refused = home.run("-z", "two")
    assert (refused.returncode, len(endpoint.requests)) == (1, 1)
    assert "Today has cost $3.00" in refused.stderr
    shown = invoke(home, "insights").stdout
    assert "$3.00" in shown and "█" in shown and max(map(len, shown.splitlines())) <= 80
    assert json.loads(invoke(home, "status", "--json").stdout)["spending"].startswith("$3.00 of $2.00 today")


@pytest.mark.parametrize("amount", [-1, "plenty", float("nan")])
def test_a_limit_that_is_no_amount_stops_the_run(home, amount):
    (home.path / "config.yaml").write_text(f"spending:\n  per_day: {amount}\n")
    assert "line 2" in str(invoke(home, "insights").exception)


@pytest.mark.usefixtures("in_process")
def test_a_limit_that_cannot_count_says_so_wherever_it_is_shown(home, endpoint):
    home.configure(model=endpoint.config | {"default": "my-model-3.5"})
    said = [invoke(home, "config", "set", "spending.per_day", "5").output]
    said += [invoke(home, *words).output for words in (["status"], ["insights"], ["doctor", "--offline"])]
    said.append(home.run("-z", "/usage").stdout)
    assert ["no known price for my-model-3.5" in " ".join(text.split()) for text in said] == [True] * 5
    advice = shlex.split(said[0].partition("hermes config set ")[2].replace("AMOUNT", "2"))
    assert "no known price" not in invoke(home, "config", "set", *advice).output + invoke(home, "status").output


async def test_a_model_that_states_its_cost_is_counted(home, open_session, model):
    home.configure(spending={"per_day": 5})
    model.script(costing(0.5))
    session = await open_session()
    await session.send("go")
    assert await session.profile.get(Insights).uncounted_models() == []


async def test_a_model_with_no_price_is_refused_under_a_limit_until_it_has_one(home, open_session, model, monkeypatch):
    model.script(*[Reply("ok", usage=Usage(1000, 1000))] * 3)
    home.configure(spending={"per_job": 5})  # no limit applies to a chat
    for _ in range(2):
        assert (await (await open_session()).send("go")).answer == "ok"
    next_week = time.time() + 7 * 86_400
    monkeypatch.setattr(time, "time", lambda: next_week)
    home.configure(spending={"per_turn": 5})
    session = await open_session()
    assert "hermes config set" in (await session.send("go")).reason and len(model.requests) == 2
    home.configure(spending={"per_turn": 5, "prices": {session.model.model: {"input": 0, "output": 0}}})
    assert (await (await open_session()).send("go")).answer == "ok"
