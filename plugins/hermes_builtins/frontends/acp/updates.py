"""From a session's entries to the updates that an editor shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from acp import schema

from hermes import CallFinished, CallStarted, Entry, Note, Reply, SlashCommand, SlashResult, TurnEnded, UserMessage
from hermes_builtins.context.user_input.api import SHARED_OUTPUT
from hermes_builtins.lib.arguments import parsed_object
from hermes_builtins.lib.heartbeats import is_silent, still_in_heartbeat
from hermes_builtins.slash.api import split_diffs

KINDS: Mapping[str, Any] = {
    "read_file": "read",
    "skill_view": "read",
    "write_file": "edit",
    "patch": "edit",
    "search_files": "search",
    "web_search": "search",
    "web_extract": "fetch",
    "terminal": "execute",
    "execute_code": "execute",
    "todo": "think",
    "propose_plan": "switch_mode",
}
SUBJECTS = ("command", "pattern", "path", "query", "url", "goal", "name")
DIAGNOSTIC_LINES = 10
ASIDE = "[Not from the user]"  # how a plugin's word to the model begins, such as late diagnostics


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def agent_message(words: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=text(words))


def fenced(words: str, language: str = "") -> str:
    """Wrap text in a code block, since editors render Markdown."""
    fence = "```"
    while fence in words:
        fence *= 2
    return f"{fence}{language}\n{words}\n{fence}"


def code_block(words: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text(fenced(words)))


def available_command(command: SlashCommand) -> schema.AvailableCommand:
    takes = {"hint": command.usage} if command.usage else None
    return schema.AvailableCommand.model_validate({"name": command.name, "description": command.help, "input": takes})


def command_answer(result: SlashResult) -> Iterator[schema.AgentMessageChunk]:
    """Show a slash command's result. The protocol reaches neither the editor's input box nor the clipboard."""
    for part, is_diff in split_diffs(result.text):
        shown = fenced(part, "diff" if is_diff else "") if "\n" in part else part
        yield agent_message(f"{shown}\n\n")
    if result.draft:
        yield agent_message(f"To send again:\n\n{fenced(result.draft)}\n\n")
    if result.copy:
        yield agent_message(f"The agent cannot reach the clipboard. Copy it from here:\n\n{fenced(result.copy)}\n\n")


def call_fields(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    subject = next((str(arguments[key]) for key in SUBJECTS if arguments.get(key)), "")
    title = f"{name}: {' '.join(subject.split())[:200]}" if subject else name
    return {"title": title, "kind": KINDS.get(name, "other"), "raw_input": dict(arguments)}


class Updates:
    """Turns entries into updates. It keeps each running call's `diffs`, and the reply's text `streamed` so far."""

    def __init__(self) -> None:
        self.diffs: dict[str, list[Any]] = {}
        self.streamed = self.last_reply = ""
        self.is_in_heartbeat = False
        self._is_after_aside = False
        self._announced: set[str] = set()
        self._receipts: list[str] = []

    def receipts(self) -> Iterator[schema.AgentMessageChunk]:
        """Yield the receipts that are not shown yet. They wait, so that they come under all that ends a turn."""
        while self._receipts:
            yield agent_message(f"\n\n`{self._receipts.pop(0)}`")

    def announce(self, id: str, name: str, arguments: Mapping[str, Any]) -> Iterator[Any]:
        if id not in self._announced:
            self._announced.add(id)
            yield schema.ToolCallStart(tool_call_id=id, status="pending", **call_fields(name, arguments))

    def of(self, entry: Entry, replaying: bool = False) -> Iterator[Any]:
        was_in_heartbeat = self.is_in_heartbeat
        self.is_in_heartbeat = still_in_heartbeat(was_in_heartbeat, entry)
        if was_in_heartbeat and isinstance(entry, TurnEnded):
            if entry.answer and not is_silent(entry.answer):
                yield agent_message(f"\n\n{entry.answer}")
                yield from self._of(entry, replaying=True)  # its receipt
        elif not self.is_in_heartbeat:
            yield from self._of(entry, replaying)

    def _of(self, entry: Entry, replaying: bool) -> Iterator[Any]:
        match entry:
            case UserMessage(words, images, origin="user") if replaying:
                yield schema.UserMessageChunk(content=text(words))
                for image in images:
                    block = schema.ImageContentBlock(data=image.base64, mime_type=image.media_type)
                    yield schema.UserMessageChunk(content=block)
            case UserMessage(words) if entry.origin != "user" and words.startswith(ASIDE):
                self._is_after_aside = True
                yield schema.AgentThoughtChunk(content=text(f"\n{words.removeprefix(ASIDE).strip()}\n"))
            case Reply(words, calls, reasoning):
                if reasoning and replaying:
                    yield schema.AgentThoughtChunk(content=text(reasoning))
                is_repeated = self._is_after_aside and words == self.last_reply  # it stands after a reminder
                if words.startswith(self.streamed) and words != self.streamed and not is_repeated:
                    yield agent_message(words.removeprefix(self.streamed))
                self.streamed = ""
                self.last_reply = words
                self._is_after_aside = False
                for call in calls:
                    yield from self.announce(call.id, call.name, parsed_object(call.arguments))
            case CallStarted(id, name, arguments):
                yield from self.announce(id, name, arguments)
                yield schema.ToolCallProgress(tool_call_id=id, status="in_progress", **call_fields(name, arguments))
            case CallFinished(id, name, content, status):
                yield from self.announce(id, name, {})
                self._announced.discard(id)
                diffs = self.diffs.pop(id, [])
                yield schema.ToolCallProgress(
                    tool_call_id=id,
                    status="completed" if status == "ok" else "failed",
                    content=[*(diffs or [code_block(_readable(content))]), *_diagnostics(content)],
                    locations=[schema.ToolCallLocation(path=diff.path) for diff in diffs] or None,
                )
            case TurnEnded(receipt=receipt) if receipt:
                self._receipts.append(receipt.text)
                if replaying:
                    yield from self.receipts()
            case Note(plugin, topic) if (plugin, topic) == SHARED_OUTPUT and not replaying:
                yield agent_message("The model gets that output with your next message.\n\n")
            case Note("todo", "list", {"items": items} | items):  # version 1 was the bare list
                kept = (item for item in items if item["status"] != "cancelled")
                steps = [schema.PlanEntry(content=i["content"], status=i["status"], priority="medium") for i in kept]
                yield schema.AgentPlanUpdate(entries=steps)


def _diagnostics(content: str) -> list[schema.ContentToolCallContent]:
    found = parsed_object(content).get("diagnostics")
    if not found or not isinstance(found, list):
        return []
    more = [f"and {len(found) - DIAGNOSTIC_LINES} more"] if len(found) > DIAGNOSTIC_LINES else []
    return [code_block("\n".join([*map(str, found[:DIAGNOSTIC_LINES]), *more]))]


def _readable(content: str) -> str:
    fields = parsed_object(content)
    parts = [fields[key] for key in ("output", "content", "diff", "error") if isinstance(fields.get(key), str)]
    if fields.get("exit_code"):
        parts.append(f"[exit code {fields['exit_code']}]")
    if not parts:
        return content
    return "\n".join(filter(None, parts)) or "[no output]"
