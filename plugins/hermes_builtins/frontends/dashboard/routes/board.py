"""The Kanban board."""

from typing import Annotated, Any, Literal

import attrs
from fastapi import APIRouter, Body
from pydantic import BaseModel

from hermes import HermesError
from hermes_builtins.frontends.dashboard.routes import Served
from hermes_builtins.kanban.api import Boards

router = APIRouter(prefix="/boards/{name}")


class NewTask(BaseModel, extra="forbid"):
    title: str
    body: str = ""
    assignee: str = ""
    priority: int = 0
    parents: list[str] = []


@router.get("")
async def list_tasks(profile: Served, name: str) -> list[dict[str, Any]]:
    board = await profile.get(Boards).open(name)
    shown = ("id", "title", "status", "assignee", "priority", "block_reason", "completed_at")
    return [{key: getattr(task, key) for key in shown} | await _live_facts(board, task) for task in await board.tasks()]


@router.post("")
async def create_task(profile: Served, name: str, task: NewTask) -> dict[str, Any]:
    return (await (await profile.get(Boards).open(name)).create(**task.model_dump())).brief()


@router.get("/{id}")
async def show_task(profile: Served, name: str, id: str) -> dict[str, Any]:
    board = await profile.get(Boards).open(name)
    task = await board.get(id)
    releases = _named(await board.releases(task.id))
    return attrs.asdict(task) | await _live_facts(board, task) | {"session_id": task.session_id, "releases": releases}


@router.post("/{id}/{action}")
async def act_on_task(
    profile: Served,
    name: str,
    id: str,
    action: Literal["comment", "assign", "block", "unblock", "complete", "archive", "unarchive"],
    text: Annotated[str, Body(embed=True)] = "",
) -> dict[str, Any]:
    board = await profile.get(Boards).open(name)
    if action == "block" and not text.strip():
        raise HermesError("Say why the task is blocked.")
    actions = {
        "comment": lambda: board.comment(id, "user", text),
        "assign": lambda: board.assign(id, text),
        "block": lambda: board.block(id, text),
        "unblock": lambda: board.unblock(id),
        "complete": lambda: board.complete(id, summary=text),
        "archive": lambda: board.archive(id),
        "unarchive": lambda: board.unarchive(id),
    }
    releases = _named(await board.releases(id))
    task = await actions[action]()
    return task.brief() | {"releases": releases, "held": _named(await board.waiting_for(task.id))}


async def _live_facts(board: Any, task: Any) -> dict[str, Any]:
    may_have_one = task.run_id > 0 and task.status not in ("done", "archived")
    changed_at = task.events[-1]["at"] if task.events else task.created_at
    return {"has_worker": may_have_one and await board.has_worker(task.id), "changed_at": changed_at}


def _named(tasks: list[Any]) -> list[dict[str, str]]:
    return [{"id": task.id, "title": task.title} for task in tasks]
