"""A yes that outlasts its call. It covers what was shown: the same call, in the same place, for the same reason."""

import hashlib
import json
import time
from contextlib import suppress
from typing import Any

from hermes import Call, Note, State, StateConflict, Store, Verdict
from hermes.store import read_state, read_states
from hermes_builtins.approvals.policy import policy_of
from hermes_builtins.approvals.subjects import directory_of
from hermes_builtins.terminal.api import workplace

NAMESPACE = "approvals"
PREFIX = "grant/"
_BESIDE_THE_POINT = ("timeout", "background", "pty", "notify_on_complete", "watch_patterns", "workdir")


async def is_granted(call: Call, verdict: Verdict) -> bool:
    session = call.session
    id = _id(_covered(call, verdict))
    if verdict.detail.get("once"):
        return False
    if session.history.note(NAMESPACE, PREFIX + id, newest=1):
        return True
    return policy_of(session).lasting_grants and bool((await read_state(session.store, NAMESPACE, PREFIX + id)).value)


async def remember(call: Call, verdict: Verdict, answer: str) -> None:
    session = call.session
    covered = _covered(call, verdict)
    if verdict.detail.get("once") or verdict.detail.get("always_ask"):
        session.notify("Approved this once only: a call like this one is asked about each time.")
    elif answer == "always" and policy_of(session).lasting_grants:
        grant = {"version": 1, **covered, "granted": time.time()}
        with suppress(StateConflict):  # it is there already
            await session.store.set_state(State(NAMESPACE, PREFIX + _id(covered), grant))
        session.notify(f"Remembered. To take it back: {session.profile.command} approvals revoke {_id(covered)}")
    else:
        await session.append(Note(NAMESPACE, PREFIX + _id(covered), {"version": 1}))
        if answer == "always":
            session.notify("Approved for this session only: approvals.lasting_grants is off.")


async def stored_grants(store: Store) -> dict[str, State]:
    return {state.key.removeprefix(PREFIX): state for state in await read_states(store, NAMESPACE, PREFIX)}


def _covered(call: Call, verdict: Verdict) -> dict[str, Any]:
    arguments = dict(call.arguments)
    if call.name == "terminal":
        arguments = {name: value for name, value in arguments.items() if name not in _BESIDE_THE_POINT}
    scope = verdict.detail.get("scope")
    anywhere = verdict.detail.get("anywhere")
    covered = {
        "tool": "any" if anywhere else call.name,
        "covers": scope or (arguments["command"] if list(arguments) == ["command"] else arguments),
        "directory": "" if anywhere or (scope and call.name != "terminal") else directory_of(call),
        "backend": workplace(call.session).backend_name,
        "user": call.session.user,
        "guard": verdict.plugin,
        "reason": verdict.reason,
    }
    if call.session.user and (verdict.plugin == "sandbox" or verdict.detail.get("owner_only")):
        # Guests could once grant these to themselves. This gives another id, so those grants match no call.
        covered["given_by"] = "owner"
    return covered


def _id(covered: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()[:16]
