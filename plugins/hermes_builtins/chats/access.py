"""Who gets in: allow lists and pairing. And who, of those, is the owner."""

import json
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

from hermes import HermesError, Profile, State
from hermes.files import read_text
from hermes_builtins.chats.api import all_platforms
from hermes_builtins.chats.options import options_of, read_setting, read_variable
from hermes_builtins.chats.records import changed, is_within, records_of

T = TypeVar("T")
ALPHABET, CODE_LENGTH = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789", 8  # no 0, O, 1 or I
CODE_SECONDS, ASK_AGAIN_SECONDS, MOST_PENDING = 3600, 600, 10
MOST_MISSES, LOCKED_SECONDS = 5, 3600


class Access:
    """One platform's. A user is its own id here, and `platform:id` everywhere else."""

    def __init__(self, profile: Profile, platform: str) -> None:
        self._profile, self._name, self._key = profile, platform, f"access/{platform}"
        self._platform = all_platforms(profile).get(platform)

    @property
    def variable(self) -> str:
        return (self._platform and self._platform.allowed) or f"{self._name.upper()}_ALLOWED_USERS"

    def listed(self) -> set[str]:
        profile, own = self._profile, f"{self._name}:"
        users = read_variable(profile, self.variable, []) or read_setting(profile, self._name, "allowed_users", [])
        users += [*read_variable(profile, "GATEWAY_ALLOWED_USERS", [])]
        users += [owner for owner in options_of(profile).owners if owner.lower().startswith(own)]
        return {user.casefold().removeprefix(own) for user in users}

    def is_open(self) -> bool:
        own = (self._platform and self._platform.allow_all) or f"{self._name.upper()}_ALLOW_ALL_USERS"
        flags = (read_variable(self._profile, name, False) for name in (own, "GATEWAY_ALLOW_ALL_USERS"))
        return any(flags) or "*" in self.listed()

    async def lets_in(self, user: str) -> bool:
        return user.casefold() in self.listed() or self.is_open() or user in (await self.read())["paired"]

    async def is_owner(self, user: str) -> bool:
        """Named as one; or, where none is named, the only user on the allow list."""
        owners = {owner.casefold() for owner in options_of(self._profile).owners}
        if f"{self._name}:{user}".casefold() in owners or (not owners and self.listed() == {user.casefold()} != {"*"}):
            return True
        return bool((await self.read())["paired"].get(user, {}).get("owner"))

    async def read(self) -> dict[str, Any]:
        return self._current(await (await records_of(self._profile)).get(self._key))

    async def new_code(self, user: str, name: str, chat: str) -> str:
        """Nothing if this user has asked lately, or too many are waiting."""

        def issue(book: dict[str, Any]) -> str:
            pending, now = book["pending"], time.time()
            if now - pending[user]["time"] < ASK_AGAIN_SECONDS if user in pending else len(pending) >= MOST_PENDING:
                return ""
            code = "".join(secrets.choice(ALPHABET) for _ in range(CODE_LENGTH))
            pending[user] = {"code": code, "name": name[:80], "chat": chat, "time": now}
            return code

        return await self._edit(issue)

    async def approve(self, code: str, owner: bool) -> tuple[str, dict[str, Any]]:
        """The user who was given this code, and their request."""
        code = code.upper().replace("-", "").replace(" ", "")

        def admit(book: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
            if len(book["misses"]) >= MOST_MISSES:
                raise HermesError("Too many wrong codes. Wait an hour, or run `hermes pairing clear-pending`.")
            for user, request in book["pending"].items():
                if request["code"] == code:
                    book["paired"][user] = {"name": request["name"], "time": time.time(), "owner": owner}
                    book["misses"] = []
                    return user, book["pending"].pop(user)
            book["misses"].append(time.time())
            return None

        if not (found := await self._edit(admit)):
            raise HermesError(f"No {self._name} user has this code; a code lasts an hour. See `hermes pairing list`.")
        return found

    async def revoke(self, user: str) -> bool:
        return bool(await self._edit(lambda book: book["paired"].pop(user, None)))

    async def clear_pending(self) -> None:
        await self._edit(lambda book: book.update(pending={}, misses=[]))

    async def _edit(self, edit: Callable[[dict[str, Any]], T]) -> T:
        outcomes = []

        def change(state: State) -> list[State]:
            before = json.dumps(book := self._current(state))
            outcomes.append(edit(book))
            return [changed(state, **book)] if json.dumps(book) != before else []

        await (await records_of(self._profile)).update(self._key, change)
        return outcomes[-1]

    def _current(self, state: State) -> dict[str, Any]:
        book = state.value or {"paired": self._paired_by_the_original(), "pending": {}, "misses": []}
        return {
            "paired": book["paired"],
            "pending": {
                user: asked for user, asked in book["pending"].items() if is_within(asked["time"], CODE_SECONDS)
            },
            "misses": [when for when in book["misses"] if is_within(when, LOCKED_SECONDS)],
        }

    def _paired_by_the_original(self) -> dict[str, Any]:
        paired = {}
        for folder in ("pairing", "platforms/pairing"):
            path = self._profile.home / folder / f"{self._name}-approved.json"
            try:
                for user, facts in json.loads(read_text(path).strip() or "{}").items():
                    paired[user] = {"name": facts.get("user_name") or "", "time": facts.get("approved_at") or 0}
            except (ValueError, AttributeError):
                raise HermesError(f"{path} is damaged. Correct it, or delete it and pair those users again.") from None
        return paired


async def may_reach_any_chat(profile: Profile, user: str) -> bool:
    """True for the owner, at the terminal or in a chat."""
    platform, _, id = user.partition(":")
    return not user or (platform in all_platforms(profile) and await Access(profile, platform).is_owner(id))
