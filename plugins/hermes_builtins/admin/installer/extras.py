"""`hermes extras`: the optional packages of Hermes itself."""

import json
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import click
from packaging.requirements import Requirement

from hermes import HermesError, Profile
from hermes.cli import format_table, say
from hermes.convert import did_you_mean
from hermes.files import read_text, write_atomic
from hermes.plugins import DISTRIBUTION
from hermes_builtins.lib.options import json_option
from hermes_builtins.lib.system.api import run_uv


def _needs() -> dict[str, list[Requirement]]:
    every = [Requirement(line) for line in metadata.requires(DISTRIBUTION) or ()]
    optional = [need for need in every if need.marker and not need.marker.evaluate({"extra": ""})]
    names = metadata.metadata(DISTRIBUTION).get_all("Provides-Extra") or []
    return {
        name: [need for need in optional if need.marker and need.marker.evaluate({"extra": name})] for name in names
    }


def _is_installed(need: Requirement) -> bool:
    return any(
        need.specifier.contains(found.version, prereleases=True) for found in metadata.distributions(name=need.name)
    )


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def extras(context: click.Context, as_json: bool) -> None:
    """List or install the optional parts of Hermes.

    Example: hermes extras install browser
    """
    if not context.invoked_subcommand:
        rows = [{"name": name, "installed": all(map(_is_installed, needs))} for name, needs in _needs().items()]
        table = format_table((row["name"], "installed" if row["installed"] else "") for row in rows)
        say(json.dumps(rows) if as_json else table)


@extras.command()
@click.argument("names", nargs=-1, required=True)
@click.pass_obj
def install(profile: Profile, names: tuple[str, ...]) -> None:
    """Install extras into the Python that Hermes runs on. Example: hermes extras install browser"""
    known = _needs()
    wanted = []
    for name in map(str.lower, names):
        if name not in known:
            raise HermesError(f"There is no extra {name!r}.{did_you_mean(name, known)} See `hermes extras`.")
        wanted += [str(need).partition(";")[0] for need in known[name]]
    # What Hermes always needs is named too, so that an extra cannot replace it with a version that does not fit.
    always = [line for line in metadata.requires(DISTRIBUTION) or () if "extra ==" not in line]
    if not run_uv(
        profile.environ, "pip", "install", "--compile-bytecode", "--python", sys.executable, *wanted, *always
    ):
        raise HermesError("The install failed, for the reason above.")
    add_to_receipt(Path(sys.prefix), map(str.lower, names))
    say(f"Installed: {', '.join(names)}.")


def add_to_receipt(prefix: Path, names: Iterable[str]) -> None:
    """Name extras in the record that `uv tool` keeps, if it made this environment. Its upgrades remove all others.

    uv has no command for that, short of making the environment anew while Hermes runs in it.
    """
    receipt = prefix / "uv-receipt.toml"
    text = read_text(receipt)
    found = re.search(rf'{{ name = "{DISTRIBUTION}"(?:, extras = \[([^]]*)\])?', text)
    if found:
        every = sorted({*re.findall(r"[\w.-]+", found[1] or ""), *names})
        write_atomic(receipt, text.replace(found[0], f'{{ name = "{DISTRIBUTION}", extras = {json.dumps(every)}', 1))
