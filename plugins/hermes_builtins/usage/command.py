"""`hermes insights`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from hermes import Profile
from hermes.cli import for_profile, format_table, say, warn
from hermes_builtins.usage.api import Insights, uncounted_warning
from hermes_builtins.usage.prices import dollars

BAR_WIDTH = 14
LABEL_WIDTH = 24
TOOLS_SHOWN = 10
Totals = Mapping[str, Any]


@click.command()
@click.option("--days", type=click.IntRange(1, 3660), metavar="N", default=30, help="How far back; 30 by default.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.pass_obj
def insights(profile: Profile, days: int, as_json: bool) -> None:
    """Show tokens, cost, cache hits and tools, by day and model.

    Example: hermes insights --days 7
    """
    profile.check()
    summary = profile.run(profile.get(Insights).summary(days))
    total = summary["total"]
    period = "today" if days == 1 else f"in the last {days} days"
    models = profile.run(profile.get(Insights).uncounted_models())
    if models:
        warn(for_profile(profile, uncounted_warning(models)))
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    if not total["requests"]:
        say(f"No model was asked {period}.")
        return
    say(f"Sessions {period}: {total['sessions']:,}. Requests: {total['requests']:,}. Cost: {_cost(total)}.")
    say(f"Tokens: {total['input']:,} in ({total['cache_hit_rate']:.0%} from the cache), {total['output']:,} out.")
    if total["unpriced_requests"]:
        say(f"No price is known for {total['unpriced_requests']:,} of the requests (?). Set spending.prices.")
    _table("DAY", [(row["day"], row) for row in summary["days"] if row["requests"]])
    _table("MODEL", [(row["model"], row) for row in summary["models"]])
    if len(summary["tasks"]) > 1:
        _table("JOB", [(row["task"] or "conversation", row) for row in summary["tasks"]])
    tools = list(total["tools"].items())[:TOOLS_SHOWN]
    if tools:
        most = tools[0][1]
        _show([("TOOL", "CALLS", ""), *((_label(name), f"{count:,}", _bar(count / most)) for name, count in tools)])


def _table(heading: str, rows: list[tuple[str, Totals]]) -> None:
    most = max(row["input"] + row["output"] for _, row in rows) or 1
    cells = [(heading, "IN", "OUT", "CACHED", "COST", "TOOLS", "TOKENS")]
    for label, row in rows:
        cached = f"{row['cache_hit_rate']:.0%}"
        calls = f"{sum(row['tools'].values()):,}"
        bar = _bar((row["input"] + row["output"]) / most)
        cells.append((_label(label), _short(row["input"]), _short(row["output"]), cached, _cost(row), calls, bar))
    _show(cells)


def _show(rows: Sequence[Sequence[str]]) -> None:
    """Print a table. The first row is the heading. The columns between the label and the bar hold numbers."""
    heading, _, body = format_table(rows, right=range(1, len(rows[0]) - 1)).partition("\n")
    click.secho(f"\n{heading}", bold=True)
    say(body)


def _label(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LABEL_WIDTH else "…" + text[1 - LABEL_WIDTH :]


def _cost(row: Totals) -> str:
    if not row["unpriced_requests"]:
        return dollars(row["cost"])
    return f"{dollars(row['cost'])}+?" if row["cost"] else "?"


def _short(count: int) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("K", 1e3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def _bar(share: float) -> str:
    whole, eighths = divmod(max(round(share * BAR_WIDTH * 8), 1), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
