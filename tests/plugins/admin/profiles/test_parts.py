"""A plugin handles its own files in a distribution, through the hook that jobs and MCP servers use."""

import json

from hermes_builtins.lib.distribution_parts import DistributionPart
from hermes_builtins.lib.sources.api import File
from tests.helpers import invoke, lay_out, plugin


class Feeds(DistributionPart):
    live_files = ("feeds.txt",)

    def describe(self, files, config, is_install):
        return [f"Reads the feed {url}" for url in files["feeds.txt"].data.decode().split()]

    def merge(self, name, base, ours, theirs):
        return File(b" ".join(sorted({*ours.data.split(), *theirs.data.split()}))), ["joined the feeds"]


def test_a_plugins_part_is_shown_and_merged(home, tmp_path):
    feeds = plugin(distribution_parts=lambda: {"feeds": Feeds()})
    lay_out(tmp_path / "bot", {"SOUL.md": "", "feeds.txt": "a"})
    assert "Reads the feed a" in invoke(home, "profile", "install", str(tmp_path / "bot"), "-y", feeds=feeds).output
    installed = home.path / "profiles/bot/feeds.txt"
    installed.write_text("a mine")
    lay_out(tmp_path / "bot", {"feeds.txt": "a b"})
    shown = invoke(home, "profile", "update", "bot", "-y", feeds=feeds).output
    assert "joined the feeds" in shown and "Reads the feed b" in shown
    assert installed.read_text() == "a b mine"


def test_jobs_and_servers_are_shown_though_their_plugins_are_off_here(home, tmp_path):
    home.configure(plugins={"disabled": ["cron", "mcp", "config"]})
    job = {"prompt": "Report.", "schedule": "every 1h", "enabled": True}
    servers = {"mcpServers": {"notes": {"command": "notes-server"}}}
    lay_out(tmp_path / "bot", {"SOUL.md": "", "cron/daily.json": json.dumps(job), "mcp.json": json.dumps(servers)})
    shown = invoke(home, "profile", "install", str(tmp_path / "bot"), "-y").output
    assert "Job daily" in shown and "MCP server notes runs" in shown
    [stored] = json.loads((home.path / "profiles/bot/cron/jobs.json").read_text())["jobs"]
    assert stored["enabled"] is False


def test_the_summary_says_when_it_has_cut_a_jobs_prompt(home, tmp_path):
    job = {"prompt": "Report.\n\n" + "Then more. " * 30, "schedule": "every 1h"}
    lay_out(tmp_path / "bot", {"SOUL.md": "", "cron/daily.json": json.dumps(job)})
    shown = invoke(home, "profile", "install", str(tmp_path / "bot"), "-y").output
    assert "Report. Then more." in shown
    assert "... (it goes on)" in shown


def test_each_installer_points_to_the_other(home, tmp_path):
    lay_out(tmp_path, {"bot/distribution.yaml": "name: bot", "kit/commands/go.md": "Go."})
    assert "`hermes profile install`" in str(invoke(home, "plugins", "install", tmp_path / "bot").exception)
    assert "`hermes plugins install`" in str(invoke(home, "profile", "install", tmp_path / "kit").exception)
