import pytest

from tests import servers


@pytest.fixture(scope="session")
def temporal():
    pytest.importorskip("temporalio", reason="needs the extra `cluster`")
    if not servers.TEMPORAL:
        pytest.skip("needs the temporal command")
    with servers.Temporal() as server:
        yield server


@pytest.fixture
def cluster(home, database, temporal):
    """The home is that of a cluster of this test's own."""
    settings = {"temporal": temporal.address, "queue": database["postgres"]["schema"]}
    home.configure(database=database, cluster=settings)
    return settings
