"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Callable, Iterator, Sequence

from hermes import CallFinished, Delta, Image, Message, ProviderError, Reply, ToolCall, ToolSpec
from hermes_providers.api import Endpoint
from hermes_providers.wires import incoming
from hermes_providers.wires.incoming import BaseReader, Finish, Json, StreamError
from hermes_providers.wires.outgoing import Outgoing, arguments_text, data_url, is_object, or_blank
from hermes_providers.wires.tool_schemas import wire_name


def path(endpoint: Endpoint) -> str:
    return "/responses"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}


def body(out: Outgoing) -> Json:
    options = out.options
    body: Json = {"model": out.endpoint.model, "stream": True, "store": False}
    if out.dialect.vendor != "openai":  # which sends it unasked
        body["include"] = ["reasoning.encrypted_content"]
    if out.prompt:
        body["instructions"] = out.prompt
    if out.tools.specs:
        body |= _tool_fields(out)
    if "max_tokens" in options:
        body["max_output_tokens"] = max(16, options["max_tokens"])  # the least that it takes
    if "temperature" in options:
        body["temperature"] = options["temperature"]
    if schema := options.get("response_schema"):
        body["text"] = {"format": {"type": "json_schema", "name": "response", "schema": schema, "strict": False}}
    if effort := options.get("reasoning_effort"):
        body["reasoning"] = {"effort": effort}
        if effort != "none" and "summary" not in out.dialect.refused:
            body["reasoning"]["summary"] = "auto"
    if out.cache_key:
        body["prompt_cache_key"] = out.cache_key
    body["input"] = out.shaped.shape(out, _items)
    return body


def _tool(spec: ToolSpec) -> Json:
    about = {"name": spec.name, "description": spec.description}
    return {"type": "function", **about, "parameters": spec.parameters, "strict": False}


def _tool_fields(out: Outgoing) -> Json:
    tools: list[Json] = out.tools.shaped(_tool)
    choice = out.options.get("tool_choice")
    namespace = out.dialect.tool_namespace
    if choice and choice not in ("auto", "none", "required"):
        name = wire_name(choice)
        choice = {"type": "function", "name": name}
        if namespace:  # a choice has no field for one, so the tool is offered alone
            tools = [tool for tool in tools if tool["name"] == name] or tools
            choice = "required"
    if namespace:
        tools = [{"type": "namespace", "name": namespace, "description": "The agent's tools.", "tools": tools}]
    return {"tools": tools, "tool_choice": choice} if choice else {"tools": tools}


def _items(out: Outgoing, messages: Sequence[Message]) -> Iterator[Json]:
    for message in messages:
        if isinstance(message, Reply):
            yield from _replayed(out, message)
        elif isinstance(message, CallFinished):
            output = _content(message.content, message.images)
            yield {"type": "function_call_output", "call_id": out.call_id(message.call_id), "output": output}
        else:
            yield {"role": "user", "content": _content(message.as_sent, message.images)}


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    if not images:
        return or_blank(text)
    parts: list[Json] = [{"type": "input_text", "text": text}] if text.strip() else []
    return parts + [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]


def _replayed(out: Outgoing, reply: Reply) -> Iterator[Json]:
    for part in incoming.in_order(reply):
        if isinstance(part, ToolCall):
            name = wire_name(part.name)
            arguments = arguments_text(part)
            call = {"type": "function_call", "call_id": out.call_id(part.id), "name": name, "arguments": arguments}
            yield call | {"namespace": out.dialect.tool_namespace} if out.dialect.tool_namespace else call
        elif part["type"] == "text":
            phase = {"phase": part["phase"]} if part.get("phase") else {}
            yield {"role": "assistant", "content": part["text"], **phase}
        else:
            yield part


class Reader(BaseReader):
    def __init__(self, out: Outgoing, emit: Callable[[Delta], None]) -> None:
        super().__init__(out, emit)
        self._items: dict[int | str | None, Json] = {}
        self._deltas: dict[int | str | None, list[str]] = {}
        self._response: Json = {}

    def feed(self, event: Json) -> None:
        kind = event.get("type", "").removeprefix("response.")
        key = event.get("output_index", event.get("item_id") or (event.get("item") or {}).get("id"))
        match kind:
            case "output_text.delta" | "refusal.delta":
                self._items.setdefault(key, {"type": "message"})
                self._deltas.setdefault(key, []).append(event["delta"])
                self.say("text", event["delta"])
            case "function_call_arguments.delta":
                self._deltas.setdefault(key, []).append(event["delta"])
            case "function_call_arguments.done":
                self._deltas[key] = [incoming.as_text(event["arguments"])]
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.say("reasoning", event["delta"])
            case "reasoning_summary_part.added" if self._pieces["reasoning"]:
                self.say("reasoning", "\n\n")
            case "output_item.added":  # its encrypted content may be partial
                self._items[key] = event["item"] | {"encrypted_content": None, "status": "in_progress"}
            case "output_item.done":
                self._items[key] = event["item"]
            case "completed" | "incomplete" | "failed":
                self.whole({"status": kind} | event["response"])
            case _ if kind == "error" or event.get("error"):
                raise StreamError(event)

    def whole(self, body: Json) -> None:
        if body.get("error") or body.get("status") in ("failed", "cancelled") or not {"output", "status"} & {*body}:
            raise StreamError({"error": body.get("error") or body.get("status") or body})
        self._response = body
        self.closed = True
        streamed = list(self._items.values())
        # Some servers leave the closing event's output empty, and some send nothing else.
        if body.get("output") and (
            not streamed or any(i.get("status", "in_progress") == "in_progress" for i in streamed)
        ):
            self._items = dict(enumerate(body["output"]))
            self._deltas = {}

    def reply(self) -> Reply:
        if not self.closed:
            raise self.cut_off()
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        finish: Finish = "stop" if self._response.get("status") != "incomplete" else "length"
        parts: list[Json | ToolCall] = []
        thoughts: list[str] = []
        refused = reason == "content_filter"
        for key, item in self._items.items():
            streamed = incoming.joined(self._deltas.get(key, []))
            content = item.get("content") or ()
            if item["type"] == "message":
                refused |= any(part["type"] == "refusal" for part in content)
                text = "".join(part.get("text") or part.get("refusal") or "" for part in content) or streamed
                parts.append({"type": "text", "text": text} | ({"phase": item["phase"]} if item.get("phase") else {}))
            elif item["type"] == "function_call" and (item.get("name") or "").strip():
                arguments = incoming.as_text(item.get("arguments")) or streamed
                if item.get("status") in ("in_progress", "incomplete") and not is_object(arguments):
                    finish = "length"
                parts.append(ToolCall(item.get("call_id") or "", item["name"], arguments))
            elif item["type"] == "reasoning":
                thoughts += (part["text"] for part in item.get("summary") or content)
                if item.get("encrypted_content"):  # with its id, the server would look for a stored one
                    kept = {"summary": item.get("summary") or [], "encrypted_content": item["encrypted_content"]}
                    parts.append({"type": "reasoning", **kept})
        usage = incoming.openai_usage(self._response.get("usage") or {}, "input_tokens", "output_tokens")
        reply = self.assembled(parts, "\n\n".join(thoughts), "refusal" if refused else finish, usage)
        if not reply.calls and finish == "stop" and any(i["type"] == "function_call" for i in self._items.values()):
            raise ProviderError(f"{self.out.endpoint.name} sent a tool call with no name.", retryable=True)
        return reply
