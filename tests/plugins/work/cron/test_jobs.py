import json

import pytest

from hermes import ProviderError
from hermes.testing import call
from hermes_builtins.work.cron.scheduler import run_job
from tests.helpers import plugin, wait_until
from tests.plugins.work.cron.files import ago, put, stored
from tests.soak import jobs as soak

pytestmark = pytest.mark.usefixtures("in_process")


def cron(home, *arguments, code=0):
    run = home.run("cron", *arguments)
    assert run.returncode == code and "Traceback" not in run.stderr, run.stdout + run.stderr
    return run.stdout + run.stderr


def test_a_new_job_is_stored_and_can_be_removed(home):
    assert "No scheduler is running" in cron(home, "create", "every weekday at 08:30", "Check it", "--name", "Build")
    [job] = stored(home)["jobs"]
    assert job["schedule"] == {"kind": "cron", "expr": "30 8 * * 1-5", "display": "every weekday at 08:30"}
    cron(home, "remove", "build")
    assert stored(home)["jobs"] == []


def test_a_paused_job_is_hidden_until_it_is_resumed(home):
    cron(home, "create", "every weekday at 08:30", "Check it", "--name", "Build")
    cron(home, "pause", "build")
    assert "Build" not in cron(home, "list") and "[paused]" in cron(home, "list", "--all")
    cron(home, "resume", "build")
    assert "No job was due" in cron(home, "tick") and "Next: Build" in cron(home, "status")


def test_a_job_runs_on_its_own_model_and_its_output_is_kept(home, endpoint):
    cron(home, "create", "every weekday at 08:30", "Check it", "--name", "Build")
    [job] = stored(home)["jobs"]
    cron(home, "edit", "build", "--schedule", "every 2h", "-m", "cheap")
    endpoint.script("All green.")
    assert "All green." in cron(home, "run", job["id"][:5])
    assert endpoint.requests[0]["model"] == "cheap" and "cronjob" not in json.dumps(endpoint.requests[0])
    [run] = json.loads(cron(home, "history", "--json"))
    assert "All green." in (home.path / run["output"]).read_text()


def test_missed_times_run_once_late_and_nothing_stays_without_a_next_run(home, endpoint):
    put(
        home,
        {"next_run_at": ago(hours=5.5), "mine": "kept"},
        {"schedule": {"kind": "once", "run_at": ago(minutes=10)}},
        {"schedule": {"kind": "cron", "expr": "0 9 * * *"}},
        {"schedule": "whenever"},
        {"next_run_at": ago(seconds=1), "repeat": {"times": 2, "completed": 1}},
        {"next_run_at": ago(hours=1), "enabled": "false"},
    )
    endpoint.default, before = "Fine.", stored(home)
    said = cron(home, "tick")
    assert said.count("ran late") == 2 and "j3 cannot be scheduled" in said and len(endpoint.requests) == 3
    jobs = stored(home)["jobs"]
    assert [job.get("state") for job in jobs] == [None, "completed", "scheduled", "error", "completed", None]
    assert ago(minutes=-29) < jobs[0]["next_run_at"] < ago(minutes=-31) and jobs[2]["next_run_at"]
    assert (jobs[0]["mine"], stored(home)["theirs"], jobs[0]["last_status"]) == ("kept", 1, "ok")
    put(home, text="\ufeff" + json.dumps(before["jobs"], indent=1).replace("\n", "\r\n"))  # an old copy comes back
    cron(home, "tick")
    assert len(endpoint.requests) == 3


def test_a_failure_is_recorded_and_the_job_stays(home, endpoint):
    put(home, {"next_run_at": ago(seconds=5)})
    endpoint.script(ProviderError("no credit", status=402))
    assert "no credit" in cron(home, "tick", code=1)
    [job] = stored(home)["jobs"]
    assert job["last_status"] == "error" and job["next_run_at"] > ago(seconds=0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["create", "2020-01-01T09:00", "x"], "has passed"),
        (["create", "every 1h"], "needs a prompt"),
        (["create", "every 1h", "x", "--script", "../config.yaml"], "not a file in"),
        (["create", "every 1h", "x", "--timezone", "Europe/Berlim"], "Did you mean Europe/Berlin?"),
        (["pause", "nothing"], "no job"),
    ],
)
def test_mistakes(home, arguments, words):
    assert words in cron(home, *arguments, code=1) and not (home.path / "cron/jobs.json").exists()


def test_a_broken_file_is_named_and_left_alone(home):
    put(home, text='{"jobs": [\n{"id": "a",}\n]}')
    assert "jobs.json, line 2" in cron(home, "create", "1h", "x", code=1)
    assert (home.path / "cron/jobs.json").read_text().endswith(",}\n]}")


@pytest.mark.parametrize(
    ("script", "job", "answer", "delivered"),
    [
        ("echo 42 $MY_TOKEN", {}, "It is high.", ["j0:\nIt is high."]),
        ("echo 42", {}, "[SILENT]", []),
        ("echo 42", {"no_agent": True}, None, ["j0:\n42"]),
        ("true", {"no_agent": True}, None, []),
        ("""echo '{"wakeAgent": false}'""", {}, None, []),
        ("echo oops >&2; exit 3", {}, None, ["j0 failed:\nThe script check.sh exited with 3: oops"]),
    ],
)
async def test_scripts_skills_and_delivery(home, model, script, job, answer, delivered):
    home.environ["MY_TOKEN"], sent = "hidden-value", []
    for name, text in (
        ("scripts/check.sh", script),
        ("skills/tides/SKILL.md", "---\ndescription: Tides.\n---\nUse metres."),
    ):
        (home.path / name).parent.mkdir(parents=True)
        (home.path / name).write_text(text)
    put(home, {"next_run_at": ago(seconds=1), "script": "check.sh", "skill": "tides", "deliver": "pager,fax", **job})
    model.script(*filter(None, [answer]))
    pager = plugin(deliver_result=lambda target, text: (sent.append(text) or True) if target == "pager" else None)
    async with home.profile(model=model, pager=pager) as profile:
        await run_job(profile, "j0")
    assert sent == delivered and len(model.requests) == bool(answer)
    assert bool(delivered) == ("delivers to fax" in str(stored(home)["jobs"][0]["last_delivery_error"]))
    for request in model.requests:
        assert "<output>\n42\n</output>" in request.messages[0].context and "Use metres." in request.messages[0].context


async def test_the_tool_says_when_nothing_will_fire_and_a_job_makes_no_jobs(home, model, open_session):
    create = {"action": "create", "schedule": "every 1h", "prompt": "Multiply.", "name": "rabbit"}
    model.script(call("cronjob", **create), call("cronjob", **create, workdir="/"), call("cronjob", action="list"))
    model.script(call("cronjob", action="run", job_id="rabbit"), "Done.")
    session = await open_session()
    await session.send("Schedule it.")
    made, outside, listed, _ = model.results
    assert "No scheduler is running" in made["message"] and "approval" in outside["error"] and listed["count"] == 1

    model.script(call("cronjob", **create), call("terminal", command="hermes cron create 1h again"), "Done.")
    await run_job(session.profile, made["job_id"])
    assert "no tool" in model.results[0]["error"] and "cannot create" in model.results[1]["error"]


def test_the_gateway_fires_a_job_that_is_added_while_it_runs(home, endpoint):
    endpoint.default = "Fired."
    with home.start("gateway", "run") as gateway:
        assert "cron" in gateway.stderr.readline()
        wait_until(lambda: "A scheduler is running" in cron(home, "status"))
        assert "No scheduler is running" not in cron(home, "create", "in 2s", "Go.")
        wait_until(lambda: stored(home)["jobs"][0]["last_status"] == "ok")
        gateway.terminate()
    assert gateway.returncode == 0 and len(endpoint.requests) == 1


def test_several_schedulers_and_kills_run_each_occurrence_once(tmp_path):
    assert soak.run(tmp_path, rounds=2).total() == 2 * soak.JOBS


def test_a_schedule_that_was_written_by_hand_is_listed_in_words(home):
    put(home, {"schedule": {"kind": "interval", "minutes": 90}}, {"schedule": {"kind": "once", "run_at": "2099-01-01"}})
    listed = cron(home, "list")
    assert "schedule: every 90m" in listed and "schedule: 2099-01-01" in listed
