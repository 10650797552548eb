"""From what is shown to rows of styled text, each at most as wide as the window."""

import io
import time
from functools import lru_cache

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from hermes.cli import printable
from hermes_builtins.frontends.terminal_chat.live.link import Asked, CallView, Notice, Replied, Said, Shown
from hermes_builtins.frontends.terminal_chat.shared.bar import duration
from hermes_builtins.frontends.terminal_chat.shared.markdown import Markdown, styles
from hermes_builtins.lib.wording import counted
from hermes_builtins.slash.api import Display, split_diffs

Row = list[Segment]
SAID_LINES = 12
DIFF_LINES = 40
LIVE_LINES = 4
RESULT_LINES = 30
TODO_LINES = 20
DIAGNOSTIC_LINES = 5
COMMANDS = ("terminal", "execute_code")
MOST_LINES = 2000
LINE_CHARACTERS = 2000
MEANINGS = {"once": "allow it this time", "session": "allow it in this session", "always": "allow it from now on"}
_NOTICES = {"note": "dim", "result": "", "warning": "yellow", "error": "red"}
_DIFF = {"+": "green", "-": "red", "@": "dim"}
_TODO = {"completed": ("[x]", "dim"), "in_progress": ("[>]", "bold"), "cancelled": ("[-]", "dim strike")}


class Renderer:
    def __init__(self, width: int, display: Display) -> None:
        self.width = max(width, 10)
        self.display = display
        self._accent = display.accent or "none"
        self._console = _console(display.accent)

    def draw(self, shown: Shown, unfolded: bool = False) -> list[Row]:
        match shown:
            case Said(text, by_user):
                if not unfolded:
                    text = _first(text, SAID_LINES if by_user else 3)
                if not by_user:
                    return self.text(text.removeprefix("[Not from the user] "), "dim", "» ")
                return self.text(text, "bold", "> ", self._accent)
            case Replied(text, reasoning):
                thought = self.reasoning(reasoning)
                answer = self.markdown(text)
                return [*thought, *([[]] if thought and answer else []), *answer]
            case Notice(text, "result"):
                parts = (_coloured(part) if is_diff else Text(part) for part, is_diff in split_diffs(text))
                return self.text(Text("\n\n").join(parts))
            case Notice(text, kind):
                return self.text(f"Error: {text}" if kind == "error" else text, _NOTICES[kind])
            case Asked():
                return self._question(shown)
        return self._call(shown, unfolded)

    def markdown(self, text: str) -> list[Row]:
        rows = self._rows(Markdown(text), self.width) if text.strip() else []
        filled = [at for at, row in enumerate(rows) if row]
        return rows[filled[0] : filled[-1] + 1] if filled else []

    def reasoning(self, text: str) -> list[Row]:
        return self.text(text.strip(), "dim italic") if self.display.show_reasoning and text.strip() else []

    def text(self, text: str | Text, style: str = "", lead: str = "", lead_style: str = "dim") -> list[Row]:
        """Wrap text into rows. A `lead` that ends in a bar stands before every row, and any other before the first."""
        rows = self._rows(Text(text, style) if isinstance(text, str) else text, self.width - len(lead))
        return self._led(rows, lead, lead_style) if lead else rows

    def _led(self, rows: list[Row], lead: str, lead_style: str) -> list[Row]:
        first = Segment(lead, Style.parse(lead_style))
        later = first if lead.rstrip().endswith("│") else Segment(" " * len(lead))
        return [[later if at else first, *row] for at, row in enumerate(rows)]

    def _question(self, asked: Asked) -> list[Row]:
        heading = "Plan" if asked.is_plan else "Question"
        hint = "Or say what to change." if asked.is_plan else ""
        if asked.approval:
            heading = "Approval needed"
            hint = "Or say why not: other words refuse it, and the model gets them."
        top = Text.assemble((heading, "bold"), f", from: {asked.origin}" if asked.origin else "")
        options = []
        for number, choice in enumerate(asked.choices, 1):
            meaning = MEANINGS.get(choice, "refuse it") if asked.approval else ""
            options.append(Text.assemble((f"{number}. {choice:8}", "bold"), (f" {meaning}", "dim")))
        if hint:
            options.append(Text(hint, "dim"))
        body = Markdown(asked.text) if asked.is_plan else Text(asked.text)
        rows = [row for part in (top, body, *options) for row in self._rows(part, self.width - 2)]
        return self._led(rows, "│ ", "yellow" if asked.approval else self._accent)

    def _call(self, call: CallView, unfolded: bool) -> list[Row]:
        seconds = call.seconds if call.done else time.time() - call.began
        took = f"{seconds:.1f}s" if call.done and seconds < 60 else duration(seconds)
        if call.problem:
            mark, colour = "✗ ", "red"
        elif call.done:
            mark, colour = "✓ ", "green"
        else:
            mark, colour = "● ", self._accent
        subject = call.subject if unfolded else " ⏎ ".join(call.subject.strip()[:LINE_CHARACTERS].split("\n"))
        if not unfolded and len(subject) > 3 * self.width:
            subject = f"{subject[: 3 * self.width]}… (+{len(call.subject) - 3 * self.width:,} characters)"
        problem = f" [{call.problem}]" if call.problem else ""
        place = " [in the background]" if call.is_detached else ""
        line = Text.assemble(
            (call.name, "bold"), f" {subject}" if subject else "", (problem, "red"), (f"{place}  {took}", "dim")
        )
        rows = self.text(line, lead=mark, lead_style=colour) + self._body(call, unfolded)
        if call.diagnostics:
            found = _first("\n".join(call.diagnostics), MOST_LINES if unfolded else DIAGNOSTIC_LINES)
            rows += [row for each in found.split("\n") for row in self.text(each, "yellow", "  ! ", "yellow")]
        return rows

    def _body(self, call: CallView, unfolded: bool) -> list[Row]:
        if call.todos:
            return self._checklist(call.todos, len(call.todos) if unfolded else TODO_LINES)
        has_failed = call.problem not in ("", "denied", "not accepted")
        if call.refusal:
            body = Text(_first(call.refusal, MOST_LINES if unfolded else RESULT_LINES), "dim")
        elif call.diff:
            body = _coloured(_first(call.diff, MOST_LINES if unfolded else DIFF_LINES))
        elif call.done and (unfolded or call.by_user):
            body = Text(_last(call.output, MOST_LINES, MOST_LINES * 100))
        elif call.done and self.display.tool_progress == "verbose":
            body = Text(_first(call.output, RESULT_LINES), "dim")
        elif not call.done or has_failed or (call.name in COMMANDS and not call.problem):
            tail = _last(call.output.rstrip(), LIVE_LINES, LINE_CHARACTERS)
            return self.text(tail, "dim", "  │ ")[-LIVE_LINES - 1 :] if tail else []
        else:
            return []
        return self.text(body, lead="  │ ") if body else []

    def _checklist(self, todos: tuple[tuple[str, str], ...], most: int) -> list[Row]:
        """Draw the todo list. Of a long one, draw the part where the work is."""
        open_items = (at for at, (status, _) in enumerate(todos) if status in ("pending", "in_progress"))
        start = max(min(next(open_items, 0) - 2, len(todos) - most), 0)
        rows = []
        for status, content in todos[start : start + most]:
            box, style = _TODO.get(status, ("[ ]", ""))
            box_style = {"completed": "green", "in_progress": self._accent}.get(status, "dim")
            rows += self.text(" ".join(content[:LINE_CHARACTERS].split()), style, f"  {box} ", box_style)
        if len(todos) > most:
            rows += self.text(f"  … {counted(len(todos) - most, 'more item')}", "dim")
        return rows

    def _rows(self, renderable: RenderableType, width: int) -> list[Row]:
        """Render to rows of printable segments.

        Rows carry no padding, which would wrap when the window narrows. Markdown can decode to control codes.
        """
        rows = self._console.render_lines(renderable, self._console.options.update_width(width), pad=False)
        for row in rows:
            while row and not row[-1].text.strip():
                row.pop()
            row[-1:] = [Segment(last.text.rstrip(), last.style) for last in row[-1:]]
        return [[Segment(printable(piece.text), piece.style) for piece in row] for row in rows]


def is_hidden(shown: Shown, before: Shown | None, display: Display) -> bool:
    """Return whether the display settings hide this item. `before` is the last thing that was not hidden."""
    if isinstance(shown, Replied):
        return not shown.text.strip() and not (shown.reasoning.strip() and display.show_reasoning)
    if not isinstance(shown, CallView) or shown.problem or shown.by_user:
        return False
    repeated = isinstance(before, CallView) and before.name == shown.name and not (shown.diff or shown.todos)
    return display.tool_progress == "off" or (display.tool_progress == "new" and repeated)


def needs_gap(shown: Shown, before: Shown | None, display: Display) -> bool:
    """Return whether a blank row goes between `before` and `shown`."""
    if before is None or display.compact or (isinstance(before, Asked) and isinstance(shown, Said | Notice)):
        return False
    if isinstance(shown, CallView):
        return not isinstance(before, CallView) and not shown.by_user
    return not (isinstance(shown, Notice) and isinstance(before, Said | Notice))


@lru_cache
def _console(accent: str) -> Console:
    return Console(file=io.StringIO(), theme=Theme(styles(accent)), emoji=False, markup=False, highlight=False)


def _coloured(diff: str) -> Text:
    lines = []
    for line in diff.split("\n"):
        is_heading = line.startswith(("--- ", "+++ ", "diff --git ", "index "))
        lines.append(Text(line, "dim" if is_heading else _DIFF.get(line[:1], "")))
    return Text("\n").join(lines)


def _first(text: str, count: int) -> str:
    lines = text.split("\n")
    kept = [line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]}…" for line in lines[:count]]
    more = [f"… {counted(len(lines) - count, 'more line')}"] if len(lines) > count else []
    return "\n".join(kept + more)


def _last(text: str, count: int, characters: int) -> str:
    tail = "\n".join(text[-characters:].split("\n")[-count:])
    return tail if tail == text else f"…\n{tail}"
