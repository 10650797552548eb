"""What it costs to start a subagent, and to call a tool from a script."""

import statistics
import tempfile
import time
from pathlib import Path

from hermes import CallStarted, Session
from hermes.testing import ScriptedModel, TemporaryHome, call
from tests.benchmarks.table import Row

CHILDREN, CALLS = 40, 500
CHILD_MILLISECONDS, CALL_MILLISECONDS = 10, 2
SCRIPT = f"""
import statistics, time
from hermes_tools import read_file
took = []
for _ in range({CALLS}):
    began = time.perf_counter()
    assert read_file("small.txt")["total_lines"] == 1
    took.append(time.perf_counter() - began)
print(statistics.median(took))
"""


async def both(home, profile, model):
    starts = []
    async with await Session.open(profile, workspace=home.workspace) as session:

        def step(request):
            if not request.session.parent:
                return "Waiting."
            asked = next(record for record in reversed(session.history.records) if type(record.entry) is CallStarted)
            starts.append(time.time() - asked.time)
            return "Done."

        for _ in range(CHILDREN):
            model.steps = [call("delegate_task", goal="Say done."), step, step, "Done."]
            await session.send("go")
        model.steps = [call("execute_code", code=SCRIPT), "Done."]
        session.options["yolo"] = True
        await session.send("go")
    return statistics.median(starts) * 1000, float(model.results[-1]["output"]) * 1000


def measure(bench):
    with tempfile.TemporaryDirectory() as folder:
        home, model = TemporaryHome(Path(folder)), ScriptedModel()
        home.configure(code_execution={"max_tool_calls": CALLS})
        (home.workspace / "small.txt").write_text("one line\n")
        profile = home.profile(scripted=model)
        child, round_trip = profile.run(both(home, profile, model))
    for name, took, most in (
        ("from `delegate_task` to the child's first request", child, CHILD_MILLISECONDS),
        ("`read_file` from a script, there and back", round_trip, CALL_MILLISECONDS),
    ):
        yield Row(name, "", "", f"{took:.1f} ms", "", f"under {most} ms", took < most)
