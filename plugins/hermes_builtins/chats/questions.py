"""Questions in a chat: how they are worded, and which reply is an answer."""

import re
import time
from collections.abc import Mapping
from typing import Any

from hermes import Answer, History, Mail, Profile, Question, Session, State, Store
from hermes_builtins.approvals.api import describe_question
from hermes_builtins.chats.records import Address, Records, changed, gone, records_of

MOST_BUTTONS = 25  # in a message of Discord or Slack; more choices are answered by number
LABELS = {"once": "Allow once", "session": "Allow for this session", "always": "Always allow", "deny": "Deny"}
WORDS = {
    **dict.fromkeys(("yes", "y", "approve", "allow", "once"), "once"),
    **dict.fromkeys(("no", "n", "deny"), "deny"),
    "session": "session",
    "always": "always",
}


def choice_in(text: str, ask: Mapping[str, Any]) -> str | None:
    """The answer that a message gives. Any text answers a clarification, and only a few words an approval."""
    word = text.strip().rstrip(".!").lower()
    if ask["approval"]:
        return WORDS[word] if WORDS.get(word) in ask["choices"] else None
    numbered: dict[str, str] = {str(number): choice for number, choice in enumerate(ask["choices"], 1)}
    return text.strip() if text.strip() in ask["choices"] else numbered.get(word, text.strip() or None)


def jobs_lane(address: Address) -> str:
    """Where the questions of jobs wait. They hold up no conversation, and no plain "yes" answers them."""
    return f"jobs/{address.chat_key}"


def _worded(question: Question, job: str = "") -> tuple[str, list[str]]:
    text = describe_question(question)
    if not question.verdicts:
        numbered = [f"{number}. {choice}" for number, choice in enumerate(question.choices, 1)]
        return "\n".join([text, *numbered]), [*question.choices]
    lasting = not any(verdict.detail.get("once") for verdict in question.verdicts)
    choices = [choice for choice in LABELS if lasting or choice in ("once", "deny")]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])  # the call is shown as it is
    if job:
        how = f"Send `/approve {question.id[:6]}` or `/deny {question.id[:6]}`"
        return f"The job {job} waits. May it do this?\n{fence}\n{text}\n{fence}\n{how}.", choices
    how = "Answer yes or no"
    if lasting:
        how += "; or session or always, for a yes that lasts"
    return f"May I do this? ({question.id[:6]})\n{fence}\n{text}\n{fence}\n{how}.", choices


def _buttons(question: Question, choices: list[str]) -> list[tuple[str, str]]:
    labels = [LABELS[choice] if question.verdicts else choice for choice in choices]
    return [  # a blank label would have the whole question refused
        (label.strip()[:60] or str(number + 1), f"{question.id}:{number}")
        for number, label in enumerate(labels if len(labels) <= MOST_BUTTONS else ())
    ]


async def put_for_job(
    profile: Profile, job: Mapping[str, Any], address: Address, asker: str, question: Question
) -> State | None:
    """Returns the message in the outbox, or None if this approval has been put already."""
    records = await records_of(profile)
    if (state := await records.get(f"ask/{question.id}")).value:
        return None
    text, choices = _worded(question, job["name"])
    (item,) = records.outgoing(address, text, buttons=_buttons(question, choices))
    facts = {"id": question.id, "session": asker, "approval": True, "choices": choices}
    whose = {"address": address, "lane": jobs_lane(address), "user": job.get("user") or "", "is_a_jobs": True}
    await records.write(changed(state, **facts, **whose, shown=item.key, time=time.time()), item)
    return item


def may_answer(message: Mapping[str, Any], ask: Mapping[str, Any]) -> bool:
    """A job's question is also the owner's, who may have made the job at a terminal."""
    return bool(ask["user"] == message["sender"] or (ask.get("is_a_jobs") and message["owner"]))


class Questions:
    """Those that have been put to chats. Each is shown once by each process that finds it open."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._stores: dict[str, Store] = {}  # a subagent may live in another profile's

    async def put(self, session: Session, store: Store, asker: str, question: Question, **whose: Any) -> None:
        """`whose` holds the `address`, `lane` and `user` of the conversation that `session` is in."""
        if question.id in self._stores:
            return
        self._stores[question.id] = store
        try:
            await self._show(session, asker, question, whose)
        except BaseException:
            del self._stores[question.id]  # so that the next run shows it
            raise

    async def _show(self, session: Session, asker: str, question: Question, whose: Mapping[str, Any]) -> None:
        records, (text, choices) = self._records, _worded(question)
        state = await records.get(f"ask/{question.id}")
        if state.value and (await records.get(state.value["shown"])).value:
            return  # it is still in the outbox
        buttons = _buttons(question, choices)
        (item,) = records.outgoing(Address(*whose["address"]), text, buttons=buttons, session=session.id)
        facts = {"id": question.id, "session": asker, "approval": bool(question.verdicts), "choices": choices}
        asked = (state.value or {}).get("time", time.time())
        await records.write(changed(state, **facts, **whose, shown=item.key, time=asked), item)

    async def waiting(self, lane: str | None = None) -> list[State]:
        """Those still open, oldest first. The others are forgotten."""
        found = []
        for state in await self._records.under("ask/"):
            if lane not in (None, state.value["lane"]):
                continue
            id, store = state.value["id"], self._stores.get(state.value["id"], self._records.store)
            if id in History(await store.read(state.value["session"])).open_questions:
                found.append(state)
            else:
                await self._records.update(state.key, lambda state: [gone(state)])
        return sorted(found, key=lambda state: state.value["time"])

    async def forget(self, lane: str) -> None:
        for state in await self._records.under("ask/"):
            if state.value["lane"] == lane:
                await self._records.update(state.key, lambda state: [gone(state)])

    async def answer(self, id: str, session: str, text: str, by: str) -> None:
        """The first answer stands, so doing this again is harmless."""
        store = self._stores.get(id, self._records.store)
        await store.post(session, Mail(Answer(id, text, by=by)), key=f"answer/{id}")
        await self._records.update(f"ask/{id}", lambda state: [gone(state)])
