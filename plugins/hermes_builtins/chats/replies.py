"""From a session's log to the outbox. The cursor moves in the same write, so each reply is queued once."""

import asyncio
from contextlib import aclosing

from attrs import evolve

from hermes import Answer, Delta, Note, Question, Record, Reply, Session, TurnEnded, UserMessage
from hermes.cli import for_profile
from hermes.history import opens_turn
from hermes_builtins.chats.media import from_session
from hermes_builtins.chats.progress import TurnProgress
from hermes_builtins.chats.record_store import RecordStore
from hermes_builtins.chats.records import LiveReply, ReplyCursor
from hermes_builtins.chats.targets import latest_in
from hermes_builtins.lib.heartbeats import SILENT, is_in_heartbeat, is_silent, still_in_heartbeat

LIVE_SECONDS = 0.3
PROGRESS_SECONDS = 3
DRAFT_LENGTH = 20_000
WITHHELD = "Others have joined this chat, so I am keeping a private reply out of it. Ask me again."


def is_typed_in_terminal(message: object) -> bool:
    """Return whether the user typed this message in a terminal.

    A chat's messages name their sender, and the terminal's do not.
    """
    return isinstance(message, UserMessage) and message.origin == "user" and not message.sender


async def has_become_a_group(session: Session, cursor: ReplyCursor) -> bool:
    """Return whether this is a person's private session, in a chat that others have joined since."""
    if cursor.event or ":group:" in session.user:
        return False
    latest = await latest_in(session.profile, cursor.address)
    return bool(latest and latest.private_to == "")


class ReplyWriter:
    """Follows one session's log, whichever process runs it.

    Attributes:
        cursor: What is stored of its progress. It moves at the end of each turn.
        last_read: The sequence number of the last record that it has read.
        in_terminal: The user has moved to a terminal, so the session's turns are not delivered.
    """

    def __init__(self, session: Session, records: RecordStore, cursor: ReplyCursor) -> None:
        self.cursor = cursor
        self.last_read = cursor.seq
        self.in_terminal = cursor.in_terminal
        self._session = session
        self._records = records
        self._address = cursor.address
        self._live_id = LiveReply.id_for(cursor.address, session.id)
        self._streams = session.profile.config.section("streaming.enabled", bool)
        self._is_working = False
        self._is_in_heartbeat = cursor.seq >= len(session.history.records) and is_in_heartbeat(session.history)
        self._text = ""  # of the reply that is on its way
        self._writing = asyncio.Lock()
        self._live_is_stale = asyncio.Event()
        self._live_is_stale.set()
        self._progress = TurnProgress(session, records, cursor)
        self._progress_is_stale = asyncio.Event()

    async def follow_log(self) -> None:
        async with aclosing(self._session.store.follow(self._session.id, self.last_read)) as events:
            async for event in events:
                if isinstance(event, Record):
                    await self._on_record(event)
                    self.last_read = event.seq
                    self._progress_is_stale.set()
                else:
                    await self._on_delta(event)
                self._live_is_stale.set()

    async def keep_live_reply(self) -> None:
        """Keep up the record from which the outbox's sender shows typing and a draft."""
        while True:
            await self._live_is_stale.wait()
            await asyncio.sleep(LIVE_SECONDS)  # a burst of deltas costs one write
            self._live_is_stale.clear()
            async with self._writing:
                await self._write_live_reply()

    async def keep_progress(self) -> None:
        """Keep up the record from which the outbox's sender shows a long turn's steps."""
        while True:
            await self._progress_is_stale.wait()
            await asyncio.sleep(PROGRESS_SECONDS)  # this also lets the log be read again after a restart
            await self._progress.wait_until_due()
            self._progress_is_stale.clear()
            async with self._writing:
                if await self._shows_work():
                    await self._progress.write()

    async def delete_records(self) -> None:
        await self._records.delete(LiveReply, self._live_id)
        await self._records.delete(ReplyCursor, self.cursor.id)

    async def _shows_work(self) -> bool:
        """Return whether the chat sees a turn as it goes: typing, a draft and its steps."""
        if self.in_terminal or self.cursor.event or self._is_in_heartbeat:
            return False
        return not await has_become_a_group(self._session, self.cursor)

    async def _write_live_reply(self) -> None:
        live = await self._records.get(LiveReply, self._live_id)
        text = self._session.profile.secrets.mask(self._text)
        if not self._is_working or not await self._shows_work():
            await self._records.write(delete=[live])
        elif not live:
            await self._records.write(LiveReply(id=self._live_id, address=self._address, text=text))
        elif live.text != text:
            await self._records.write(evolve(live, text=text))

    async def _on_delta(self, delta: Delta) -> None:
        if delta.kind == "text" and self._streams:
            self._is_working = True  # the chat may have joined in the middle of the turn
            self._text = (self._text + delta.text)[:DRAFT_LENGTH]
        elif delta.kind == "reset":
            self._text = ""
        elif (
            delta.kind == "notice" and not self.in_terminal and not await has_become_a_group(self._session, self.cursor)
        ):
            await self._records.write(*self._records.outgoing(self._address, delta.text))

    async def _on_record(self, record: Record) -> None:
        entry = record.entry
        self._progress.note(record)
        match entry:
            case UserMessage():
                self._progress.restart_clock(record.time)
                self._is_working = True
                if entry.origin == "user":
                    self.in_terminal = is_typed_in_terminal(entry)
            case Reply(calls=calls) if calls:
                self._is_working = True
                self._text = ""
            case Reply(text) if self._text:
                self._text = text  # the draft has only its start
            case Note() if opens_turn(entry):
                self._progress.restart_clock(record.time)
                self._is_working = True
            case Question() | Answer():
                self._is_working = isinstance(entry, Answer)
            case TurnEnded():
                await self._queue_reply(record.seq, entry)
        self._is_in_heartbeat = still_in_heartbeat(self._is_in_heartbeat, entry)

    async def _reply_to(self, ending: TurnEnded) -> str:
        if self._is_in_heartbeat:  # it was asked for in this chat, wherever the user has typed since
            reply = "" if ending.status == "interrupted" or is_silent(ending.answer) else self._format_ending(ending)
        elif self.in_terminal:
            reply = ""
        else:  # after a stop, the draft's text stays
            reply = self._text if ending.status == "interrupted" else self._format_ending(ending)
        return WITHHELD if reply and await has_become_a_group(self._session, self.cursor) else reply

    async def _receipt_under(self, reply: str, ending: TurnEnded) -> str:
        """Return the receipt for a reply. Of the turns that send none, only one that the user stopped here has it."""
        was_stopped_here = ending.status == "interrupted" and not (self.in_terminal or self._is_in_heartbeat)
        if not ending.receipt or not (reply or was_stopped_here):
            return ""
        return "" if await has_become_a_group(self._session, self.cursor) else self._progress.receipt_of(ending)

    async def _queue_reply(self, seq: int, ending: TurnEnded) -> None:
        records = self._records
        session = self._session
        reply = await self._reply_to(ending)
        text, files, problems = await from_session(session, reply)
        text = "\n".join([text, *problems])
        text = "\n\n".join(filter(None, (text, await self._receipt_under(reply, ending))))
        async with self._writing:
            self._is_working = False
            self._text = ""
            cursor = evolve(self.cursor, seq=seq, in_terminal=self.in_terminal)
            outgoing = records.outgoing(self._address, text, files, session=session.id, ends_turn=True)
            outgoing += await self._progress.closing_records(ending)
            live = await records.get(LiveReply, self._live_id)
            if cursor.event and text:
                await records.write_from_outside(self._address, text, cursor, *outgoing, delete=[live])
            else:
                await records.write(cursor, *outgoing, delete=[live])
            self.cursor = evolve(cursor, revision=cursor.revision + 1)
            self._progress.begin_turn(seq)

    def _format_ending(self, ending: TurnEnded) -> str:
        if ending.answer.strip() == SILENT:
            return ""
        reason = for_profile(self._session.profile, ending.reason)
        if reason and ending.status == "failed":
            reason = f"The turn failed: {reason} /continue takes it up."
        elif reason and ending.status == "unfinished":
            reason = f"The turn is unfinished: {reason} /continue takes it up."
        return "\n\n".join(filter(None, (ending.answer, reason)))
