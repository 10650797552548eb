"""A session: what every frontend drives. Open one, post to its inbox, run it, follow its events."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

from attrs import evolve

from hermes import calls, loop
from hermes.entries import Answer, Entry, Opened, Reconfigured, Record, Reply, Setup, TurnEnded, UserMessage
from hermes.errors import HermesError
from hermes.history import History
from hermes.hooks import close_quietly, describe, log
from hermes.model import Delta, ModelChoice, ModelInfo, Request
from hermes.options import check_options, read_options
from hermes.profile import Profile, Verbatim
from hermes.redaction import LiveText, masked
from hermes.setup import build_setup, gather_tools
from hermes.store import Mail, State, Store
from hermes.timeouts import GRACE_SECONDS, pause_timeout
from hermes.tools import Tool, ToolResult

T = TypeVar("T")
LEARNING_GRACE_SECONDS = 5


class _Listener(NamedTuple):
    hear: Callable[[Record | Delta], None]
    shows_notices: bool


class Session:
    """One conversation: its log, its model and its tools.

    Get one from `Session.open` or `Session.resume`, and close it with `aclose` or `async with`.

    Attributes:
        history: The log, and the views of it.
        tools: What the model may call, by name.
        options: This session's options as JSON; `read_options` gives them typed. Those given to `open` or
            `reconfigure` are logged. A key that is set here directly lasts as long as this object.
        attended: A frontend sets this while a person can answer questions.
    """

    def __init__(
        self, profile: Profile, store: Store, id: str, opened: Opened, plugins: Mapping[str, object] | None
    ) -> None:
        self.profile, self.store, self.id = profile, store, id
        self.workspace = Path(opened.workspace)
        self.source, self.user, self.parent = opened.source, opened.user, opened.parent
        self.options: dict[str, Any] = dict(opened.setup.options)
        self.attended = False
        self.history = History()
        self.hooks = profile.plugins.over(profile.hooks, plugins or {}, self.notify)
        self.hooks.own_only = lambda: self.options.get("own_hooks", ())
        self.model, self.info = ModelChoice(), ModelInfo()
        self._wanted, self._revision = ModelChoice(), 0
        self.tools: dict[str, Tool] = {}
        self.asking = asyncio.Lock()
        self.taking = asyncio.Lock()  # held while a message moves from the inbox to the log
        self._listeners: list[_Listener] = []
        self._live_text = LiveText(profile.secrets)
        self._locals: dict[Any, Any] = {}
        self._background: set[asyncio.Task[Any]] = set()
        self._appending, self._claiming, self._running = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._epoch = self._holds = 0
        self._taken_up = False
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    @classmethod
    async def open(
        cls,
        profile: Profile,
        *,
        workspace: Path | None = None,
        source: str = "cli",
        user: str = "",
        parent: str = "",
        id: str = "",
        model: ModelChoice | None = None,
        options: Mapping[str, Any] | None = None,
        plugins: Mapping[str, object] | None = None,
    ) -> Self:
        """Start a session, and log its prompt and tool list.

        Args:
            profile: The home whose config, plugins and store it uses.
            workspace: The folder that its tools work in. The default is the current one.
            source: The frontend or platform that it comes from.
            user: Who talks to it, where that may be someone other than the owner.
            parent: The id of the session that started it.
            id: An id of your choice. By default one is made from the time.
            model: A model in place of the configured one.
            options: Session options, as docs/reference/options.md lists them.
            plugins: Plugins for this session alone, by name.

        Raises:
            HermesError: The id is taken, the config or an option is wrong, or no model can be chosen.
        """
        profile._check_for_a_session()
        id = id or f"{time.strftime('%Y%m%d_%H%M%S')}_{os.urandom(3).hex()}"
        opened = Opened(Setup(options=options or {}), str((workspace or Path.cwd()).absolute()), source, user, parent)
        session = cls(profile, await profile.store(), id, opened, plugins)
        check_options(session, options)
        await session._use(model)
        setup = await build_setup(session, dict(session.options), pinned=_names_a_model(model))
        first = Record(1, time.time(), evolve(opened, setup=setup))
        if not await session.store.create(id, [first]):
            raise HermesError(f"A session with the id {id} exists. Resume it, or choose another id.")
        session.history.extend([first])
        await session.hooks.collect("entry_logged", session=session, record=first)
        return session

    @classmethod
    async def resume(
        cls,
        profile: Profile,
        id: str,
        *,
        workspace: Path | None = None,
        model: ModelChoice | None = None,
        options: Mapping[str, Any] | None = None,
        plugins: Mapping[str, object] | None = None,
    ) -> Self:
        """Load a stored session. The arguments are those of `open`.

        Its prompt and tool list stay as they were, unless the model, `options` or `workspace` change.

        Raises:
            HermesError: There is no such session, or the config or an option is wrong.
            SessionBusy: Its setup must change, and another process holds it.
        """
        profile._check_for_a_session()
        store = await profile.store()
        history = History(await store.read(id))
        if not history.records:
            raise HermesError(f"There is no session {id}. See `hermes sessions list`.")
        setup = history.setup
        session = cls(profile, store, id, evolve(cast(Opened, history.records[0].entry), setup=setup), plugins)
        session.history, session.workspace = history, workspace or session.workspace
        check_options(session, options)
        session.options.update(options or {})
        named = _names_a_model(model)
        await session._use(ModelChoice(setup.provider, setup.model) if setup.pinned and not named else model)
        same_model = (session.model.provider, session.model.model) == (setup.provider, setup.model)
        if not same_model or session.options != setup.options or not setup.prompt or workspace:
            rebuilt = await build_setup(session, dict(session.options), setup.pinned or named)
            if rebuilt != setup:
                await session.append(Reconfigured(rebuilt))
        return session

    async def reconfigure(self, *, model: ModelChoice | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Change the model or options, and build the prompt and tool list anew. Providers' caches then miss once.

        Raises `HermesError` if the model or an option cannot be used. The session then stays as it was.
        """
        check_options(self, options)
        before = self.model, self.info, dict(self.options), self.tools
        self.options.update(options or {})
        try:
            await self._use(model or self._wanted)
        except HermesError:
            self.model, self.info, self.options, self.tools = before
            raise
        logged = {**self.history.setup.options, **(options or {})}
        await self.append(Reconfigured(await build_setup(self, logged, self.history.setup.pinned or bool(model))))

    def read_options(self, kind: type[T], newest: int = 1) -> T:
        """Return this session's options as an instance of `kind`, a class from the hook `session_options`.

        An option that is not set, or is None, has the field's default.

        Raises:
            HermesError: A value has the wrong type, or is a map whose `version` is above `newest`.
        """
        return read_options(self.options, kind, newest)

    def add_plugin(self, name: str, plugin: object) -> None:
        """Add a plugin to this session alone, such as a frontend's way of answering questions."""
        self.hooks = self.profile.plugins.over(self.hooks, {name: plugin}, self.notify)

    async def reload_tools(self) -> None:
        """Gather the callable tools again. The list that requests describe stays as it is."""
        self.tools = await gather_tools(self)

    async def _use(self, model: ModelChoice | None) -> None:
        revision, wanted = self.profile.revision, await self._without_configured(model or ModelChoice())
        self.model = await self.profile.choose_model(wanted)
        self.info = await self.profile.model_info(self.model)
        self._wanted, self._revision = wanted, revision
        await self.reload_tools()

    async def _without_configured(self, choice: ModelChoice) -> ModelChoice:
        """Drop a model choice's settings if the config gives the same ones.

        A choice that was completed from the config, such as a parent session's, must not pin today's key.
        """
        bare = ModelChoice(choice.provider, choice.model)
        with suppress(HermesError):  # without its own settings it is no choice at all
            if choice.settings and await self.profile.choose_model(bare) == choice:
                return bare
        return choice

    async def _follow_config(self, may_switch: bool = False) -> None:
        """Take up a changed key from the next request. Another model or address waits for a turn's start."""
        self.profile.refresh()
        revision = self.profile.revision
        if revision == self._revision:
            return
        chosen = await self.profile.choose_model(self._wanted)
        if chosen.is_same_model(self.model):
            self.model, self._revision = chosen, revision
        elif may_switch:
            await self.reconfigure()
            self.notify(f"The config was changed. This session now uses {self.model.model or self.model.provider}.")

    async def post(self, content: str | UserMessage | Answer, *, steer: bool = False, key: str = "") -> bool:
        """Put a message or an answer in the inbox, without running the session.

        Args:
            content: The message, or the answer to an open question.
            steer: Join the open turn at its next step, instead of waiting for it to end.
            key: An idempotency key.

        Returns:
            False if the key was used before, in which case nothing is posted.
        """
        content = UserMessage(content) if isinstance(content, str) else content
        return await self.store.post(self.id, Mail(content, steer), key)

    async def take_back(self, mail_id: int) -> UserMessage | None:
        """Remove a message from the inbox and return it, or return None if it has been taken already."""
        async with self.hold(), self.taking:
            for mail in await self.store.inbox(self.id):
                if mail.id == mail_id and isinstance(mail.content, UserMessage):
                    await self.append(taken=[mail.id])
                    return mail.content
        return None

    async def cancel(self) -> None:
        """Interrupt the turn, in whichever process it runs."""
        await self.store.post(self.id, Mail(None))

    async def run(self, *, go_on: bool = False) -> TurnEnded | None:
        """Run the open turn to its end, or else the turn of the next message in the inbox.

        With `go_on`, also continue a turn that was interrupted, failed or left unfinished. To keep a session
        running as mail comes, use the driver (docs/reference/driver.md).

        Returns:
            How the turn ended. None if there was nothing to do, or if the turn is parked (`history.in_turn`).

        Raises:
            SessionBusy: Another process holds the session.
        """
        async with self._driving():
            return await loop.run(self, go_on)

    async def send(self, message: str | UserMessage) -> TurnEnded | None:
        """Post a message and run its turn. It returns and raises as `run` does.

        If a process died in the middle of a turn, the message joins that turn.
        """
        async with self._driving():
            await self.post(message, steer=True)
            return await loop.run(self, go_on=False)

    async def drain(self) -> TurnEnded | None:
        """Run turns for as long as they complete and messages wait. Return what the last `run` did."""
        ending = await self.run()
        while ending and ending.status == "completed" and await self.store.inbox(self.id):
            ending = await self.run() or (None if self.history.in_turn else ending)
        return ending

    @asynccontextmanager
    async def _driving(self) -> AsyncIterator[None]:
        async with self._running, self.hold():
            if not self._taken_up:
                self._taken_up = True
                await self.hooks.collect("take_up_session", session=self)
            with pause_timeout():  # a tool or a hook may run a session of its own
                yield

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Run a tool for the user or a plugin, through approvals and the log. The model does not see it."""
        async with self.hold():
            return await calls.run_nested(self, name, arguments, parent="session")

    async def ask(self, task: str, prompt: str, text: str, **options: Any) -> Reply:
        """Send one request outside the conversation, and return the reply.

        Args:
            task: The side job's name. `auxiliary.TASK` in the config may give it a model of its own.
            prompt: The system prompt.
            text: The one user message.
            options: Request options, such as `max_tokens`.

        Raises:
            ProviderError: The request failed.
        """
        await self._follow_config()
        model = await self.profile.choose_model(self.model, task)
        return await self.profile.ask(Request(model, prompt, [UserMessage(text)], (), options, task, self))

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """Hold the log for the length of the block, with `history` up to date. Holds may nest.

        Raises `SessionBusy` if another process holds it.
        """
        self._holds += 1
        try:
            await asyncio.shield(self._settle_claim())
            yield
        finally:
            self._holds -= 1
            await asyncio.shield(self._settle_claim())

    async def _settle_claim(self) -> None:
        async with self._claiming:
            if self._holds and not self._epoch:
                self._epoch = await self.store.claim(self.id)
                self.history.extend(await self.store.read(self.id, len(self.history.records)))
            elif self._epoch and not self._holds:
                epoch, self._epoch = self._epoch, 0
                await self.store.release(self.id, epoch)

    async def append(self, *entries: Entry, taken: Sequence[int] = (), writes: Sequence[State] = ()) -> None:
        """Add entries to the log, with their secrets masked.

        Args:
            entries: What to add, in order.
            taken: The ids of inbox mail to remove in the same transaction.
            writes: State records to write in the same transaction.

        Raises:
            SessionBusy: Another process holds the session.
            StateConflict: One of `writes` has an outdated version. Nothing was written.
        """
        entries = masked(self.profile.secrets, entries)
        for entry in entries:
            self._show(self._live_text.ended_by(entry))

        async def write() -> None:
            async with self._appending, nullcontext() if self._holds and self._epoch else self.hold():
                first, now = len(self.history.records) + 1, time.time()
                records = [Record(seq, now, entry) for seq, entry in enumerate(entries, first)]
                if records or taken or writes:
                    await self.store.append(self.id, self._epoch, records, taken, writes)
                self.history.extend(records)
                for record in records:
                    self._tell(record)
            for record in records:
                await self.hooks.collect("entry_logged", session=self, record=record)

        # An interrupt must not land between the store and the history, nor keep an entry from its watchers.
        writing = self._loop.create_task(write())
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            await asyncio.wait([writing], timeout=GRACE_SECONDS)
            raise

    async def flush(self) -> None:
        """Wait until the appends that are under way are in the store and in `history`."""
        await self.append()

    def listen(self, listener: Callable[[Record | Delta], None], shows_notices: bool = True) -> Callable[[], None]:
        """Call `listener` with each record and delta that this object makes. Return a function that stops that.

        While no listener `shows_notices`, notices go to the profile. To follow a session that another process
        runs, use `store.follow`.
        """
        entry = _Listener(listener, shows_notices)
        self._listeners.append(entry)
        return lambda: self._listeners.remove(entry) if entry in self._listeners else None

    def emit(self, delta: Delta) -> None:
        """Pass live output to the listeners and followers. It is not stored. Safe to call from a thread."""
        if threading.get_ident() != self._thread:
            self._loop.call_soon_threadsafe(self.emit, delta)
            return
        self._show(self._live_text.take(delta))

    def _show(self, deltas: Sequence[Delta]) -> None:
        for delta in deltas:
            self.store.relay(self.id, delta)
            self._tell(delta)

    def notify(self, text: str) -> None:
        """Tell the user one line, outside the conversation. It is shown as it is, so advise with `profile.command`."""
        if any(listener.shows_notices for listener in self._listeners):
            self.emit(Delta("notice", text))
        else:
            self.profile.notify(Verbatim(text))

    def _tell(self, event: Record | Delta) -> None:
        for listener in tuple(self._listeners):
            try:
                listener.hear(event)
            except Exception as error:  # a closed screen must not cost the turn
                log.debug("Listener failed", exc_info=error)
                self._listeners.remove(listener)
                self.profile.notify(f"A listener of session {self.id} failed and was removed: {describe(error)}")

    def local(self, kind: Callable[["Session"], T]) -> T:
        """Return a plugin's object for this session in this process. The first call builds it as `kind(session)`."""
        if kind not in self._locals:
            self._locals[kind] = kind(self)
        return cast(T, self._locals[kind])

    def spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        """Run work in the background. Closing the session gives it 5 seconds, then cancels it."""

        def finished(task: asyncio.Task[Any]) -> None:
            self._background.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.notify(f"Background work failed: {describe(error)}")

        task = self._loop.create_task(work)
        self._background.add(task)
        task.add_done_callback(finished)

    async def aclose(self) -> None:
        """Finish background work, and free what plugins hold for this session. The log stays, to be resumed."""
        if self._background:
            await asyncio.wait(self._background, timeout=LEARNING_GRACE_SECONDS)
        for task in self._background:
            task.cancel()
        if self._background:
            await asyncio.wait(self._background, timeout=2 * GRACE_SECONDS)
        await self.hooks.collect("close_session", deadline=10, session=self)
        while self._locals:
            await close_quietly(self._locals.popitem()[1], self.notify)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _names_a_model(model: ModelChoice | None) -> bool:
    return bool(model and (model.provider or model.model))
