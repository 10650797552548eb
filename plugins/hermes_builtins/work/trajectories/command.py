"""`hermes trajectories`."""

from pathlib import Path
from typing import Any

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, say
from hermes_builtins.lib.trajectories.compressor import Compressor
from hermes_builtins.lib.trajectories.settings import CompressionConfig
from hermes_builtins.lib.wording import counted


@click.group()
def trajectories() -> None:
    """Work on training data. `hermes batch` and `hermes sessions export --format trajectory` make it."""


@trajectories.command()
@click.argument("path", required=False, type=UserPath(exists=True, path_type=Path))
@click.option("--input", "named", type=UserPath(exists=True, path_type=Path), hidden=True)
@click.option("-o", "--output", type=UserPath(path_type=Path), help="By default PATH's name with _compressed.")
@click.option("--config", type=UserPath(path_type=Path), help="A YAML file of settings.")
@click.option("--target-max-tokens", "--target_max_tokens", type=click.IntRange(1), help="The budget. [default: 15250]")
@click.option("--tokenizer", help="A tokenizer.json or a Hugging Face repository. By default, tokens are estimated.")
@click.option("--model", help="Writes the summaries. By default, the model for compression.")
@click.pass_obj
def compress(profile: Profile, /, path: Path | None, named: Path | None, output: Path | None, **given: Any) -> None:
    """Fit each trajectory in PATH, a JSONL file or a folder of them, to a token budget.

    Example: hermes trajectories compress data/first/trajectories.jsonl --target-max-tokens 8000
    """
    source = path or named
    if not source:
        raise click.UsageError("Name a file or folder of trajectories.")

    async def work(source: Path) -> None:
        config = await CompressionConfig.from_yaml(given["config"]) if given["config"] else CompressionConfig()
        config.target_max_tokens = given["target_max_tokens"] or config.target_max_tokens
        config.tokenizer_name = given["tokenizer"] or config.tokenizer_name
        config.summarization_model = given["model"] or config.summarization_model
        stem, suffix = (source.name, "") if source.is_dir() else (source.stem, source.suffix)
        target = output or source.with_name(stem + config.output_suffix + suffix)
        report = await (await Compressor.open(profile, config)).files(source, target)
        summary = report["summary"]
        tokens = report["tokens"]
        say(
            f"Compressed {summary['trajectories_compressed']:,} of "
            f"{counted(summary['total_trajectories'], 'trajectory', 'trajectories')}, "
            f"from {tokens['total_before']:,} to {tokens['total_after']:,} tokens, into {target}."
        )
        if failed := summary["trajectories_failed"]:
            raise HermesError(f"{failed:,} got no summary. Fix the cause above, and run this again.")
        if over := summary["trajectories_still_over_limit"]:
            fate = "kept" if config.save_over_limit else "left out"
            say(f"Still over the budget, and {fate}: {over:,}. Raise the budget, or protect fewer turns.")

    profile.check()
    profile.run(work(source.absolute()))
