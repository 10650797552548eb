"""What a screen needs of a session: its log in pages and live, messages, commands, background work and questions."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

import attrs
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from hermes import CallFinished, Delta, HermesError, History, Mail, Profile, Record, Rewound, TurnEnded, UserMessage
from hermes.cli import for_profile
from hermes.entries import KINDS
from hermes.history import opens_turn
from hermes.hooks import invoke
from hermes_builtins.approvals.api import refusal
from hermes_builtins.background.api import Work, work_of
from hermes_builtins.context.user_input.api import Mentioned, UserInput, is_shell_line, with_mentions
from hermes_builtins.driver.api import Used, status_of
from hermes_builtins.server.api import ApiError
from hermes_builtins.server.events import parse_event_id
from hermes_builtins.server.messages import Attachment, Content, MessageReader, attachments_of, not_empty
from hermes_builtins.server.replies import EventStream, Json, sse
from hermes_builtins.server.routes.common import conversations_for, header
from hermes_builtins.server.routes.sessions import log_of
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.slash.api import display_of, run_slash, slash_commands, split_diffs

router = APIRouter(prefix="/api", tags=["live sessions"])


class Posting(BaseModel):
    message: Content = ""
    attachments: list[Attachment] = []
    steer: bool = Field(False, description="Join the turn that is under way, and do not wait for its end.")
    as_configured: bool = Field(False, description="In place of `steer`, do as `display.busy_input_mode` says.")
    mentions: str = Field("", description="The part of the message in which `@path` attaches a file of the server.")


class Line(BaseModel):
    text: str = Field(pattern=r"\S")


class Commanding(Line):
    steer: bool = Field(False, description="A message that the command sends joins the turn that is under way.")
    mentions: str = Field("", description="As for a message, if the command sends its own text on.")


class Answering(Line):
    note: str = Field("", description="With deny, what the model is told.")
    words: str = Field("", description="With deny and no note, the user's own words on why.")


@router.get("/sessions/{id}/entries")
async def list_entries(
    request: Request, id: str, before: int | None = None, limit: Annotated[int, Query(ge=1, le=5000)] = 200
) -> Json:
    """The newest entries, or those `before` a sequence number, less what was rewound. Follow on from `last_seq`."""
    live, last_seq, in_turn = await _end_of_log(request, id, limit if before is None else 0)
    earlier = [record for record in live if before is None or record.seq < before]
    profile = conversations_for(request).profile
    page = {"data": [_entry(profile, record) for record in earlier[-limit:]], "has_more": len(earlier) > limit}
    return Json({"object": "list", **page, "last_seq": last_seq, "in_turn": in_turn})


@router.get("/sessions/{id}/events")
async def session_events(request: Request, id: str, after: str = "") -> Response:
    """Each entry past `Last-Event-ID` or `after`, and live deltas, without end."""
    seq, _ = parse_event_id(request.headers.get("Last-Event-ID", after))
    profile = conversations_for(request).profile
    if not await (await profile.store()).sessions(1, {"id": id}):
        await log_of(request, id)

    async def lines() -> AsyncGenerator[str, None]:
        async with aclosing(conversations_for(request).follow(id, seq)) as log:
            async for item in log:
                if not request.state.is_admitted():
                    return
                yield (
                    sse({"type": "delta", **item._asdict()})
                    if isinstance(item, Delta)
                    else sse(_entry(profile, item), id=str(item.seq))
                )

    return EventStream(lines())


@router.post("/sessions/{id}/messages", status_code=202)
async def post_message(request: Request, id: str, body: Posting) -> Json:
    """Put a person's message in the inbox. The agent may ask questions back."""
    conversations = conversations_for(request)
    conversations.check_capacity(id)
    with conversations.counted(id):
        async with conversations.use(id) as session:
            reader = MessageReader(conversations.profile, session.user)
        message = not_empty(await reader.content(body.message, body.attachments))
        mentioned = Mentioned(message)
        if "@" in body.mentions:
            async with conversations.use_current(id) as session:
                mentioned = await with_mentions(session, message, body.mentions)
        key = header(request, "Idempotency-Key")
        steer = body.steer
        if body.as_configured:
            async with conversations.use_current(id) as session:
                when_busy = display_of(session).busy_input_mode
                steer = when_busy == "steer"
                if when_busy == "interrupt" and session.history.in_turn:
                    await session.cancel()
        mail = Mail(mentioned.message, steer)
        posted = await conversations.send(id, mail, "everything", key and f"client/{key}")
    warnings = {"warnings": mentioned.warnings} if mentioned.warnings else {}
    return Json({"session_id": id, "posted": posted, **warnings}, 202)


@router.get("/sessions/{id}/mentions")
async def list_mentions(request: Request, id: str, start: str = "") -> Json:
    """The `@path` mentions that fit the letters typed after an `@`, the best first."""
    async with conversations_for(request).use_current(id) as session:
        user_input = session.profile.find(UserInput)
        return Json({"object": "list", "data": await user_input.complete(session, start) if user_input else []})


@router.post("/sessions/{id}/shell", status_code=202)
async def run_shell_line(request: Request, id: str, body: Line) -> Json:
    """Start `!command`, whose output goes to the model with the next message, or `!!command`, which stays private."""
    if not is_shell_line(body.text) or not body.text.strip().strip("!").strip():
        raise HermesError("Write a command after a !, as in !git status. After !! the model does not see it.")
    conversations = conversations_for(request)
    await conversations.shell_lines.start(conversations.use_current(id), body.text)
    return Json({"session_id": id}, 202)


@router.delete("/sessions/{id}/messages/{message_id}")
async def take_message_back(request: Request, id: str, message_id: int) -> Json:
    """Take back a message that waits, by its id in the status's `waiting`. Its text and files come back."""
    profile = conversations_for(request).profile
    async with conversations_for(request).use(id) as session:
        message = await session.take_back(message_id)
    if not message:
        raise ApiError(409, "message_not_waiting", "That message waits no longer. The agent may have read it.")
    attachments = [each.model_dump() for each in await invoke(attachments_of, profile, message)]
    await profile.get(Sessions).drop_uploads(message)
    return Json({"session_id": id, "message": message.text, "attachments": attachments})


@router.post("/sessions/{id}/stop")
async def stop_turn(request: Request, id: str) -> Json:
    """Interrupt the turn, and any `!command`. Background work goes on."""
    await log_of(request, id)
    return Json({"session_id": id, "stopped": await conversations_for(request).stop(id)})


@router.get("/sessions/{id}/status")
async def session_status(request: Request, id: str) -> Json:
    """The model, what has been used, waiting messages, background work and open questions."""
    async with conversations_for(request).use_current(id) as session:
        inbox = await session.store.inbox(id)
        waiting = {mail.id: mail.content for mail in inbox if isinstance(mail.content, UserMessage)}
        steering = {mail.id for mail in inbox if mail.steer}
        figures = await status_of(session)
        status = {
            "session_id": id,
            "provider": session.model.provider,
            "model": session.model.model,
            "in_turn": session.history.in_turn,
            "mode": figures.mode,
            "tokens": figures.context_tokens or 0,
            "window": session.info.window,
            "used": (figures.used or Used())._asdict(),
            "queued": [message.text for message in waiting.values()],
            "waiting": [
                {"id": key, "text": each.text, "origin": each.origin, "steer": key in steering}
                for key, each in waiting.items()
            ],
            "uncounted_models": list(figures.uncounted_models),
            "work": [*map(_work, await work_of(session))],
        }
    return Json(status | {"questions": await conversations_for(request).questions(id)})


@router.post("/sessions/{id}/work/{work_id}/stop")
async def stop_work(request: Request, id: str, work_id: str) -> Json:
    return await _act_on_work(request, id, work_id, "stop")


@router.post("/sessions/{id}/work/{work_id}/steer")
async def steer_work(request: Request, id: str, work_id: str, body: Line) -> Json:
    return await _act_on_work(request, id, work_id, "steer", body.text)


@router.get("/sessions/{id}/commands")
async def list_commands(request: Request, id: str) -> Json:
    async with conversations_for(request).use(id) as session:
        found = {command.name: command for command in (await slash_commands(session)).values()}
    data = [{"name": c.name, "help": c.help, "usage": c.usage, "aliases": c.aliases} for c in found.values()]
    return Json({"object": "list", "data": data})


@router.get("/sessions/{id}/commands/{name}/choices")
async def list_choices(request: Request, id: str, name: str) -> Json:
    """A command's arguments to pick from, each with a description."""
    async with conversations_for(request).use(id) as session:
        command = (await slash_commands(session)).get(name.lower())
        if not command:
            raise ApiError(404, "command_not_found", f"There is no command /{name}.")
        return Json({"choices": await invoke(command.choices, session) if command.choices else {}})


@router.post("/sessions/{id}/commands")
async def run_command(request: Request, id: str, body: Commanding) -> Json:
    """Run a slash command. The `session_id` that comes back is the one to go on in."""
    conversations = conversations_for(request)
    if body.text.strip().lower() == "/stop":
        conversations.shell_lines.stop(id)
    async with conversations.use_current(id) as session:
        result = await run_slash(session, body.text)
        if result is None:
            raise HermesError("That is no slash command. Start it with /, as in /help.")
        await conversations.wake(id)  # it may have posted a message, or started background work
    if result.switch:
        id = result.switch.id
        await result.switch.aclose()  # it is stored, and is opened again like any other
    warnings: tuple[str, ...] = ()
    if result.send or result.go_on:
        message = UserMessage(result.send) if isinstance(result.send, str) else result.send
        if message and body.mentions and isinstance(result.send, str) and result.send in body.text:
            async with conversations.use_current(id) as session:  # such as /plan TASK, or a skill's command
                message, _, warnings = await with_mentions(session, message, body.mentions)
        await conversations.send(id, Mail(message, body.steer) if message else None, "everything")
    text = "\n".join(filter(None, (result.text, *warnings)))
    parts = [{"text": part, "is_diff": is_diff} for part, is_diff in split_diffs(text)]
    wishes = {"clear": result.clear, "quit": result.quit, "draft": result.draft, "copy": result.copy}
    return Json({"session_id": id, "text": text, "parts": parts, **wishes})


@router.get("/questions")
async def list_questions(request: Request, session_id: str = "") -> Json:
    """The approvals and questions that wait: in every session, or in one and its subagents."""
    return Json({"object": "list", "data": await conversations_for(request).questions(session_id)})


@router.post("/questions/{id}")
async def answer_question(request: Request, id: str, body: Answering) -> Json:
    """Answer one. An approval takes once, session, always or deny."""
    note = body.note or (refusal(id, body.words).note if body.text.strip() == "deny" else "")
    await conversations_for(request).answer(id, body.text.strip(), note)
    return Json({"question_id": id, "answered": True})


async def _end_of_log(request: Request, id: str, enough: int) -> tuple[list[Record], int, bool]:
    """Return the live records, the last sequence number, and whether a turn is open.

    Where it can, this reads only the last `enough` records, since a long log is slow to read whole.
    """
    tail = await (await conversations_for(request).profile.store()).read(id, -enough - 1) if enough else []
    marks = [record.entry for record in tail if opens_turn(record.entry) or isinstance(record.entry, TurnEnded)]
    if marks and not any(isinstance(record.entry, Rewound) for record in tail):
        return tail, tail[-1].seq, not isinstance(marks[-1], TurnEnded)
    history = History(await log_of(request, id))
    return history.live, len(history.records), history.in_turn


async def _act_on_work(request: Request, id: str, work_id: str, action: str, *text: str) -> Json:
    async with conversations_for(request).use(id) as session:
        work = next((work for work in await work_of(session) if work.id == work_id and work.active), None)
        act = getattr(work, action, None)
        if not act:
            raise ApiError(404, "work_not_found", f"Session {id} has no work {work_id} that you can {action}.")
        await act(*text)
    return Json({"session_id": id, "work_id": work_id, "ok": True})


def _entry(profile: Profile, record: Record) -> dict[str, Any]:
    fields = attrs.asdict(record.entry, filter=attrs.filters.exclude("opaque", "issuer"))
    if isinstance(record.entry, CallFinished) and (reason := record.entry.refusal):
        fields["refusal"] = reason
    if isinstance(record.entry, TurnEnded):
        fields["reason"] = for_profile(profile, record.entry.reason)
    return {"type": KINDS[type(record.entry)], "seq": record.seq, "time": record.time, **fields}


def _work(work: Work) -> dict[str, Any]:
    about = {"id": work.id, "kind": work.kind, "label": work.label, "status": work.status}
    return about | {"can_steer": bool(work.steer), "can_stop": bool(work.stop)}
