"""Finding, installing and removing plugins in Chromium. The only catalog is a folder that the test writes."""

import json
import shutil

import pytest

from hermes.testing import TemporaryHome
from tests.helpers import lay_out
from tests.plugins.admin.installer.making import make_wheel, tool_source, use_local_index
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect, serving, visiting

pytestmark = IN_CHROMIUM
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
KEY = "tide-key-0123456789abcdef"
# Leaves a mark when it is imported, which must not happen before the yes.
SOURCE = "import pathlib\npathlib.Path({mark!r}).touch()\ndef register(ctx):\n    ctx.register_command('{name}', str)\n"


def plugin_files(folder, name):
    manifest = {"name": name, "version": "1.0", "description": MARKUP, "requires_env": [f"{name.upper()}_API_KEY"]}
    return {
        f"{name}/plugin.yaml": json.dumps(manifest),
        f"{name}/__init__.py": SOURCE.format(mark=str(folder / f"{name}.ran"), name=name),
    }


def write_marketplace(folder, name, plugins, fillers=0):
    names = [*plugins, *(f"filler-{number}" for number in range(fillers))]
    entries = [{"name": each, "source": f"./{each}", "description": f"{each} {MARKUP}"} for each in names]
    lay_out(folder, {".claude-plugin/marketplace.json": json.dumps({"name": name, "plugins": entries})})
    for each in plugins:
        lay_out(folder, plugin_files(folder.parent, each))
    return folder


@pytest.fixture(scope="module")
def served(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("plugins")
    home = TemporaryHome(folder)
    home.configure(plugins={"catalog_url": "off"})
    use_local_index(home, folder)
    market = write_marketplace(folder / "harbour", "harbour", ["tides", "winds", "wreck"], fillers=39)
    shutil.rmtree(market / "wreck")
    added = home.run("plugins", "marketplace", "add", str(market))
    assert added.returncode == 0, added.stderr
    with serving(browser, home, None) as served:
        yield served


@pytest.fixture
def app(served):
    with visiting(served) as app:
        yield app


def installed(app):
    return {plugin["name"]: plugin["status"] for plugin in app.hermes("plugins", "list", "--json")}


def look_at(app, name):
    app.open("plugins/browse")
    app.page.get_by_label("Search the catalogs").fill(name)
    app.sees("1 of 1 plugin")
    app.press("Install", app.row(name))
    return app.page.get_by_role("dialog", name=f"Install {name}?")


def test_the_catalogs_are_shown_a_page_at_a_time_and_as_text(app):
    app.open("plugins/browse")
    app.sees("30 of 42 plugins")
    app.press("Show more")
    app.sees("42 of 42 plugins")
    expect(app.row("filler-38")).to_contain_text(MARKUP)
    app.page.get_by_label("Search the catalogs").fill("--help")
    app.sees("No plugin found")


def test_a_plugin_is_shown_installed_turned_off_and_removed(app):
    dialog = look_at(app, "tides")
    expect(dialog).to_contain_text(MARKUP)
    expect(dialog).to_contain_text("all your rights")
    expect(dialog.get_by_label("TIDES_API_KEY")).to_have_attribute("type", "password")
    assert "tides" not in installed(app) and not (app.home.path.parent / "tides.ran").exists()

    app.submit("Install", stays=True, TIDES_API_KEY=KEY)
    expect(app.page.get_by_role("dialog", name="Installed tides")).to_contain_text("/tides")
    assert KEY in (app.home.path / ".env").read_text() and KEY not in app.page.content()
    app.submit("Done")
    expect(app.row("tides")).to_contain_text("installed")

    app.open("plugins")
    expect(app.row("/tides")).to_contain_text("after a restart")
    app.page.get_by_role("switch", name="tides").click()
    expect(app.page.get_by_role("switch", name="tides")).not_to_be_checked()
    assert installed(app)["tides"] == "disabled"
    app.press("Remove", app.row("tides"))
    app.submit("Remove")
    assert "tides" not in installed(app)


def test_another_agents_plugin_shows_its_hooks_and_takes_its_settings(app):
    asked = {
        "token": {
            "type": "string",
            "title": "Forge token",
            "description": "For reviews",
            "sensitive": True,
            "required": True,
        },
        "depth": {"type": "string", "title": "Depth", "default": "normal"},
    }
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo looked"}]}]}
    manifest = {"name": "review", "userConfig": asked, "hooks": {"hooks": hooks}}
    lay_out(app.home.workspace / "review", {".claude-plugin/plugin.json": json.dumps(manifest)})
    app.open("plugins")
    app.press("Install from a source")
    app.submit("Look at it", stays=True, Source="./review")
    expect(app.page.get_by_role("dialog", name="Install review?")).to_contain_text("echo looked")
    expect(app.page.get_by_role("dialog", name="Install review?")).to_contain_text("For reviews. The plugin needs it.")
    app.submit("Install", stays=True, **{"Forge token": "forge-0123456789abcdef", "Depth": "deep"})
    app.press("Done")
    expect(app.page.get_by_role("row").filter(has_text="Claude Code plugin")).to_contain_text("review")
    config = (app.home.path / "config.yaml").read_text()
    assert "depth: deep" in config and "forge-0123456789abcdef" not in config
    assert "forge-0123456789abcdef" in (app.home.path / ".env").read_text()
    app.press(
        "Remove", app.page.get_by_role("row").filter(has=app.page.get_by_role("switch", name="review", exact=True))
    )
    app.submit("Remove")
    assert "review" not in installed(app)


def test_a_plugin_that_changes_after_it_was_shown_is_not_installed(app):
    dialog = look_at(app, "winds")
    expect(dialog).to_be_visible()
    with (app.home.path.parent / "harbour/winds/__init__.py").open("a") as source:
        source.write("CHANGED = True\n")
    app.submit("Install", stays=True, WINDS_API_KEY="typed")
    expect(dialog.get_by_role("alert")).to_contain_text("has changed since it was shown")
    assert "winds" not in installed(app) and not (app.home.path.parent / "winds.ran").exists()


def test_an_entry_whose_folder_is_missing_says_so(app):
    look_at(app, "wreck")
    expect(app.page.get_by_role("dialog", name="It cannot be installed")).to_contain_text("wreck")


def test_a_package_is_installed_by_its_name_and_its_missing_key_is_shown(app):
    make_wheel(app.home.path.parent / "index", "buoy", source=tool_source() + "requires_env = ['BUOY_API_KEY']\n")
    app.open("plugins")
    app.press("Install from a source")
    app.submit("Look at it", stays=True, Source="./nowhere")
    expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("nowhere")
    app.submit("Look at it", stays=True, Source="buoy")
    expect(app.page.get_by_role("dialog", name="Install buoy?")).to_contain_text("buoy 1.0, from the package index")
    app.press("Install", app.page.get_by_role("dialog", name="Install buoy?"))
    app.press("Done")
    expect(app.row("buoy")).to_contain_text("It needs BUOY_API_KEY")


def test_a_catalog_is_added_and_removed(app):
    market = write_marketplace(app.home.path.parent / "pier", "pier", ["gulls"])
    app.open("plugins/catalogs")
    app.press("Add a catalog")
    app.submit("Add", Source=str(market))
    expect(app.row("pier")).to_be_visible()
    assert "Offline" not in app.row("pier").inner_text()
    assert "gulls" in app.hermes("plugins", "search", "gulls")
    app.press("Remove", app.row("pier"))
    app.submit("Remove")
    expect(app.row("pier")).to_have_count(0)
    assert "pier" not in app.hermes("plugins", "marketplace", "list")
