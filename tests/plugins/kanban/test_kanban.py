import asyncio
import json
import sqlite3
import sys
from contextlib import closing

import pytest

from hermes import HermesError
from hermes.testing import call
from hermes_builtins.kanban.boards import Boards
from hermes_builtins.kanban.worker import work
from tests.sites import Site
from tests.soak import board as soak


@pytest.fixture
async def board(home, model):
    async with home.profile(scripted=model) as profile:
        yield await profile.get(Boards).open()


async def do(board, id):
    assert await board.claim(await board.get(id))
    await work(board, id)
    return await board.get(id)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL and flock")
def test_three_profiles_finish_a_board_while_workers_are_killed(tmp_path):
    assert soak.run(tmp_path, size=3, kills=3).landed == dict.fromkeys(list(soak.STAGES)[:3], 1)


@pytest.mark.usefixtures("in_process")
def test_from_the_command_line(home, endpoint):
    endpoint.script(call("write_file", path="out.txt", content="42"))
    endpoint.script(call("kanban_complete", summary="Counted.", artifacts=["out.txt"]))
    endpoint.script(call("kanban_block", reason="Which tone?\x1b[2J"))
    first = json.loads(home.run("kanban", "create", "Count", "--assignee", "Default", "--json").stdout)["id"]
    second = home.run("kanban", "create", "Report", "--assignee", "default", "--parent", first).stdout.split()[1]
    done = home.run("kanban", "run")
    assert done.returncode == 1 and "Which tone?" in done.stderr
    briefing = endpoint.requests[-1]["messages"][1]["content"]
    assert "Counted." in briefing and open(briefing.split("Attached: ")[1].split()[0]).read() == "42"  # noqa: SIM115
    assert {"kanban_complete", "kanban_block"} < {tool["function"]["name"] for tool in endpoint.requests[0]["tools"]}
    assert home.run("kanban").stdout.split("\n") == [
        "BLOCKED (1)",
        f"  {second}  default  Report  (Which tone?[2J)",
        "DONE (1)",
        f"  {first}  default  Count",
        "",
    ]


async def test_a_task_is_claimed_once_and_only_after_its_parents(board):
    first = await board.create("First")
    second = await board.create("Second", parents=[first.id])
    assert second.status == "todo" and not await board.claim(second)
    assert sum(map(bool, await asyncio.gather(*(board.claim(first) for _ in range(8))))) == 1
    await board.complete(first.id)
    assert (await board.get(second.id)).status == "ready"
    with pytest.raises(HermesError, match="is done"):
        await board.complete(first.id)


async def test_links_made_at_once_cannot_close_a_circle(board):
    a, b = [(await board.create(title)).id for title in "ab"]
    outcomes = await asyncio.gather(board.link(a, b), board.link(b, a), board.link(a, a), return_exceptions=True)
    assert sum("circle" in str(outcome) for outcome in outcomes) == 2


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"title": " "}, "needs a title"),
        ({"assignee": "nobody"}, "no profile 'nobody'"),
        ({"parents": ["t_0"]}, "no task 't_0'"),
        ({"workspace_kind": "dir", "workspace_path": "/no/such"}, "folder that exists"),
        ({"body": "x" * 2_000_001}, "at most"),
    ],
)
async def test_a_bad_task_is_refused(board, fields, problem):
    with pytest.raises(HermesError, match=problem):
        await board.create(**{"title": "A task"} | fields)
    assert await board.tasks() == []


async def test_a_worker_that_only_talks_is_reminded_then_blocked_and_goes_on_with_the_comment(board, model):
    model.script("Hm.", "Which year?", call("kanban_complete", summary="Used 2026."))
    task = await do(board, (await board.create("Report", assignee="default")).id)
    assert task.status == "blocked" and "Which year?" in task.block_reason
    await board.comment(task.id, "user", "2026, please.")
    await board.unblock(task.id)
    assert (await do(board, task.id)).summary == "Used 2026."
    assert "Which year?" in str(model.requests[-1].messages) and "2026, please." in model.requests[-1].messages[-1].text


async def test_a_worker_stops_when_its_task_is_taken_away_and_cannot_complete_another(board, model):
    mine, other = [await board.create(title, assignee="default") for title in ("Mine", "Other")]

    async def meanwhile(_):
        await board.archive(mine.id)
        return call("kanban_complete", summary="Late.")

    model.script(call("kanban_complete", task_id=other.id, summary="Not mine."), meanwhile)
    assert (await do(board, mine.id)).status == "archived" and (await board.get(other.id)).status == "ready"


async def test_a_task_past_its_time_is_blocked_and_one_in_goal_mode_is_judged(board, model):
    model.script(lambda _: asyncio.Event().wait())
    slow = await board.create("Slow", assignee="default", max_runtime_seconds=2)
    assert "ran past its 2 s" in (await do(board, slow.id)).block_reason
    model.steps = ["A draft.", '{"done": false}', "The poem.", '{"done": true}']
    poem = await do(board, (await board.create("Poem", assignee="default", goal_mode=True)).id)
    assert (poem.status, poem.summary) == ("done", "The poem.")


async def test_the_tools_are_off_until_chosen_and_a_far_workspace_asks(home, board, model, open_session):
    assert "kanban_create" not in (await open_session()).tools
    home.configure(toolsets=["hermes-cli", "kanban"], approvals={"mode": "manual"})
    same = {"title": "Once", "assignee": "default", "idempotency_key": "k"}
    far = call("kanban_create", title="Far", assignee="default", workspace_kind="dir", workspace_path="..")
    model.script([call("kanban_create", **same), call("kanban_create", **same), far, call("kanban_list")], "Done.")
    await (await open_session()).send("go")
    assert "approval" in model.results[2]["error"] and model.results[3]["count"] == 1


async def test_the_originals_board_is_read_and_never_written(home):
    def write(script):
        with closing(sqlite3.connect(home.path / "kanban.db")) as database:
            database.executescript(script)
        return (home.path / "kanban.db").read_bytes()

    async def tasks():
        async with home.profile() as profile:
            return {task.id: task for task in await (await profile.get(Boards).open()).tasks()}

    before = write("""
        PRAGMA journal_mode=WAL;
        CREATE TABLE tasks (id, title, status, body); CREATE TABLE task_links (parent_id, child_id);
        CREATE TABLE task_runs (task_id, summary, metadata);
        INSERT INTO tasks VALUES ('t_1', 'A', 'done', NULL), ('t_2', 'B', 'running', 'b'), ('t_3', 'C', 'todo', NULL);
        INSERT INTO task_links VALUES ('t_2', 't_3'); INSERT INTO task_runs VALUES ('t_1', 'Did it.', '{"k": 1}');
    """)
    found = await tasks()
    assert [found[id].status for id in sorted(found)] == ["done", "blocked", "todo"]
    assert (found["t_1"].summary, found["t_1"].metadata) == ("Did it.", {"k": 1})
    assert (home.path / "kanban.db").read_bytes() == before
    write("INSERT INTO tasks VALUES ('t_4', 'Later', 'ready', NULL)")
    assert len(await tasks()) == 4
    (home.path / "kanban.db").write_text("not a database")
    assert len(await tasks()) == 4 and "could not be read" in home.notices[-1]


async def test_a_url_is_attached_under_the_address_rules(home, board, model):
    with Site({"/my%20notes.txt": (200, {}, b"kept")}) as site, Site() as other:
        home.configure(security={"private_hosts": [site.host]})
        board.profile.config.reload()
        model.script([call("kanban_attach_url", url=f"{each.url}/my notes.txt") for each in (site, other)])
        model.script(call("kanban_complete", summary="Fetched."))
        [attachment] = (await do(board, (await board.create("Fetch", assignee="default")).id)).attachments
    assert attachment["filename"] == "my notes.txt" and (home.path / attachment["path"]).read_bytes() == b"kept"
    assert "private or loopback" in model.results[1]["error"] and not other.requests
