"""The `clarify` tool: a question to the user, which outlives the process if it must."""

from typing import Any

from hermes import Call, Tool, ToolError, hookimpl, tool

MAX_CHOICES = 4
NOBODY = "Nobody is there to answer. Make the most reasonable choice, go on, and say what you assumed."


@tool(toolset="clarify", reentrant=True)
async def clarify(call: Call, question: str, choices: list[str] | None = None) -> dict[str, Any]:
    """Ask the user one question and wait for the answer. Use it when a wrong guess would be costly.

    Args:
        choices: Up to 4 answers to pick from. The user may also write their own.
    """
    if not question.strip() or len(choices or ()) > MAX_CHOICES:
        raise ToolError(f"Give a question, and at most {MAX_CHOICES} choices.")
    history = call.session.history
    answered = any(
        getattr(record.entry, "call_id", None) == call.id and getattr(record.entry, "id", None) in history.answers
        for record in history.turn
    )
    response = await call.ask(question, choices or ()) if call.session.attended or answered else NOBODY
    return {"question": question, "choices_offered": choices, "user_response": response}


@hookimpl
async def tools() -> list[Tool]:
    return [clarify]
