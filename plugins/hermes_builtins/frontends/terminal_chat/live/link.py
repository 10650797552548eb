"""All that a screen knows of a session. Only plain data crosses it, so the session could be on another machine."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from hermes import Image
from hermes_builtins.slash.api import Display

KEYS = """\
Enter sends. Alt+Enter or Ctrl+J breaks the line. Tab completes.
!COMMAND runs a command, whose output the model gets; after !! it does not.
@PATH attaches a file, and @PATH:40-48 some lines. Shift+Tab toggles plan mode.
Esc interrupts. Ctrl+B sends the running command to the background.
Up on an empty line takes back a message that waits.
Ctrl+G opens your editor, Ctrl+S stashes a draft, Alt+V pastes an image.
Ctrl+C interrupts too, and twice leaves. Ctrl+D leaves."""


class Said(NamedTuple):
    """A message or a command: the user's, or one that a plugin posted."""

    text: str
    by_user: bool = True


class Piece(NamedTuple):
    """A piece of a reply on its way. `reset` withdraws those so far."""

    kind: Literal["text", "reasoning", "reset"]
    text: str = ""


class Replied(NamedTuple):
    """A whole reply, in place of its pieces."""

    text: str
    reasoning: str = ""


class CallView(NamedTuple):
    """A call as it starts, and again once it is `done`. `problem` is empty if it went well.

    `todos` holds the status and the text of each item of the todo list. `refusal` is why a rule or a hook denied it.
    """

    id: str
    name: str
    subject: str
    began: float
    by_user: bool = False
    done: bool = False
    seconds: float = 0
    problem: str = ""
    output: str = ""
    diff: str = ""
    todos: tuple[tuple[str, str], ...] = ()
    diagnostics: tuple[str, ...] = ()
    is_detached: bool = False
    refusal: str = ""


class Output(NamedTuple):
    call_id: str
    text: str


class Notice(NamedTuple):
    """A line for the user. A `result` is a command's answer."""

    text: str
    kind: Literal["note", "result", "warning", "error"] = "note"


class Asked(NamedTuple):
    """A question for the user. `origin` names the child session that asks, if it is one. A plan is Markdown."""

    id: str
    text: str
    choices: tuple[str, ...]
    approval: bool
    origin: str = ""
    is_plan: bool = False


class Item(NamedTuple):
    """A piece of background work."""

    id: str
    kind: str
    label: str
    status: str
    can_steer: bool
    can_stop: bool

    @property
    def active(self) -> bool:
        return self.status in ("running", "waiting")


class Status(NamedTuple):
    """What the status line shows of a session.

    Times are in seconds since the epoch; `busy_since` is 0 at rest. `queued` holds messages not yet taken.
    `can_detach` says that a command is running which could go to the background.
    """

    session_id: str = ""
    title: str = ""
    model: str = ""
    profile: str = "default"
    workspace: str = ""
    tools: int = 0
    tokens: int = 0
    window: int = 0
    cost: float | None = None
    compactions: int = 0
    opened: float = 0
    busy_since: float = 0
    last_turn_seconds: float = 0
    progress: str = ""
    yolo: bool = False
    queued: tuple[str, ...] = ()
    work: tuple[Item, ...] = ()
    question: Asked | None = None
    display: Display = Display()
    mode: str = ""
    can_detach: bool = False
    voice: bool = False


Shown = Said | Replied | CallView | Notice | Asked


class Loaded(NamedTuple):
    """The conversation so far, in place of what was shown."""

    cause: Literal["opened", "cleared", "rewound"]
    past: tuple[Shown, ...]


class Signal(NamedTuple):
    kind: Literal["turn_over", "quit"]


class ToInput(NamedTuple):
    """Text to put in the input, before what is there."""

    text: str


class ToClipboard(NamedTuple):
    text: str


Event = Shown | Piece | Output | Status | Loaded | Signal | ToInput | ToClipboard


def is_signal(event: Event, kind: str) -> bool:
    """Events are tuples, so `==` would take any event with the same text for the signal."""
    return isinstance(event, Signal) and event.kind == kind


class Draft(NamedTuple):
    """What the user wrote. `pastes` gives the text behind each marker in `text`.

    A command that a key stands for is `by_key`, and is not echoed.
    """

    text: str
    pastes: tuple[tuple[str, str], ...] = ()
    images: tuple[Image, ...] = ()
    by_key: bool = False

    @property
    def unfolded(self) -> str:
        text = self.text
        for marker, pasted in self.pastes:
            text = text.replace(marker, pasted)
        return text


RECORD = Draft("/voice record")
DETACH = Draft("/detach", by_key=True)
TOGGLE_PLAN = Draft("/plan", by_key=True)
TAKE_BACK = Draft("/unqueue", by_key=True)


class Choice(NamedTuple):
    """One completion. `text` replaces the last `replaces` characters before the cursor."""

    text: str
    hint: str = ""
    replaces: int = 0


class Link(Protocol):
    """The plain methods return at once: what comes of them, errors too, arrives as events."""

    def start(self, listener: Callable[[Event], None]) -> None:
        """Send a `Status`, then `Loaded`, then each event. Their text is free of control characters."""

    def submit(self, draft: Draft) -> None:
        """Submit a message, a slash command or a `!command`."""

    def answer(self, question_id: str, typed: str) -> None: ...

    def interrupt(self) -> None:
        """Stop the turn, or a command. Background work goes on."""

    async def complete(self, before_cursor: str) -> list[Choice]:
        """Return completions for commands, their arguments and paths.

        After `/model ` or `/resume `, return all that there is to pick from.
        """

    async def another(self, reference: str = "") -> "Link":
        """Open a second live session: a new one, or a stored one. Raise `HermesError` if that fails."""

    async def aclose(self) -> None:
        """Close the link. A turn that is under way stays open in the log, and goes on when the session is resumed."""
