"""What the conformance suite runs: it does with Hermes's commands and a session what a user would."""

import json
import os
import sys
import tempfile
from pathlib import Path

from hermes import Session
from hermes.cli import _Root
from hermes.testing import ScriptedModel, TemporaryHome

# It follows the redirects, as the browser of a person who agrees would.
BROWSER = f"{sys.executable} -S -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' %s"


def hermes(home, *arguments):
    _Root(home.profile()).main(["mcp", *arguments], standalone_mode=False)


def call_each_tool(home):
    async def calls():
        async with await Session.open(profile, workspace=home.workspace) as session:
            names = [name for name in session.tools if name.startswith("mcp_")]
            return [await session.call_tool(name, {"a": 1, "b": 2} if "add" in name else {}) for name in names]

    profile = home.profile(scripted=ScriptedModel())
    return [result.content for result in profile.run(calls())]


def main(folder, url, scenario, given):
    os.environ["BROWSER"] = BROWSER
    home, entry = TemporaryHome(Path(folder)), {"url": url}
    if scenario.startswith("auth/"):
        entry |= {"auth": "oauth", "oauth": {key: given[key] for key in given.keys() & {"client_id", "client_secret"}}}
        if scenario.endswith("cimd"):
            entry["oauth"]["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
        if "client-credentials" in scenario:
            entry["oauth"]["grant_type"] = "client_credentials"
    home.configure(mcp_servers={"s": entry})
    hermes(home, "login" if "auth" in entry and "grant_type" not in entry["oauth"] else "test", "s")
    if "hermes mcp login" in str(results := call_each_tool(home)):
        hermes(home, "login", "s")
        results = call_each_tool(home)
    print(results)
    return any("error" in json.loads(result) for result in results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
        sys.exit(main(folder, sys.argv[-1], os.environ["MCP_CONFORMANCE_SCENARIO"], context))
