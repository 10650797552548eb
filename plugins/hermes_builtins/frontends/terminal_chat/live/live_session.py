"""One session while a screen shows it: its turns are run as mail comes, and its events and status passed on."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from hermes import Answer, Delta, Mail, Record, Rewound, Session, SessionBusy, TurnEnded, UserMessage
from hermes.hooks import describe, log
from hermes_builtins.background.api import work_of
from hermes_builtins.driver.api import Driver, Frontend, Proceed, Used, status_of
from hermes_builtins.frontends.terminal_chat import ScreenOptions
from hermes_builtins.frontends.terminal_chat.live.link import (
    CallView,
    Event,
    Item,
    Loaded,
    Notice,
    Output,
    Piece,
    Said,
    Signal,
    Status,
)
from hermes_builtins.frontends.terminal_chat.live.questions import Questions
from hermes_builtins.frontends.terminal_chat.live.transcript import Transcript
from hermes_builtins.lib.following import follow_others
from hermes_builtins.lib.heartbeats import is_in_heartbeat, is_silent
from hermes_builtins.slash.api import display_of

REFRESH_SECONDS = 1
# Titles and side jobs' costs come a little after a turn. Later only another process can change what is shown.
LIVELY_SECONDS = 30
IDLE_REFRESH_SECONDS = 15
BUSY_SECONDS = 2
JOINED = "This session is running in another process. You see it here, and can steer it and answer it."


class LiveSession(Frontend):
    """The terminal's frontend for one session.

    Attributes:
        echoed: A message that the screen has shown already.
        commanding: Whether a user's command is running.
        runs_privately: Whether that is a `!!command`, which cannot go to the background.
    """

    def __init__(self, session: Session, tell: Callable[[Event], None], cleared: bool) -> None:
        self.session = session
        self._tell = tell
        self.questions = Questions(session, self._ask)
        self.echoed: str | None = None
        self.runs_privately = False
        self.running = self.commanding = self._driving = False
        self._holds_the_log = False
        self._runs_elsewhere = False
        self._has_told_of_joining = False
        self._busy_warning: asyncio.TimerHandle | None = None
        self._stale = asyncio.Event()
        self._last_failure = ""
        self._turn_began = 0.0
        self._last_shown = 0  # the sequence number of the newest record on the screen
        session.attended = True
        session.add_plugin("terminal_user", self.questions)
        self.status = Status(session.id, profile=session.profile.name, workspace=str(session.workspace))
        self.update(opened=time.time(), **self._known_at_once())
        self._load("cleared" if cleared else "opened")
        self._was_left_open = session.history.in_turn  # unless another process turns out to run it
        self._stop_listening = session.listen(self._see)
        self.turns = session.profile.get(Driver).attach(session, self)
        follow = partial(
            follow_others, self.session, lambda: self._last_shown, self._see_others_record, self._see_others_delta
        )
        self._tasks = [asyncio.create_task(self._keep_doing(work)) for work in (self._refresh, follow)]

    def update(self, **changes: Any) -> None:
        status = self.status._replace(**changes)
        busy = self.running or self.commanding
        if not busy:
            status = status._replace(progress="")
        status = status._replace(busy_since=(status.busy_since or time.time()) if busy else 0)
        if status != self.status:
            self.status = status
            self._tell(status)

    def changed(self) -> None:
        self.update(**self._known_at_once())
        self._stale.set()

    def tell_again(self) -> None:
        self._tell(self.status)
        self._load("opened")
        if self.status.question:
            self._tell(self.status.question)

    async def detach(self) -> None:
        self._stop_listening()
        self._tell = lambda _: None
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(self.turns.aclose(), *self._tasks, return_exceptions=True)

    def should_run(self, mail: Sequence[Mail]) -> bool:
        """Leave a message from a chat app to the gateway, which then asks its questions there."""
        messages = [each.content for each in mail if isinstance(each.content, UserMessage)]
        from_chats = [each for each in messages if each.origin == "user" and each.sender]  # a subagent has a sender too
        return not mail or len(from_chats) < len(mail)

    def held_up(self, error: Exception) -> None:
        if not isinstance(error, SessionBusy):
            self._tell(Notice(describe(error), "error"))
        elif self.session.history.in_turn:
            self._note_where_it_runs()
        else:  # most often another screen has taken the same message, and its turn is about to show
            self._cancel_busy_warning()
            warning = Notice(describe(error), "warning")
            self._busy_warning = asyncio.get_running_loop().call_later(BUSY_SECONDS, lambda: self._tell(warning))

    def _cancel_busy_warning(self) -> None:
        if self._busy_warning:
            self._busy_warning.cancel()

    async def run(self, proceed: Proceed, go_on: bool) -> TurnEnded | None:
        session = self.session
        self.running = self.turns.is_busy
        self._driving = True
        self.changed()
        try:
            async with session.hold():
                self._holds_the_log = True
                self._cancel_busy_warning()
                if self._was_left_open and session.history.in_turn:
                    self._tell(Notice("Going on with the turn that was left open."))
                self._was_left_open = False
                if not self._runs_elsewhere:
                    self._turn_began = time.time()
                self._runs_elsewhere = False
                self._catch_up()
                return await proceed(go_on)
        finally:
            self._driving = self._holds_the_log = False
            self.running = self._runs_elsewhere
            self.changed()

    def _see_others_record(self, record: Record) -> None:
        if self._holds_the_log:
            return
        history = self.session.history
        history.extend([record])
        self._note_where_it_runs()
        for each in history.records[self._last_shown :]:
            self._show(each)

    def _see_others_delta(self, delta: Delta) -> None:
        if self._holds_the_log or not self.session.history.in_turn:
            return
        if not self._runs_elsewhere:
            self._note_where_it_runs()
        self._see(delta)

    def _note_where_it_runs(self) -> None:
        is_open = self.session.history.in_turn
        self._was_left_open = False
        if is_open:
            self._cancel_busy_warning()
        if is_open and not self._runs_elsewhere:
            self._turn_began = time.time()
            if not self._has_told_of_joining and not is_in_heartbeat(self.session.history):
                self._has_told_of_joining = True
                self._tell(Notice(JOINED))
        self.running = self._runs_elsewhere = is_open
        self.changed()

    async def _keep_doing(self, work: Callable[[], Awaitable[None]]) -> None:
        """Keep up work that reads the store. A failure, such as a full disk, is told once; the screen stays usable."""
        while True:
            try:
                await work()
            except Exception as error:
                log.debug("The chat could not read its session", exc_info=error)
                if describe(error) != self._last_failure:
                    self._last_failure = describe(error)
                    self._tell(Notice(self._last_failure, "error"))
                await asyncio.sleep(REFRESH_SECONDS)

    async def _refresh(self) -> None:
        last_activity = time.monotonic()
        while True:
            if self._stale.is_set() or self.running or any(item.active for item in self.status.work):
                last_activity = time.monotonic()
            self._stale.clear()
            await self._read_status()
            await asyncio.sleep(REFRESH_SECONDS / 10)  # a burst of records costs one refresh
            is_lively = time.monotonic() - last_activity < LIVELY_SECONDS
            with suppress(TimeoutError):
                # `wait_for` can swallow a cancellation on Python 3.11.
                async with asyncio.timeout(REFRESH_SECONDS if is_lively else IDLE_REFRESH_SECONDS):
                    await self._stale.wait()

    async def _read_status(self) -> None:
        session = self.session
        self.questions.look_in_the_log(self._runs_elsewhere)
        await self.questions.look_for_descendants()
        figures = await status_of(session)
        used = figures.used or Used()
        work = await work_of(session)
        info = await session.store.sessions(1, {"id": session.id})
        waiting = [mail.content for mail in await session.store.inbox(session.id)]
        texts = [each.text for each in waiting if isinstance(each, UserMessage) and each.origin == "user"]
        self.update(
            title=(info[0].title or info[0].preview) if info else "",
            tokens=figures.context_tokens or 0,
            mode=figures.mode,
            cost=used.cost,
            compactions=used.compactions,
            queued=tuple(text for text in texts if text != self.echoed),
            work=tuple(Item(*each[:4], bool(each.steer), bool(each.stop)) for each in work),
            **self._known_at_once(),
        )

    def _known_at_once(self) -> dict[str, Any]:
        session = self.session
        options = session.read_options(ScreenOptions)
        parents = ("",) if self.runs_privately else ("", "session")
        started = session.history.started.values()
        return {
            "can_detach": any(call.name == "terminal" and call.parent in parents for call in started),
            "voice": options.voice,
            "model": session.model.model or session.model.provider,
            "tools": len(session.tools),
            "window": session.info.window or 0,
            "yolo": bool(options.yolo),
            "display": display_of(session),
        }

    def _catch_up(self) -> None:
        """Show what another process has logged. A scrolling screen prints the events, and a full one draws anew."""
        missed = self.session.history.records[self._last_shown :]
        if not missed:
            return
        self.echoed = None  # the echo now stands before these records, or is drawn over
        for record in missed:
            for event in self.transcript.read(record):
                self._tell(event)
        self._load("rewound")

    def _load(self, cause: Any) -> None:
        self._last_shown = len(self.session.history.records)
        self.transcript = Transcript(self.session.profile)
        shown = (event for record in self.session.history.live for event in self.transcript.read(record))
        self._tell(Loaded(cause, tuple(event for event in shown if not isinstance(event, CallView) or event.done)))

    def _ask(self) -> None:
        first = self.questions.first
        if first != self.status.question:
            self.update(question=first)
            if first:
                self._tell(first)

    def _see(self, event: Record | Delta) -> None:
        if isinstance(event, Record):
            self._show(event)
        elif event.kind == "progress":
            self.update(progress=event.text)
        elif event.kind == "notice":
            self._tell(Notice(event.text))
        elif self.transcript.is_in_heartbeat:
            return
        elif event.kind == "output":
            self._tell(Output(event.call_id, event.text))
        else:
            self.update(progress="")
            self._tell(Piece(event.kind, event.text))

    def _show(self, record: Record) -> None:
        if record.seq <= self._last_shown:  # the store's follower may hear of a record before the listener does
            return
        self._last_shown = record.seq
        self._stale.set()
        # A message, or a rewind that opens a turn again, may have come after the run began with nothing to do.
        if self._driving and self.session.history.in_turn:
            self.running = True
            self.update()
        if isinstance(record.entry, Answer) and self.questions.close(record.entry):
            self._tell(Notice(f"Answered on another screen: {record.entry.text}"))
        if isinstance(record.entry, Rewound):
            self._load("rewound")
        if isinstance(record.entry, TurnEnded):
            self.echoed = None
            self.update(last_turn_seconds=time.time() - self._turn_began, progress="")
            if not (self.transcript.is_in_heartbeat and is_silent(record.entry.answer)):
                self._tell(Signal("turn_over"))
        for event in self.transcript.read(record):
            if isinstance(event, Said) and event.text == self.echoed:
                self.echoed = None
            else:
                self._tell(event)
