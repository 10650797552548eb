import sys

import pytest

from hermes.files import open_atomic


def test_the_old_file_stays_until_the_block_ends(tmp_path):
    path = tmp_path / "export"
    path.write_bytes(b"old")
    with open_atomic(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"


def test_an_error_leaves_only_the_old_file_and_names_its_own_cause(tmp_path):
    path = tmp_path / "out" / "export"
    path.parent.mkdir()
    path.write_bytes(b"old")
    with pytest.raises(FileNotFoundError) as raised, open_atomic(path) as file:
        file.write((tmp_path / "source").read_bytes())
    assert raised.value.filename == str(tmp_path / "source")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_an_error_in_writing_names_the_target(tmp_path):
    path = tmp_path / "missing" / "export"
    with pytest.raises(FileNotFoundError) as raised, open_atomic(path):
        pass
    assert raised.value.filename == str(path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_the_file_is_private_whatever_it_replaces(tmp_path):
    path = tmp_path / "export"
    path.touch()
    path.chmod(0o666)
    with open_atomic(path) as file:
        file.write(b"new")
    assert path.stat().st_mode & 0o777 == 0o600
