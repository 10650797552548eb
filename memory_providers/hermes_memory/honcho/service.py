"""Honcho: a user is a peer, turns are messages, and facts are conclusions about the peer."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from hermes import Tool, ToolError, tool
from hermes_builtins.lib.paths import repository_root
from hermes_memory.honcho import Options
from hermes_memory.hosted.account import Account
from hermes_memory.hosted.service import REQUEST_SECONDS, Found, Service, guest_name, listed, platform_id, safe_name

if TYPE_CHECKING:
    from honcho import ConclusionsView, Peer, Session

MAX_QUESTION = 10_000


class HonchoService(Service):
    modules = ("honcho",)
    slow_tools = ("honcho_reasoning",)
    account: Account[Options]

    async def connect(self) -> None:
        from honcho import Honcho

        options = self.account.options
        self._client = Honcho(
            api_key=self.account.key.value or "none",  # given no key, the SDK would take one from os.environ
            base_url=self.account.url,
            workspace_id=options.workspace,
            timeout=REQUEST_SECONDS,
            max_retries=0,
        )
        guest_peer = self._guest_peer()
        conversation = self._conversation_name()
        owner = options.peer_name or f"user-default-{conversation}"
        self._user = guest_peer or safe_name(owner) or guest_name(owner)
        # A peer can draw on every session that it is in, so no two users share the agent's peer.
        self._agent = safe_name(f"{options.ai_peer}-{guest_peer}")
        self._observer = guest_peer or self._agent
        self._conversation = f"{guest_peer}-{self.session_id}" if guest_peer else conversation
        self._opened: Session | None = None
        self._peer: Peer | None = None
        self._ids: set[str] = set()

    async def disconnect(self) -> None:
        self._client._http.close()  # the SDK has no public way to close
        await self._client._async_http_client.close()

    def _guest_peer(self) -> str:
        """Empty for the owner, and for a user whom the settings make the owner."""
        options = self.account.options
        id = platform_id(self.guest)
        if not self.guest or (options.pin_user_peer and options.peer_name):
            return ""
        aliases = options.user_peer_aliases
        if alias := aliases.get(self.guest) or aliases.get(self.guest.partition(":")[2]):
            return "" if alias == options.peer_name else safe_name(alias) or guest_name(alias)
        return safe_name(options.runtime_peer_prefix + id) if id else guest_name(self.guest)

    def _conversation_name(self) -> str:
        options = self.account.options
        here = self.session.workspace if self.session else Path.cwd()
        root = repository_root(here)
        names = {"per-directory": here.name, "per-repo": root.name, "per-session": self.session_id}
        name = options.sessions.get(str(here)) or names.get(options.session_strategy, options.workspace)
        return safe_name(name)[:100] or guest_name(name)

    async def _observing(self) -> "Peer":
        if not self._peer:
            await self._client.aio.peer(self._user)
            self._peer = await self._client.aio.peer(self._observer)
        return self._peer

    async def _conclusions(self) -> "ConclusionsView":
        return (await self._observing()).conclusions_of(self._user)

    async def probe(self) -> object:
        return await self._client.aio.queue_status()

    async def search(self, query: str) -> list[Found]:
        found = await (await self._conclusions()).aio.query(query)
        self._ids.update(each.id for each in found)
        return [Found(each.content, each.id) for each in found]

    async def _card(self) -> list[Found]:
        return [Found(line) for line in await (await self._observing()).aio.get_card(self._user) or ()]

    async def recall(self, query: str) -> list[Found]:
        await self._observing()
        found, card = await asyncio.gather(self.search(query), self._card())
        return [*found, *card]

    async def keep_turn(self, number: int, asked: str, answer: str) -> None:
        from honcho.api_types import MessageCreateParams, SessionPeerConfig

        if not self._opened:
            mutual = self.account.options.observation_mode == "directional"
            self._opened = await self._client.aio.session(
                self._conversation,
                peers=[
                    (self._user, SessionPeerConfig(observe_me=True, observe_others=mutual)),
                    (self._agent, SessionPeerConfig(observe_me=mutual, observe_others=True)),
                ],
            )
        said = (self._user, asked), (self._agent, answer)
        await self._opened.aio.add_messages(
            [MessageCreateParams(peer_id=by, content=text) for by, text in said if text]
        )

    async def keep_entry(self, text: str) -> None:
        await (await self._conclusions()).aio.create([{"content": text}])

    async def drop_entry(self, text: str) -> None:
        for found in await self.search(text[:MAX_QUESTION]):
            if found.text == text:
                await self.unless_missing((await self._conclusions()).aio.delete(found.id))

    def tools(self) -> list[Tool]:
        @tool(read_only=True)
        async def honcho_search(query: str) -> str:
            """Search what Honcho has concluded about the user. Each result ends with its id."""
            return listed(await self.search(query))

        @tool(read_only=True)
        async def honcho_profile() -> str:
            """The key facts that Honcho holds on the user."""
            return listed(await self._card())

        @tool(read_only=True)
        async def honcho_reasoning(query: str) -> str:
            """Have Honcho reason out an answer to a question about the user. Slower and dearer than a search."""
            level = self.account.options.dialectic_reasoning_level
            peer = await self._observing()
            return await peer.aio.chat(query[:MAX_QUESTION], target=self._user, reasoning_level=level) or listed([])

        @tool
        async def honcho_conclude(conclusion: str = "", delete_id: str = "") -> str:
            """Save a fact about the user in Honcho, or delete one by the id that honcho_search gave."""
            if bool(conclusion) == bool(delete_id):
                raise ToolError("Give either conclusion or delete_id.")
            if conclusion:
                await self.keep_entry(conclusion)
                return "Saved."
            if delete_id not in self._ids:  # the server would delete any peer's
                raise ToolError("No search in this session gave that id. Find it with honcho_search first.")
            await (await self._conclusions()).aio.delete(delete_id)
            return "Deleted."

        return [honcho_search, honcho_profile, honcho_reasoning, honcho_conclude]
