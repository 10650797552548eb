"""`hermes plugins search` and `hermes plugins marketplace`."""

import json
import textwrap

import click

from hermes import HermesError, Profile
from hermes.cli import format_table, say, warn
from hermes_builtins.admin.catalogs.api import Catalogs, Marketplace
from hermes_builtins.admin.installer.api import Listing, PluginInstaller
from hermes_builtins.lib.options import json_option
from hermes_builtins.lib.wording import counted

offline_option = click.option("--offline", is_flag=True, help="Use only the cache.")
_DESCRIPTION_WIDTH = 150


@click.command()
@click.argument("words", nargs=-1)
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="How many. By default 20, or with --json all.")
@offline_option
@json_option
@click.pass_obj
def search(profile: Profile, words: tuple[str, ...], limit: int | None, offline: bool, as_json: bool) -> None:
    """Search the catalog and your marketplaces, best first. Without words, list their plugins.

    Example: hermes plugins search code review
    """
    listings, notes = profile.get(Catalogs).search(" ".join(words), offline)
    installed = set(profile.get(PluginInstaller).sources().values())
    if as_json:
        rows = [_as_data(listing, listing.source in installed) for listing in listings[:limit]]
        click.echo(json.dumps({"plugins": rows, "total": len(listings), "notes": notes}, indent=2))
        return
    for note in notes:
        warn(note)
    shown = listings[: limit or 20]
    for listing in shown:
        mark = "(installed)" if listing.source in installed else ""
        say("  ".join(filter(None, [listing.source, listing.version[:40], mark])))
        if listing.description:
            say(f"    {textwrap.shorten(listing.description, _DESCRIPTION_WIDTH, placeholder='...')}")
        if listing.refusal:
            say(f"    It cannot be installed. {listing.refusal}")
    hermes = profile.command
    if len(listings) > len(shown):
        say(f"These are {len(shown)} of {len(listings):,}. For more, add --limit N.")
    if shown:
        say(f"To install one: {hermes} plugins install NAME@CATALOG")
    else:
        say(f"No plugin matches. To search more places: {hermes} plugins marketplace add SOURCE")


@click.group(invoke_without_command=True)
@click.pass_context
def marketplace(context: click.Context) -> None:
    """Add, list and remove Claude's and Codex's marketplaces.

    Example: hermes plugins marketplace add anthropics/claude-plugins-official
    """
    if not context.invoked_subcommand:
        context.invoke(list_marketplaces)


@marketplace.command()
@click.argument("source")
@click.option("--name", default="", help="What to call it, in place of the name that it gives itself.")
@click.pass_obj
def add(profile: Profile, source: str, name: str) -> None:
    """Add a marketplace from owner/repo, a git URL, a folder or the address of its JSON file. Nothing is installed.

    Example: hermes plugins marketplace add openai/plugins
    """
    added = profile.get(Catalogs).add(source, name)
    for note in added.notes:
        warn(note)
    say(f"Added {added.name}, from {added.source}. It lists {counted(added.plugins, 'plugin')}.")
    say(f"To find one: {profile.command} plugins search WORDS")


@marketplace.command("list")
@offline_option
@json_option
@click.pass_obj
def list_marketplaces(profile: Profile, offline: bool, as_json: bool) -> None:
    """List the catalogs, with the entries that were skipped.

    Example: hermes plugins marketplace list
    """
    known = profile.get(Catalogs).marketplaces(offline=offline)
    if as_json:
        click.echo(json.dumps([each._asdict() for each in known], indent=2))
    else:
        _show(known)


@marketplace.command()
@click.argument("name", required=False)
@click.pass_obj
def update(profile: Profile, name: str | None) -> None:
    """Fetch one catalog, or all, into the cache. `hermes plugins update` updates the plugins.

    Example: hermes plugins marketplace update
    """
    known = profile.get(Catalogs).marketplaces(name or "")
    _show(known)
    if stale := [each.name for each in known if not each.current]:
        raise HermesError(f"Not updated, for the reason above: {', '.join(stale)}.")


@marketplace.command()
@click.argument("name")
@click.pass_obj
def remove(profile: Profile, name: str) -> None:
    """Remove a marketplace. The plugins that came from it stay.

    Example: hermes plugins marketplace remove openai-curated
    """
    profile.get(Catalogs).remove(name)
    say(f"Removed {name}.")
    sources = profile.get(PluginInstaller).sources()
    left = [plugin for plugin, source in sources.items() if source.lower().endswith(f"@{name.lower()}")]
    if left:
        say(f"These stay installed, and cannot be updated without it: {', '.join(left)}.")


def _show(known: list[Marketplace]) -> None:
    rows = [(each.name, counted(each.plugins, "plugin"), each.source) for each in known]
    say(format_table(rows, right=[1]) or "The catalog is off, and you have added no marketplace.")
    for each in known:
        for note in each.notes:
            warn(note)


def _as_data(listing: Listing, installed: bool) -> dict[str, object]:
    return {
        "name": listing.name,
        "catalog": listing.catalog,
        "source": listing.source,
        "description": listing.description,
        "version": listing.version,
        "installed": installed,
        "refusal": listing.refusal,
    }
