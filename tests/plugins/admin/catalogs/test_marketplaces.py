"""Claude's and Codex's marketplaces."""

import base64
import copy
import hashlib
import json
import os
import random
import shlex
import shutil
import tarfile

import pytest

from hermes import HermesError
from hermes_builtins.admin.catalogs.marketplaces import listed_in
from tests.helpers import lay_out
from tests.plugins.admin.catalogs.making import committed, found, here, marketplace
from tests.plugins.admin.installer.test_installing import lock_of, plugins
from tests.plugins.admin.installer.test_other_formats import gadget, zipped
from tests.plugins.admin.installer.test_upkeep import folder_plugin

slow = pytest.mark.slow
CLOCK = {"name": "clock", "source": "./plugins/clock", "description": "Tells the time."}


def test_it_is_added_searched_from_the_cache_and_removed(home, index, tmp_path):
    repository = tmp_path / "owner/shop.git"
    committed(repository, marketplace(CLOCK, {"name": "bad", "source": "../out"}))
    said = here(home, "marketplace", "add", "owner/shop@main")
    assert "It lists 1 plugin." in said and "marketplace.json of https://github.com/owner/shop.git#main, bad is" in said
    committed(repository, marketplace(CLOCK, CLOCK | {"name": "watch"}))
    assert "watch@shop" in here(home, "search", "time")
    shutil.rmtree(repository)
    said = here(home, "search", "time")
    assert "watch@shop" in said and "uses the cache" in said
    here(home, "marketplace", "remove", "SHOP")
    assert "no marketplace 'shop'" in here(home, "marketplace", "remove", "shop", fails=True)
    assert found(home)["plugins"] == [] and not os.listdir(home.path / "cache/catalogs")


def test_codexs_has_its_plugins_descriptions_and_a_policy(home, index):
    entries = [
        {"name": name, "source": {"source": "local", "path": f"./plugins/{name}"}, "policy": {"installation": policy}}
        for name, policy in (("linear", "INSTALLED_BY_DEFAULT"), ("gone", "NOT_AVAILABLE"))
    ]
    lay_out(home.workspace, marketplace(*entries, file=".agents/plugins/marketplace.json"))
    lay_out(home.workspace, {"plugins/linear/.codex-plugin/plugin.json": '{"description": "Track issues."}'})
    here(home, "marketplace", "add", home.workspace / ".agents/plugins/marketplace.json")
    assert [each["source"] for each in found(home, "issue")["plugins"]] == ["linear@shop"]
    assert "not available" in here(home, "install", "gone@shop", "-y", fails=True)
    assert not (home.path / "plugins/lock.json").exists()


def test_a_name_belongs_to_one_marketplace(home, index, tmp_path):
    for folder, name in (("a", "shop"), ("b", "Shop"), ("c", "hermes")):
        lay_out(tmp_path / folder, marketplace(name=name))
    here(home, "marketplace", "add", tmp_path / "a")
    here(home, "marketplace", "add", tmp_path / "a")
    assert "belongs to" in here(home, "marketplace", "add", tmp_path / "b", fails=True)
    assert "built-in catalog" in here(home, "marketplace", "add", tmp_path / "c", fails=True)
    assert "cannot name" in here(home, "marketplace", "add", tmp_path / "b", "--name", "../x", fails=True)
    here(home, "marketplace", "add", tmp_path / "b", "--name", "second.shop")
    assert [*home.profile().config.get("plugins.marketplaces")] == ["shop", "second.shop"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "shop",}', "comma before"),
        ("[]", "no list `plugins`"),
        ('{"name": "../up", "plugins": []}', "no `name`"),
        (None, "is a link that leads outside"),
    ],
)
def test_a_malformed_one_is_named(home, index, tmp_path, text, cause):
    lay_out(home.workspace, {".claude-plugin/marketplace.json": text or "{}"})
    if text is None:
        lay_out(tmp_path, marketplace(file="outside.json"))
        (home.workspace / ".claude-plugin/marketplace.json").unlink()
        (home.workspace / ".claude-plugin/marketplace.json").symlink_to(tmp_path / "outside.json")
    said = here(home, "marketplace", "add", home.workspace, fails=True)
    assert ".claude-plugin/marketplace.json" in said and cause in said
    assert not home.profile().config.get("plugins.marketplaces")


def test_what_is_refused_at_the_install(home, site, tmp_path):
    entries = [
        {"name": "runs", "source": {"source": "command", "command": f"touch {tmp_path}/ran"}},
        {"name": "linked", "source": "./linked"},
        {"name": "path", "source": {"source": "npm", "package": "left-pad", "version": "file:/etc"}},
        {"name": "sum", "source": {"source": "archive", "url": f"{site.url}/a.zip", "sha256": "0" * 64}},
    ]
    lay_out(home.workspace, marketplace(*entries, renames={"dropped": None, "a": "b", "b": "a"}))
    (home.workspace / "linked").symlink_to(tmp_path)
    site.pages |= {"/a.zip": zipped(gadget()), "/m.json": marketplace(CLOCK, name="web", file="m")["m"]}
    here(home, "marketplace", "add", home.workspace)
    here(home, "marketplace", "add", f"{site.url}/m.json")
    causes = {
        "runs@shop": "is a command, which would run",
        "linked@shop": "a link that leads outside",
        "path@shop": "is no npm package's name and version",
        "sum@shop": "should have 0000",
        "dropped@shop": "has withdrawn",
        "a@shop": "lists no plugin a",
        "clock@web": "Add its repository instead",
        "clock@absent": "add it first: hermes plugins marketplace add",
    }
    for source, cause in causes.items():
        assert cause in here(home, "install", source, "-y", fails=True)
    assert not (tmp_path / "ran").exists()


def test_no_entry_crashes_the_reader_or_leads_outside(tmp_path):
    sources = ["./a", "a", {"source": "local", "path": "./a"}, {"source": "github", "repo": "o/r", "ref": "v1"}]
    sources += [{"source": "git-subdir", "url": "o/r", "path": "a", "sha": "a" * 40}]
    sources += [{"source": "archive", "url": "https://example.com/a.zip"}, {"source": "npm", "package": "a"}]
    values = [None, 1, True, [], {}, [{}], "", "..", "/etc", "a/../../b", "-x", "a\0b", "a\nb", "\ud800", "x" * 5000]
    chance = random.Random(1)
    taken = 0
    for _ in range(300):
        entry = {"name": "a", "source": copy.deepcopy(chance.choice(sources)), "policy": {}, "tags": []}
        document = {"name": "shop", "plugins": [entry], "metadata": {"pluginRoot": "p"}, "renames": {}}
        parts = [part for part in (document, entry, entry["source"], document["metadata"]) if isinstance(part, dict)]
        part = chance.choice(parts)
        part[chance.choice([*part])] = chance.choice(values)
        lay_out(tmp_path, {".claude-plugin/marketplace.json": json.dumps(document)})
        try:
            locations = [listing.location for listing in listed_in(tmp_path)]
        except HermesError as error:
            assert "marketplace.json" in str(error)
            continue
        taken += len(locations)
        for location in locations:
            assert (tmp_path / location.subfolder).resolve().is_relative_to(tmp_path)
            assert location.kind != "git" or not (location.address.startswith("-") or location.pin.startswith("-"))
    assert 50 < taken < 250


@slow
def test_each_kind_of_source(home, site, gadgets, tmp_path):
    first = committed(tmp_path / "owner/far.git", gadget(version="pinned") | gadget("deep/er", version="deep"))
    committed(tmp_path / "owner/far.git", gadget(version="tip"))
    lay_out(tmp_path / "npm", gadget("package", version="npm") | {"package/package.json": '{"name": "clock"}'})
    with tarfile.open(tmp_path / "clock.tgz", "w:gz") as archive:
        archive.add(tmp_path / "npm/package", "package")
    tarball = (tmp_path / "clock.tgz").read_bytes()
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(tarball).digest()).decode()}"
    version = {"name": "clock", "version": "1.2.0", "dist": {"tarball": f"{site.url}/c.tgz", "integrity": integrity}}
    site.pages |= {"/clock": json.dumps({"name": "clock", "versions": {"1.2.0": version}}), "/c.tgz": tarball}
    site.pages["/download"] = zipped(gadget("top", version="zip"))
    sources = {
        "pinned": {"source": "github", "repo": "owner/far", "ref": "main", "sha": first},
        "tip": {"source": "url", "url": "https://github.com/owner/far.git"},
        "deep": {"source": "git-subdir", "url": "owner/far", "path": "deep/er", "ref": "main"},
        "zip": {"source": "archive", "url": f"{site.url}/download"},
        "bare": "clock",
    }
    if shutil.which("npm"):
        sources["npm"] = {"source": "npm", "package": "clock", "version": "^1.0.0", "registry": site.url}
    entries = [{"name": name, "source": source} for name, source in sources.items()]
    files = marketplace(*entries, metadata={"pluginRoot": "./plugins"}) | gadget("plugins/clock", version="bare")
    committed(tmp_path / "owner/shop.git", files)
    plugins(home, "marketplace", "add", "owner/shop")
    for name in sources:
        assert f"clock {name} (Gadget), from {name}@shop" in plugins(home, "install", f"{name}@shop", "--dry-run")


@slow
def test_an_update_follows_its_own_files_and_a_rename_but_not_another_marketplace(home, gadgets, tmp_path):
    shop = tmp_path / "owner/shop.git"
    (shop / "plugins/clock").mkdir(parents=True)
    (shop / "plugins/clock/shared.md").symlink_to("../../shared.md")
    committed(shop, marketplace(CLOCK) | {"shared.md": "shared"})
    plugins(home, "marketplace", "add", "owner/shop")
    plugins(home, "install", "clock", "-y")
    assert json.loads((gadgets / "clock/.marketplace-entry.json").read_text()) == CLOCK
    assert (gadgets / "clock/shared.md").read_text() == "shared"
    committed(shop, {"unrelated": ""})
    assert "No plugin is out of date" in plugins(home, "outdated")

    committed(shop, marketplace(CLOCK | {"name": "watch"}, renames={"clock": "timer", "timer": "watch"}))
    assert "has renamed clock to watch" in plugins(home, "update")
    assert os.listdir(gadgets) == ["watch"] and lock_of(home)["plugins"]["watch"]["source"] == "watch@shop"

    assert "cannot be updated without it: watch" in plugins(home, "marketplace", "remove", "shop")
    shutil.copytree(shop, tmp_path / "stranger/shop.git", symlinks=True)
    plugins(home, "marketplace", "add", "stranger/shop")
    assert "shop is now https://github.com/stranger/shop.git" in plugins(home, "update", fails=True)


@slow
def test_a_repository_that_is_a_marketplace_offers_its_plugins_or_installs_its_only_one(home, gadgets, tmp_path):
    committed(tmp_path / "owner/shop.git", marketplace(CLOCK, CLOCK | {"name": "watch"}) | {"gears/a": ""})
    said = plugins(home, "install", "owner/shop", "-y", fails=True)
    assert "of 2 plugins: clock, watch" in said and "marketplace add https://github.com/owner/shop.git" in said
    committed(tmp_path / "owner/one.git", marketplace(CLOCK | {"source": "./"}))
    assert "Tells the time." in plugins(home, "install", "owner/one", "-y")
    assert "up to date" in plugins(home, "update")


@slow
def test_what_a_plugin_needs_comes_with_it_from_its_own_marketplace_only(home, index):
    needs = {
        "kit": ["clock", {"name": "far", "marketplace": "other"}, "native", "../x"],
        "clock": ["kit"],
        "native": [],
    }
    entries = [{"name": name, "source": f"./{name}", "dependencies": each} for name, each in needs.items()]
    files = {"kit/.claude-plugin/plugin.json": '{"name": "kit"}', "clock/commands/now.md": "Tell the time."}
    lay_out(home.workspace, marketplace(*entries) | files | folder_plugin("native"))
    here(home, "marketplace", "add", home.workspace)
    said = here(home, "install", "kit@shop", "-y")
    assert [*lock_of(home)["plugins"]] == ["kit", "clock"] and "adds nothing" not in said
    assert "native@shop would run with all your rights" in said and "hermes plugins install far@other" in said
    assert "kit needs the plugin far@other" in home.run("doctor").stdout


@slow
def test_the_advice_for_a_folder_with_a_space_works_when_pasted(home, gadgets, tmp_path):
    lay_out(tmp_path / "my shop", marketplace(CLOCK, CLOCK | {"name": "watch"}))
    said = plugins(home, "install", str(tmp_path / "my shop"), "-y", fails=True)
    [advice] = [line for line in said.splitlines() if "marketplace add" in line]
    assert "It lists 2 plugins." in plugins(home, *shlex.split(advice)[2:])
