"""The routes of OpenAI's Chat Completions API."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hermes import Message, Reply, Rewound, State, StateConflict, TurnEnded, UserMessage
from hermes.store import read_state
from hermes_builtins.server import NAME
from hermes_builtins.server.api import Event, Run
from hermes_builtins.server.conversations import LiveConversations
from hermes_builtins.server.events import receipt_field
from hermes_builtins.server.messages import Dialogue, Item, MessageReader, schema_of
from hermes_builtins.server.replies import EventStream, Json, sse
from hermes_builtins.server.routes import common
from hermes_builtins.server.routes.common import RunStarter, conversations_for, digest

router = APIRouter(tags=["OpenAI"])
FINISH = {"completed": "stop", "length": "length", "refusal": "content_filter"}
RESTARTED = "\n\n[That reply broke off. It starts again.]\n\n"


class ChatRequest(BaseModel):
    messages: list[Item] = Field(min_length=1)
    stream: bool | None = None
    n: Literal[1] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    reasoning_effort: str | None = None
    response_format: dict[str, Any] | None = None


@router.post("/v1/chat/completions")
async def chat_completions(request: Request, body: ChatRequest) -> Response:
    """One turn of the agent, as a chat completion."""
    conversations = conversations_for(request)
    starter = RunStarter(request)
    conversations.check_capacity(starter.session_id)
    said = await MessageReader(conversations.profile, starter.user).dialogue(body.messages)
    options = {
        "client_instructions": said.instructions or None,
        "temperature": body.temperature,
        "max_tokens": body.max_completion_tokens or body.max_tokens,
        "reasoning_effort": body.reasoning_effort,
        "response_schema": schema_of(body.response_format),
    }
    transcripts = Transcripts(conversations, starter.user, said)
    run = await starter.earlier() or await starter.start(
        said.message,
        session_id=starter.session_id or await transcripts.session_to_go_on_in(),
        past=said.past,
        options=options,
        asks="nothing",
        wait=True,
    )
    head = {"id": f"chatcmpl-{run.id[4:]}", "created": int(run.created), "model": conversations.options.model_name}
    if body.stream:
        chunks = _chunks(conversations, run, head, None if starter.session_id else transcripts)
        return EventStream(chunks, starter.headers(run), starter.when_dropped(run))
    outcome = await common.outcome_of(conversations, run)
    headers = starter.headers(run)
    if not starter.session_id:
        await transcripts.remember(run, outcome["output"])
    if "error" in outcome:
        headers |= common.unfinished_headers(outcome["error"], partial=True)
    message = {"role": "assistant", "content": outcome["output"]}
    choice = {"index": 0, "message": message, "finish_reason": FINISH[outcome["cause"]]}
    completion = {"object": "chat.completion", "choices": [choice], "usage": _usage(outcome)}
    return Json(head | completion | receipt_field(outcome), headers=headers)


class Transcripts:
    """A client sends the whole conversation each time. If it is one that was answered here, and has not gone on
    since, its session goes on: the model keeps its tool results, and the provider its cache."""

    def __init__(self, conversations: LiveConversations, user: str, said: Dialogue) -> None:
        self._profile = conversations.profile
        self._user = user
        self._said = said

    async def session_to_go_on_in(self) -> str:
        store = await self._profile.store()
        if not self._said.past:
            return ""
        state = await read_state(store, NAME, self._key(self._said.past))
        if not state.value:
            return ""
        try:
            await store.set_state(state._replace(value=None))
        except StateConflict:  # another request has taken it
            return ""
        since = await store.read(state.value["session"], state.value["after"])
        end = next((at for at, record in enumerate(since) if isinstance(record.entry, TurnEnded)), None)
        has_gone_on = end is None or any(isinstance(record.entry, UserMessage | Rewound) for record in since[end:])
        return "" if has_gone_on else str(state.value["session"])

    async def remember(self, run: Run, answer: str) -> None:
        key = self._key([*self._said.past, self._said.message, Reply(self._profile.secrets.mask(answer))])
        value = {"version": 1, "session": run.session_id, "after": run.after, "created": time.time()}
        with suppress(StateConflict):  # an equal conversation is known
            await (await self._profile.store()).set_state(State(NAME, key, value))

    def _key(self, messages: Sequence[Message]) -> str:
        parts = [
            (each.text.strip(), each.calls) if isinstance(each, Reply) else (each, [i.base64 for i in each.images])
            for each in messages
        ]
        return f"transcript/{digest(self._user, self._said.instructions, parts)}"


async def _chunks(
    conversations: LiveConversations, run: Run, head: dict[str, Any], transcripts: Transcripts | None
) -> AsyncGenerator[str, None]:
    def chunk(delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return sse(head | {"object": "chat.completion.chunk", "choices": [choice], **more})

    yield chunk({"role": "assistant", "content": ""})
    sent: list[str] = []
    gap = last_reply = ""
    async with aclosing(conversations.events(run)) as events:
        async for event in events:
            await common.raise_failure(conversations, run, event)
            if event.name == "message.delta":
                sent.append(gap + event.data["delta"])
                gap = ""
                yield chunk({"content": sent[-1]})
            elif event.name == "message.completed":
                if sent and not gap:
                    gap = "\n\n"
                last_reply = event.data["text"]
            elif event.name == "message.reset":
                gap = RESTARTED
            elif event.name == "reasoning.delta":
                yield chunk({"reasoning_content": event.data["delta"]})
            elif event.name in ("tool.started", "tool.completed"):
                yield sse(head | _progress(event), "hermes.tool.progress")
    if event.data["output"] not in ("", last_reply):  # a plugin has replaced the answer
        sent.append(gap + event.data["output"])
        yield chunk({"content": sent[-1]})
    if transcripts:
        await transcripts.remember(run, "".join(sent))
    yield (
        chunk({}, FINISH[event.data["cause"]], usage=_usage(event.data), **receipt_field(event.data))
        + "data: [DONE]\n\n"
    )


def _progress(event: Event) -> dict[str, Any]:
    """Describe a call as a valid, empty chunk: OpenAI's client takes every event for one, whatever its name."""
    empty = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {}, "finish_reason": None}]}
    state = (
        {"status": "running", "label": event.data["preview"]} if "preview" in event.data else {"status": "completed"}
    )
    return empty | {"tool": event.data["tool"], "toolCallId": event.data["call_id"], **state}


def _usage(outcome: dict[str, Any]) -> dict[str, Any]:
    usage = outcome["usage"]
    return {
        "prompt_tokens": usage["input_tokens"],
        "completion_tokens": usage["output_tokens"],
        "total_tokens": usage["total_tokens"],
        "prompt_tokens_details": {"cached_tokens": usage["cache_read_tokens"]},
        "completion_tokens_details": {"reasoning_tokens": usage["reasoning_tokens"]},
    }
