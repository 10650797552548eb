"""One Postgres server, for the tests of the store and of the cluster."""

import os

import pytest

from tests import servers


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="needs the extra `postgres`")
    if not servers.POSTGRES:
        pytest.skip("needs Postgres")
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """The `database` section for a schema of this test's own."""
    return {"url": postgres.url, "postgres": {"schema": f"test_{os.urandom(6).hex()}"}}
