"""Process trees, signals, the keyboard, the shell and paths, under the same names on every system.

posix.py describes each, and windows.py has its counterpart. Locks are in `hermes.files`, as the kernel needs them.
"""

import asyncio
import sys
from typing import Literal

from hermes_builtins.lib.system import neutral

if sys.platform == "win32":
    from hermes_builtins.lib.system import windows as _this
else:
    from hermes_builtins.lib.system import posix as _this

APART, HANGUP, NEEDED_VARIABLES, PLAIN_READING = _this.APART, _this.HANGUP, _this.NEEDED_VARIABLES, _this.PLAIN_READING

ProcessTree = _this.ProcessTree
default_signals = _this.default_signals
kill_tree = _this.kill_tree
replace_process = _this.replace_process

on_stop = _this.on_stop
on_requests = _this.on_requests
send_request = _this.send_request

on_input_line = _this.on_input_line
typed_ahead = _this.typed_ahead

find_bash = _this.find_bash
shell_command = _this.shell_command
real_path = _this.real_path
user_ids = _this.user_ids

find_program = neutral.find_program
in_neutral_folder = neutral.in_neutral_folder
neutral_environment = neutral.neutral_environment
neutral_folder = neutral.neutral_folder
neutral_uv = neutral.neutral_uv
run_uv = neutral.run_uv


async def exit_code_within(process: asyncio.subprocess.Process, seconds: float) -> int | None:
    """For a process that was started `APART`. None if it took longer. Then, or on an interrupt, its tree is ended."""
    try:
        return await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        if process.returncode is None:
            kill_tree(process.pid)
            await process.wait()


def kind_of_address(address: str) -> Literal["public", "private", "metadata"]:
    """`metadata` is link-local, or where a cloud serves a machine's credentials."""
    from hermes_builtins.lib.system.addresses import kind_of

    return kind_of(address)
