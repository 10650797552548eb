"""A visit to the dashboard in Chromium."""

import json
import re
import shutil
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from tests.plugins.frontends.dashboard.running import dashboard

expect = pytest.importorskip("playwright.sync_api", reason="needs the extra `browser`").expect
IN_CHROMIUM = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")]
DRAWN_PAGE = "main > div:not([aria-busy])"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)

# Sends the start of a reply, and the rest once a file appears.
HESITANT = """
import asyncio, pathlib
from hermes import Delta, Reply, hookimpl

@hookimpl
async def wrap_request(request, proceed):
    if getattr(request.messages[-1], "text", "") != "Take your time":
        return await proceed(request)
    request.emit(Delta("text", "So *far*"))
    while not pathlib.Path("finish").exists():
        await asyncio.sleep(0.05)
    return Reply("So *far*, so good.")
"""


class App:
    def __init__(self, served, page):
        self.home, self.endpoint, self.url, self.page = served.home, served.endpoint, served.url, page

    def open(self, place):
        address = f"{self.url}#/{place}"
        with self.leaving() if address != self.page.url else nullcontext():
            self.page.goto(address)
        expect(self.page.locator(f"nav a[data-page={place.split('/')[0]}]")).to_have_attribute("aria-current", "page")
        expect(self.page.locator(DRAWN_PAGE)).to_be_visible()

    def follow(self, link):
        with self.leaving():
            link.click()

    @contextmanager
    def leaving(self):
        """Waits for the next page. The old one stays for a moment after a click, and may hold the same words."""
        self.page.evaluate("document.querySelector('main > div')?.setAttribute('data-left', '')")
        yield
        expect(self.page.locator(f"{DRAWN_PAGE}:not([data-left])")).to_be_visible()

    def hermes(self, *arguments):
        done = self.home.run(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def submit(self, label, stays=False, **fields):
        dialog = self.page.get_by_role("dialog").last
        for name, value in fields.items():
            dialog.get_by_label(name, exact=True).fill(value)
        self.press(label, dialog)
        if not stays:
            expect(self.page.get_by_role("dialog")).to_have_count(0)

    def say(self, text, *script):
        self.endpoint.script(*script)
        self.page.get_by_label("Message", exact=True).fill(text)
        self.page.keyboard.press("Enter")
        self.page.wait_for_url(re.compile("#/chat/."))
        return self.page.url.rpartition("/")[2]

    def attach(self, *files):
        """Each is a name and its bytes."""
        with self.page.expect_file_chooser() as chooser:
            self.press("Attach files")
        kind = "application/octet-stream"
        chooser.value.set_files([{"name": name, "mimeType": kind, "buffer": data} for name, data in files])

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)


@contextmanager
def serving(browser, home, endpoint, *options):
    """`hermes dashboard` on this home."""
    with dashboard(process := home.start(*options, "dashboard", "--port", "0")) as link:
        url = link.partition("#")[0]
        yield SimpleNamespace(home=home, endpoint=endpoint, link=link, url=url, browser=browser, process=process)


@contextmanager
def visiting(served, **options):
    """Fails the test if the page throws, breaks its policy, or asks another address for anything."""
    faults = []
    with served.browser.new_context(reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith((served.url, "data:")) or faults.append(sent.url))
        page.goto(served.link)
        yield App(served, page)
    assert not faults
