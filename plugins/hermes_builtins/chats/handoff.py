"""The `/handoff` and `/sethome` commands."""

import time

from hermes import HermesError, Profile, Session
from hermes_builtins.chats import ChatOptions
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import Address, Handoff
from hermes_builtins.chats.targets import home_variable, is_owners_alone, latest_in, owners_chat, resolve

WAITS_SECONDS = 24 * 3600
NOT_TO_A_GROUP = "A session is not handed off to a group, since it holds private memory. Hand it to a private chat."


async def hand_off(session: Session, target: str) -> str:
    from hermes_builtins.chats.delivery import deliver

    if session.user and not session.read_options(ChatOptions).origin:
        raise HermesError("Only the owner can hand a session to a chat.")
    if not target.strip():
        raise HermesError("Name the chat, as in /handoff telegram or /handoff telegram:12345.")
    if session.history.in_turn:
        raise HermesError("A turn is still at work. Stop it or let it end first.")
    address = await _destination(session.profile, target)
    records = await records_of(session.profile)
    handoff = Handoff(id=address.chat_key, session=session.id, until=time.time() + WAITS_SECONDS)
    await records.update(Handoff, handoff.id, lambda _: handoff)
    await deliver(session.profile, address, f"The owner's next message here carries on the session {session.id}.")
    return f"Write to {address} to go on there. To come back: {session.profile.command} -r {session.id}"


async def _destination(profile: Profile, target: str) -> Address:
    """Return the chat that a target names. A platform alone means the owner's private chat there."""
    address = await owners_chat(profile, target.strip().lower()) or await resolve(profile, target)
    latest = await latest_in(profile, address)
    if latest and latest.private_to == "":
        raise HermesError(NOT_TO_A_GROUP)
    if latest and latest.private_to and not address.via and not await is_owners_alone(profile, address):
        who = f"{address.platform}:{latest.private_to}"
        raise HermesError(f"{address} is not an owner's chat. If {who} is you, add that to gateway.owners.")
    return address


async def set_home(session: Session, _: str) -> str:
    address = Address.from_origin(session.read_options(ChatOptions).origin or {})
    secrets = session.profile.secrets
    if address.via:
        raise HermesError(f"This bot belongs to the profile {address.via}. Use the target {address} instead.")
    variable = home_variable(session.profile, address.platform)
    secrets.set(variable, address.chat)
    if address.thread:
        secrets.set(f"{variable}_THREAD_ID", address.thread)
    else:
        secrets.unset(f"{variable}_THREAD_ID")
    return f"This chat is now the home channel: messages for `{address.platform}` come here."
