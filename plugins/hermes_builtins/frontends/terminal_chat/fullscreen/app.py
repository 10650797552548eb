"""The full-screen app: several live sessions, of which one is in view."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import OptionList, Static

from hermes import HermesError
from hermes.cli import printable
from hermes_builtins.frontends.terminal_chat.fullscreen import strips
from hermes_builtins.frontends.terminal_chat.fullscreen.composer import Composer
from hermes_builtins.frontends.terminal_chat.fullscreen.conversation import Conversation
from hermes_builtins.frontends.terminal_chat.fullscreen.driver import outlasting_its_terminal
from hermes_builtins.frontends.terminal_chat.fullscreen.menu import Menu
from hermes_builtins.frontends.terminal_chat.fullscreen.page import Page
from hermes_builtins.frontends.terminal_chat.fullscreen.picker import Picker
from hermes_builtins.frontends.terminal_chat.live.link import (
    KEYS,
    TAKE_BACK,
    TOGGLE_PLAN,
    Asked,
    Choice,
    Draft,
    Event,
    Link,
    Notice,
    Status,
    ToClipboard,
    ToInput,
    is_signal,
)
from hermes_builtins.frontends.terminal_chat.shared.bar import prompt_of
from hermes_builtins.frontends.terminal_chat.shared.clipboard import copy
from hermes_builtins.frontends.terminal_chat.shared.drafts import Drafts, edited
from hermes_builtins.frontends.terminal_chat.shared.output_capture import prints_as_notices
from hermes_builtins.frontends.terminal_chat.shared.turn_keys import Escape, for_ctrl_b, takes_back
from hermes_builtins.frontends.terminal_chat.signals import on_stop_signals
from hermes_builtins.lib.system.api import HANGUP

FRAME_SECONDS = 0.03
TICK_SECONDS = 0.125
MORE_KEYS = """\
Ctrl+N opens another live session, and Ctrl+T goes to the next one.
A click or Ctrl+O unfolds tool calls. PgUp and PgDn scroll. A drag copies."""


class Lines(Static):
    """A widget of text that holds the buttons of `strips`."""

    ALLOW_SELECT = False
    _shown: Text | None = None

    def show(self, text: Text) -> None:
        if text != self._shown:
            self.update(text, layout=self._shown is None or len(text) != len(self._shown) or self.id == "waiting")
            self._shown = text
            self.display = bool(text)

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("press"):
            await self.app.run_action(action)


class FullScreen(App[int]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Composer, Input"
    BINDINGS: ClassVar = [
        Binding(keys, action, priority=True)
        for keys, action in {
            "ctrl+c": "interrupt",
            "ctrl+b": "detach_or_record",
            "ctrl+l": "repaint",
            "ctrl+z": "suspend_process",
            "f2": "pick_model",
            "f3": "pick_session",
            "f4": "toggle_work",
            "ctrl+n": "new_page",
            "ctrl+t": "next_page",
            "ctrl+o": "fold_all",
            "pageup": "page(-1)",
            "pagedown": "page(1)",
            "ctrl+home": "jump(0)",
            "ctrl+end": "jump(1)",
        }.items()
    ]

    def __init__(self, link: Link, drafts: Drafts, notices: Sequence[str]) -> None:
        """Set up the screen. `notices` were printed at the start, where this screen now hides them."""
        super().__init__(driver_class=outlasting_its_terminal(self.get_driver_class()))
        self._notices = notices
        self.theme = "ansi-dark"  # of which app.tcss keeps only the terminal's default colours
        self._drafts = drafts
        self.page = Page(link)
        self.pages = [self.page]
        self.conversation = Conversation()
        self.composer = Composer(drafts, lambda: takes_back(self.page.status, self.composer.text))
        self._escape = Escape()
        self._menu = Menu(self.composer)
        self._lines = {name: Lines(id=name) for name in ("tabs", "items", "waiting", "prompt", "footer")}
        self._panel = VerticalScroll(self._lines["items"], id="work", can_focus=False)
        self._panel.border_title = "Background work"
        self._panel.display = False
        self._leaving: list[asyncio.Task[None]] = []
        self._cleanup = ExitStack()
        self._frame_is_due = False

    async def run_to_the_end(self) -> int:
        """Run the app, close every link, and return the exit code."""
        for name in ("COLUMNS", "LINES"):  # Textual would believe an exported size, and never see a resize
            os.environ.pop(name, None)
        try:
            # Textual and `on_mount` both take over the streams, and let go of them in the other order.
            with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr), self._cleanup:
                self._cleanup.enter_context(on_stop_signals(self._signalled, HANGUP))
                return await self.run_async() or self.return_code or 0
        finally:
            await asyncio.gather(*self._leaving, *(page.link.aclose() for page in self.pages))

    def compose(self) -> ComposeResult:
        yield from (self._lines["tabs"], self.conversation, self._lines["waiting"], self._panel)
        yield Horizontal(self._lines["prompt"], self.composer, id="input")
        yield from (self._menu, self._lines["footer"])

    def on_mount(self) -> None:
        self._cleanup.enter_context(prints_as_notices(self._tell))
        self.conversation.page = self.page
        self.page.link.start(partial(self._see, self.page))
        for text in self._notices:
            self._tell(Notice(printable(text)))
        self.app_resume_signal.subscribe(self, lambda _: self.action_repaint())
        self.set_interval(TICK_SECONDS, self._draw)

    def _see(self, page: Page, event: Event) -> None:
        if isinstance(event, Status) and bool(event.question) != bool(page.status.question):
            # A half-written message is put aside, so that it never passes for an answer.
            typed = self.composer.text if page is self.page else page.draft
            page.draft = "" if event.question else page.set_aside + typed
            page.set_aside = typed if event.question else ""
            if page is self.page:
                self.composer.put(page.draft)
        page.see(event)
        if isinstance(event, ToInput):
            self._restore(page, event.text)
        if isinstance(event, ToClipboard):
            self.run_worker(self._copy(event.text))
        if isinstance(event, Notice) and event.text.endswith(KEYS):
            page.see(Notice(MORE_KEYS, "result"))
        if isinstance(event, Asked):
            page.top = None
        if is_signal(event, "quit"):
            self.exit(0)
        elif is_signal(event, "turn_over") or isinstance(event, Asked):
            page.unread = page is not self.page
            if page.status.display.bell_on_complete:
                self.bell()
        if not self._frame_is_due:
            self._frame_is_due = True
            asyncio.get_running_loop().call_later(FRAME_SECONDS, self.call_later, self._draw)

    def _restore(self, page: Page, text: str) -> None:
        if page.status.question:
            page.set_aside = self._drafts.restored(text, page.set_aside)
        elif page is self.page:
            self.composer.put(self._drafts.restored(text, self.composer.text))
        else:
            page.draft = self._drafts.restored(text, page.draft)

    async def _copy(self, text: str) -> None:
        self._tell(await copy(text, self._driver.write if self._driver else None))

    def _tell(self, notice: Notice) -> None:
        self._see(self.page, notice)

    def _draw(self) -> None:
        self._frame_is_due = False
        status = self.page.status
        width = self.size.width
        lines = self._lines
        self.conversation.redraw()
        lines["tabs"].show(strips.tabs(self.pages, self.page, width) if len(self.pages) > 1 else Text())
        lines["items"].show(strips.work(status.work, width - 1))
        lines["waiting"].show(strips.waiting(status))
        lines["prompt"].show(Text.assemble((prompt_of(status), status.display.accent)))
        lines["footer"].show(strips.footer(status, self._drafts.hint, width))

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            self.copy_to_clipboard(text)

    def on_text_area_changed(self) -> None:
        self._menu.follow_typing(self.page.link)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._menu.choose(event.option_index)

    async def on_composer_wanted(self, wanted: Composer.Wanted) -> None:
        try:
            match wanted.key:
                case "enter":
                    self._enter(wanted.text)
                case "break":
                    self._escape.take_back()
                case "escape":
                    self._press_escape(wanted.text)
                case "shift+tab" if not self.composer.menu_is_open:
                    self.page.link.submit(TOGGLE_PLAN)
                case "take back":
                    self.page.link.submit(TAKE_BACK)
                case "ctrl+d":
                    self.exit(0)
                case "alt+v":
                    self.composer.insert(await self._drafts.paste_image())
                case "ctrl+g":
                    await self._edit(self._drafts.draft(wanted.text).unfolded)
                case key:
                    self._menu.press(key, self.page.link)
        except HermesError as error:
            self._tell(Notice(str(error), "error"))

    def _press_escape(self, typed: str) -> None:
        link = self.page.link

        def interrupt() -> None:
            self.composer.end_chord()
            link.interrupt()

        if self.composer.menu_is_open:
            self.composer.end_chord()
            self._menu.press("escape", link)
        elif self.page.status.busy_since:
            self._escape.press(interrupt, has_text=bool(typed))

    async def _edit(self, text: str) -> None:
        with self.suspend():  # which does not come back from an exception
            (result,) = await asyncio.gather(asyncio.to_thread(edited, text), return_exceptions=True)
        if isinstance(result, BaseException):
            raise result
        self.composer.put(result)

    def _enter(self, text: str) -> None:
        self.page.top = None
        pickers = {"/model": self.action_pick_model} | dict.fromkeys(("/resume", "/sessions"), self.action_pick_session)
        if picker := pickers.get(text.strip().lower()):
            picker()
        elif problem := self._drafts.enter(text, self.page.link, self.page.status):
            self._tell(problem)

    def _signalled(self, number: int) -> None:
        if number == signal.SIGINT:
            self.call_later(self.action_interrupt)
        else:
            self.exit(128 + number)

    def action_interrupt(self) -> None:
        if isinstance(self.screen, Picker):
            self.screen.dismiss("")
        elif self.composer.text and not self.page.status.busy_since:
            self.composer.put("")
        elif self._drafts.pressed_twice():
            self.exit(128 + signal.SIGINT)
        else:
            self.page.link.interrupt()

    def action_leave(self, code: int) -> None:
        self.exit(code)

    def action_detach_or_record(self) -> None:
        self.page.link.submit(for_ctrl_b(self.page.status))

    def action_repaint(self) -> None:
        self.page.top = None
        self.screen.refresh(layout=True)

    def action_page(self, direction: int) -> None:
        self.conversation.move(direction * max(self.conversation.size.height - 2, 1))

    def action_jump(self, share: float) -> None:
        self.conversation.jump(share)

    def action_fold_all(self) -> None:
        self.conversation.fold_all()

    def action_answer(self, question_id: str, number: int) -> None:
        self.page.link.answer(question_id, str(number))

    def action_toggle_work(self) -> None:
        self._panel.display = not self._panel.display

    def action_stop(self, id: str) -> None:
        self._command(f"/stop {id}")

    def action_steer(self, id: str) -> None:
        self._pick(f"Steer {id}", None, lambda text: self._command(f"/tasks steer {id} {text}"))

    def action_pick_model(self) -> None:
        self._pick("Model", partial(self.page.link.complete, "/model "), lambda name: self._command(f"/model {name}"))

    def action_pick_session(self) -> None:
        async def sessions() -> list[Choice]:
            live = {
                page.status.session_id: f"live  {page.status.title}" for page in self.pages if page is not self.page
            }
            stored = [choice for choice in await self.page.link.complete("/resume ") if choice.text not in live]
            return [*(Choice(*pair) for pair in live.items()), *stored]

        self._pick("Sessions", sessions, self._open)

    async def action_new_page(self) -> None:
        await self._open("")

    def action_next_page(self) -> None:
        self.action_show_page((self.pages.index(self.page) + 1) % len(self.pages))

    def action_show_page(self, at: int) -> None:
        self.page.draft = self.composer.text
        self.page = self.pages[at]
        self.conversation.page = self.page
        self.page.unread = False
        self.composer.put(self.page.draft)
        self._draw()

    def action_close_page(self, at: int) -> None:
        if len(self.pages) > max(at, 1):
            if self.pages[at] is self.page:
                self.action_next_page()
            self._leaving.append(asyncio.create_task(self.pages.pop(at).link.aclose()))

    async def _open(self, reference: str) -> None:
        live = [page.status.session_id for page in self.pages]
        if reference not in live:
            try:
                page = Page(await self.page.link.another(reference))
                self.pages.append(page)
            except HermesError as error:
                self._tell(Notice(str(error), "error"))
                return
            page.link.start(partial(self._see, page))
        self.action_show_page(live.index(reference) if reference in live else -1)

    def _command(self, line: str) -> None:
        self.page.top = None  # its answer comes at the end
        self.page.link.submit(Draft(line))

    def _pick(self, title: str, load: Callable[[], Awaitable[list[Choice]]] | None, act: Callable[..., Any]) -> None:
        if not isinstance(self.screen, Picker):
            self.push_screen(Picker(title, load), lambda picked: act(picked) if picked else None)
