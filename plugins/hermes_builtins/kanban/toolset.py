"""The `kanban_*` tools. Each write may be entered again after a crash, and takes effect once."""

import base64
import time
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from attrs import asdict, evolve

from hermes import Access, Call, Session, Tool, ToolError, Verdict, tool
from hermes.hooks import invoke
from hermes_builtins.kanban import NAME
from hermes_builtins.kanban.api import Status, Task, WorkspaceKind
from hermes_builtins.kanban.board import LARGEST_ATTACHMENT_BYTES, Board
from hermes_builtins.kanban.boards import Boards
from hermes_builtins.kanban.claims import claim_of
from hermes_builtins.kanban.records import brief
from hermes_builtins.kanban.supervisor import own_run, unread_comments
from hermes_builtins.terminal.api import workplace
from hermes_builtins.terminal.sandbox.api import Sandbox, check_opened
from hermes_builtins.web.api import fetch

# "/" is read, so that a task is completed only after the calls before it have ended.
writing = tool(toolset=NAME, reentrant=True, access=lambda _: Access(reads=["/"], writes=[NAME]))
reading = tool(toolset=NAME, read_only=True, access=lambda _: Access(reads=[NAME]))


async def _board(call: Call, name: str) -> Board:
    claim = claim_of(call.session)
    if claim and not name:
        name = claim.board
    return await call.session.profile.get(Boards).open(name)


async def _task(call: Call, name: str, id: str, only_own: bool = False) -> tuple[Board, Task]:
    board = await _board(call, name)
    claim = claim_of(call.session)
    if claim and not id:
        id = claim.task
    if not id:
        raise ToolError("Give a task_id.")
    task = await board.get(id)
    if only_own and claim and (board.name, task.id) != (claim.board, claim.task):
        raise ToolError(f"A worker may do this only to its own task, {claim.task}. Comment on the other.")
    return board, task


def _check_comments(session: Session, task: Task) -> None:
    if claim_of(session) and unread_comments(session, task):
        raise ToolError(
            "Not done yet: new comments on the task have come, and follow. Act on them, then call this again."
        )


def _folder_for(call: Call) -> str:
    return workplace(call.session).resolve(call.arguments.get("workspace_path") or ".")


def judge_create(call: Call) -> Verdict | None:
    if call.arguments.get("workspace_kind", "scratch") == "scratch":
        return None
    folder = _folder_for(call)
    sandbox = call.session.profile.find(Sandbox)
    verdict = sandbox.judge_path(call.session, folder) if sandbox else None
    if verdict:  # as a workspace, it would be hidden no more
        return evolve(verdict, detail={**verdict.detail, "owner_only": True})
    if Path(folder).is_relative_to(call.session.workspace.resolve()):
        return None
    reason = f"Its worker could write in {folder}, which is outside this workspace."
    return Verdict("ask", reason, {"scope": folder, "owner_only": True})


@writing
async def kanban_create(
    call: Call,
    title: str,
    assignee: str,
    body: str = "",
    parents: list[str] | None = None,
    tenant: str = "",
    priority: int = 0,
    workspace_kind: WorkspaceKind = "scratch",
    workspace_path: str = "",
    project: str = "",
    triage: bool = False,
    idempotency_key: str = "",
    max_runtime_seconds: int = 0,
    initial_status: Literal["running", "blocked"] = "running",
    skills: list[str] | None = None,
    goal_mode: bool = False,
    goal_max_turns: int = 0,
    board: str = "",
) -> Any:
    """Add a task to the Kanban board. A worker does it once its parents are done, and gets their summaries.

    Args:
        assignee: A profile's name
        body: All that the worker needs to know
        parents: Ids of tasks that must be done first
        goal_mode: Go on until a judge says that it is done
    """
    status = "blocked" if initial_status == "blocked" else "ready"
    task = await (await _board(call, board)).create(
        title,
        idempotency_key or f"{call.session.id}/{call.id}",
        assignee=assignee,
        body=body,
        parents=parents or [],
        tenant=tenant,
        priority=priority,
        workspace_kind=workspace_kind,
        workspace_path="" if workspace_kind == "scratch" else _folder_for(call),
        status="triage" if triage else status,
        max_runtime_seconds=max(max_runtime_seconds, 0),
        skills=skills or [],
        goal_mode=goal_mode,
        goal_max_turns=max(goal_max_turns, 0),
        metadata={"project": project} if project else {},
        created_by=call.session.profile.name,
    )
    hermes = call.session.profile.command
    note = f"Workers start while `{hermes} gateway run` or `{hermes} kanban run` is running."
    return {"ok": True, "task_id": task.id, "status": task.status, "subscribed": False, "note": note}


@reading
async def kanban_show(call: Call, task_id: str = "", board: str = "") -> Any:
    """Show a Kanban task with its comments and history, and its parents' summaries."""
    opened, task = await _task(call, board, task_id)
    return {"task": asdict(task), "parents": [brief(await opened.get(id)) for id in task.parents]}


@reading
async def kanban_list(
    call: Call,
    assignee: str = "",
    status: Status | None = None,
    tenant: str = "",
    include_archived: bool = False,
    limit: int = 50,
    board: str = "",
) -> Any:
    """List the tasks on the Kanban board."""
    tasks = matching(await (await _board(call, board)).tasks(), assignee, status, tenant, include_archived)
    shown = ("id", "title", "assignee", "status", "priority", "parents", "summary", "block_reason")
    return {"tasks": [{name: getattr(task, name) for name in shown} for task in tasks[:limit]], "count": len(tasks)}


@writing
async def kanban_complete(
    call: Call,
    task_id: str = "",
    summary: str = "",
    result: str = "",
    metadata: dict[str, Any] | None = None,
    created_cards: list[str] | None = None,
    artifacts: list[str] | None = None,
    board: str = "",
) -> Any:
    """Mark your Kanban task done, and hand over to the tasks that wait for it.

    Args:
        summary: What was done, and what the next worker must know
        artifacts: Files in your workspace to hand over
    """
    opened, task = await _task(call, board, task_id, only_own=True)
    if task.status != "done":
        if not (summary or result).strip():
            raise ToolError("Give a summary: it is all that the next worker gets.")
        cards = {"created_cards": [(await opened.get(id)).id for id in created_cards]} if created_cards else {}
        for path in artifacts or ():
            await opened.attach(task.id, path, await invoke(_artifact, call.session, path))
        handoff = {"summary": summary, "result": result, "metadata": task.metadata | (metadata or {}) | cards}
        _check_comments(call.session, await opened.get(task.id))
        await opened.complete(task.id, own_run(call.session), **handoff)
    return {"ok": True, "task_id": task.id, "run_id": task.run_id}


@writing
async def kanban_block(
    call: Call,
    reason: str,
    task_id: str = "",
    kind: Literal["dependency", "needs_input", "capability", "transient"] = "needs_input",
    board: str = "",
) -> Any:
    """Stop work on your Kanban task until somebody unblocks it, or until its parents are done."""
    opened, task = await _task(call, board, task_id, only_own=True)
    if task.status != "blocked" or (task.waits_for_approval and claim_of(call.session)):
        _check_comments(call.session, task)
        task = await opened.block(task.id, reason, kind, own_run(call.session))
    return {"ok": True, "task_id": task.id, "run_id": task.run_id, "status": task.status, "block_kind": kind}


@writing
async def kanban_unblock(call: Call, task_id: str, board: str = "") -> Any:
    """Let a blocked Kanban task run again."""
    task = await (await _board(call, board)).unblock(task_id)
    return {"ok": True, "task_id": task.id, "status": task.status}


@writing
async def kanban_heartbeat(call: Call, task_id: str = "", note: str = "", board: str = "") -> Any:
    """Note progress on your Kanban task."""
    opened, task = await _task(call, board, task_id, only_own=True)
    await opened.move(task.id, "heartbeat", ["running"], own_run(call.session), last_heartbeat_at=time.time())
    if note.strip():
        await opened.comment(task.id, call.session.profile.name, note, call.id)
    return {"ok": True, "task_id": task.id}


@writing
async def kanban_comment(call: Call, task_id: str, body: str, board: str = "") -> Any:
    """Comment on a Kanban task. Its worker reads the comments."""
    id = f"{call.session.id}/{call.id}"
    task = await (await _board(call, board)).comment(task_id, call.session.profile.name, body, id)
    return {"ok": True, "task_id": task.id, "comment_id": id}


@writing
async def kanban_link(call: Call, parent_id: str, child_id: str, board: str = "") -> Any:
    """Make one Kanban task wait for another."""
    await (await _board(call, board)).link(parent_id, child_id)
    return {"ok": True, "parent_id": parent_id, "child_id": child_id}


@writing
async def kanban_attach(
    call: Call, filename: str, content_base64: str, task_id: str = "", content_type: str = "", board: str = ""
) -> Any:
    """Attach a file to a Kanban task."""
    opened, task = await _task(call, board, task_id)
    data = base64.b64decode("".join(content_base64.split()), validate=True)
    attachment = await opened.attach(task.id, filename, data, content_type)
    return {"ok": True, "task_id": task.id, "attachment_id": attachment["id"], "size": attachment["size"]}


@writing
async def kanban_attach_url(
    call: Call, url: str, filename: str = "", task_id: str = "", content_type: str = "", board: str = ""
) -> Any:
    """Download a file, and attach it to a Kanban task."""
    opened, task = await _task(call, board, task_id)
    page = await fetch(call.session.profile, url)
    name = filename or Path(unquote(urlsplit(page.url).path)).name or "download"
    attachment = await opened.attach(task.id, name, page.data, content_type or page.media_type)
    return {"ok": True, "task_id": task.id, "attachment_id": attachment["id"], "size": attachment["size"]}


@reading
async def kanban_attachments(call: Call, task_id: str = "", board: str = "") -> Any:
    """List a Kanban task's attachments."""
    _, task = await _task(call, board, task_id)
    return {"ok": True, "task_id": task.id, "attachments": task.attachments}


def offered(session: Session) -> list[Tool]:
    shared = [kanban_create, kanban_show, kanban_complete, kanban_block, kanban_heartbeat, kanban_comment, kanban_link]
    files = [kanban_attach, kanban_attach_url, kanban_attachments]
    return [*shared, *files] if claim_of(session) else [*shared, *files, kanban_list, kanban_unblock]


def matching(tasks: list[Task], assignee: str, status: str | None, tenant: str, archived: bool) -> list[Task]:
    def matches(task: Task) -> bool:
        if task.status == "archived" and not (archived or status):
            return False
        return assignee.lower() in ("", task.assignee) and tenant in ("", task.tenant) and status in (None, task.status)

    return [task for task in tasks if matches(task)]


def _artifact(session: Session, path: str) -> bytes:
    place = workplace(session)
    resolved = Path(place.resolve(path))
    inside = Path(place.resolve(place.start_directory))
    if not resolved.is_relative_to(inside) or place.backend.stat(str(resolved)).kind != "file":
        raise ToolError(f"The artifact {path} is not a file in the workspace.")
    with place.backend.open(str(resolved)) as file:
        check_opened(session, file)
        return file.read(LARGEST_ATTACHMENT_BYTES + 1)
