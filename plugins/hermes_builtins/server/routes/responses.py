"""Responses. A response is a run, and its output is built from the run's events each time."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import count
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hermes import HermesError, Rewound, TurnEnded, UserMessage
from hermes_builtins.server.api import ApiError, Run
from hermes_builtins.server.conversations import LiveConversations
from hermes_builtins.server.events import ENDINGS
from hermes_builtins.server.fork import fork
from hermes_builtins.server.messages import Item, MessageReader, items_of, schema_of
from hermes_builtins.server.replies import EventStream, Json, sse
from hermes_builtins.server.response_builder import ResponseBuilder
from hermes_builtins.server.routes import common
from hermes_builtins.server.routes.common import RunStarter, conversations_for, digest

router = APIRouter(tags=["OpenAI"])


class _Text(BaseModel):
    format: dict[str, Any] | None = None


class _Reasoning(BaseModel):
    effort: str | None = None


class _Conversation(BaseModel):
    id: str


class ResponseRequest(BaseModel):
    input: str | list[Item]
    instructions: str | None = None
    previous_response_id: str | None = None
    conversation: str | _Conversation | None = None
    conversation_history: list[Item] = []
    stream: bool | None = None
    store: bool | None = None
    background: bool | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_output_tokens: int | None = Field(None, ge=1)
    reasoning: _Reasoning | None = None
    text: _Text | None = None
    metadata: dict[str, str] | None = Field(None, max_length=16)


@router.post("/v1/responses")
async def create_response(request: Request, body: ResponseRequest) -> Response:
    """One turn of the agent, as a response. Its tool calls have been run, and are listed with their outputs."""
    conversations = conversations_for(request)
    starter = RunStarter(request, "resp_")
    conversations.check_capacity(starter.session_id)
    run = await starter.earlier() or await _start(conversations, starter, body)
    headers = starter.headers(run)
    if body.stream:
        dropped = None if body.background else starter.when_dropped(run)
        return EventStream(_stream(conversations, run), headers, dropped)
    outcome = {} if body.background else await common.outcome_of(conversations, run)
    if "error" in outcome:
        headers |= common.unfinished_headers(outcome["error"], partial=True)
    return Json(await _current_response(conversations, run), headers=headers)


@router.get("/v1/responses/{id}")
async def get_response(request: Request, id: str, stream: bool = False) -> Response:
    """A stored response; with `stream`, its events from the start."""
    conversations = conversations_for(request)
    run = await _stored(conversations, id)
    return EventStream(_stream(conversations, run)) if stream else Json(await _current_response(conversations, run))


@router.post("/v1/responses/{id}/cancel")
async def cancel_response(request: Request, id: str) -> Json:
    conversations = conversations_for(request)
    run = await _stored(conversations, id)
    if await common.stop_run(conversations, run):
        async for _ in conversations.events(run):
            pass
    return Json(await _current_response(conversations, run))


@router.delete("/v1/responses/{id}")
async def delete_response(request: Request, id: str) -> Json:
    """Forget a response's id. Its session stays."""
    await conversations_for(request).runs.forget((await _stored(conversations_for(request), id)).id)
    return Json({"id": id, "object": "response", "deleted": True})


async def _start(conversations: LiveConversations, starter: RunStarter, body: ResponseRequest) -> Run:
    said = await MessageReader(conversations.profile, starter.user).dialogue(
        [*body.conversation_history, *items_of(body.input)]
    )
    if body.conversation and body.previous_response_id:
        raise HermesError("Give conversation or previous_response_id, and not both.")
    if said.past and (body.conversation or body.previous_response_id):
        raise HermesError("To go on from an earlier response, send one new user message as the input.")
    mask = conversations.profile.secrets.mask
    options = {
        "client_instructions": "\n\n".join(filter(None, (mask(body.instructions or ""), said.instructions))) or None,
        "temperature": body.temperature,
        "max_tokens": body.max_output_tokens,
        "reasoning_effort": body.reasoning and body.reasoning.effort,
        "response_schema": schema_of(body.text.format if body.text else None),
    }
    session_id = starter.session_id
    previous = body.previous_response_id
    if body.conversation:
        session_id = f"api_{digest(starter.user, getattr(body.conversation, 'id', body.conversation))}"
    if (session_id or previous) and not options["client_instructions"]:
        del options["client_instructions"]  # the earlier ones hold
    detail: dict[str, Any] = {
        "store": body.store is not False,
        "background": bool(body.background),
        "previous": previous,
    }
    detail |= {"metadata": {key: mask(value) for key, value in (body.metadata or {}).items()}}
    async with conversations.lock(f"previous/{previous or id(body)}"):
        return await starter.start(
            said.message,
            detail,
            session_id=await session_after(conversations, previous) if previous else session_id,
            past=said.past,
            options=options,
            asks="nothing",
            wait=True,
        )


async def session_after(conversations: LiveConversations, previous: str) -> str:
    """Return the id of the session that continues a response.

    That is the response's own session, or a fork at that response if the session has gone on since.
    """
    run = await _stored(conversations, previous)
    store = await conversations.profile.store()
    queued = await store.inbox(run.session_id)
    records = await store.read(run.session_id)
    end = next((r.seq for r in records[run.after :] if isinstance(r.entry, TurnEnded)), 0)
    if not end:
        raise ApiError(409, "response_in_progress", f"The response {previous} is not finished. Wait, or cancel it.")
    has_gone_on = queued or any(isinstance(record.entry, UserMessage | Rewound) for record in records[end:])
    return await fork(store, records[:end]) if has_gone_on else run.session_id


async def _stored(conversations: LiveConversations, id: str) -> Run:
    run = await conversations.runs.find(id)
    if not run or not run.detail.get("store") or not await common.has_session(conversations, run):
        raise ApiError(404, "response_not_found", f"There is no stored response {id}.")
    return run


async def _current_response(conversations: LiveConversations, run: Run) -> dict[str, Any]:
    builder = ResponseBuilder(run, conversations.options.model_name)
    async for event in conversations.events(run, follow=False):
        list(builder.see(event))
    return builder.response


async def _stream(conversations: LiveConversations, run: Run) -> AsyncGenerator[str, None]:
    builder = ResponseBuilder(run, conversations.options.model_name)
    numbers = count()

    def told(name: str, data: dict[str, Any]) -> str:
        return sse({"type": f"response.{name}", "sequence_number": next(numbers), **data}, f"response.{name}")

    yield told("created", {"response": builder.response}) + told("in_progress", {"response": builder.response})
    async with aclosing(conversations.events(run)) as events:
        async for event in events:
            if event.name not in ENDINGS:
                await common.raise_failure(conversations, run, event)
            for name, data in builder.see(event):
                yield told(name, data)
