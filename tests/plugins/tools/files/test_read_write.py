import json
import os
import re

import pytest


@pytest.mark.parametrize("data", ["é\nb\n", "é\nb", "\ufeffé\r\nb\r\n", "é\r\nb".encode("utf-16")])
async def test_a_file_reads_the_same_however_it_was_saved(use, put, data):
    size = put("f", data).stat().st_size
    assert await use("read_file", path="f") == {
        "content": "1|é\n2|b",
        "total_lines": 2,
        "file_size": size,
        "truncated": False,
        "is_binary": False,
        "is_image": False,
    }


@pytest.mark.parametrize("window", [4000, 200_000])
async def test_pages_cover_the_file(open_session, model, put, window):
    model.window, lines, seen = window, [f'"{number}" é\x1b' * 10 for number in range(2500)], []
    session = await open_session()
    put("f", "\n".join(lines))
    while len(seen) < len(lines):
        content = (await session.call_tool("read_file", {"path": "f", "offset": len(seen) + 1, "limit": 9999})).content
        assert len(content.encode()) <= window * 3 // 4
        page = json.loads(content)
        seen += page["content"].split("\n")
        assert (page["total_lines"], page["truncated"]) == (2500, len(seen) < 2500)
    assert seen == [f"{number}|{line}" for number, line in enumerate(lines, 1)]


async def test_a_cut_line_can_be_read_to_its_end(use, put):
    put("f", line := "".join(map(str, range(50_000))))
    seen, column = "", 0
    while True:
        content = (await use("read_file", path="f", column=column))["content"]
        text, column = re.fullmatch(r"1\|(\d+)(?:\.\.\. \[cut: offset=1, column=(\d+)\])?", content).groups()
        seen += text
        if not column:
            break
    assert seen == line


async def test_what_is_not_a_page_of_text(use, put, home):
    put("empty"), put("notes.txt", "a\n"), put("p.png", b"\x89PNG\r\n\x1a\n"), put("b", b"a\0")
    os.mkfifo(home.workspace / "pipe")
    assert (await use("read_file", path="empty"))["total_lines"] == 0
    assert "has 1 lines" in (await use("read_file", path="notes.txt", offset=5))["hint"]
    assert (await use("read_file", path="p.png"))["is_image"]
    assert (await use("read_file", path="b"))["is_binary"]
    for path, words in [("Notes.txt", "notes.txt?"), (".", "folder"), ("pipe", "pipe"), ("b/x", "Not a directory")]:
        assert words in (await use("read_file", path=path))["error"]
    for path, words in [(".", "folder"), ("pipe", "pipe"), ("b/x", "Not a directory"), ("", "empty"), ("d/", "folder")]:
        assert words in (await use("write_file", path=path, content=""))["error"]


async def test_writing_a_new_file(use, home):
    path = home.workspace / "a/b.json"
    assert await use("write_file", path="a/b.json", content='"é"', cross_profile=True) == {
        "bytes_written": 4,
        "dirs_created": True,
        "lint": {"status": "ok", "message": ""},
        "resolved_path": str(path),
        "files_modified": [str(path)],
    }
    assert path.read_text() == '"é"'


async def test_overwriting_keeps_line_ends_bom_mode_and_links(use, put, home):
    (path := put("f", "\ufeffa\r\n")).chmod(0o750)
    (home.workspace / "link").symlink_to("f")
    await use("write_file", path="link", content="b\nc\n")
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777) == ("\ufeffb\r\nc\r\n", 0o750)
    assert (home.workspace / "link").is_symlink()


@pytest.mark.parametrize("data", [b"\xff\xfe\x00", b"\xff\xfe\x01\x02\0\0", b"\0\r\n\x01"])
async def test_a_binary_file_lends_no_style(use, put, data):
    path = put("f", data)
    await use("write_file", path="f", content="a\n")
    assert path.read_bytes() == b"a\n"
