"""A guard: it judges each call before it runs. The strictest verdict of all guards wins."""

from pathlib import PurePath

from hermes import Call, Verdict, hookimpl


@hookimpl
def judge_call(call: Call) -> Verdict | None:
    for path in map(PurePath, call.access.writes):
        if path.suffix == ".lock":
            return Verdict("deny", f"{path.name} is generated. Run the package manager instead.")
        if "migrations" in path.parts:
            return Verdict("ask", f"{path.name} is a database migration.")
    return None
