"""A single query's events as plain lines: the reply on stdout, all else on stderr."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from typing import Any

import click

from hermes import CallFinished, CallStarted, Delta, Record, Reply
from hermes.cli import printable, warn
from hermes_builtins.lib.arguments import parsed_object

VERBOSE_RESULT_LENGTH = 2000


def describe_call(name: str, arguments: Mapping[str, Any]) -> str:
    main = next((arguments[key] for key in ("command", "pattern", "path", "query") if key in arguments), None)
    return f"{name} {main if isinstance(main, str) else json.dumps(arguments, ensure_ascii=False)[:200]}"


def _error_in(result: CallFinished) -> str:
    error = parsed_object(result.content).get("error") or result.content
    return " ".join(str(error).split())[:200]


def _can_redraw() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


class Screen:
    """Prints a one-shot run. `streamed` is the text of the last reply, if it was printed as it came."""

    def __init__(self, stream: bool, calls: bool, verbose: bool) -> None:
        self._stream = stream
        self._calls = calls or verbose
        self._verbose = verbose
        self._mid_line = self._progress_shown = False
        self.streamed = ""

    def show(self, event: Record | Delta) -> None:
        match event:
            case Delta("text", text) if self._stream and text:
                self._clear_progress()
                click.echo(printable(text), nl=False)
                self._mid_line = not text.endswith("\n")
            case Delta("reset") if self._mid_line:
                self._line("(that reply was cut off and is withdrawn)")
            case Delta("notice", text):
                self._line(text)
            case Delta("progress", text) if _can_redraw() and not self._mid_line:
                width = shutil.get_terminal_size().columns - 1
                click.echo(f"\r\x1b[K{' '.join(printable(text).split())[:width]}", nl=False, err=True)
                self._progress_shown = True
            case Record(entry=Reply(text=text)):
                self.end_line()
                self.streamed = text if self._stream else ""
            case Record(entry=CallStarted(name=name, arguments=arguments)) if self._calls:
                self._line(f"> {describe_call(name, arguments)}")
            case Record(entry=CallFinished() as result) if self._verbose or (self._calls and result.status != "ok"):
                text = result.content[:VERBOSE_RESULT_LENGTH] if self._verbose else _error_in(result)
                self._line(f"  {result.name} {result.status}: {text}")

    def end_line(self) -> None:
        self._clear_progress()
        if self._mid_line:
            click.echo()
            self._mid_line = False

    def _line(self, text: str) -> None:
        self.end_line()
        warn(text)

    def _clear_progress(self) -> None:
        if self._progress_shown:
            click.echo("\r\x1b[K", nl=False, err=True)
            self._progress_shown = False
