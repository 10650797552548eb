"""The `singularity` backend on a real Apptainer."""

import subprocess

from hermes.testing import call
from hermes_builtins.terminal.contract import Tools
from tests.helpers import wait_until


async def test_only_its_own_folders_are_seen_and_kept(home, open_session, singularity_config):
    home.configure(terminal=singularity_config)
    first = Tools(await open_session())
    assert await first.output(f"echo kept > a; echo too > ~/b; [ -e {home.path}/config.yaml ] || pwd") == "/workspace"
    await first.session.aclose()
    assert await Tools(await open_session()).output("cat a ~/b") == "kept\ntoo"
    home.configure(terminal=singularity_config | {"container_persistent": False})
    assert await Tools(await open_session()).output("ls; ls ~") == ""


def test_nothing_outlives_kill_9(home, endpoint, singularity_config):
    def is_running():
        return "sleep 3071" in subprocess.check_output(["ps", "-eo", "args"], text=True).splitlines()

    home.configure(terminal=singularity_config)
    endpoint.script(call("terminal", command="sleep 3071"))
    with home.start("-z", "go") as hermes:
        try:
            wait_until(is_running)
        finally:
            hermes.kill()
    wait_until(lambda: not is_running())
