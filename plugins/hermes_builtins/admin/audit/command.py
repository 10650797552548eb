"""`hermes security audit`."""

import asyncio
import importlib.metadata
import json
import shlex
import sys
import sysconfig
from typing import Any

import click
from packaging.utils import canonicalize_name

from hermes import Profile
from hermes.cli import for_profile, say, warn
from hermes.plugins import DISTRIBUTION
from hermes_builtins.admin.audit.osv import DEFAULT_URL, advisories
from hermes_builtins.lib.wording import counted


@click.group()
def security() -> None:
    """Check the installed packages for known vulnerabilities.

    Example: hermes security audit
    """


@security.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.pass_obj
def audit(profile: Profile, as_json: bool) -> None:
    """Look up Hermes's packages and the plugins' on OSV.dev. Exits with 1 if any has a known vulnerability.

    Only names and versions are sent, and none of a package that came from a folder or a URL.

    Example: hermes security audit --json
    """
    profile.check()
    owners, skipped = _installed(profile)
    if sys.stderr.isatty():
        warn(f"Looking up {counted(len(owners), 'package')} ...")
    found = asyncio.run(advisories(profile.config.section("security.osv_url", str) or DEFAULT_URL, list(owners)))
    rows: list[dict[str, Any]] = [
        {"package": name, "version": version, "of": owner} | advisory._asdict()
        for ((name, version), owner), listed in zip(owners.items(), found, strict=True)
        for advisory in listed
    ]
    if as_json:
        click.echo(json.dumps({"checked": len(owners), "skipped": skipped, "vulnerabilities": rows}, indent=2))
    else:
        for row in rows:
            say(f"{row['package']} {row['version']} ({row['of']}): {row['id']}, severity {row['severity']}")
            say(f"  {row['summary']}\n  Fix: {for_profile(profile, _fix(row))}")
        say(f"Checked {counted(len(owners), 'package')}. Known vulnerabilities: {len(rows) or 'none'}.")
        if skipped:
            say(f"Not from the package index, so not checked: {', '.join(skipped)}.")
    sys.exit(bool(rows))


def _installed(profile: Profile) -> tuple[dict[tuple[str, str], str], list[str]]:
    """Return the owner of each package name and version, and the names that OSV cannot know."""
    ours = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    theirs = [str(folder) for _, named in profile.hooks.declared("plugin_folders", profile=profile) for folder in named]
    owners = dict[tuple[str, str], str]()
    skipped = set[str]()
    for owner, folders in (("hermes", ours), ("plugins", theirs)):
        for package in importlib.metadata.distributions(path=folders):
            name = canonicalize_name(package.name or "")
            if name in ("", DISTRIBUTION):
                continue
            if package.read_text("direct_url.json"):
                skipped.add(name)
            else:
                owners.setdefault((name, package.version), owner)
    return dict(sorted(owners.items())), sorted(skipped)


def _fix(row: dict[str, Any]) -> str:
    if not row["fixed"]:
        return "no later version is known to be free of it."
    if row["of"] == "plugins":
        return f"hermes plugins update   # to get {row['package']} {row['fixed']} or later"
    return shlex.join(["hermes", "update", "--package", row["package"]]) + f"   # to get {row['fixed']} or later"
