"""Where an adapter puts what it receives: the sender is checked, and the message is stored for the dispatcher."""

import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from hermes import HermesError, Profile, StateConflict
from hermes_builtins.chats.access import Access
from hermes_builtins.chats.api import Event, Incoming, setting
from hermes_builtins.chats.assembly import JOIN_SECONDS, MAX_TEXT, MOST_FILES
from hermes_builtins.chats.downloads import check_size, fetch_file
from hermes_builtins.chats.options import Route, options_of
from hermes_builtins.chats.questions import choice_in
from hermes_builtins.chats.record_store import RecordStore
from hermes_builtins.chats.records import (
    Address,
    AskedQuestion,
    ChatRecord,
    Conversation,
    Download,
    EventJob,
    InboundMessage,
    ReadPosition,
    Seen,
    StoredFile,
    key_of,
)
from hermes_builtins.chats.registry import all_platforms, is_off
from hermes_builtins.chats.targets import resolve

MOST_PARTS_KEPT = 100
UNREADABLE = "I found nothing that I can read in that message. Send it as text or as a file."


class _Part(NamedTuple):
    """A message that another may join, and when it came."""

    time: float
    message: Incoming
    is_for_the_bot: bool


class InboundQueue:
    """The `api.Inbox` of one platform. `dispatcher.py` watches the records that it stores.

    Args:
        own: The records of the profile that has the bot.
        routed: The records of each profile that chats are routed to, by the profile's name.
    """

    def __init__(self, profile: Profile, platform: str, own: RecordStore, routed: Mapping[str, RecordStore]) -> None:
        self._profile = profile
        self._platform = platform
        self._own = own
        self._routed = routed
        self._access = Access(profile, platform)
        self._recent_parts: deque[_Part] = deque(maxlen=MOST_PARTS_KEPT)

    async def position(self) -> Any:
        record = await self._own.get(ReadPosition, self._platform)
        return record.position if record else None

    async def remember(self, position: Any) -> None:
        record = ReadPosition(id=self._platform, position=position)
        await self._own.update(ReadPosition, record.id, lambda _: record)

    async def mark_as_group(self, chat: str) -> None:
        places = [(self._own, ""), *((records, self._profile.name) for records in self._routed.values())]
        for records, via in places:
            for each in await records.all(Conversation, f"{Address(self._platform, chat, via=via).chat_key}/"):
                if each.private_to != "":
                    await records.update(Conversation, each.id, lambda now: now and evolve(now, private_to=""))

    async def receive(self, message: Incoming | Event) -> bool:
        if isinstance(message, Event):
            return await self._receive_event(message)
        records, address = self._route(message)
        # In a group, only one part of an album or a long text names the bot, and it need not be the first.
        earlier = self._take_earlier_parts(message)
        is_for_the_bot = any(part.is_for_the_bot for part in earlier)
        is_for_the_bot = is_for_the_bot or await self._is_for_the_bot(message, records, address)
        if message.joiner is not None:
            kept = [] if is_for_the_bot else [part.message for part in earlier]
            self._recent_parts.extend(_Part(time.monotonic(), each, is_for_the_bot) for each in (*kept, message))
        if not is_for_the_bot:
            return False
        for part in earlier:
            if not part.is_for_the_bot:
                await self._store(part.message, records, address)
        return await self._store(message, records, address)

    def _take_earlier_parts(self, message: Incoming) -> list[_Part]:
        """Remove and return the parts that the sender has just written in the same place."""
        origin = (message.chat, message.thread, message.user)
        own = [
            part for part in self._recent_parts if (part.message.chat, part.message.thread, part.message.user) == origin
        ]
        for part in own:
            self._recent_parts.remove(part)
        return [part for part in own if time.monotonic() - part.time < JOIN_SECONDS]

    async def _store(self, message: Incoming, records: RecordStore, address: Address) -> bool:
        seen = _seen(address, message.id)
        if await records.get(Seen, seen.id):
            return False
        is_empty = not (message.text.strip() or message.button or message.attachments)
        screened = await self._screened(message)
        if screened is None:
            return False
        message = screened
        if not await self._access.lets_in(message.user):
            await self._offer_pairing_code(message)
            return False
        files, problems = await self._take_files(message, address)
        if is_empty and not message.text:
            problems.append(UNREADABLE)
        if len(message.text) > MAX_TEXT:
            problems.append(f"Your message is over the limit of {MAX_TEXT:,} characters. Send it as a file.")
            message = message._replace(text="")
        writes = records.outgoing(address, "\n".join(problems)) if problems else []
        if message.text.strip() or message.button or files:
            writes += [await self._to_record(records.stamp(), address, message, files), *files]
        return await _store_once(records, seen, writes)

    async def _screened(self, message: Incoming) -> Incoming | None:
        """Return the message as plugins leave it, or None if one drops it."""
        if message.button:
            return message
        given = {"profile": self._profile, "platform": self._platform, "message": message}
        answer = await self._profile.hooks.first("screen_message", pass_on_errors=True, **given)
        if answer is False:
            return None
        return message._replace(text=answer) if isinstance(answer, str) else message

    async def _to_record(
        self, id: str, address: Address, message: Incoming, files: Sequence[StoredFile | Download]
    ) -> InboundMessage:
        profile = self._profile
        sender = f"{self._platform}:{message.user}"
        is_shared = not message.direct and is_off(profile, "group_sessions_per_user")
        member = "" if message.direct or is_shared else message.user
        prompts = {str(chat): text for chat, text in self._setting("channel_prompts", {}).items()}
        return InboundMessage(
            id=id,
            conversation=f"{address.chat_key}/{key_of(message.thread, member)}",
            address=address,
            time=time.time(),
            sender=sender,
            user=await self._session_user(message, is_shared),
            from_owner=await self._access.is_owner(message.user),
            direct=message.direct,
            shown_name=(message.user_name or message.user) if is_shared else "",
            chat_name=message.chat_name or message.user_name,
            text=profile.secrets.mask(message.text),
            context=profile.secrets.mask(message.context[:MAX_TEXT]),
            instructions=str(prompts.get(message.chat, "")),
            button=message.button,
            files=tuple(StoredFile.PREFIX + file.file_id if isinstance(file, Download) else file.key for file in files),
            joiner=message.joiner,
        )

    async def _session_user(self, message: Incoming, is_shared: bool) -> str:
        """Return whose memory, past sessions and jobs the message's session has. The owner's own have no user."""
        if is_shared:
            return f"{self._platform}:group:{message.chat}"
        if not message.direct:  # others read the replies, so nothing from a private chat may be at hand
            return f"{self._platform}:group:{message.chat}:{message.user}"
        if await self._access.is_confirmed_owner(message.user):
            return ""
        return f"{self._platform}:{message.user}"

    async def _receive_event(self, event: Event) -> bool:
        records = self._own
        source = Address(self._platform, event.source)
        address = await resolve(self._profile, event.deliver) if event.deliver else source
        text = self._profile.secrets.mask(event.text[:MAX_TEXT])
        seen = _seen(source, event.id)
        if await records.get(Seen, seen.id):
            return False
        if event.verbatim:
            return await _store_once(records, seen, records.outgoing(address, text))
        id = records.stamp()
        sender = f"{self._platform}:{event.source}"
        message = InboundMessage(
            id=id,
            conversation=f"event/{id}",
            address=address,
            time=time.time(),
            sender=sender,
            user=sender,
            text=text,
            event=EventJob(self._platform, None if event.toolsets is None else list(event.toolsets)),
        )
        return await _store_once(records, seen, [message])

    def _route(self, message: Incoming) -> tuple[RecordStore, Address]:
        """Return the records of the profile that answers this chat, and the chat's address as seen from there."""
        address = Address(self._platform, message.chat, message.thread)
        for route in routes_of(self._profile, self._platform):
            pairs = (route.chat_id, message.chat), (route.thread_id, message.thread), (route.user_id, message.user)
            if all(wanted in ("", given) for wanted, given in pairs):
                if records := self._routed.get(route.profile.lower()):
                    return records, address._replace(via=self._profile.name)
                break
        return self._own, address

    async def _is_for_the_bot(self, message: Incoming, records: RecordStore, address: Address) -> bool:
        def listed(*keys: str) -> set[str]:
            return {id for key in keys for id in self._setting(key, [])}

        if message.direct:
            return True
        allowed = listed("allowed_channels", "allowed_rooms", "allowed_chats")
        if message.chat in listed("ignored_channels") or (allowed and not allowed & {message.chat, "*"}):
            return False
        if message.mentioned or message.button or not self._setting("require_mention", True):
            return True
        if listed("free_response_channels", "free_response_rooms", "free_response_chats") & {message.chat, "*"}:
            return True
        # Whoever has been asked a question here may answer it without naming the bot.
        sender = f"{self._platform}:{message.user}"
        for asked in await records.all(AskedQuestion):
            is_theirs = not asked.from_job and asked.address == address and asked.user == sender
            if is_theirs and choice_in(message.text, asked) is not None:
                return True
        return False

    async def _offer_pairing_code(self, message: Incoming) -> None:
        profile = self._profile
        platform = self._platform
        usual = profile.config.section("unauthorized_dm_behavior", str)
        usual = usual or ("ignore" if all_platforms(profile)[platform].may_be_personal else "pair")
        pairs = self._setting("unauthorized_dm_behavior", usual).lower() == "pair"
        if not (message.direct and pairs and all_platforms(profile)[platform].pairs):
            profile.notify(f"Ignored the {platform} user {message.user}, who is not in {self._access.variable}.")
        elif code := await self._access.new_code(message.user, message.user_name, message.chat):
            command = f"{profile.command} pairing approve {platform} {code}"
            text = f"I don't know you yet. Ask my owner to run this within an hour:\n`{command}`"
            await self._own.write(*self._own.outgoing(Address(platform, message.chat, message.thread), text))

    async def _take_files(self, message: Incoming, address: Address) -> tuple[list[StoredFile | Download], list[str]]:
        """Return the message's files, fetched or to be fetched, and a sentence for each that is left out."""
        files: list[StoredFile | Download] = []
        problems = []
        if len(message.attachments) > MOST_FILES:
            problems.append(f"Only the first {MOST_FILES} files were taken. Send the others in another message.")
        for name, media_type, size, fetch, reference in message.attachments[:MOST_FILES]:
            try:
                check_size(name, size)
                if reference:
                    id = f"{address.chat_key}/{os.urandom(8).hex()}"
                    files.append(
                        Download(id=id, address=address, name=name, media_type=media_type, reference=reference)
                    )
                else:
                    files.append(await fetch_file(name, media_type, fetch))
            except HermesError as error:
                problems.append(str(error))
        return files, problems

    def _setting(self, key: str, default: Any) -> Any:
        return setting(self._profile, self._platform, key, default)


def routes_of(profile: Profile, platform: str) -> list[Route]:
    """List the routes of a platform's chats to other profiles, the narrowest first."""
    routes = [route for route in options_of(profile).profile_routes if route.platform.lower() in ("", platform)]
    return sorted(routes, key=lambda route: (not route.thread_id, not route.chat_id, not route.user_id))


def _seen(address: Address, message_id: str) -> Seen:
    return Seen(id=f"{address.chat_key}/{key_of(message_id)}", time=time.time())


async def _store_once(records: RecordStore, seen: Seen, writes: Sequence[ChatRecord]) -> bool:
    try:
        await records.write(seen, *writes)
    except StateConflict:  # it came twice at once
        return False
    return True
