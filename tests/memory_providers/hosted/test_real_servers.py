"""The contract, on the two servers that install from PyPI. Give each a venv of its own, and put it on the PATH."""

import shutil

import pytest

from tests.memory_providers.hosted import real
from tests.memory_providers.hosted.services import QUESTION, HostedContract, need_sdk, point_at, say, until_found

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


class OnARealServer(HostedContract):
    @pytest.fixture(scope="class")
    @classmethod
    def url(cls):
        need_sdk(cls.name)
        if not shutil.which(cls.program):
            pytest.skip(f"{cls.program} is not on the PATH")
        with getattr(real, cls.name)() as url:
            yield url

    @pytest.fixture(autouse=True)
    def service(self, home, url):
        point_at(home, self.name, url, key="")
        # The server outlives the test, so each has a bank or an account of its own.
        place = home.path.parent.name
        home.environ |= {"HINDSIGHT_BANK_ID": place, "OPENVIKING_ACCOUNT": place}


class TestHindsight(OnARealServer):
    name, program = "hindsight", "hindsight-api"

    async def test_what_was_only_said_is_recalled(self, start, model):
        async with await start() as session:
            await say(session, model, "The boiler code is potoroo-5.")
        await until_found(session := await start(), "hindsight_recall", "potoroo")
        assert "potoroo" in await say(session, model, QUESTION)


class TestOpenViking(OnARealServer):
    name, program = "openviking", "openviking-server"

    @pytest.mark.parametrize("user", ["", "telegram:7"])
    async def test_a_memory_is_browsed_read_and_forgotten(self, start, user):
        session = await start(user=user)
        await session.call_tool("viking_remember", {"content": "The boiler code is potoroo-5."})
        uri = (await until_found(session, "viking_search", "potoroo")).rpartition("[")[2].rstrip("]")
        assert "viking://" in (await session.call_tool("viking_browse", {})).content
        assert uri in (await session.call_tool("viking_browse", {"path": uri.rpartition("/")[0]})).content
        assert "potoroo" in (await session.call_tool("viking_read", {"uri": uri})).content
        assert (await session.call_tool("viking_forget", {"uri": uri})).status == "ok"
        assert "There is no" in (await session.call_tool("viking_read", {"uri": uri})).content
