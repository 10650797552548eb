import asyncio
import json
import zipfile
from contextlib import AsyncExitStack, aclosing

import pytest

from hermes import Delta, HermesError, Mail, Record, Reply, Session, State, UserMessage
from hermes.hooks import invoke
from hermes.testing import TemporaryHome, call
from hermes.testing.store_contract import OPENED, StoreContract, said
from hermes_builtins.stores.postgres.api import PostgresStores
from hermes_state_postgres import SessionDB
from tests.helpers import eventually
from tests.helpers import invoke as invoke_command
from tests.plugins.sessions.beginnings import FindsBeginnings
from tests.plugins.stores.rewinds import SearchAfterRewinds
from tests.servers import free_port

pytestmark = pytest.mark.slow

psycopg = pytest.importorskip("psycopg", reason="needs the extra `postgres`")


@pytest.fixture
def open_store(home, database):
    def open_store(read_only=False, **more):
        home.configure(database={"postgres": database["postgres"] | more})
        return home.profile().get(PostgresStores).open(database["url"], read_only)

    return open_store


class TestPostgresStore(StoreContract, FindsBeginnings, SearchAfterRewinds):
    pass


def ask(database, query):
    with psycopg.connect(database["url"], options=f"-c search_path={database['postgres']['schema']}") as db:
        return db.execute(query).fetchall()


async def test_many_that_start_at_once_migrate_once_and_a_newer_schema_is_refused(database, open_store):
    stores = [open_store() for _ in range(8)]
    assert sum(await asyncio.gather(*(store.create("s", [OPENED]) for store in stores))) == 1
    for store in stores:
        await store.aclose()
    assert ask(database, "UPDATE schema_version SET version = version + 1 RETURNING version") == [(2,)]
    async with aclosing(open_store()) as store:
        with pytest.raises(HermesError, match="newer Hermes"):
            await store.read("s")


async def test_read_only_is_enforced_here_and_by_the_server(database, open_store):
    async with aclosing(open_store()) as store:
        await store.create("s", [OPENED])
    async with aclosing(open_store(read_only=True)) as store:
        assert await store.read("s") == [OPENED]
        with pytest.raises(HermesError, match="opened read-only"):
            await store.set_title("s", "x")
        with pytest.raises(HermesError, match="read-only transaction"):
            await store._db.rows("DELETE FROM sessions")


async def test_the_pools_settings_are_honoured(database, open_store):
    options = {"pool_size": 1, "max_overflow": 0, "pool_timeout": 0.1, "connect_args": {"application_name": "mine"}}
    async with aclosing(open_store(**options, pool_pre_ping=True, pool_use_lifo=True, pool_recycle=60)) as store:
        assert await store._db.rows("SHOW application_name") == [("mine",)]
        slow, late = await asyncio.gather(store._db.rows("SELECT pg_sleep(1)"), store.read("s"), return_exceptions=True)
        assert "pool_size" in f"{slow}{late}"


async def test_a_turn_holds_no_pooled_connection_while_it_waits_for_the_model(home, database, model, open_session):
    home.configure(database=database)
    session = await open_session()

    async def look(_):
        await eventually(lambda: not session.store._db._engine.pool.checkedout())
        return str(ask(database, "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"))

    model.script(look)
    assert (await session.send("Go")).answer == "[(0,)]" and not (home.path / "sessions").exists()


async def test_deltas_of_any_size_reach_another_process_whole_and_before_their_record(open_store):
    async with aclosing(open_store()) as store, aclosing(open_store()) as other:
        await store.create("s", [OPENED])
        async with aclosing(other.follow("s")) as events:
            await anext(events)
            for piece in (pieces := ["🌱" * 5000, "a" * 600, "a" * 600, "\0"]):
                store.relay("s", Delta("text", piece))
            await store.append("s", await store.claim("s"), [said(2, "end")])
            heard = ""
            while isinstance(event := await anext(events), Delta):
                heard += event.text
            assert heard == "".join(pieces)


async def test_a_late_follower_gets_a_reply_from_its_first_piece_or_else_whole(open_store):
    async with AsyncExitStack() as stack, asyncio.timeout(30):
        store, listening, started = [await stack.enter_async_context(aclosing(open_store())) for _ in range(3)]

        async def follower(of, after=2):
            return await stack.enter_async_context(aclosing(of.follow("s", after)))

        await store.create("s", [OPENED])
        await store.append("s", epoch := await store.claim("s"), [said(2, "Hi")])
        await anext(early := await follower(listening, 1))
        store.relay("s", first := Delta("text", "One "))
        assert await anext(early) == first
        late, restarted, slow = await follower(listening), await follower(started, 1), await follower(listening, 0)
        assert await anext(late) == first
        await anext(restarted)
        store.relay("s", second := Delta("text", "two."))
        await store.append("s", epoch, [reply := Record(3, 3.0, Reply("One two."))])
        assert [await anext(late), await anext(late), await anext(restarted)] == [second, reply, reply]
        assert [await anext(slow) for _ in range(3)][-1] == reply
        store.relay("s", third := Delta("text", "Next"))
        assert [await anext(each) for each in (late, restarted, slow)] == [third] * 3
        started.relay("s", Delta("text", "Anew"))  # as a worker does that has taken over
        assert [await anext(late), await anext(late)] == [Delta("reset"), Delta("text", "Anew")]


async def test_cancelled_work_gives_its_connection_back(open_store):
    async with aclosing(open_store(pool_size=1, max_overflow=0, pool_timeout=10)) as store:
        await store.create("s", [OPENED])
        for work in (store._db.rows("SELECT pg_sleep(30)"), store._db.write(lambda db: asyncio.Future())):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(work, 0.1)
            assert await store.read("s") == [OPENED]


async def test_work_rides_out_a_crash_of_the_server_and_happens_once(postgres, open_store):
    async with aclosing(open_store()) as store, aclosing(open_store()) as other:
        await store.create("s", [OPENED])
        epoch, seen = await store.claim("s"), []

        async def follow():
            async for record in other.follow("s"):
                seen.append(record.seq)

        async def write():
            for seq in range(2, 60):
                await store.append("s", epoch, [said(seq, "x")], writes=[State("p", "count", seq, seq - 2)])

        following, writing = asyncio.create_task(follow()), asyncio.create_task(write())
        await eventually(lambda: len(seen) > 5)
        await invoke(postgres.stop)
        await invoke(postgres.start)
        await writing
        await eventually(lambda: len(seen) >= 59, 30)
        following.cancel()
        assert seen == list(range(1, 60))


async def test_a_commit_whose_answer_is_lost_is_not_repeated(open_store, monkeypatch):
    execute, lost = psycopg.AsyncConnection.execute, []

    async def losing(db, query, *arguments, **options):
        cursor = await execute(db, query, *arguments, **options)
        if query == "COMMIT" and not lost:
            lost.append(await db.close())
            raise psycopg.OperationalError("the connection is lost")
        return cursor

    async with aclosing(open_store()) as store:
        await store.create("s", [OPENED])
        monkeypatch.setattr(psycopg.AsyncConnection, "execute", losing)
        assert await store.post("s", Mail(UserMessage("once")))
        assert lost and len(await store.inbox("s")) == 1


@pytest.mark.parametrize("url", ["mysql://u:hunter2secret@h/d", "postgresql://u:hunter2secret@[h/d", "closed port"])
async def test_a_wrong_address_is_an_error_that_holds_no_password(home, url):
    home.configure(
        database={"url": url.replace("closed port", f"postgres://u:hunter2secret@127.0.0.1:{free_port()}/d")}
    )
    async with home.profile() as profile:
        with pytest.raises(HermesError, match=r"URL is not valid|Check the server") as raised:
            await (await profile.store()).read("s")
    assert "hunter2" not in str(raised.value)


async def test_two_machines_share_memory_and_jobs_and_a_clash_loses_nothing(home, database, model, tmp_path):
    there = TemporaryHome(tmp_path)

    async def turn(at, *calls):
        at.configure(database=database)
        model.script(*calls, "Ok.")
        async with (
            at.profile(scripted=model) as profile,
            await Session.open(profile, workspace=at.workspace) as session,
        ):
            await session.send("Hi")
        return model.requests[-1].prompt

    await turn(home, call("memory", target="user", action="add", content="Likes tea."))
    await turn(home, call("cronjob", action="create", schedule="every 1h", prompt="Water.", name="plants"))
    calls = call("memory", target="user", action="add", content="Has a cat."), call("cronjob", action="list")
    assert "Likes tea." in await turn(there, *calls) and model.results[1]["jobs"][0]["name"] == "plants"
    (home.path / "memories/USER.md").write_text("Edited in an old copy.")
    assert "Has a cat." in await turn(home) and "both here and on another" in home.notices[-1]
    assert [path.read_text() for path in home.path.glob("memories/*.conflict")] == ["Edited in an old copy."]
    (home.path / "memories/USER.md").write_text("Edited by hand.")
    await turn(home)
    assert "Edited by hand." in await turn(there)


@pytest.mark.usefixtures("in_process")
def test_one_command_moves_a_home_and_a_parked_question_is_answered_there(home, endpoint, database):
    home.configure(approvals={"mode": "manual", "unattended": "park"}, database={"postgres": database["postgres"]})
    (home.workspace / "old").mkdir()
    endpoint.script(call("memory", target="user", action="add", content="Likes tea."), "Noted.")
    endpoint.script(call("terminal", command="rm -rf old"), "Removed.")
    home.run("-z", "About kohlrabi", "--title", "Garden")
    question = home.run("-z", "Clean up").stderr.split("approvals approve ")[1][:12]
    before, url = home.run("sessions", "list", "--json").stdout, database["url"].replace("@", ":hunter2secret@")

    async def mail(*new):
        async with home.profile() as profile:
            store = await profile.store()
            [garden] = await store.sessions(1, {"title": "Garden"})
            return [await store.post(garden.id, *each) for each in new], await store.inbox(garden.id)

    asyncio.run(mail((waiting := Mail(UserMessage("Later"), steer=True), "key")))
    for _ in range(2):
        moved = home.run("postgres", "move", url)
        assert moved.returncode == 0 and "sessions 2 here 2 in Postgres" in " ".join(moved.stdout.split()), moved.stderr
    assert "hunter2" not in (home.path / "config.yaml").read_text()
    (home.path / "sessions").rename(home.path / "gone")
    assert json.loads(home.run("sessions", "list", "--json").stdout) == json.loads(before)
    assert "Garden" in home.run("sessions", "search", "kohlrabi").stdout
    assert "Removed." in home.run("approvals", "approve", question).stdout
    assert ask(database, "SELECT data FROM documents") == [(b"Likes tea.",)]
    again, [moved] = asyncio.run(mail((waiting, "key")))
    assert (again, moved._replace(id=0)) == ([False], waiting)
    assert "hermes doctor" in invoke_command(home, "recover").output
    assert "Deleted 2" in invoke_command(home, "sessions", "prune", "--older-than", "0h", "-y").output
    assert ask(database, "SELECT count(*) FROM entries") == [(0,)]


def test_a_backup_holds_the_database_and_replaces_one_only_if_agreed(home, model, database, tmp_path):
    def found(where, word):
        return len(json.loads(invoke_command(where, "sessions", "search", word, "--json").stdout))

    def rows():
        return [ask(database, f"SELECT * FROM {table} ORDER BY 1, 2") for table in ("entries", "state", "documents")]

    from hermes_builtins.stores.postgres.dump import TABLES

    home.configure(database=database)
    model.script(call("memory", action="add", target="memory", content="Likes tea."), "Two\nlines \\.", "ok")
    home.send("kohlrabi", scripted=model)
    saved = rows()
    assert invoke_command(home, "backup", "-o", archive := tmp_path / "home.zip").exit_code == 0
    tables = ask(database, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    assert {name for (name,) in tables} == {*TABLES, "schema_version"}
    with psycopg.connect(database["url"]) as db:
        db.execute(f"DROP SCHEMA {database['postgres']['schema']} CASCADE")

    other = TemporaryHome(tmp_path / "other")
    for _ in range(2):  # the second time nothing differs, so nothing is asked
        assert invoke_command(other, "import", archive).exit_code == 0
    assert all(saved) and rows() == saved and found(other, "kohlrabi") == 1
    other.send("parsnip", scripted=model)
    assert invoke_command(other, "import", archive).exit_code == 1 and found(other, "parsnip") == 1
    assert invoke_command(other, "import", archive, "--force").exit_code == 0 and rows() == saved

    [kept] = other.path.glob("backups/*/hermes-backup.postgres")
    (cut := tmp_path / "cut").write_bytes(kept.read_bytes()[:-3])
    with pytest.raises(HermesError, match="damaged"):
        other.profile().get(PostgresStores).load(cut)
    assert rows() == saved
    with zipfile.ZipFile(undo := tmp_path / "undo.zip", "w") as file:
        file.write(kept, kept.name)
    assert invoke_command(other, "import", undo, "--force").exit_code == 0 and found(other, "parsnip") == 1


def test_a_backup_fails_if_a_profiles_database_is_away(home):
    (work := home.path / "profiles/work").mkdir(parents=True)
    (work / "config.yaml").write_text(f"database: {{url: 'postgresql://127.0.0.1:{free_port()}/none'}}")
    result = invoke_command(home, "backup", "-o", home.workspace)
    assert result.exit_code == 1 and "lacks the data in Postgres of the profile work" in result.output


async def test_the_drop_in_session_db_is_borrowed_by_an_agent(home, endpoint, database):
    from run_agent import AIAgent

    home.configure(database={"postgres": database["postgres"]})
    endpoint.script("Hello.")
    async with SessionDB(dsn := database["url"].replace("postgresql:", "postgresql+psycopg:")) as db:
        async with AIAgent(session_db=db) as agent:
            assert await agent.chat("Hi") == "Hello."
        [exported] = await db.export_all()
    async with SessionDB(dsn, read_only=True) as db:
        assert [message["content"] for message in await db.get_messages(exported["id"])] == ["Hi", "Hello."]
        with pytest.raises(HermesError, match="read-only"):
            await db.import_sessions([exported])
