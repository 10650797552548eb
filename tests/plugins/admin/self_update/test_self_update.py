"""Real git and uv, on a stand-in for Hermes that has no dependencies, in an environment of its own."""

import json
import re
import subprocess
import sys

import pytest
from uv import find_uv_bin

from hermes_builtins.admin.installer.extras import add_to_receipt
from hermes_builtins.admin.self_update import installation
from tests.helpers import invoke, lay_out

PROJECT = """[project]
name = "hermes-kernel"
version = "{}"
scripts = {{ stand-in = "hermes:main" }}
optional-dependencies = {{ one = ["first"], two = ["second"] }}
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
[tool.uv.build-backend]
module-name = "hermes"
"""


def run(*command):
    subprocess.run([*map(str, command)], check=True, capture_output=True)


def release(origin, version, skill):
    files = {f"{top}/{skill}/SKILL.md": "" for top in ("skills", "src/hermes/_bundled/skills")}
    lay_out(origin, files | {"pyproject.toml": PROJECT.format(version), "src/hermes/__init__.py": "main = print"})
    for words in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", version],
    ):
        run("git", "-C", origin, *words)


@pytest.fixture
def install(tmp_path, monkeypatch):
    folders = {f"UV_{name}_DIR": str(tmp_path / name) for name in ("TOOL", "TOOL_BIN", "CACHE")}
    for name, value in (folders | {"UV_NO_INDEX": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_NO_CONFIG": "1"}).items():
        monkeypatch.setenv(name, value)

    def install(how):
        release(origin := tmp_path / "origin", "1.0", "old")
        uv, url, prefix = find_uv_bin(), f"git+{origin.as_uri()}", tmp_path / "env"
        if how == "tool":
            run(uv, "tool", "install", "--no-index", "--python", sys.executable, url)
            prefix = tmp_path / "TOOL/hermes-kernel"
        else:
            run("git", "clone", origin, tmp_path / "checkout")
            run(uv, "venv", "--python", sys.executable, prefix)
            run(
                uv,
                "pip",
                "install",
                "--no-index",
                "--python",
                prefix,
                *([url] if how == "url" else ["-e", tmp_path / "checkout"]),
            )
        found = installation.Environment(str(prefix / "bin/python"), prefix, next(prefix.glob("lib/*/site-packages")))
        monkeypatch.setattr(installation, "this_environment", lambda: found)
        return origin

    return install


@pytest.mark.parametrize("how", ["checkout", "url", "tool"])
def test_update_and_uninstall_follow_the_way_of_installing(home, install, how):
    origin = install(how)
    lay_out(home.path, {"skills/old/SKILL.md": "edited"})
    assert "up to date" in invoke(home, "update").stdout
    release(origin, "1.1", "fresh")
    assert "ew commit" in invoke(home, "update", "--check").stdout
    assert installation.installation().version == "1.0"
    updated = invoke(home, "update").stdout
    assert "Hermes Kernel 1.1" in updated and "in every profile: fresh." in updated
    assert invoke(home, "uninstall").exit_code == 1
    assert invoke(home, "uninstall", "-y").exit_code == 0
    assert "not installed" in str(invoke(home, "update").exception)
    assert (home.path / "skills/old/SKILL.md").read_text() == "edited"


def test_local_edits_stop_an_update_and_the_originals_data_stops_a_full_uninstall(home, install, tmp_path):
    release(install("checkout"), "1.1", "fresh")
    lay_out(tmp_path, {"checkout/pyproject.toml": "mine"})
    assert "nothing was changed" in str(invoke(home, "update").exception)
    assert (tmp_path / "checkout/pyproject.toml").read_text() == "mine"
    lay_out(home.path, {"state.db": "", "config.yaml": ""})
    assert "The original keeps" in str(invoke(home, "uninstall", "--full", "-y").exception)
    lay_out(home.path, {"state.db": None})
    invoke(home, "uninstall", "--full", "-y")
    assert not home.path.exists()


def test_version_and_completion(home):
    assert json.loads(invoke(home, "version", "--json").stdout)["home"] == str(home.path)
    assert "_HERMES_COMPLETE=bash_complete" in invoke(home, "completion", "bash").stdout
    home.environ |= {"_HERMES_COMPLETE": "bash_complete", "COMP_WORDS": "hermes sessions pr", "COMP_CWORD": "2"}
    assert home.run().stdout == "plain,prune\n"


def test_uvs_own_upgrade_keeps_the_extras_that_hermes_installed(install, tmp_path):
    origin = install("tool")
    uv, prefix, wheels = find_uv_bin(), tmp_path / "TOOL/hermes-kernel", tmp_path / "wheels"
    for extra, package in (("one", "first"), ("two", "second")):
        project = PROJECT.format("1.0").replace("hermes-kernel", package).replace('"hermes"', f'"{package}"')
        project = re.sub(r"(scripts|optional-dependencies) = .*", "", project)
        lay_out(tmp_path / package, {"pyproject.toml": project, f"src/{package}/__init__.py": ""})
        run(uv, "build", "--no-index", "--wheel", "--python", sys.executable, "-o", wheels, tmp_path / package)
        run(uv, "pip", "install", "--no-index", "--find-links", wheels, "--python", prefix, package)
        add_to_receipt(prefix, [extra])
    release(origin, "2.0", "new")
    run(uv, "tool", "upgrade", "--find-links", wheels, "hermes-kernel")
    assert (installation.installation().version, installation.installation().extras) == ("2.0", ["one", "two"])
