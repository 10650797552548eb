"""The engine of both screens, through the interface that they use."""

import asyncio
import json

import pytest

from hermes import Delta, Note, ProviderError, Reply, Session, Usage, UserMessage
from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live.link import (
    DETACH,
    TAKE_BACK,
    TOGGLE_PLAN,
    Asked,
    CallView,
    Draft,
    Loaded,
    Notice,
    Output,
    Replied,
    Said,
    Signal,
    Status,
    ToInput,
)
from hermes_builtins.frontends.terminal_chat.live.local import LocalLink
from tests.helpers import eventually, lay_out, without_time
from tests.plugins.frontends.terminal_chat.test_drawing import printed


class Seen(list):
    def __init__(self, session):
        self.session, self.link = session, LocalLink(session, lambda _: None)
        self.link.start(self.append)

    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]

    @property
    def status(self):
        return self.of(Status)[-1]

    def say(self, *lines):
        for line in lines:
            self.link.submit(Draft(line))

    async def told(self, words):
        await eventually(lambda: any(words in event.text for event in self.of(Notice | Replied)))

    async def at_rest(self, turns):
        await eventually(lambda: len(self.of(Signal)) >= turns and not self.status.busy_since)


@pytest.fixture
async def chat(open_session, home):
    home.configure(learning={"enabled": False}, approvals={"mode": "manual", "ask": ["touch *"]})
    opened = []

    async def chat(**keywords):
        opened.append(Seen(await open_session(**keywords)))
        return opened[-1]

    yield chat
    for seen in opened:
        await seen.link.aclose()


def held(release, reply):
    async def step(_):
        await release.wait()
        return reply

    return step


def sent(request):
    return [message.text for message in request.messages if isinstance(message, UserMessage)]


async def test_queued_messages_all_reach_the_model_in_order(chat, model, home):
    home.configure(display={"busy_input_mode": "queue"})
    seen, release = await chat(), asyncio.Event()
    model.script(held(release, "0"), *"1234")
    seen.say("first")
    await eventually(lambda: model.requests)
    seen.say(*"abcd")
    await eventually(lambda: seen.status.queued == tuple("abcd"))
    release.set()
    await seen.at_rest(5)
    assert [event.text for event in seen.of(Said | Replied)] == ["first", *"0a1b2c3d4"]
    assert sent(model.requests[-1]) == ["first", *"abcd"]


async def test_a_steer_joins_the_turn(chat, model):
    seen, release = await chat(), asyncio.Event()
    model.script(held(release, call("read_file", path="x")), "Both.")
    seen.say("first")
    await eventually(lambda: model.requests)
    seen.say("and this")
    await eventually(lambda: seen.status.queued)
    release.set()
    await seen.at_rest(1)
    assert sent(model.requests[1]) == ["first", "and this"] and len(seen.of(Signal)) == 1


async def test_a_message_and_ctrl_c_interrupt_the_turn_and_only_stop_ends_background_work(chat, model, monkeypatch):
    monkeypatch.setattr("hermes_builtins.terminal.processes.QUICK_END_SECONDS", 0)
    seen, never = await chat(), held(asyncio.Event(), "")
    model.script(call("terminal", command="sleep 60", background=True), never, never, never)
    seen.say("first")
    await eventually(lambda: len(model.requests) == 2 and seen.status.work)
    seen.say("/busy interrupt", "second")
    await eventually(lambda: len(model.requests) == 3)
    seen.link.interrupt()
    await seen.at_rest(2)
    seen.say("third")
    await eventually(lambda: len(model.requests) == 4)
    assert seen.status.work[0].status == "running"
    seen.say("/stop")
    await seen.at_rest(3)
    await eventually(lambda: seen.status.work[0].status == "stopped")


async def test_a_plugins_message_starts_a_turn_and_is_shown(chat, model):
    seen = await chat()
    model.script(Reply("Noted.", usage=Usage(10, 2, cost=0.25)))
    await seen.session.post(UserMessage("The build has ended.", origin="plugin"))
    await seen.at_rest(1)
    assert seen.of(Said | Replied) == [Said("The build has ended.", False), Replied("Noted.")]
    await eventually(lambda: seen.status.cost == 0.25)


async def test_a_background_tasks_question_is_asked_here(chat, model, home):
    seen = await chat()
    model.script(call("terminal", command="touch made"), "Made.")
    seen.say("/background make it")
    await eventually(lambda: seen.status.question)
    assert seen.status.question.origin == "make it"
    seen.link.answer(seen.status.question.id, "1")
    await seen.told("bg1 done")
    assert (home.workspace / "made").exists() and len(seen.of(Asked)) == 1


async def test_a_subagent_is_listed_asks_once_outlives_ctrl_c_and_reports(chat, model, home):
    def step(request):
        first = len(request.messages) == 1
        if request.session.parent:
            return call("terminal", command="touch made") if first else "Made."
        return call("delegate_task", goal="make it") if first else f"Heard {len(request.messages)}."

    seen = await chat()
    model.script(*[step] * 5)
    seen.say("delegate")
    await seen.at_rest(1)
    await eventually(lambda: seen.status.question and seen.status.work)
    assert "make it" in seen.status.question.origin and seen.of(CallView)[0].subject == "make it"
    seen.link.interrupt()
    seen.link.answer(seen.status.question.id, "1")
    await seen.told("Heard 5")
    assert (home.workspace / "made").exists() and len(seen.of(Asked)) == 1 and not seen.of(Said)[-1].by_user


async def test_a_parked_grandchild_is_asked_about_and_carried_on_and_a_stranger_is_not(chat, model, home, monkeypatch):
    monkeypatch.setattr("hermes_builtins.frontends.terminal_chat.live.live_session.REFRESH_SECONDS", 0.1)
    monkeypatch.setattr("hermes_builtins.frontends.terminal_chat.live.questions.UNTAKEN_SECONDS", 0)
    seen = await chat()

    async def run(parent, step):
        model.script(step)
        keywords = {"workspace": home.workspace, "parent": parent, "options": {"unattended": "park"}}
        async with await Session.open(seen.session.profile, **keywords) as session:
            await session.send("go")
            return session.id

    await run("", call("terminal", command="touch strangers"))
    await run(await run(seen.session.id, "Fine."), call("terminal", command="touch ours"))
    await eventually(lambda: seen.status.question)
    model.script("Made.")
    seen.link.answer(seen.status.question.id, "yes")
    await eventually(lambda: not model.steps)
    assert [path.name for path in home.workspace.iterdir()] == ["ours"] and len(seen.of(Asked)) == 1


async def test_a_private_shell_line_is_approved_interrupted_and_kept_from_the_model(chat, model, home):
    seen = await chat()
    seen.say("!!echo private", "!touch made")
    await eventually(lambda: seen.status.question)
    seen.link.answer(seen.status.question.id, "4")
    seen.say("!!sleep 60")
    await eventually(lambda: any("sleep" in view.subject for view in seen.of(CallView)))
    seen.link.interrupt()
    model.script("Hello.")
    seen.say("hello")
    await seen.at_rest(1)
    done = [view for view in seen.of(CallView) if view.done]
    assert [view.problem for view in done] == ["", "denied", "interrupted"] and done[0].output == "private"
    assert [without_time(message.as_sent) for message in model.requests[0].messages] == ["hello"]
    assert not (home.workspace / "made").exists()


async def test_attachments(chat, model, home):
    lay_out(home.path, {".env": "ACME_API_KEY=abcdef0123456789\n"})
    files = {"a.txt": "\ufeffone\r\nabcdef0123456789\r\n", "my dir/b.txt": "two", "private.txt": "three", "bin": "\0"}
    lay_out(home.workspace, files)
    seen = await chat()
    seen.say("see @bin")
    await seen.told("Name it without the @")
    model.script("Read.")
    line = 'see @a.txt, @"my dir/b.txt" @"my dir" @gone.txt me@a.txt @property [Pasted]'
    seen.link.submit(Draft(line, (("[Pasted]", "@private.txt"),)))
    await seen.at_rest(1)
    [message] = model.requests[0].messages
    assert message.text.endswith("@private.txt") and message.context.count("<attached") == 3
    assert '"a.txt">\none\n' in message.context and "two" in message.context
    assert "three" not in message.context and "abcdef0123456789" not in message.context
    assert [notice.text for notice in seen.of(Notice) if "no file" in notice.text] == [
        "There is no file gone.txt, so it was not attached."
    ]


async def test_a_failure_a_retry_and_a_new_session_in_mid_turn(chat, model, open_session):
    seen = await chat()

    def half(request):
        request.emit(Delta("text", "Half"))
        raise ProviderError("The key was refused.", status=401)

    model.script(half, held(asyncio.Event(), ""), "Fresh.")
    seen.say("one")
    await seen.told("key was refused")
    await seen.at_rest(1)
    seen.say("/retry")
    await eventually(lambda: len(model.requests) == 2)
    assert seen.of(Loaded)[-1] == Loaded("rewound", (Said("one"),))
    seen.say("/clear", "two")
    await seen.told("Fresh.")
    assert sent(model.requests[-1]) == ["two"] and seen.of(Loaded)[-1] == Loaded("cleared", ())
    await eventually(lambda: not seen.session.history.in_turn)


async def test_a_switch_just_as_the_status_goes_stale_does_not_hang(chat):
    seen = await chat()
    for number in range(3):
        await asyncio.sleep(0.15)  # into the status's idle wait
        seen.say(f"/model m{number}", "/new")
        await eventually(lambda number=number: len(seen.of(Loaded)) == number + 2)
    assert seen.status.model == "m2"


async def test_a_slash_command_passes_a_slow_shell_line(chat, monkeypatch):
    monkeypatch.setattr("hermes_builtins.frontends.terminal_chat.live.local.PATIENCE_SECONDS", 0.2)
    seen = await chat()
    seen.say("!sleep 60", "/status")
    await seen.told("Workspace")
    seen.say("/stop")
    await seen.told("Interrupted")


async def test_completion(chat, home):
    lay_out(home.workspace, {"Src/a b.py": "", "Src/.hidden": ""})
    seen = await chat()

    async def completed(text):
        return [text[: len(text) - choice.replaces] + choice.text for choice in await seen.link.complete(text)]

    assert await completed("/RET") == ["/retry"]
    assert (await completed("/busy q"))[0] == "/busy queue"
    assert (await completed("/model "))[0] == "/model scripted" and "/model anthropic:" in await completed("/model an")
    assert (await completed("see @s"))[0] == "see @Src/" and await completed("!cat Src/") == ['!cat "Src/a b.py"']
    assert await completed("see \0/") == []


async def test_every_event_is_plain_data(chat, model):
    seen = await chat()
    model.script(call("write_file", path="a", content="one\n"), "Done.")
    seen.say("write")
    await seen.at_rest(1)
    assert "+one" in json.dumps(seen)


async def test_an_overwrite_with_the_same_text_shows_no_change(chat, model):
    seen = await chat()
    model.script(call("write_file", path="a", content="one\n"), call("write_file", path="a", content="one\n"), "Done.")
    seen.say("write")
    await seen.at_rest(1)
    assert [(view.subject, view.diff) for view in seen.of(CallView) if view.done] == [
        ("a", "+one"),
        ("a (unchanged)", ""),
    ]


async def test_the_answer_is_shown_when_another_process_takes_the_message(chat, model, open_session, monkeypatch):
    monkeypatch.setattr("hermes_builtins.frontends.terminal_chat.live.live_session.BUSY_SECONDS", 0.1)
    seen = await chat()
    model.script("Ready.", "Hello.")
    seen.say("Start.")
    await seen.at_rest(1)
    other = await open_session(resume=seen.session.id)
    async with other.hold():
        seen.say("Hi.")
        await seen.told("is running in process")
        await other.run()
    await seen.told("Hello.")
    assert [event.text for event in seen.of(Replied)] == ["Ready.", "Hello."]
    assert "error" not in [notice.kind for notice in seen.of(Notice)]


async def test_a_message_stays_on_the_screen_that_is_redrawn_for_another_process(chat, model, open_session):
    seen = await chat()
    model.script("Ready.", "Hello.")
    seen.say("Start.")
    await seen.at_rest(1)
    await seen.link._live.turns.until_idle()  # the driver may hold the session once more
    await (await open_session(resume=seen.session.id)).append(Note("other", "note"))
    seen.say("Hi.")
    await seen.at_rest(2)
    assert Said("Hi.") in seen[seen.index(seen.of(Loaded)[-1]) :]


async def test_a_remark_leaves_the_command_running_and_can_be_taken_back(chat, model):
    seen = await chat()
    model.script(call("terminal", command="echo begun; sleep 60"), "Heard.")
    seen.say("first")
    await eventually(lambda: seen.status.can_detach)
    seen.say("kept", "dropped")
    await eventually(lambda: len(seen.status.queued) == 2)
    seen.link.submit(TAKE_BACK)
    await eventually(lambda: seen.of(ToInput) == [ToInput("dropped")])
    seen.link.submit(DETACH)
    await seen.at_rest(1)
    assert sent(model.requests[1]) == ["first", "kept"] and seen.of(CallView)[-1].is_detached
    await eventually(lambda: [item.status for item in seen.status.work] == ["running"])


async def test_plan_and_detach_do_not_wait_for_a_shell_line(chat, monkeypatch):
    monkeypatch.setattr("hermes_builtins.frontends.terminal_chat.live.local.PATIENCE_SECONDS", 600)
    seen = await chat()
    seen.say("!echo begun; sleep 60")
    await eventually(lambda: seen.of(Output))
    seen.link.submit(TOGGLE_PLAN)
    await eventually(lambda: seen.status.mode == "plan")
    seen.say("/detach")
    await eventually(lambda: seen.status.work)


@pytest.mark.parametrize("words", ["use Trash", "yes, but not there", "1 moment", "once more?"])
async def test_words_refuse_an_approval_and_reach_the_model(chat, model, home, words):
    seen = await chat()
    model.script(call("terminal", command="touch made"), "Right.")
    seen.say("make it")
    await eventually(lambda: seen.status.question)
    seen.link.answer(seen.status.question.id, words)
    await seen.at_rest(1)
    assert f'said: "{words}".' in model.results[0]["error"]
    assert not (home.workspace / "made").exists()


async def test_a_rules_refusal_is_explained_and_the_users_own_is_not(chat, model, home):
    home.configure(approvals={"mode": "manual", "ask": ["touch *"], "deny": ["git push*"]})
    seen = await chat()
    model.script(call("terminal", command="git push"), call("terminal", command="touch a"), "I may not.")
    seen.say("Ship it")
    await eventually(lambda: seen.status.question)
    seen.link.answer(seen.status.question.id, "4")
    await seen.at_rest(1)
    by_rule, by_user = (printed(view) for view in seen.of(CallView) if view.done)
    assert "[denied]" in by_rule[0] and "approvals.deny" in "".join(by_rule[1:])
    assert "Do not try" not in "".join(by_rule) and len(by_user) == 1
