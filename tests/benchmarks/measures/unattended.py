"""Work with nobody there: a tick with many due jobs, and a gateway whose chats rest."""

import asyncio
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

from hermes.testing import ScriptedModel, TemporaryHome
from hermes_builtins.stores.sqlite.database import Database
from tests.benchmarks.table import Row, ratio
from tests.helpers import eventually
from tests.plugins.chats.desk import Desk, serving

FEW_JOBS, MANY_JOBS, MOST_TIMES = 50, 500, 12
MANY_CHATS = 20
IDLE_SECONDS = 12


def tick(agent, count):
    """Gives the CPU milliseconds of a tick in which `count` reminders are due."""
    due = {"prompt": "Water the pears.", "no_agent": True, "schedule": "every 1h", "next_run_at": "2020-01-01T00:00Z"}
    path = agent.home / "cron/jobs.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"jobs": [due | {"id": f"{at:012x}"} for at in range(count)]}))
    done = agent.run("cron", "tick", script=[])
    assert [job["last_status"] for job in json.loads(path.read_text())["jobs"]] == ["ok"] * count
    return (done.cpu * 1000,)


async def idle_queries(folder, chats):
    """Gives the queries in a second of a gateway in which this many chats have had a turn."""
    home, desk, model = TemporaryHome(folder), Desk(), ScriptedModel()
    (home.path / ".env").write_text("DESK_ALLOW_ALL_USERS=true\n")
    home.configure(auxiliary={"title_generation": {"enabled": False}})
    model.script(*["Hello."] * chats)
    async with serving(home, ["chats", "questions", "cron", "desk"], scripted=model, desk=desk.plugin):
        await eventually(lambda: desk.inbox)
        for number in range(chats):
            assert await desk.ask("hello", user=f"user{number}") == "Hello."
        await asyncio.sleep(5)
        with patch.object(Database, "_do", autospec=True, side_effect=Database._do) as queries:
            await asyncio.sleep(IDLE_SECONDS)
    return queries.call_count / IDLE_SECONDS


def measure(bench):
    (few,), (many,) = bench.medians(lambda count: tick(bench.ours(), count), FEW_JOBS, MANY_JOBS)
    figures = f"{few:,.0f} ms", f"{many:,.0f} ms", ratio(many, few)
    title = f"a tick with {MANY_JOBS} due jobs: CPU time"
    yield Row(title, str(FEW_JOBS), *figures, f"{MOST_TIMES}x or less", many <= few * MOST_TIMES)
    one, all_ = (asyncio.run(idle_queries(Path(tempfile.mkdtemp(dir=bench.scratch)), n)) for n in (1, MANY_CHATS))
    title = f"an idle gateway with {MANY_CHATS} open chats: queries a second"
    yield Row(title, "1", f"{one:.2f}", f"{all_:.2f}", "", "no polling: under 1", all_ < 1)
