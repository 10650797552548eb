"""The receipt in the command, the library and the screens' transcript. The other frontends' own tests have it too."""

import json

from hermes import Receipt, Record, TurnEnded
from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live.link import Notice, Replied
from hermes_builtins.frontends.terminal_chat.live.transcript import Transcript
from hermes_sdk import Agent, Runtime
from tests.helpers import invoke

LINE = "Receipt: 1 file changed: a.txt (added) · no test run seen"


def test_a_one_shot_run_has_it_on_stderr_and_in_its_json(home, model, monkeypatch):
    monkeypatch.chdir(home.workspace)
    model.script(call("write_file", path="a.txt", content="a"), "Done.")
    run = invoke(home, "-z", "go", scripted=model)
    assert (run.stdout, run.stderr) == ("Done.\n", f"{LINE}\n")
    model.script(call("write_file", path="b.txt", content="b"), "Done.")
    run = invoke(home, "-z", "go", "--json", scripted=model)
    *_, ended, result = map(json.loads, run.stdout.splitlines())
    assert ended["receipt"] == result["receipt"] and result["receipt"]["details"]["files"] == {"b.txt": "added"}


async def test_the_librarys_result_has_it(home, model, monkeypatch):
    monkeypatch.chdir(home.workspace)
    model.script(call("write_file", path="a.txt", content="a"), "Done.")
    async with Runtime(home.path, plugins={"scripted": model}) as runtime:
        result = await Agent("writer", toolsets=["file"]).run("Go.", runtime=runtime)
    assert (result.output, result.receipt.text) == ("Done.", LINE)


def test_the_screens_show_it_under_the_answer(home):
    ended = Record(9, 0, TurnEnded("completed", "Done.", receipt=Receipt(LINE)))
    assert list(Transcript(home.profile()).read(ended)) == [Replied("Done."), Notice(LINE)]
