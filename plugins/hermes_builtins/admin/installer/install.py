"""Changing the installed set: stage, resolve, try out, and only then write the lock."""

import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes.files import locked, read_text
from hermes.plugins import ON_DEMAND
from hermes_builtins.admin.installer import folders, settings, updates
from hermes_builtins.admin.installer.api import PluginSetting, Preview
from hermes_builtins.admin.installer.candidates import Candidate, digest, stage
from hermes_builtins.admin.installer.companions import is_installed, missing_companions
from hermes_builtins.admin.installer.examining import examined, examined_again
from hermes_builtins.admin.installer.foreign import recognise
from hermes_builtins.admin.installer.hints import say_if_restart_is_needed
from hermes_builtins.admin.installer.hook_calls import refuse_if_blocked
from hermes_builtins.admin.installer.in_use import is_in_use
from hermes_builtins.admin.installer.lock import (
    Entry,
    Lock,
    is_a_copy,
    location_of,
    lock_path,
    read_lock,
    stored_folders,
    write_lock,
)
from hermes_builtins.admin.installer.names import in_full
from hermes_builtins.admin.installer.needs import missing_plugins
from hermes_builtins.admin.installer.package_set import PackageSet
from hermes_builtins.admin.installer.packages import Packages, distributions_in
from hermes_builtins.admin.installer.reports import Report
from hermes_builtins.admin.installer.summary import preview_of
from hermes_builtins.admin.installer.switches import switch
from hermes_builtins.admin.installer.trial import try_out
from hermes_builtins.asking.api import ask_for_variable, confirm
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.system.api import in_neutral_folder


class Installer:
    """force: install a plugin that does not load. may_replace: let it replace other plugins' tools.

    given: the values of its settings, in place of asking for them.
    """

    def __init__(
        self,
        profile: Profile,
        *,
        yes: bool = False,
        force: bool = False,
        may_replace: bool = False,
        enable: bool = True,
        given: Mapping[str, str] | None = None,
    ) -> None:
        self._profile = profile
        self._hermes = profile.command
        self._packages = Packages(profile)
        self._set = PackageSet(profile, force)
        self._yes = yes
        self._force = force
        self._may_replace = may_replace
        self._enable = enable
        self._given = given

    def preview(self, source: str, editable: bool = False) -> Preview:
        with self._changing() as lock, self._examined(source, editable, lock) as candidate:
            return preview_of(self._profile, candidate, lock, candidate.name)

    def install(self, source: str, editable: bool = False, expected: str = "", as_companion: bool = False) -> None:
        with self._changing() as lock, self._examined(source, editable, lock) as candidate:
            if as_companion and (not candidate.plugin or candidate.name in lock["plugins"]):
                raise HermesError(f"{source} would run with all your rights, or take another plugin's place.")
            preview = preview_of(self._profile, candidate, lock, candidate.name)
            if expected and expected != preview.fingerprint:
                raise HermesError(f"{preview.source} has changed since it was shown. Nothing was changed. Look again.")
            say("\n".join(preview.summary))
            name, entry, reports = self._put_in_use(lock, candidate, preview, updating="")
        self._say_done("Installed", name, entry, reports)
        # A yes that was given to a preview, or with this plugin's settings, covers no other plugin.
        self._add_companions(name, entry, may_install=not expected and self._given is None)
        if not as_companion:
            say_if_restart_is_needed(self._profile)

    def _add_companions(self, name: str, entry: Entry, may_install: bool) -> None:
        """Install what the plugin needs from its own marketplace, each with its own question. Name the rest."""
        home = self._profile.home
        for companion in missing_companions(entry, read_lock(home)):
            if may_install and companion.is_beside_it and not is_installed(companion, read_lock(home)):
                try:
                    self.install(companion.source, as_companion=True)
                except HermesError as error:
                    warn(str(error))
            if not is_installed(companion, read_lock(home)):
                warn(f"{name} still needs the plugin {companion.source}. Run: {companion.advice(self._profile)}")

    def update(self, old_name: str, dry_run: bool = False) -> None:
        with in_neutral_folder(), self._changing() as lock:
            old = lock["plugins"][old_name]
            with examined(self._profile, old["source"], old.get("editable", False), old) as candidate:
                if self._is_current(candidate, old):
                    say(f"{old_name} is up to date.")
                    return
                _check_form(candidate, old_name, old)
                if candidate.name != old_name and candidate.name in lock["plugins"]:
                    raise HermesError(f"It is now named {candidate.name}, as another plugin is. Remove one of the two.")
                preview = preview_of(self._profile, candidate, lock, old_name)
                say("\n".join(preview.summary))
                if dry_run:
                    return
                name, entry, reports = self._put_in_use(lock, candidate, preview, updating=old_name)
        self._say_done("Updated", name, entry, reports)
        self._add_companions(name, entry, may_install=False)
        if "previous" in entry:
            say(f"To go back: {self._hermes} plugins rollback {name}")
        say_if_restart_is_needed(self._profile)

    @contextmanager
    def _examined(self, source: str, editable: bool, lock: Lock) -> Iterator[Candidate]:
        source = source if editable else in_full(self._profile, source)
        with examined(self._profile, source, editable) as candidate:
            _check_form(candidate, candidate.name, lock["plugins"].get(candidate.name, Entry()))
            yield candidate

    def _put_in_use(
        self, lock: Lock, candidate: Candidate, preview: Preview, updating: str
    ) -> tuple[str, Entry, list[Report]]:
        if candidate.obstacle and not self._force:
            command = f"{self._hermes} plugins install {shlex.quote(preview.source)} --force"
            raise HermesError(f"{candidate.name} may not work here. Nothing was changed. To try it: {command}")
        settings.check_given(candidate.settings, self._given or {})
        confirm(preview.question, self._yes)
        name, entry = stage(self._profile, candidate)
        entry["digest"] = digest(candidate, self._packages)  # now, since a build may leave files in the source
        values = self._given or {}
        if candidate.plugin and self._given is None:
            values = settings.ask(self._profile, self._unanswered(candidate, lock, updating), self._yes)
        reports = self._replace(lock, name, entry, old_name=updating)
        self._switch_on(entry, reports, first_time=not updating)
        if candidate.plugin:  # the keys of a Python plugin are saved at its trial, which may need them
            settings.save(self._profile, candidate.settings, values)
        return name, entry, reports

    def _unanswered(self, candidate: Candidate, lock: Lock, updating: str) -> list[PluginSetting]:
        """Return the settings to ask for. What the user left as it was at the install is not asked at an update."""
        old = None
        if updating:
            with suppress(HermesError):  # the update may be what mends the old copy
                old = recognise(self._profile, self._packages.folder / lock["plugins"][updating]["folder"])
        asked = {setting.key for setting in old.settings} if old else set()
        return [each for each in candidate.settings if each.key not in asked or (each.required and not each.default)]

    def _say_done(self, verb: str, name: str, entry: Entry, reports: Sequence[Report]) -> None:
        say(f"{verb} {name} {entry.get('version', '')}".strip() + ".")
        self._say_what_it_adds(entry, reports)
        if "folder" in entry:
            folder = self._packages.folder / entry["folder"]
            if notes := read_text(folder / as_spelled(folder, "after-install.md")):
                say(notes.strip())

    def roll_back(self, name: str) -> None:
        """Go back to the version that the last install, update or rollback of this plugin replaced."""
        with self._changing() as lock:
            current = lock["plugins"][name]
            if "previous" not in current:
                raise HermesError(f"{name} has no earlier version here. Install the one that you want by its source.")
            entry = current["previous"].copy()
            refuse_if_blocked(self._profile, entry["source"], location_of(entry))
            confirm(f"Roll {name} back from {updates.label(current)} to {updates.label(entry)}?", self._yes)
            self._fetch_if_missing(entry)
            reports = self._replace(lock, name, entry, entry.pop("packages", {}))
            self._switch_on(entry, reports, first_time=False)
        say(f"Rolled {name} back to {updates.label(entry)}.")
        self._say_what_it_adds(entry, reports)
        say_if_restart_is_needed(self._profile)

    def remove(self, name: str) -> None:
        with self._changing() as lock:
            entry = lock["plugins"].pop(name)
            if "form" not in entry:
                self._set.rebuild(lock)
            folders.unlink(self._packages.folder, entry)
            self._commit(lock)
            is_in_profile = "folder" in entry and not Path(entry["folder"]).is_absolute()
            if is_in_profile and (copy := self._packages.folder / entry.get("root", entry["folder"])).exists():
                say(f"Its folder is kept in {folders.set_aside(self._packages.folder, copy)}.")
        switch(self._profile, entry["plugins"], on=None)

    def sync(self) -> None:
        with in_neutral_folder(), self._changing() as lock:
            for entry in lock["plugins"].values():
                self._fetch_if_missing(entry)
            self._set.rebuild(lock)
            self._commit(lock)

    def _fetch_if_missing(self, entry: Entry) -> None:
        kept = entry.get("folder") or entry.get("requirement", "")
        if kept.startswith(".") and not (self._packages.folder / kept).exists():
            source = entry["source"]
            with in_neutral_folder(), examined_again(self._profile, entry) as candidate:
                if candidate.plugin and candidate.entry["digest"] != entry["digest"]:
                    raise HermesError(f"{source} no longer has the files that were installed. Install it again.")
                entry.update(stage(self._profile, candidate)[1])
            entry["source"] = source

    def _replace(
        self, lock: Lock, name: str, entry: Entry, versions: Mapping[str, str] | None = None, old_name: str = ""
    ) -> list[Report]:
        """Put a staged entry in use, if it passes its trial. `versions` are those of a set that it once ran with."""
        is_renamed = old_name not in ("", name)
        old = lock["plugins"].pop(old_name) if is_renamed else lock["plugins"].get(name, Entry())
        packages = lock["packages"]
        folders.carry_over(self._packages.folder, old, entry)
        lock["plugins"][name] = entry
        if "form" not in entry:
            self._set.rebuild(lock, name, versions)
        reports = self._try(lock, name, old_name or name)
        if old and any(old.get(key) != entry.get(key) for key in ("source", "version", "commit", "digest")):
            previous = old | Entry(packages=packages)
            previous.pop("previous", None)
            if is_a_copy(old) and ("folder" in old or not is_renamed):  # a package is found by its name
                entry["previous"] = previous
        elif "previous" in old:
            entry["previous"] = old["previous"]
        self._commit(lock)
        if old.get("link") != entry.get("link"):
            folders.unlink(self._packages.folder, old)
        if old and old["plugins"] != entry["plugins"] and "link" in entry:
            was_on = self._profile.plugins.disabled.isdisjoint(old["plugins"])
            switch(self._profile, old["plugins"], on=None)
            switch(self._profile, entry["plugins"], on=was_on, listed=entry["enables"])
        return reports

    @contextmanager
    def _changing(self) -> Iterator[Lock]:
        """Yield a copy of the lock. Afterwards, delete whatever no lock names and no process uses."""
        home = self._profile.home
        plugins = self._packages.folder
        with locked(lock_path(home)):
            before = read_lock(home)
            existing = {*plugins.glob(".sites/*")}
            try:
                yield read_lock(home)
            finally:
                after = read_lock(home)
                # The set before this one stays too: a process that is just starting may not have marked it yet.
                named = stored_folders(before) | stored_folders(after, with_previous=True)
                kept = {plugins / folder for folder in named}
                made = {path for kind in ("sites", "wheels", "folders") for path in plugins.glob(f".{kind}/*")}
                for path in made - kept - (existing if after == before else set()):
                    if not is_in_use(path):
                        shutil.rmtree(path)

    def _is_current(self, candidate: Candidate, old: Entry) -> bool:
        with suppress(HermesError):  # the real resolution says why
            return not updates.newer(candidate, old, self._packages)
        return False

    def _try(self, lock: Lock, name: str, old_name: str) -> list[Report]:
        entry = lock["plugins"][name]
        for other in self._profile.plugins.found.values():
            if "form" in entry:
                is_an_older_copy = Path(other.folder) == self._packages.folder / entry["link"]
            else:
                is_an_older_copy = other.distribution in (name, old_name) or bool("link" in entry and other.folder)
            gives_way = other.builtin and other.group in ON_DEMAND
            if other.name in entry["plugins"] and not is_an_older_copy and not gives_way:
                owner = "Hermes" if other.builtin else other.distribution or other.folder
                raise HermesError(f"{owner} already has a plugin named {other.name}. Nothing was changed.")
        reports = try_out(self._profile, lock, name)
        if "form" not in entry and self._ask_for_keys({key for report in reports for key in report["requires_env"]}):
            reports = try_out(self._profile, lock, name)
        broken = [report for report in reports if report["status"] == "broken"]
        if broken and not self._force:
            reasons = " ".join(f"{report['name']} does not load: {report['error']}" for report in broken)
            raise HermesError(f"{reasons}\nNothing was changed. To install it all the same, add --force.")
        if not reports:
            self._explain_no_plugin(lock, name)
        for report in reports:
            granted = self._profile.config.section(("plugins", "entries", report["name"], "allow_tool_override"), bool)
            if report["replaces"] and not granted and not self._may_replace:
                clash = f"{report['name']} replaces the tool {', '.join(report['replaces'])}."
                if self._yes:
                    raise HermesError(f"{clash} Nothing was changed. To allow that, add --allow-tool-override.")
                confirm(f"{clash} Allow that?", yes=False)
        return reports

    def _explain_no_plugin(self, lock: Lock, name: str) -> None:
        package = distributions_in(self._packages.folder / lock["site"]).get(name)
        scripts = [point.name for point in package.entry_points.select(group="console_scripts")] if package else []
        if scripts:
            say(f"{name} declares no plugin. If a command sets it up, run: {self._hermes} plugins run {scripts[0]} ...")
        elif not self._force:
            raise HermesError(f"{name} holds no Hermes plugin. Nothing was changed. To install it anyway, add --force.")

    def _ask_for_keys(self, names: Collection[str]) -> bool:
        """Ask for each key that is missing, and return whether any was given."""
        given = False
        values = self._given or {}
        for name in sorted(
            name for name in {*names, *values} if values.get(name) or not self._profile.secrets.get(name)
        ):
            value = ask_for_variable(name, yes=self._yes) if self._given is None else values.get(name)
            if value:
                say(f"Saved {name} in {self._profile.secrets.set(name, value)}.")
            else:
                warn(f"It needs {name}. Set that with: {self._hermes} config set {name}")
            given = given or bool(value)
        return given

    def _commit(self, lock: Lock) -> None:
        write_lock(self._profile.home, lock)
        for entry in lock["plugins"].values():
            if "link" in entry:
                folders.link(self._packages.folder, entry)

    def _switch_on(self, entry: Entry, reports: Sequence[Report], first_time: bool) -> None:
        for report in reports:
            if report["replaces"]:
                self._profile.config.set(("plugins", "entries", report["name"], "allow_tool_override"), True)
        if first_time:
            switch(self._profile, entry["plugins"], on=self._enable, listed=entry["enables"])

    def _say_what_it_adds(self, entry: Entry, reports: Sequence[Report]) -> None:
        if "form" in entry:  # its summary has said that, and its hooks are only those of its loader
            for line in dict.fromkeys(text for each in reports for text in (each["error"], *each["problems"]) if text):
                say(f"  {line}")
            return
        names = [report["name"] for report in reports]
        for report in reports:  # a provider with several names is shown once, under its first
            if report["name"] not in report["providers"][1:] or report["providers"][0] not in names:
                say("\n".join(self._summary(report)))
        needed = {name: versions for report in reports for name, versions in report["requires_plugins"].items()}
        for line in missing_plugins(self._profile, needed):
            warn(line)

    def _summary(self, report: Report) -> Iterator[str]:
        yield f"  {report['name']}: {report['kind']}{report['error'] and ', broken: '}{report['error']}"
        for title, names in (("tools", report["tools"]), ("commands", report["commands"]), ("hooks", report["hooks"])):
            if names:
                yield f"    {title}: {', '.join(names)}"
        yield from (f"    {problem}" for problem in dict.fromkeys(report["problems"]))
        if report["kind"] == "memory provider":
            yield f"    To use it: {self._hermes} memory setup {report['name']}"
        elif report["providers"]:
            name = report["name"] if report["name"] in report["providers"] else report["providers"][0]
            hermes = self._hermes
            yield f"    To use it: {hermes} --provider {name} -m MODEL, or {hermes} config set model.provider {name}"


def _check_form(candidate: Candidate, name: str, old: Entry) -> None:
    """Two plugins of one name and of different kinds are rarely one plugin, and have different rights."""
    if old and ("form" in old) != ("form" in candidate.entry):
        kind = old.get("form", "plugin for Hermes")
        raise HermesError(
            f"{name} is installed as a {kind}, from {old['source']}, and this is of another kind. "
            f"Nothing was changed. To replace it, first run `plugins remove {name}`."
        )
