"""Conversations on messaging platforms. A message goes through these files, in this order:

1. `platforms/`: an adapter, which `listener.py` keeps connected, receives it.
2. `inbound.py` checks the sender (`access.py`) and stores it.
3. `dispatcher.py` sees the stored message. `assembly.py` joins its parts and waits for its files (`downloads.py`),
   and `handler.py` takes it as an answer, a command or a prompt.
4. `conversations.py` finds or opens its session, a `chat_session.py`, which the driver runs.
5. `replies.py` follows the session's log, and puts the reply in the outbox. `progress.py` shows a long turn.
6. `outbox_sender.py` sends it through the adapter.

Each hand-over is a record in the store (`records.py`), so a crash at any point loses nothing.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from hermes import Call, Profile, Question, Session, SlashCommand, Tool, Verdict, hookimpl
from hermes.convert import KeyPath
from hermes.effects import GUARD_SECTION, LETS_IN, LOOSENS, RESTRICTS, RESTRICTS_TO, SENDS_DATA, Effect
from hermes.secrets import is_secret_name
from hermes_builtins.chats.api import ChatHooks, Chats, File
from hermes_builtins.chats.registry import all_platforms, platforms_on

if TYPE_CHECKING:
    from hermes_builtins.chats.record_store import RecordStore

requires = ["driver"]

SENDING_FILES = "To send the user a file from the workspace, write MEDIA:/its/path on a line of its own."
PLATFORM_SETTINGS: Mapping[str, Sequence[Effect]] = {
    "enabled": [LETS_IN.unless(False), RESTRICTS.unless(True)],
    "allowed_users": [LETS_IN, GUARD_SECTION],
    "require_mention": [LETS_IN.unless(True)],
    "unauthorized_dm_behavior": [RESTRICTS.unless("pair")],
    "ignored_channels": [RESTRICTS],
    **{f"allowed_{places}": [RESTRICTS_TO] for places in ("channels", "rooms", "chats")},
    **{f"free_response_{places}": [LETS_IN] for places in ("channels", "rooms", "chats")},
    **{key: [SENDS_DATA] for key in ("base_url", "home_channel", "token", "api_key")},
}


class ChatOptions(NamedTuple):
    origin: Annotated[dict[str, Any] | None, "The chat that the session began in or now answers in."] = None
    in_chat: Annotated[bool, "The gateway has the session open for a chat."] = False


class ChatService:
    """The implementation of `api.Chats`. It also holds the profile's one `RecordStore`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.records: RecordStore | None = None

    def setting(self, platform: str, key: str, default: Any) -> Any:
        from hermes_builtins.chats.options import read_setting

        return read_setting(self._profile, platform, key, default)

    async def send(self, target: str, text: str, files: Sequence[File]) -> bool:
        from hermes_builtins.chats.delivery import deliver
        from hermes_builtins.chats.targets import resolve

        return await deliver(self._profile, await resolve(self._profile, target), text, files)


@hookimpl
def provides() -> Mapping[type, Callable[[Profile], object]]:
    return {Chats: ChatService}


@hookimpl
def session_options() -> list[type]:
    return [ChatOptions]


@hookimpl
def hookspecs() -> object:
    return ChatHooks


@hookimpl
def settings() -> Mapping[str, Any]:
    return {
        "gateway": "hermes_builtins.chats.options:Options",
        "session_reset": "hermes_builtins.chats.options:Reset",
        "streaming.enabled": bool,
        "group_sessions_per_user": Annotated[bool, LOOSENS.unless(True)],
        "unauthorized_dm_behavior": Annotated[str, RESTRICTS.unless("pair")],
        "platforms": dict[str, Any],
    }


@hookimpl
def setting_effects(profile: Profile) -> Mapping[str, Sequence[Effect]]:
    effects: dict[str, Sequence[Effect]] = {}
    for name, platform in all_platforms(profile).items():
        for key, declared in {**PLATFORM_SETTINGS, **platform.effects}.items():
            effects[f"{name}.{key}"] = declared
        for key, declared in platform.effects.items():
            effects[f"platforms.{name}.{key}"] = effects[f"platforms.{name}.extra.{key}"] = declared
    for key, declared in PLATFORM_SETTINGS.items():  # also of a platform whose plugin is yet to be installed
        effects[f"platforms.*.{key}"] = effects[f"platforms.*.extra.{key}"] = declared
    return effects


@hookimpl
def commands() -> Mapping[str, str]:
    return {"pairing": "hermes_builtins.chats.command:pairing", "send": "hermes_builtins.chats.command:send"}


@hookimpl(trylast=True)
async def services(profile: Profile) -> Mapping[str, Callable[[], Awaitable[None]]]:
    from hermes_builtins.chats.dispatcher import dispatch
    from hermes_builtins.chats.listener import listen
    from hermes_builtins.chats.relay import relay

    listeners = {name: partial(listen, profile, name) for name in platforms_on(profile)}
    relays = {"questions": partial(relay, profile)} if listeners else {}
    return {"chats": partial(dispatch, profile), **relays, **listeners}


@hookimpl
async def tools(profile: Profile, session: Session) -> list[Tool]:
    if not session.read_options(ChatOptions).origin and not platforms_on(profile):
        return []
    from hermes_builtins.chats.tool import send_message

    return [send_message]


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    if call.name != "send_message" or call.tool.plugin != "chats":
        return None
    from hermes_builtins.chats.tool import judge

    return await judge(call)


@hookimpl
async def prompt_section(session: Session) -> str | None:
    if not session.read_options(ChatOptions).origin:
        return None
    platform = all_platforms(session.profile).get(session.source)
    if not platform:
        return None
    hint = platform.hint or f"The user writes to you on {platform.label}. Keep replies short, and avoid tables."
    return f"{hint} {SENDING_FILES}" if "read_file" in session.tools else hint


@hookimpl
async def slash_commands(session: Session) -> list[SlashCommand]:
    from hermes_builtins.chats.handoff import hand_off, set_home

    options = session.read_options(ChatOptions)
    if options.origin and options.in_chat:
        return [SlashCommand("sethome", "Make this chat the home channel.", set_home, aliases=("set-home",))]
    return [SlashCommand("handoff", "Carry this session on in a chat.", hand_off, "PLATFORM[:CHAT]")]


@hookimpl(optionalhook=True)
async def owner_ids(profile: Profile) -> list[str]:
    from hermes_builtins.chats.access import Access

    found = []
    for name in all_platforms(profile):
        found += [f"{name}:{user}" for user in await Access(profile, name).confirmed_owners()]
    return found


@hookimpl(optionalhook=True)
def acts_as_owner(profile: Profile, user: str) -> bool:
    from hermes_builtins.chats.access import Access

    platform, _, id = user.partition(":")
    return platform in all_platforms(profile) and id.casefold() == Access(profile, platform).presumed_owner()


@hookimpl(optionalhook=True)
async def prepare_on_worker(session: Session, frontend: str) -> None:
    if frontend == "chats":
        from hermes_builtins.chats.chat_session import prepare_worker

        await prepare_worker(session)


@hookimpl(optionalhook=True)
async def deliver_result(profile: Profile, job: Mapping[str, Any], target: str, text: str, key: str) -> bool | None:
    from hermes_builtins.chats.delivery import deliver_job

    return await deliver_job(profile, job, target, text, key)


@hookimpl(optionalhook=True)
async def owner_channel(
    profile: Profile, key: str
) -> tuple[str, Callable[[Mapping[str, Any], str], Awaitable[bool]]] | None:
    from hermes_builtins.chats.delivery import deliver_job
    from hermes_builtins.chats.targets import owners_chat

    async def send(job: Mapping[str, Any], text: str) -> bool:
        return bool(await deliver_job(profile, job, "owner", text, key))

    address = await owners_chat(profile)
    return (str(address), send) if address else None


@hookimpl(optionalhook=True)
async def current_session(profile: Profile, job: Mapping[str, Any]) -> str | None:
    from hermes_builtins.chats.jobs import session_in_origin

    return await session_in_origin(profile, job)


@hookimpl(optionalhook=True)
async def deliver_turns(profile: Profile, job: Mapping[str, Any], session_id: str, after: int | None) -> bool | None:
    from hermes_builtins.chats import jobs

    return await jobs.deliver_turns(profile, job, session_id, after)


@hookimpl(optionalhook=True)
async def job_identity(profile: Profile, job: Mapping[str, Any]) -> tuple[str, str] | None:
    if not job.get("origin"):
        return None
    from hermes_builtins.chats.jobs import identity_of

    return await identity_of(profile, job)


@hookimpl(optionalhook=True)
async def deliver_question(
    profile: Profile, job: Mapping[str, Any], target: str, session_id: str, question: Question
) -> bool | None:
    from hermes_builtins.chats.delivery import ask_for_job

    return await ask_for_job(profile, job, target, session_id, question)


@hookimpl(optionalhook=True)
async def delivery_problem(profile: Profile, job: Mapping[str, Any], target: str) -> str | None:
    from hermes_builtins.chats.delivery import problem_with

    return await problem_with(profile, job, target)


@hookimpl(optionalhook=True)
async def doctor_checks(profile: Profile, offline: bool) -> Iterable[Any]:
    from hermes_builtins.chats.checks import findings

    return await findings(profile, offline)


@hookimpl(optionalhook=True)
async def gateway_status(profile: Profile) -> list[str]:
    from hermes_builtins.chats.checks import backlog

    return await backlog(profile)


@hookimpl(optionalhook=True)
def gateway_setups(profile: Profile) -> Mapping[str, Callable[[], None]]:
    from hermes_builtins.chats.wizard import set_up

    return {name: partial(set_up, profile, name) for name in all_platforms(profile)}


@hookimpl(optionalhook=True)
def gateway_variables(profile: Profile) -> list[str]:
    return [f"{name.upper()}_" for name in all_platforms(profile)]


@hookimpl(optionalhook=True)
def exclusive_credentials(profile: Profile) -> Iterable[str | KeyPath]:
    for name, platform in all_platforms(profile).items():
        yield from filter(is_secret_name, platform.needs) if platform.exclusive is None else platform.exclusive
        for key in ("token", "api_key"):  # where the original keeps a bot's login
            yield "platforms", name, key
            yield "gateway", "platforms", name, key
