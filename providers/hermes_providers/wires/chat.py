"""OpenAI's Chat Completions, as its many imitators speak it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hermes import CallFinished, Delta, Image, Message, ProviderError, Reply, ToolCall, ToolSpec, Usage
from hermes_providers.api import Endpoint
from hermes_providers.wires.chat_calls import CallAssembler
from hermes_providers.wires.incoming import BaseReader, Finish, Json, StreamError, openai_usage
from hermes_providers.wires.outgoing import Outgoing, arguments_text, data_url, is_object, or_blank
from hermes_providers.wires.tool_schemas import wire_name

Calls = tuple[ToolCall, ...]

# Proxies pass on Anthropic's and Google's own words too.
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
    "safety": "refusal",
    "recitation": "refusal",
    "prohibited_content": "refusal",
}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def path(endpoint: Endpoint) -> str:
    return "/chat/completions"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}


def body(out: Outgoing) -> Json:
    options = out.options
    vendor = out.dialect.vendor
    body: Json = {"model": out.endpoint.model, "stream": True, "stream_options": {"include_usage": True}}
    if out.tools.specs:
        body["tools"] = out.tools.shaped(_tool)
        if choice := options.get("tool_choice"):
            named = choice not in ("auto", "none", "required")
            body["tool_choice"] = {"type": "function", "function": {"name": wire_name(choice)}} if named else choice
    if "max_tokens" in options:
        body[out.dialect.limit_field] = options["max_tokens"]
    if "temperature" in options:
        body["temperature"] = options["temperature"]
    if schema := options.get("response_schema"):
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}
    if effort := options.get("reasoning_effort"):
        if vendor == "openrouter":
            body["reasoning"] = {"effort": effort}
        elif effort == "none" and vendor in ("deepseek", "moonshot"):
            body["thinking"] = {"type": "disabled"}
        else:
            body["reasoning_effort"] = effort
    if out.cache_key and vendor in ("openai", "mistral"):
        body["prompt_cache_key"] = out.cache_key
    if out.cache_key and vendor == "openrouter":
        body["session_id"] = out.cache_key
        if "claude" in out.endpoint.model:
            body["cache_control"] = {"type": "ephemeral"}
    system = [{"role": "system", "content": out.prompt}] if out.prompt else []
    messages = out.shaped.shape(out, _messages)
    body["messages"] = [*system, *(_alternating(messages) if out.dialect.alternates else messages)]
    return body


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


def _messages(out: Outgoing, messages: Sequence[Message]) -> Iterator[Json]:
    images: list[Image] = []  # a tool message cannot hold them, so they follow the step's last result
    for message in (*messages, None):
        if isinstance(message, CallFinished):
            images += message.images
            yield {"role": "tool", "tool_call_id": out.call_id(message.call_id), "content": or_blank(message.content)}
            continue
        if images:
            yield _user("Images from the tool results above:", images)
            images = []
        if isinstance(message, Reply):
            yield _assistant(out, message)
        elif message:
            yield _user(message.as_sent, message.images)


def _alternating(messages: Sequence[Json]) -> Iterator[Json]:
    """Merging neighbours would change a message that was already sent, so a filler goes between them."""
    last = "system"
    for message in messages:
        if message["role"] == "user" and last in ("user", "tool"):
            yield {"role": "assistant", "content": "OK."}
        elif message["role"] == "assistant" and last in ("system", "assistant"):
            yield {"role": "user", "content": "Go on."}
        last = message["role"]
        yield message


def _user(text: str, images: Sequence[Image]) -> Json:
    if not images:
        return {"role": "user", "content": or_blank(text)}
    parts: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
    return {
        "role": "user",
        "content": parts + [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in images],
    }


def _assistant(out: Outgoing, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text if reply.text.strip() else None}
    opaque = reply.opaque or {}
    if reply.calls:
        message["tool_calls"] = calls = list[Json]()
        for call in reply.calls:
            function = {"name": wire_name(call.name), "arguments": arguments_text(call)}
            calls.append({"id": out.call_id(call.id), "type": "function", "function": function})
        default_extras = [_UNSIGNED] if out.dialect.signs_calls else []
        for sent, extra in zip(calls, opaque.get("extras") or default_extras, strict=False):
            if extra:
                sent["extra_content"] = extra
    if out.dialect.echoes_reasoning and (reply.calls or reply.reasoning or out.dialect.vendor == "deepseek"):
        message["reasoning_content"] = reply.reasoning or " "
    if opaque.get("details"):
        message["reasoning_details"] = opaque["details"]
    return message


class Reader(BaseReader):
    def __init__(self, out: Outgoing, emit: Callable[[Delta], None]) -> None:
        super().__init__(out, emit)
        self._calls = CallAssembler(out.tools.names)
        self._details: list[Json] = []
        self._usage = Usage()
        self._finish = ""
        self._refused = False
        self._stage, self._held = "start", ""  # of a reply that may open with <think>

    def feed(self, event: Json) -> None:
        groq = event.get("x_groq") or {}
        if event.get("error") or groq.get("error") or event.get("object") == "error":
            raise StreamError(groq if groq.get("error") else event)
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or groq.get("usage") or choice.get("usage"):
            self._usage = openai_usage(usage, "prompt_tokens", "completion_tokens")
        if choice.get("error") or choice.get("finish_reason") in ("error", "insufficient_system_resource"):
            raise StreamError({"error": choice.get("error") or f"the reply ended with {choice['finish_reason']}"})
        delta = choice.get("delta") or choice.get("message") or {}
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if isinstance(thought, str):
            self.say("reasoning", thought)
        self._content(delta.get("content"))
        if delta.get("refusal"):
            self._refused = True
            self.say("text", delta["refusal"])
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._calls.add(piece)
        self._finish = choice.get("finish_reason") or self._finish

    def whole(self, body: Json) -> None:
        if not body.get("choices"):
            raise StreamError(body)
        for index, call in enumerate((body["choices"][0].get("message") or {}).get("tool_calls") or ()):
            call["index"] = index
        self.feed(body)
        self._finish = self._finish or "stop"

    def done(self) -> None:
        self.closed = True

    def reply(self) -> Reply:
        self.say("reasoning" if self._stage == "thinking" else "text", self._held)
        found = self._calls.calls()
        calls = tuple(call for call, _ in found)
        extras = [extra for _, extra in found]
        if not self._finish and not (self.closed and all(is_object(call.arguments) for call in calls)):
            raise self.cut_off()
        finish = "refusal" if self._refused else _FINISHES.get(self._finish.lower(), "stop")
        name = self.out.endpoint.name
        text = self.said("text")
        if self._calls.drafts and not calls and finish == "stop":
            raise ProviderError(f"{name} sent a tool call with no name.", retryable=True)
        reasoning = self.said("reasoning")
        may_hold_calls = "<" in text or "[" in text or text.lstrip().startswith("{")
        if "</think>" in text or (self.out.tools.specs and not calls and finish == "stop" and may_hold_calls):
            text, reasoning, calls = self._untangled(text, reasoning, calls)
        opaque = {key: parts for key, parts in (("details", self._details), ("extras", extras)) if any(parts)}
        return Reply(text, calls, reasoning, finish, self._usage, opaque=opaque or None)

    def _untangled(self, text: str, reasoning: str, calls: Calls) -> tuple[str, str, Calls]:
        """Take out of the text the thinking and the calls that the server did not parse."""
        from hermes_providers.wires import unparsed

        whole = text
        if not reasoning:
            reasoning, text = unparsed.split_thinking(text, self.out)
        if self.out.tools.specs and not calls and _FINISHES.get(self._finish.lower(), "stop") == "stop":
            text, calls = unparsed.split_calls(text, self.out)
        if text != whole:
            self.restate(reasoning, text)
        return text, reasoning, calls

    def _content(self, content: Any) -> None:
        if isinstance(content, list):  # Mistral's typed parts
            for part in content:
                thoughts = part.get("thinking") or ()
                self.say("reasoning", thoughts if isinstance(thoughts, str) else "".join(t["text"] for t in thoughts))
                self._content(part.get("text"))
        elif content and self._stage == "text":
            self.say("text", content)
        elif content:
            self._held += content
            self._sort_held()

    def _sort_held(self) -> None:
        """Turn a leading <think> block into reasoning, holding back what may be half of a tag."""
        if self._stage == "start":
            opening = self._held.lstrip()
            if opening.startswith("<think>"):
                self._stage = "thinking"
                self._held = opening.removeprefix("<think>")
            elif not "<think>".startswith(opening) or len(self._held) > 64:
                self._stage = "text"
        if self._stage == "thinking":
            thought, tag, rest = self._held.partition("</think>")
            if tag:
                self._stage = "after"
                self._held = rest
            else:
                thought, self._held = thought[: -len("</think")], thought[-len("</think") :]
            self.say("reasoning", thought)
        if self._stage == "after":
            self._held = self._held.lstrip()
            self._stage = "text" if self._held else "after"
        if self._stage == "text":
            self.say("text", self._held)
            self._held = ""

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams one entry in pieces, and its signature holds only for the whole."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and not last.get("signature") and all(last.get(k) == detail.get(k) for k in ("type", "index")):
            text = (last.get(key) or "") + (detail.get(key) or "")
            last.update({name: value for name, value in detail.items() if value}, **{key: text})
        else:
            self._details.append(detail)
