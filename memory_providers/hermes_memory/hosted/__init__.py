"""What the providers on a memory service share. Each subclasses `Hosted`, and its `Service` speaks to the SDK."""

import pkgutil
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from hermes import Call, HermesError, Profile, Session, Tool, TurnEnded, UserMessage, Verdict, hookimpl
from hermes_builtins.doctor.api import Finding
from hermes_builtins.learning.api import REVIEW
from hermes_builtins.lib.extras import need_extra
from hermes_memory.api import ProviderSetup
from hermes_memory.files import SessionOptions, options_of
from hermes_memory.hosted.account import Account

if TYPE_CHECKING:
    from hermes_memory.hosted.service import Service
    from hermes_memory.hosted.sync import SessionSync

# Sources whose messages no person wrote.
UNSPOKEN = (REVIEW, "cron", "kanban")


class Hosted:
    """`name` is also its extra's and its package's, and `sdk` is the module that the extra installs."""

    name: str
    title: str
    sdk: str
    requires = ("memory",)

    def read(self, profile: Profile) -> Account[Any]:
        raise NotImplementedError

    def questions(self, profile: Profile, account: Account[Any]) -> ProviderSetup:
        raise NotImplementedError

    def service(self, profile: Profile, user: str = "", session: Session | None = None) -> "Service":
        """Raises `HermesError` if its extra or a setting is missing."""
        account = self.read(profile)
        need_extra(self.name, self.title, self.sdk)
        if account.problem:
            raise HermesError(account.problem)
        kind: type[Service] = pkgutil.resolve_name(f"hermes_memory.{self.name}.service:{self.title}Service")
        return kind(self.title, profile, account, user, session)

    def _sync(self, session: Session) -> "SessionSync | None":
        wanted = session.read_options(SessionOptions).memory and session.source != "scenario"
        return session.local(self._new_sync) if wanted else None

    def _new_sync(self, session: Session) -> "SessionSync | None":
        from hermes_memory.hosted.sync import SessionSync

        try:
            service_of = partial(self.service, session.profile, session=session)
            return SessionSync(session, service_of(session.user), service_of)
        except HermesError as error:
            if session.source not in (REVIEW, "inspection"):
                session.notify(f"{error} Until then, only the memory files are in use.")
            return None

    @hookimpl
    def memory_setup(self, profile: Profile) -> ProviderSetup:
        need_extra(self.name, self.title, self.sdk)
        return self.questions(profile, self.read(profile))._replace(check=lambda: self.service(profile))

    @hookimpl
    async def tools(self, session: Session) -> list[Tool]:
        sync = self._sync(session)
        return sync.tools() if sync and sync.account.tools else []

    @hookimpl
    async def judge_call(self, call: Call) -> Verdict | None:
        ours = call.tool.toolset == "memory" and call.tool.plugin.partition(" ")[0] == self.name
        if ours and not call.tool.read_only and options_of(call.session.profile).write_approval:
            reason = f"memory.write_approval is on, and this changes what {self.title} holds."
            return Verdict("ask", reason, {"always_ask": True})
        return None

    @hookimpl
    async def before_message(self, session: Session) -> None:
        try:
            if not session.parent and (sync := self._sync(session)):
                await sync.resume_removals()
        except HermesError as error:  # raised from this hook, it would refuse the message
            session.notify(str(error))

    @hookimpl
    async def recall(self, session: Session, message: UserMessage) -> str | None:
        sync = self._sync(session)
        return await sync.recall(message.text) if sync and sync.account.recall and session.source != REVIEW else None

    @hookimpl
    async def learn(self, session: Session, ending: TurnEnded) -> None:
        sync = self._sync(session)
        if sync and sync.account.capture and ending.status == "completed" and session.source not in UNSPOKEN:
            await sync.keep_turn(ending)

    @hookimpl
    async def memory_written(self, session: Session, action: str, target: str, content: str, previous: str) -> bool:
        if target == "project":  # the service would recall it in every project
            return True
        sync = self._sync(session)
        if sync:
            await sync.mirror(*(content, "") if action == "remove" else (previous, content))
        return sync is not None

    @hookimpl(optionalhook=True)
    async def doctor_checks(self, profile: Profile, offline: bool) -> Iterable[Finding]:
        from hermes_memory.hosted.checks import examine

        return [finding async for finding in examine(self, profile, offline)]
