"""A call's path: parse, rewrite, check, judge, ask, log that it starts, run, log its result."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
from attrs import evolve

from hermes.convert import did_you_mean
from hermes.entries import DENIAL, CallFinished, CallStarted, CallStatus, Note, Reply, ToolCall, Verdict
from hermes.errors import HermesError, ToolError, Waiting
from hermes.history import History
from hermes.hooks import describe, invoke
from hermes.schema import check_arguments
from hermes.timeouts import Overdue, pause_timeout, run_isolated
from hermes.tools import Access, Call, ToolResult

if TYPE_CHECKING:
    from hermes.session import Session

UNCERTAIN = (
    "This call was interrupted while it ran. It may or may not have taken effect, in whole or in part. "
    "Check before you repeat it."
)
NOT_RUN = "This call did not run: the turn was interrupted first."
NOT_KEPT = (
    "Not run: its arguments held one of the user's secrets, which is not kept while a turn waits. "
    "Have a command copy the value from where it is."
)


class _Written(dict[str, str]):
    """The arguments of the last reply's calls as the model wrote them, by id, where the log has them masked."""

    def __init__(self, session: "Session") -> None:
        super().__init__()


async def log_reply(session: "Session", reply: Reply) -> None:
    """Log a reply, with a note of the calls whose arguments get masked. A call must never run with such a mask."""
    mask = session.profile.secrets.mask_authored
    written = session.local(_Written)
    written.clear()
    written.update({call.id: call.arguments for call in reply.calls if mask(call.arguments) != call.arguments})
    notes = [Note("hermes", "masked_calls", {"version": 1, "ids": list(written)})] if written else []
    await session.append(reply, *notes)


async def settle(session: "Session") -> bool:
    """Give each open call a result. False if some must wait. Calls that conflict keep their order."""
    tasks: list[tuple[Access, asyncio.Task[bool]]] = []
    try:
        for asked in list(session.history.open_calls.values()):
            try:
                call = await _prepare(Call(session, asked.id, asked.name, _parse(session, asked)))
                access = call.access
            except Exception as error:
                await _finish(Call(session, asked.id, asked.name, {}), _failure(describe(error)))
                continue
            earlier = [task for other, task in tasks if access.conflicts_with(other)]
            tasks.append((access, asyncio.create_task(_run_after(earlier, call))))
        return all(await asyncio.gather(*(task for _, task in tasks)))
    finally:
        if unfinished := [task for _, task in tasks if task.cancel()]:
            await asyncio.gather(*unfinished, return_exceptions=True)


async def run_nested(session: "Session", name: str, arguments: Mapping[str, Any], parent: str) -> ToolResult:
    call = Call(session, f"nested_{os.urandom(8).hex()}", name, arguments, parent)
    try:
        call = await _prepare(call)
    except HermesError as error:
        return await _finish(call, _failure(str(error)))
    with pause_timeout():
        return await _finish(call, await _judge_and_run(call))


def abandoned(history: History) -> list[CallFinished]:
    """Return results for the calls that a turn leaves open as it ends, so that the history stays valid."""
    return [
        CallFinished(id, call.name, _failure(UNCERTAIN if id in history.started else NOT_RUN).content, "interrupted")
        for id, call in history.open_calls.items()
    ]


def _parse(session: "Session", asked: ToolCall) -> Mapping[str, Any]:
    reply = session.history.last_reply
    cut_off = reply is not None and reply.finish == "length" and asked is reply.calls[-1]
    text = _as_written(session, asked)
    try:
        arguments = json.loads(text.strip() or ("" if cut_off else "{}"), strict=False)
    except (ValueError, RecursionError) as error:
        cause = "were cut off at the output limit" if cut_off else f"are not valid JSON ({error})"
        raise ToolError(f"The arguments {cause}. Nothing was run or written. Retry, in smaller pieces.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object of parameter names and values.")
    return arguments


def _as_written(session: "Session", asked: ToolCall) -> str:
    note = session.history.note("hermes", "masked_calls", newest=1)
    if not note or asked.id not in note.data["ids"]:
        return asked.arguments
    written = session.local(_Written)
    if asked.id not in written:
        raise ToolError(UNCERTAIN if asked.id in session.history.started else NOT_KEPT)
    return written[asked.id]


async def _prepare(call: Call) -> Call:
    rewritten = await call.session.hooks.chain("rewrite_call", "call", call=call)
    call = evolve(call, name=rewritten.name, arguments=rewritten.arguments)
    if call.name not in call.session.tools:
        if call.id in call.session.history.started:
            raise ToolError(UNCERTAIN)
        raise ToolError(f"There is no tool {call.name!r} in this session.{did_you_mean(call.name, call.session.tools)}")
    tool = call.tool
    try:
        check = tool.check or partial(check_arguments, schema=tool.parameters)
        doing = f"the check of {tool.name}"
        checked = call.session.hooks.run_now(tool.plugin, doing, partial(check, call.arguments), expected=ValueError)
    except ValueError as error:
        names = ", ".join(tool.parameters.get("properties", ())) or "none"
        raise ToolError(f"Bad arguments for {tool.name}({names}): {error}") from None
    if not isinstance(checked, Mapping):
        raise ToolError(f"{_source(call)} is faulty: its check returned no arguments.")
    return evolve(call, arguments=checked)


async def _run_after(earlier: Sequence[asyncio.Task[bool]], call: Call) -> bool:
    for task in earlier:
        if not await task:
            return False
    try:
        result = await _judge_and_run(call)
    except Waiting:
        return False
    except HermesError:
        raise
    except Exception as error:  # from a plugin's `access` or `check`, or arguments that cannot be stored
        call.session.hooks.crashed(call.tool.plugin, f"the tool {call.name}", error)
        result = _failure(f"{_source(call)} failed: {describe(error)}")
    await _finish(call, result)
    return True


async def _judge_and_run(call: Call) -> ToolResult:
    session = call.session
    repeatable = call.tool.read_only or call.tool.reentrant
    if call.id in session.history.started and not repeatable:
        return _failure(UNCERTAIN, "interrupted")
    verdicts = await _judge(call)
    if denials := [verdict.reason for verdict in verdicts if verdict.action == "deny"]:
        return _failure(DENIAL.format(" ".join(denials)), "denied")
    if asks := tuple(verdict for verdict in verdicts if verdict.action == "ask"):
        from hermes.questions import APPROVING, ask

        answer = await ask(call, " ".join(verdict.reason for verdict in asks), (*APPROVING, "deny"), asks)
        if answer.text not in APPROVING:
            why = answer.note or "The user refused it."
            return _failure(f"Not run. {why} Do not try to reach the same end another way, unless told to.", "denied")
        call = evolve(call, approved=asks)
    if call.id not in session.history.started:
        await session.append(CallStarted(call.id, call.name, call.arguments, call.parent, repeatable))
    try:
        result: ToolResult = await session.hooks.wrap("wrap_call", "call", _run, call=call)
    except HermesError as error:
        return _failure(str(error))
    return result


async def _judge(call: Call) -> list[Verdict]:
    verdicts = []
    for impl in call.session.hooks.impls("judge_call"):
        try:
            verdict = await call.session.hooks.call(impl, call=call)
        except HermesError as error:
            verdict = Verdict("deny", f"The guard {impl.plugin_name} could not judge it ({error}).")
        if verdict is not None:
            verdicts.append(evolve(verdict, plugin=impl.plugin_name))
    return verdicts


async def _run(call: Call) -> ToolResult:
    limits = call.session.hooks.limits(call.tool.plugin)
    try:
        if limits is None:
            return _as_result(await invoke(call.tool.run, call))
        result = _as_result(await run_isolated(limits.slow, call.tool.run, call))
    except Waiting:
        raise
    except Overdue:
        waited = f"{limits.slow:g} s" if limits else "its time"
        text = f"{_source(call)} gave no result or output for {waited} (plugins.timeouts.tool)."
        call.session.notify(text)
        return _failure(f"{text} It may or may not have taken effect.")
    except Exception as error:  # the model reads it, and can try something else
        call.session.hooks.crashed(call.tool.plugin, f"the tool {call.name}", error)
        return _failure(describe(error))
    from hermes.typecheck import type_mismatch

    problem = type_mismatch(result, ToolResult)
    return _failure(f"{_source(call)} ran, but returned {problem}.") if problem else result


def _as_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult | str):
        return ToolResult(value) if isinstance(value, str) else value
    failed = isinstance(value, Mapping) and value.get("error")
    return ToolResult(_to_json(value), "error" if failed else "ok")


def _source(call: Call) -> str:
    return f"The tool {call.name} of the plugin {call.tool.plugin}"


async def _finish(call: Call, result: ToolResult) -> ToolResult:
    content = call.session.profile.secrets.mask_output(result.content.encode(errors="replace").decode())
    await call.session.append(CallFinished(call.id, call.name, content, result.status, result.images, call.parent))
    return evolve(result, content=content)


def _failure(message: str, status: CallStatus = "error") -> ToolResult:
    return ToolResult(_to_json({"error": message}), status)


def _to_json(value: Any) -> str:
    def simpler(value: Any) -> Any:
        return attrs.asdict(value) if attrs.has(type(value)) else getattr(value, "__dict__", None) or str(value)

    return json.dumps(value, ensure_ascii=False, default=simpler)
