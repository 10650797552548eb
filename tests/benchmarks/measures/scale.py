"""Each job at a usual size and at ten times that. None may take over ten times as long, or thrice the memory."""

import json

import click

from hermes.testing import call
from tests.benchmarks.measures.skills import write_skills
from tests.benchmarks.reading import read_files
from tests.benchmarks.table import Row

TIMES, MOST_MEMORY = 10, 3


def steps(agent, count):
    return lambda: read_files(agent, count, "-z", "Read the notes.")


def resuming(agent, count):
    read_files(agent, count, "-z", "Read the notes.")
    return lambda: agent.run("-c", "-z", "ping", script=["pong"])


def sessions(agent, count):
    messages = [
        {"role": role, "content": f"What grows in bed {at}?"} for at, role in enumerate(["user", "assistant"] * 5)
    ]
    rows = (json.dumps({"id": f"s{at}", "started_at": 1.6e9 + at, "messages": messages}) for at in range(count))
    (file := agent.folder / "sessions.jsonl").write_text("\n".join(rows))
    agent.run("sessions", "import", str(file), script=[])
    agent.run("sessions", "search", "bed", script=[])  # so that all are in the index
    return lambda: agent.run("-z", "look", script=[call("session_search", query="what grows in bed 4"), "Found."])


def skills(agent, count):
    write_skills(agent, count)
    return lambda: agent.run("-z", "look", script=[call("skills_list", query="garden plan"), "Found."])


def jobs(agent, count):
    agent.run("cron", "create", "0 7 1 1 *", "Water the pears.", script=[])
    stored = json.loads((path := agent.home / "cron/jobs.json").read_text())
    stored["jobs"] = [stored["jobs"][0] | {"id": f"{at:012x}", "name": f"job {at}"} for at in range(count)]
    path.write_text(json.dumps(stored))
    return lambda: agent.run("cron", "tick", script=[])


def output(agent, megabytes):
    def run():
        command = f"yes a line of output | head -c {megabytes}000000"
        done = agent.run("-z", "go", script=[call("terminal", command=command), "Done."])
        if "a line of output" not in (result := done.requests[-1]["messages"][-1]["content"]):
            raise click.ClickException(f"The command did not run: {result}")
        return done

    return run


JOBS = {
    "a turn of {} steps": (steps, 50),
    "resuming {} steps": (resuming, 50),
    "a search of {} sessions": (sessions, 1000),
    "a search of {} skills": (skills, 1000),
    "a tick with {} jobs, none due": (jobs, 100),
    "{} MB of a command's output": (output, 10),
}


def measure(bench):
    for name, (prepare, usual) in JOBS.items():
        small = prepare(bench.ours(), usual)()
        large = prepare(bench.ours(), usual * TIMES)()
        figures = (f"{run.cpu:.1f} s, {run.peak_bytes / 1e6:.0f} MB" for run in (small, large))
        ratios = f"{large.cpu / small.cpu:.1f}x, {large.peak_bytes / small.peak_bytes:.1f}x"
        is_met = large.cpu <= small.cpu * TIMES and large.peak_bytes <= small.peak_bytes * MOST_MEMORY
        title = name.format(f"{usual * TIMES:,}") + ": CPU time, memory"
        yield Row(title, f"{usual:,}", *figures, ratios, f"{TIMES}x, {MOST_MEMORY}x", is_met)
