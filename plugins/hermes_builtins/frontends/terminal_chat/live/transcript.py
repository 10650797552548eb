"""From a session's records to what a screen shows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, cast

from hermes import CallFinished, CallStarted, Compacted, Note, Profile, Question, Record, Reply, TurnEnded, UserMessage
from hermes.cli import for_profile, printable
from hermes_builtins.context.user_input.api import SHARED_OUTPUT
from hermes_builtins.frontends.terminal_chat.live.link import CallView, Notice, Replied, Said, Shown
from hermes_builtins.lib.arguments import parsed_object
from hermes_builtins.lib.heartbeats import is_silent, still_in_heartbeat

T = TypeVar("T")
SUBJECT_KEYS = ("command", "pattern", "path", "query", "url", "question", "goal", "name")
_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(\x07|\x1b\\))")


def clean(value: T) -> T:
    """Strip terminal control sequences from an event, or from any part of one."""
    if isinstance(value, str):
        return cast(T, printable(_SEQUENCE.sub("", value)))
    if not isinstance(value, tuple):
        return value
    parts = map(clean, value)
    return cast(T, type(value)(*parts) if hasattr(value, "_fields") else tuple(parts))


class Transcript:
    """A reader that turns a session's records into what a screen shows.

    Feed it each record in order. `open` holds the calls that have no result yet. Of a heartbeat, only the
    answer is shown.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.open: dict[str, CallView] = {}
        self._arguments: dict[str, Mapping[str, Any]] = {}
        self._last_reply = ""
        self.is_in_heartbeat = False

    def read(self, record: Record) -> Iterator[Shown]:
        entry = record.entry
        ends_heartbeat = self.is_in_heartbeat and isinstance(entry, TurnEnded)
        self.is_in_heartbeat = still_in_heartbeat(self.is_in_heartbeat, entry)
        if self.is_in_heartbeat:
            self._last_reply = ""
        elif not (ends_heartbeat and isinstance(entry, TurnEnded) and is_silent(entry.answer)):
            yield from self._read(record)

    def _read(self, record: Record) -> Iterator[Shown]:
        match record.entry:
            case UserMessage(text, images, origin=origin):
                yield Said(text or ("(an image)" if images else ""), origin == "user")
            case Reply(text, calls, reasoning):
                is_repeated = text == self._last_reply and not calls  # the model stands by it after a reminder
                self._last_reply = text
                for call in calls:
                    self._note(call.id, call.name, parsed_object(call.arguments), record.time)
                yield Replied("" if is_repeated else text, reasoning)
            case Question(call_id=id, tool=name, arguments=arguments) if id not in self.open:
                self._note(id, name, arguments, record.time)
            case CallStarted(id, name, arguments, parent):
                yield self._note(id, name, arguments, record.time, parent == "session")
            case CallFinished() as result:
                yield self._finish(result, record.time)
            case Note(plugin, topic) if (plugin, topic) == SHARED_OUTPUT:
                yield Notice("The model gets that output with your next message.")
            case Compacted(summary=summary) if summary:
                yield Notice("Earlier messages were summarised to make room.")
            case TurnEnded(status, answer, reason, receipt):
                if answer and answer != self._last_reply:
                    yield Replied(answer)
                self._last_reply = ""
                if status != "completed":
                    again = "" if status == "refused" else " /continue goes on."
                    told = for_profile(self._profile, reason)
                    yield Notice(f"{told}{again}", "error" if status == "failed" else "warning")
                if receipt:
                    yield Notice(receipt.text)

    def _note(self, id: str, name: str, arguments: Mapping[str, Any], time: float, by_user: bool = False) -> CallView:
        self.open[id] = CallView(id, name, _subject(arguments), time, by_user)
        self._arguments[id] = arguments
        return self.open[id]

    def _finish(self, result: CallFinished, time: float) -> CallView:
        view = self.open.pop(result.call_id, CallView(result.call_id, result.name, "", time))
        arguments = self._arguments.pop(result.call_id, {})
        fields = parsed_object(result.content)
        code = fields.get("exit_code")
        error = str(fields.get("error") or "")
        problem = f"exit {code}" if code else ""
        if result.status != "ok":
            problem = result.status
        elif view.name == "propose_plan" and fields.get("accepted") is False:
            problem = "not accepted"
        body = next((fields[key] for key in ("output", "content") if isinstance(fields.get(key), str)), None)
        if result.status == "interrupted":  # the error is for the model
            error = ""
            body = body or ""
        output = "\n".join(filter(None, (body, error))) if body is not None or error else result.content
        diff = str(fields.get("diff") or "")
        files = fields.get("files_modified")
        if isinstance(files, list) and len(files) == 1:  # the call's line names the file
            diff = re.sub(r"\A--- .*\n\+\+\+ .*\n", "", diff)
        if view.name == "write_file" and fields.get("unchanged"):
            view = view._replace(subject=f"{view.subject} (unchanged)")
        elif view.name == "write_file" and not problem and not diff:
            diff = "\n".join(f"+{line}" for line in str(arguments.get("content", "")).splitlines())
        todos = _todos(fields) if view.name == "todo" else ()
        return view._replace(
            subject=_progress(todos) if todos else view.subject,
            by_user=result.parent == "session",
            done=True,
            seconds=time - view.began,
            problem=problem,
            output=output.rstrip(),
            diff=diff.rstrip("\n"),
            todos=todos,
            diagnostics=tuple(map(str, _list(fields, "diagnostics"))),
            is_detached=view.name == "terminal" and code is None and "session_id" in fields,
            refusal=result.refusal,
        )


def _list(fields: Mapping[str, Any], key: str) -> list[Any]:
    value = fields.get(key)
    return value if isinstance(value, list) else []


def _todos(fields: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    items = (item for item in _list(fields, "todos") if isinstance(item, dict))
    return tuple((str(item.get("status")), str(item.get("content"))) for item in items)


def _progress(todos: tuple[tuple[str, str], ...]) -> str:
    statuses = [status for status, _ in todos if status != "cancelled"]
    return f"{statuses.count('completed')} of {len(statuses)} done"


def _subject(arguments: Mapping[str, Any]) -> str:
    """Return what a call is about: its main argument, the files of a patch, or each task of a list."""
    main = next((arguments[key] for key in SUBJECT_KEYS if arguments.get(key)), None)
    if isinstance(main, str):
        return main
    if isinstance(arguments.get("plan"), str):  # its question shows the rest
        return str(arguments["plan"]).strip().partition("\n")[0].lstrip("# ")[:80]
    files = re.findall(r"^\*\*\* \w+ File: (.*)", str(arguments.get("patch", "")), re.M)
    lists = [value for value in arguments.values() if isinstance(value, list)]
    listed = (each for value in lists for each in value)
    tasks = [str(each.get("goal") or each.get("content") or "")[:80] for each in listed if isinstance(each, dict)]
    return ", ".join(
        files or [*filter(None, tasks)] or (f"{key}={str(value)[:80]}" for key, value in arguments.items())
    )
