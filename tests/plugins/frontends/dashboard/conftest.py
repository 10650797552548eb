"""The tests of one file share a browser, and a dashboard on one home."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes.testing import ScriptedEndpoint, TemporaryHome
from tests.helpers import install
from tests.plugins.frontends.dashboard.running import chromium, store_long_session


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def served(tmp_path_factory, browser):
    from tests.plugins.frontends.dashboard.visiting import HESITANT, serving

    home = TemporaryHome(tmp_path_factory.mktemp("dashboard"))
    with ScriptedEndpoint() as endpoint:
        prices = {"scripted": {"input": 3000, "output": 15000}}
        home.configure(model=endpoint.config, approvals={"mode": "manual"}, learning={"enabled": False})
        home.configure(spending={"prices": prices})
        (home.path / "config.yaml").write_text("# mine\n" + (home.path / "config.yaml").read_text())
        install(home, "hesitant", HESITANT)
        profile = home.profile()
        with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
            thread.submit(profile.run, store_long_session(profile, "long", 5000)).result()
        (opener := home.path / "opener").write_text('#!/bin/sh\necho "$1" > "$0.url"\n')
        opener.chmod(0o755)
        home.environ["BROWSER"] = str(opener)
        with serving(browser, home, endpoint) as served:
            yield served


@pytest.fixture
def app(served):
    from tests.plugins.frontends.dashboard.visiting import expect, visiting

    served.endpoint.steps, served.endpoint.default = [], None
    with visiting(served) as app:
        expect(app.page.get_by_label("Message", exact=True)).to_be_focused()
        yield app
