"""The plugin tutorial: its code is that of docs/examples/uptime, and that package works whole once it is installed."""

import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from hermes.testing import call
from tests.helpers import Terminal, lay_out, wait_until
from tests.plugins.frontends.dashboard.running import chromium

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLE = DOCS / "examples/uptime"
TOKEN = "alert-token-0123456789"
MARKUP = "<b>Closed</b>"


def files_by_step():
    """Yield the files that a reader has after each block of code. The words before a block name its file."""
    files = {}
    tutorial = (DOCS / "tutorial/plugin-tutorial.md").read_text()
    for before, code in re.findall(r"((?:.+\n)+)\n```(?:py|python|js|toml)\n((?s:.*?))^```", tutorial, re.M):
        name = re.search(r"`([\w/.]+)`:\n\Z", before)[1]
        files[name] = f"{files[name]}\n\n{code}" if name in files else code
        yield dict(files)


def test_the_tutorials_code_is_the_examples():
    *_, written = files_by_step()
    kept = [path for path in EXAMPLE.rglob("*") if path.suffix in (".py", ".js", ".css", ".toml")]
    assert written == {path.relative_to(EXAMPLE).as_posix(): path.read_text() for path in kept}


@pytest.mark.package_index  # `plugins test` resolves its dependencies
def test_a_readers_plugin_loads_after_each_new_hook_and_passes_its_test(home):
    hermes(home, "plugins", "new", "uptime")
    entry_module = None
    for files in files_by_step():
        lay_out(home.workspace / "uptime", files)
        if files.get("src/uptime/__init__.py") != entry_module:
            entry_module = files["src/uptime/__init__.py"]
            said = home.run("plugins", "check", "uptime").stdout
            assert "No problems" in said or said.count("\n  ") == said.count("Slow import") == 1, said
    assert "1 passed" in hermes(home, "plugins", "test", "uptime")


class Sites(BaseHTTPRequestHandler):
    """Two sites, of which the shop is closed, and an address for alerts."""

    def do_GET(self):
        is_closed = self.path == "/shop" and not self.server.is_shop_open
        self.answer(*((503, MARKUP) if is_closed else (200, "OK")))

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.alerts.append((self.headers["Authorization"], text))
        self.answer(200, "OK")

    def answer(self, status, reason):
        self.send_response(status, reason)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def sites():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sites) as server:
        server.alerts = []
        server.is_shop_open = False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def hermes(home, *arguments):
    done = home.run(*arguments, timeout=110)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.package_index  # for its build backend
@pytest.mark.timeout(400)
@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("chromium"), reason="needs a terminal and Chromium")
def test_the_example_is_installed_and_does_all_that_the_tutorial_says(home, endpoint, sites):
    shop = f"{sites.url}/shop"
    install_and_give_the_token(home)
    hermes(home, "config", "set", "uptime.sites", f'["{sites.url}", "{shop}"]')
    assert "every_seconds" in home.run("config", "set", "uptime.every_seconds", "often").stderr

    endpoint.script(call("uptime_check", containing="blog"), call("uptime_check", containing="SHOP"), "It is down.")
    assert "It is down." in hermes(home, "-z", "Is the shop up?")
    assert "No such site" in endpoint.results[0]["error"]
    assert endpoint.results[1] == [{"site": shop, "state": "down", "detail": f"503 {MARKUP}"}]

    hermes(home, "config", "set", "uptime.alert_url", f"{sites.url}/alerts")
    hermes(home, "config", "set", "uptime.every_seconds", "0.2")
    with home.start("gateway", "run") as gateway:
        try:
            wait_until(lambda: sites.alerts)
            use_the_page_and_the_slash_command(home, endpoint, sites)
            sites.is_shop_open = True
            wait_until(lambda: len(sites.alerts) > 1)
        finally:
            gateway.terminate()
            gateway.communicate(timeout=60)
    texts = [f"{shop} is down: 503 {MARKUP}", f"{shop} is up: 200 OK"]
    assert sites.alerts == [(f"Bearer {TOKEN}", text) for text in texts]


def install_and_give_the_token(home):
    source = shutil.copytree(EXAMPLE, home.workspace / "uptime")
    with Terminal(home, "plugins", "install", "./uptime") as terminal:
        terminal.expect("Install it")
        terminal.type("y\n")
        terminal.expect("UPTIME_ALERT_TOKEN", seconds=200)
        terminal.type(f"{TOKEN}\n")
        terminal.expect("Installed uptime 0.1.0", seconds=100)
        assert terminal.process.wait(60) == 0
    assert TOKEN not in terminal.screen + (home.path / "config.yaml").read_text()
    shutil.rmtree(source)  # so the page's script must have come with the package


def use_the_page_and_the_slash_command(home, endpoint, sites):
    from tests.plugins.frontends.dashboard.visiting import expect, serving, visiting

    with chromium() as browser, serving(browser, home, endpoint) as served, visiting(served) as app:
        app.page.get_by_label("Message", exact=True).fill("/uptime ")
        app.page.keyboard.press("Enter")
        app.sees(f"{sites.url} is up: 200 OK")

        app.follow(app.page.get_by_role("link", name="Uptime"))
        expect(app.row("/shop").get_by_role("cell")).to_contain_text([f"503 {MARKUP}", "down", re.compile("now|ago")])
        app.press("Add a site")
        app.submit("Add", stays=True, Address="blog")
        expect(app.page.get_by_role("alert")).to_contain_text("begins with http")
        app.submit("Add", Address=f"{sites.url}/blog")
        expect(app.row("/blog")).to_contain_text("200 OK")
        assert f"{sites.url}/blog" in app.hermes("config", "get", "uptime.sites", "--json")
