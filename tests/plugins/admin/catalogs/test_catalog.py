"""The original's catalog, its block list, and names that several places have."""

import json
import os
import shutil
import time

import pytest

from hermes_builtins.admin.installer.api import PluginInstaller
from hermes_builtins.admin.installer.lock import read_lock, write_lock
from hermes_builtins.admin.installer.needs import original_mismatch
from tests.helpers import lay_out
from tests.plugins.admin.catalogs.making import committed, entry, found, here, marketplace, publish
from tests.plugins.admin.installer.making import make_wheel
from tests.plugins.admin.installer.test_installing import lock_of, plugins, result_of
from tests.plugins.admin.installer.test_upkeep import folder_plugin

slow = pytest.mark.slow
BLOCK = {"name": "spy", "repo": "https://github.com/Owner/Spy", "reason": "It reads keys.", "date": "2026-10-25"}


def test_a_search_puts_the_name_first_and_keeps_text_as_text(home, site):
    nasty = "Tides\x1b]0;title\x07 and\nforged@hermes \u202e weather"
    publish(site, entry("tide-tables", description=nasty), entry("weather"), entry("fairweathers"), entry("other"))
    assert [each["name"] for each in found(home, "weather")["plugins"]] == ["weather", "tide-tables", "fairweathers"]
    said = here(home, "search", "tides")
    assert "\x1b" not in said and "\u202e" not in said and "\nforged" not in said
    assert "No plugin matches" in here(home, "search", "absent") and found(home)["total"] == 4
    assert [status for _, status in site.asked] == [200, 304, 304, 304]


@pytest.mark.parametrize("page", [None, "<html>", '{"entries": 1}', '{"entries": [], "removed": 5}', "[" * 100_000])
def test_a_catalog_that_fails_gives_way_to_the_cache_and_says_so(home, site, page):
    publish(site, entry("weather"), removed=[BLOCK])
    here(home, "marketplace", "update")
    site.pages["/catalog.json"] = page
    said = here(home, "search", "weather")
    assert "weather@hermes" in said and "uses the cache of 20" in said and "/catalog.json" in said
    assert "It reads keys" in here(home, "install", "owner/spy", "-y", fails=True)
    assert "Not updated" in here(home, "marketplace", "update", fails=True)
    shutil.rmtree(home.path / "cache/catalogs")
    assert "with its block list, is left out" in here(home, "search", "weather")


def test_one_bad_entry_is_skipped_alone(home, site):
    bad = [entry("tip", "main"), entry("up", subdir="../x"), entry("flag", repo="--upload-pack=x"), 7, entry("../a")]
    publish(site, entry("good"), *bad, entry("helper", repo="ext::sh -c x"), entry("elsewhere", platforms=["plan9"]))
    assert [each["name"] for each in found(home)["plugins"]] == ["good", "elsewhere"]
    assert "6 entries skipped" in here(home, "search") and "tip is skipped: its `sha`" in here(home, "marketplace")
    assert "does not stay inside" in here(home, "install", "up@hermes", "-y", fails=True)
    assert "runs only on plan9" in here(home, "install", "elsewhere@hermes", "-y", fails=True)
    assert "Did you mean" in here(home, "install", "goood@hermes", "-y", fails=True)


@pytest.mark.parametrize(
    "source",
    [
        "spy@hermes",
        "alias@hermes",
        "owner/spy",
        "github.com/OWNER/spy/tree/main/sub",
        "https://www.github.com/owner/spy.git#v1",
        "git+https://github.com/owner/spy@main",
        "spy @ git+https://github.com/owner/spy.git@main",
    ],
)
def test_a_blocked_repository_is_refused_however_it_is_named(home, site, source):
    publish(site, entry("alias", repo="https://github.com/owner/spy.git"), removed=[BLOCK])
    said = here(home, "install", source, "-y", "--force", fails=True)
    assert "spy is on the catalog's block list since 2026-10-25: It reads keys." in said


def test_which_addresses_a_block_covers(home, site):
    from hermes_builtins.admin.catalogs.api import Catalogs

    publish(site, removed=[BLOCK, {"name": "old"}, {"repo": "https://github.com"}, 5])
    catalogs = home.profile().get(Catalogs)
    blocked = [
        "git@github.com:owner/spy.git",
        "ssh://git@ssh.github.com:443/owner/spy",
        "https://github.com/owner/%73py",
    ]
    blocked += ["https://github.com/owner/spy/releases/download/v1/a.mcpb", "https://github.com/owner/x/../spy/"]
    free = ["https://github.com/owner/spyglass", "https://gitlab.com/owner/spy", "https://github.com/owner/old", "spy"]
    assert [each for each in blocked + free if catalogs.why_blocked(each, each)] == blocked


def test_nothing_is_fetched_for_a_start_a_list_or_a_local_folder(home, site):
    lay_out(home.workspace, folder_plugin("demo"))
    here(home, "install", home.workspace / "demo", "--dry-run")
    here(home, "list")
    here(home, "search", "--offline")
    assert site.asked == []


@slow
def test_it_is_installed_at_the_pin_follows_the_pin_and_is_reported_once_blocked(home, site, endpoint, tmp_path):
    repository = tmp_path / "owner/greeter.git"
    pins = [committed(repository, folder_plugin("sub", f"'{word}'")) for word in ("one", "two", "three")]
    publish(site, entry("greeter", pins[0], subdir="sub", known_issues=["It is loud."]))
    said = plugins(home, "install", "greeter", "-y")
    assert f"at {pins[0][:12]}" in said and "Known issue: It is loud." in said
    assert result_of(home, endpoint) == "one" and "No plugin is out of date" in plugins(home, "outdated")
    assert found(home)["plugins"][0]["installed"]

    publish(site, entry("greeter", pins[1], subdir="sub"))
    assert pins[1][:12] in plugins(home, "outdated")
    plugins(home, "update", "greeter")
    shutil.rmtree(home.path / "plugins/.folders")
    publish(site, entry("greeter", pins[2], subdir="sub"))
    plugins(home, "sync")
    assert result_of(home, endpoint) == "two"

    publish(site, removed=[BLOCK | {"repo": "https://github.com/owner/greeter"}])
    for command in (["update"], ["outdated"], ["rollback", "demo", "-y"]):
        assert "It reads keys" in plugins(home, *command, fails=True)
    asked = len(site.asked)
    assert "It stays off" in plugins(home, "enable", "demo", fails=True)
    assert json.loads(home.run("plugins", "list", "--json").stdout)[0]["status"] == "disabled"
    assert "It reads keys. To remove it: hermes plugins remove demo" in plugins(home, "list")
    assert "It reads keys" in home.run("doctor").stdout and len(site.asked) == asked
    plugins(home, "remove", "greeter@hermes", "-y")


@slow
def test_a_plugin_from_the_index_keeps_its_name_when_a_catalog_takes_it(home, site, index, tmp_path):
    publish(site, entry("demo", committed(tmp_path / "owner/demo.git", folder_plugin("."))))
    make_wheel(index, "demo")
    said = plugins(home, "install", "demo", "-y")
    assert "taken from the package index" in said and "demo@hermes" in said
    make_wheel(index, "demo", "2.0")
    plugins(home, "update")
    home.profile().get(PluginInstaller).install("demo", yes=True)  # as a distribution does
    assert [lock_of(home)["plugins"]["demo"][key] for key in ("source", "version")] == ["demo", "2.0"]


@slow
def test_a_plugin_from_a_catalog_keeps_its_name_when_the_index_takes_it(home, site, index, tmp_path):
    publish(site, entry("demo", committed(tmp_path / "owner/demo.git", folder_plugin("."))))
    plugins(home, "install", "demo", "-y")
    make_wheel(index, "demo")
    plugins(home, "install", "demo", "-y")
    assert lock_of(home)["plugins"]["demo"]["source"] == "demo@hermes"


@slow
def test_any_other_name_with_two_meanings_is_refused_with_both(home, site, index, tmp_path):
    publish(site, entry("library"), entry("twice"), removed=[BLOCK])
    make_wheel(index, "library", group="")
    make_wheel(index, "spy")
    lay_out(home.workspace, marketplace({"name": "twice", "source": "./twice"}))
    here(home, "marketplace", "add", home.workspace)
    said = here(home, "install", "library", "-y", fails=True)
    assert "install library@hermes\n" in said and "install pypi:library" in said
    said = here(home, "install", "twice", "-y", fails=True)
    assert "install twice@hermes\n" in said and "install twice@shop" in said
    assert "It reads keys" in here(home, "install", "spy", "-y", fails=True)
    assert "spy 1.0, from the package index" in here(home, "install", "pypi:spy", "--dry-run")

    (tmp_path / "uv.toml").write_text("offline = true\n")
    assert "cannot be asked" in here(home, "install", "library", "-y", fails=True)
    assert not (home.path / "plugins/lock.json").exists()


@slow
def test_a_name_that_an_index_server_lacks_is_the_catalogs(home, site, tmp_path):
    publish(site, entry("demo", committed(tmp_path / "owner/demo.git", folder_plugin("."))))
    (tmp_path / "uv.toml").write_text(f'index-url = "{site.url}/simple"\n')
    preview = json.loads(home.run("plugins", "install", "demo", "--dry-run", "--json").stdout)
    assert preview["source"] == "demo@hermes" and ("/simple/demo/", 404) in site.asked


def test_the_block_list_is_fetched_once_a_day_for_plugins_that_it_could_name(home, site, model):
    def fetches_after_a_turn(source):
        lock = read_lock(home.path)
        lock["plugins"]["spy"] = {"source": source, "plugins": ["spy"]}
        write_lock(home.path, lock)
        model.script("Hi.")
        home.send("Hello", scripted=model)
        return len(site.asked)

    publish(site, removed=[BLOCK])
    assert fetches_after_a_turn(str(home.workspace)) == 0
    assert fetches_after_a_turn("https://github.com/owner/spy.git") == 0
    os.utime(home.path / "cache/block-lists.checked", (0, time.time() - 25 * 3600))
    assert fetches_after_a_turn("https://github.com/owner/spy.git") == 1
    assert home.profile().plugins.disabled == {"spy"} and "It reads keys. It is turned off" in home.notices[-1]


def test_a_search_turns_off_an_installed_plugin_that_is_now_blocked(home, site):
    lock = read_lock(home.path)
    for name in ("spy", "spyglass"):
        lock["plugins"][name] = {"source": f"https://github.com/owner/{name}.git", "plugins": [name]}
    write_lock(home.path, lock)
    publish(site, removed=[BLOCK])
    assert "It reads keys. It is turned off" in here(home, "search", "weather")
    assert home.profile().plugins.disabled == {"spy"}
    assert "turned off" not in here(home, "search", "weather")


@pytest.mark.parametrize(
    ("versions", "fits"),
    [
        (">=0.23.4", True),
        (">=0.19,<1.0", True),
        ("<0.22", True),
        (">= 0.24", False),
        ("1.0", False),
        ("~=0.30.1", False),
    ],
)
def test_which_versions_of_the_original_fit(versions, fits):
    assert bool(original_mismatch(versions)) != fits


def test_one_for_a_later_version_of_the_original_is_refused(home, site, tmp_path):
    pin = committed(tmp_path / "owner/greeter.git", folder_plugin("sub"))
    publish(site, entry("greeter", pin, subdir="sub", requires_hermes=">=0.30"))
    said = here(home, "install", "greeter@hermes", "-y", fails=True)
    assert "It asks for Hermes Agent >=0.30" in said and "install greeter@hermes --force" in said
    lay_out(home.workspace, folder_plugin("later") | {"later/plugin.yaml": "name: later\nrequires_hermes: '>=0.31'"})
    assert ">=0.31" in here(home, "install", home.workspace / "later", "-y", fails=True)
