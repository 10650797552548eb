"""For plugin authors: `hermes plugins new`, `check`, `test` and `hooks`."""

import importlib.metadata
import importlib.util
import inspect
import keyword
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, say
from hermes.files import read_text
from hermes.plugins import AT_START, DISTRIBUTION, ON_DEMAND
from hermes_builtins.admin.installer.examining import examined, refuse_other_case
from hermes_builtins.admin.installer.lock import Entry, read_lock
from hermes_builtins.admin.installer.trial import try_out
from hermes_builtins.lib.system.api import neutral_uv

TEMPLATES = Path(__file__).with_name("templates")
KINDS = ("tool", "provider", "memory", "approval", "frontend", "platform")
GROUPS = {"provider": "hermes.providers", "memory": "hermes.memory_providers"}
folder_argument = click.argument("path", default=".", type=UserPath(exists=True, file_okay=False, path_type=Path))


@click.command()
@click.argument("name")
@click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), default="tool", show_default=True, help="What it adds."
)
@click.pass_obj
def new(profile: Profile, name: str, kind: str) -> None:
    """Write ./NAME: a small plugin that works, with a test.

    Example: hermes plugins new weather --kind tool
    """
    if not re.fullmatch(r"[a-z]([a-z0-9_-]{0,48}[a-z0-9])?", name):
        raise HermesError(f"{name!r} cannot name a package. Use lower-case letters, digits and -, as in my-plugin.")
    if any(info.name == name and info.builtin for info in profile.plugins.found.values()) or name == "hermes":
        raise HermesError(f"A built-in plugin is named {name}. Choose another name.")
    folder = Path(name)
    if folder.exists():
        raise HermesError(f"{folder.absolute()} exists. Choose another name, or remove it.")
    module = identifier = name.replace("-", "_")
    if keyword.iskeyword(module) or module in sys.stdlib_module_names or importlib.util.find_spec(module):
        module = f"hermes_{module}_plugin"
    words = {"my-plugin": name, "my_module": module, "my_plugin": identifier, "MY_PLUGIN": identifier.upper()}
    words["my.group"] = GROUPS.get(kind, AT_START)
    words["my.version"] = ".".join(importlib.metadata.version(DISTRIBUTION).split(".")[:2])
    # As a module, the platform's would import from a package that this one may not depend on.
    source = "platform.txt" if kind == "platform" else f"{kind}.py"
    files = {
        "pyproject.toml": "pyproject.txt",
        "README.md": "readme.txt",
        f"src/{module}/__init__.py": source,
        f"tests/test_{identifier}.py": f"{kind}_test.txt",
    }
    pattern = "|".join(map(re.escape, words))
    for target, template in files.items():
        text = re.sub(pattern, lambda found: words[found[0]], (TEMPLATES / template).read_text("utf-8"))
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        (folder / target).write_text(text, "utf-8")
    (folder / f"src/{module}/py.typed").touch()
    say(f"Wrote ./{name}. Edit src/{module}/__init__.py in it, then:")
    say(f"  {profile.command} plugins test ./{name}\n  {profile.command} plugins install ./{name} --editable")


@click.command()
@folder_argument
@click.pass_obj
def check(profile: Profile, path: Path) -> None:
    """Load a plugin's folder, and report misspelt hooks, bad schemas and slow imports.

    Example: hermes plugins check ./weather
    """
    path = path.resolve()
    lock = read_lock(profile.home)
    with examined(profile, str(path), editable=True) as candidate, tempfile.TemporaryDirectory() as site:
        name = candidate.name
        path = candidate.path or path
        entry = candidate.entry | Entry(folder=str(path))
        if "link" not in entry:
            entry = _declare(path, name, Path(site))
        # The profile's packages come after it, as its dependencies are there if it has been installed.
        folders = [path / "src", path]
        if lock["site"]:
            folders.append(profile.home / "plugins" / lock["site"])
        Path(site, "checked.pth").write_text("".join(f"{folder}\n" for folder in folders))
        lock["site"] = site
        lock["plugins"] = {name: entry}
        reports = try_out(profile, lock, name, strictly=True)
    for report in reports:
        say(f"{report['name']}: {report['kind']}, loads in {report['load_ms']:.0f} ms")
        for line in filter(None, [report["error"] and f"It does not load: {report['error']}", *report["problems"]]):
            say(f"  {line}")
    if not reports or any(report["error"] or report["problems"] for report in reports):
        raise HermesError("The plugin has problems." if reports else f"Hermes finds no plugin in {path}.")
    say("No problems.")


def _declare(path: Path, name: str, site: Path) -> Entry:
    """Record the project's entry points in `site`, as installing it would."""
    groups = tomllib.loads(read_text(path / "pyproject.toml")).get("project", {}).get("entry-points", {})
    groups = {group: points for group, points in groups.items() if group.startswith("hermes")}
    if not groups:
        raise HermesError(f'{path / "pyproject.toml"} has no [project.entry-points."{AT_START}"]. Add that table.')
    return _record(groups, name, site)


def _record(groups: Mapping[str, Mapping[str, str]], name: str, site: Path) -> Entry:
    record = site / f"{name.replace('-', '_')}-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n")
    lines = [line for group, points in groups.items() for line in (f"[{group}]", *map("=".join, points.items()))]
    (record / "entry_points.txt").write_text("\n".join(lines), "utf-8")
    names = [point for points in groups.values() for point in points]
    return Entry(plugins=names, enables=names)


class _TestCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        starts_with_option = bool(args) and args[0].startswith("-")  # which is pytest's, and no folder
        return super().parse_args(ctx, [".", *args] if starts_with_option else args)


@click.command(cls=_TestCommand, context_settings={"ignore_unknown_options": True})
@folder_argument
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def test(profile: Profile, path: Path, arguments: tuple[str, ...]) -> None:
    """Run a plugin's tests with pytest, beside Hermes's own packages. pytest is fetched if it is not there.

    Example: hermes plugins test ./weather -x
    """
    command = [sys.executable, "-m", "pytest", *arguments]
    refuse_other_case(path, "pyproject.toml")
    project = tomllib.loads(read_text(path / "pyproject.toml")).get("project", {})
    needed = [line for line in project.get("dependencies", ()) if not re.match("hermes.(kernel|agent)", line)]
    needed = needed + [name for name in ("pytest", "pytest_asyncio") if not importlib.util.find_spec(name)]
    with tempfile.TemporaryDirectory() as site:
        # A test chooses a provider by its name, as a user does. Other plugins are handed to the profile.
        groups = {group: points for group, points in project.get("entry-points", {}).items() if group in ON_DEMAND}
        _record(groups, project.get("name", "tested"), Path(site))
        declared = {"PYTHONPATH": os.pathsep.join(filter(None, [site, profile.environ.get("PYTHONPATH")]))}
        if needed:
            added = [f"--with={requirement}" for requirement in needed]
            with neutral_uv(profile.environ) as (uv, environ):
                command = [*uv, "run", "--no-project", "--python", sys.executable, *added, "python", *command[1:]]
                sys.exit(subprocess.run(command, cwd=path, env={**environ, **declared}).returncode)
        sys.exit(subprocess.run(command, cwd=path, env=profile.environ | declared).returncode)


@click.command()
@click.pass_obj
def hooks(profile: Profile) -> None:
    """Print every hook with its contract, as Markdown. Installed plugins' hooks are among them.

    Example: hermes plugins hooks
    """
    specs = [caller.spec for caller in vars(profile.plugins.manager.hook).values() if caller.spec]
    sections: dict[str, list[str]] = {}
    for spec in sorted(specs, key=lambda spec: spec.function.__code__.co_firstlineno):
        head = re.search(r"def .*?:\n(?= *\"\"\")", inspect.getsource(spec.function), re.S)
        signature = " ".join(head[0][4:-2].split()).replace("( ", "(").replace(" )", ")") if head else spec.name
        text = f"### {spec.name}\n\n`{signature}`\n\n{inspect.getdoc(spec.function) or ''}"
        sections.setdefault(spec.function.__module__, []).append(text)
    kernel = sys.modules["hermes.hookspecs"]
    say(f"# Hooks\n\nThis page is the output of `hermes plugins hooks`.\n\n{inspect.getdoc(kernel)}\n")
    say("A hook that a plugin declares is unknown while that plugin is off: mark yours `optionalhook=True`.")
    for module in sorted(sections, key=lambda module: (module != kernel.__name__, module)):
        say("\n\n".join([f"\n## {module}", *sections[module]]))
