"""Answers that need no person, and what happens when there is none."""

from hermes import Answer, Call, HermesError, Question, Session, Verdict
from hermes.convert import BOOLEANS
from hermes_builtins.approvals import ApprovalOptions, grants, smart
from hermes_builtins.approvals.api import describe_question
from hermes_builtins.approvals.policy import configured_mode, mode_of, policy_of
from hermes_builtins.approvals.rules import covers, parts_of
from hermes_builtins.approvals.subjects import subjects_of


async def settle(session: Session, question: Question) -> Answer | None:
    if any(verdict.detail.get("always_ask") for verdict in question.verdicts):
        return None
    mode = mode_of(session)
    if mode == "off":
        return Answer(question.id, "once", by="approvals off")
    call = _call_of(session, question)
    ungranted = [verdict for verdict in question.verdicts if not await grants.is_granted(call, verdict)]
    left = [verdict for verdict in ungranted if not await _is_allowed(call, verdict)]
    if not left:
        return Answer(question.id, "once", by="rule" if ungranted else "grant")
    if mode != "smart" or not all(map(_is_for_the_model, left)):
        return None
    match await smart.review(session, question):
        case "APPROVE":
            session.notify(f"The approval model allowed this: {question.text}")
            return Answer(question.id, "once", by="model")
        case "DENY" if session.attended:
            session.notify("The approval model advises against this.")
        case "DENY":
            session.notify(f"The approval model refused: {describe_question(question)}")
            return Answer(question.id, "deny", by="model", note=f"The approval model refused it. {question.text}")
    return None


def unattended(session: Session, question: Question) -> Answer | None:
    """Refuse a question that nobody is there to answer, or leave it open and say how to answer it."""
    policy = session.read_options(ApprovalOptions).unattended or policy_of(session).unattended
    if policy == "hold":  # a program takes the question to its own user
        return None
    advice = next((verdict.detail["advice"] for verdict in question.verdicts if "advice" in verdict.detail), "")
    if advice:
        session.notify(
            f"Refused, as nobody is there to approve it: {describe_question(question)}\nTo allow it, {advice}."
        )
        return Answer(question.id, "deny", by="nobody", note="It needs the user's approval, and nobody is there.")
    # A question from an earlier process may be in somebody's hands, so silence is no refusal.
    if policy == "deny" and question.id in session.local(_asked_here):
        session.notify(
            f"Not run, as nobody is there to approve it: {describe_question(question)}\n"
            f"To allow it, {_ways_to_allow(question)}."
        )
        note = f"It needs the user's approval, and nobody is there to give it. {question.text}"
        return Answer(question.id, "deny", by="nobody", note=note)
    command = f"{session.profile.command} approvals"
    ways = f"`{command} approve {question.id}` or `{command} deny {question.id}`"
    if session.parent:
        ways += f", or here with /approve {question.id}"
    session.notify(f"Waiting for approval: {describe_question(question)}\nAnswer with {ways}.")
    return None


def _ways_to_allow(question: Question) -> str:
    details = [verdict.detail for verdict in question.verdicts]
    if any(detail.get("always_ask") for detail in details):
        return "set approvals.unattended to park"
    if any(detail.get("explicit") for detail in details):
        return "use --yolo, or set approvals.unattended to park"
    return "add a rule to approvals.allow, use --yolo, or set approvals.unattended to park"


async def watch(session: Session, entry: Question | Answer) -> None:
    if isinstance(entry, Question):
        session.local(_asked_here).add(entry.id)
    elif entry.text in ("session", "always"):
        asked = (record.entry for record in reversed(session.history.records))
        question = next(other for other in asked if isinstance(other, Question) and other.id == entry.question_id)
        for verdict in question.verdicts:
            await grants.remember(_call_of(session, question), verdict, entry.text)


async def switch_yolo(session: Session, word: str) -> str:
    wanted = BOOLEANS.get(word.lower()) if word else mode_of(session) != "off"
    if wanted is None:
        raise HermesError("Write /yolo, /yolo on or /yolo off.")
    if not wanted and session.local(configured_mode) == "off":
        raise HermesError("approvals.mode is off. To be asked, run `hermes config set approvals.mode smart`.")
    session.options["yolo"] = wanted
    return "Nothing will be asked. Deny rules still hold." if wanted else "Risky calls will be asked about again."


async def _is_allowed(call: Call, verdict: Verdict) -> bool:
    rules = [*policy_of(call.session).allow, *call.session.profile.config.section("command_allowlist", list[str])]
    if verdict.detail.get("explicit"):
        rules = [rule for rule in rules if verdict.plugin != "approvals" and list(parts_of(rule)) == ["tool"]]
    subjects = await subjects_of(call)
    return any(covers(rule, subjects) for rule in rules)


def _is_for_the_model(verdict: Verdict) -> bool:
    return verdict.plugin == "approvals" and "rules" in verdict.detail


def _call_of(session: Session, question: Question) -> Call:
    return Call(session, question.call_id, question.tool, question.arguments)


def _asked_here(_: Session) -> set[str]:
    return set()
