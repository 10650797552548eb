"""`cron/jobs.json`, as a user or an earlier release may have left it."""

import json
from datetime import UTC, datetime, timedelta


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def put(home, *jobs, text=None):
    every = [{"id": f"j{n}", "prompt": "Report.", "schedule": "every 1h", **job} for n, job in enumerate(jobs)]
    (home.path / "cron").mkdir(exist_ok=True)
    (home.path / "cron/jobs.json").write_text(text or json.dumps({"jobs": every, "theirs": 1}))


def stored(home):
    return json.loads((home.path / "cron/jobs.json").read_text(encoding="utf-8-sig"))
