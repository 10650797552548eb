"""Tasks, as state records. Each has a run, which decides how it ends, also if this process never saw that."""

import time
from contextlib import suppress
from typing import Any

from a2a import types
from a2a.helpers import new_text_artifact, new_text_message
from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore, TaskStore
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict

from hermes import Profile, State
from hermes.store import read_state, read_states, update_state
from hermes_builtins.server.a2a import NAME
from hermes_builtins.server.api import ApiError, Conversations

TaskState = types.TaskState
ENDED = {
    "completed": TaskState.TASK_STATE_COMPLETED,
    "interrupted": TaskState.TASK_STATE_CANCELED,
    "refused": TaskState.TASK_STATE_REJECTED,
    "refusal": TaskState.TASK_STATE_REJECTED,
}
DAY = 86_400
KEPT_DAYS = 30


def run_id(task_id: str) -> str:
    return f"a2a_{task_id}"


def ending_of(data: dict[str, Any]) -> tuple[Any, types.Message | None, types.Artifact | None]:
    """Return the state, the reason and the answer, from a run's last event."""
    reason = new_text_message(data["error"]) if data.get("error") else None
    answer = new_text_artifact("answer", data["output"], artifact_id="answer") if data["output"] else None
    return ENDED.get(data["cause"], TaskState.TASK_STATE_FAILED), reason, answer


class Tasks(TaskStore):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._tidied = 0.0
        self.running_here: set[str] = set()

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        await self._write(task.id, {"version": 1, "saved": time.time(), "task": MessageToDict(task)})
        if time.time() - self._tidied > DAY:
            self._tidied = time.time()
            for state in await read_states(await self._profile.store(), NAME):
                if state.value["saved"] < time.time() - KEPT_DAYS * DAY:
                    await self._write(state.key, None)

    async def get(self, task_id: str, context: ServerCallContext) -> types.Task | None:
        state = await read_state(await self._profile.store(), NAME, task_id)
        return await self._read(state) if state.value else None

    async def list(self, params: types.ListTasksRequest, context: ServerCallContext) -> types.ListTasksResponse:
        if not params.context_id:
            raise InvalidParamsError("Give a contextId. Peers share one token, so no list has every peer's tasks.")
        listing = InMemoryTaskStore()  # it filters and pages as the protocol says
        for state in await read_states(await self._profile.store(), NAME):
            await listing.save(await self._read(state), context)
        return await listing.list(params, context)

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        await self._write(task_id, None)

    async def _write(self, id: str, value: object) -> None:
        await update_state(await self._profile.store(), NAME, id, lambda _: value)

    async def _read(self, state: State) -> types.Task:
        task: types.Task = ParseDict(state.value["task"], types.Task())
        if task.status.state != TaskState.TASK_STATE_WORKING or task.id in self.running_here:
            return task
        conversations = self._profile.get(Conversations)
        with suppress(ApiError):  # its run has expired
            async for event in conversations.events(await conversations.run(run_id(task.id)), follow=False):
                if event.name.startswith("run."):
                    ended, reason, answer = ending_of(event.data)
                    task.status.CopyFrom(types.TaskStatus(state=ended, message=reason))
                    task.artifacts.extend([answer] if answer and not task.artifacts else [])
        return task
