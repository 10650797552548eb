"""From what clients send, in the forms of Chat Completions and of Responses, to entries of the log."""

import base64
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import evolve
from pydantic import BaseModel

from hermes import CallFinished, HermesError, Image, Message, Profile, Reply, ToolCall, ToolError, UserMessage
from hermes.hooks import invoke
from hermes_builtins.lib.images import as_image
from hermes_builtins.sessions.api import Sessions
from hermes_builtins.web.api import fetch

MAX_INLINE_BYTES = 500_000
MOST_FETCHED = 20
_INLINE = re.compile(
    r'<attached name="([\w.-]+)">\n(.*?)\n</attached>(?=\Z|\n\n(?:<attached |The user attached ))', re.S
)


class Attachment(BaseModel):
    """A file. `data` is base64, or a `data:` URL."""

    name: str = "file"
    data: str


class _Url(BaseModel):
    url: str


class _File(BaseModel):
    filename: str = "file"
    file_data: str | None = None


class Part(_File):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    image_url: _Url | str | None = None
    file: _File | None = None


Content = str | list[Part]


class _Function(BaseModel):
    name: str = ""
    arguments: str = ""


class _Call(BaseModel):
    id: str
    function: _Function


class Item(BaseModel):
    """A message of Chat Completions, or an input item of Responses."""

    type: str = "message"
    role: str = "user"
    content: Content | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""
    output: Content | None = None


class Dialogue(NamedTuple):
    instructions: str
    past: list[Message]
    message: UserMessage


class MessageReader:
    """Converts one request's messages, and counts the images that it fetches."""

    def __init__(self, profile: Profile, user: str) -> None:
        self._profile = profile
        self._user = user
        self._mask = profile.secrets.mask
        self._fetched = 0

    async def dialogue(self, items: Sequence[Item]) -> Dialogue:
        instructions: list[str] = []
        said: list[Message] = []
        for item in items:
            if item.type == "reasoning":
                continue
            content = await self.content(item.content or item.output or "")
            match item.role if item.type == "message" else item.type:
                case "system" | "developer":
                    instructions.append(content.text)
                case "user":
                    said.append(content)
                case "assistant":
                    asked = item.tool_calls or ()
                    calls = (ToolCall(c.id, c.function.name, self._mask(c.function.arguments)) for c in asked)
                    said.append(Reply(content.text, tuple(calls)))
                case "function_call":
                    reply = said.pop() if said and isinstance(said[-1], Reply) else Reply()
                    assert isinstance(reply, Reply)
                    call = ToolCall(item.call_id or "", item.name or "", self._mask(item.arguments))
                    said.append(evolve(reply, calls=(*reply.calls, call)))
                case "tool" | "function_call_output":
                    said.append(CallFinished(item.tool_call_id or item.call_id or "", "", content.text))
                case other:
                    raise HermesError(f"A message cannot be {other[:40]!r}. Use system, user, assistant or tool.")
        last = said.pop() if said else None
        if not isinstance(last, UserMessage):
            raise HermesError("The last message must be the user's. The agent runs its own tools, and not a client's.")
        return Dialogue("\n\n".join(instructions), _paired(said), not_empty(last))

    async def content(self, content: Content, attachments: Sequence[Attachment] = ()) -> UserMessage:
        texts = []
        images = []
        files = list(attachments)
        for part in [Part(text=content)] if isinstance(content, str) else content:
            url = part.image_url
            data = (part.file or part).file_data
            if part.type in ("text", "input_text", "output_text", "refusal"):
                texts.append(part.text or part.refusal)
            elif part.type in ("image_url", "input_image") and url:
                images.append(await self._image(url if isinstance(url, str) else url.url))
            elif part.type in ("file", "input_file") and data:
                files.append(Attachment(name=(part.file or part).filename, data=data))
            else:
                raise HermesError(
                    f"A part of type {part.type[:40]!r} cannot be read. Send text, an image or file_data."
                )
        context = []
        for file in files:
            attached = await invoke(self._attach, file.name, _decoded(file.data))
            if isinstance(attached, Image):
                images.append(attached)
            else:
                context.append(attached)
        return UserMessage(self._mask("\n".join(texts)), tuple(images), context=self._mask("\n\n".join(context)))

    async def _image(self, url: str) -> Image:
        if url.startswith("data:"):
            return as_image(_decoded(url))
        self._fetched += 1
        if self._fetched > MOST_FETCHED:
            raise HermesError(f"A request may name {MOST_FETCHED} images by URL. Send the others as data: URLs.")
        return as_image((await fetch(self._profile, url)).data)

    def _attach(self, name: str, data: bytes) -> Image | str:
        """Return an attachment as an image, as inline text if it is short, or else as a note of where it was saved."""
        name = re.sub(r"[^\w.-]+", "_", name)[-50:].lstrip(".") or "file"
        try:
            return as_image(data)
        except ToolError:
            pass
        if len(data) <= MAX_INLINE_BYTES and b"\0" not in data and not data.startswith(b"%PDF"):
            text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            if "\ufffd" not in text:
                return f'<attached name="{name}">\n{text}\n</attached>'
        path = self._profile.get(Sessions).save_upload(name, data, self._user)
        return f"The user attached a file, which is saved as {path}"


def attachments_of(profile: Profile, message: UserMessage) -> list[Attachment]:
    """Return the files that `MessageReader.content` put into a message. It blocks."""
    files = [(name, text.encode()) for name, text in _INLINE.findall(message.context)]
    files += [(path.name, path.read_bytes()) for path in profile.get(Sessions).uploads_of(message) if path.exists()]
    found = [Attachment(name=name, data=base64.b64encode(data).decode()) for name, data in files]
    for number, image in enumerate(message.images, 1):
        found.append(Attachment(name=f"image-{number}.{image.media_type.partition('/')[2]}", data=image.base64))
    return found


def not_empty(message: UserMessage) -> UserMessage:
    if not (message.text.strip() or message.images or message.context):
        raise HermesError("The message is empty. Send text, an image or a file.")
    return message


def items_of(given: str | Sequence[Item]) -> Sequence[Item]:
    return [Item(content=given)] if isinstance(given, str) else given


def schema_of(format: dict[str, Any] | None) -> Any:
    """Return the JSON Schema that a `response_format`, or a `text.format`, asks for."""
    if not format or format.get("type") == "text":
        return None
    if format.get("type") == "json_object":
        return {"type": "object"}
    inner = format.get("json_schema", format)
    schema = inner.get("schema") if isinstance(inner, dict) else None
    if not isinstance(schema, dict):
        raise HermesError("The format must be text, json_object, or json_schema with a schema.")
    return schema


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.rpartition(",")[2].split()), validate=True)
    except ValueError:
        raise HermesError("A file or image is not valid base64. Encode it again.") from None


def _paired(said: Sequence[Message]) -> list[Message]:
    """Name each tool result after its call, and raise `HermesError` unless they pair up.

    Providers refuse a history in which calls and results do not pair up.
    """
    unpaired = HermesError("Each tool call needs an id of its own, and then one result with that id.")
    waiting: dict[str, str] = {}
    paired: list[Message] = []
    for message in said:
        if isinstance(message, CallFinished):
            if message.call_id not in waiting:
                raise unpaired
            message = evolve(message, name=waiting.pop(message.call_id))
        elif waiting:
            raise unpaired
        elif isinstance(message, Reply):
            waiting = {call.id: call.name for call in message.calls if call.id}
            if len(waiting) < len(message.calls):
                raise unpaired
        paired.append(message)
    if waiting:
        raise unpaired
    return paired
