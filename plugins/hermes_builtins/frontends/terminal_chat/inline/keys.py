"""The input line: its keys, history, suggestions and completion."""

from collections.abc import AsyncGenerator, Iterable
from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app
from prompt_toolkit.auto_suggest import AutoSuggest, Suggestion
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyBindingsBase, KeyPressEvent, merge_key_bindings
from prompt_toolkit.key_binding.bindings.auto_suggest import load_auto_suggest_bindings
from prompt_toolkit.keys import Keys

from hermes import HermesError
from hermes_builtins.frontends.terminal_chat.live.link import TAKE_BACK, TOGGLE_PLAN, Link, Notice
from hermes_builtins.frontends.terminal_chat.shared.drafts import Drafts, completes_unasked, enter_completes
from hermes_builtins.frontends.terminal_chat.shared.turn_keys import Escape, for_ctrl_b, takes_back

if TYPE_CHECKING:
    from hermes_builtins.frontends.terminal_chat.inline.chat import InlineChat


class Completions(Completer):
    def __init__(self, link: Link) -> None:
        self._link = link

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        if complete_event.completion_requested or completes_unasked(document.text_before_cursor):
            for choice in await self._link.complete(document.text_before_cursor):
                yield Completion(choice.text, -choice.replaces, display_meta=choice.hint)


class Suggestions(AutoSuggest):
    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts

    def get_suggestion(self, buffer: Buffer, document: Document) -> Suggestion | None:
        rest = self._drafts.suggestion(document.text)
        return Suggestion(rest) if rest else None


def bindings(chat: "InlineChat") -> KeyBindingsBase:
    keys = KeyBindings()
    buffer = chat.buffer
    drafts = chat.drafts
    escape = Escape()

    @Condition
    def menu_is_open() -> bool:
        return bool(buffer.complete_state and buffer.complete_state.completions)

    @Condition
    def came_alone() -> bool:
        """An Alt key is an Esc too, but its letter arrives with it."""
        return not get_app().key_processor.input_queue

    is_busy = Condition(lambda: bool(chat.status.busy_since))

    @keys.add("escape", filter=came_alone & (menu_is_open | is_busy) & ~is_searching, eager=True)
    def close_or_interrupt(event: KeyPressEvent) -> None:
        if len(event.key_processor.key_buffer) > 1:  # an Alt key that has no use
            return
        if menu_is_open():
            buffer.complete_state = None
        else:
            escape.press(chat.link.interrupt, has_text=bool(buffer.text))

    @Condition
    def gives_way() -> bool:
        return buffer.document.is_cursor_at_the_end and drafts.gives_way(buffer.text)

    @keys.add("/", filter=gives_way & ~is_searching)
    def begin_command(event: KeyPressEvent) -> None:
        buffer.document = Document(drafts.stash(buffer.text))
        buffer.insert_text("/")

    @keys.add("s-tab", filter=~menu_is_open)
    def toggle_plan(_: KeyPressEvent) -> None:
        chat.link.submit(TOGGLE_PLAN)

    @keys.add("up", filter=Condition(lambda: takes_back(chat.status, buffer.text)))
    def take_back(_: KeyPressEvent) -> None:
        chat.link.submit(TAKE_BACK)

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        # Keys that came with this one are a paste that the terminal did not mark.
        following = [
            press for press in event.key_processor.input_queue if press.data.isprintable() and press.data != "_Flush"
        ]
        is_pasted = following and buffer.text[:1] not in ("/", "!") and not chat.status.question
        offered = buffer.complete_state.completions if buffer.complete_state else []
        if escape.take_back() or is_pasted:
            buffer.insert_text("\n")
        elif enter_completes(buffer.document.text_before_cursor, [each.text for each in offered]):
            buffer.apply_completion(offered[0])
        else:
            chat.enter()

    @keys.add("escape", "enter")
    @keys.add("c-j")
    def break_line(_: KeyPressEvent) -> None:
        buffer.insert_text("\n")

    @keys.add("tab")
    async def complete(_: KeyPressEvent) -> None:
        # Asked afresh, as prompt_toolkit drops a Tab that comes while it is looking for choices.
        if not (buffer.complete_state and buffer.complete_state.completions):
            document = buffer.document
            asked = CompleteEvent(completion_requested=True)
            found = [each async for each in buffer.completer.get_completions_async(document, asked)]
            if not found or buffer.text != document.text:
                return
            buffer.complete_state = CompletionState(document, found)
        state = buffer.complete_state
        if len(state.completions) == 1:
            buffer.apply_completion(state.completions[0])
        else:
            buffer.complete_next()

    @keys.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        if buffer.document.is_cursor_at_the_end and drafts.gives_way(buffer.text, event.data):
            buffer.document = Document(drafts.stash(buffer.text))
        buffer.insert_text(drafts.paste(event.data))

    @keys.add("escape", "v")
    async def paste_image(_: KeyPressEvent) -> None:
        try:
            buffer.insert_text(await drafts.paste_image())
        except HermesError as error:
            chat.see(Notice(str(error), "error"))

    @keys.add("c-g")
    @keys.add("c-x", "c-e")
    async def edit(_: KeyPressEvent) -> None:
        await chat.edit()

    @keys.add("c-b")
    def detach_or_record(_: KeyPressEvent) -> None:
        chat.link.submit(for_ctrl_b(chat.status))

    @keys.add("c-s")
    def stash(_: KeyPressEvent) -> None:
        buffer.document = Document(drafts.stash(buffer.text))

    @keys.add("c-c")
    def interrupt(_: KeyPressEvent) -> None:
        chat.interrupt()

    @keys.add("c-d")
    def leave(_: KeyPressEvent) -> None:
        if buffer.text:
            buffer.delete()
        else:
            chat.leave(0)

    @keys.add("c-l")
    def clear(event: KeyPressEvent) -> None:
        event.app.renderer.clear()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()

    return merge_key_bindings([load_auto_suggest_bindings(), keys])
