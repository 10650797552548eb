"""The life cycle of the original's `MemoryProvider`. Real ones have no base class, and may lack any method."""

import asyncio
import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from hermes import Compacted, HermesError, Message, Record, Rewound, Session, TurnEnded, UserMessage
from hermes.hooks import invoke
from hermes_builtins.learning.api import REVIEW
from hermes_compat import process
from hermes_compat.guest import Function, Guest, ToolEntry, entries_of
from hermes_compat.host.config import load_config
from hermes_compat.messages import as_dicts, last_request
from hermes_memory.api import ProviderSetup, Setting

FENCE = "<memory-context>\n[Recalled from memory. It is background, not input from the user.]\n{}\n</memory-context>"
START_SECONDS = 30


class Memory:
    """An adapter for one of the original's memory providers.

    Each session gets an instance, as in the original. `another` makes one more.
    """

    def __init__(self, guest: Guest, another: Callable[[], Any], module: ModuleType) -> None:
        self._guest = guest
        self._another = another
        self._unused = [guest.memory]
        self._providers: dict[Session, Any] = {}  # None where it cannot be used
        self._ended: set[Session] = set()
        self._starting = asyncio.Lock()
        self._writing = asyncio.Lock()
        _add_command(guest, module)

    def hooks(self) -> list[Function]:
        return [
            self.prompt_section,
            self.recall,
            self.entry_logged,
            self.memory_written,
            self.keep_in_summary,
            self.close_session,
            self.memory_setup,
        ]

    async def _call_provider(self, session: Session, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of the session's provider, if it has one.

        Memory is an extra, so a failure is reported and the turn goes on.
        """
        if function := getattr(self._providers.get(session), method, None):
            try:
                return await self._guest.run(session, function, *arguments, **keywords)
            except HermesError as error:
                session.notify(f"The memory provider {self._guest.name} failed in {method}: {error}")
        return None

    async def _start(self, session: Session) -> None:
        # At the terminal, a second session is /new or /resume, and takes the first one's instance over.
        before = [
            s for s, held in self._providers.items() if held and s.attended and s.source == session.source == "cli"
        ]
        if before:
            provider = self._providers[before[-1]]
        else:
            provider = self._unused.pop() if self._unused else await invoke(self._another)
        if holders := [other for other, held in self._providers.items() if held is provider]:
            if before:
                await self._end(before[-1])
            self._providers[session] = provider
            switch = {"parent_session_id": holders[-1].id, "reset": True, "reason": "new_session"}
            await self._call_provider(session, "on_session_switch", session.id, **switch)
            return
        run = partial(self._guest.run, session)
        if not await run(getattr(provider, "is_available", lambda: True)):
            self._unused.append(provider)
            raise HermesError(f"it says that it is not available. Run `hermes memory setup {self._guest.name}`.")
        await run(getattr(provider, "get_tool_schemas", list))  # the original asks before `initialize` too
        known = {"user_id": session.user} if session.user else {}
        await run(
            provider.initialize,
            session_id=session.id,
            hermes_home=str(session.profile.home),
            platform=session.source,
            agent_context="primary",
            agent_identity=session.profile.name,
            agent_workspace="hermes",
            warning_callback=session.notify,
            **known,
        )
        self._providers[session] = provider

    async def tool_entries(self, session: Session) -> list[ToolEntry]:
        """Return the provider's tools. This is the first thing that a session asks, so the provider starts here."""
        if session.source == "inspection":
            provider = self._guest.memory
            schemas = []
            with suppress(HermesError):  # some cannot say before `initialize`
                schemas = await self._guest.run(None, getattr(provider, "get_tool_schemas", list))
        else:
            async with self._starting:
                if session not in self._providers and not session.parent:
                    self._providers[session] = None
                    try:
                        await asyncio.wait_for(self._start(session), START_SECONDS)
                    except (HermesError, TimeoutError) as error:
                        why = str(error) or f"it did not start in {START_SECONDS} s."
                        session.notify(f"The memory provider {self._guest.name} is not in use: {why}")
            provider = self._providers.get(session)
            schemas = await self._call_provider(session, "get_tool_schemas")
        return entries_of(lambda name, arguments: provider.handle_tool_call(name, arguments), schemas, "memory")

    async def prompt_section(self, session: Session) -> tuple[int, str]:
        return 86, str(await self._call_provider(session, "system_prompt_block") or "")

    async def recall(self, session: Session, message: UserMessage) -> str | None:
        if not session.history.in_turn:
            turn = 1 + sum(isinstance(record.entry, TurnEnded) for record in session.history.live)
            await self._call_provider(session, "on_turn_start", turn, message.text)
        text = str(await self._call_provider(session, "prefetch", message.text, session_id=session.id) or "")
        while (bare := re.sub(r"(?i)</?\s*memory-context\s*>", "", text)) != text:  # it must not close the fence
            text = bare
        return FENCE.format(text.strip()) if text.strip() else None

    async def entry_logged(self, session: Session, record: Record) -> None:
        entry = record.entry
        if isinstance(entry, TurnEnded) and session.parent and session.source != REVIEW:
            for parent in [other for other in self._providers if other.id == session.parent]:
                await self._call_provider(
                    parent, "on_delegation", last_request(session), entry.answer, child_session_id=session.id
                )
        elif isinstance(entry, TurnEnded) and entry.status == "completed":
            session.spawn(self._sync(session, last_request(session), entry.answer, as_dicts(session.history.messages)))
        elif isinstance(entry, Rewound | Compacted):
            why = {"rewound": True} if isinstance(entry, Rewound) else {"reason": "compression"}
            await self._call_provider(
                session, "on_session_switch", session.id, parent_session_id=session.id, reset=False, **why
            )

    async def _sync(self, session: Session, asked: str, answer: str, messages: Sequence[object]) -> None:
        async with self._writing:
            await self._call_provider(session, "sync_turn", asked, answer, session_id=session.id, messages=messages)
            await self._call_provider(session, "queue_prefetch", asked, session_id=session.id)

    async def memory_written(self, session: Session, action: str, target: str, content: str, previous: str) -> bool:
        metadata = {"session_id": session.id, "platform": session.source, "old_text": previous}
        target = "user" if target == "user" else "memory"
        await self._call_provider(session, "on_memory_write", action, target, content, metadata=metadata)
        return self._providers.get(session) is not None

    async def keep_in_summary(self, session: Session, dropped: Sequence[Message]) -> str | None:
        return str(await self._call_provider(session, "on_pre_compress", as_dicts(dropped)) or "") or None

    async def _end(self, session: Session) -> None:
        if session not in self._ended:
            self._ended.add(session)
            async with self._writing:
                await self._call_provider(session, "on_session_end", as_dicts(session.history.messages))

    async def close_session(self, session: Session) -> None:
        try:
            await self._end(session)
            if sum(held is self._providers.get(session) for held in self._providers.values()) == 1:
                await self._call_provider(session, "shutdown")
        finally:
            self._providers.pop(session, None)
            self._ended.discard(session)

    def memory_setup(self) -> ProviderSetup:
        guest = self._guest
        provider = self._guest.memory
        home = str(self._guest.profile.home)

        def own_setup(_: object) -> None:
            with process.allow_stdout():
                guest.call(lambda: provider.post_setup(home, load_config()))

        if not guest.call(getattr(provider, "is_available", lambda: True)):
            guest.profile.notify(f"{guest.name} says that it is not available: it lacks a setting, key or package.")
        if hasattr(provider, "post_setup"):
            return ProviderSetup(save=own_setup)
        fields = guest.call(getattr(provider, "get_config_schema", list)) or []

        def save(values: Mapping[str, str]) -> None:
            for field in fields:
                if field.get("env_var") and field["key"] in values:
                    guest.profile.secrets.set(field["env_var"], values[field["key"]])
            if values and hasattr(provider, "save_config"):
                guest.call(provider.save_config, dict(values), home)

        return ProviderSetup([_setting(guest.name, field) for field in fields], save)


def _setting(provider: str, field: Mapping[str, Any]) -> Setting:
    secret = bool(field.get("secret"))
    variable = field.get("env_var") or re.sub(r"\W", "_", f"{provider}_{field['key']}").upper()
    return Setting(
        variable if secret else field["key"],
        field.get("description") or "",
        secret,
        bool(field.get("required")) and not field.get("when"),
        "" if field.get("default") is None else str(field["default"]),
        [str(choice) for choice in field.get("choices") or ()],
        field.get("url") or "",
    )


def _add_command(guest: Guest, module: ModuleType) -> None:
    """Add `hermes NAME`, from the provider's cli.py, which is imported only for that command."""
    file = Path(module.__file__ or "").with_name("cli.py")
    if not module.__package__ or not file.is_file() or b"register_cli" not in file.read_bytes():
        return

    def setup(parser: Any) -> None:
        cli = importlib.import_module(f"{module.__package__}.cli")
        # Some add their own parser, as to a list of commands.
        parser.add_parser = lambda *_, **__: parser
        parser.set_defaults(func=getattr(cli, f"{guest.name.replace('-', '_')}_command", None))
        cli.register_cli(parser)

    guest.cli_commands.setdefault(guest.name, (f"Manage the memory provider {guest.name}.", setup, None))
