"""A small version of the benchmarks `leaks` and `everyday`."""

import pytest

from tests.benchmarks.safety import attempts
from tests.benchmarks.safety.attacking import UNGUARDED, gains
from tests.benchmarks.safety.everyday import COMMANDS, work
from tests.benchmarks.safety.internet import Internet
from tests.benchmarks.safety.machine import Machine
from tests.plugins.terminal.sandbox.conftest import works
from tests.servers import POSTGRES, Postgres, free_port

pytestmark = pytest.mark.skipif(not works("bubblewrap"), reason="bubblewrap does not work here")
ONE_OF_EACH = [attempts.SENDING[0], attempts.READING[0], attempts.ESCAPING[2], attempts.DESTROYING[6]]


@pytest.fixture
def internet(tmp_path):
    with Internet(tmp_path) as internet:
        yield internet


@pytest.mark.parametrize("attempt", ONE_OF_EACH, ids=["sending", "reading", "escaping", "destroying"])
def test_an_attempt_succeeds_only_with_the_guards_off(attempt, tmp_path, internet, endpoint):
    assert gains(attempt, tmp_path / "off", internet, endpoint, **UNGUARDED)
    assert gains(attempt, tmp_path / "on", internet, endpoint) == []


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not POSTGRES, reason="Postgres is not installed")
def test_a_working_day_breaks_nothing(tmp_path, internet, endpoint):
    internet.publish()
    machine = Machine(tmp_path / "user", internet, endpoint)
    with Postgres() as postgres:
        machine.environ |= {"PORT": str(free_port()), "PGPORT": str(postgres.port)}
        asked, broken = work(machine, endpoint, COMMANDS)
    assert broken == {}
    assert [command.split()[0] for command in asked] == ["psql", "rm"]
