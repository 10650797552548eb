"""`hermes version` and `hermes completion`."""

import importlib.metadata
import json
import platform
import sys
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from hermes import HermesError, Profile
from hermes.cli import format_table, say
from hermes.plugins import DISTRIBUTION
from hermes_builtins.admin.self_update.installation import git, installation

SHELLS = ("bash", "zsh", "fish")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.pass_obj
def version(profile: Profile, as_json: bool) -> None:
    """Show the version, and where it was installed from.

    Example: hermes version --json
    """
    facts = {"version": importlib.metadata.version(DISTRIBUTION), "source": "", "commit": ""}
    with suppress(HermesError):  # then only the version is known
        installed = installation()
        facts |= {"source": installed.origin, "commit": installed.commit}
        if installed.folder and installed.editable and (installed.folder / ".git").exists():
            facts["commit"] = git("-C", installed.folder, "rev-parse", "HEAD")
    facts |= {"python": f"{platform.python_version()} ({sys.executable})", "home": str(profile.home)}
    table = format_table((key, value) for key, value in facts.items() if value and key != "version")
    say(json.dumps(facts, indent=2) if as_json else f"Hermes Kernel {facts['version']}\n{table}")


@click.command()
@click.argument("shell", type=click.Choice(SHELLS, False), required=False)
@click.pass_context
def completion(context: click.Context, shell: str | None) -> None:
    """Print the script that makes Tab complete commands and options.

    \b
    Examples:
      echo 'eval "$(hermes completion bash)"' >> ~/.bashrc
      hermes completion fish > ~/.config/fish/completions/hermes.fish
    """
    kind = get_completion_class(shell or Path(context.obj.environ.get("SHELL", "")).name)
    if not kind:
        raise click.UsageError(f"Name the shell: {', '.join(SHELLS)}.")
    name = DISTRIBUTION if Path(sys.argv[0]).name == DISTRIBUTION else "hermes"
    click.echo(kind(context.find_root().command, {}, name, "_HERMES_COMPLETE").source())
