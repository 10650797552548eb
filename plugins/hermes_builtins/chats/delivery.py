"""Messages from outside a conversation: `hermes send`, `send_message` and jobs' results."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hermes import HermesError, Opened, Profile, Question, Session, Setup
from hermes.convert import did_you_mean
from hermes.hooks import describe, invoke
from hermes_builtins.chats.access import may_reach_any_chat
from hermes_builtins.chats.api import File, SlowDown
from hermes_builtins.chats.listener import connected, sole_sender
from hermes_builtins.chats.media import read_local, take_files
from hermes_builtins.chats.outbox_sender import OutboxSender
from hermes_builtins.chats.questions import queue_for_owner
from hermes_builtins.chats.record_store import RecordStore, records_of
from hermes_builtins.chats.records import Address, AskedQuestion, OutboxItem, Refusal, Seen, key_of
from hermes_builtins.chats.registry import all_platforms, platforms_on
from hermes_builtins.chats.targets import homes, is_owners_alone, is_private_to, owners_chat, resolve

WAIT_SECONDS = 30
TAKE_OVER_SECONDS = 0.5  # another `hermes send` may end without having sent ours


async def deliver(profile: Profile, address: Address, text: str, files: Sequence[File] = (), key: str = "") -> bool:
    """Send through the outbox, and return False if it still waits there. With no gateway, this process sends it.

    Of several calls with the same `key`, only the first queues a message.
    """
    records = await records_of(profile)
    marks = [Seen(id=key_of("sent", key), time=time.time())] if key else []
    if marks and await records.get(Seen, marks[0].id):
        waiting, _ = await records.outbox(f"{address.chat_key}/")
        return not waiting or await _wait_until_sent(profile, address, waiting[-1].id)
    text = profile.secrets.mask(text)
    item, *stored_files = records.outgoing(address, text, files)
    await records.write_from_outside(address, text, item, *stored_files, *marks)
    return await _wait_until_sent(profile, address, item.id)


async def _wait_until_sent(profile: Profile, address: Address, item_id: str) -> bool:
    records = await records_of(profile)
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            while await records.get(OutboxItem, item_id):
                await _send_unless_another_does(profile, records, address)
                with suppress(TimeoutError):
                    async with asyncio.timeout(TAKE_OVER_SECONDS):
                        await _until_gone(records, item_id)
    except TimeoutError:
        return False
    except Exception as error:
        profile.notify(f"{address} could not be reached: {describe(error)}")
        return False
    stamp = item_id.rpartition("/")[2]
    if refusals := await records.all(Refusal, f"{stamp}/"):
        raise HermesError(f"{address} refused the message: {refusals[0].reason}")
    return True


async def _until_gone(records: RecordStore, item_id: str) -> None:
    async with aclosing(records.changes()) as changes:
        async for _ in changes:
            if not await records.get(OutboxItem, item_id):
                return


async def _send_unless_another_does(profile: Profile, records: RecordStore, address: Address) -> None:
    if address.via:
        return
    with sole_sender(profile, address.platform) as is_ours:
        if is_ours:
            async with connected(profile, address.platform) as adapter:
                sender = OutboxSender(profile, records, address.platform, adapter)
                items, _ = await records.outbox(f"{address.chat_key}/")
                try:
                    for item in items:
                        await sender.deliver(item.id)
                except SlowDown as pause:
                    await asyncio.sleep(pause.seconds)


async def deliver_job(profile: Profile, job: Mapping[str, Any], target: str, text: str, key: str = "") -> bool | None:
    addresses = await _addresses(profile, job, target)
    if not addresses:
        return None
    folder = Path(job.get("workdir") or profile.home / job.get("workspace", "workspace")).expanduser()
    opened = Opened(Setup(), str(folder), "cron", job.get("runs_as") or job.get("user") or "")
    session = Session(profile, await profile.store(), "delivery", opened, None)
    async with session:  # never stored: it stands for the run, which may have had none
        text, files, problems = await invoke(take_files, text, partial(read_local, profile, session=session))
    for address in addresses:
        # The key leaves out the chat, since `owner` may lead to another one by the time of a second attempt.
        own_key = f"{key}/{address.platform}" if key and target.strip().lower() == "all" else key
        await deliver(profile, address, "\n".join([text, *problems]), files, own_key)
    return True


async def ask_for_job(
    profile: Profile, job: Mapping[str, Any], target: str, asker: str, question: Question
) -> bool | None:
    """Send a job's approval question to its chat, and return True.

    Return None if it was not queued, as when the job has several chats: a question can wait in only one.
    """
    addresses = await _addresses(profile, job, target)
    if len(addresses) != 1 or not question.verdicts:
        return None
    records = await records_of(profile)
    who_asks = f"The job {job['name']}"
    item = await queue_for_owner(records, who_asks, job.get("user") or "", addresses[0], asker, question)
    if not item:
        asked = await records.get(AskedQuestion, question.id)
        return True if asked and asked.address == addresses[0] else None
    await _wait_until_sent(profile, addresses[0], item.id)
    return True


async def problem_with(profile: Profile, job: Mapping[str, Any], target: str) -> str | None:
    try:
        if await _addresses(profile, job, target):
            return None
    except HermesError as error:
        return str(error)
    name = target.partition(":")[0].strip().lower()
    platforms = all_platforms(profile)
    others_deliver = any(impl.plugin_name != "chats" for impl in profile.hooks.impls("deliver_result"))
    if others_deliver and not did_you_mean(name, platforms, cutoff=0.8):
        return None  # a word unlike any platform's name may be theirs
    hint = did_you_mean(name, [*platforms, "local", "origin", "owner"])
    return f"There is no platform {name!r}.{hint} Use local, or a target from `{profile.command} send --list`."


async def _addresses(profile: Profile, job: Mapping[str, Any], target: str) -> list[Address]:
    """Return where a job's target leads, or nothing if it names no platform."""
    origin = Address.from_origin(job.get("origin") or {})
    word = target.strip().lower()
    if word == "owner":
        chat = await owners_chat(profile)
        addresses = [chat] if chat else []
    elif word == "all":
        addresses = homes(profile)
        if not addresses:
            raise HermesError("No platform has a home channel. Send /sethome in a chat.")
    elif (origin.platform if word == "origin" else word.partition(":")[0]) not in all_platforms(profile):
        return []
    elif word in ("origin", origin.platform):
        if not origin.via and origin.platform not in platforms_on(profile):
            raise HermesError(f"{origin.platform} is not set up. Run `hermes gateway setup {origin.platform}`.")
        if job.get("private") and not await is_owners_alone(profile, origin):
            raise HermesError(f"{origin} is no longer an owner's private chat. Set deliver to owner, or name a chat.")
        if _is_from_a_guests_own_chat(job) and not await is_private_to(profile, origin, job["user"]):
            raise HermesError(f"{origin} is no longer its maker's private chat. Make the job again where it belongs.")
        addresses = [origin]
    else:
        addresses = [await resolve(profile, target)]
    is_elsewhere = any(address.chat_key != origin.chat_key for address in addresses)
    if is_elsewhere and not await may_reach_any_chat(profile, job.get("user") or ""):
        raise HermesError(f"Only the owner's jobs can deliver to {target}. Set deliver to origin.")
    return addresses


def _is_from_a_guests_own_chat(job: Mapping[str, Any]) -> bool:
    """Return whether the job runs with the private memory of the chat user who made it."""
    user = str(job.get("runs_as") or job.get("user") or "")
    is_a_persons = user.startswith(f"{job['origin'].get('platform')}:") and ":group:" not in user
    return is_a_persons and bool(job.get("workspace"))
