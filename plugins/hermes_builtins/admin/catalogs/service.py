"""The `Catalogs` service."""

import time
from functools import partial
from pathlib import Path

from hermes import HermesError, Profile
from hermes.convert import did_you_mean
from hermes_builtins.admin.catalogs import marketplaces, original
from hermes_builtins.admin.catalogs.api import Catalogs, Marketplace, Matches
from hermes_builtins.admin.catalogs.catalog import NAME, Catalog
from hermes_builtins.admin.installer.api import Listing, PluginInstaller
from hermes_builtins.lib.sources.api import cached_index, index_address, without_login
from hermes_builtins.lib.wording import counted, one_line
from hermes_builtins.ranking.api import rank

# One command looks at a catalog many times, and asks its server once.
FRESH_SECONDS = 60


class CatalogService(Catalogs):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._recent: dict[tuple[str, str, bool], tuple[float, Catalog]] = {}
        self._said: set[str] = set()

    def search(self, words: str = "", offline: bool = False) -> Matches:
        catalogs = self._catalogs("", offline)
        notes = [note for catalog in catalogs for note in _notes(catalog)]
        for catalog in catalogs:
            if catalog.problems:
                skipped = counted(len(catalog.problems), "entry", "entries")
                notes.append(
                    f"{catalog.name}: {skipped} skipped. `{self._profile.command} plugins marketplace list` says why."
                )
        listings = [listing for catalog in catalogs for listing in catalog.listings.values()]
        blocks = next((catalog for catalog in catalogs if catalog.name == original.NAME), None)
        return Matches([_unless_blocked(listing, blocks) for listing in _best(words, listings)], tuple(notes))

    def find(self, name: str) -> list[Listing]:
        plugin, _, wanted = name.partition("@")
        found = []
        for catalog in self._catalogs(wanted, offline=False):
            if wanted and catalog.error:
                raise HermesError(f"{catalog.name} cannot be read. {catalog.error}")
            self._say_once(catalog)
            if listing := catalog.find(plugin):
                found.append(listing)
            elif wanted:
                hint = did_you_mean(plugin, catalog.listings) or " See `hermes plugins search`."
                raise HermesError(f"{catalog.name} lists no plugin {plugin}.{hint}")
        return found

    def why_blocked(self, source: str, address: str, offline: bool = False) -> str:
        url = self._sources().get(original.NAME)
        could_be_listed = original.repository_key(address) or source.lower().endswith(f"@{original.NAME}")
        if not url or not could_be_listed:
            return ""
        catalog = self._read(original.NAME, url, offline)
        if not offline:
            self._say_once(catalog)
        return _objection(catalog, source, address)

    def marketplaces(self, name: str = "", offline: bool = False) -> list[Marketplace]:
        catalogs = self._catalogs(name, offline)
        if name and not catalogs:
            raise self._unknown(name)
        return [_described(catalog) for catalog in catalogs]

    def add(self, source: str, name: str = "") -> Marketplace:
        source = marketplaces.stored_form(source)
        index = marketplaces.fetch(source, self._profile.environ, "")
        assert index  # no stamp was given
        catalog = marketplaces.read(name, source, index)
        if not NAME.fullmatch(catalog.name):
            raise HermesError(f"{catalog.name!r} cannot name a marketplace. Use letters, digits and -.")
        taken = {each.lower(): place for each, place in self._sources().items()}
        other = "the built-in catalog" if catalog.name.lower() == original.NAME else taken.get(catalog.name.lower())
        if other and other.partition("#")[0] != source.partition("#")[0]:
            raise HermesError(f"The name {catalog.name} belongs to {other}. Give this one another with --name.")
        cached_index(self._cache(catalog.name), source, lambda _: index)
        self._profile.config.set(("plugins", "marketplaces", self._known_as(catalog.name) or catalog.name), source)
        self._recent.clear()
        return _described(catalog)

    def remove(self, name: str) -> None:
        if name.lower() == original.NAME:
            raise HermesError(
                "That catalog is built in. To turn it off, and its block list too: "
                "hermes config set plugins.catalog_url off"
            )
        known = self._known_as(name)
        if not known:
            raise self._unknown(name)
        self._profile.config.unset(("plugins", "marketplaces", known))
        if NAME.fullmatch(known):
            self._cache(known).unlink(missing_ok=True)

    def _added(self) -> dict[str, str]:
        return self._profile.config.section("plugins.marketplaces", dict[str, str])

    def _known_as(self, name: str) -> str:
        return next((each for each in self._added() if each.lower() == name.lower()), "")

    def _sources(self) -> dict[str, str]:
        for name in self._added():
            if not NAME.fullmatch(name) or name.lower() == original.NAME:
                where = self._profile.config.where(("plugins", "marketplaces", name))
                raise HermesError(f"{where}: {name!r} cannot name a marketplace. Give it another name.")
        url = index_address(self._profile, "plugins.catalog_url", "PLUGIN_CATALOG_URL", original.URL)
        return ({original.NAME: url} if url else {}) | self._added()

    def _cache(self, name: str) -> Path:
        return self._profile.home / "cache" / "catalogs" / f"{name.lower()}.json"

    def _catalogs(self, wanted: str, offline: bool) -> list[Catalog]:
        """Read the catalog of this name, or with no name all."""
        sources = self._sources().items()
        return [self._read(name, source, offline) for name, source in sources if wanted.lower() in ("", name.lower())]

    def _unknown(self, name: str) -> HermesError:
        hint = did_you_mean(name, self._added()) or " See `hermes plugins marketplace list`."
        return HermesError(f"There is no marketplace {name!r}.{hint}")

    def _read(self, name: str, source: str, offline: bool) -> Catalog:
        when, catalog = self._recent.get((name, source, offline), (0, None))
        if catalog and time.monotonic() - when < FRESH_SECONDS:
            return catalog
        cached = partial(cached_index, self._cache(name), source, offline=offline)
        try:
            if name == original.NAME:
                catalog = original.read(source, cached(partial(original.fetch, source)))
            else:
                fetch = partial(marketplaces.fetch, source, self._profile.environ)
                catalog = marketplaces.read(name, source, cached(fetch))
        except HermesError as error:
            catalog = Catalog(name, without_login(source), error=str(error))
        self._recent[name, source, offline] = (time.monotonic(), catalog)
        if not offline and (catalog.blocked_names or catalog.blocked_repositories):
            self._recent[name, source, True] = (time.monotonic(), catalog)  # which the installer is about to ask for
            self._profile.get(PluginInstaller).turn_off_blocked()
        return catalog

    def _say_once(self, catalog: Catalog) -> None:
        for note in _notes(catalog):
            if note not in self._said:
                self._said.add(note)
                self._profile.notify(note)


def _notes(catalog: Catalog) -> list[str]:
    if catalog.error:
        also = ", with its block list," if catalog.name == original.NAME else ""
        return [one_line(f"The catalog {catalog.name}{also} is left out: it is offline or unreadable. {catalog.error}")]
    return [one_line(f"The catalog {catalog.name}: {catalog.note}")] if catalog.note else []


def _described(catalog: Catalog) -> Marketplace:
    return Marketplace(
        catalog.name,
        catalog.source,
        plugins=len(catalog.listings),
        builtin=catalog.name == original.NAME,
        current=not catalog.error and not catalog.note,
        notes=(*_notes(catalog), *catalog.problems),
    )


def _objection(blocks: Catalog, source: str, address: str) -> str:
    name, _, catalog = source.lower().rpartition("@")
    if catalog == blocks.name and name in blocks.blocked_names:
        return blocks.blocked_names[name]
    key = original.repository_key(address)
    # An address may go on, to a subfolder, an archive or a release.
    reasons = (blocks.blocked_repositories.get(key[:length]) for length in range(len(key) + 1))
    return next(filter(None, reasons), "")


def _unless_blocked(listing: Listing, blocks: Catalog | None) -> Listing:
    address = listing.location.address if listing.location else ""
    reason = _objection(blocks, listing.source, address) if blocks else ""
    return listing._replace(location=None, refusal=reason) if reason else listing


def _best(words: str, listings: list[Listing]) -> list[Listing]:
    """The very name comes first, then what shares words, and then names that only contain one."""
    wanted = words.lower().split()
    if not wanted:
        return listings
    texts = [" ".join((each.name, each.name, each.description, *each.keywords)) for each in listings]
    names = ("-".join(wanted), "_".join(wanted))
    exact = [at for at, each in enumerate(listings) if each.name.lower() in names or each.source.lower() in names]
    inside = [at for at, each in enumerate(listings) if all(word in each.name.lower() for word in wanted)]
    return [listings[at] for at in dict.fromkeys([*exact, *rank(words, texts, len(texts)), *inside])]
