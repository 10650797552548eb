"""Thinking and tool calls that a server left in a reply's text, as it lacks the parser for that model."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hermes import ProviderError, ToolCall
from hermes_builtins.lib.given import given_texts
from hermes_providers.wires.outgoing import Outgoing

MOST_CALLS = 32
_OPENING = re.compile(
    r"^[ \t]*(<tool_call>\s*(\{|<function=)|\[TOOL_CALLS\]|<\|python_tag\|>|<function=|<invoke name=|<function_calls>"
    r"|<\w+:tool_call>)",
    re.MULTILINE,
)
_UNTAGGED = re.compile(r"\A\s*[{\[]|^<tools>", re.MULTILINE)
_WRAPPER = re.compile(r"(?:\s|</?(?:\w+:)?(?:tool_call|function_calls)>|\[TOOL_CALLS\]|<\|python_tag\|>)*")
_TAGGED_CALL = re.compile(r"""<(invoke|function)(?:=| name=["'])([\w.-]+)["']?>(.*?)</\1>""", re.DOTALL)
_TAGGED_ARGUMENT = re.compile(r"""\s*<parameter(?:=| name=["'])([^"'>]+)["']?>(.*?)</parameter>""", re.DOTALL)
_ADVICE = "Start llama.cpp with --jinja, or vLLM with --enable-auto-tool-choice and the model's --tool-call-parser."


def split_thinking(text: str, out: Outgoing) -> tuple[str, str]:
    """Return the thinking and the answer of a reply whose template opened `<think>` in the prompt."""
    thinking, tag, answer = text.partition("</think>")
    is_quoted = thinking.count("`") % 2 or "<think>" in thinking or _was_given("</think>", out)
    if not tag or is_quoted or not answer.strip():
        return "", text
    return thinking.strip(), answer.lstrip()


def split_calls(text: str, out: Outgoing) -> tuple[str, tuple[ToolCall, ...]]:
    """Return the text before the calls that end a reply, and those calls.

    A call in a code block, or one that the model only repeats from what it was given, stays text.
    Raises a retryable `ProviderError` if the model meant a call that cannot be read for certain.
    """
    tagged = _OPENING.search(text)
    opening = tagged or (None if out.options.get("response_schema") else _UNTAGGED.search(text))
    if not opening:
        return text, ()
    before, written = text[: opening.start()], text[opening.start() :].strip()
    if before.count("```") % 2 or _was_given(written, out):
        return text, ()
    schemas = {spec.name: spec.parameters for spec in out.tools.specs}
    calls = _calls_in(written.removeprefix("<tools>").removesuffix("</tools>"), schemas)
    if not tagged:  # then it may as well be an answer in JSON, so only the names of offered tools count
        are_calls = calls and all(call.name in schemas for call in calls)
        return (before.rstrip(), calls) if are_calls else (text, ())
    if not calls:
        problem = f"The model wrote a tool call as text, which {out.endpoint.name} did not parse. Nothing was run."
        raise ProviderError(f"{problem} {_ADVICE}", retryable=True)
    out.warn(f"The model writes its tool calls as text, and Hermes reads them from there. {_ADVICE}")
    return before.rstrip(), calls


def _calls_in(written: str, schemas: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    """Return no calls if anything else stands in the text, or if there are too many."""
    try:
        calls = tuple(ToolCall("", name, json.dumps(arguments)) for name, arguments in _read(written, schemas))
    except (ValueError, LookupError, TypeError, RecursionError):
        return ()
    return calls if len(calls) <= MOST_CALLS else ()


def _was_given(text: str, out: Outgoing) -> bool:
    """Spacing does not count, since a model may be asked to reformat it. In a JSON result it would be escaped."""
    plain = "".join(text.split())
    forms = (plain, json.dumps(plain, ensure_ascii=False)[1:-1], "".join(json.dumps(text)[1:-1].split()))
    for given in given_texts(out.messages):
        unspaced = "".join(re.sub(r"(?m)^\d+\|", "", given).split())  # and without read_file's line numbers
        if any(form in unspaced for form in forms):
            return True
    return False


def _read(written: str, schemas: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each call's name and arguments. Raises `ValueError` if anything but calls stands in the text."""
    at = _past_wrappers(written, 0)
    while at < len(written):
        if tagged := _TAGGED_CALL.match(written, at):
            yield tagged[2], _tagged_arguments(tagged[3], schemas.get(tagged[2], {}))
            at = tagged.end()
        else:
            value, at = json.JSONDecoder(strict=False).raw_decode(written, at)
            yield from map(_json_call, value if isinstance(value, list) else [value])
        at = _past_wrappers(written, at)


def _past_wrappers(written: str, at: int) -> int:
    found = _WRAPPER.match(written, at)
    return found.end() if found else at


def _json_call(call: Any) -> tuple[str, Any]:
    if "function" in call:  # as the tools' list has it
        call = call["function"]
    arguments = call["arguments"] if "arguments" in call else call["parameters"]
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not isinstance(call["name"], str) or not isinstance(arguments, dict):
        raise ValueError("no call")
    return call["name"], arguments


def _tagged_arguments(inside: str, schema: Mapping[str, Any]) -> Any:
    if inside.lstrip().startswith("{"):  # Llama's form
        return json.loads(inside)
    arguments = {}
    at = 0
    while argument := _TAGGED_ARGUMENT.match(inside, at):
        name = argument[1]
        value = argument[2].removeprefix("\n").removesuffix("\n")
        declared = schema.get("properties", {}).get(name)
        kind = declared.get("type") if isinstance(declared, dict) else None
        arguments[name] = json.loads(value) if kind in ("object", "array") else value  # the kernel converts the rest
        at = argument.end()
    if inside[at:].strip():
        raise ValueError("no argument")
    return arguments
