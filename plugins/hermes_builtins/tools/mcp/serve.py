"""`hermes mcp serve`: a `chat` tool, and Hermes's own tools. The caller is nobody who can approve."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from hermes import HermesError, Profile, Session, ToolResult
from hermes.schema import check_arguments
from hermes_builtins.driver.api import Driver
from hermes_builtins.tools.mcp.protocol import VERSION

SOURCE = "mcp"
NEEDS_A_CONVERSATION = ("tool_search", "tool_call", "clarify")
CHAT = types.Tool(
    name="chat",
    description="Give Hermes a task or a question. It works with its own model, tools, memory and skills.",
    input_schema={
        "type": "object",
        "properties": {
            "message": {"type": "string", "description": "Leave it out to go on with a turn that waited."},
            "session_id": {"type": "string", "description": "From an earlier answer, to go on with that conversation."},
        },
    },
)


class Host:
    def __init__(self, profile: Profile, options: Mapping[str, Any]) -> None:
        self.profile = profile
        self.options = options
        self._chats: dict[str, Session] = {}
        self._direct: Session | None = None
        self._opening = asyncio.Lock()
        self._cleanup = AsyncExitStack()

    async def serve(self) -> None:
        server = Server("hermes-kernel", version=VERSION, on_list_tools=self._list, on_call_tool=self._call)
        # While it is open, the SDK turns all other output to standard error.
        async with stdio_server() as (incoming, outgoing), self._cleanup:
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, _: object, __: object) -> types.ListToolsResult:
        try:
            tools = (await self._direct_session()).tools.values()
        except HermesError as error:
            raise MCPError(types.INTERNAL_ERROR, self.profile.secrets.mask(str(error))) from None
        own = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=dict(tool.parameters),
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for tool in tools
            if tool.name not in (*NEEDS_A_CONVERSATION, CHAT.name)
        ]
        return types.ListToolsResult(tools=[CHAT, *own])

    async def _call(self, _: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if asked.name == CHAT.name:
                result = await self._chat(check_arguments(asked.arguments or {}, CHAT.input_schema))
            elif asked.name in NEEDS_A_CONVERSATION:
                raise HermesError(f"There is no tool {asked.name!r} here.")
            else:
                session = await self._direct_session()
                work = asyncio.create_task(session.call_tool(asked.name, asked.arguments or {}))
                result = await work  # a task of its own is cancelled once, and can then clean up
        except (HermesError, ValueError) as error:
            result = ToolResult(json.dumps({"error": str(error)}), "error")
        content: list[types.ContentBlock] = [types.TextContent(text=self.profile.secrets.mask(result.content))]
        content += [types.ImageContent(data=image.base64, mime_type=image.media_type) for image in result.images]
        return types.CallToolResult(content=content, is_error=result.status != "ok")

    async def _chat(self, given: Mapping[str, str]) -> ToolResult:
        message = given.get("message", "").strip()
        id = given.get("session_id", "")
        if not message and not id:
            raise HermesError("Give a message.")
        driver = self.profile.get(Driver)
        session = await self._chat_session(id)
        turn = asyncio.create_task(driver.run(session, message or None, go_on=not message))
        try:
            await asyncio.shield(turn)
        except asyncio.CancelledError:
            session.spawn(_interrupt(session, turn))
            raise
        ending = session.history.ending
        if session.history.in_turn or not ending:
            waiting = [f"{asked.text} (question {id})" for id, asked in session.history.open_questions.items()]
            command = f"{self.profile.command} approvals"
            reason = f"It waits for Hermes's owner, who answers with `{command}`. {' '.join(waiting)}"
            outcome = {"status": "waiting", "reason": reason}
        else:
            outcome = {"status": ending.status, "answer": ending.answer, "reason": ending.reason}
        fields = {key: value for key, value in outcome.items() if value} | {"session_id": session.id}
        status: Any = "ok" if outcome["status"] in ("completed", "waiting") else "error"
        return ToolResult(json.dumps(fields, ensure_ascii=False), status)

    async def _chat_session(self, id: str) -> Session:
        async with self._opening:
            if id in self._chats:
                return self._chats[id]
            if id:
                # The owner's own sessions may hold grants, which are not the caller's to use.
                first = await (await self.profile.store()).read(id)
                if not first or getattr(first[0].entry, "source", "") != SOURCE:
                    raise HermesError(f"No conversation {id} was begun over MCP. Leave session_id out to begin one.")
                session = await Session.resume(self.profile, id, options=self.options)
            else:
                session = await Session.open(self.profile, source=SOURCE, options=self.options)
            self._chats[session.id] = await self._cleanup.enter_async_context(session)
            return session

    async def _direct_session(self) -> Session:
        """Open the session for calls that no model makes. It starts no MCP servers, as one may be this one."""
        async with self._opening:
            if self._direct is None:
                options = {**self.options, "mcp": False, "unattended": "deny", "read_first": True}
                opened = await Session.open(self.profile, source=SOURCE, options=options)
                self._direct = await self._cleanup.enter_async_context(opened)
            return self._direct


async def _interrupt(session: Session, turn: asyncio.Task[Any]) -> None:
    await session.cancel()
    await turn
