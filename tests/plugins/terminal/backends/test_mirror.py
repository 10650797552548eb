"""The copy of a sandbox's workspace, against the real far side: a bash in another folder."""

import os
import shutil

import pytest

from hermes import HermesError
from hermes_builtins.terminal.backends import doctor_checks, mirror
from hermes_builtins.terminal.backends.channel import BASH_ARGUMENTS, Channel
from hermes_builtins.terminal.contract import Tools
from tests.helpers import lay_out


@pytest.fixture
def near(tmp_path):
    (tmp_path / "near").mkdir()
    return tmp_path / "near"


@pytest.fixture
def far(tmp_path):
    (tmp_path / "far").mkdir()
    return tmp_path / "far"


@pytest.fixture
def channel(home, far):
    channel = Channel(["env", "-C", str(far), "bash", *BASH_ARGUMENTS], home.environ)
    channel.greet(30)
    yield channel
    channel.close()


@pytest.fixture
def sync(home, near, channel, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "AGREED", str(tmp_path / "agreed"))
    return lambda folder=near: mirror.Mirror(folder, home.profile(), "modal").sync(channel)


def texts(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_changes_go_both_ways_but_only_removals_here_count(near, far, sync):
    lay_out(near, {"a": "1", "-é b/it's": "1", "gone here": "1", "gone there": "1"})
    sync()
    assert texts(far) == texts(near)
    lay_out(near, {"a": "2", "gone here": None})
    lay_out(far, {"-é b/it's": "3", "new/run": "4", "gone there": None})
    (far / "new/run").chmod(0o4755)
    for _ in range(2):
        sync()
        assert texts(far) == {"a": "2", "-é b/it's": "3", "new/run": "4"}
        assert texts(near) == texts(far) | {"gone there": "1"}
    assert (near / "new/run").stat().st_mode & 0o7777 == 0o755


def test_a_file_that_the_sandbox_replaces_is_kept_for_some_syncs(home, near, far, sync, monkeypatch):
    monkeypatch.setattr(mirror, "KEPT_SYNCS", 2)
    lay_out(near, {"src/a": "0"})
    for text in "123":
        sync()
        lay_out(far, {"src/a": text})
    sync()
    assert [path.read_text() for path in sorted(home.path.glob("sandboxes/replaced/*/src/a"))] == ["1", "2"]
    assert "earlier versions" in home.notices[-1]


def test_a_lost_folder_is_filled_again(near, far, sync):
    lay_out(far, {"a": "1"})
    sync()
    shutil.rmtree(near)
    sync()
    assert texts(near) == texts(far) == {"a": "1"}


@pytest.mark.parametrize("is_new", [False, True])
def test_an_edit_made_here_is_never_overwritten(home, near, far, sync, is_new):
    lay_out(near, {} if is_new else {"a": "old"})
    sync()
    lay_out(near, {"a": "mine"})
    lay_out(far, {"a": "theirs"})
    sync()
    [copy] = near.glob("a.modal-*")
    assert (texts(near), texts(far)["a"]) == ({"a": "mine", copy.name: "theirs"}, "mine")
    assert any(copy.name in notice for notice in home.notices)


def test_nothing_lands_outside_the_folder_or_where_it_would_run(home, near, far, sync, tmp_path):
    lay_out(tmp_path, {"outside/file": "safe"})
    (near / "folder").symlink_to(tmp_path / "outside")
    (near / "file").symlink_to(tmp_path / "outside/file")
    (far / "link").symlink_to(tmp_path / "outside/file")
    os.mkfifo(far / "pipe")
    names = ["folder/file", "folder/new", "file", ".git/hooks/x", ".GIT/config", "sub/.env", "..\\x", "c:x", "fine"]
    lay_out(far, dict.fromkeys([*names, f"x\n{'0' * 64}  ./forged"], "bad"))
    sync()
    assert texts(tmp_path / "outside") == {"file": "safe"}
    assert sorted(os.listdir(near)) == ["file", "fine", "folder"]
    assert any("Not copied" in notice for notice in home.notices)


def test_a_listing_that_names_a_path_above_the_folder_is_not_followed(home, near, channel, sync, tmp_path):
    lay_out(tmp_path, {"deep/near/kept": "1", "above": "bad"})
    channel.ask("eval", 'digests() { sha256sum ./../above; }; pack() { tar cPf - "$@"; }')
    sync(tmp_path / "deep/near")
    assert texts(tmp_path / "deep") == {"near/kept": "1"}
    assert home.notices[-1].endswith("'../above'")


def test_keys_ignored_files_and_the_home_stay_here(home, near, far, sync):
    lay_out(near, {".gitignore": "\ufeffout/\r\n", "out/a": "1", ".env": "K=1", ".git/config": "1", "kept": "1"})
    sync()
    assert sorted(texts(far)) == [".gitignore", "kept"]
    lay_out(far, {"out/built": "2"})
    sync()
    assert texts(near / "out") == {"a": "1", "built": "2"}
    with pytest.raises(HermesError, match="holds Hermes's home"):
        sync(home.path.parent)


def test_a_file_over_the_limit_is_named_and_left_alone(home, near, far, sync, monkeypatch):
    monkeypatch.setattr(mirror, "MOST_FILE_BYTES", 5)
    monkeypatch.setattr(mirror, "BATCH_BYTES", 1)
    lay_out(near, {"a": "1", "b": "123456", "c": "12345", "d": "1"})
    lay_out(far, {"a": "123456", "e": "12345", "f": "1"})
    sync()
    assert texts(far) == {"a": "123456", "c": "12345", "d": "1", "e": "12345", "f": "1"}
    assert texts(near) == texts(far) | {"a": "1", "b": "123456"}
    assert home.notices[-1].endswith("'a', 'b'")


@pytest.mark.parametrize(
    ("installed", "variables", "advice"),
    [
        (False, {}, "hermes extras install daytona"),
        (True, {}, "hermes config set DAYTONA_API_KEY"),
        (True, {"DAYTONA_API_KEY": "key", "DAYTONA_API_URL": "http://127.0.0.1:1"}, "DAYTONA_V2_API_URL"),
        (True, {"DAYTONA_API_KEY": "key", "TERMINAL_SYNC_FOLDER": "typo"}, "typo, which is not a folder"),
    ],
)
async def test_what_is_missing_is_named(home, open_session, monkeypatch, installed, variables, advice):
    monkeypatch.setattr("hermes_builtins.lib.extras.find_spec", lambda _: installed)
    monkeypatch.setattr("hermes_builtins.terminal.backends.hosted.BRIDGE", "")  # no SDK starts, whatever goes wrong
    home.environ |= variables
    home.configure(terminal={"backend": "daytona"})
    session = await open_session()
    assert advice in (await Tools(session).run("true"))["error"]
    assert [finding.fix for finding in doctor_checks(session.profile)] == [advice] * (not installed)
