import functools
import subprocess

import pytest

from hermes import Answer
from hermes_builtins.terminal.sandbox import landlock
from tests.helpers import plugin

pytest.register_assert_rewrite("hermes_builtins.terminal.contract")


@functools.cache
def works(engine):
    if engine == "landlock":
        return landlock.abi() >= landlock.OLDEST_ABI
    return subprocess.run("bwrap --unshare-user --ro-bind / / true", shell=True, capture_output=True).returncode == 0


@pytest.fixture(params=["bubblewrap", "landlock"])
def engine(request):
    if not works(request.param):
        pytest.skip(f"{request.param} does not work here")
    return request.param


@pytest.fixture
def user(home):
    return home.path.parent


@pytest.fixture
def put(user):
    """Write a file in the user's home."""

    def put(name, text="private"):
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text(text)
        return user / name

    return put


@pytest.fixture
def start(home, open_session):
    """Tools with this `sandbox` section. Questions gather in `.asked`, and get `.answer`; notices in `.told`."""
    from hermes_builtins.terminal.contract import Tools

    async def start(engine="auto", workspace=None, **sandbox):
        async def answer_question(question):
            tools.asked.append(question.verdicts[0])
            return Answer(question.id, tools.answer)

        home.configure(sandbox={"engine": engine, **sandbox}, plugins={"disabled": ["approvals", "checkpoints"]})
        person = plugin(answer_question=answer_question)
        tools = Tools(await open_session({"person": person}, workspace=workspace or home.workspace))
        tools.asked, tools.answer, tools.told = [], "deny", []
        tools.session.notify = tools.told.append
        return tools

    return start
