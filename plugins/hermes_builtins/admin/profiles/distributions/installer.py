"""Installing, updating and rolling back a distribution."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes.files import locked
from hermes_builtins.admin.profiles import homes
from hermes_builtins.admin.profiles.distributions import first_run, state
from hermes_builtins.admin.profiles.distributions.capabilities import (
    inspector,
    plugin_folders,
    settings_in,
)
from hermes_builtins.admin.profiles.distributions.contents import Distribution, Files, fetch_again
from hermes_builtins.admin.profiles.distributions.lent_model import settle_model
from hermes_builtins.admin.profiles.distributions.manifest import MANIFEST, Manifest, read_manifest
from hermes_builtins.admin.profiles.distributions.merge import Merge, conflicts, merge, read_file
from hermes_builtins.admin.profiles.distributions.parts import Parts, parts_of
from hermes_builtins.admin.profiles.secret_scan import parsed
from hermes_builtins.asking.api import agreed, confirm
from hermes_builtins.lib.sources.api import write_folder
from hermes_builtins.lib.wording import visible


def install(current: Profile, distribution: Distribution, home: Path, yes: bool, with_plugins: bool) -> None:
    manifest = distribution.manifest
    _introduce(distribution)
    with inspector(current) as inspect:
        powers = inspect.capabilities(distribution.files, is_install=True)
    show("It will be able to do this, beyond what any agent can:", powers)
    despite = "all the same, " if manifest.warning else ""
    confirm(f"Install it {despite}as the profile {home.name}?", yes)
    folders = plugin_folders(distribution.files)
    sources = manifest.plugins
    files = distribution.files
    if not _plugins_agreed([*folders, *sources], yes, with_plugins):
        files = _without_code(files, {})
        folders = []
        sources = ()
    with homes.building(home) as draft:
        write_folder(draft, files)
        state.commit(draft, _new_state(draft, distribution, files), {})
        profile = homes.opened(current, draft)
        first_run.drop_unusable_settings(profile, profile.config)
        first_run.settle_zone(current, profile)
        first_run.ask_for_keys(profile, home.name, manifest.variables, yes)
    first_run.install_plugins(current, homes.opened(current, home), folders, sources)
    with_its_plugins = Profile(home, safe_mode=not (folders or sources), environ=current.environ, notify=warn)
    settle_model(current, with_its_plugins, home.name, yes)


def say_next_steps(current: Profile, home: Path, files: Files) -> None:
    say(f"Installed. Chat with it: hermes -p {home.name}")
    for part in parts_of(current):
        for line in part.next_steps(files, settings_in(files), home.name):
            say(line)


def update(
    current: Profile,
    home: Path,
    distribution: Distribution | None = None,
    *,
    yes: bool,
    force_config: bool = False,
    dry_run: bool = False,
    with_plugins: bool = True,
) -> None:
    old = installed(home)
    parts = parts_of(current)
    base = state.loaded(home, old["files"])
    distribution = distribution or fetch_again(current, old["source"])
    manifest = distribution.manifest
    # What the author does not claim stays as it was first shipped.
    new = {name: file for name, file in base.items() if not manifest.owns(name)}
    new |= {name: file for name, file in distribution.files.items() if manifest.owns(name)}
    forced = (
        {"config.yaml": distribution.files["config.yaml"]}
        if force_config and "config.yaml" in distribution.files
        else {}
    )
    new |= forced

    def plan(files: Files) -> Merge:
        planned = merge(home, base | forced, files, parts)
        for name, file in ((name, file) for name, file in forced.items() if file != read_file(home, name)):
            planned.changes[name] = file
            planned.lines.append(f"replaced  {name}")
        return planned

    if (
        new == base
        and not plan(new).changes
        and (distribution.source, distribution.commit) == (old["source"], old["commit"])
    ):
        say(f"{home.name} is up to date, at {manifest.version}.")
        show("Conflicts:", conflicts(home, base))
        return
    _introduce(distribution)
    show("Changes:", plan(new).lines or ["none to your files"])
    show("New powers:", _new_capabilities(current, home, base, new))
    if dry_run:
        say("This was a dry run. Nothing was changed.")
        return
    confirm(f"Update {home.name}?", yes)
    was = read_manifest(base[MANIFEST].data) if base else Manifest("")
    changed = {name for name in new if new[name] != base.get(name)}
    folders, sources = _changed_plugins(base, new)
    if not _plugins_agreed([*folders, *sources], yes, with_plugins):
        new = _without_code(new, base)
        folders = []
        sources = []
    profile = homes.opened(current, home)
    with _exclusively(home, old, parts):
        planned = plan(new)  # again: a job may have run meanwhile
        if config := planned.changes.get("config.yaml"):
            planned.changes["config.yaml"] = config._replace(data=first_run.usable_config(profile, config.data))
        _apply(home, old, _new_state(home, distribution, new), planned)
    profile.reload()
    known = [variable.name for variable in was.variables]
    first_run.ask_for_keys(profile, home.name, [each for each in manifest.variables if each.name not in known], yes)
    first_run.install_plugins(current, profile, folders, sources)
    if "config.yaml" in changed or forced:
        settle_model(current, Profile(home, environ=current.environ, notify=warn), home.name, yes)
    show("Conflicts:", conflicts(home, new))
    say(f"Updated to {manifest.version}. To go back: hermes profile rollback {home.name}")


def roll_back(current: Profile, home: Path, yes: bool, with_plugins: bool = True) -> None:
    old = installed(home)
    target = old["previous"]
    if not target:
        raise HermesError(f"{home.name} has had no update that could be rolled back.")
    base = state.loaded(home, old["files"])
    files = state.loaded(home, target["files"])
    before = state.loaded(home, old["before"])
    after = state.loaded(home, old["after"])

    parts = parts_of(current)

    def plan() -> Merge:
        """Return the update's own changes in reverse, so that what the user has done since stays."""
        return merge(home, after, before, parts)

    say(f"From {old['label']} {old['commit'][:12]} back to {target['label']} {target['commit'][:12]}".strip())
    show("Changes:", plan().lines or ["none to your files"])
    show("Powers that come back:", _new_capabilities(current, home, base, files) if files else [])
    confirm(f"Roll {home.name} back?", yes)
    with _exclusively(home, old, parts):
        _apply(home, old, target, plan())
    failed = _roll_plugins_back(current, home, base, files, yes, with_plugins) if files else []
    if failed:
        raise HermesError(f"The files are back at {target['label']}, but not these plugins: {', '.join(failed)}.")
    say(f"Rolled back to {target['label']}.")


def _roll_plugins_back(
    current: Profile, home: Path, base: Files, files: Files, yes: bool, with_plugins: bool
) -> list[str]:
    """Put back the plugins that `files` had, and return the sources of those that failed."""
    profile = homes.opened(current, home)
    folders, sources = _changed_plugins(base, files)
    if not first_run.installed_sources(profile):  # the user has taken none of its plugins
        return []
    failed = []
    if _plugins_agreed([*folders, *sources], yes, with_plugins):
        failed = first_run.install_plugins(current, profile, folders, sources, going_back=True)
    if len(_sources_in(base)) > len(_sources_in(files)):
        say(f"A plugin that the update added stays. See: hermes -p {home.name} plugins list")
    return failed


def _sources_in(files: Files) -> Sequence[str]:
    return read_manifest(files[MANIFEST].data).plugins if MANIFEST in files else ()


def _changed_plugins(base: Files, new: Files) -> tuple[list[str], list[str]]:
    """Return the plugin folders and the plugin sources of `new` that differ from those of `base`."""
    changed = [name for name in base.keys() | new.keys() if new.get(name) != base.get(name)]

    def has_changed(path: str) -> bool:
        return any(PurePosixPath(name).is_relative_to(path) for name in changed)

    had = _sources_in(base)
    sources = [each for each in _sources_in(new) if each not in had or (each.startswith(".") and has_changed(each))]
    return list(filter(has_changed, plugin_folders(new))), sources


def installed(home: Path) -> state.State:
    if found := state.read_state(home):
        return found
    file = read_file(home, MANIFEST)
    manifest = parsed(MANIFEST, file.data) if file else {}
    if not isinstance(manifest, dict) or not manifest.get("source"):
        raise HermesError(f"{home} did not come from a distribution. Install one with `hermes profile install`.")
    # The original installed it, and kept no copy of what was shipped: any difference may be the user's.
    return unknown_state(str(manifest["source"]), str(manifest.get("version", "")))


def unknown_state(source: str, label: str = "") -> state.State:
    return state.State(
        version=state.VERSION, source=source, commit="", label=label, files={}, previous=None, before={}, after={}
    )


def differences(old: Files, new: Files, labels: tuple[str, str]) -> Iterator[str]:
    for name in sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        sides = [files[name].data if name in files else b"" for files in (old, new)]
        if any(b"\0" in side or len(side) > 500_000 for side in sides) or sides[0] == sides[1]:
            yield f"{name} differs"
            continue
        was, now = (side.decode(errors="replace").splitlines() for side in sides)
        yield from difflib.unified_diff(was, now, f"{labels[0]}/{name}", f"{labels[1]}/{name}", lineterm="")


def show(title: str, lines: Iterable[str]) -> None:
    """A stranger wrote these, so each stays one line, and hides nothing."""
    shown = [visible(line).replace("\n", "\\n") for line in lines]
    if shown:
        say("\n  ".join([title, *shown]))


def _introduce(distribution: Distribution) -> None:
    manifest = distribution.manifest
    at = f" at {distribution.commit[:12]}" if distribution.commit else ""
    skills = sum(name.endswith("/SKILL.md") for name in distribution.files)
    show(
        visible(f"{manifest.name} {manifest.version}, from {distribution.source}{at}"),
        [manifest.description or "(no description)", f"Skills: {skills}"],
    )
    show("Notes:", distribution.notes)
    show("Warning:", filter(None, [manifest.warning]))


def _new_capabilities(current: Profile, home: Path, base: Files, new: Files) -> list[str]:
    with inspector(current, home) as inspect:
        had = inspect.capabilities(base) if base else []
        gained = [line for line in inspect.capabilities(new) if line not in had]
        kept = inspect.restrictions(new)
        dropped = [f"No longer restricted by {line}" for line in inspect.restrictions(base) if line not in kept]
    return gained + dropped


def _plugins_agreed(names: list[str], yes: bool, with_plugins: bool) -> bool:
    if not names:
        return True
    listed = visible(", ".join(names))
    if with_plugins and agreed(f"Its plugins run with all your rights: {listed}. Install them?", yes):
        return True
    warn(f"Skipped its plugins: {listed}.")
    return False


def _without_code(files: Files, base: Files) -> Files:
    def is_code(name: str) -> bool:
        return name.lower().startswith(("plugins/", "hooks/"))

    new_files = {name: file for name, file in files.items() if not is_code(name)}
    old_code = {name: file for name, file in base.items() if is_code(name)}
    return new_files | old_code


def _new_state(home: Path, distribution: Distribution, files: Files) -> state.State:
    new = unknown_state(distribution.source, distribution.manifest.version)
    new["commit"] = distribution.commit
    new["files"] = state.stored(home, files)
    return new


@contextmanager
def _exclusively(home: Path, expected: state.State, parts: Parts) -> Iterator[None]:
    with ExitStack() as locks:
        locks.enter_context(locked(state.folder_of(home) / "update"))
        for part in parts:
            locks.enter_context(part.lock(home))
        locks.enter_context(locked(home / "config.yaml"))
        if state.read_state(home) not in (expected, None):
            raise HermesError("Another command changed this profile meanwhile. Nothing was changed; run it again.")
        yield


def _apply(home: Path, old: state.State, new: state.State, planned: Merge) -> None:
    new["previous"] = previous = old.copy()
    previous.update({"previous": None, "before": {}, "after": {}})
    new["before"] = state.stored(home, {name: read_file(home, name) for name in planned.changes})
    new["after"] = state.stored(home, planned.changes)
    state.commit(home, new, planned.changes)
