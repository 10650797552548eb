import json

import pytest

from tests.plugins.admin.installer.making import use_local_index


@pytest.fixture
def index(home, tmp_path):
    return use_local_index(home, tmp_path)


@pytest.fixture
def listed(home):
    return lambda: {row["name"]: row for row in json.loads(home.run("plugins", "list", "--json").stdout)}
