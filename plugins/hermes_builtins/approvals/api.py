"""Showing a question, for frontends; and what a guard may tell the approvals plugin.

In the `detail` of a guard's "ask" verdict:

- `scope`: the text that a lasting yes covers, in place of the whole call.
- `anywhere`: with `scope`, a lasting yes holds for every tool and folder, and the question says so.
- `advice`: how the user can allow it in advance. Give it with `Call.approve`, whose question cannot be parked.
- `once`: if true, no yes outlasts this call.
- `always_ask`: if true, only a person answers, in every mode.
- `explicit`: if true, an allow rule for a command, path or host does not answer it.
"""

import json

from hermes import Question
from hermes_builtins.lib.wording import visible


def describe_question(question: Question) -> str:
    """The whole call, then why it is asked about. What a screen would hide or act on is spelt out."""
    if not question.verdicts:
        return visible(question.text)
    arguments = dict(question.arguments)
    command = arguments.pop("command") if isinstance(arguments.get("command"), str) else None
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in arguments.items()
    }
    parts = [*([] if command is None else [command]), *(f"{name}: {text}" for name, text in texts.items())]
    # Indented, so that no line of the call can pass for ours.
    call = "\n".join([question.tool, *parts]).replace("\n", "\n    ")
    # Such a yes goes further than the call that is shown, so the user must know before giving it.
    wider = [verdict.detail.get("scope") for verdict in question.verdicts if verdict.detail.get("anywhere")]
    reach = [f"A yes that lasts covers {scope} from any call, not only this one." for scope in wider if scope]
    return visible("\n".join([call, question.text, *reach]))
