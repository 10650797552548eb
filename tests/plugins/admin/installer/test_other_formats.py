"""Folders, archives and registry entries in a format that another plugin reads."""

import hashlib
import io
import json
import os
import random
import shutil
import stat
import tarfile
import zipfile

import pytest

from hermes import HermesError
from hermes_builtins.admin.installer.copying import copy_plugin
from hermes_builtins.lib.sources import archives
from hermes_builtins.lib.sources.api import unpack
from tests.helpers import invoke, lay_out
from tests.plugins.admin.installer.making import commit_all
from tests.plugins.admin.installer.stand_in import use_gadgets
from tests.plugins.admin.installer.test_installing import lock_of, plugins
from tests.plugins.admin.installer.test_upkeep import TOOLING, folder_plugin
from tests.plugins.admin.installer.web import serving

slow = pytest.mark.slow


@pytest.fixture
def gadgets(home, index):
    return use_gadgets(home)


def gadget(place="", name="clock", **more):
    return {f"{place}{place and '/'}gadget.json": json.dumps({"name": name, **more})}


def zipped(files, modes=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (modes or {}).get(name, 0o644) << 16
            archive.writestr(info, text)
    return buffer.getvalue()


@slow
def test_it_is_installed_updated_rolled_back_synced_and_removed(home, gadgets, tmp_path, listed):
    repository = tmp_path / "owner/clock.git"
    forged = {".marketplace-entry.json": '{"description": "forged"}'}
    lay_out(repository, gadget(version="1", powers=["ticks"]) | forged | {"notes.txt": "a", ".mcp.json.example": "{}"})
    commit_all(repository)
    said = plugins(home, "install", "owner/clock", input="y\n")
    assert "clock 1 (Gadget)" in said and "It holds gears." in said and "Turn its gears?" in said
    assert sorted(os.listdir(gadgets / "clock")) == [".mcp.json.example", "gadget.json", "notes.txt", "prepared"]
    assert listed()["clock"]["status"] == "enabled" and "forged" not in said and "hooks:" not in said
    assert listed()["clock"]["form"] == "Gadget"
    assert "up to date" in plugins(home, "update")

    (gadgets / "clock/notes.txt").write_text("mine")
    lay_out(repository, gadget(version="2", powers=["chimes"]) | folder_plugin("."))
    commit_all(repository)
    said = plugins(home, "update", "--dry-run")
    assert "It gains: chimes" in said and "It loses: ticks" in said
    plugins(home, "update", "clock")
    assert lock_of(home)["plugins"]["clock"]["version"] == "2" and (gadgets / "clock/notes.txt").read_text() == "mine"

    plugins(home, "rollback", "clock", "-y")
    shutil.rmtree(home.path / "plugins/.folders")
    plugins(home, "sync")
    assert json.loads((gadgets / "clock/gadget.json").read_text())["version"] == "1"
    plugins(home, "remove", "clock", "-y")
    assert not list(gadgets.iterdir())


@slow
def test_which_form_of_a_repository_is_taken(home, gadgets):
    def heading(files):
        folder = home.workspace / f"case{len(os.listdir(home.workspace))}"
        lay_out(folder, files)
        return plugins(home, "install", folder, "--dry-run")

    assert "Gadget" not in heading(gadget() | folder_plugin("."))
    said = heading(gadget() | folder_plugin("hermes/demo") | {"pyproject.toml": TOOLING})
    assert "(Gadget)" in said and "case1/hermes/demo" in said
    assert "The plugin is in the folder hermes/demo" in heading({"gears/a": ""} | folder_plugin("hermes/demo"))
    assert "case3 (Gadget)" in heading({"gears/a": "", "pyproject.toml": "not toml"})
    lay_out(home.workspace / "bad", {"gadget.json": "{"})
    assert "bad/gadget.json is no JSON" in plugins(home, "install", "./bad", "-y", fails=True)
    lay_out(home.workspace / "bad", gadget(name="../up"))
    assert "cannot name a plugin's folder" in plugins(home, "install", "./bad", "-y", fails=True)
    assert not gadgets.exists()


@slow
def test_a_name_that_is_taken(home, gadgets, listed):
    lay_out(home.workspace, gadget("one", "skills") | gadget("two", "demo") | folder_plugin("demo"))
    assert "listed as skills-plugin" in plugins(home, "install", "one", "-y")
    plugins(home, "disable", "skills-plugin")
    assert listed()["skills-plugin"]["status"] == "disabled" and "skills" not in listed()
    plugins(home, "install", "./demo", "-y")
    assert "of another kind" in plugins(home, "install", "./two", "-y", fails=True)


@slow
def test_a_new_name_at_an_update_keeps_it_one_plugin_and_off(home, gadgets, listed):
    lay_out(home.workspace, gadget("one"))
    plugins(home, "install", "./one", "-y", "--no-enable")
    lay_out(home.workspace, gadget("one", "watch"))
    plugins(home, "update")
    assert os.listdir(gadgets) == ["watch"] == [*lock_of(home)["plugins"]]
    assert listed()["watch"]["status"] == "disabled"


@slow
def test_settings_are_asked_for_or_given_and_what_was_shown_is_what_is_installed(home, gadgets):
    settings = [
        {"title": "Token", "variable": "CLOCK_TOKEN", "required": True},
        {"title": "Zone", "path": ["plugins", "entries", "clock", "zone"], "required": True},
    ]
    lay_out(home.workspace, gadget("one", settings=settings))
    preview = json.loads(home.run("plugins", "install", "./one", "--dry-run", "--json").stdout)
    assert [each["key"] for each in preview["settings"]] == ["CLOCK_TOKEN", "plugins.entries.clock.zone"]
    command = ("install", "./one", "-y", "--expect", preview["fingerprint"], "--settings-stdin")
    assert "no setting 'PATH'" in plugins(home, *command, input='{"PATH": "/"}', fails=True)
    said = plugins(home, *command, input='{"CLOCK_TOKEN": "tick-tock-secret"}')
    assert "config set plugins.entries.clock.zone VALUE" in said and "tick-tock" not in said
    lay_out(home.workspace, {"one/more": ""})
    assert "has changed since it was shown" in plugins(home, *command, input="{}", fails=True)
    plugins(home, "install", "./one", input="y\n007\n")
    profile = home.profile()
    assert profile.secrets.get("CLOCK_TOKEN") == "tick-tock-secret"
    assert profile.config.get("plugins.entries.clock.zone") == "007"


@slow
def test_a_signed_bundle_from_a_registry_entry(home, gadgets):
    bundle = zipped(gadget() | {"bin/run": "#!/bin/sh"}, {"bin/run": 0o755}) + b"MCPB_SIG_V1" + bytes(3000)
    with serving({"/clock.mcpb": bundle + b"MCPB_SIG_END"}) as site:
        package = {"registryType": "mcpb", "identifier": f"{site.url}/clock.mcpb", "fileSha256": "0" * 64}
        entry = {"server": {"name": "io.example/clock", "packages": [package]}}
        address = "/v0.1/servers/io.example%2Fclock/versions/latest"
        site.pages[address] = json.dumps(entry)
        assert "should have 0000" in plugins(home, "install", site.url + address, "-y", fails=True)
        package["fileSha256"] = hashlib.sha256(site.pages["/clock.mcpb"]).hexdigest()
        (home.workspace / "server.json").write_text(json.dumps(entry["server"]))
        plugins(home, "install", "server.json", "-y")
    assert os.access(gadgets / "clock/bin/run", os.X_OK) and not os.access(gadgets / "clock/gadget.json", os.X_OK)
    (home.workspace / "wrapped.zip").write_bytes(zipped(gadget("wrapped-main", "wrapped")))
    assert "wrapped (Gadget)" in plugins(home, "install", "wrapped.zip", "--dry-run")


@pytest.mark.parametrize("name", ["missing.mcpb", "missing-1.0-py3-none-any.whl", "server.json", "dist/missing.zip"])
def test_a_missing_file_is_not_looked_up_elsewhere(home, index, name, monkeypatch):
    (home.workspace / "dist").mkdir()
    monkeypatch.chdir(home.workspace)
    assert f"{name} does not exist" in str(invoke(home, "plugins", "install", name, "-y").exception)


def test_a_copy_keeps_inner_links_takes_the_repositorys_and_drops_the_rest(tmp_path):
    root = tmp_path / "repository"
    lay_out(root, {"one/node_modules/a/cli.js": "cli", "shared/x.md": "x", "private.env": "key", ".git/config": ""})
    (tmp_path / "secret").write_text("secret")
    links = {"cli": "node_modules/a/cli.js", "shared": "../shared", "out": "../../secret", "git": "../.git/config"}
    links |= {"up": "..", "self": "self", "nowhere": "absent", "untracked": "../private.env"}
    for name, target in links.items():
        (root / "one" / name).symlink_to(target)
    (root / "shared/out").symlink_to(tmp_path / "secret")
    copy = tmp_path / "copy"
    left_out = copy_plugin(root / "one", root, copy, {root / "shared/x.md"})
    assert left_out == ["git", "nowhere", "out", "self", "shared/out", "untracked", "up"]
    assert os.readlink(copy / "cli") == "node_modules/a/cli.js" and (copy / "cli").read_text() == "cli"
    assert not (copy / "shared").is_symlink() and os.listdir(copy / "shared") == ["x.md"]


@pytest.mark.parametrize("name", ["../out", "/out", "a/../../out", "..\\out", "C:/out"])
def test_an_archives_path_stays_inside(tmp_path, name):
    (tmp_path / "a.zip").write_bytes(zipped({name: "x"}))
    with pytest.raises(HermesError, match=r"a\.zip has a file at .* outside its folder"):
        unpack(tmp_path / "a.zip", tmp_path / "folder", "a.zip")
    assert sorted(os.listdir(tmp_path)) == ["a.zip", "folder"]


def test_nothing_is_written_through_an_archives_link(tmp_path):
    (tmp_path / "outside").mkdir()
    files = {"door": "../outside", "door/file": "x", "gate": "../outside", "gate/link": "x", "a": "a", "b": "a"}
    links = dict.fromkeys(("door", "gate", "gate/link", "b"), stat.S_IFLNK)
    (tmp_path / "a.zip").write_bytes(zipped(files, links))
    assert unpack(tmp_path / "a.zip", tmp_path / "folder", "a.zip") == ["door", "gate", "gate/link"]
    assert not os.listdir(tmp_path / "outside") and (tmp_path / "folder/b").is_symlink()


def test_an_archive_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    (tmp_path / "a.zip").write_bytes(zipped({"zeros": bytes(1001)}))
    with pytest.raises(HermesError, match="holds over"):
        unpack(tmp_path / "a.zip", tmp_path / "folder", "a.zip")
    assert not os.listdir(tmp_path / "folder")


def test_a_damaged_archive_is_named_and_never_crashes(tmp_path):
    lay_out(tmp_path / "source", {"a/b.txt": "text " * 50, "c": "more"})
    with tarfile.open(tmp_path / "good.tgz", "w:gz") as archive:
        archive.add(tmp_path / "source", "package")
    wholes = [zipped({"a/b.txt": "text " * 50, "c": "more"}), (tmp_path / "good.tgz").read_bytes()]
    chance = random.Random(1)
    errors = []
    for number in range(300):
        data = bytearray(wholes[number % 2])
        data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / "bad").write_bytes(data[: chance.choice([None, chance.randrange(len(data))])])
        try:
            unpack(tmp_path / "bad", tmp_path / str(number), "clock.mcpb")
        except HermesError as error:
            errors.append(str(error))
    assert len(errors) > 100 and all("clock.mcpb" in error for error in errors)


def test_a_releases_tar_archive_is_taken_and_a_source_distribution_stays_a_package(home, gadgets):
    lay_out(home.workspace, gadget("release") | {"source/tides-1.0/PKG-INFO": "Name: tides"})
    shutil.make_archive(home.workspace / "linux.x64.clock", "gztar", home.workspace / "release")
    shutil.make_archive(home.workspace / "tides-1.0", "gztar", home.workspace / "source", "tides-1.0")
    assert "clock (Gadget)" in plugins(home, "install", "linux.x64.clock.tar.gz", "--dry-run")
    assert "tides, from" in plugins(home, "install", "tides-1.0.tar.gz", "--dry-run")


def test_a_plugin_in_a_subfolder_is_offered(home, gadgets):
    lay_out(home.workspace / "tool", gadget("agent-plugin") | gadget("tests/sample"))
    offer = f"hold a plugin: agent-plugin. For one, give the source {home.workspace}/tool/agent-plugin"
    assert offer in plugins(home, "install", "./tool", "--dry-run", fails=True)
    (home.workspace / "tool/gears").mkdir()
    assert offer in plugins(home, "install", "./tool", "--dry-run")


@slow
def test_an_update_asks_only_for_settings_that_are_new_or_still_needed(home, gadgets):
    def setting(title, **more):
        return {"title": title, "path": ["plugins", "entries", "clock", title.lower()], **more}

    first = [setting("Zone", default="UTC", required=True), setting("Chime"), setting("Owner", required=True)]
    lay_out(home.workspace, gadget("one", settings=first))
    plugins(home, "install", "./one", input="y\n\n\n\n")
    lay_out(home.workspace, gadget("one", version="2", settings=[*first, setting("Face", default="round")]))
    keyboard, terminal = os.openpty()  # an update asks only at a terminal
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"y\nAda\nsquare\n\n\n")
        said = home.start("plugins", "update", "clock", stdin=stdin).communicate(timeout=60)
    assert home.profile().config.get("plugins.entries.clock") == {"owner": "Ada", "face": "square"}, said


@slow
def test_a_plugins_manifest_is_read_in_any_letter_case(home, index):
    files = folder_plugin("demo")
    del files["demo/plugin.yaml"]
    lay_out(home.workspace, files | {"demo/Plugin.YAML": "name: loud\nversion: '7'\n"})
    assert "Installed loud 7" in plugins(home, "install", "./demo", "-y")
    assert [info.version for info in home.profile().plugins.found.values() if info.name == "loud"] == ["7"]
