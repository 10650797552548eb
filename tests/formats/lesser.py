"""The formats that everyday use does not leave behind: work that a kill cut off, keys, sandboxes and other machines.

`python -m tests.formats.lesser NAME` keeps them in a second home, `samples/NAME/lesser`. Each is written by the code
that owns it; what that code would get from a service is made up.
"""

import asyncio
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, contextmanager, suppress
from datetime import date
from functools import partial
from pathlib import Path
from unittest.mock import patch

from hermes import HermesError, Session
from hermes.store import update_state
from hermes.testing import ScriptedModel, TemporaryHome, call
from hermes_builtins.chats.api import Attachment, Undeliverable
from hermes_builtins.chats.delivery import deliver
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import Address
from hermes_builtins.slash.api import run_slash
from tests.formats.serving import served
from tests.helpers import eventually, invoke, lay_out, plugin
from tests.plugins.admin.from_original.originals import OriginalDatabase
from tests.plugins.chats.desk import Desk, serving

NOT_KEPT = ("cache", "logs", "holders", "*.lock", ".lock", "*.db-wal", "*.db-shm", "__pycache__")
SKILL = "---\nname: pruning\ndescription: Prune fruit trees.\n---\nCut above a bud.\n"
MCP_URL = "http://127.0.0.1:9/mcp"


class Killed(HermesError):
    pass


@contextmanager
def keyring_of(passwords):
    """The system's keyring as a dict, by service and name."""
    with (
        patch("keyring.set_password", lambda service, name, value: passwords.update({(service, name): value})),
        patch("keyring.get_password", lambda service, name: passwords.get((service, name))),
    ):
        yield


def mcp_tokens(profile):
    from hermes_builtins.tools.mcp.entries import Entry
    from hermes_builtins.tools.mcp.oauth import Tokens
    from hermes_builtins.tools.mcp.server import Server

    return Tokens(Server(profile, Entry("orchard", "config.yaml", url=MCP_URL)))


def sandbox_record(home):
    from hermes_builtins.terminal.backends.bridge import Record

    return Record(str(home.path / "sandboxes/modal/sample/sandbox.json"))


def sync_sandbox(home):
    """Between two folders of the home: `mirror/far` stands for the sandbox, and `mirror/agreed.json` for its list."""
    from hermes_builtins.terminal.backends import mirror
    from hermes_builtins.terminal.backends.channel import BASH_ARGUMENTS, Channel

    folder = (home.path / "mirror").resolve()
    with closing(Channel(["env", "-C", str(folder / "far"), "bash", *BASH_ARGUMENTS], home.environ)) as channel:
        channel.greet(30)
        with patch.object(mirror, "AGREED", str(folder / "agreed.json")):
            mirror.Mirror(folder / "near", home.profile(), "modal").sync(channel)


async def keys_and_machines(home, profile):
    from a2a import types
    from mcp.shared.auth import OAuthToken

    from hermes_builtins.gateway.host import Host
    from hermes_builtins.gateway.units import ScheduledTask
    from hermes_builtins.server.a2a.tasks import Tasks

    with keyring_of({}):
        profile.secrets.set("ORCHARD_API_KEY", "sample-key")
    await mcp_tokens(profile).set_tokens(OAuthToken(access_token="sample-access", refresh_token="sample-refresh"))
    sandbox_record(home).write(sandbox="sb-sample", snapshot="im-sample")
    lay_out(home.path, {"mirror/near/plan.txt": "pears\n", "mirror/far/notes.txt": "quinces\n"})
    sync_sandbox(home)
    done = types.TaskStatus(state=types.TaskState.TASK_STATE_COMPLETED)
    await Tasks(profile).save(types.Task(id="harvest", context_id="orchard", status=done), None)
    Host(profile)._write_status()
    with (
        patch.object(ScheduledTask, "_schtasks"),
        patch.object(ScheduledTask, "text", lambda _: ""),
        patch.object(task := ScheduledTask(profile), "command", ["sh", "-c", 'echo "$CROP"']),
        patch.object(task, "environ", {"CROP": "pears"}),
        patch.object(task, "log", Path("task.log")),
    ):
        task.install()


async def sessions(home, profile, model):
    from hermes_builtins.cluster import frontend, turns
    from hermes_builtins.learning.review import _count_today
    from hermes_builtins.usage.limits import _past_day_cost
    from hermes_sdk import Agent, Runtime

    lay_out(home.workspace, {"shed/AGENTS.md": "Oil the shears.\n", "shed/tools.txt": "shears\n"})
    variables = "required_environment_variables: [TIDE_STATION]\n"
    lay_out(home.path, {"skills/tides/SKILL.md": f"---\ndescription: Tides.\n{variables}---\nUse metres.\n"})
    async with await Session.open(
        profile, workspace=home.workspace, id="notes", options={"skills": ["tides"]}
    ) as session:
        model.script(call("read_file", path="shed/tools.txt"), call("terminal", command="cd shed; export CROP=pears"))
        model.script(call("todo", todos=[{"id": "1", "content": "Sharpen them", "status": "pending"}]), "Noted.")
        await session.send("Look in the shed.")
        await _count_today(session, 5)
        session.attended, session.options["yolo"] = True, True
        await frontend.leave_settings(session, "chats", go_on=False)
        work = [["t1", "task", "Count the pears", "running", True]]
        await update_state(session.store, frontend.NAMESPACE, "work/notes", partial(turns._with_work, work))
        await frontend._Remote(session)._order("t1", "And the quinces.")
        await run_slash(session, "/goal Fill the cellar")
        await run_slash(session, "/goal pause")

    listener = {"service": plugin(memory_written=lambda session: None)}
    async with await Session.open(profile, workspace=home.workspace / "shed", id="moved", plugins=listener) as session:
        model.script(call("memory", action="add", target="user", content="Keeps bees."), "Noted.")
        await session.send("I keep bees.")
    async with await Session.resume(profile, "moved", workspace=home.workspace) as session:
        model.script(call("terminal", command="cd shed"), "There.")
        await session.send("Go to the shed.")

    await _past_day_cost(profile, date(2026, 1, 1))
    async with await Session.open(profile, workspace=home.workspace, id="errand") as session:

        def step(request):
            return "Sent." if request.session is session else asyncio.Event().wait()

        model.script(call("delegate_task", goal="Count the pears."), step, step)
        session.attended = True  # so the turn does not wait for the subagent
        await session.send("Have them counted.")
        await eventually(lambda: not model.steps)
    model.script(call("transfer_to_picker"), "Picked.")
    async with Runtime(home.path, plugins={"scripted": model}) as runtime:
        await Agent(handoffs=[Agent(name="picker")]).run("Pick them.", session="handed", runtime=runtime)
    async with served(profile) as client:
        await client.post("/api/sessions", json={"id": "empty", "title": "Not begun"})
        model.script("Sunny.")
        await client.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "The weather?"}]})
    assert await (await profile.store()).sessions(where={"id": "theirs"})


async def chats(home, model):
    """A reminder, a refused message and a question; and a message with a file that came while only the platform ran."""
    desk = Desk()
    model.script(call("cronjob", action="create", schedule="every 1h", prompt="Stretch.", name="reminder"), "Set.")
    model.script(call("clarify", question="Which tree?"))
    async with serving(home, ["chats", "desk"], scripted=model, desk=desk.plugin) as profile:
        await eventually(lambda: desk.inbox)
        await desk.ask("Remind me to stretch.")
        await desk.inbox.remember(41)
        desk.errors = [Undeliverable("chat not found")]
        with suppress(HermesError):
            await deliver(profile, Address("desk", "gone"), "The frost is coming.")
        await desk.ask("Plant a tree.")
        records = await records_of(profile)
        while any(await records.outbox()):
            await asyncio.sleep(0.01)
        async with await Session.resume(profile, "notes") as session:
            await run_slash(session, "/handoff desk:bob")
    desk.inbox = None
    async with serving(home, ["desk"], desk=desk.plugin):
        await eventually(lambda: desk.inbox)

        async def fetch():
            return b"north"

        await desk.say("Here is the map.", user="cy", attachments=[Attachment("map.txt", "text/plain", 5, fetch)])


def commands(home, model, scratch):
    def hermes(*arguments, code=0):
        result = invoke(home, *arguments, scripted=model)
        assert result.exit_code == code, (arguments, result.exception, result.output)
        return result.output

    for name in ("parked", "cut"):
        hermes("cron", "create", "every 1h", "Tidy.", "--name", name)
    model.script(call("terminal", command="rm -rf ../../weeds"))
    hermes("cron", "run", "parked", code=1)
    model.script("Tidied.")
    with patch("hermes_builtins.work.cron.runner.Run._write_output", side_effect=Killed):
        hermes("cron", "run", "cut", code=1)

    dig, sow, old = (hermes("kanban", "create", title).split()[1] for title in ("Dig", "Sow", "Old idea"))
    hermes("kanban", "link", dig, sow)
    hermes("kanban", "comment", sow, "In rows.")
    hermes("kanban", "attach", sow, home.workspace / "shed/tools.txt")
    hermes("kanban", "complete", dig, "--summary", "Dug.")
    hermes("kanban", "archive", old)

    row = {"id": "brought", "billing_mode": "metered", "messages": [{"role": "user", "content": "Hello."}]}
    lay_out(home.workspace, {"export.jsonl": json.dumps(row)})
    hermes("sessions", "import", home.workspace / "export.jsonl")
    hermes("skills", "lock", "tides")
    lay_out(scratch, {"pruning/SKILL.md": SKILL, "gardener/SOUL.md": "You garden.\n"})
    lay_out(scratch, {"gardener/distribution.yaml": "name: gardener\nversion: 1.2.0\n"})
    hermes("profile", "install", scratch / "gardener", "-y")
    lay_out(
        scratch, {"gardener/SOUL.md": "You prune.\n", "gardener/distribution.yaml": "name: gardener\nversion: 1.3.0\n"}
    )
    with patch("hermes_builtins.admin.profiles.distributions.state.finish_pending"):
        hermes("profile", "update", "gardener", "-y")
    with (
        patch("hermes_builtins.skills.hub._finish"),
        patch("hermes_builtins.skills.hub.installed", lambda _: {"installed": {}}),
    ):
        invoke(home, "skills", "install", scratch / "pruning", "-y")
    assert (home.path / "skills/.hub/pending.json").exists()
    assert (home.path / "profiles/gardener/.distribution/journal.json").exists()


def use(home, scratch):
    model = ScriptedModel()
    home.configure(approvals={"mode": "manual", "unattended": "park"}, learning={"enabled": False})
    home.configure(auxiliary={"title_generation": {"enabled": False}}, desk={"allowed_users": ["ann", "bob", "cy"]})
    original = OriginalDatabase(home)
    original.session("theirs", "Prune the medlar.", "Pruned.")
    original.db.close()
    with closing(sqlite3.connect(home.path / "kanban.db")) as board:
        board.executescript(
            "CREATE TABLE tasks (id, title, status); INSERT INTO tasks VALUES ('t_1', 'Theirs', 'ready')"
        )
    profile = home.profile(scripted=model)
    profile.run(keys_and_machines(home, profile))
    home.environ["ORCHARD_API_KEY"] = "sample-key"
    profile = home.profile(scripted=model)
    profile.run(sessions(home, profile, model))
    asyncio.run(chats(home, model))
    commands(home, model, scratch)


def main(name):
    with tempfile.TemporaryDirectory(prefix="sample") as folder:
        home = TemporaryHome(Path(folder))
        with chdir(home.workspace):
            use(home, Path(folder))
        for path in Path(folder).rglob("*.db"):
            with closing(sqlite3.connect(path)) as db:
                db.execute("VACUUM")
        sample = Path(__file__).with_name("samples") / name / "lesser"
        shutil.copytree(home.path, sample, ignore=shutil.ignore_patterns(*NOT_KEPT))


if __name__ == "__main__":
    main(*sys.argv[1:])
