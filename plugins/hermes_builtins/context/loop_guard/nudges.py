"""A reminder for a model that ends its turn where it should have made a call.

A reminder costs a whole request, so it needs a sign that the model stopped short. A reply that only reports a
failure gets none. The signs in words are English; in other languages only code blocks and tools' names count.
"""

import re
from collections.abc import Awaitable, Callable, Sequence

from attrs import evolve

from hermes import Call, CallFinished, CallStarted, Delta, Message, Reply, Request, Session, UserMessage
from hermes.options import RequestOptions
from hermes_builtins.context.loop_guard.repeats import has_failed
from hermes_builtins.lib.given import given_texts
from hermes_builtins.terminal.api import workplace

STANDS = "STANDS"
_WAY_OUT = f"(If no call is needed, reply with the one word {STANDS}.) Respond only with the tool call."
CALL_AS_TEXT = f"[Not from the user] You wrote a tool call as text, so nothing ran. Make the call. {_WAY_OUT}"
UNHANDLED_FAILURE = (
    f"[Not from the user] Your last call failed. Make a different call, one that puts it right. {_WAY_OUT}"
)
NOTHING_CHANGED = (
    "[Not from the user] No file has been changed yet. If the user asked for a change, make it with a tool. " + _WAY_OUT
)
ONLY_ANNOUNCED = f"[Not from the user] You said what you would do next, but made no call. Make it now. {_WAY_OUT}"
REMINDERS = (CALL_AS_TEXT, UNHANDLED_FAILURE, NOTHING_CHANGED, ONLY_ANNOUNCED)

# Every turn's end loads this module, so a pattern is compiled only when it is needed.
_STANDS_BY_IT = rf"\b{STANDS}\b|\A\W*(?i:{STANDS})\W*\Z"  # a small model puts more around the word
_QUOTE = r"""[\\"']+"""  # it is escaped inside a JSON result
_WRITTEN_CALL = rf"name{_QUOTE}\s*:\s*{_QUOTE}([\w.-]+){_QUOTE}\s*,(?:\s|\\n)*{_QUOTE}(?:argum|param)"
_NEXT_STEP = (
    r"(?i)```|\b(?:let me|let's|I will|I'll|I'm unable|I need to|(?:you|we) (?:can|could|should|need|must)|please|try"
    r"|error (?:message )?(?:indicates|suggests))\b"
)
_ANNOUNCES = (
    r"(?i)\b(?:let me|let's|I will|I'll|I need to|I'm going to) (?:now |first |next |then )?"
    r"(?:add|call|check|create|delete|edit|fix|look|make|modify|move|proceed|read|run|search|try|update|write)\b"
)
_WAITS_FOR_THE_USER = r"(?i)\?|\b(?:if|once|when|after|tomorrow|later|every)\b"
_CLAIM = r"(?i)\b(?:I have|I've|ha(?:s|ve) been|here is|here's)\b"
_ASKS_FOR_A_CHANGE = (
    r"(?im)(?:^|[.!,] )(?:please |can you |could you )?"
    r"(?:add|append|change|copy|create|delete|edit|fix|move|remove|rename|replace|save|set|update) "
)
_MAY_FORBID_IT = r"(?i)\b(?:not?|never|without|only|plan|explain|suggest|translate|how|would)\b|n['’]t\b"
_FILE_NAME = r"\.[a-z]{2,5}\b"
WORKING_TOOLS = ("terminal", "read_file", "search_files", "write_file", "patch")
LAST_WORDS = 300  # characters at the end of an answer
MOST_READ = 4000  # characters of a request; a longer one is mostly pasted text


def reminder_for(session: Session, answer: str) -> UserMessage | None:
    """Return the reminder that a turn's final answer calls for, if any."""
    if answer_before_reminder(session.history.messages[:-1]) or session.read_options(RequestOptions).response_schema:
        return None
    given = {entry.text for _, _, entry in session.history.turn if isinstance(entry, UserMessage)}
    if CALL_AS_TEXT not in given and _has_a_call_as_text(session, answer):
        return UserMessage(CALL_AS_TEXT)
    if UNHANDLED_FAILURE not in given and _follows_a_failure(session) and _names_a_next_step(session, answer):
        return UserMessage(UNHANDLED_FAILURE)
    if NOTHING_CHANGED not in given and _only_describes_a_change(session, answer):
        return UserMessage(NOTHING_CHANGED)
    if ONLY_ANNOUNCED not in given and _ends_by_announcing_a_call(session, answer):
        return UserMessage(ONLY_ANNOUNCED)
    return None


def answer_before_reminder(messages: Sequence[Message]) -> str:
    """Return the answer that the last message is a reminder about, or "" if it is none."""
    match messages[-2:]:
        case [Reply(text=answer), UserMessage(text=text, origin="plugin")] if text in REMINDERS:
            return answer
    return ""


async def ask_again(request: Request, proceed: Callable[[Request], Awaitable[Reply]], earlier: str) -> Reply:
    """Ask the model after a reminder. If it stands by its earlier answer, that is its reply.

    The reply's text is held back until it is whole, so that nobody is shown the word for that.
    """

    def all_but_text(delta: Delta) -> None:
        if delta.kind not in ("text", "reset"):
            request.emit(delta)

    reply = await proceed(evolve(request, emit=all_but_text))
    if not reply.calls and (re.search(_STANDS_BY_IT, reply.text) or not reply.text.strip()):
        return evolve(reply, text=earlier, finish="stop", opaque=None)
    if reply.text:
        request.emit(Delta("text", reply.text))
    return reply


def _has_a_call_as_text(session: Session, answer: str) -> bool:
    """A call that also stands in a file or a message is only quoted, and may be someone else's idea."""
    written = {name for name in re.findall(_WRITTEN_CALL, answer) if name in session.tools}
    for given in given_texts(session.history.messages) if written else ():
        written -= set(re.findall(_WRITTEN_CALL, given))
    return bool(written)


def _follows_a_failure(session: Session) -> bool:
    """A call that was refused, or cut off and may have taken effect, is none that the model is urged to mend."""
    results: list[CallFinished] = []
    for message in reversed(session.history.messages[:-1]):
        if not isinstance(message, CallFinished):
            break
        results.append(message)
    return any(map(has_failed, results)) and not _any_was_stopped(results)


def _any_was_stopped(results: Sequence[CallFinished]) -> bool:
    return any(result.status in ("denied", "interrupted") for result in results)


def _names_a_next_step(session: Session, answer: str) -> bool:
    names_a_tool = any(f"`{name}`" in answer or ("_" in name and name in answer) for name in session.tools)
    return names_a_tool or bool(re.search(_NEXT_STEP, answer))


def _ends_by_announcing_a_call(session: Session, answer: str) -> bool:
    """Return whether the model has begun to work, and stops at words such as "Next I will move the files."."""
    results = [entry for _, _, entry in session.history.turn if isinstance(entry, CallFinished)]
    has_begun = any(result.name in WORKING_TOOLS for result in results)  # after `memory`, such words are a promise
    if not has_begun or _any_was_stopped(results):
        return False
    ending = answer.rstrip()[-LAST_WORDS:]
    if not re.search(_ANNOUNCES, ending) or re.search(_WAITS_FOR_THE_USER, ending):
        return False
    return not workplace(session).is_read_only


def _only_describes_a_change(session: Session, answer: str) -> bool:
    """Return whether the user asked to change a file, and the model has only read, and explains or claims it."""
    entries = [record.entry for record in session.history.turn]
    request = entries[0].text if isinstance(entries[0], UserMessage) and entries[0].origin == "user" else ""
    if len(request) > MOST_READ or not (re.search(_FILE_NAME, request) and re.search(_ASKS_FOR_A_CHANGE, request)):
        return False
    if re.search(_MAY_FORBID_IT, request) or answer.rstrip().endswith("?"):
        return False
    if "write_file" not in session.tools or workplace(session).is_read_only:
        return False
    results = [entry for entry in entries if isinstance(entry, CallFinished)]
    worked = {result.call_id for result in results if result.status == "ok"}
    calls = [entry for entry in entries if isinstance(entry, CallStarted) and entry.call_id in worked]
    if _any_was_stopped(results) or any(_may_have_written(session, call) for call in calls):
        return False
    an_edit_failed = any(result.name in ("write_file", "patch") for result in results)
    return an_edit_failed or _names_a_next_step(session, answer) or bool(re.search(_CLAIM, answer))


def _may_have_written(session: Session, started: CallStarted) -> bool:
    tool = session.tools.get(started.name)
    if tool and tool.name == "terminal" and isinstance(started.arguments.get("command"), str):
        arguments = {**started.arguments, "background": False}  # its text shows whether it only reads
        return bool(Call(session, started.call_id, started.name, arguments).access.writes)
    return not (tool and tool.read_only)
