"""One session in an editor. It is also that session's plugin, for approvals, diffs and the editor's tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Literal

import acp
from acp import schema
from attrs import evolve

from hermes import (
    Answer,
    Call,
    HermesError,
    Question,
    Session,
    SessionBusy,
    SlashResult,
    Tool,
    ToolResult,
    TurnEnded,
    UserMessage,
    hookimpl,
)
from hermes.cli import for_profile
from hermes.hooks import invoke
from hermes_builtins.approvals.api import describe_question, refusal
from hermes_builtins.context.user_input.api import UserInput, is_shell_line, with_mentions
from hermes_builtins.driver.api import Driver, Ended, Idle, Outcome, Parked
from hermes_builtins.frontends.acp import questions
from hermes_builtins.frontends.acp.joining import QuestionsElsewhere
from hermes_builtins.frontends.acp.updates import KINDS, agent_message, command_answer
from hermes_builtins.frontends.acp.view import EDITORS_OWN, View
from hermes_builtins.slash.api import display_of, run_slash, slash_commands
from hermes_builtins.terminal.api import workplace

Stop = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]
MAX_DIFF_BYTES = 1_000_000
LOOK_SECONDS = 0.5  # for questions and for a holder's death, only while a turn is open in another process
ASKS_FOR_WORDS = "What should I do instead?"


class Thread:
    def __init__(self, client: acp.Client, tools: Sequence[Tool], has_forms: bool) -> None:
        self._client = client
        self._has_forms = has_forms
        self._tools = list(tools)
        self._prompting = asyncio.Lock()
        self._cancelled = False
        self._cancels = 0
        self._shell_lines: set[asyncio.Task[None]] = set()
        self._waits_for_words = False  # the user has refused something, and says why in the next prompt
        self._is_closing = False

    def attach(self, session: Session, cleanup: AsyncExitStack) -> None:
        self.session = session
        self._cleanup = cleanup
        session.options["unattended"] = "hold"  # if the editor goes away, a question waits for its return
        self._view = View(self._client, session)
        self._elsewhere = QuestionsElsewhere(session, self._ask_for_another_process, self._view.say)
        self._looking = asyncio.create_task(self._look_for_questions())

    async def replay(self) -> None:
        await self._view.replay()

    async def prompt(self, message: UserMessage) -> Stop:
        """Act on a prompt. One that comes during a turn runs at once if it is a command, and else joins that turn."""
        try:
            if is_shell_line(message.text):
                return await self._run_shell_line(message.text)
            cancels = self._cancels
            typed = message.text
            result = await self._run_command(typed)
            if result and not result.send:
                return await self._run_turn(None, cancels) if result.go_on else "end_turn"
            if not result and self._elsewhere.answer_in_words(typed):
                return "end_turn"
            if result:
                message = evolve(message, text=result.send) if isinstance(result.send, str) else result.send
            if not result or (isinstance(result.send, str) and result.send in typed):
                message, _, warnings = await with_mentions(self.session, message, message.text)
                self._view.tell(agent_message(f"{warning}\n\n") for warning in warnings)
            return await self._run_turn(message, cancels)
        finally:
            self._view.tell(self._view.updates.receipts())
            await self._view.flush()  # every update comes before the answer

    async def cancel(self) -> None:
        self._cancels += 1
        for task in self._shell_lines:
            task.cancel()
        if self._prompting.locked():
            self._cancelled = True
        if self._prompting.locked() or self.session.history.in_turn:
            await self.session.cancel()

    async def cancel_own_turn(self) -> None:
        """Stop a turn that this thread runs. One that runs elsewhere goes on."""
        self._cancels += 1
        if self._view.runs_here:
            await self.cancel()

    async def aclose(self) -> None:
        self._is_closing = True
        tasks = [*self._shell_lines, self._looking]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._elsewhere.aclose()
        async with self._prompting:
            await self.session.aclose()
            await self._cleanup.aclose()
            await self._view.aclose()

    async def _run_shell_line(self, line: str) -> Stop:
        task = asyncio.create_task(self.session.profile.get(UserInput).run_shell_line(self.session, line))
        self._shell_lines.add(task)
        task.add_done_callback(self._shell_lines.discard)
        await asyncio.wait([task])
        if task.cancelled():
            return "cancelled"
        task.result()
        return "end_turn"

    async def _run_command(self, line: str) -> SlashResult | None:
        name = next(iter(line.split()), "").lower()
        command = (await slash_commands(self.session)).get(name[1:]) if name.startswith("/") else None
        if not command:
            return None
        if command.name in EDITORS_OWN:
            raise HermesError(f"/{command.name} does not work in an editor. Use its own list of threads.")
        result = await run_slash(self.session, line)
        assert result
        self._view.tell(command_answer(result))
        return result

    async def _run_turn(self, message: UserMessage | None, cancels: int) -> Stop:
        """Post the message and run its turn, or with None go on. `cancels` is their count when the prompt came."""
        async with AsyncExitStack() as holding:
            # Held first, or a terminal that has the session open might run the turn, without the editor's tools.
            with suppress(SessionBusy):
                await holding.enter_async_context(self.session.hold())
            return await self._post_and_run(message, cancels)

    async def _post_and_run(self, message: UserMessage | None, cancels: int) -> Stop:
        session = self.session
        when_busy = display_of(session).busy_input_mode if self._prompting.locked() else "steer"
        if message:
            if when_busy == "interrupt":
                await session.cancel()
            self._view.note_typed(message)
            await session.post(message, steer=when_busy == "steer")
        async with self._prompting:
            if self._cancels != cancels:
                await self._take_back(message)
                return "cancelled"
            self._cancelled = False
            self._waits_for_words = False
            self._view.is_prompting = True
            try:
                outcome = await self._run_here_or_wait(go_on=message is None)
            finally:
                self._view.is_prompting = False
            if isinstance(outcome, Ended):
                return self._stop_reason(outcome.turn)
            # With nothing left to do, the turn before has taken the message.
            return self._stop_reason(None if isinstance(outcome, Parked) else TurnEnded("completed"))

    async def _run_here_or_wait(self, go_on: bool) -> Outcome:
        """Run what is due. While another process holds the session, wait for that one to end the turn."""
        session = self.session
        earlier_ending = session.history.ending
        while not self._is_closing:
            logged = self._view.logged
            history = session.history
            is_over = not history.in_turn and history.ending is not earlier_ending
            if is_over and history.ending and not await session.store.inbox(session.id):
                return Ended(history.ending)
            with suppress(SessionBusy):
                async with session.hold():
                    self._view.catch_up()
                    self._view.runs_here = True
                    try:
                        outcome = await session.profile.get(Driver).run(session, go_on=go_on)
                    finally:
                        self._view.runs_here = False
                if isinstance(outcome, Idle) and history.ending and history.ending is not earlier_ending:
                    return Ended(history.ending)
                return outcome
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await logged.wait()
        return Ended(TurnEnded("interrupted"))

    async def _take_back(self, message: UserMessage | None) -> None:
        text = self.session.profile.secrets.mask(message.text) if message else None
        for mail in await self.session.store.inbox(self.session.id):
            if isinstance(mail.content, UserMessage) and self.session.profile.secrets.mask(mail.content.text) == text:
                with suppress(SessionBusy):  # the process that holds the session takes it
                    await self.session.take_back(mail.id)

    def _stop_reason(self, ending: TurnEnded | None) -> Stop:
        if self._waits_for_words and not self._cancelled:
            self._view.tell([agent_message(f"\n\n{ASKS_FOR_WORDS}")])
            return "end_turn"
        if self._cancelled or (ending and ending.status == "interrupted"):
            return "cancelled"
        if ending is None:
            raise HermesError(
                "The turn waits for an answer that the editor did not give. Send a message to be asked again."
            )
        if ending.status == "failed":
            raise HermesError(for_profile(self.session.profile, ending.reason))
        if ending.answer not in ("", self._view.updates.last_reply):  # a plugin has replaced it
            self._view.tell([agent_message(f"\n\n{ending.answer}")])
        if ending.status == "completed":
            return "end_turn"
        self._view.tell([agent_message(f"\n\n{ending.reason}")])
        if ending.status == "refused":
            return "refusal"
        last = self.session.history.last_reply
        return "max_tokens" if last and last.finish == "length" else "max_turn_requests"

    async def _look_for_questions(self) -> None:
        while True:
            logged = self._view.logged
            if not self._view.runs_here:
                with suppress(HermesError):  # the store has failed, which a prompt reports
                    await self._elsewhere.look()
            if self.session.history.in_turn:
                await asyncio.sleep(LOOK_SECONDS)
            else:
                await logged.wait()

    @hookimpl
    async def tools(self) -> list[Tool]:
        return self._tools

    @hookimpl
    async def filter_tools(self, tools: Sequence[Tool]) -> list[Tool]:
        """Leave out `clarify`: in an editor, the model asks in its reply."""
        return [tool for tool in tools if tool.name != "clarify"]

    @hookimpl(trylast=True)
    async def answer_question(self, question: Question) -> Answer | None:
        shown = self._elsewhere.take_over(question.id)  # the editor may show it from before the turn moved here
        if shown and (answer := await shown):
            return answer
        if not question.choices:
            return Answer(question.id, "The user cannot be asked here. Ask in your reply.", by="editor")
        answer = await self._ask(question, can_end_turn=question.call_id in self.session.history.open_calls)
        if not answer:
            await self.cancel()
        return answer or Answer(question.id, "deny", by="editor", note="The user cancelled it.")

    async def _ask_for_another_process(self, question: Question) -> Answer | None:
        self._view.note_asked(question)
        if question.choices:
            return await self._ask(question, can_end_turn=False)
        self._view.say(f"{describe_question(question)}\n\nYour next message answers that.")
        return Answer(question.id, await self._elsewhere.next_prompt(), by="editor")

    async def _ask(self, question: Question, can_end_turn: bool) -> Answer | None:
        """Put a question with choices to the editor. Return None if the user cancels it."""
        self._view.note_asked(question)
        self._view.tell(self._view.updates.announce(question.call_id, question.tool, question.arguments))
        await self._view.flush()
        choice = await questions.choose(self._client, self.session.id, question, self._has_forms or can_end_turn)
        if not choice:
            return None
        if choice != questions.WITH_WORDS:
            return Answer(question.id, choice, by="editor")
        words = await questions.ask_for_words(self._client, self.session.id, question) if self._has_forms else ""
        self._waits_for_words = can_end_turn and not words
        if question.verdicts:
            return refusal(question.id, words)
        return Answer(question.id, words or "keep planning", by="editor")

    @hookimpl
    async def before_step(self, session: Session) -> TurnEnded | None:
        if self._waits_for_words and session is self.session:
            return TurnEnded("interrupted", reason="The user refused a call, and will say why.")
        return None

    @hookimpl
    async def wrap_call(self, call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
        if call.name == questions.PLAN_TOOL:
            # A thread counts as unattended, since it cannot start a turn for a late report. But it can ask about this.
            call.session.attended = True
            try:
                return await proceed(call)
            finally:
                call.session.attended = False
        paths = [str(path) for path in call.access.writes] if KINDS.get(call.name) == "edit" else []
        before = [await invoke(self._read, path) for path in paths]
        result = await proceed(call)
        if paths and result.status == "ok":
            after = [await invoke(self._read, path) for path in paths]
            self._view.updates.diffs[call.id] = [
                schema.FileEditToolCallContent(path=path, old_text=old or None, new_text=new)
                for path, old, new in zip(paths, before, after, strict=True)
                if old is not None and new is not None and old != new
            ]
        return result

    def _read(self, path: str) -> str | None:
        """Read a file for a diff. Return "" if there is no such file, and None if it cannot be shown."""
        try:
            backend = workplace(self.session).backend
            if backend.stat(path).kind != "file":
                return None
            with backend.open(path) as file:
                data = file.read(MAX_DIFF_BYTES + 1)
            return self.session.profile.secrets.mask(data.decode()) if len(data) <= MAX_DIFF_BYTES else None
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeDecodeError, HermesError):
            return None
