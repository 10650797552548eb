"""Runs as text: a line for a task, a summary, and two runs side by side."""

from collections.abc import Collection, Sequence

from hermes import HermesError
from hermes.cli import format_table
from hermes_builtins.lib.wording import counted, one_line
from hermes_builtins.work.evals.runs import Result, Run


def task_line(name: str, result: Result) -> str:
    figures = f"{counted(result.steps, 'step')}, {result.tokens:,} tokens, {result.seconds:.0f} s"
    if result.is_solved:
        return f"{_verdict(result):<6} {name} ({figures})"
    reasons = [result.error] if result.error else result.failures
    heading = f"{_verdict(result):<6} {name} ({figures}; session {result.session})"
    return "\n".join([heading, *(f"       {one_line(reason)}" for reason in reasons)])


def summary(results: Collection[Result]) -> str:
    solved, _, tokens, cost = _totals(results)
    steps = counted(sum(result.steps for result in results), "step")
    return f"Solved {solved}, in {steps} and {tokens} tokens. Cost: {cost}."


def listing(runs: Sequence[Run]) -> str:
    rows = [(run.name, one_line(run.model), run.profile, run.release, *_totals(run.results.values())) for run in runs]
    heading = ("run", "model", "profile", "release", "solved", "steps", "tokens", "cost")
    return format_table([heading, *rows], right=(5, 6, 7))


def comparison(first: Run, second: Run) -> str:
    """Compare two runs on the tasks for which both have an outcome, and which were the same in both."""
    names = [name for name, result in first.results.items() if _are_comparable(result, second.results.get(name))]
    if not names:
        raise HermesError(
            f"The runs {first.name} and {second.name} have no task in common. Run the same tasks in both."
        )
    columns = [
        (run.name, one_line(run.model), run.profile, run.release, *_totals([run.results[name] for name in names]))
        for run in (first, second)
    ]
    labels = ("", "model", "profile", "release", "solved", "steps", "tokens", "cost")
    rows = list(zip(labels, *columns, strict=True))
    differing = [name for name in names if first.results[name].is_solved != second.results[name].is_solved]
    if differing:
        rows.append(("", "", ""))
    rows += [(name, _verdict(first.results[name]), _verdict(second.results[name])) for name in differing]
    lines = [format_table(rows)]
    if not differing:
        lines.append("Both solved the same tasks.")
    left_out = sorted((first.results.keys() | second.results.keys()) - set(names))
    if left_out:
        lines.append(f"Left out, as one run has no outcome for it or the task has changed: {', '.join(left_out)}.")
    return "\n".join(lines)


def _are_comparable(first: Result, second: Result | None) -> bool:
    return second is not None and first.fingerprint == second.fingerprint and not (first.error or second.error)


def _verdict(result: Result) -> str:
    if result.error:
        return "ERROR"
    return "solved" if result.is_solved else "FAILED"


def _totals(results: Collection[Result]) -> tuple[str, str, str, str]:
    """Return how many were solved, and the steps, tokens and cost."""
    is_priced = all(result.cost is not None for result in results)
    return (
        f"{sum(result.is_solved for result in results)} of {len(results)}",
        f"{sum(result.steps for result in results):,}",
        f"{sum(result.tokens for result in results):,}",
        f"${sum(result.cost or 0 for result in results):,.4f}" if is_priced else "unknown",
    )
