"""Adding a messaging platform, and sending to a chat. `hermes_builtins.chats.contract` tests an adapter."""

# mypy: disable-error-code="empty-body"
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from hermes import HermesError, Profile, Session, hookspec
from hermes.effects import Effect

__all__ = [
    "Adapter",
    "Attachment",
    "Event",
    "File",
    "Inbox",
    "Incoming",
    "MenuCommand",
    "Outgoing",
    "Platform",
    "SlowDown",
    "Undeliverable",
    "blocks",
    "send_to_chat",
    "setting",
]

MAX_FILE_BYTES = 20_000_000


class File(NamedTuple):
    """A file that is sent to a chat, or was fetched from one."""

    name: str
    media_type: str
    data: bytes


class Attachment(NamedTuple):
    """A file that came with a message. It is fetched only if the sender is let in and `size` is within the limit.

    Attributes:
        reference: What `Adapter.download` needs to fetch it, even after a restart. With one, the message is stored at
            once and the file comes later. Without one, `Inbox.receive` waits for `fetch`.
    """

    name: str
    media_type: str
    size: int
    fetch: Callable[[], Awaitable[bytes]]
    reference: str = ""


class Incoming(NamedTuple):
    """A message, or the press of a `button`. `id` is unique in the chat, and the same when it is delivered again.

    Pass on a message of a kind that you cannot read with no text: its sender is then told so.

    Attributes:
        text: What was written, without the bot's own name.
        direct: Only this user and the bot are in the chat. An owner's private memory is used only then.
        mentioned: It names the bot, or replies to it.
        context: For the model alone, such as the message that this one quotes.
        joiner: Set it on what may be one part of an album, or of a long text that the app has cut. The sender's next
            message is then waited for a moment and joins this one, with `joiner` between the two texts.
    """

    id: str
    chat: str
    user: str
    text: str = ""
    thread: str = ""
    direct: bool = True
    mentioned: bool = False
    attachments: Sequence[Attachment] = ()
    button: str = ""
    context: str = ""
    user_name: str = ""
    chat_name: str = ""
    joiner: str | None = None


class Event(NamedTuple):
    """Work from a program that the adapter has authenticated. It runs in a new session, with nobody to ask.

    The answer goes to the target `deliver`, or else back to `source` as a chat. `verbatim` text goes there as it is.
    """

    id: str
    source: str
    text: str
    deliver: str = ""
    toolsets: Sequence[str] | None = None
    verbatim: bool = False


class Outgoing(NamedTuple):
    """One message: Markdown `text` that fits the adapter's limit, or a `file`.

    Attributes:
        buttons: Each is a label, and the value that comes back as `Incoming.button`.
        key: The same when this is sent again after a crash, for platforms that drop repeats.
    """

    chat: str
    thread: str = ""
    text: str = ""
    file: File | None = None
    buttons: Sequence[tuple[str, str]] = ()
    key: str = ""


class MenuCommand(NamedTuple):
    """A slash command for the app's menu. `name` has no slash, and `usage` shows its arguments, if it takes any."""

    name: str
    help: str
    usage: str = ""


class Undeliverable(HermesError):
    """The platform refuses this message for good. After any other error it is sent again."""


class SlowDown(Exception):
    """The platform asks for a pause."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"the platform asks for a pause of {seconds:g} s")
        self.seconds = seconds


class Inbox(Protocol):
    """Where an adapter puts what it receives."""

    async def receive(self, message: Incoming | Event) -> bool:
        """Store a message. Acknowledge it to the platform only after this returns.

        Returns:
            False if it was dropped or has come before.
        """

    async def mark_as_group(self, chat: str) -> None:
        """Say that a chat has more readers than one, if a private chat can gain members on this platform.

        Nothing private is sent there from then on, until a message comes that is `direct`.
        """

    async def position(self) -> Any:
        """Return what `remember` was last given, in this process or an earlier one; else None."""

    async def remember(self, position: Any) -> None:
        """Keep a JSON value that says how far the platform's messages have been read."""


class Adapter:
    """A connection to one platform. Override `listen` and `send`, and what else the platform can do.

    Attributes:
        max_length: The limit of one message, as `length` counts.
        has_buttons: Whether `Outgoing.buttons` are shown.
        can_edit: Whether `edit` works. Only then is a long turn's progress shown.
        has_menu: Whether `set_menu` works.
    """

    max_length = 4000
    has_buttons = False
    can_edit = False
    has_menu = False

    def length(self, text: str) -> int:
        """Count a text as the platform does for `max_length`."""
        return len(text)

    def interval(self, chat: str) -> float:
        """Return the seconds to leave after each message or edit in this chat."""
        return 1

    async def connect(self) -> None:
        """Log in, so that `send` works. `hermes send` does this and never listens."""

    async def listen(self, inbox: Inbox) -> None:
        """Pass on messages in order, but never the bot's own, until cancelled. After an error a new adapter is made."""
        raise NotImplementedError

    async def send(self, message: Outgoing) -> str:
        """Send a message, and return its id. Whatever the text says, do not notify a whole group.

        Raises:
            Undeliverable: The platform refuses it for good.
            SlowDown: The platform asks for a pause.
        """
        raise NotImplementedError

    async def edit(self, id: str, message: Outgoing) -> None:
        """Replace a message's text. The same text again is no error."""
        raise NotImplementedError

    async def set_menu(self, commands: Sequence[MenuCommand], user: str) -> None:
        """Replace the app's command menu: everyone's if `user` is empty, or else that owner's own.

        This is called at each connection. Leave out what the app cannot show; the most useful commands come first.
        Pass on a chosen command as the text `/name arguments`.
        """
        raise NotImplementedError

    async def download(self, reference: str) -> bytes:
        """Fetch the file that an `Attachment.reference` names."""
        raise NotImplementedError

    def attachment(self, name: str, media_type: str, size: int, reference: str) -> Attachment:
        """Return an attachment that `download` fetches."""
        return Attachment(name, media_type, size, lambda: self.download(reference), reference)

    async def typing(self, chat: str, thread: str) -> None:
        """Show for some seconds that the bot is at work."""

    async def aclose(self) -> None:
        """Disconnect. This is also called when `connect` has failed."""


class Platform(NamedTuple):
    """What the hook `platforms` offers of a messaging platform.

    Attributes:
        label: Its name for people.
        build: Makes its adapter. This runs on a thread, so it may import slow libraries.
        needs: Variables, each with a hint for `hermes gateway setup`. The platform is on when all are set.
        is_on: Decides that in place of `needs`.
        hint: A sentence for the system prompt.
        has_users: False where only events come.
        pairs: Whether strangers are offered a pairing code.
        may_be_personal: Its account may be the owner's own, whose contacts then write to it. So strangers get a code
            only if `unauthorized_dm_behavior` is set to `pair`.
        thread_mark: What parts a chat from its thread in a target. Whatever follows its colon starts the thread's id.
        extra: The extra that installs `modules`.
        modules: What must be installed.
        allowed: The variable that lists its users; by default NAME_ALLOWED_USERS.
        allow_all: The variable that lets everyone in; by default NAME_ALLOW_ALL_USERS.
        home: The variable that names its home channel; by default NAME_HOME_CHANNEL.
        exclusive: The variables that only one running bot can hold; by default the secrets among `needs`.
        effects: The effects of the keys that its adapter reads with `setting`.
        user_pattern: A regular expression that each user's id matches, in any letter case.
        user_example: An id, to show people who would otherwise give their name in the app.
    """

    label: str
    build: Callable[[Profile], Adapter]
    needs: Mapping[str, str] = {}
    is_on: Callable[[Profile], bool] | None = None
    hint: str = ""
    has_users: bool = True
    pairs: bool = True
    thread_mark: str = ":"
    extra: str = ""
    modules: Sequence[str] = ()
    allowed: str = ""
    allow_all: str = ""
    home: str = ""
    exclusive: Sequence[str] | None = None
    effects: Mapping[str, Sequence[Effect]] = {}
    may_be_personal: bool = False
    user_pattern: str = ".+"
    user_example: str = ""


class ChatHooks:
    @staticmethod
    @hookspec
    def platforms(profile: Profile) -> Mapping[str, Platform]:
        """Offer messaging platforms by name. A plain function, called for every session: import nothing heavy."""

    @staticmethod
    @hookspec
    def screen_message(profile: Profile, platform: str, message: Incoming) -> str | bool | None:
        """A message has come, perhaps from a stranger: return False to drop it, or a text to replace its own.

        No answer lets a stranger in. The first answer wins, and an error passes it on. Mark it `optionalhook=True`.
        """

    @staticmethod
    @hookspec
    def read_attachment(session: Session, file: File) -> str | None:
        """Turn a file from a chat, such as a voice note, into text that joins the message. The first answer wins."""


class Chats(Protocol):
    """The service behind `setting` and `send_to_chat`."""

    def setting(self, platform: str, key: str, default: Any) -> Any: ...

    async def send(self, target: str, text: str, files: Sequence[File]) -> bool: ...


def setting(profile: Profile, platform: str, key: str, default: Any) -> Any:
    """Read a platform's setting: the variable PLATFORM_KEY, else `PLATFORM.key`, else `platforms.PLATFORM.[extra.]key`.

    Returns:
        A value of the type of `default`. A list may be written with commas.

    Raises:
        HermesError: The value does not fit that type.
    """
    return profile.get(Chats).setting(platform, key, default)


async def send_to_chat(profile: Profile, target: str, text: str, files: Sequence[File] = ()) -> bool:
    """Send a message to a chat, through the outbox.

    Args:
        target: `platform` for its home channel, or `platform:chat[:thread]`.
        text: Markdown, of any length.

    Returns:
        True if it was delivered, and False if it still waits in the outbox.

    Raises:
        HermesError: There is no such target, or the platform refused the message.
    """
    return await profile.get(Chats).send(target, text, files)


def blocks(text: str) -> Iterator[tuple[str, str, str]]:
    """Split Markdown into prose and code blocks.

    Yields:
        A code block's opening line, content and closing line; or prose between two empty strings.
    """
    at = 0
    opening = None
    for fence in re.finditer(r"^[ \t]*(`{3,}+(?=[^`\n]*+$)|~{3,}+)([^\n]*)\n?", text, re.M):
        if opening is None:
            yield "", text[at : fence.start()], ""
            at = fence.end()
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            yield opening[0], text[at : fence.start()], fence[0]
            at = fence.end()
            opening = None
    yield opening[0] if opening else "", text[at:], ""
