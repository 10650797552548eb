"""`hermes batch`. Options are spelt with dashes or, as the original's, with underscores."""

import json
from pathlib import Path
from typing import Any

import click
from attrs import fields_dict

from hermes import HermesError, Profile
from hermes.cli import UserPath, format_table, say
from hermes.files import read_text
from hermes_builtins.lib.wording import counted
from hermes_builtins.work.batch.api import DISTRIBUTIONS, Batch, ModelOptions, effort_of, routing
from hermes_builtins.work.batch.display import showing, spending
from hermes_builtins.work.batch.runner import run_batch

COUNT = click.IntRange(1)
FILE = UserPath(dir_okay=False, path_type=Path)
# A switch that also takes a value, as in --resume=True.
SWITCH: dict[str, Any] = {"type": bool, "is_flag": False, "flag_value": True, "default": False, "metavar": ""}


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


@click.command(context_settings={"token_normalize_func": lambda name: name.replace("_", "-")})
@click.option("--dataset-file", type=FILE, help='JSONL, with {"prompt": "..."} on each line.')
@click.option("--run-name", help="The output goes to data/NAME. By default, the dataset's name.")
@click.option("--batch-size", type=COUNT, default=100, show_default=True, help="Prompts in a shard.")
@click.option("--num-workers", type=COUNT, default=4, show_default=True, help="Prompts that run at once.")
@click.option(
    "--distribution", default="default", show_default=True, help="What each prompt's toolsets are drawn from."
)
@click.option("--list-distributions", **SWITCH, help="Show the distributions.")
@click.option("--resume", **SWITCH, help="Go on with a run that stopped.")
@click.option("--max-turns", type=COUNT, default=10, show_default=True, help="Steps for one prompt.")
@click.option("--max-samples", type=COUNT, help="Only the first so many prompts.")
@click.option("--keep-no-reasoning", **SWITCH, help="Keep the samples in which the model never reasoned.")
@click.option("--yolo", **SWITCH, help="Approve all that would be asked. Deny rules still hold.")
@click.option("-m", "--model", help="By default, the config's.")
@click.option("--provider", help="By default, the config's.")
@click.option("--base-url", help="Another endpoint than the provider's own.")
@click.option("--api-key", help="Others can see a command line, so prefer the provider's variable.")
@click.option("--max-tokens", type=COUNT, help="The longest reply.")
@click.option("--reasoning-effort", help="Such as low or high.")
@click.option("--reasoning-disabled", **SWITCH, help="Ask for no reasoning, and keep every sample.")
@click.option("--ephemeral-system-prompt", help="Sent with each request, and left out of the trajectories.")
@click.option("--prefill-messages-file", type=FILE, help="A JSON list of example messages, also sent and left out.")
@click.option("--providers-allowed", callback=_names, help="For OpenRouter: names, with commas.")
@click.option("--providers-ignored", callback=_names, help="For OpenRouter: names, with commas.")
@click.option("--providers-order", callback=_names, help="For OpenRouter: names, with commas.")
@click.option("--provider-sort", type=click.Choice(["price", "throughput", "latency"]), help="For OpenRouter.")
@click.option("--verbose", **SWITCH, hidden=True)
@click.option("--log-prefix-chars", hidden=True)
@click.pass_obj
def batch(profile: Profile, /, **given: Any) -> None:
    """Run a file of prompts, and write their trajectories as training data.

    Example: hermes batch --dataset-file prompts.jsonl --run-name first --distribution terminal_only
    """
    if given["list_distributions"]:
        rows = [
            (name, ", ".join(f"{toolset} {percent}%" for toolset, percent in chances.items()))
            for name, chances in DISTRIBUTIONS.items()
        ]
        say(format_table(rows))
        return
    if not given["dataset_file"]:
        raise click.UsageError("Name the prompts with --dataset-file.")
    reasoning = {"enabled": False} if given["reasoning_disabled"] else {"effort": given["reasoning_effort"]}
    given |= {"reasoning_effort": effort_of(reasoning), "extra_body": routing(given)}
    given["prefill_messages"] = _prefill(given["prefill_messages_file"])
    given["model_options"] = ModelOptions(**_part_for(ModelOptions, given))
    given["run_name"] = given["run_name"] or given["dataset_file"].stem
    plan = Batch(**_part_for(Batch, given))
    profile.check()
    try:
        with showing(profile) as show:
            statistics = profile.run(run_batch(profile, plan, given["resume"], show))
    except KeyboardInterrupt:
        say("Interrupted. Add --resume to go on.")
        raise SystemExit(130) from None
    _conclude(plan, statistics)


def _part_for(kind: type[Any], given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in fields_dict(kind) if name in given}


def _prefill(path: Path | None) -> list[Any] | None:
    if path and not path.exists():
        raise HermesError(f"There is no file {path}. Check the path.")
    try:
        messages = json.loads(read_text(path)) if path else []
    except (ValueError, RecursionError) as error:
        raise HermesError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(messages, list):
        raise HermesError(f'{path} must hold a list, like [{{"role": "user", "content": "..."}}].')
    return messages


def _conclude(plan: Batch, statistics: dict[str, Any]) -> None:
    cost = statistics["estimated_cost_usd"] or (None if statistics["unpriced_requests"] else 0)
    say(
        f"Wrote {statistics['trajectories']:,} of "
        f"{counted(statistics['total_prompts'], 'trajectory', 'trajectories')} to "
        f"{plan.data / plan.run_name / 'trajectories.jsonl'}: "
        f"{spending(statistics['input_tokens'] + statistics['output_tokens'], cost)}."
    )
    notes = {
        "unfinished": "Stopped short of an answer: {:,}. They have completed=false.",
        "discarded_no_reasoning": "Left out for having no reasoning: {:,}. --resume --keep-no-reasoning adds them.",
        "bad_lines": "Bad lines skipped: {:,}.",
    }
    for key, note in notes.items():
        if statistics[key]:
            say(note.format(statistics[key]))
    if statistics["remaining"]:
        raise HermesError(f"Prompts that failed or did not run: {statistics['remaining']:,}. Add --resume to try them.")
