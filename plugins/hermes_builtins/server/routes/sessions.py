"""Stored sessions, and chatting in one, in the original's shapes."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from itertools import count
from typing import Annotated, Any, cast

from fastapi import APIRouter, Query, Request, Response
from pydantic import AliasChoices, BaseModel, Field

from hermes import History, Opened, Profile, Record, SessionInfo, StateConflict, Store
from hermes.store import read_state, read_states
from hermes_builtins.lib.transcripts.api import row_of
from hermes_builtins.server import NAME
from hermes_builtins.server.api import ApiError, Run
from hermes_builtins.server.conversations import SOURCE, LiveConversations, new_session_id, no_session
from hermes_builtins.server.events import ENDINGS, REQUESTS, receipt_field
from hermes_builtins.server.fork import fork
from hermes_builtins.server.messages import Attachment, Content, MessageReader, not_empty
from hermes_builtins.server.replies import EventStream, Json, sse
from hermes_builtins.server.routes import common
from hermes_builtins.server.routes.common import RunStarter, conversations_for
from hermes_builtins.sessions.api import Sessions

router = APIRouter(prefix="/api/sessions", tags=["sessions"])
EMPTY = "empty/"  # state records: sessions made here that have had no message, which the store does not list
TOTALS = """ended_at end_reason message_count tool_call_count input_tokens output_tokens cache_read_tokens
cache_write_tokens reasoning_tokens estimated_cost_usd actual_cost_usd api_call_count"""
MESSAGE = "id session_id role content tool_call_id tool_calls tool_name timestamp token_count finish_reason reasoning"
Title = Annotated[str | None, Field(max_length=200)]


class Naming(BaseModel):
    id: str | None = Field(None, validation_alias=AliasChoices("id", "session_id"))
    title: Title = None


class NewSession(Naming):
    system_prompt: str | None = None


class Renaming(BaseModel):
    title: Title


class Chat(BaseModel):
    message: Content = Field(validation_alias=AliasChoices("message", "input"))
    attachments: list[Attachment] = []
    instructions: str | None = Field(None, validation_alias=AliasChoices("instructions", "system_message"))


@router.get("")
async def list_sessions(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    source: str = "",
    include_children: bool = False,
    q: Annotated[str, Query(description="Words to search for.")] = "",
    totals: Annotated[bool, Query(description="Counting tokens and calls reads each log.")] = True,
) -> Json:
    """Sessions, last active first; or with `q`, best match first."""
    store = await conversations_for(request).profile.store()
    end = offset + limit
    where = ({"source": source} if source else {}) | ({} if include_children else {"parent": ""})
    found: list[tuple[SessionInfo, dict[str, Any]]]
    if q.strip():
        found = [
            (hit.session, {"snippet": hit.snippet, "seq": hit.seq}) for hit in await store.search(q, end + 1, where)
        ]
    else:
        empty = [info for info in await _empty_sessions(store) if source in ("", info.source)]
        listed = sorted([*empty, *await store.sessions(end + 1, where)], key=lambda info: -info.updated)
        found = [(info, {}) for info in listed]
    data = [
        _view(conversations_for(request).profile, info, await store.read(info.id) if totals else ()) | more
        for info, more in found[offset:end]
    ]
    return Json({"object": "list", "data": data, "limit": limit, "offset": offset, "has_more": len(found) > end})


@router.post("", status_code=201)
async def create_session(request: Request, body: NewSession | None = None) -> Json:
    conversations = conversations_for(request)
    body = body or NewSession.model_validate({})
    store = await conversations.profile.store()
    id = new_session_id(body.id or "")
    if await store.read(id, -1):
        raise ApiError(409, "session_exists", f"A session with the id {id} exists. Choose another id.")
    prompt = conversations.profile.secrets.mask(body.system_prompt or "")
    opening = {
        "source": SOURCE,
        "user": RunStarter(request).user,
        "options": {"client_instructions": prompt} if prompt else {},
    }
    async with conversations.use(id, opening):
        return await _named(request, id, body.title, 201)


@router.get("/{id}")
async def get_session(request: Request, id: str) -> Json:
    return await _shown(request, id)


@router.patch("/{id}")
async def rename_session(request: Request, id: str, body: Renaming) -> Json:
    await log_of(request, id)
    return await _named(request, id, body.title, 200)


@router.delete("/{id}")
async def delete_session(request: Request, id: str) -> Json:
    """Stop a session, and remove it with its children."""
    await log_of(request, id)
    await conversations_for(request).close(id)
    await conversations_for(request).profile.get(Sessions).delete(id)
    return Json({"object": "hermes.session.deleted", "id": id, "deleted": True})


@router.get("/{id}/messages")
async def list_messages(request: Request, id: str) -> Json:
    """The conversation as the model has it. See `/entries` for the whole log, in pages."""
    return Json(
        {
            "object": "list",
            "session_id": id,
            "data": await _messages(conversations_for(request), id, await log_of(request, id)),
        }
    )


@router.post("/{id}/fork", status_code=201)
async def fork_session(request: Request, id: str, body: Naming | None = None) -> Json:
    """Copy a session, less a turn that is under way."""
    store = await conversations_for(request).profile.store()
    records = await log_of(request, id)
    title = (await _info(store, id, records)).title
    turn = History(records).turn
    finished = records[: turn[0].seq - 1] if turn else records
    if not History(finished).messages and await store.sessions(1, {"id": id}):
        message = "There is no finished turn to branch from. Let the first turn end, or stop it."
        raise ApiError(409, "nothing_to_fork", message)
    copy = await fork(store, finished, (body and body.id) or "")
    return await _named(request, copy, (body and body.title) or (title and f"{title} (branch)"), 201)


@router.post("/{id}/chat")
async def chat(request: Request, id: str, body: Chat) -> Json:
    """One turn, answered at its end."""
    run, headers = await _start(request, id, body)
    outcome = await common.outcome_of(conversations_for(request), run)
    if "error" in outcome:
        headers |= common.unfinished_headers(outcome["error"], partial=True)
    answer = {"message": {"role": "assistant", "content": outcome["output"]}, "usage": outcome["usage"]}
    answer |= receipt_field(outcome)
    return Json({"object": "hermes.session.chat.completion", "session_id": id, **answer}, headers=headers)


@router.post("/{id}/chat/stream")
async def chat_stream(request: Request, id: str, body: Chat) -> Response:
    """One turn, as named events. It goes on if the client leaves."""
    run, headers = await _start(request, id, body)
    said = body.message if isinstance(body.message, str) else "\n".join(part.text for part in body.message)
    return EventStream(_chat_events(conversations_for(request), run, said), headers)


async def log_of(request: Request, id: str) -> list[Record]:
    records = await (await conversations_for(request).profile.store()).read(id)
    if not records:
        raise no_session(id)
    return records


async def _start(request: Request, id: str, body: Chat) -> tuple[Run, dict[str, str]]:
    conversations = conversations_for(request)
    starter = RunStarter(request)
    conversations.check_capacity(id)
    async with conversations.use(id) as session:
        reader = MessageReader(conversations.profile, session.user)
        message = not_empty(await reader.content(body.message, body.attachments))
        instructions = conversations.profile.secrets.mask(body.instructions or "")
        options = {"client_instructions": instructions} if instructions else {}
        run = await starter.start(message, session_id=id, options=options, asks="nothing", wait=True)
    return run, starter.headers(run)


async def _chat_events(conversations: LiveConversations, run: Run, said: str) -> AsyncGenerator[str, None]:
    numbers = count(1)
    message_id = f"msg_{run.id[4:]}"

    def told(name: str, place: str = "", **data: Any) -> str:
        ids = {"session_id": run.session_id, "run_id": run.id, "message_id": message_id}
        return sse(ids | data | {"seq": next(numbers), "ts": time.time()}, name, place)

    yield told("run.started", user_message={"role": "user", "content": said})
    yield told("message.started", message={"id": message_id, "role": "assistant"})
    async with aclosing(conversations.events(run)) as events:
        async for event in events:
            name, data, place = event
            if name in ENDINGS:
                await common.raise_failure(conversations, run, event)
            elif name == "message.delta":
                yield told("assistant.delta", place, **data)
            elif name in ("tool.started", "tool.completed"):
                shown = {"tool_name": data["tool"], "preview": data.get("preview"), "args": data.get("arguments")}
                yield told("tool.failed" if data.get("error") else name, place, **shown)
            elif name in (*REQUESTS, "message.reset"):
                yield told(name, place, **data)
    completed = data["cause"] == "completed"
    log = await (await conversations.profile.store()).read(run.session_id)
    yield told(
        "assistant.completed", content=data["output"], completed=completed, partial=not completed, interrupted=False
    )
    messages = await _messages(conversations, run.session_id, log)
    added = [each for each in messages if each["role"] != "user" and each["timestamp"] >= log[run.after].time]
    last = told("run.completed", place, completed=completed, messages=added, usage=data["usage"], **receipt_field(data))
    yield last + told("done")


async def _messages(conversations: LiveConversations, id: str, records: Sequence[Record]) -> list[dict[str, Any]]:
    info = await _info(await conversations.profile.store(), id, records)
    rows = row_of(conversations.profile, info, records)["messages"]
    return [{key: row[key] for key in MESSAGE.split()} for row in rows if row["active"]]


async def _named(request: Request, id: str, title: str | None, status: int) -> Json:
    profile = conversations_for(request).profile
    store = await profile.store()
    title = profile.secrets.mask(" ".join((title or "").split()))
    await store.set_title(id, title)
    if not await store.sessions(1, {"id": id}):
        await store.set_state(
            (await read_state(store, NAME, EMPTY + id))._replace(value={"version": 1, "title": title})
        )
    return await _shown(request, id, status)


async def _shown(request: Request, id: str, status: int = 200) -> Json:
    records = await log_of(request, id)
    info = await _info(await conversations_for(request).profile.store(), id, records)
    return Json(
        {"object": "hermes.session", "session": _view(conversations_for(request).profile, info, records)}, status
    )


async def _info(store: Store, id: str, records: Sequence[Record]) -> SessionInfo:
    if listed := await store.sessions(1, {"id": id}):
        return listed[0]
    opened = cast(Opened, records[0].entry)
    at = records[0].time
    title = ((await read_state(store, NAME, EMPTY + id)).value or {}).get("title", "")
    return SessionInfo(
        id, title, opened.source, opened.user, opened.parent, opened.workspace, opened.setup.model, at, at, 0, ""
    )


async def _empty_sessions(store: Store) -> list[SessionInfo]:
    found = []
    for state in await read_states(store, NAME, EMPTY):
        id = state.key.removeprefix(EMPTY)
        has_messages = await store.sessions(1, {"id": id})
        records = [] if has_messages else await store.read(id)
        if records:
            found.append(await _info(store, id, records))
        else:
            with suppress(StateConflict):  # another request came first
                await store.set_state(state._replace(value=None))
    return found


def _view(profile: Profile, info: SessionInfo, records: Sequence[Record]) -> dict[str, Any]:
    row = row_of(profile, info, records) if records else {}
    return {
        "id": info.id,
        "title": info.title or None,
        "preview": info.preview,
        "source": info.source,
        "user_id": info.user or None,
        "parent_session_id": info.parent or None,
        "model": info.model,
        "cwd": info.workspace,
        "started_at": info.started,
        "last_active": info.updated,
        "message_count": info.messages,
    } | {key: row[key] for key in TOTALS.split() if row}
