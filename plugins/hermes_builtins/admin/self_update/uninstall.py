"""`hermes uninstall`."""

import shutil
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes.plugins import DISTRIBUTION
from hermes.secrets import Secrets
from hermes_builtins.admin.self_update.installation import installation, uv
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.options import yes_option


@click.command()
@click.option("--full", is_flag=True, help="Also delete the home: every profile, session, memory and key.")
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@yes_option
@click.pass_obj
def uninstall(profile: Profile, full: bool, dry_run: bool, yes: bool) -> None:
    """Remove the program. Your home stays, unless you add --full.

    Example: hermes uninstall --dry-run
    """
    installed = installation()
    root = profile.root
    homes = [root, *sorted(root.glob("profiles/*/"))]
    if full and root.exists():
        _check_deletable(profile, homes)
    say(f"This removes Hermes Kernel {installed.version} from {installed.environment.prefix}.")
    say(f"It deletes {root}, and its keys in the system keyring." if full else f"Your data stays in {root}.")
    if installed.folder:
        say(f"The checkout in {installed.folder} stays.")
    if dry_run:
        return
    confirm("Go on?", yes)
    for secrets in (Secrets(home, profile.environ, warn) for home in homes if full):
        for name in secrets.keyring_names:  # first, since keyring goes with the program
            secrets.unset(name)
    how = ("tool", "uninstall") if installed.tool else ("pip", "uninstall", "--python", installed.environment.python)
    if not uv(installed, *how, DISTRIBUTION):
        raise HermesError(f"Removing the program failed, as uv says above. {root} was not deleted.")
    if full and root.exists():
        shutil.rmtree(root.resolve())
        root.unlink(missing_ok=True)  # if it was a link
    say("Hermes Kernel is removed.")


def _check_deletable(profile: Profile, homes: list[Path]) -> None:
    root = profile.root.resolve()
    advice = "Uninstall without --full, and delete what you want yourself."
    if any((home / mark).exists() for home in homes for mark in ("state.db", "hermes-agent")):
        raise HermesError(f"The original keeps its data in {root} too. {advice}")
    outer = (Path.home(), Path.cwd())
    if any(place.resolve().is_relative_to(root) for place in outer) or (root / ".git").exists():
        raise HermesError(f"{root} holds your home folder, the current folder or a git repository. {advice}")
    if not any((root / mark).exists() for mark in ("config.yaml", "sessions/state.db")):
        raise HermesError(f"{root} does not look like a home of Hermes. {advice}")
