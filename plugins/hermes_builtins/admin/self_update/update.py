"""`hermes update`. Hermes is on no package index, so it is never asked for by its bare name."""

import os
import re
import subprocess
from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes.plugins import DISTRIBUTION
from hermes_builtins.admin.self_update.installation import Installation, git, installation, uv
from hermes_builtins.lib.sources.api import without_passwords
from hermes_builtins.lib.system.api import neutral_environment


@click.command()
@click.option("--check", is_flag=True, help="Only say whether there is an update.")
@click.option("--reinstall", is_flag=True, help="Install again even if nothing is new.")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Also upgrade this dependency.")
@click.pass_obj
def update(profile: Profile, check: bool, reinstall: bool, packages: tuple[str, ...]) -> None:
    """Update Hermes from the git checkout or git URL that it was installed from.

    Every profile gets the new bundled skills, and keeps its own edited copies.

    Example: hermes update --check
    """
    before = installation()
    url = profile.config.section("update.url", str).removeprefix("git+")
    if before.folder and (before.folder / ".git").exists():
        news = _fetch(before.folder, url)
    elif url or before.git_url:
        news = _look(url or before.git_url, before)
    else:
        raise HermesError(
            f"Hermes was installed from {before.origin}, which is no git checkout. Say where updates come from: "
            "hermes config set update.url GIT_URL"
        )
    say(news or f"Hermes Kernel {before.version} is up to date.")
    if check or not (news or reinstall or packages):
        return
    skills = before.skills
    checkout = before.folder if before.folder and (before.folder / ".git").exists() else None
    if checkout and news:
        git("-C", checkout, "merge", "--ff-only", "FETCH_HEAD")
    if not _install(before, checkout, url, packages):
        raise HermesError("Installing failed, as uv says above. Once that is settled: hermes update --reinstall")
    after = installation(before.environment)
    say(f"Installed Hermes Kernel {after.version}. Restart any Hermes that is running.")
    if added := sorted(after.skills - skills):
        say(f"New bundled skills, in every profile: {', '.join(added)}. Your edited copies stay as they are.")
    _restore_extras(before, after)
    _sync_plugins(profile, after)


def _fetch(folder: Path, url: str) -> str:
    """Fetch into FETCH_HEAD, and return a description of the new commits."""
    branch = git("-C", folder, "branch", "--show-current")
    if not branch:
        raise HermesError(f"{folder} is on no branch. Check one out with git, and update again.")
    upstream = git(
        "-C", folder, "for-each-ref", "--format=%(upstream:remotename) %(upstream:remoteref)", f"refs/heads/{branch}"
    ).split()
    if not upstream and not url:
        raise HermesError(f"The branch {branch} of {folder} follows no remote. Run `hermes config set update.url URL`.")
    git("-C", folder, "fetch", "--", url or upstream[0], upstream[1] if upstream else "HEAD")
    subjects = git("-C", folder, "log", "--format=  %s", "HEAD..FETCH_HEAD", "--").splitlines()
    return "\n  ".join([f"New commits: {len(subjects):,}", *map(str.strip, subjects[:10])]) if subjects else ""


def _look(url: str, installed: Installation) -> str:
    revision = installed.revision or "HEAD"
    listed = git("ls-remote", "--", url, revision, f"{revision}^{{}}").splitlines()
    if not listed and re.fullmatch(r"[0-9a-f]{7,40}", revision):
        raise HermesError(f"Hermes is pinned to the commit {revision}. To move on, install it again from a branch.")
    if not listed:
        raise HermesError(
            f"{without_passwords(url)} has no {revision}. Install Hermes again from a branch that it has."
        )
    commits = [line.split()[0] for line in listed]
    return "" if installed.commit in commits else f"{without_passwords(url)} is at a new commit, {commits[-1][:12]}."


def _install(installed: Installation, checkout: Path | None, url: str, packages: tuple[str, ...]) -> bool:
    options = ["--reinstall-package", DISTRIBUTION, *(f"--upgrade-package={name}" for name in packages)]
    if installed.tool and (checkout or not url):  # its receipt has the source, extras and Python
        return uv(installed, "tool", "upgrade", DISTRIBUTION, *options[:2])
    extras = f"[{','.join(installed.extras)}]" if installed.extras else ""
    if checkout:
        wanted = [f"{checkout}{extras}"]
        if installed.editable:
            wanted.insert(0, "--editable")
    else:
        url = url or installed.git_url
        url = Path(url).as_uri() if os.path.isabs(url) else re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", url)
        wanted = [f"{DISTRIBUTION}{extras} @ git+{url}{installed.revision and f'@{installed.revision}'}"]
        options.append(f"--upgrade-package={DISTRIBUTION}")
    return uv(installed, "pip", "install", "--python", installed.environment.python, *options, *wanted)


def _restore_extras(before: Installation, after: Installation) -> None:
    """Install again the extras that the upgrade removed.

    `uv tool upgrade` removes what its receipt does not name, such as what an earlier release's `hermes extras install`
    added.
    """
    lost = [extra for extra in before.extras if extra not in after.extras]
    if lost:
        command = [after.environment.python, "-P", "-m", "hermes", "--safe-mode", "extras", "install", *lost]
        if subprocess.run(command, env=neutral_environment(os.environ)).returncode:
            warn(f"Your extras are missing, as said above. Then run `hermes extras install {' '.join(lost)}`.")


def _sync_plugins(profile: Profile, installed: Installation) -> None:
    """Have the new code sync each profile's plugins, which were resolved against Hermes's earlier packages."""
    for home in (profile.root, *sorted(profile.root.glob("profiles/*/"))):
        if (home / "plugins" / "lock.json").exists():
            name = "default" if home == profile.root else home.name
            say(f"Checking the plugins of the profile {name} ...")
            command = [installed.environment.python, "-P", "-m", "hermes", "-p", name, "plugins", "sync"]
            environ = neutral_environment(profile.environ) | {"HERMES_HOME": str(profile.root)}
            if subprocess.run(command, env=environ).returncode:
                warn(f"They do not fit the new version, as said above. Then run `hermes -p {name} plugins sync`.")
