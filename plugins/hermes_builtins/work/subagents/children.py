"""A session's children. A delegation is a state record until its report is posted, so a crash loses none."""

import asyncio
import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

from hermes import Call, Note, Reply, Session, State, StateConflict, UserMessage, Waiting
from hermes.convert import from_stored
from hermes.hooks import describe
from hermes.store import read_state, read_states
from hermes_builtins.background.api import Work
from hermes_builtins.work.subagents import NAME
from hermes_builtins.work.subagents.child import Child
from hermes_builtins.work.subagents.child_session import depth_of
from hermes_builtins.work.subagents.kinds import find_kind
from hermes_builtins.work.subagents.tasks import Task, options_of

MOST_FINISHED_SHOWN = 20
STOP_SECONDS = 10


class Children:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._slots = asyncio.Semaphore(options_of(session).max_concurrent_children)
        self._children: dict[str, Child] = {}
        self._running: dict[str, asyncio.Task[bool]] = {}
        self._dropped: set[str] = set()
        self._changed = asyncio.Event()  # set and replaced whenever `work` may give another answer

    async def delegate(self, call: Call) -> dict[str, Any]:
        session = self._session
        tasks = call.arguments["tasks"]
        for task in tasks:
            find_kind(session, task.get("agent", ""))  # a wrong name is said now, and not in a later report
        id = self._id_for(call.id)
        used = [] if session.history.note(NAME, "used", newest=1) else [Note(NAME, "used", {"version": 1})]
        if depth_of(session) or call.parent:  # an orchestrator's own summary needs these
            await session.append(*used)
            children = self._begin(id, tasks)
            try:
                return {"results": await _reports(children)}
            finally:
                self._close(children)
        state = await read_state(session.store, NAME, f"{session.id}/{id}")
        if state.value is None:
            await session.append(*used, writes=[state._replace(value={"version": 1, "id": id, "tasks": tasks})])
        await self.recover()
        goals = [task["goal"] for task in tasks]
        return {"status": "dispatched", "mode": "background", "count": len(goals), "delegation_id": id, "goals": goals}

    async def recover(self) -> None:
        for state in await self._open():
            task = self._running.get(state.key)
            is_parked = task is not None and task.done() and not task.exception() and not task.result()
            if "stopped" not in state.value and (task is None or is_parked):
                children = self._begin(state.value["id"], state.value["tasks"])
                task = self._running[state.key] = asyncio.create_task(self._deliver(state, children))
                task.add_done_callback(partial(self._ended, children))

    async def wait(self) -> bool:
        """Wait for every child, and say whether a report has come. Raises `Waiting` if one is parked."""
        await self.recover()
        if self._running:
            await asyncio.wait(self._running.values())
        inbox = await self._session.store.inbox(self._session.id)
        if any(isinstance(mail.content, UserMessage) and mail.content.sender == NAME for mail in inbox):
            return True
        if not all(task.result() for task in self._running.values()):
            raise Waiting
        return False

    async def drop_rewound(self) -> None:
        """End the children of calls that were taken back: nobody waits for their reports."""
        session = self._session
        replies = (entry for _, _, entry in session.history.live if isinstance(entry, Reply))
        wanted = {self._id_for(call.id) for reply in replies for call in reply.calls}
        for state in [state for state in await self._open() if state.value["id"] not in wanted]:
            id = state.value["id"]
            self._dropped.add(id)
            if task := self._running.pop(state.key, None):
                active = [child for child in self._children.values() if child.id.startswith(id) and child.work().active]
                await asyncio.gather(*(child.stop() for child in active))
                await asyncio.wait([task], timeout=STOP_SECONDS)
                task.cancel()
                if active:
                    session.notify(f"Stopped the subagents of that turn: {', '.join(child.id for child in active)}.")
            with suppress(StateConflict):  # it has just ended by itself
                await session.store.set_state(state._replace(value=None))

    async def stopped_reports(self) -> str:
        states = [state for state in await self._open() if "stopped" in state.value]
        if states:
            await self._session.store.set_state(*(state._replace(value=None) for state in states))
        return "\n\n".join(state.value["stopped"] for state in states)

    def work(self) -> list[Work]:
        for id in [id for id, child in self._children.items() if child.closed][:-MOST_FINISHED_SHOWN]:
            del self._children[id]
        shown = [child.work() for child in self._children.values()]
        # Until the report is in the inbox, a frontend must not think that all is over.
        undelivered = [child for child in self._children.values() if not child.closed]
        if undelivered and not any(work.active for work in shown):
            shown.append(Work(NAME, "subagent", "reporting"))
        return [work._replace(changed=self._changed.wait) for work in shown]

    async def aclose(self) -> None:
        """Cancel the running subagents. Children stay open in their logs, and go on when the parent is resumed."""
        unfinished = [task for task in self._running.values() if task.cancel()]
        await asyncio.gather(*unfinished, return_exceptions=True)
        if unfinished and self._session.source == "cli":  # a service takes them up by itself
            self._session.notify(
                f"Subagents were still at work. They go on with: {self._session.profile.command} -r {self._session.id}"
            )

    def _id_for(self, call_id: str) -> str:
        return "sub_" + hashlib.sha256(f"{self._session.id}/{call_id}".encode()).hexdigest()[:12]

    async def _open(self) -> list[State]:
        return await read_states(self._session.store, NAME, f"{self._session.id}/")

    def _begin(self, id: str, tasks: list[dict[str, Any]]) -> list[Child]:
        children = [
            Child(self._session, f"{id}_{number}", from_stored(task, Task), self._slots, self._announce_change)
            for number, task in enumerate(tasks, 1)
        ]
        self._children |= {child.id: child for child in children}
        return children

    def _announce_change(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _close(self, children: list[Child]) -> None:
        for child in children:
            child.closed = True
        self._announce_change()

    def _ended(self, children: list[Child], task: asyncio.Task[bool]) -> None:
        self._close(children)
        error = None if task.cancelled() else task.exception()
        if error:
            self._session.notify(f"A subagent failed: {describe(error)} Resume this session to try it again.")

    async def _deliver(self, state: State, children: list[Child]) -> bool:
        """Run the children and post their report. Returns False if one is parked."""
        session = self._session
        id = state.value["id"]
        tasks = state.value["tasks"]
        try:
            reports = await _reports(children)
        except Waiting:
            return False
        if id in self._dropped:
            return True
        text = "\n\n".join(_format_report(task["goal"], report) for task, report in zip(tasks, reports, strict=True))
        if session.attended and all(report["status"] == "interrupted" for report in reports):
            left = state.value | {"stopped": text}  # told with the next message: a stop must not start a turn
        else:
            left = None
            await session.post(UserMessage(text, sender=NAME, origin="plugin"), steer=True, key=id)
        with suppress(StateConflict):  # another process came first
            await session.store.set_state(state._replace(value=left))
        return True


async def _reports(children: list[Child]) -> list[dict[str, Any]]:
    for outcome in await asyncio.gather(*(child.run_to_report() for child in children), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    return [{"task_index": index} | child.report for index, child in enumerate(children)]


def _format_report(goal: str, report: dict[str, Any]) -> str:
    head = f"[Subagent report: {report['status']}] {' '.join(goal.split())[:200]}"
    place = report.get("worktree") and f"Its work is in {report['worktree']}, on the branch {report['branch']}."
    return "\n".join(filter(None, (head, report.get("error"), place, report["summary"])))
