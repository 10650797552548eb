"""Access control for chats: allow lists, pairing, and who the owner is."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import TypeVar

from attrs import evolve

from hermes import HermesError, Profile
from hermes.files import read_text
from hermes.store import retry_on_conflict
from hermes_builtins.chats.options import options_of, read_setting, read_variable
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import PairedUser, PairingRequest, Pairings, is_within
from hermes_builtins.chats.registry import all_platforms

T = TypeVar("T")
ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # no 0, O, 1 or I
CODE_LENGTH = 8
CODE_SECONDS = 3600
ASK_AGAIN_SECONDS = 600
MOST_PENDING = 10
MOST_MISSES = 5
LOCKED_SECONDS = 3600


class Access:
    """The rules for who may write on one platform.

    A user is the platform's own id here, and `platform:id` everywhere else.
    """

    def __init__(self, profile: Profile, platform: str) -> None:
        self._profile = profile
        self._name = platform
        self._platform = all_platforms(profile).get(platform)

    @property
    def variable(self) -> str:
        return (self._platform and self._platform.allowed) or f"{self._name.upper()}_ALLOWED_USERS"

    def listed(self) -> set[str]:
        profile = self._profile
        own = f"{self._name}:"
        users = [*self.own_list(), *read_variable(profile, "GATEWAY_ALLOWED_USERS", [])]
        users += [owner for owner in options_of(profile).owners if owner.lower().startswith(own)]
        return {user.casefold().removeprefix(own) for user in users}

    def problem_with(self, users: Iterable[str]) -> str:
        """Say which entry of an allow list can never match, as when it is a user's name. Return "" if all can."""
        platform = self._platform
        for user in sorted(users):
            id = user.casefold().removeprefix(f"{self._name}:")
            if platform and id != "*" and not re.fullmatch(platform.user_pattern, id, re.IGNORECASE):
                example = f" An id looks like {platform.user_example}." if platform.user_example else ""
                return f"{user} is no user's id on {platform.label}.{example}"
        return ""

    def own_list(self) -> list[str]:
        """Return the allow list of this platform alone."""
        profile = self._profile
        return [*(read_variable(profile, self.variable, []) or read_setting(profile, self._name, "allowed_users", []))]

    def is_open(self) -> bool:
        own = (self._platform and self._platform.allow_all) or f"{self._name.upper()}_ALLOW_ALL_USERS"
        flags = (read_variable(self._profile, name, False) for name in (own, "GATEWAY_ALLOW_ALL_USERS"))
        return any(flags) or "*" in self.listed()

    async def lets_in(self, user: str) -> bool:
        return user.casefold() in self.listed() or self.is_open() or user in (await self.read()).paired

    async def is_owner(self, user: str) -> bool:
        """Return whether the user may run the owner's commands."""
        return user.casefold() == self.presumed_owner() or await self.is_confirmed_owner(user)

    async def is_confirmed_owner(self, user: str) -> bool:
        """Return whether the user is named as an owner, or was paired as one. Only then is the memory theirs."""
        return user.casefold() in {owner.casefold() for owner in await self.confirmed_owners()}

    async def confirmed_owners(self) -> list[str]:
        named = [owner.partition(":") for owner in options_of(self._profile).owners]
        users = [user for platform, _, user in named if platform.casefold() == self._name]
        return users + [user for user, paired in (await self.read()).paired.items() if paired.owner]

    def presumed_owner(self) -> str | None:
        """Return the only user on the allow list, as long as the config does not say who the owners are."""
        listed = self.listed()
        if len(listed) != 1 or "*" in listed or self._profile.config.get("gateway.owners") is not None:
            return None
        return listed.pop()

    async def read(self) -> Pairings:
        """Return the pairings, less the codes and the wrong guesses that have expired."""
        records = await records_of(self._profile)
        stored = await records.get(Pairings, self._name)
        if not stored:
            return Pairings(id=self._name, paired=self._paired_by_the_original())
        return evolve(
            stored,
            pending={user: each for user, each in stored.pending.items() if is_within(each.time, CODE_SECONDS)},
            wrong_code_times=[when for when in stored.wrong_code_times if is_within(when, LOCKED_SECONDS)],
        )

    async def new_code(self, user: str, name: str, chat: str) -> str:
        """Return a pairing code, or "" if this user has asked lately or too many are waiting."""

        def issue(pairings: Pairings) -> str:
            earlier = pairings.pending.get(user)
            if earlier and time.time() - earlier.time < ASK_AGAIN_SECONDS:
                return ""
            if not earlier and len(pairings.pending) >= MOST_PENDING:
                return ""
            code = "".join(secrets.choice(ALPHABET) for _ in range(CODE_LENGTH))
            pairings.pending[user] = PairingRequest(code, name[:80], chat, time.time())
            return code

        return await self._edit(issue)

    async def waiting_with(self, code: str) -> str | None:
        """Return the name and id of the user who was given this code."""
        for user, request in (await self.read()).pending.items():
            if request.code == _as_issued(code):
                return f"{request.name} ({user})" if request.name else user
        return None

    async def approve(self, code: str, owner: bool) -> tuple[str, PairingRequest]:
        """Let in the user who was given this code. Returns the user and their request."""
        code = _as_issued(code)

        def admit(pairings: Pairings) -> tuple[str, PairingRequest] | None:
            if len(pairings.wrong_code_times) >= MOST_MISSES:
                raise HermesError("Too many wrong codes. Wait an hour, or run `hermes pairing clear-pending`.")
            for user, request in pairings.pending.items():
                if request.code == code:
                    pairings.paired[user] = PairedUser(request.name, time.time(), owner)
                    pairings.wrong_code_times.clear()
                    return user, pairings.pending.pop(user)
            pairings.wrong_code_times.append(time.time())
            return None

        found = await self._edit(admit)
        if not found:
            raise HermesError(f"No {self._name} user has this code; a code lasts an hour. See `hermes pairing list`.")
        return found

    async def revoke(self, user: str) -> bool:
        return bool(await self._edit(lambda pairings: pairings.paired.pop(user, None)))

    async def clear_pending(self) -> None:
        def clear(pairings: Pairings) -> None:
            pairings.pending.clear()
            pairings.wrong_code_times.clear()

        await self._edit(clear)

    async def _edit(self, edit: Callable[[Pairings], T]) -> T:
        """Let `edit` change the pairings in place, store them, and return its result."""
        records = await records_of(self._profile)

        async def attempt() -> T:
            before = await self.read()
            pairings = deepcopy(before)
            result = edit(pairings)
            if pairings != before:
                await records.write(pairings)
            return result

        return await retry_on_conflict(attempt)

    def _paired_by_the_original(self) -> dict[str, PairedUser]:
        paired = {}
        for folder in ("pairing", "platforms/pairing"):
            path = self._profile.home / folder / f"{self._name}-approved.json"
            try:
                for user, facts in json.loads(read_text(path).strip() or "{}").items():
                    paired[user] = PairedUser(facts.get("user_name") or "", facts.get("approved_at") or 0)
            except (ValueError, AttributeError):
                raise HermesError(f"{path} is damaged. Correct it, or delete it and pair those users again.") from None
        return paired


def _as_issued(typed_code: str) -> str:
    return typed_code.upper().replace("-", "").replace(" ", "")


async def may_reach_any_chat(profile: Profile, user: str) -> bool:
    """Return True for the owner, at the terminal or in a chat."""
    platform, _, id = user.partition(":")
    return not user or (platform in all_platforms(profile) and await Access(profile, platform).is_owner(id))
