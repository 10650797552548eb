import json

import pytest


@pytest.fixture
async def session(open_session):
    return await open_session()


@pytest.fixture
def use(session):
    async def use(tool, /, **arguments):
        return json.loads((await session.call_tool(tool, arguments)).content)

    return use


@pytest.fixture
def put(home):
    """Write a file in the workspace."""

    def put(name, data=""):
        path = home.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return put
