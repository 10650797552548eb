"""The `hermes` command in the test's own process, for tests of what it does and not of how it starts or ends."""

import contextlib
import os
import subprocess
import sys
from unittest.mock import DEFAULT, patch

from click.testing import CliRunner

from hermes import cli

# What `main` does with these would outlast the command.
PROCESS_WIDE = ("gc", "signal", "_report_crashes", "_exit_in_time")


def run_here(home, *arguments, input=None):
    """Return what `home.run` returns. It cannot be called in an async test."""
    code = 0
    with (
        contextlib.chdir(home.workspace),
        patch.dict(os.environ, home.environ, clear=True),
        patch("sys.argv", ["hermes", *map(str, arguments)]),
        patch.multiple(cli, **dict.fromkeys(PROCESS_WIDE, DEFAULT)),
        CliRunner().isolation(input) as (stdout, stderr, _),
    ):
        sys.stdin.buffer.name = "<stdin>"
        try:
            cli.main()
        except SystemExit as ending:
            code = ending.code or 0
        sys.stdout.flush()
        sys.stderr.flush()
        return subprocess.CompletedProcess(arguments, code, stdout.getvalue().decode(), stderr.getvalue().decode())
