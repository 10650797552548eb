import json
import sqlite3
import threading
import zipfile
from contextlib import closing

import keyring
import keyring.backends.fail
import pytest

from hermes import Profile, UserMessage
from hermes.testing import TemporaryHome
from hermes_builtins.sessions.api import Sessions
from tests.helpers import invoke, lay_out


@pytest.fixture
def other(tmp_path):
    return TemporaryHome(tmp_path / "other")


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "home.zip"


def test_a_home_comes_back_whole(home, other, model, archive):
    files = {".env": "A_KEY=1\n", "profiles/work/SOUL.md": "w", "skills/a/uv.lock": "x", "skills/a/logs/n.md": "n"}
    lay_out(home.path, files | {"cache/big": "x", "profiles/work/logs/a.log": "x", "scripts/run.sh": "true"})
    lay_out(home.workspace, {"soul.md": "from dotfiles"})
    (home.path / "SOUL.md").symlink_to(home.workspace / "soul.md")
    (home.path / "skills/b").symlink_to(home.path / "skills/a")
    (home.path / "scripts/run.sh").chmod(0o755)
    model.script("ok")
    home.send("kohlrabi", scripted=model)
    invoke(home, "backup", "-o", archive)
    assert "exists" in str(invoke(home, "backup", "-o", archive).exception)
    assert invoke(other, "import", archive).exit_code == 0
    assert {name: (other.path / name).read_text() for name in files} == files
    assert (other.path / "SOUL.md").read_text() == "from dotfiles"
    assert (other.path / "skills/b").resolve() == other.path / "skills/a"
    modes = [path.stat().st_mode & 0o777 for path in (archive, other.path / ".env", other.path / "scripts/run.sh")]
    assert modes == [0o600, 0o600, 0o700] and not list(other.path.glob("**/big")) + list(other.path.glob("**/*.log"))
    assert invoke(other, "import", archive).exit_code == 0  # nothing differs, so nothing is asked
    assert len(json.loads(invoke(other, "sessions", "search", "kohlrabi", "--json").stdout)) == 1


def test_a_database_in_use_is_saved_and_restored_in_one_state(home, other, archive):
    lay_out(home.path, {"config.yaml": "a: 1\n"})
    db = sqlite3.connect(home.path / "state.db", check_same_thread=False, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = wal; PRAGMA synchronous = off; CREATE TABLE t (n); INSERT INTO t VALUES (0)"
    )
    stop = threading.Event()

    def write():
        while not stop.wait(0.0005):
            db.executescript("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (-1); COMMIT")

    (writer := threading.Thread(target=write)).start()
    try:
        invoke(home, "backup", "-o", archive)
    finally:
        stop.set()
        writer.join()
    invoke(other, "import", archive)
    with closing(sqlite3.connect(other.path / "state.db")) as copy, closing(db):
        saved = copy.execute("SELECT sum(n), count(*) FROM t").fetchone()
        db.execute("INSERT INTO t VALUES (5)")
        invoke(home, "import", archive, "--force")
        assert db.execute("SELECT sum(n), count(*) FROM t").fetchone() == saved == (0, saved[1])


def test_nothing_is_overwritten_unasked(home, other, archive):
    lay_out(home.path, {"config.yaml": "a: 1\n", "SOUL.md": "soul"})
    lay_out(other.path, {"config.yaml": "a: [broken\n"})
    invoke(home, "backup", "-o", archive)
    invoke(other, "import", archive, "--dry-run")
    assert not (other.path / "SOUL.md").exists()
    assert invoke(other, "import", archive).exit_code == 1
    assert [(other.path / name).read_text() for name in ("config.yaml", "SOUL.md")] == ["a: [broken\n", "soul"]
    invoke(other, "import", archive, input="y\n")
    assert (other.path / "config.yaml").read_text() == "a: 1\n"
    assert next(other.path.glob("backups/*/config.yaml")).read_text() == "a: [broken\n"


@pytest.mark.parametrize(
    "members",
    [
        {"config.yaml": "", "../out": ""},
        {"notes.txt": ""},
        {"hermes-backup.json": '{"version": 3}', "SOUL.md": ""},
        None,
    ],
)
def test_a_bad_archive_changes_nothing(home, archive, members):
    with zipfile.ZipFile(archive, "w") as file:
        for name, text in (members or {"config.yaml": "a: 1", "SOUL.md": "whole"}).items():
            file.writestr(name, text)
    archive.write_bytes(archive.read_bytes().replace(b"whole", b"wrong"))
    assert invoke(home, "import", archive).exit_code == 1
    assert list(home.path.iterdir()) == [] and not (home.path.parent / "out").exists()


def test_a_zipped_folder_is_read_and_a_link_out_is_not_made(home, archive):
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(".hermes/config.yaml", "a: 1")
        (link := zipfile.ZipInfo(".hermes/skills")).external_attr = 0o120777 << 16
        file.writestr(link, "../workspace")
    invoke(home, "import", archive)
    assert [path.name for path in home.path.iterdir()] == ["config.yaml"]


@pytest.fixture
def use_keyring():
    """Return a function that gives this process an empty keyring, as a new machine has, or none."""

    class InMemory(keyring.backend.KeyringBackend):
        priority = 0

        def __init__(self):
            self.held = {}

        def get_password(self, service, name):
            return self.held.get((service, name))

        def set_password(self, service, name, value):
            self.held[service, name] = value

    before = keyring.get_keyring()
    yield lambda works=True: keyring.set_keyring(InMemory() if works else keyring.backends.fail.Keyring())
    keyring.set_keyring(before)


@pytest.mark.parametrize("has_keyring", [True, False])
def test_keys_in_the_keyring_come_back_on_another_machine(home, other, archive, use_keyring, has_keyring):
    use_keyring()
    assert home.profile().secrets.set("A_KEY", "stored-key-1") == "the system keyring"
    work = Profile(home.path / "profiles/work", environ=home.environ)
    work.home.mkdir(parents=True)
    work.secrets.set("A_KEY", "stored-key-2")
    home.environ["A_KEY"] = "the-shell-has-another"
    assert invoke(home, "backup", "-o", archive).exit_code == 0
    use_keyring(has_keyring)
    assert invoke(other, "import", archive).exit_code == 0
    assert other.profile().secrets.get("A_KEY") == "stored-key-1"
    assert Profile(other.path / "profiles/work", environ=other.environ).secrets.get("A_KEY") == "stored-key-2"
    in_files = {path.name for path in other.path.rglob("*") if path.is_file() and b"stored-key" in path.read_bytes()}
    assert in_files == (set() if has_keyring else {".env"})


def test_a_newer_key_is_replaced_only_if_agreed_and_a_locked_keyring_fails_the_backup(home, archive, use_keyring):
    use_keyring()
    home.profile().secrets.set("A_KEY", "stored-key-1")
    invoke(home, "backup", "-o", archive)
    home.profile().secrets.set("A_KEY", "stored-key-2")
    assert invoke(home, "import", archive).exit_code == 1
    assert home.profile().secrets.get("A_KEY") == "stored-key-2"
    assert invoke(home, "import", archive, "--force").exit_code == 0
    assert home.profile().secrets.get("A_KEY") == "stored-key-1"
    assert "stored-key-2" in next(home.path.glob("backups/*/hermes-backup.keyring")).read_text()
    use_keyring(works=False)
    result = invoke(home, "backup", "-o", archive.with_name("locked.zip"))
    assert result.exit_code == 1 and "it lacks the keys in the system keyring" in result.output


def test_uploads_come_back_also_from_where_earlier_releases_kept_them(home, other, archive):
    lay_out(home.path, {"config.yaml": "a: 1", "cache/uploads/0123456789abcdef/old.pdf": "old", "cache/other/x": ""})
    new = home.profile().get(Sessions).save_upload("new.pdf", b"new").relative_to(home.path)
    invoke(home, "backup", "-o", archive)
    invoke(other, "import", archive)
    assert new.parts[0] != "cache" and (other.path / new).read_text() == "new"
    earlier = UserMessage("", context="saved as /elsewhere/cache/uploads/0123456789abcdef/old.pdf")
    assert [path.read_text() for path in other.profile().get(Sessions).uploads_of(earlier)] == ["old"]
    assert not (other.path / "cache/other").exists()


@pytest.mark.parametrize(("config", "status"), [("agent: {max_turns: many}", 0), ("database: [broken", 1)])
def test_a_faulty_config_is_saved_and_fails_the_backup_only_if_it_may_name_a_database(home, archive, config, status):
    lay_out(home.path, {"config.yaml": config})
    assert invoke(home, "backup", "-o", archive).exit_code == status
    assert zipfile.ZipFile(archive).read("config.yaml").decode() == config


@pytest.mark.parametrize(("config", "is_whole"), [("model: [", True), ("database:\n  url: [", False)])
def test_a_broken_config_is_backed_up_and_blames_postgres_only_if_it_may_use_it(home, archive, config, is_whole):
    lay_out(home.path, {"profiles/old/config.yaml": config})
    result = invoke(home, "backup", "-o", archive)
    assert (result.exit_code == 0) == is_whole and ("Postgres" not in result.output) == is_whole
    assert "profiles/old/config.yaml" in zipfile.ZipFile(archive).namelist()


def test_another_profiles_backup_is_not_mixed_into_one_in_use_unasked(home, tmp_path):
    home.configure(timezone="UTC")
    lay_out(home.path, {"profiles/work/.env": "BOT_TOKEN=the-work-bot\n"})
    assert home.run("-p", "work", "backup", "-o", str(tmp_path / "work.zip")).returncode == 0
    run = home.run("import", str(tmp_path / "work.zip"))
    assert run.returncode == 1 and "-p work" in run.stderr and not (home.path / ".env").exists()
    assert home.run("import", str(tmp_path / "work.zip"), "-y").returncode == 0
    assert "the-work-bot" in (home.path / ".env").read_text()
