"""Against a stand-in on loopback that follows OSV's API documentation."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers import invoke, lay_out, plugin

EVENTS = [{"introduced": "0"}, {"fixed": "0.9"}, {"introduced": "1.0"}, {"fixed": "1.10"}, {"fixed": "1.9"}]
AFFECTED = [{"package": {"name": "Left_Pad", "ecosystem": "PyPI"}, "ranges": [{"type": "ECOSYSTEM", "events": EVENTS}]}]
RECORDS = {
    "PYSEC-1": {"aliases": ["CVE-1", "GHSA-a"], "details": "The same flaw."},
    "GHSA-a": {
        "aliases": ["CVE-1"],
        "summary": "Pads\x1b[2J",
        "database_specific": {"severity": "HIGH"},
        "affected": AFFECTED,
    },
    "PYSEC-2": {"withdrawn": "2026-01-01T00:00:00Z"},
    "PYSEC-3": {"details": "On the last page."},
}


@pytest.fixture
def osv(home):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            queries = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["queries"]
            server.queries += queries
            status = server.statuses.pop(0) if server.statuses else 200 if self.path == "/v1/querybatch" else 404
            self.answer(status, {"results": [self.page(query) for query in queries]})

        def page(self, query):
            if query["package"] != {"name": "left-pad", "ecosystem": "PyPI"}:
                return {}
            ids = list(RECORDS)[3:] if query.get("page_token") else list(RECORDS)[:3]
            more = {} if query.get("page_token") else {"next_page_token": "next"}
            return {"vulns": [{"id": id, "modified": "2026-01-01T00:00:00Z"} for id in ids]} | more

        def do_GET(self):
            self.answer(200, {"id": (id := self.path.removeprefix("/v1/vulns/"))} | RECORDS[id])

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.queries, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        home.configure(security={"osv_url": f"http://127.0.0.1:{server.server_port}"})
        yield server
        server.shutdown()


def test_plugins_packages_are_checked_over_pages_and_aliases(home, osv):
    files = {f"{name}-1.2.dist-info/METADATA": f"Name: {name}\nVersion: 1.2\n" for name in ("left_pad", "private")}
    lay_out(home.workspace, files | {"private-1.2.dist-info/direct_url.json": '{"url": "file:///p"}'})
    installed = plugin(plugin_folders=lambda: [home.workspace])
    osv.statuses = [503]
    ran = invoke(home, "security", "audit", "--json", installed=installed)
    rows = [(row["id"], row["of"], row["severity"], row["fixed"]) for row in json.loads(ran.stdout)["vulnerabilities"]]
    assert (ran.exit_code, rows) == (1, [("GHSA-a", "plugins", "high", "1.9"), ("PYSEC-3", "plugins", "unknown", "")])
    assert {query["package"]["name"] for query in osv.queries} & {"click", "private", "hermes-kernel"} == {"click"}
    assert "Pads[2J\n  Fix: hermes plugins update" in invoke(home, "security", "audit", installed=installed).stdout


def test_a_failure_is_never_a_clean_result(home, osv):
    assert "vulnerabilities: none" in invoke(home, "security", "audit").stdout
    osv.statuses = [400]
    assert "HTTP 400), so nothing was checked" in str(invoke(home, "security", "audit").exception)
