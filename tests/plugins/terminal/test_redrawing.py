"""Output that draws over itself."""

import asyncio
import random

import pytest

from hermes import Delta
from hermes_builtins.terminal.output import Output
from tests.helpers import eventually
from tests.plugins.terminal.test_process import notices

BARS = r"printf 'a 0\nb 0\n'; for n in $(seq 300); do printf '\e[2A\e[2Ka %s\n\e[2Kb %s\n' $n $n; done"


def read(session, pieces):
    kept = []
    output = Output(session, lambda text: None, kept.append)
    for piece in pieces:
        output.feed(piece)
    output.close()
    assert "".join(kept).rstrip("\n") == output.text() or output.capture.path
    return "".join(kept)


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("start\n10%\r20%\r100%\nend", "start\n100%\nend"),
        ("downloading 99%\rdone\r\n", "done\n"),
        ("last\r", "last"),
        ("a\r\nb\r\r\nc\n\rd", "a\nb\nc\nd"),
        ("working\r\x1b[K", ""),
        ("working\x1b[2K\x1b[1Gdone", "done"),
        ("at 10%\b\b\b20%\x1b[3D99%", "at 99%"),
        ("N\bNA\bA_\bx", "NAx"),
        ("\b\b\x1b[9Aa\x1b[2Cb", "a  b"),
        ("a 0\nb 0\n\x1b[2Aa 1\n\x1b[1Bend", "a 1\nb 0\nend"),
        ("a 0\nb 0\n\x1b[2F\x1b[Jlog\na 1\n", "log\na 1\n"),
        ("a 0\nb 0\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gdone\n", "done\n"),
        ("\router 0\n\rinner 0\x1b[A\router 1\n\rinner 1\x1b[A\n\n", "outer 1\ninner 1\n"),
        ("at \x1b710%\x1b820%", "at 20%"),
        ("error: kept\n\x1b[H\x1b[2J\x1b[3Jafter clear", "error: kept\nafter clear"),
        ("a\x1b[999999999999Cb\x1b[999999999Bc", f"a{' ' * 500}bc"),
    ],
)
async def test_only_the_last_frame_stays(tools, printed, text):
    assert read(tools.session, [printed.encode()]) == text


async def test_the_last_frame_does_not_depend_on_how_the_bytes_arrive(tools):
    tools.session.profile.secrets.protect("a-long-secret")
    parts = ["word", "a-long-secret", "\r", "\n", "\r\n", "\b", "\x1b7", "\x1b8", "\x1b[31m", "é", "\n" * 60]
    parts += [
        f"\x1b[{move}" for move in ("A", "3A", "99A", "300A", "B", "2F", "E", "G", "4G", "C", "2D", "K", "2K", "J", "H")
    ]
    for seed in range(150):
        chance = random.Random(seed)
        data, size = "".join(chance.choices(parts, k=40)).encode(), chance.randint(1, 9)
        pieces = [data[at : at + size] for at in range(0, len(data), size)]
        assert read(tools.session, pieces) == read(tools.session, [data]), seed


async def test_a_very_long_line_is_data_and_no_secret_is_cut_in_it(tools):
    tools.session.profile.secrets.protect("a-long-secret")
    data = b"a-long-secret " * 5000 + b"\rnext"
    pieces = [data[at : at + 1001] for at in range(0, len(data), 1001)]
    assert read(tools.session, pieces) == "[secret] " * 5000 + "\nnext"


@pytest.mark.parametrize("pty", [False, True])
async def test_neither_the_model_nor_the_screen_gets_every_frame(tools, pty):
    shown = []
    tools.session.listen(lambda event: isinstance(event, Delta) and event.kind == "output" and shown.append(event.text))
    result = await tools.run(rf"for n in $(seq 300); do printf '\rstep %s' $n; done; echo; {BARS}", pty=pty)
    assert result == {"output": "step 300\na 300\nb 300", "exit_code": 0, "error": None}
    assert "".join(shown).startswith("step 300\n") and "".join(shown).endswith("a 300\nb 300\n")
    assert "".join(shown).count("\n") <= 5


async def test_a_background_command_shows_its_present_frame(tools):
    job = await tools.start(f"seq 150; {BARS}; read; printf '\\e[2Aa ready\\n\\n'; read", watch_patterns=["ready"])
    await tools.until_printed(job, "b 300")
    assert (await tools.process("poll", job))["output_preview"].endswith("\n150\na 300\nb 300")
    page = await tools.process("log", job, limit=3)
    assert (page["output"], page["total_lines"]) == ("150\na 300\nb 300", 152)
    await tools.process("submit", job)
    assert (await notices(tools.session, 1))[0].endswith(":\n> a ready")
    await tools.process("submit", job)
    assert (await tools.process("wait", job))["output"].endswith("\n150\na ready\nb 300")
    assert len(await notices(tools.session, 1)) == 1


async def test_a_file_whose_lines_end_in_carriage_returns_is_not_taken_for_one_line(tools):
    assert "tr '\\r' '\\n'" in (await tools.run(r"printf 'name\rAda\rBob\r'"))["note"]


BAR_UNTIL_SEEN = r"printf '\r10%%\r20%% a-long-''secret'; until [ -e seen ]; do sleep 0.05; done"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("terminal", {"command": BAR_UNTIL_SEEN}),
        ("execute_code", {"code": f"import os; os.system({BAR_UNTIL_SEEN!r})"}),
    ],
)
async def test_a_progress_bar_is_shown_while_it_runs_and_then_taken_away(tools, home, name, arguments):
    tools.session.profile.secrets.protect("a-long-secret")
    frames = []
    tools.session.listen(lambda event: getattr(event, "kind", "") == "progress" and frames.append(event.text))
    running = asyncio.create_task(tools.call(name, **arguments))
    try:
        await eventually(lambda: frames)
    finally:
        (home.workspace / "seen").touch()
        await running
    await eventually(lambda: frames == ["20% [secret]", ""])
