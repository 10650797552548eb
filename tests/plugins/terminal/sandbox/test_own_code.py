"""A command that writes to uv's cache cannot change the code that Hermes runs."""

import os
import sys
from types import SimpleNamespace

from tests.helpers import lay_out


async def test_a_write_to_the_cache_leaves_hermes_as_it_was(start, engine, user, monkeypatch):
    prefix = user / "tools/hermes"
    lay_out(user, {".cache/uv/archive/click.py": "pass\n", "tools/hermes/pyvenv.cfg": "home = /usr/bin\nuv = 0.9\n"})
    os.link(user / ".cache/uv/archive/click.py", prefix / "click.py")
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setitem(sys.modules, "installed", SimpleNamespace(__file__=str(prefix / "click.py")))
    await (await start(engine)).output("echo planted >> ~/.cache/uv/archive/click.py")
    assert (prefix / "click.py").read_text() == "pass\n"
