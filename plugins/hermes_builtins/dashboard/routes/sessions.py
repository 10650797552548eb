"""Opening a session, where its time, tokens and money went, and what subagents are doing."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response

from hermes import (
    Answer,
    CallFinished,
    CallStarted,
    History,
    Profile,
    Question,
    Record,
    Reply,
    Session,
    SessionInfo,
    TurnEnded,
    UserMessage,
)
from hermes_builtins.dashboard.routes import Served
from hermes_builtins.server.api import ApiError
from hermes_builtins.usage.api import cost_of

router = APIRouter()
TURNS_A_PAGE = 50
MOST_SUBAGENTS = 30
PREVIEW_LENGTH = 200


@router.post("/sessions")
async def open_session(profile: Served) -> Response:
    """The owner's own chat, unlike one that a program opens through the API server."""
    profile.reload()
    async with await Session.open(profile, source="dashboard", options={"owner": True}) as session:
        return _json({"id": session.id})


@router.get("/sessions/{id}")
async def describe_session(profile: Served, id: str) -> Response:
    """Without reading its log. A session that has had no message is not listed, and has nothing to tell."""
    found = await (await profile.store()).sessions(1, {"id": id})
    return _json(found[0]._asdict() if found else {})


@router.get("/sessions/{id}/turns")
async def list_turns(profile: Served, id: str, before: int | None = None) -> Response:
    """Newest first. `before` is a turn's number."""
    if not (records := await (await profile.store()).read(id)):
        raise ApiError(404, "session_not_found", f"There is no session {id}.")
    turns = await asyncio.to_thread(turns_of, profile, History(records).live)
    shown = [turn for turn in reversed(turns) if before is None or turn["number"] < before][:TURNS_A_PAGE]
    total = _sums([step for turn in turns for step in turn["steps"]])
    return _json({"turns": shown, "count": len(turns), "seconds": sum(turn["seconds"] for turn in turns), **total})


def turns_of(profile: Profile, records: Sequence[Record]) -> list[dict[str, Any]]:
    turns: list[list[Record]] = []
    is_open = False
    for record in records:
        # A reply with no message before it goes on with a turn that was stopped.
        if not is_open and isinstance(record.entry, UserMessage | Reply):
            turns.append([])
            is_open = True
        if is_open:
            turns[-1].append(record)
            is_open = not isinstance(record.entry, TurnEnded)
    return [{"number": number, **_turn(profile, turn)} for number, turn in enumerate(turns, 1)]


def _turn(profile: Profile, records: Sequence[Record]) -> dict[str, Any]:
    first, last = records[0], records[-1]
    steps: list[dict[str, Any]] = []
    began: dict[str, float] = {}
    asked: set[str] = set()
    previous = first.time

    def step(kind: str, name: str, since: float, until: float, **more: Any) -> None:
        steps.append({"kind": kind, "name": name, "at": since - first.time, "seconds": max(until - since, 0), **more})

    for _, time, entry in records:
        match entry:
            case Reply(usage=usage):
                tokens = {"input": usage.input, "output": usage.output, "cached": usage.cache_read}
                step("model", entry.model, previous, time, **tokens, cost=cost_of(profile, entry))
            case CallStarted(id):
                began[id] = time
            case Question(id):
                began[id] = time
                asked.add(id)
            case CallFinished(id, name, status=status):
                step("tool", name, began.pop(id, time), time, status=status)
            case Answer(id):
                asked.discard(id)
                step("wait", "waiting for you", began.pop(id, time), time)
            case UserMessage():
                pass
            case _:
                continue
        previous = time
    return {
        "time": first.time,
        "seconds": max(last.time - first.time, 0),
        "message": first.entry.text[:PREVIEW_LENGTH] if isinstance(first.entry, UserMessage) else "(continued)",
        "status": last.entry.status if isinstance(last.entry, TurnEnded) else "waiting" if asked else "running",
        "steps": sorted(steps, key=lambda step: step["at"]),
        **_sums(steps),
    }


def _sums(steps: Sequence[dict[str, Any]]) -> dict[str, Any]:
    requests = [step for step in steps if step["kind"] == "model"]
    costs = [step["cost"] for step in requests if step["cost"] is not None]
    tokens = {key: sum(step[key] for step in requests) for key in ("input", "output", "cached")}
    return tokens | {"cost": sum(costs), "unpriced_requests": len(requests) - len(costs)}


@router.get("/subagents")
async def list_subagents(profile: Served) -> Response:
    """Read from the store, so those of other processes show too."""
    store = await profile.store()
    children = await store.sessions(MOST_SUBAGENTS, {"source": "subagent"})
    return _json([_subagent(info, History(await store.read(info.id))) for info in children])


def _subagent(info: SessionInfo, history: History) -> dict[str, Any]:
    ending = next(reversed([*history.entries(TurnEnded)]), None)
    calls, replies = [*history.entries(CallStarted)], [*history.entries(Reply)]
    if history.in_turn or not ending:
        status, doing = "waiting" if history.open_questions else "running", calls[-1].name if calls else ""
    else:
        status, doing = ending.status, (ending.reason or ending.answer)[:PREVIEW_LENGTH]
    tokens = sum(reply.usage.input + reply.usage.output for reply in replies)
    about = {"id": info.id, "parent": info.parent, "goal": info.title or info.preview, "started": info.started}
    return about | {"status": status, "doing": doing, "calls": len(calls), "tokens": tokens}


def _json(value: object) -> Response:
    """As ASCII, since a log may hold half of a surrogate pair."""
    return Response(json.dumps(value), media_type="application/json")
