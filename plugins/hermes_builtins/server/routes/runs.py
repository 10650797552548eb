"""Runs: turns that go on with or without their client."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hermes_builtins.server.api import ApiError, Run
from hermes_builtins.server.conversations import no_session
from hermes_builtins.server.events import ENDINGS, REQUESTS, parse_event_id
from hermes_builtins.server.messages import Item, MessageReader, items_of
from hermes_builtins.server.replies import EventStream, Json, sse
from hermes_builtins.server.routes import common
from hermes_builtins.server.routes.common import RunStarter, conversations_for
from hermes_builtins.server.routes.responses import session_after

router = APIRouter(tags=["runs"])
CHOICES = ("once", "session", "always", "deny")
ALSO_MEANS = dict.fromkeys(("approve", "approved", "allow"), "once")


class RunRequest(BaseModel):
    input: str | list[Item]
    instructions: str | None = None
    session_id: str | None = None
    previous_response_id: str | None = None
    conversation_history: list[Item] = []
    attended: bool = Field(False, description="A person is there, so the agent may ask questions of its own.")


class Approval(BaseModel):
    choice: str = Field(description="once, session, always or deny")
    question_id: str | None = Field(None, description="Without it, the oldest is answered.")
    all: bool = False
    note: str = Field("", description="With deny, what the model is told.")


@router.post("/v1/runs", status_code=202)
async def start_run(request: Request, body: RunRequest) -> Json:
    """Start a turn, and return at once."""
    conversations = conversations_for(request)
    starter = RunStarter(request)
    run = await starter.earlier()
    if not run:
        session_id = body.session_id or starter.session_id
        conversations.check_capacity(session_id)
        items = [Item(role="system", content=body.instructions), *body.conversation_history, *items_of(body.input)]
        said = await MessageReader(conversations.profile, starter.user).dialogue(items)
        previous = body.previous_response_id
        run = await starter.start(
            said.message,
            session_id=session_id or (await session_after(conversations, previous) if previous else ""),
            past=said.past,
            options={"client_instructions": said.instructions.strip()} if said.instructions.strip() else {},
            asks="everything" if body.attended else "approvals",
        )
    return Json({"run_id": run.id, "status": "started", "session_id": run.session_id}, 202, starter.headers(run))


@router.get("/v1/runs/{id}")
async def get_run(request: Request, id: str) -> Json:
    """A run's status, its open questions, and at the end its output."""
    conversations = conversations_for(request)
    run = await _find(request, id)
    events = [event async for event in conversations.events(run, follow=False)]
    view: dict[str, Any] = {"object": "hermes.run", "run_id": id, "session_id": run.session_id, "status": "running"}
    view |= {"model": conversations.options.model_name, "created_at": run.created, "updated_at": run.created}
    if events:
        view |= {"last_event": events[-1].name, "updated_at": events[-1].data["timestamp"]}
    if events and events[-1].name in ENDINGS:
        view |= {key: value for key, value in events[-1].data.items() if key != "timestamp"}
        view["status"] = events[-1].name.removeprefix("run.")
    elif any(event.name in REQUESTS for event in events):
        waiting = await conversations.questions(run.session_id)
        if waiting:
            view |= {"status": "waiting_for_approval", "questions": waiting}
    return Json(view)


@router.get("/v1/runs/{id}/events")
async def run_events(request: Request, id: str, after: str = "") -> Response:
    """The run's events: all of them, or those past `Last-Event-ID` or `after`."""
    run = await _find(request, id)
    last_id = request.headers.get("Last-Event-ID", after)
    parse_event_id(last_id)

    async def lines() -> AsyncGenerator[str, None]:
        async with aclosing(conversations_for(request).events(run, last_id)) as events:
            async for event in events:
                yield sse({"event": event.name, "run_id": id, "timestamp": time.time(), **event.data}, id=event.id)

    return EventStream(lines())


@router.post("/v1/runs/{id}/approval")
async def approve(request: Request, id: str, body: Approval) -> Json:
    conversations = conversations_for(request)
    run = await _find(request, id)
    choice = body.choice.strip().lower()
    choice = ALSO_MEANS.get(choice, choice)
    if choice not in CHOICES:
        raise ApiError(400, "invalid_approval_choice", f"Choose one of: {', '.join(CHOICES)}.")
    events = [event async for event in conversations.events(run, follow=False)]
    asked = {event.data["question_id"] for event in events if event.name == "approval.request"}
    ids = [question["question_id"] for question in await conversations.questions(run.session_id)]
    ids = [each for each in ids if each in asked and body.question_id in (None, each)]
    if not ids:
        raise ApiError(409, "approval_not_pending", f"The run {id} waits for no such approval. See GET /v1/runs/{id}.")
    ids = ids if body.all else ids[:1]
    for question_id in ids:
        await conversations.answer(question_id, choice, body.note)
    return Json({"object": "hermes.run.approval_response", "run_id": id, "choice": choice, "resolved": len(ids)})


@router.post("/v1/runs/{id}/stop")
async def stop_run(request: Request, id: str) -> Json:
    conversations = conversations_for(request)
    run = await _find(request, id)
    if ending := await common.ending_so_far(conversations, run):
        return Json({"run_id": id, "status": ending.name.removeprefix("run.")})
    await conversations.stop(run.session_id)
    return Json({"run_id": id, "status": "stopping"})


async def _find(request: Request, id: str) -> Run:
    run = await conversations_for(request).run(id)
    if not await common.has_session(conversations_for(request), run):
        raise no_session(run.session_id)
    return run
