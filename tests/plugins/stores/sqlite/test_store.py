import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing

import pytest

from hermes import Delta, HermesError, Note, Opened, Record, Reply, Setup, State
from hermes.entries import decode_entry
from hermes.testing.store_contract import StoreContract
from hermes_builtins.stores.sqlite.database import Database, connect
from hermes_builtins.stores.sqlite.store import SqliteStore
from tests.plugins.sessions.beginnings import FindsBeginnings
from tests.plugins.stores.rewinds import SearchAfterRewinds


class TestSqliteStore(StoreContract, FindsBeginnings, SearchAfterRewinds):
    @pytest.fixture
    def open_store(self, tmp_path):
        return lambda: SqliteStore(tmp_path / "state.db")


@pytest.mark.parametrize(("kind", "journal"), [("ext4", "wal"), ("virtiofs", "delete"), ("fuse.sshfs", "delete")])
def test_wal_is_used_only_where_memory_can_be_shared(tmp_path, kind, journal):
    (tmp_path / "mounts").write_text(f"root / nfs4 rw 0 0\nshare {tmp_path}/my\\040home {kind} rw 0 0\n")
    with closing(connect(tmp_path / "my home" / "state.db", tmp_path / "mounts")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == (journal,)


async def test_a_busy_database_serves_its_callers_in_rounds_and_brief_ones_off_its_thread(tmp_path):
    database = Database(tmp_path / "state.db")
    released = threading.Event()
    ran = {}
    passes = 0

    def count_pass():
        nonlocal passes
        passes += 1
        if len(ran) < 10:
            asyncio.get_running_loop().call_soon(count_pass)

    def write(number):
        def note(db):
            ran[number] = threading.current_thread(), passes

        return asyncio.create_task(database.write(note, brief=number != 5))

    first = asyncio.create_task(database.write(lambda db: released.wait(30)))
    writes = [write(number) for number in range(11)]
    count_pass()
    await asyncio.sleep(0)
    writes.pop().cancel()
    closed = asyncio.create_task(database.aclose())
    released.set()
    await asyncio.gather(first, *writes, closed)
    assert list(ran) == [0, 1, 2, 3, 4, 6, 7, 8, 9, 5]
    thread, _ = ran.pop(5)
    assert thread is not threading.current_thread()
    assert set(ran.values()) == {(threading.current_thread(), ran[0][1])}


async def test_brief_work_in_a_row_lets_other_tasks_run_and_the_log_be_checkpointed(tmp_path):
    async with aclosing(SqliteStore(tmp_path / "state.db")) as store:
        await store.set_state(State("n", "first", 1))
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(200):
            await store.get_state("n", "first")
        assert other.done()
        for number in range(2000):
            await store.set_state(State("n", str(number), "x" * 8000))
        assert (tmp_path / "state.db-wal").stat().st_size < (tmp_path / "state.db").stat().st_size


def test_one_store_serves_several_event_loops_in_turn_and_at_once(tmp_path):
    store = SqliteStore(tmp_path / "state.db")

    async def write(prefix):
        async with asyncio.timeout(60):
            await asyncio.gather(*(store.set_state(State("n", f"{prefix}{number}", 1)) for number in range(100)))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(asyncio.run, map(write, "abcd")))
    asyncio.run(store.aclose())
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        assert db.execute("SELECT count(*) FROM state WHERE namespace = 'n'").fetchone() == (400,)


def test_what_a_newer_release_stored_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(HermesError, match="newer Hermes"):
        connect(tmp_path / "state.db")
    with pytest.raises(HermesError, match="newer Hermes"):
        decode_entry('{"v": 999, "kind": "reply"}')


def test_many_processes_can_start_on_one_new_home(home, endpoint):
    endpoint.default = "ok"
    processes = [home.start("-z", f"run {number}") for number in range(6)]
    assert [process.communicate() for process in processes] == [("ok\n", "")] * 6
    with closing(sqlite3.connect(home.path / "sessions/state.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert db.execute("SELECT count(*) FROM sessions").fetchone() == (6,)


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
@pytest.mark.parametrize("damage", [slice(4096, 8192), slice(0, 100)])
def test_a_damaged_store_is_reported_kept_and_recovered(home, endpoint, damage):
    endpoint.default = "ok"
    home.run("-z", "remember the quince")
    assert "is not damaged" in home.run("recover").stdout
    file = home.path / "sessions/state.db"
    data = bytearray(file.read_bytes())
    data[damage] = b"\xff" * (damage.stop - damage.start)
    file.write_bytes(data)
    failed = home.run("-z", "hi")
    assert (failed.returncode, "hermes recover" in failed.stderr, file.read_bytes()) == (1, True, data)
    assert home.run("recover").returncode == 0
    assert [kept.read_bytes() for kept in file.parent.glob("state.damaged-*.db")] == [data]
    assert "quince" in home.run("sessions", "list").stdout
    assert home.run("-z", "hi").stdout == "ok\n"


async def test_a_late_and_slow_follower_gets_a_replys_pieces_before_the_reply(home):
    async with home.profile() as profile:
        store = await profile.store()
        await store.create("late", [opened := Record(1, 0, Opened(Setup(), "/", "cli"))])
        epoch = await store.claim("late")
        store.relay("late", first := Delta("text", "a"))
        async with aclosing(store.follow("late")) as log:
            assert await anext(log) == opened
            await store.append("late", epoch, [note := Record(2, 0, Note("p", "t"))])
            store.relay("late", second := Delta("text", "b"))
            await store.append("late", epoch, [reply := Record(3, 0, Reply("ab"))])
            assert [await anext(log) for _ in range(4)] == [first, note, second, reply]


async def test_a_write_that_must_wait_for_another_process_leaves_the_loop_free(tmp_path):
    async with aclosing(SqliteStore(tmp_path / "state.db")) as store:
        await store.set_state(State("test", "first", 1))
        with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            writing = asyncio.create_task(store.set_state(State("test", "second", 2)))
            await asyncio.sleep(0.05)
            assert not writing.done()
            other.execute("COMMIT")
        await writing
        assert [state.value for state in await store.list_state("test")] == [1, 2]


async def test_many_small_writes_do_not_grow_the_wal_without_end(tmp_path):
    async with aclosing(SqliteStore(tmp_path / "state.db")) as store:
        for version in range(3000):
            await store.set_state(State("test", "key", f"{version} " * 2000, version))
        assert (tmp_path / "state.db-wal").stat().st_size < 8_000_000
