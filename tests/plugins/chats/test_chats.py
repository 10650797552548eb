import asyncio
import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes import Delta, ProviderError, Session, Tool, UserMessage
from hermes.testing import call
from hermes_builtins.chats import access, outbox_sender
from hermes_builtins.chats.api import Attachment, SlowDown, Undeliverable
from hermes_builtins.chats.contract import PNG, until
from hermes_builtins.chats.platforms.markup import utf16_length
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import AskedQuestion, ReplyCursor
from hermes_builtins.chats.splitter import split
from hermes_builtins.driver import pool
from hermes_builtins.slash.api import run_slash
from hermes_builtins.stores.sqlite import changes
from hermes_builtins.stores.sqlite.database import Database
from hermes_builtins.work.cron import edits
from hermes_builtins.work.cron.scheduler import Scheduler, serve
from tests.helpers import eventually, plugin, without_receipt
from tests.plugins.chats.desk import command, echo, typed
from tests.sites import Site


def held(gate, step="done"):
    async def wait(request):
        await gate.wait()
        return step

    return wait


async def test_each_chat_thread_and_group_member_has_a_session(gateway, desk, model):
    model.script(*[echo] * 6)
    group = {"chat": "g", "direct": False}
    async with gateway():
        assert await desk.ask("a") == "a"
        assert await desk.ask("b", thread="t") == "b" and desk.sent[-1].thread == "t"
        assert not await desk.say("small talk", **group)
        assert await desk.ask("c", mentioned=True, **group) == "c"
        assert await desk.ask("d", user="bob", mentioned=True, **group) == "d"
    async with gateway():
        assert await desk.ask("e") == "a+e"
    assert [request.session.user for request in model.requests[2:4]] == ["desk:group:g:ann", "desk:group:g:bob"]
    assert "writes to you on Desk" in model.requests[0].prompt


async def test_a_group_can_share_a_session_and_a_platform_be_turned_off(gateway, desk, model, home):
    home.configure(group_sessions_per_user="No", desk={"require_mention": "off"})
    model.script(echo, echo)
    async with gateway():
        await desk.ask("a", chat="g", direct=False)
        assert await desk.ask("b", user="bob", chat="g", direct=False) == "[ann] a+[bob] b"
    assert model.requests[-1].session.user == "desk:group:g"
    home.configure(platforms={"desk": {"enabled": "False"}})
    assert "not set up" in await command(home, desk, "send", "-t", "desk:ann", "hi")


async def test_a_redelivered_message_runs_once_even_after_new(gateway, desk, model):
    model.script(echo, echo)
    async with gateway():
        assert await desk.ask("a", id="same") == "a"
        assert "new session" in await desk.ask("/new")
        assert not await desk.say("a", id="same")
        assert await desk.ask("b") == "b"


async def test_four_messages_during_a_turn_all_arrive_in_order(gateway, desk, model):
    model.script(held(gate := asyncio.Event()), *[lambda request: typed(request)[-1]] * 4)
    async with gateway():
        await desk.say("first")
        await eventually(lambda: desk.typed)
        for text in "abcd":
            await desk.say(text)
        assert "queue" in await desk.ask("/busy")
        gate.set()
        assert [(await desk.next()).text for _ in range(5)] == ["done", *"abcd"]


async def test_status_and_stop_answer_while_the_model_hangs(gateway, desk, model):
    model.script(held(asyncio.Event()), "again")
    async with gateway():
        await desk.say("hang")
        await eventually(lambda: model.requests)
        assert "scripted" in await desk.ask("/status")
        assert "Stopping" in await desk.ask("/stop")
        assert await desk.ask("hello") == "again"


async def test_a_failure_is_told_and_can_be_taken_up(gateway, desk, model):
    model.script(ProviderError("No credit.", status=402), "fine")
    async with gateway():
        assert "No credit." in await desk.ask("a")
        assert await desk.ask("/continue") == "fine"


async def test_an_approval_outlives_a_restart_and_only_its_user_answers(gateway, desk, model, launched):
    model.script(call("launch"), "Launched.")
    group = {"chat": "g", "direct": False}
    async with gateway():
        assert "It launches." in await desk.ask("go", mentioned=True, **group)
        allow = desk.sent[-1].buttons[0][1]
    async with gateway():
        assert "It launches." in (await desk.next()).text
        assert "somebody else" in await desk.ask(button=allow, user="bob", **group)
        assert not await desk.say("yes", user="bob", **group)
        assert "No such question" in await desk.ask("/approve", user="bob", mentioned=True, **group)
        assert not await desk.say(button=allow, user="eve", **group) and not launched
        assert await desk.ask(button=allow, **group) == "Allowed."
        assert (await desk.next()).text == "Launched."
        assert "no longer open" in await desk.ask(button=allow, **group)
    assert launched == [1]


async def test_no_refuses_and_other_text_waits(gateway, desk, model, launched):
    model.script(call("launch"), "Not launched.", "Sunny.")
    async with gateway():
        await desk.ask("go")
        assert "waits until" in await desk.ask("yes but what is the weather")
        assert await desk.ask("No!") == "Refused."
        assert [without_receipt((await desk.next()).text) for _ in range(2)] == ["Not launched.", "Sunny."]
    assert not launched


async def test_a_clarification_takes_a_number(gateway, desk, model):
    model.script(call("clarify", question="Which?", choices=["red", "blue"]), "Blue it is.")
    async with gateway():
        assert "2. blue" in await desk.ask("paint")
        assert await desk.ask("2") == "Blue it is."
    assert model.results[0]["user_response"] == "blue"


async def test_after_stop_a_message_is_no_answer(gateway, desk, model):
    model.script(call("clarify", question="Which?"), lambda request: typed(request)[-1])
    async with gateway():
        await desk.ask("paint")
        await desk.say("/stop")
        await desk.say("something else")
        assert [(await desk.next()).text for _ in range(2)] == ["Stopping the turn.", "something else"]


async def test_a_background_task_asks_here_and_its_answer_comes(gateway, desk, model, launched):
    model.script(call("launch"), "Up it went.")
    async with gateway():
        assert "Started bg1" in await desk.ask("/background launch")
        assert "It launches." in (await desk.next()).text
        assert await desk.ask("/approve") == "Allowed."
        assert "Up it went." in (await desk.next()).text
    assert launched == [1]


async def test_a_background_subagent_asks_here_and_reports_after_a_restart(gateway, desk, model, launched):
    def step(request):
        if request.session.parent:
            return "child done" if len(request.messages) > 1 else call("launch")
        if len(request.messages) == 1:
            return call("delegate_task", goal="launch it", background=True)
        return "Reported." if "child done" in typed(request)[-1] else "Started."

    model.script(*[step] * 5)
    async with gateway():
        await desk.say("go")
        assert sorted([(await desk.next()).text[:5] for _ in range(2)]) == ["May I", "Start"]
    async with gateway():
        assert "It launches." in (await desk.next()).text
        assert await desk.ask("yes") == "Allowed."
        assert (await desk.next()).text == "Reported."
    assert launched == [1]


async def test_a_turn_carries_on_and_a_reply_waits_across_restarts(gateway, desk, model, monkeypatch):
    model.script(held(asyncio.Event()), "x" * 1500)
    async with gateway():
        await desk.say("a")
        await eventually(lambda: model.requests)
    desk.errors = [SlowDown(0), None, OSError("down")]
    monkeypatch.setattr(outbox_sender, "FIRST_WAIT", 60)
    async with gateway():
        await eventually(lambda: not desk.errors)
    async with gateway():
        assert [len((await desk.next()).text) for _ in range(2)] == [1000, 500]


async def test_a_refused_reply_does_not_hold_up_the_next(gateway, desk, model, home):
    model.script("one", "two")
    desk.errors = [Undeliverable("blocked")]
    async with gateway():
        await desk.say("a")
        assert await desk.ask("b") == "two"
    assert "desk:ann refused a message: blocked" in await command(home, desk, "gateway", "status")


async def test_a_streamed_reply_is_one_message_that_is_edited(gateway, desk, model, home):
    home.configure(streaming={"enabled": True})

    async def stream(request):
        await eventually(lambda: desk.typed)
        request.emit(Delta("text", "One"))
        await eventually(lambda: desk.sent)
        request.emit(Delta("text", " two"))
        await eventually(lambda: desk.edits)
        return "One two three"

    model.script(stream)
    async with gateway():
        assert await desk.ask("count") == "One …"
        await eventually(lambda: ("0", "One two three") in desk.edits)
    assert desk.edits[0] == ("0", "One two …") and len(desk.sent) == 1


async def test_files_come_in_and_go_out_but_secrets_do_not(gateway, desk, model, home):
    (home.path / ".env").write_text("DESK_ALLOWED_USERS=ann\nSOME_API_KEY=sk-0123456789\n")

    async def fetch():
        return PNG

    def answer(request):
        (home.path / "workspace/leak.txt").write_text("sk-0123456789")
        return f"Here.\nMEDIA:attachments/a.png\nMEDIA:{home.path}/config.yaml\nMEDIA:leak.txt\nMEDIA:none.txt"

    model.script(answer)
    files = [Attachment("a.png", "", 9, fetch), Attachment("big.iso", "", 10**9, None)]
    async with gateway(ears=plugin(read_attachment=lambda file: f"heard {file.name}")):
        assert "big.iso is over the limit" in await desk.ask("see", attachments=files)
        text, file = (await desk.next()).text, (await desk.next()).file
    (message,) = model.requests[0].messages
    assert "heard a.png" in message.text and message.images[0].media_type == "image/png" and file.data == PNG
    assert text.count("was not sent") == 3 and "secrets" in text and "only files in the workspace" in text


async def pairing_code(desk, user):
    return re.search(r"approve desk (\w{8})", await desk.ask("hi", user=user))[1]


async def test_a_stranger_gets_one_pairing_code_and_none_in_a_group(gateway, desk, model):
    async with gateway():
        await pairing_code(desk, "eve")
        assert not await desk.say("hi again", user="eve")
        assert not await desk.say("hi", user="mal", chat="g", direct=False, mentioned=True)
    assert not model.requests


async def test_a_pairing_code_is_listed_until_it_expires(gateway, desk, home, monkeypatch):
    async with gateway():
        code = await pairing_code(desk, "eve")
        assert code in await command(home, desk, "pairing", "list")
        monkeypatch.setattr(access, "CODE_SECONDS", 0)
        assert "Nobody waits" in await command(home, desk, "pairing", "list")


async def test_an_approved_stranger_can_write_until_revoked(gateway, desk, model, home):
    model.script("Welcome.")
    async with gateway():
        code = await pairing_code(desk, "eve")
        assert "can now write" in await command(home, desk, "pairing", "approve", "Desk", code.lower())
        assert "You are in" in (await desk.next()).text
        assert await desk.ask("hi", user="eve") == "Welcome."
        assert "no longer" in await command(home, desk, "pairing", "revoke", "desk", "eve")
        assert "pairing approve" in await desk.ask("hi", user="eve")
    assert len(model.requests) == 1


async def test_users_who_paired_with_the_original_stay(home, desk):
    (home.path / "pairing").mkdir()
    (home.path / "pairing/desk-approved.json").write_text('\ufeff{"7": {"user_name": "Old", "approved_at": 1.0}}')
    async with home.profile(desk=desk.plugin) as profile:
        door = access.Access(profile, "desk")
        assert await door.lets_in("7") and not await door.lets_in("8")


async def test_only_so_many_pairing_codes_wait_at_once(home, desk):
    async with home.profile(desk=desk.plugin) as profile:
        door = access.Access(profile, "desk")
        codes = [await door.new_code(f"u{number}", "", "") for number in range(access.MOST_PENDING + 1)]
        assert all(codes[:-1]) and not codes[-1]


async def test_guessing_codes_locks_pairing(home, desk):
    async with home.profile(desk=desk.plugin) as profile:
        door = access.Access(profile, "desk")
        code = await door.new_code("eve", "", "")
        for _ in range(access.MOST_MISSES):
            with pytest.raises(Exception, match="No desk user"):
                await door.approve("WRONG", False)
        with pytest.raises(Exception, match="Too many"):
            await door.approve(code, False)


async def test_what_a_clock_a_year_ahead_noted_holds_nothing_up(gateway, desk, model, home, launched, monkeypatch):
    model.script(call("launch"), "Launched.")
    real_time = time.time
    async with gateway() as profile:
        door = access.Access(profile, "desk")
        with monkeypatch.context() as ahead:
            ahead.setattr(time, "time", lambda: real_time() + 365 * 86_400)
            assert "May I" in await desk.ask("go")
            old_code = await door.new_code("eve", "", "")
            for _ in range(access.MOST_MISSES):
                with pytest.raises(Exception, match="No desk user"):
                    await door.approve("WRONG", False)
        assert await desk.ask("yes") == "Allowed." and (await desk.next()).text == "Launched."
        with pytest.raises(Exception, match="No desk user"):
            await door.approve(old_code, False)
        assert (await door.approve(await door.new_code("eve", "", ""), False))[0] == "eve"


async def test_a_user_who_is_not_the_owner_reaches_only_their_own(gateway, desk, model, home):
    home.configure(quick_commands={"peek": {"type": "exec", "command": "echo private"}})
    model.script(
        "Noted.", [call("session_search", query="walrus"), call("send_message", target="desk:ann", message="x")]
    )
    model.script("Nothing.")
    async with gateway():
        await desk.ask("the walrus is secret")
        anns = model.requests[0].session.id
        for line in ("/yolo", "/peek", "/model other", "/toolsets all", "/rollback", "/gateway restart", "/sethome"):
            assert "is for the owner" in await desk.ask(line, user="bob")
        assert "None of your sessions" in await desk.ask(f"/resume {anns}", user="bob")
        assert "No session matches" in await desk.ask("/sessions walrus", user="bob")
        assert "private" not in await desk.ask("/help", user="bob")
        await desk.say("search", user="bob")
        await eventually(lambda: without_receipt(desk.sent[-1].text) == "Nothing.")
        await desk.say("/peek")
        await eventually(lambda: desk.sent[-1].text == "private")
    assert "is secret" not in json.dumps(model.results) and "Only the owner" in str(model.results[1])


async def test_a_job_made_in_a_chat_answers_there_and_the_user_can_reply(gateway, desk, model, home):
    model.script(
        call("cronjob", action="create", prompt="news", schedule="1h", name="n", enabled_toolsets=["web"]), "Set."
    )
    model.script("Rain is coming.", "Take a coat.", "Bye.")
    async with gateway():
        assert await desk.ask("schedule") == "Set."
        await command(home, desk, "cron", "run", "n", scripted=model)
        await command(home, desk, "cron", "tick", scripted=model)
        assert "Rain is coming." in (await desk.next()).text
        await desk.ask("so?")
        await desk.ask("thanks")
    so, thanks = [m for m in model.requests[-1].messages if isinstance(m, UserMessage)][-2:]
    assert "Rain is coming." in so.context and "Rain" not in thanks.context


async def test_send_works_with_and_without_a_gateway(gateway, desk, model, home):
    assert "no home channel" in await command(home, desk, "send", "-t", "desk", "hi")
    assert "Did you mean" in await command(home, desk, "send", "-t", "dsk", "hi")
    (note := home.workspace / "note.txt").write_bytes(b"\xef\xbb\xbfa\r\nb")
    assert "Sent" in await command(home, desk, "send", "-t", "DESK:bob:7", "-s", "Hi", "-f", note)
    assert (await desk.next())[:3] == ("bob", "7", "Hi\n\na\nb")
    async with gateway():
        assert "home channel" in await desk.ask("/sethome")
        assert "Sent" in await command(home, desk, "send", "-t", "desk", f"MEDIA:{note}")
        assert (await desk.next()).file.name == "note.txt" and desk.sent[-1].chat == "ann"
        desk.errors = [Undeliverable("chat not found")]
        assert "chat not found" in await command(home, desk, "send", "-t", "desk:x", "hi")


async def test_send_message_asks_before_a_new_chat_and_is_absent_without_platforms(open_session, desk, model, home):
    assert "send_message" not in (await open_session()).tools
    (home.path / ".env").write_text("DESK_HOME_CHANNEL=ann\n")
    model.script([call("send_message", target=to, message="hi") for to in ("desk", "desk:stranger")], "Done.")
    await (await open_session({"desk": desk.plugin})).send("tell them")
    assert [message.chat for message in desk.sent] == ["ann"] and "approval" in str(model.results[1])


async def test_a_session_goes_from_the_terminal_to_a_chat_and_back(gateway, desk, model, home, open_session):
    model.script(*[echo] * 5)
    terminal = await open_session({"desk": desk.plugin})
    await terminal.send("a")
    async with gateway():
        assert f"hermes -r {terminal.id}" in (await run_slash(terminal, "/handoff desk:ann")).text
        await desk.next()
        assert await desk.ask("b") == "a+b"
        await until(lambda: is_free(terminal))
        assert (await terminal.send("c")).answer == "a+b+c"
        assert await desk.ask("d") == "a+b+c+d"
        await desk.ask("/new")
        assert await desk.ask("e") == "e" and model.requests[-1].session.source == "desk"
        assert "Resumed" in await desk.ask(f"/resume {terminal.id}")


async def is_free(session: Session):
    try:
        async with session.hold():
            return True
    except Exception:
        return False


async def test_an_idle_session_is_closed_and_an_old_one_reset(gateway, desk, model, home, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.05)
    model.script(*[echo] * 3)
    async with gateway() as profile:
        records = await records_of(profile)

        async def is_closed():
            return not await records.all(ReplyCursor)

        await desk.ask("a")
        await until(is_closed)
        assert await desk.ask("b") == "a+b"
        await until(is_closed)
        profile.config.set("session_reset", {"mode": "idle", "idle_minutes": 5})
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 600)
        assert await desk.ask("c") == "c"


def test_5000_emoji_are_cut_between_characters():
    for character in ("🙂", "👩‍👩‍👧"):
        pieces = split(text := character * 5000, 4096, utf16_length)
        assert "".join(pieces) == text and max(map(utf16_length, pieces)) <= 4096
        assert not any(piece.replace(character, "") for piece in pieces)


def test_a_code_block_stays_whole_or_is_fenced_again():
    block = "```py\n" + "x = 1\n" * 10 + "```\n"
    assert split("word " * 15 + "\n" + block + "end", 100)[1] == block + "end"
    pieces = split("```py\n" + "x = 1\n" * 50 + "```", 100)
    assert all(re.fullmatch(r"```py\n(x = 1\n)+```", piece) for piece in pieces) and "".join(pieces).count("x") == 50


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["```", "~~~~", "\n", "\n\n", " ", "a", "b" * 30, "🙂", "é́"]), max_size=80).map("".join)
)
def test_splitting_keeps_every_letter_within_the_limit(text):
    pieces = split(text, 40, utf16_length)
    assert all(piece.strip() and utf16_length(piece) <= 40 for piece in pieces)
    kept = iter("".join(pieces))
    assert all(character in kept for character in "".join(text.split()))


async def test_a_voice_note_reaches_the_model_as_text(home, model, desk, gateway):
    async def fetch():
        return b"sound"

    model.script("Noted.")
    with Site({"/audio/transcriptions": {"text": "Buy tea."}}) as site:
        home.configure(stt={"provider": "openai", "openai": {"base_url": site.url}})
        async with gateway():
            assert await desk.ask(attachments=[Attachment("voice.ogg", "audio/ogg", 5, fetch)]) == "Noted."
    assert "[Voice note] Buy tea." in model.requests[0].messages[0].text and b"sound" in site.requests[0].body


@pytest.mark.parametrize(("choices", "labels"), [(["red", " "], ["red", "2"]), ([*map(str, range(26))], [])])
async def test_buttons_are_such_as_platforms_take(model, desk, gateway, choices, labels):
    async def pick(call):
        return await call.ask("Which?", choices)

    model.script(call("pick"))
    async with gateway(picker=plugin(Tool("pick", "Pick.", {"type": "object", "properties": {}}, pick))):
        await desk.say("Pick")
        assert [label for label, _ in (await desk.next()).buttons] == labels


@pytest.mark.parametrize("line", ["", "/reload-mcp", "/gateway restart"])
async def test_a_config_that_is_broken_meanwhile_does_not_stop_the_chats(gateway, desk, model, home, line, monkeypatch):
    monkeypatch.setattr("hermes_builtins.work.cron.scheduler.POLL_SECONDS", 0.02)
    model.script("Hello.", "Still here.")
    async with gateway() as profile:
        scheduler = asyncio.create_task(serve(profile))
        try:
            await desk.ask("hi")
            with (home.path / "config.yaml").open("a") as config:
                config.write("oops: [\n")
            await eventually(lambda: "stay in force" in str(home.notices))
            if line:
                assert ("config.yaml, line" in await desk.ask(line)) == ("restart" in line)
            assert await desk.ask("and now?") == "Still here."
        finally:
            scheduler.cancel()
            await asyncio.gather(scheduler, return_exceptions=True)


async def test_a_parked_job_asks_in_the_chat_that_made_it(gateway, desk, model, home, launched):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    model.script(call("cronjob", action="create", prompt="go", schedule="every 1h", name="n"), "Set.")
    model.script(call("launch"), "Yes to what?", call("launch"), "Launched once.")
    async with gateway() as profile:

        async def tick():
            await asyncio.gather(*await Scheduler(profile, home.notices.append).start_due())

        assert await desk.ask("schedule", user="bob") == "Set."
        await edits.request_run(profile, "n")
        await tick()
        asked = await desk.next()
        assert asked.chat == "bob" and "The job n waits" in asked.text and "It launches." in asked.text
        assert await desk.ask("yes", user="bob") == "Yes to what?"
        assert "No such question" in await desk.ask("/approve")  # it was not put to this chat
        assert await desk.ask(button=asked.buttons[0][1], user="bob") == "Allowed."
        await eventually_answered(profile)
        await tick()
        assert "The job n waits" in (await desk.next()).text and launched == [1]
        assert await desk.ask("/deny", user="bob") == "Refused."
        await eventually_answered(profile)
        await tick()
        assert (await desk.next()).text == "n:\nLaunched once." and launched == [1]


async def test_only_the_owner_answers_for_a_job_that_was_made_at_a_terminal(gateway, desk, model, home):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    model.script(call("launch"))
    group = {"chat": "g", "direct": False, "mentioned": True}
    async with gateway() as profile:
        await edits.create(profile, {"name": "n", "prompt": "go", "schedule": "every 1h", "deliver": "desk:g"})
        await edits.request_run(profile, "n")
        await asyncio.gather(*await Scheduler(profile, home.notices.append).start_due())
        button = (await desk.next()).buttons[0][1]
        assert "somebody else" in await desk.ask(button=button, user="bob", **group)
        assert "No such question" in await desk.ask("/approve", user="bob", **group)
        assert await desk.ask("/approve", **group) == "Allowed."


async def eventually_answered(profile):
    """The chat is told a moment before the answer is posted."""
    async with asyncio.timeout(30):
        while await (await records_of(profile)).all(AskedQuestion):
            await asyncio.sleep(0.01)


async def test_an_idle_gateway_does_not_ask_the_store(gateway, desk, model, monkeypatch):
    monkeypatch.setattr(changes, "SAFETY_SECONDS", 3600)
    model.script("Hello.")
    async with gateway():
        await desk.ask("Hi.")
        queries = []
        run = Database._run
        monkeypatch.setattr(Database, "_run", lambda *given, **named: queries.append(1) or run(*given, **named))

        async def is_silent():
            queries.clear()
            await asyncio.sleep(1.1)
            return not queries

        async with asyncio.timeout(20):
            await until(is_silent)


async def test_a_background_tasks_approval_comes_to_the_chat(gateway, desk, model, launched):
    model.script(call("launch"), "Launched.")
    async with gateway():
        await desk.say("/background launch it")
        await eventually(lambda: any("May I" in message.text for message in desk.sent))
        await desk.say("yes")
        await eventually(lambda: any("bg1 done" in message.text for message in desk.sent))
    assert launched == [1]


async def test_a_chat_keeps_its_files_when_the_profile_is_renamed(gateway, desk, model, home):
    model.script("Hello.", call("read_file", path="list.txt"), "Read.")
    async with gateway():
        await desk.ask("hi")
    (home.path / "workspace/list.txt").write_text("kohlrabi")
    home.path = home.path.rename(home.path.with_name("renamed"))
    home.environ["HERMES_HOME"] = str(home.path)
    async with gateway():
        await desk.ask_until("Read.", "read my list")
    assert "kohlrabi" in str(model.results[-1])
