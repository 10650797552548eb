"""Telegram, Discord and Slack: their real libraries, against stand-ins."""

import pytest

from hermes import HermesError
from hermes.testing import call
from hermes_builtins.chats.api import File, Outgoing
from hermes_builtins.chats.contract import MemoryInbox, PlatformContract, until
from hermes_builtins.chats.platforms.markup import as_slack_mrkdwn, as_telegram_html
from tests.plugins.chats.desk import echo, serving

pytest.importorskip("aiohttp", reason="the stand-ins need the webhook extra")
from tests.plugins.chats.platforms import fakes


class Vendor(PlatformContract):
    @pytest.fixture
    async def service(self, home):
        pytest.importorskip(self.library, reason=f"the {self.name} extra is not installed")
        async with self.fake() as service:
            home.environ |= service.variables | {f"{self.name.upper()}_ALLOWED_USERS": service.user}
            home.configure(auxiliary={"title_generation": {"enabled": False}})
            yield service

    def gateway(self, home, model):
        return serving(home, ["chats", self.name], scripted=model)

    async def is_up(self, service):
        await until(lambda: self.name == "telegram" or service.socket is not None)

    async def test_a_button_answers_a_question(self, home, service, model):
        model.script(call("clarify", question="Which?", choices=["red", "blue"]), "Painted.")
        async with self.gateway(home, model):
            await self.is_up(service)
            await service.say("paint")
            await until(lambda: service.out)
            await service.press(service.out[0])
            await until(lambda: service.out[-1]["text"] == "Painted.")
        assert model.results[0]["user_response"] == "red"

    async def test_a_wrong_token_is_named_and_not_shown(self, home, service):
        home.environ[variable := f"{self.name.upper()}_BOT_TOKEN"] = "9:mistaken"
        with pytest.raises(HermesError, match=variable) as raised:
            async with self.connected(home):
                pass
        assert "mistaken" not in str(raised.value)


class TestTelegram(Vendor):
    name, library, fake = "telegram", "telegram", fakes.Telegram

    @pytest.mark.slow
    async def test_a_group_needs_a_mention_and_a_long_reply_waits_out_a_flood(self, home, service, model):
        model.script("🙂" * 5000)
        service.poll_flood = True
        service.flood, topic = 1, {"chat": "-5", "is_topic_message": True, "message_thread_id": 3}
        async with self.gateway(home, model):
            await service.say("small talk", **topic)
            await service.say("/status@other_bot", **topic)
            await service.say("@Test_Bot smile", **topic)
            await until(lambda: len(service.out) == 3)
        assert "".join(await service.shown()) == "🙂" * 5000 and model.requests[0].messages[0].text == "smile"
        assert {(sent["chat"], sent["message_thread_id"]) for sent in service.out} == {("-5", "3")}

    async def test_an_album_is_one_turn_and_its_slow_files_hold_up_nobody_and_outlive_a_restart(
        self, home, service, model, monkeypatch
    ):
        monkeypatch.setattr("hermes_builtins.chats.dispatcher.STOPPING_SECONDS", 0.5)
        home.environ["TELEGRAM_ALLOWED_USERS"] = "7,8"
        model.script("For the other.", echo, echo)
        service.files_flow.clear()
        async with self.gateway(home, model):
            for name, caption in ("a.txt", "compare"), ("b.txt", None), ("c.txt", None):
                await service.say(caption, File(name, "text/plain", b"x"), media_group_id="1")
            await service.say("/stop")
            await service.say("and then")
            await service.say("hi", chat="8", user="8")
            await until(lambda: len(service.out) == 2 and not service.updates)
        assert sorted(sent["chat"] for sent in service.out) == ["7", "8"] and len(model.requests) == 1
        service.files_flow.set()
        async with self.gateway(home, model):
            await until(lambda: "and then" in service.out[-1]["text"])
        album, after = service.out[-1]["text"].split("+")
        assert album.startswith("compare") and after == "and then"
        assert [line[-6:-1] for line in album.splitlines()[1:]] == ["a.txt", "b.txt", "c.txt"]

    async def test_a_cut_paste_is_one_turn_also_in_a_group(self, home, service, model):
        model.script("Read.")
        async with self.gateway(home, model):
            for text in ("a" * 4096, "b" * 3000, "c @test_bot"):
                await service.say(text, chat="-5")
            await until(lambda: service.out)
        assert model.requests[0].messages[0].text == "a" * 4096 + "b" * 3000 + "\nc"

    async def test_a_rich_message_is_read_and_an_unknown_kind_is_answered(self, home, service, model):
        item = {"label": "1.", "blocks": [{"type": "paragraph", "text": ["Buy ", {"type": "bold", "text": "tea"}]}]}
        table = {"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "1"}, {"text": "2"}]]}
        file = {"file_id": service.keep(File("", "", b"x")), "file_unique_id": "u", "file_name": "a.txt"}
        blocks = [{"type": "list", "items": [item]}, table, {"type": "document", "document": file}]
        model.script("Read.")
        async with self.gateway(home, model):
            await service.say(None, message_auto_delete_timer_changed={"message_auto_delete_time": 60})
            await service.say(None, hologram={})
            await service.say(None, rich_message={"blocks": blocks})
            await until(lambda: "Read." in [sent["text"] for sent in service.out])
        assert len(service.out) == 2 and "nothing that I can read" in service.out[0]["text"]
        text = model.requests[0].messages[0].text
        assert text.startswith("1. Buy tea\n\n| a |  |\n| 1 | 2 |\n[Attached") and "a.txt" in text

    async def test_the_owners_menu_has_more_than_everyones(self, home, service, model):
        async with self.gateway(home, model) as profile:
            await until(lambda: "7" in service.menus)
            assert not await (await profile.store()).sessions(1, {})
        assert [*service.menus[""]][:4] == ["new", "stop", "status", "help"]
        assert {"model", "sethome"} <= service.menus["7"].keys() - service.menus[""].keys()
        assert "quit" not in service.menus["7"]

    async def test_the_offset_is_dropped_once_it_is_confirmed(self, home, service):
        async with self.connected(home, MemoryInbox()):
            await service.say("hello")
            await until(lambda: any(service.offsets))
            service.arrived.set()  # ends the poll with nothing
            await until(lambda: service.offsets[-1] == 0)

    async def test_a_place_a_contact_and_a_sticker_come_as_words(self, home, service):
        sticker = {"file_id": "f", "file_unique_id": "u", "width": 1, "height": 1, "type": "regular", "emoji": "👍"}
        async with self.connected(home, inbox := MemoryInbox()):
            await service.say(None, location={"latitude": 52.5, "longitude": 13.4})
            await service.say(None, contact={"first_name": "Bo", "phone_number": "+1555"})
            await service.say(None, sticker=sticker | {"is_animated": False, "is_video": False})
            await until(lambda: len(inbox.texts) == 3)
        assert inbox.texts == ["[Location] 52.5, 13.4", "[Contact] Bo +1555", "[Sticker] 👍"]

    async def test_speech_goes_as_a_voice_note_and_a_group_is_followed_to_its_new_id(self, home, service):
        speech = File("speech.ogg", "application/octet-stream", b"OggS" + bytes(24) + b"OpusHead")
        async with self.connected(home) as adapter:
            await adapter.send(Outgoing(service.old_group, file=speech))
            service.takes_voice = False
            await adapter.send(Outgoing(service.chat, file=speech))
        assert [(sent["chat"], "voice" in sent) for sent in service.out] == [("-1009", True), ("7", False)]


class TestDiscord(Vendor):
    name, library, fake = "discord", "discord", fakes.Discord

    async def test_marks_that_are_text_are_escaped_when_sent_and_when_edited(self, home, service):
        async with self.connected(home) as adapter:
            id = await adapter.send(Outgoing(service.chat, text="**Now** 2*3*4"))
            assert await service.shown() == [r"**Now** 2\*3\*4"]
            await adapter.edit(id, Outgoing(service.chat, text="pkg/__init__.py"))
        assert await service.shown() == [r"pkg/\_\_init\_\_.py"]

    async def test_a_command_from_the_menu_runs(self, home, service, model):
        async with self.gateway(home, model):
            await self.is_up(service)
            await until(lambda: "title" in service.menus.get("", ()))
            options = [{"name": "arguments", "type": 3, "value": "Garden plans"}]
            await service.interact(2, {"id": "4", "name": "title", "type": 1, "options": options})
            await until(lambda: service.out)
        assert "Garden plans" in service.out[0]["text"]

    async def test_a_sticker_and_a_poll_come_as_words(self, home, service):
        poll = {"question": {"text": "Tea?"}, "answers": [{"answer_id": 1, "poll_media": {"text": "Yes"}}]}
        poll |= {"expiry": "2030-01-01T00:00:00+00:00", "allow_multiselect": False, "layout_type": 1}
        async with self.connected(home, inbox := MemoryInbox()):
            await self.is_up(service)
            await service.say("", sticker_items=[{"id": "3", "name": "Wave", "format_type": 1}])
            await service.say("", poll=poll)
            await until(lambda: len(inbox.texts) == 2)
        assert inbox.texts == ["[Sticker] Wave", "[Poll] Tea?\n- Yes"]

    async def test_a_server_channel_needs_a_mention(self, home, service, model):
        model.script("Hello.")
        async with self.gateway(home, model):
            await self.is_up(service)
            for text in ("small talk", "<@1> hi"):
                await service.say(text, guild_id="2", channel_id="20")
            await until(lambda: service.out)
        assert service.out[0]["chat"] == "20" and model.requests[0].messages[0].text == "hi"

    async def test_the_bots_role_counts_as_a_mention_and_a_forwarded_message_is_read(self, home, service):
        role = {"id": "30", "name": "Bot", "managed": True, "tags": {"bot_id": "1"}, "colors": {"primary_color": 0}}
        passed_on = service.message("8", "The roof leaks.") | {"timestamp": "2026-01-01T00:00:00+00:00"}
        async with self.connected(home, inbox := MemoryInbox()):
            await self.is_up(service)
            await service.dispatch("GUILD_CREATE", {"id": "2", "name": "Home", "roles": [role], "member_count": 0})
            for text in ("<@&30> hi", "<@&31> hi"):
                await service.say(text, guild_id="2", channel_id="20")
            source = {"type": 1, "channel_id": "20", "message_id": "5"}
            await service.say("", message_reference=source, message_snapshots=[{"message": passed_on}])
            await until(lambda: len(inbox.texts) == 3)
        assert inbox.texts == ["hi", "<@&31> hi", "[Forwarded] The roof leaks."]
        assert [message.mentioned for message in inbox.messages.values()] == [True, False, False]


class TestSlack(Vendor):
    name, library, fake = "slack", "slack_sdk", fakes.Slack

    async def test_a_mention_starts_a_thread_that_needs_no_more_mentions(self, home, service, model):
        model.script("Hello.")
        async with self.gateway(home, model):
            await self.is_up(service)
            await service.say("small talk", chat="C1")
            await service.say("<@UBOT> hi", chat="C1", ts="5.5")
            await service.say("<@UBOT> hi", chat="C1", ts="5.5", type="app_mention")
            await until(lambda: service.out)
            await service.say("!title Plans", chat="C1", thread_ts="5.5")
            await until(lambda: len(service.out) == 2 and len(service.acknowledged) >= 4)
        assert [sent["thread_ts"] for sent in service.out] == ["5.5"] * 2 and "Plans" in service.out[1]["text"]
        assert len(model.requests) == 1

    async def test_forwarded_messages_and_tables_are_read_but_not_link_previews(self, home, service):
        bold = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [{"text": "Item"}]}]}
        table = {"type": "table", "rows": [[bold, {"type": "raw_text", "text": "Cost"}]]}
        forwarded = {"is_share": True, "author_name": "Bo", "text": "<@UBOT> A &amp; B", "from_url": "https://a.test"}
        preview = {"from_url": "https://b.test", "text": "An advert."}
        async with self.connected(home, inbox := MemoryInbox()):
            await self.is_up(service)
            await service.say("", chat="C1", attachments=[forwarded | {"files": [{"name": "a.txt"}]}, preview])
            await service.say("Item", blocks=[bold], attachments=[{"blocks": [table], "fallback": "[no preview]"}])
            await service.say("", blocks=[table])
            await until(lambda: len(inbox.texts) == 3)
        assert inbox.texts == ["[Forwarded from Bo] <@UBOT> A & B", "Item\n\n| Item | Cost |", "| Item | Cost |"]
        first = next(iter(inbox.messages.values()))
        assert not first.mentioned and first.attachments[0].name == "a.txt"

    async def test_no_pause_or_dropped_connection_loses_a_message(self, home, service, model):
        model.script("One.", "語" * 1500)
        service.refusals = {"chat.postMessage": [(200, "rate_limited")]}
        async with self.gateway(home, model):
            await self.is_up(service)
            await service.say("first")
            await until(lambda: service.out)
            service.refusals = {"conversations.history": [(429, "ratelimited")]}
            socket, service.socket = service.socket, None
            await service.say("missed")
            await socket.close()
            await until(lambda: len(service.out) == 3)
        assert "".join(await service.shown()) == "One." + "語" * 1500

    async def test_an_outage_is_not_blamed_on_the_token(self, home, service):
        service.refusals = {"auth.test": [(503, "service_unavailable")]}
        with pytest.raises(HermesError, match="Try again later"):
            async with self.connected(home):
                pass
        service.refusals = {"apps.connections.open": [(200, "internal_error")]}
        async with self.connected(home) as adapter:
            with pytest.raises(HermesError, match="Try again later"):
                await adapter.listen(MemoryInbox())


def test_markdown_becomes_each_apps_markup():
    text = "# Hi\n**a** `<b>` __init__ [c](https://e.org/?a&b)\n```py\n1 < *2*\n```"
    assert as_telegram_html(text) == (
        "<b>Hi</b>\n<b>a</b> <code>&lt;b&gt;</code> __init__ "
        '<a href="https://e.org/?a&amp;b">c</a>\n<pre>1 &lt; *2*</pre>'
    )
    assert as_slack_mrkdwn(text) == "*Hi*\n*a* `&lt;b&gt;` `__init__` <https://e.org/?a&amp;b|c>\n```\n1 &lt; *2*\n```"
