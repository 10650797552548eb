"""Showing what an imported profile would do, before it exists."""

from pathlib import Path

from hermes import Profile
from hermes_builtins.admin.profiles.distributions.capabilities import inspector
from hermes_builtins.admin.profiles.distributions.installer import show
from hermes_builtins.admin.profiles.distributions.manifest import MANIFEST
from hermes_builtins.asking.api import confirm
from hermes_builtins.lib.sources.api import File

SETTINGS = ("config.yaml", "mcp.json", "cron/jobs.json")
CODE = ("plugins/*/*.py", "plugins/*/*/*.py", "hooks/*/*.py", "hooks/*/*/*.py")
# What acts without a setting that names it.
OTHER_POWERS = {
    "sessions/state.db": "Its sessions, with any lasting approvals, waiting turns and paired chat users",
    "pairing": "The chat users who were paired with it",
    "platforms/pairing": "The chat users who were paired with it",
    "plugins/lock.json": "The plugins in plugins/lock.json",
    "shell-hooks-allowlist.json": "The hooks that were approved for it, in shell-hooks-allowlist.json",
}


def review(current: Profile, draft: Path, name: str, yes: bool) -> None:
    """Raise `HermesError` unless the user agrees to what the unpacked profile in `draft` can do."""
    files = {MANIFEST: File(b"name: imported")}
    files |= {each: File((draft / each).read_bytes()) for each in SETTINGS if (draft / each).is_file()}
    files |= {path.relative_to(draft).as_posix(): File(b"") for pattern in CODE for path in draft.glob(pattern)}
    with inspector(current) as inspect:
        powers = inspect.capabilities(files)
    powers += dict.fromkeys(line for each, line in OTHER_POWERS.items() if (draft / each).exists())
    if powers:
        show("It brings this, beyond what a new profile has:", powers)
        confirm(f"Import it as the profile {name}?", yes)
