"""A task, as it is stored and shown."""

import time
from typing import Any, Literal

from attrs import Factory, asdict, define

from hermes import State
from hermes.convert import from_stored

NAMESPACE = "kanban"
VERSION = 1
Status = Literal["triage", "todo", "ready", "running", "blocked", "done", "archived"]
WorkspaceKind = Literal["scratch", "dir", "worktree"]
SESSION_PREFIX = "kanban_"
CLOSED = ("done", "archived")


@define
class Task:
    """`todo` is never stored: it is how a `ready` task is shown while a parent is open.

    run_id counts the claims. failures counts the workers of this claim that ended with an error.
    """

    id: str
    board: str
    title: str
    assignee: str = ""
    body: str = ""
    status: Status = "ready"
    parents: list[str] = Factory(list)
    priority: int = 0
    tenant: str = ""
    workspace_kind: WorkspaceKind = "scratch"
    workspace_path: str = ""
    skills: list[str] = Factory(list)
    max_runtime_seconds: int = 0
    goal_mode: bool = False
    goal_max_turns: int = 0
    created_by: str = "user"
    created_at: float = Factory(time.time)
    started_at: float | None = None
    completed_at: float | None = None
    last_heartbeat_at: float | None = None
    run_id: int = 0
    failures: int = 0
    summary: str = ""
    result: str = ""
    metadata: dict[str, Any] = Factory(dict)
    block_reason: str = ""
    block_kind: str = ""
    comments: list[dict[str, Any]] = Factory(list)
    attachments: list[dict[str, Any]] = Factory(list)
    events: list[dict[str, Any]] = Factory(list)
    archived_from: Status | None = None

    @property
    def waits_for_approval(self) -> bool:
        return self.status == "blocked" and self.block_kind == "approval"

    @property
    def key(self) -> str:
        """Open tasks stand apart, so that the dispatcher's work does not grow with the finished ones."""
        return f"{'closed' if self.status in CLOSED else 'open'}/{self.board}/{self.id}"

    @property
    def session_id(self) -> str:
        return f"{SESSION_PREFIX}{self.board}_{self.id}"

    def stored(self, version: int = 0) -> State:
        return State(NAMESPACE, self.key, {"version": VERSION} | asdict(self), version)

    def brief(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in _LONG}


_LONG = ("comments", "attachments", "events")


def task_in(state: State) -> Task:
    return from_stored(state.value, Task)
