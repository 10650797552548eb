"""Finding or opening the session of a conversation: a direct chat, a thread, or one user's part of a group."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

from attrs import evolve

from hermes import HermesError, Opened, Profile, Session
from hermes_builtins.chats.chat_session import ChatSession
from hermes_builtins.chats.copies import copy_for_user
from hermes_builtins.chats.handoff import NOT_TO_A_GROUP, WAITS_SECONDS
from hermes_builtins.chats.options import Reset
from hermes_builtins.chats.questions import Questions
from hermes_builtins.chats.record_store import RecordStore
from hermes_builtins.chats.records import Conversation, Handoff, InboundMessage, ReplyCursor, is_within
from hermes_builtins.driver.api import Driver, Pool

KEPT_OPTIONS = ("display", "yolo")
IN_ANOTHER_CHAT = "That session is at work in another chat. Wait for it, or send /new."


def workspace_of(user: str) -> Path:
    """Return a chat user's folder, relative to the home. The owner's has no user."""
    if not user:
        return Path("workspace")
    name = re.sub(r"[^A-Za-z0-9]+", "-", user)[:40]
    return Path("workspace/users", f"{name}-{hashlib.sha256(user.encode()).hexdigest()[:8]}")


class Conversations:
    """The map from each conversation to its current session. The driver's pool keeps recently used sessions open."""

    def __init__(self, profile: Profile, records: RecordStore) -> None:
        self.records = records
        self.questions = Questions(records)
        self._profile = profile
        self._pool: Pool[ChatSession] = profile.get(Driver).pool()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def use(self, message: InboundMessage, may_reset: bool = False) -> AsyncIterator[ChatSession]:
        """Get the current session of the message's conversation. With `may_reset`, an old one gives way to a new."""
        async with AsyncExitStack() as stack:
            async with self._lock(message.conversation):
                id = await self._current_session_id(message, may_reset)
                await self._take_from_other_chat(id, message)
                chat = await stack.enter_async_context(self._pool.use(id, partial(self._resume, id, message)))
            if chat.conversation != message.conversation:  # another chat has taken it just now
                raise HermesError(IN_ANOTHER_CHAT)
            yield chat

    async def switch(self, message: InboundMessage, session: Session) -> None:
        """Make this the conversation's session, as /new and /resume do. The one before finishes what it is doing."""
        async with self._lock(message.conversation):
            is_the_chats = (session.source, session.user) == (message.address.platform, message.user)
            if not session.history.messages and not is_the_chats:
                # After /new in a session from the terminal, the new one belongs to the chat again.
                await session.aclose()
                session = await self._open(message)
            await self._make_current(session, message)

    def open_in(self, conversation: str) -> list[ChatSession]:
        """List the conversation's open sessions: its current one, and earlier ones that are not yet evicted."""
        return [chat for chat in self._pool if chat.conversation == conversation]

    async def recover(self) -> None:
        """Go on with the sessions that an earlier process had open."""
        for cursor in await self.records.all(ReplyCursor):
            await self.reopen(cursor.id, cursor.conversation)

    async def reopen(self, session_id: str, conversation: str) -> None:
        """Open a session that has a reply cursor, so that its mail is run and its replies are delivered."""
        try:
            async with self._lock(conversation):
                await self._recover(session_id)
        except HermesError as error:
            self._profile.notify(f"A chat's session goes on at its next message: {error}")

    async def wake_parents(self, message: InboundMessage, asker: str) -> None:
        """Wake the conversation's sessions after an answer to a subagent.

        A subagent is run by its parent. In a cluster no process holds a parked parent, so none would see the answer.
        """
        if not self._pool.get(asker) and await self.records.get(Conversation, message.conversation):
            async with self.use(message):
                for chat in self.open_in(message.conversation):
                    chat.running.wake()

    async def keep_options(self, chat: ChatSession) -> None:
        """Store what /busy and /yolo have set, so that it outlasts the session's object."""
        kept = {key: value for key, value in chat.session.options.items() if key in KEPT_OPTIONS}
        current = await self.records.get(Conversation, chat.conversation)
        if current and current.session == chat.session.id and current.options != kept:
            await self.records.update(Conversation, current.id, lambda now: now and evolve(now, options=kept))

    async def aclose(self) -> None:
        await self._pool.aclose()

    def _lock(self, conversation: str) -> asyncio.Lock:
        """Return the lock that is held while the conversation's session is chosen."""
        return self._locks.setdefault(conversation, asyncio.Lock())

    async def _current_session_id(self, message: InboundMessage, may_reset: bool) -> str:
        if handed_off := await self._take_handoff(message):
            return handed_off
        current = await self.records.get(Conversation, message.conversation)
        if not current or (may_reset and await self._is_due_for_reset(current, message)):
            session = await self._open(message)
        elif await self._goes_on(current.session, message, may_reset):
            return current.session
        elif await self._can_be_copied(current.session, message):
            session = await copy_for_user(self._profile, current.session, message.user, self._workspace(message))
        else:  # it was deleted, or its user is no longer an owner, or the chat is no longer private
            session = await self._open(message)
        await self._make_current(session, message)
        return session.id

    async def _goes_on(self, session_id: str, message: InboundMessage, is_prompt: bool) -> bool:
        """Return whether the message goes to the session as it is."""
        user = await self._user_of(session_id)
        if user is None:
            return False
        if user == message.user:
            return True
        if user == message.sender and message.direct:  # a new owner's, which is copied at their next prompt
            return not is_prompt or await self._is_busy(session_id)
        return message.is_owners_own

    async def _can_be_copied(self, session_id: str, message: InboundMessage) -> bool:
        """Return whether the session is the sender's own, in a conversation that is still theirs alone."""
        is_theirs = await self._user_of(session_id) == message.sender and not message.shown_name
        return is_theirs and not await self._is_busy(session_id)

    async def _take_handoff(self, message: InboundMessage) -> str | None:
        """Make the session that waits for the owner in this chat the current one, and return its id."""
        handoff = await self.records.get(Handoff, message.address.chat_key)
        if not handoff or not message.from_owner or not is_within(handoff.until - WAITS_SECONDS, WAITS_SECONDS):
            return None
        if not message.direct:
            await self.records.write(*self.records.outgoing(message.address, NOT_TO_A_GROUP), delete=[handoff])
            return None
        try:
            await self._make_current(await Session.resume(self._profile, handoff.session), message)
        except Exception:
            await self.records.write(delete=[handoff])  # or every later message would fail in the same way
            raise
        await self.records.write(delete=[handoff])  # last, so that a crash does not lose the handoff
        return handoff.session

    async def _user_of(self, session_id: str) -> str | None:
        """Return the session's user, or None if the session has been deleted."""
        if not await self.records.store.read(session_id, -1):
            return None
        if chat := self._pool.get(session_id):
            return chat.session.user
        first, *_ = await self.records.store.read(session_id)
        return cast(Opened, first.entry).user

    async def _is_busy(self, session_id: str) -> bool:
        chat = self._pool.get(session_id)
        return bool(chat and await chat.is_busy())

    async def _is_due_for_reset(self, current: Conversation, message: InboundMessage) -> bool:
        reset = self._profile.config.section("session_reset", Reset)
        if not reset.is_due(self._profile, current.last_message_at, message.time):
            return False
        return not await self._is_busy(current.session)

    async def _make_current(self, session: Session, message: InboundMessage) -> None:
        """Point the conversation at this session, and hand the object to the pool or else close it."""

        def pointed_at_it(old: Conversation | None) -> Conversation:
            return Conversation(
                id=message.conversation,
                session=session.id,
                address=message.address,
                chat_name=message.chat_name,
                last_message_at=message.time,
                outside_seen_until=old.outside_seen_until if old else 0,
                user=message.user,
                private_to=message.private_to,
            )

        is_pooled = False
        try:
            await self._take_from_other_chat(session.id, message)
            await self.records.update(Conversation, message.conversation, pointed_at_it)
            async with self._pool.use(session.id, partial(self._attach, session, message)) as chat:
                is_pooled = chat.session is session
        finally:
            if not is_pooled:
                await session.aclose()

    async def _take_from_other_chat(self, session_id: str, message: InboundMessage) -> None:
        other = self._pool.get(session_id)
        if other and other.conversation != message.conversation:
            if await other.is_busy():
                raise HermesError(IN_ANOTHER_CHAT)
            await self._pool.evict(session_id)

    async def _open(self, message: InboundMessage) -> Session:
        event = message.event
        options: dict[str, Any] = {"origin": message.address.as_origin()}
        if event and event.toolsets is not None:
            options["toolsets"] = event.toolsets
        workspace = self._workspace(message)
        source = event.source if event else message.address.platform
        return await Session.open(self._profile, workspace=workspace, source=source, user=message.user, options=options)

    def _workspace(self, message: InboundMessage) -> Path:
        folder = self._profile.home / workspace_of("" if message.is_owners_own else message.user)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    async def _resume(self, session_id: str, message: InboundMessage) -> ChatSession:
        return await self._attach(await self._load(session_id), message)

    async def _load(self, session_id: str) -> Session:
        """Resume a session. Its folder follows a profile that was renamed, or restored elsewhere."""
        session = await Session.resume(self._profile, session_id)
        inside = re.search(r"/(workspace(/users/[^/]+)?)$", session.workspace.as_posix())
        if not inside or session.workspace.is_dir() or not (moved := self._profile.home / inside[1]).is_dir():
            return session
        if session.history.in_turn:  # its open calls were meant for the other folder
            return session
        await session.aclose()
        return await Session.resume(self._profile, session_id, workspace=moved)

    async def _attach(self, session: Session, message: InboundMessage) -> ChatSession:
        """Send the session's replies to the message's chat from now on."""
        cursor = await self.records.get(ReplyCursor, session.id)
        if not cursor or cursor.conversation != message.conversation:
            moved = ReplyCursor(
                id=session.id,
                revision=cursor.revision if cursor else 0,
                conversation=message.conversation,
                address=message.address,
                sender=message.sender,
                seq=len(session.history.records),
                event=message.event,
            )
            cursor = await self.records.save(moved)
        return await self._build(session, cursor)

    async def _recover(self, session_id: str) -> None:
        cursor = await self.records.get(ReplyCursor, session_id)
        if not cursor or self._pool.get(session_id):  # a message has come first
            return
        if not await self.records.store.read(session_id, cursor.seq - 1):  # the session was deleted
            await self.records.write(delete=[cursor])
            return

        async def resume() -> ChatSession:
            return await self._build(await self._load(session_id), cursor)

        async with self._pool.use(session_id, resume):
            pass  # the pool runs it from now on

    async def _build(self, session: Session, cursor: ReplyCursor) -> ChatSession:
        current = await self.records.get(Conversation, cursor.conversation)
        if current and current.session == session.id:
            session.options.update(current.options)
        return ChatSession(session, self.records, self.questions, cursor)
