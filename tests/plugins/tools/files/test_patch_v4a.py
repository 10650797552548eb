import errno

import pytest

from hermes import Call
from hermes_builtins.terminal.local import LocalBackend

EVERYTHING = """*** Begin Patch
*** Update File: a.txt
@@
-one
+ONE

*** Add File: new/deep/b.txt
+b

+c
*** Delete File: gone.txt
*** Update File: run.sh
*** Move to: bin/run.sh
-old
+new
*** Move File: m.bin -> n.bin
*** End Patch
"""
TWINS = "def a():\n    return 1\ndef b():\n    return 1\n"


@pytest.fixture
def tree(home, put):
    put("a.txt", "one\r\ntwo\r\n"), put("m.bin", b"\0\xff")
    put("gone.txt", "x").chmod(0o600), put("run.sh", "old\n").chmod(0o755)
    return lambda: {
        str(path.relative_to(home.workspace)): path.is_file() and (path.read_bytes(), path.stat().st_mode & 0o777)
        for path in home.workspace.rglob("*")
    }


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_every_operation_and_access_names_all_that_is_written(session, use, tree, end):
    arguments = {"mode": "patch", "patch": EVERYTHING.replace("\n", end)}
    declared = Call(session, "id", "patch", arguments).access.writes
    result = await use("patch", **arguments)
    assert {name: file[0] for name, file in tree().items() if file} == {
        "a.txt": b"ONE\r\ntwo\r\n",
        "new/deep/b.txt": b"b\n\nc\n",
        "bin/run.sh": b"new\n",
        "n.bin": b"\0\xff",
    }
    assert tree()["bin/run.sh"][1] == 0o755
    assert len(declared) == 7 and set(declared) == set(result["files_modified"])


@pytest.mark.parametrize("failing", range(7))
async def test_a_failed_write_is_undone(use, tree, monkeypatch, failing):
    before, steps = tree(), iter(range(100))

    def flaky(real):
        def method(*arguments):
            if next(steps) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            real(*arguments)

        return method

    for name in ("write", "remove"):
        monkeypatch.setattr(LocalBackend, name, flaky(getattr(LocalBackend, name)))
    assert "No space left on device. Nothing was changed." in (await use("patch", patch=EVERYTHING))["error"]
    assert tree() == before


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("*** Update File: a.txt\n-two 2\n+x", "2|two"),
        ("*** Update File: a.txt\n two", "no - or +"),
        ("*** Update File: a.txt\n-two\n+x\n@@\n-two\n+y", "same lines"),
        ("*** Update File: a.txt\ntwo", "is not V4A"),
        ("*** Update File: a.txt\n@@ nowhere\n+x", "no context"),
        ("*** Update File: gone.txt\n-x", "after it deletes"),
        ("*** Add File: a.txt\n+x", "exists"),
        ("*** Add File: x\nplain", "starts with +"),
        ("*** Add File: n.bin/x\n+x", "Nothing was changed"),
        ("*** Move File: a.txt -> n.bin", "exists"),
        ("*** Delete File: absent", "not found"),
        ("*** Delete File: .", "folder"),
        ("*** Delete File: link", "is a link"),
        ("*** Rename File: a.txt", "is not V4A"),
    ],
)
async def test_one_bad_operation_stops_them_all(use, home, tree, ending, words):
    (home.workspace / "link").symlink_to("a.txt")
    before = tree()
    assert words in (await use("patch", patch=EVERYTHING.replace("*** End Patch", ending)))["error"]
    assert tree() == before


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (TWINS, "@@ def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@ def a @@\n-return 1\n+return 2", TWINS.replace("1", "2", 1)),
        (TWINS, "-    return 1\n+    return 2\n*** End of File", TWINS[:-2] + "2\n"),
        ("A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", "A\nf\nx\nB\nf\ny\n"),
        ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c", "a\nc\n"),
        ("a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", "A\nB\n"),
        ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
        ("a\n\nb\n", " a\n\n-b\n+c", "a\n\nc\n"),
        ("a", "+b", "a\nb"),
        ("a\nb", "-b", "a"),
        ("", "+a", "a\n"),
    ],
)
async def test_hunks_find_their_place(use, put, before, hunks, after):
    path = put("f", before)
    await use("patch", mode="patch", patch=f"*** Update File: f\n{hunks}")
    assert path.read_text() == after


async def test_a_hunk_that_fits_twice_is_refused(use, put):
    put("f", TWINS)
    assert "lines 2, 4" in (await use("patch", patch="*** Update File: f\n@@ def\n-    return 1\n+    pass"))["error"]
