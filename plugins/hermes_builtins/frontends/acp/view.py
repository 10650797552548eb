"""What an editor is shown of a session: its records and deltas in their order, whichever process makes them."""

import asyncio
from collections.abc import Iterable
from typing import Any

import acp
from acp import schema

from hermes import Answer, Delta, Entry, HermesError, Question, Record, Session, TurnEnded, UserMessage
from hermes.hooks import log
from hermes_builtins.frontends.acp.modes import mode_of
from hermes_builtins.frontends.acp.updates import Updates, agent_message, available_command, text
from hermes_builtins.lib.following import follow_others
from hermes_builtins.slash.api import slash_commands

EDITORS_OWN = ("new", "clear", "resume", "branch", "quit")  # it could not follow them to another session
RETRY_SECONDS = 1


class View:
    """The updates of one thread, on their way to the editor.

    Attributes:
        runs_here: This process runs the turn, so its deltas come through the session and not through the store.
        is_prompting: A prompt waits for its response, which tells how the turn ended.
        logged: Set, and replaced, at each record that is shown.
    """

    def __init__(self, client: acp.Client, session: Session) -> None:
        self.updates = Updates()
        self.runs_here = False
        self.is_prompting = False
        self.logged = asyncio.Event()
        self._client = client
        self._session = session
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._mode = mode_of(session)
        self._last_shown = len(session.history.records)
        self._typed: list[str] = []  # the prompts that the editor shows already, and that are not in the log yet
        self._asked: set[str] = set()
        session.listen(self._see)
        self._tasks = [asyncio.create_task(self._send_updates()), asyncio.create_task(self._keep_following())]

    def tell(self, updates: Iterable[Any]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    def say(self, words: str) -> None:
        self.tell([agent_message(f"\n\n{words}\n\n")])

    async def flush(self) -> None:
        await self._outbox.join()

    async def replay(self) -> None:
        for record in self._session.history.live:
            self.tell(self.updates.of(record.entry, replaying=True))
        await self.flush()

    def note_typed(self, message: UserMessage) -> None:
        self._typed.append(self._session.profile.secrets.mask(message.text))

    def note_asked(self, question: Question) -> None:
        self._asked.add(question.id)

    def catch_up(self) -> None:
        """Show the records that the session's history has gained."""
        for record in self._session.history.records[self._last_shown :]:
            self._last_shown = record.seq
            self._show(record.entry)
            self.logged.set()
            self.logged = asyncio.Event()
        mode = mode_of(self._session)
        if mode != self._mode:
            self._mode = mode
            self.tell([schema.CurrentModeUpdate(current_mode_id=mode)])

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _show(self, entry: Entry) -> None:
        is_from_elsewhere = False
        match entry:
            case UserMessage(words) if words in self._typed:
                self._typed.remove(words)
            case UserMessage():
                is_from_elsewhere = True
            case Answer(id, words, by) if id in self._asked and by not in ("editor", "nobody"):
                self.say(f"Answered on another screen: {words}")
            case TurnEnded(status, reason=reason) if status != "completed" and not self.is_prompting:
                self.say(reason)
        self.tell(self.updates.of(entry, replaying=is_from_elsewhere))
        if not self.is_prompting:
            self.tell(self.updates.receipts())

    def _see(self, event: Record | Delta) -> None:
        if isinstance(event, Record):
            self.catch_up()
        elif not self.updates.is_in_heartbeat:
            self._show_delta(event)

    def _show_delta(self, delta: Delta) -> None:
        if delta.kind == "text":
            self.updates.streamed += delta.text
            self.tell([agent_message(delta.text)])
        elif delta.kind == "reasoning":
            self.tell([schema.AgentThoughtChunk(content=text(delta.text))])
        elif delta.kind == "notice":
            self.tell([schema.AgentThoughtChunk(content=text(f"\n{delta.text}\n"))])
        elif delta.kind == "reset" and self.updates.streamed:
            self.updates.streamed = ""
            self.say("[That reply broke off. It starts again.]")

    async def _keep_following(self) -> None:
        while True:
            try:
                await follow_others(
                    self._session, lambda: self._last_shown, self._see_others_record, self._see_others_delta
                )
            except HermesError as error:  # a prompt meets the same failure of the store, and reports it
                log.debug("The thread could not read its session", exc_info=error)
                await asyncio.sleep(RETRY_SECONDS)

    def _see_others_record(self, record: Record) -> None:
        self._session.history.extend([record])
        self.catch_up()

    def _see_others_delta(self, delta: Delta) -> None:
        if not self.runs_here:
            self._see(delta)

    async def _send_updates(self) -> None:
        found = {command.name: command for command in (await slash_commands(self._session)).values()}
        usable = [available_command(command) for name, command in found.items() if name not in EDITORS_OWN]
        self.tell([schema.AvailableCommandsUpdate(available_commands=usable)])
        while True:
            update = await self._outbox.get()
            try:
                await self._client.session_update(self._session.id, update)
            except Exception as error:  # the editor has gone; the log has it all
                log.debug("An update was not sent", exc_info=error)
            self._outbox.task_done()
