"""A reminder from Telegram: the real gateway and Telegram's real library, against a stand-in for its server."""

import asyncio

import pytest

from hermes.testing import call
from tests.helpers import eventually

pytest.importorskip("aiohttp", reason="the stand-in needs the webhook extra")
pytest.importorskip("telegram", reason="the telegram extra is not installed")
from tests.plugins.chats.platforms import fakes


async def test_a_reminder_comes_back_to_its_chat(home, endpoint):
    remind = call("cronjob", action="create", schedule="in 2s", prompt="Tell me to stretch.", name="Stretch")
    endpoint.script(remind, "I will.", "Time to stretch.")
    async with fakes.Telegram() as telegram:
        home.environ |= telegram.variables | {"TELEGRAM_ALLOWED_USERS": telegram.user}
        home.configure(auxiliary={"title_generation": {"enabled": False}})
        with home.start("gateway", "run") as gateway:
            try:
                await telegram.say("Remind me to stretch in a moment")
                await eventually(lambda: any(sent["text"].startswith("Stretch") for sent in telegram.out), 60)
            finally:
                gateway.terminate()
                await asyncio.to_thread(gateway.communicate)
    assert (telegram.out[-1]["chat"], telegram.out[-1]["text"]) == (telegram.chat, "Stretch:\nTime to stretch.")
