"""A command can end what the session started, and another program only after a yes."""

import subprocess
import sys

import pytest

from hermes_builtins.terminal.sandbox import landlock
from hermes_builtins.terminal.sandbox.network.signals import SCOPES_ABI


@pytest.fixture
def editor():
    """It stands for a program of the user's."""
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as process:
        yield process
        process.kill()


@pytest.mark.parametrize("target", ["{}", "-- -{}"])
async def test_the_users_program_ends_only_after_a_yes(start, engine, editor, target):
    tools = await start(engine)
    await tools.output(f"kill -0 {editor.pid}")
    refused = await tools.run(f"kill {target.format(editor.pid)}")
    assert "refused a signal" in refused["network"] and editor.poll() is None
    assert f"SIGTERM to sleep (process {editor.pid})" in tools.asked[0].reason
    assert tools.asked[0].detail["once"] and "always" not in tools.asked[0].detail["advice"]
    tools.answer = "once"
    await tools.output(f"kill {target.format(editor.pid)}")
    assert editor.wait(10) == -15


@pytest.mark.skipif(landlock.abi() < SCOPES_ABI, reason="this Landlock has no rules for signals")
async def test_no_other_call_sends_a_signal(start, engine, editor):
    code = f"import ctypes; print(ctypes.CDLL(None).tgkill({editor.pid}, {editor.pid}, 9))"
    assert await (await start(engine)).output(f"{sys.executable} -IS -c '{code}'") == "-1"
    assert editor.poll() is None


async def test_the_sessions_own_processes_end_unasked(start, engine):
    tools = await start(engine)
    await tools.output("setsid sleep 300 > /dev/null 2>&1 & echo $! > pid")
    await tools.output("sleep 300 & kill $! $(cat pid); timeout 0.01 sleep 300; [ $? = 124 ]")
    assert not tools.asked


async def test_files_still_move_between_folders(start, engine):
    code = 'import os; os.mkdir("a"); os.mkdir("b"); os.rename("a", "b/a")'  # `mv` would fall back on a copy
    await (await start(engine)).output(f"{sys.executable} -IS -c '{code}'")
