"""A run: opening its session, taking the turn, and reading the outcome from the log."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from hermes import (
    Answer,
    CallFinished,
    CallStarted,
    Delta,
    HermesError,
    History,
    Mail,
    Note,
    Question,
    Record,
    Reply,
    Session,
    SessionBusy,
    Store,
    TurnEnded,
    UserMessage,
    hookimpl,
)
from hermes.hooks import invoke
from hermes.questions import APPROVING
from hermes.store import readable
from hermes_providers.api import Prices
from hermes_sdk.agent import Agent, Answers
from hermes_sdk.agent_plugin import TURN_LIMIT, AgentPlugin, BodyEditor
from hermes_sdk.agent_tools import NAME
from hermes_sdk.results import Approval, Event, Result, RunError, Status, Tripwire
from hermes_sdk.runtime import Runtime

T = TypeVar("T")
BUSY_SECONDS = 0.2  # between tries at a session that another runtime holds


class Run(Generic[T]):
    """A run under way. Leaving its `async with` early cancels it."""

    def __init__(
        self,
        agent: Agent[T],
        prompt: str | UserMessage | None,
        session: str,
        answers: Answers,
        context: Any,
        runtime: Runtime | None,
        listened: bool,
    ) -> None:
        self._agent = agent
        self._turn = (session, prompt, answers)
        self._value = context
        self._runtime = runtime
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._listened = listened
        self._stack = AsyncExitStack()
        self._cancelled = asyncio.Event()
        self._unchecked: list[Event] = []  # the reply's text, while output guardrails may still refuse it

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            runtime = await stack.enter_async_context(Runtime.borrowed(self._runtime))
            runtime.profile  # noqa: B018
            self._plugin = plugin = AgentPlugin(
                self._agent, runtime, self._value, self._see if self._listened else None
            )
            self._task = runtime._start(take_turn(plugin, *self._turn, cancelled=self._cancelled))
            self._task.add_done_callback(lambda _: self._events.put_nowait(None))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._stack:
            self.cancel()
            if not hasattr(self._plugin, "session"):  # it still waits for another run, and has logged nothing
                self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    async def __aiter__(self) -> AsyncIterator[Event]:
        while event := await self._events.get():
            yield event
        self._events.put_nowait(None)
        await self.result()  # so that a failure is never mistaken for the end

    def cancel(self) -> None:
        """End the turn now. Its result is `interrupted`, and the session can go on."""
        self._cancelled.set()

    async def result(self) -> Result[T]:
        """Wait for the run to end, and return its result. Raises `RunError` if it failed."""
        return await asyncio.shield(self._task)

    def _release(self) -> None:
        for event in self._unchecked:
            self._events.put_nowait(event)
        self._unchecked.clear()

    def _see(self, plugin: AgentPlugin, event: Record | Delta) -> None:
        put = self._events.put_nowait
        agent = plugin.agent.name
        match event if isinstance(event, Delta) else event.entry:
            case Delta("text" | "reset" as kind, text) if plugin.agent.output_guardrails:
                self._unchecked.append(Event(kind, text, agent))
            case Delta(kind, text):
                put(Event(kind, text, agent))
            case Reply() as entry:
                self._unchecked.append(Event("reply", entry.text, agent, entry))
                if entry.calls or not plugin.agent.output_guardrails:
                    self._release()
            case TurnEnded("completed"):
                self._release()
            case TurnEnded() | UserMessage():  # the answer was refused, or is asked for again
                self._unchecked.clear()
            case CallStarted() | CallFinished() as entry:
                put(Event("call" if isinstance(entry, CallStarted) else "result", entry.name, agent, entry))
            case Question() as entry:
                put(Event("approval", entry.tool, agent, entry))
            case Note(author, "handoff", {"pending": False}) as entry if author == NAME:
                put(Event("handoff", agent, agent, entry))


async def take_turn(
    plugin: AgentPlugin,
    id: str,
    prompt: str | UserMessage | None,
    answers: Answers,
    parent: Session | None = None,
    cancelled: asyncio.Event | None = None,
) -> Result[Any]:
    """Run one turn, and return its result.

    Runs on one session wait for each other. A child's prompt is posted once, however often its tool is entered.
    """
    if id and not re.fullmatch(r"\w[\w.:@+=-]{0,199}", id):
        raise HermesError(f"{id!r} cannot name a session. Use up to 200 letters, digits and .:@+=-_")
    if isinstance(prompt, str) and not prompt.strip():
        raise HermesError("The prompt is empty.")
    runtime = plugin.runtime
    async with (
        runtime._turn_of(id) if id else nullcontext(),
        _held(plugin, id, prompt is None, parent) as session,
    ):
        session.listen(lambda event: _tell(plugin, event))
        await _post_answers(session, answers)
        if prompt is not None:
            if session.history.open_questions and not parent and not answers:
                raise HermesError(f"Session {session.id} waits for an approval. Answer it first, with `resume`.")
            await session.post(prompt, steer=True, key="input" if parent else "")
        stopping = asyncio.create_task(_cancel_when(cancelled or asyncio.Event(), session))
        with _traced(plugin):
            try:
                ending = await session.run(go_on=prompt is None)
            finally:
                stopping.cancel()
                await asyncio.gather(stopping, return_exceptions=True)
            return await _result(plugin, ending or (None if session.history.in_turn else session.history.ending))


async def pending_in(store: Store, id: str) -> list[Approval]:
    """Return a session's open questions, and those of the sessions under it."""
    history = History(await store.read(id))
    found = [
        Approval(asked.id, id, asked.tool, asked.arguments, asked.text, () if asked.verdicts else asked.choices)
        for asked in history.open_questions.values()
    ]
    for child in await store.sessions(1000, {"parent": id}) if history.in_turn else ():
        found += await pending_in(store, child.id) if child.started >= history.turn[0].time else ()
    return found


class _Preparer:
    """A plugin that prepares the agent when the session first asks for tools.

    Instructions and `enabled` are given the session, which exists only once the kernel asks for its tools.
    """

    def __init__(self, plugin: AgentPlugin) -> None:
        self._plugin = plugin
        self._done = False

    @hookimpl(tryfirst=True)
    async def tools(self, session: Session) -> None:
        if not self._done:
            self._done = True
            self._plugin.session = session
            try:
                await self._plugin.prepare()
            except Exception as error:  # the kernel would only report it, and go on
                self._plugin.stopped_by = error
            session.options.update(self._plugin.options())


@asynccontextmanager
async def _held(plugin: AgentPlugin, id: str, must_exist: bool, parent: Session | None) -> AsyncIterator[Session]:
    """Open the session and hold it, once no other runtime does. A prompt posted sooner would join the other's turn."""
    while True:
        await plugin.runtime._admit()
        store = await plugin.runtime.profile.store()
        stored = History(await store.read(id) if id else ())
        if must_exist and not stored.records:
            raise HermesError(f"There is no session {id!r} to resume in this runtime's store.")
        async with AsyncExitStack() as stack:
            try:
                session = await stack.enter_async_context(await _open(plugin, id, stored, parent))
                await stack.enter_async_context(session.hold())
            except HermesError as error:
                was_made_meanwhile = id and not stored.records and await store.read(id, -1)
                if error is plugin.stopped_by or not (isinstance(error, SessionBusy) or was_made_meanwhile):
                    raise
            else:
                yield session
                return
        await asyncio.sleep(BUSY_SECONDS)
        if hasattr(store, "until_released"):
            await store.until_released(id)


async def _open(plugin: AgentPlugin, id: str, stored: History, parent: Session | None) -> Session:
    profile = plugin.runtime.profile
    workspace = plugin.agent.workspace or (parent and parent.workspace)
    logged = readable(stored.setup.options.get(NAME, {}), "This agent's session")  # there is no session yet
    plugin.agent = plugin.team.get(logged.get("agent", ""), plugin.agent)
    plugins = {name: own for member in plugin.team.values() for name, own in member.plugins.items()}
    plugins |= {"agent": plugin, "preparer": _Preparer(plugin)}
    if any(member.hosted_tools or member.settings.extra_body for member in plugin.team.values()):
        plugins["body"] = BodyEditor(plugin)
    if plugin.runtime.tracing:
        from hermes_sdk.tracing import Spans

        plugins["tracing"] = Spans(plugin)
    for member in plugin.team.values():
        profile.secrets.protect(member.api_key)
    options = plugin.options()
    if stored.records:
        session = await Session.resume(profile, id, model=plugin.model, options=options, plugins=plugins)
    else:
        if workspace:
            workspace = Path(workspace).expanduser()
            workspace.mkdir(parents=True, exist_ok=True)
        session = await Session.open(
            profile,
            workspace=workspace or None,
            source=NAME,
            parent=parent.id if parent else "",
            id=id,
            model=plugin.model,
            options=options,
            plugins=plugins,
        )
    if plugin.stopped_by:
        await session.aclose()
        raise plugin.stopped_by
    return session


def _traced(plugin: AgentPlugin) -> Any:
    if not plugin.runtime.tracing:
        return nullcontext()
    from hermes_sdk.tracing import Spans

    return Spans(plugin).of_run()


def _tell(plugin: AgentPlugin, event: Record | Delta) -> None:
    if isinstance(event, Delta) and event.kind == "notice":
        plugin.notices.append(event.text)
    if plugin.listener:
        plugin.listener(plugin, event)


async def _cancel_when(cancelled: asyncio.Event, session: Session) -> None:
    await cancelled.wait()
    await session.cancel()


async def _post_answers(session: Session, answers: Answers) -> None:
    waiting = {approval.id: approval for approval in await pending_in(session.store, session.id)} if answers else {}
    for id in answers.keys() - waiting.keys() - session.history.answers.keys():
        raise HermesError(f"Nothing waits with the id {id!r}. These do: {', '.join(waiting) or 'none'}.")
    for id in answers.keys() & waiting.keys():
        given = answers[id]
        asked = History(await session.store.read(waiting[id].session_id)).open_questions[id]
        if not asked.verdicts:
            answer = Answer(id, str(given), "user")
        else:
            answer = Answer(
                id, APPROVING[0] if given is True else "deny", "user", given if isinstance(given, str) else ""
            )
        await session.store.post(waiting[id].session_id, Mail(answer), f"answer/{id}")


def _status_of(ending: TurnEnded | None, is_blocked: bool) -> Status:
    if ending and ending.reason == TURN_LIMIT:
        return "turn_limit"
    if is_blocked:
        return "blocked"
    return ending.status if ending else "waiting"


async def _result(plugin: AgentPlugin, ending: TurnEnded | None) -> Result[Any]:
    agent = plugin.agent
    session = plugin.session
    stopped_by = plugin.stopped_by
    if stopped_by and not isinstance(stopped_by, Tripwire):
        raise stopped_by
    status = _status_of(ending, is_blocked=bool(stopped_by))
    output = plugin.output_of(ending) if ending and status == "completed" else None
    if status == "turn_limit" and agent.on_turn_limit:
        status = "completed"
        output = await invoke(agent.on_turn_limit, plugin.context)
    elif ending and status == "refused" and agent.on_refusal:
        status = "completed"
        output = await invoke(agent.on_refusal, plugin.context, ending.answer)
    result = Result(
        status,
        output,
        session.id,
        agent.name,
        str(stopped_by or "") or (ending.reason if ending else ""),
        await pending_in(session.store, session.id) if status == "waiting" else (),
        tuple(session.history.messages),
        tuple(plugin.requests),
        plugin.notices,
        session.profile.find(Prices),
        ending.receipt if ending else None,
    )
    if status not in ("completed", "waiting", "interrupted"):
        raise RunError(result, stopped_by if isinstance(stopped_by, Tripwire) else None)
    return result
