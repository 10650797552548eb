"""What a benchmark reports, and how it is shown."""

from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    rival: str
    theirs: str
    ours: str
    ratio: str
    target: str
    met: bool | None  # None where there is no target


def compare(measure, unit, rival, theirs, ours, *, times_less):
    """A row whose target is `theirs / times_less` at most; with 1, anything below theirs."""
    target = "less" if times_less == 1 else f"1/{times_less} or less"
    # A difference of two runs can drown in noise and come out at zero or below, which shows nothing.
    met = 0 < ours < theirs and ours * times_less <= theirs
    return Row(measure, rival, f"{theirs:,.1f} {unit}", f"{ours:,.1f} {unit}", ratio(ours, theirs), target, met)


def ratio(ours, theirs):
    if min(ours, theirs) <= 0:
        return "lost in noise"
    return f"1/{theirs / ours:.1f}" if ours < theirs else f"{ours / theirs:.1f}x"


def render(results):
    """Return a Markdown table of each benchmark's rows, by its name. A column that no row fills is left out."""
    verdicts = {True: "yes", False: "**no**", None: ""}
    lines = [("name", "measure", "beside", "theirs", "ours", "ratio", "target", "met")]
    lines += [(f"`{name}`", *row[:-1], verdicts[row.met]) for name, rows in results.items() for row in rows]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    heading, *body = ("| " + " | ".join(cells) + " |" for cells in zip(*columns, strict=True))
    return "\n".join([heading, "|---" * len(columns) + "|", *body])
