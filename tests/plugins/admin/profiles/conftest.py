import pytest

from tests.plugins.admin.installer.making import use_local_index


@pytest.fixture
def hermes(home):
    """Run a command, and give all that it printed."""

    def hermes(*arguments, fails=False, input=None):
        run = home.run(*map(str, arguments), input=input)
        assert bool(run.returncode) == fails and "Traceback" not in run.stderr, run.stdout + run.stderr
        return run.stdout + run.stderr

    return hermes


@pytest.fixture
def index(home, tmp_path):
    return use_local_index(home, tmp_path)
