"""Which calls need a yes, and who gives it: the user's rules, a stored grant, a model, or a person."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import click

from hermes import Answer, Call, Profile, Question, Record, Session, SlashCommand, Verdict, hookimpl
from hermes.convert import BOOLEANS, KeyPath
from hermes.effects import GUARD_SECTION, LOOSENS, Effect
from hermes_builtins.terminal.api import command_of

if TYPE_CHECKING:
    from hermes_builtins.terminal.sandbox.api import Connection

requires = ["terminal"]


class ApprovalOptions(NamedTuple):
    yolo: Annotated[bool | None, "Approve all that would be asked. Deny rules still hold."] = None
    unattended: Annotated[
        Literal["deny", "park", "hold"] | None,
        "In place of `approvals.unattended`. `hold` parks a question silently, for a program to take to its user.",
    ] = None


@hookimpl
def session_options() -> list[type]:
    return [ApprovalOptions]


@hookimpl
def settings() -> Mapping[str, Any]:
    return {"approvals": "hermes_builtins.approvals.policy:Policy", "command_allowlist": Annotated[list[str], LOOSENS]}


@hookimpl
def setting_effects() -> Mapping[str, Sequence[Effect]]:
    # The original has more keys here. Those that resemble ours are named, so that they do not pass for misspellings.
    originals = ("timeout", "unattended_mode", "single_query_mode", "*")
    return {"approvals": [GUARD_SECTION], **{f"approvals.{key}": [] for key in originals}}


@hookimpl
def check_config(profile: Profile) -> Iterator[tuple[KeyPath, str]]:
    from hermes_builtins.approvals.policy import MODES

    word = profile.config.section("approvals.mode", str).strip().lower()
    if word and word not in MODES and BOOLEANS.get(word) is not False:
        yield ("approvals", "mode"), f"approvals.mode must be one of {', '.join(MODES)}, not {word!r}."


@hookimpl
def commands() -> Mapping[str, str]:
    return {"approvals": "hermes_builtins.approvals.command:approvals"}


@hookimpl(optionalhook=True)
def chat_options() -> Iterable[click.Option]:
    return [click.Option(["--yolo"], is_flag=True, help="Approve all that would be asked. Deny rules still hold.")]


@hookimpl
async def slash_commands() -> list[SlashCommand]:
    from hermes_builtins.approvals.answers import switch_yolo
    from hermes_builtins.approvals.waiting import answer_from_chat

    return [
        SlashCommand("approve", "Let a waiting call run.", partial(answer_from_chat, "once"), "[ID]"),
        SlashCommand("deny", "Refuse a waiting call, and say why.", partial(answer_from_chat, "deny"), "[ID] [WORDS]"),
        SlashCommand("yolo", "Approve all that would be asked, or stop doing so.", switch_yolo, "[on|off]"),
    ]


@hookimpl(specname="judge_call")
async def judge_by_rules(call: Call) -> Verdict | None:
    if not call.session.profile.config.get("approvals", raw=True):  # there are no rules
        return None
    from hermes_builtins.approvals.guards import by_rules

    return await by_rules(call)


@hookimpl(specname="judge_call")
async def judge_by_risk(call: Call) -> Verdict | None:
    if not command_of(call):
        return None
    from hermes_builtins.approvals.guards import by_risk

    return await by_risk(call)


@hookimpl(optionalhook=True)
async def judge_connection(call: Call, connection: "Connection", question: Verdict) -> Verdict | None:
    from hermes_builtins.approvals.connections import judge

    return await judge(call, connection, question)


@hookimpl(optionalhook=True)
async def hidden_paths(session: Session) -> list[Callable[[str], bool]]:
    from hermes_builtins.approvals.policy import policy_of

    if not policy_of(session).deny:  # each first message lists its folder, and need not load the guards for that
        return []
    from hermes_builtins.approvals.guards import denied_to_searches

    return denied_to_searches(session)


@hookimpl(specname="answer_question")
async def answer_before_a_person(session: Session, question: Question) -> Answer | None:
    from hermes_builtins.approvals.answers import settle

    return await settle(session, question) if question.verdicts else None


@hookimpl(specname="answer_question", trylast=True)
async def answer_for_nobody(session: Session, question: Question) -> Answer | None:
    from hermes_builtins.approvals.answers import unattended

    return unattended(session, question) if question.verdicts and not session.attended else None


@hookimpl
async def entry_logged(session: Session, record: Record) -> None:
    if isinstance(record.entry, Question | Answer):
        from hermes_builtins.approvals.answers import watch

        await watch(session, record.entry)
