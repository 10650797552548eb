"""Anthropic's Messages API."""

import re
from collections.abc import Callable, Sequence

from hermes import CallFinished, Delta, HermesError, Image, Message, ProviderError, Reply, ToolCall, ToolSpec, Usage
from hermes_providers.api import Endpoint
from hermes_providers.endpoints.table import SUBSCRIPTION_TOKEN
from hermes_providers.wires import incoming
from hermes_providers.wires.closed_schemas import closed
from hermes_providers.wires.incoming import BaseReader, Finish, Json, StreamError
from hermes_providers.wires.outgoing import BLANK, Outgoing, arguments_object, or_blank
from hermes_providers.wires.tool_schemas import wire_name

_GOOD_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CACHE = {"type": "ephemeral"}
_DEFAULT_MAX_TOKENS = 32_000  # required; a model with a lower cap says so, and is asked again
_BUDGETS = {"minimal": 1024, "low": 4000, "medium": 8000, "high": 16_000}
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def path(endpoint: Endpoint) -> str:
    return "/messages" if endpoint.base_url.partition("?")[0].rstrip("/").endswith("/v1") else "/v1/messages"


def headers(endpoint: Endpoint) -> dict[str, str]:
    key = endpoint.api_key
    if key.startswith("sk-ant-oat"):
        raise HermesError(SUBSCRIPTION_TOKEN)
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def body(out: Outgoing) -> Json:
    options = out.options
    model = out.endpoint.model
    limit = options.get("max_tokens") or _default_limit(out)
    body: Json = {"model": model, "stream": True, "max_tokens": limit}
    if out.prompt.strip():
        # This marker lets a new session reuse the tools and prompt. The other follows the conversation's end.
        cached = {} if "cache_control" in out.dialect.refused or not out.cache_key else {"cache_control": _CACHE}
        body["system"] = [{"type": "text", "text": out.prompt, **cached}]
    if out.cache_key and (out.dialect.vendor == "anthropic" or "claude" in model.lower()):
        body["cache_control"] = _CACHE
    choice = options.get("tool_choice") if out.tools.specs else None
    if out.tools.specs:
        body["tools"] = out.tools.shaped(_tool)
    if choice:
        kind = {"auto": "auto", "none": "none", "required": "any"}.get(choice)
        body["tool_choice"] = {"type": kind} if kind else {"type": "tool", "name": wire_name(choice)}
    messages = out.shaped.shape(out, _messages)
    effort = options.get("reasoning_effort")
    if effort == "none":
        body["thinking"] = {"type": out.dialect.thinking_off}
    elif effort and choice in (None, "auto", "none"):  # a forced call cannot follow thinking
        body |= _thinking(model, effort, limit, messages)
    elif _version(model) >= (5, 0) and choice in (None, "auto", "none") and "display" not in out.dialect.refused:
        body["thinking"] = {"type": "adaptive"}  # these think unasked, so this only makes room for `display`
    if body.get("thinking") == {"type": "adaptive"} and "display" not in out.dialect.refused:
        body["thinking"]["display"] = "summarized"  # from Claude 4.7 on, thinking comes empty without this
    if "temperature" in options and body.get("thinking", {}).get("type", "disabled") == "disabled":
        body["temperature"] = options["temperature"]
    if schema := options.get("response_schema"):
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": closed(schema)}
    return body | {"messages": messages}


def _tool(spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}


def _default_limit(out: Outgoing) -> int:
    """Thinking counts against the limit. Clouds hold the whole limit against a quota, so it is raised only for need."""
    most = out.max_output or _DEFAULT_MAX_TOKENS
    thinks_long = out.options.get("reasoning_effort") in ("high", "xhigh", "max")
    return most if thinks_long or out.dialect.vendor == "anthropic" else min(most, _DEFAULT_MAX_TOKENS)


def _version(model: str) -> tuple[int, ...]:
    """Return a Claude model's version, or () for any other model."""
    found = re.search(r"claude\D*(\d+)(?:[-.](\d)\b)?", model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else ()


def _thinking(model: str, effort: str, limit: int, messages: list[Json]) -> Json:
    """Claude thinks adaptively from 4.6 on. Older models, and other vendors', take a budget."""
    version = _version(model)
    if version >= (4, 6):
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low" if effort == "minimal" else effort}}
    budget = min(_BUDGETS.get(effort, 24_000), limit * 3 // 4)
    if budget < 1024 or (version and _turn_began_unthinking(messages)):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _turn_began_unthinking(messages: list[Json]) -> bool:
    """With a budget, Claude refuses to go on with a tool loop whose first reply shows no thinking."""
    unthinking = False
    for message in reversed(messages):
        first = message["content"][0]["type"]
        if message["role"] == "assistant":
            unthinking = not first.endswith("thinking")
        elif first != "tool_result":
            break
    return unthinking


def _messages(out: Outgoing, source: Sequence[Message]) -> list[Json]:
    messages: list[Json] = []
    last = None
    for message in source:
        if isinstance(message, Reply):
            messages.append({"role": "assistant", "content": [_block(out, p) for p in incoming.in_order(message)]})
        elif isinstance(message, CallFinished):
            content = _content(message.content, message.images) if message.images else or_blank(message.content)
            result: Json = {
                "type": "tool_result",
                "tool_use_id": out.call_id(message.call_id, _GOOD_ID),
                "content": content,
            }
            if not isinstance(last, CallFinished):
                messages.append({"role": "user", "content": []})
            if message.status != "ok" and not message.images:  # Claude takes only text in a result that is marked so
                result["is_error"] = True
            messages[-1]["content"].append(result)
        else:  # the server merges neighbours; doing it here would change a message that was already sent
            messages.append({"role": "user", "content": _content(message.as_sent, message.images)})
        last = message
    return messages


def _content(text: str, images: Sequence[Image]) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
    for image in images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    return blocks or [{"type": "text", "text": BLANK}]


def _block(out: Outgoing, part: Json | ToolCall) -> Json:
    if isinstance(part, ToolCall):
        id = out.call_id(part.id, _GOOD_ID)
        return {"type": "tool_use", "id": id, "name": wire_name(part.name), "input": arguments_object(part)}
    return part


class Reader(BaseReader):
    def __init__(self, out: Outgoing, emit: Callable[[Delta], None]) -> None:
        super().__init__(out, emit)
        self._blocks: dict[int, tuple[Json, dict[str, list[str]]]] = {}
        self._counts: Json = {}
        self._stop = ""
        self._id: str | None = None

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                piece = event["delta"][field]
                self._blocks[event["index"]][1].setdefault(field, []).append(piece)
                self._show(field, piece)
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "message_start":
                self._begin(event["message"])
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
                self._count(event)
            case "message_stop":
                self.closed = True
            case _ if event.get("error"):
                raise StreamError(event)

    def whole(self, body: Json) -> None:
        if "content" not in body:
            raise StreamError(body)
        for index, block in enumerate(body["content"]):
            self._start(index, block)
        self._count(body)
        self._stop = body.get("stop_reason") or "end_turn"

    def reply(self) -> Reply:
        name = self.out.endpoint.name
        finish = _FINISHES.get(self._stop, "stop")
        if not self._stop and (not self.closed or any(b["type"] == "tool_use" for b, _ in self._blocks.values())):
            raise self.cut_off()
        if self._stop == "schema_enforcement_failed":
            raise ProviderError(f"{name} could not make the reply fit its schema.", retryable=True)
        parts: list[Json | ToolCall] = []
        for block, deltas in self._blocks.values():
            fields = {field: (block.get(field) or "") + incoming.joined(pieces) for field, pieces in deltas.items()}
            block = block | fields
            if block["type"] == "text":
                parts.append({"type": "text", "text": block["text"]})
            elif block["type"] == "redacted_thinking" or (block["type"] == "thinking" and self._may_replay(block)):
                parts.append(block)
            elif block["type"] == "tool_use":
                if not (block.get("name") or "").strip():
                    raise ProviderError(f"{name} sent a tool call with no name.", retryable=True)
                # A call opens with an empty input, which must not pass for the arguments of one that was cut off.
                arguments = block.get("partial_json") or incoming.as_text(block.get("input") or None)
                default_arguments = "{}" if finish == "stop" else ""
                parts.append(ToolCall(block.get("id") or "", block["name"], arguments or default_arguments))
        fresh, read, written, output = (
            int(self._counts.get(f"{kind}_tokens", 0))
            for kind in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        thinking = int((self._counts.get("output_tokens_details") or {}).get("thinking_tokens") or 0)
        usage = Usage(fresh + read + written, output, read, written, thinking)
        usage = incoming.with_total(usage, int(self._counts.get("total_tokens", 0)))
        return self.assembled(parts, "", finish, usage)

    def _begin(self, message: Json) -> None:
        if self._blocks and message.get("id") != self._id:  # a proxy tried again, in the middle of its stream
            self._blocks = {}
            self.restate("", "")
        self._id = message.get("id")
        for index, block in enumerate(message.get("content") or ()):  # a short message may come whole
            self._start(index, block)
        self._stop = message.get("stop_reason") or ""
        self._count(message)

    def _may_replay(self, thinking: Json) -> bool:
        """Claude refuses a block with no signature. Other vendors' models do not always sign theirs."""
        return bool(thinking.get("signature")) or "claude" not in self.out.endpoint.model.lower()

    def _start(self, index: int, block: Json) -> None:
        self._blocks[index] = block, {}
        self._show(block["type"], block.get(block["type"]))

    def _show(self, field: str, text: str | None) -> None:
        if field in ("text", "thinking"):
            self.say("text" if field == "text" else "reasoning", text)

    def _count(self, holder: Json) -> None:
        """The counts are running totals."""
        self._counts |= {name: count for name, count in (holder.get("usage") or {}).items() if count is not None}
