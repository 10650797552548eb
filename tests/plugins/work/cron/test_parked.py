"""A run that waits for an approval ends, is stored and is delivered, whoever answers."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from hermes import Answer, Mail, ProviderError, Session
from hermes.questions import open_questions
from hermes.testing import call
from hermes_builtins.work.cron.scheduler import Scheduler
from tests.helpers import invoke, plugin
from tests.plugins.work.cron.files import put, stored

RISKY = "rm -rf ../../old-logs"


@pytest.fixture
def parked(home, model):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    put(home, {"deliver": "pager"})
    sent = []
    plugins = {"scripted": model, "pager": plugin(deliver_result=lambda text: sent.append(text) or True)}

    def hermes(*arguments):
        return invoke(home, *arguments, **plugins)

    def run(work):
        profile = home.profile(**plugins)

        async def main():
            store = await profile.store()
            [(session, record)] = await open_questions(store)
            await work(profile, store, session, record.entry.id)

        profile.run(main())

    def runs():
        found = json.loads(hermes("cron", "history", "--json").stdout)
        return [(run["status"], (home.path / run["output"]).read_text().splitlines()[-1]) for run in found]

    model.script(call("terminal", command=RISKY))
    hermes("cron", "run", "j0")
    assert [status for status, _ in runs()] == ["parked"] and "waits for an approval" in sent.pop()
    return SimpleNamespace(hermes=hermes, run=run, runs=runs, sent=sent)


def question_id(parked):
    return json.loads(parked.hermes("approvals", "list", "--json").stdout)[0]["id"]


@pytest.mark.parametrize("word", ["approve", "deny"])
def test_the_command_that_answers_ends_the_run(home, model, parked, word):
    model.script("Tidied.")
    parked.hermes("approvals", word, question_id(parked))
    assert parked.runs() == [("ok", "Tidied.")] and parked.sent == ["j0:\nTidied."]
    assert (stored(home)["jobs"][0]["last_status"], stored(home)["jobs"][0]["last_error"]) == ("ok", None)
    parked.hermes("cron", "tick")
    assert len(parked.sent) == 1


def test_a_later_turn_in_its_session_is_no_result(model, parked):
    async def chat(profile, store, id, question):
        async with await Session.resume(profile, id) as session:
            await session.post(Answer(question, "once"))
            await session.run()
            await session.send("Thanks.")

    model.script("Tidied.", "You are welcome.")
    parked.run(chat)
    assert parked.runs() == [("ok", "Tidied.")] and parked.sent == ["j0:\nTidied."]


def test_the_scheduler_carries_on_when_the_answer_was_only_posted(model, parked):
    parked.hermes("cron", "tick")
    assert parked.runs()[0][0] == "parked" and not parked.sent
    parked.run(lambda profile, store, id, question: store.post(id, Mail(Answer(question, "once"))))
    model.script("Tidied.")
    parked.hermes("cron", "tick")
    assert parked.runs() == [("ok", "Tidied.")] and parked.sent == ["j0:\nTidied."]


@pytest.mark.parametrize(
    ("end", "words"),
    [(lambda store, id: store.post(id, Mail(None)), "Interrupted"), (lambda store, id: store.delete(id), "deleted")],
)
def test_a_run_that_is_stopped_or_deleted_fails(parked, end, words):
    parked.run(lambda profile, store, id, question: end(store, id))
    parked.hermes("cron", "tick")
    [(status, text)] = parked.runs()
    assert status == "error" and words in text and parked.sent == [f"j0 failed:\n{text}"]


def test_it_outlasts_newer_runs_and_leaves_their_status(home, model, parked):
    home.configure(cron={"output_retention": 1})
    model.script(ProviderError("No credit."), "Tidied.")
    parked.hermes("cron", "run", "j0")
    assert [status for status, _ in parked.runs()] == ["error", "parked"]
    parked.hermes("approvals", "approve", question_id(parked))
    assert parked.runs()[1] == ("ok", "Tidied.") and stored(home)["jobs"][0]["last_status"] == "error"


def test_a_run_that_an_earlier_release_parked_ends_too(model, parked):
    async def as_it_was_stored(profile, store, id, question):
        await store.set_state(*(state._replace(value=None) for state in await store.list_state("cron", "parked/")))

    parked.run(as_it_was_stored)
    model.script("Tidied.")
    parked.hermes("approvals", "approve", question_id(parked))
    assert parked.runs() == [("ok", "Tidied.")] and parked.sent == ["j0:\nTidied."]


def test_schedulers_that_race_the_answer_deliver_once(model, parked):
    async def race(profile, store, id, question):
        async def look_until_delivered():
            scheduler = Scheduler(profile, lambda _: None)
            while not parked.sent:
                await asyncio.gather(*await scheduler.start_due(), asyncio.sleep(0.005))

        await store.post(id, Mail(Answer(question, "once")))
        await asyncio.wait_for(asyncio.gather(*(look_until_delivered() for _ in range(3))), 30)

    model.script("Tidied.")
    parked.run(race)
    assert parked.runs() == [("ok", "Tidied.")] and parked.sent == ["j0:\nTidied."]


def test_a_run_goes_on_after_its_subagent_was_answered(home, model):
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    put(home, {})

    def step(request):
        if request.session.parent:
            return call("terminal", command=RISKY) if len(request.messages) == 1 else "Removed."
        if len(request.messages) == 1:
            return call("delegate_task", goal="Tidy.")
        return "Tidied." if "Removed." in str(request.messages) else "Waiting."

    async def answer_only_the_subagent(profile):
        [(id, record)] = await open_questions(await profile.store())
        async with await Session.resume(profile, id) as child:
            await child.post(Answer(record.entry.id, "once"))
            await child.run()

    model.script(*[step] * 8)
    assert "parked" in invoke(home, "cron", "run", "j0", scripted=model).stderr
    profile = home.profile(scripted=model)
    profile.run(answer_only_the_subagent(profile))
    invoke(home, "cron", "tick", scripted=model)
    [run] = json.loads(invoke(home, "cron", "history", "--json").stdout)
    assert run["status"] == "ok" and "Tidied." in (home.path / run["output"]).read_text()
