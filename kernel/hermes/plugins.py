"""Finding, loading and registering a profile's plugins. One that fails is left out whole, and named."""

import importlib.metadata
import inspect
import os
import re
import site
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import cached_property, partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import define, evolve, field, frozen, validators

from hermes import hookspecs
from hermes.convert import did_you_mean
from hermes.errors import HermesError
from hermes.hooks import Hooks, Limits, Manager, describe_with_line, log
from hermes.timeouts import Overdue, alarm
from hermes.tools import Tool

if TYPE_CHECKING:
    from hermes.profile import Profile

DISTRIBUTION = "hermes-kernel"
AT_START = "hermes.plugins"
ON_DEMAND = ("hermes.providers", "hermes.memory_providers")
SLOW_LOAD_SECONDS = 3


class _PluginFolder(str):
    """Marks an entry of `sys.path` as one profile's, so that another in this process does not scan it."""


class _Manager(Manager):
    """Reads the marks of a module's functions at once: pluggy's own look at each name is slow."""

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> Any:
        options = getattr(getattr(module_or_class, name, None), "hermes_spec", None)
        return options if isinstance(options, dict) else None

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        if type(plugin) is ModuleType:
            member = vars(plugin).get(name)
            if type(member) is not MethodType:
                return vars(member).get("hermes_impl") if type(member) is FunctionType else None
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)


@define
class PluginInfo:
    """A plugin that was found.

    group: `hermes.plugins` loads at start; `hermes.providers` and `hermes.memory_providers` when chosen by name.
    load: returns the plugin. on: false for one that the user has yet to enable.
    distribution, folder: where it comes from, if from either. requires_env: the keys that it needs.
    The kernel sets the rest: `error` says why it is broken, and `seconds` is what loading it took.
    """

    name: str
    group: str
    load: Callable[[], object]
    distribution: str = ""
    folder: str = ""
    version: str = ""
    on: bool = True
    requires_env: Sequence[str] = ()
    plugin: object = None
    error: str = ""
    seconds: float = 0.0

    @property
    def loaded(self) -> bool:
        """Whether it has been imported and registered."""
        return self.plugin is not None

    @property
    def builtin(self) -> bool:
        """Whether it comes with Hermes."""
        return self.distribution == DISTRIBUTION


class Declared(NamedTuple):
    """An entry point, with its distribution's normalised name and its version."""

    point: importlib.metadata.EntryPoint
    distribution: str
    version: str


def _load(point: importlib.metadata.EntryPoint) -> object:
    with redirect_stdout(sys.stderr):  # what an import prints is no part of an answer
        return point.load() if point.group == AT_START else _load_by_name(point)


def _load_by_name(point: importlib.metadata.EntryPoint) -> object:
    from stevedore.named import NamedExtensionManager

    class Loader(NamedExtensionManager[Any]):
        """Loads from a fresh list: stevedore's own caches miss an install or a changed entry point."""

        def list_entry_points(self) -> list[importlib.metadata.EntryPoint]:
            return [point]

    def fail(_manager: object, _point: object, error: BaseException) -> None:
        raise error

    return Loader(point.group, [point.name], on_load_failure_callback=fail).extensions[0].plugin


def _scan(folders: Iterable[str]) -> Iterator[Declared]:
    """Yield the entry points of every group whose name starts with `hermes`."""
    for folder in filter(os.path.isdir, (folder or "." for folder in folders)):
        for record in sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))):
            if not _mentions_hermes(f"{folder}/{record}/entry_points.txt"):
                continue
            # From the folder's name: parsing each package's metadata would add to every start.
            name, version, *_ = *record.rpartition(".")[0].split("-"), ""
            name = re.sub(r"[_.]+", "-", name).lower()
            for point in importlib.metadata.PathDistribution(Path(folder, record)).entry_points:
                if point.group.startswith("hermes"):
                    yield Declared(point, name, version)


def _is_same_tool(one: Tool, other: Tool) -> bool:
    """Return whether two tools are equal and run the very same objects. Equal ones may hold two sessions' data."""
    functions = ("run", "access", "check", "render")
    return all(getattr(one, name) is getattr(other, name) for name in functions) and one == other


def _mentions_hermes(entry_points: str) -> bool:
    try:
        with open(entry_points, "rb", buffering=0) as file:
            return b"[hermes" in file.read()
    except OSError:  # most packages have no entry points
        return False


@frozen
class Timeouts:
    """The section `plugins.timeouts`: seconds that an installed plugin may take to load, in a hook, and in a tool."""

    load: float = field(default=15, validator=validators.gt(0))
    hook: float = field(default=60, validator=validators.gt(0))
    tool: float = field(default=600, validator=validators.gt(0))


class Plugins:
    """A profile's plugins.

    Attributes:
        found: Each plugin, by its group and name.
        entry_points: The entry points of every group whose name starts with `hermes`, for other loaders.
    """

    def __init__(self, profile: "Profile", disabled: Iterable[str], safe_mode: bool) -> None:
        self.found: dict[tuple[str, str], PluginInfo] = {}
        self.entry_points: list[Declared] = []
        self.disabled = frozenset(disabled)
        self._profile, self._safe_mode = profile, safe_mode
        self.manager = _Manager()
        self.manager.add_hookspecs(hookspecs)
        self.hooks = Hooks([self.manager], profile.notify, self._limits_of)
        self.hooks.on_crash = lambda text: self.hooks.declared("plugin_crashed", profile=profile, text=text)
        self._builtin_names: set[str] = set()
        self._stamped: dict[tuple[str, str], tuple[Tool, Tool]] = {}

    def start(self, given: Mapping[str, object]) -> None:
        """Load the plugins that are on at start. Those `given` by a program come first in every hook."""
        self._start(self._find([entry for entry in sys.path if not isinstance(entry, _PluginFolder)]))
        if not self._safe_mode:
            answers = self.hooks.declared("plugin_folders", profile=self._profile)
            folders = [str(folder) for _, named in answers for folder in named]
            for folder in (folder for folder in folders if folder not in sys.path):
                sys.path.append(_PluginFolder(folder))  # last, so that the kernel's own dependencies win
                site.addsitedir(folder)
            self._start(self._find(folders))
            self._start(info for _, more in self.hooks.declared("more_plugins", profile=self._profile) for info in more)
        for name, plugin in given.items():
            self._register(name, plugin)
        self._settle()
        self.hooks.declared("plugins_loaded", profile=self._profile)

    def load(self, group: str, name: str) -> bool:
        """Load a provider or memory provider. Return False if there is none. Raises `HermesError` if it is broken."""
        info = self.found.get((group, name))
        if info is None or not info.on:
            return False
        if not info.loaded and not info.error:
            self._add(info)
            self._settle()
        if info.error:
            raise HermesError(f"The plugin {name} is broken: {info.error}")
        return True

    @cached_property
    def services(self) -> list[tuple[str, Mapping[Any, Any]]]:
        """The services that each plugin `provides`. It is asked again when another plugin has been loaded."""
        return self.hooks.declared("provides")

    def names(self, group: str) -> list[str]:
        """Return the names of the plugins in an entry-point group that are on, sorted."""
        return sorted(info.name for info in self.found.values() if info.group == group and info.on)

    def is_builtin(self, name: str) -> bool:
        """Return whether the loaded plugin of this name comes with Hermes."""
        return name in self._builtin_names and self.manager.has_plugin(name)

    def stamped(self, tool: Tool, plugin: str) -> Tool:
        """Return the tool with its plugin and toolset filled in. Sessions that offer equal tools share the copy."""
        last = self._stamped.get((plugin, tool.name))
        if last and (last[0] is tool or _is_same_tool(last[0], tool)):
            return last[1]
        stamped = evolve(tool, plugin=plugin, toolset=tool.toolset or plugin)
        if self.manager.has_plugin(plugin):  # a session's own tools must not outlive it
            self._stamped[plugin, tool.name] = tool, stamped
        return stamped

    @contextmanager
    def loading(self, name: str) -> Iterator[None]:
        """Time the import of an installed plugin.

        Name the plugin if it is slow, and raise `HermesError` if it hangs.
        """
        seconds = self._timeouts().load
        advice = f"Waiting for the plugin {name} to load. With --safe-mode, Hermes starts without it."
        notice = threading.Timer(SLOW_LOAD_SECONDS, self._profile.notify, [advice])
        notice.daemon = True
        notice.start()
        try:
            with alarm(seconds):
                yield
        except Overdue:
            raise HermesError(f"it did not load within {seconds:g} s (plugins.timeouts.load).") from None
        finally:
            notice.cancel()

    def _timeouts(self) -> Timeouts:
        try:
            return self._profile.config.section("plugins.timeouts", Timeouts)
        except HermesError:  # `profile.check` names the line
            return Timeouts()

    def _limits_of(self, name: str) -> Limits | None:
        if name in self._builtin_names:
            return None
        timeouts = self._timeouts()
        own = getattr(self.manager.get_plugin(name), "timeout_seconds", 0)
        if not isinstance(own, int | float):  # the plugin has its own use for that name
            own = 0
        return Limits(max(timeouts.hook, own), max(timeouts.tool, own))

    def over(self, hooks: Hooks, plugins: Mapping[str, object], report: Callable[[str], None]) -> Hooks:
        """Return `hooks` with a session's own plugins laid over them."""
        if not plugins:
            return hooks.over(None, report)
        manager = _Manager()
        for name, plugin in plugins.items():
            manager.register(plugin() if inspect.isclass(plugin) else plugin, name)
        # Only the specs that these need: adding all would take longer than the rest of opening a session.
        known = vars(self.manager.hook)
        if specs := {
            name: known[name].spec.function for name in vars(manager.hook) if name in known and known[name].spec
        }:
            manager.add_hookspecs(SimpleNamespace(**specs))  # type: ignore[arg-type]
        manager.check_pending()
        return hooks.over(manager, report)

    def _find(self, folders: Iterable[str]) -> Iterator[PluginInfo]:
        found = list(_scan(folders))
        for point, distribution, version in found:
            if point.group in (AT_START, *ON_DEMAND):
                yield PluginInfo(point.name, point.group, partial(_load, point), distribution, version=version)
        self.entry_points += found

    def _start(self, infos: Iterable[PluginInfo]) -> None:
        # pluggy asks the last registered first.
        for info in sorted(infos, key=lambda info: (info.builtin, info.name), reverse=True):
            if self._safe_mode and not info.builtin:
                continue
            held = self.found.setdefault((info.group, info.name), info)
            info.on = info.on and info.name not in self.disabled
            if info.on and held.builtin and info.group in ON_DEMAND:  # a user's own provider takes its place
                self.found[info.group, info.name] = info
            elif info.on and (held.distribution, held.folder) != (info.distribution, info.folder):
                owners = f"{held.distribution or held.folder} and {info.distribution or info.folder}"
                self._profile.notify(f"Two plugins are named {info.name}, in {owners}. The second is left out.")
            if held is info and info.group == AT_START and info.on:
                self._add(info)

    def _add(self, info: PluginInfo) -> None:
        began = time.perf_counter()
        plugin = None
        try:
            with nullcontext() if info.builtin else self.loading(info.name):
                plugin = info.load()
                plugin = plugin() if inspect.isclass(plugin) else plugin
            info.requires_env = getattr(plugin, "requires_env", info.requires_env)
            taken = self.manager.has_plugin(info.name)  # by another entry point of the same package
            name = f"{info.name} ({info.group})" if taken else info.name
            if not self.manager.is_registered(plugin):
                self._register(name, plugin)
                if info.builtin:
                    self._builtin_names.add(name)
            info.plugin = plugin
        except (Exception, SystemExit) as error:
            log.debug("Plugin %s failed to load", info.name, exc_info=error)
            if plugin is not None and self.manager.is_registered(plugin):  # in part, up to the faulty hook
                self.manager.unregister(plugin)
            self._leave_out(info, describe_with_line(error))
        info.seconds = time.perf_counter() - began

    def _register(self, name: str, plugin: object) -> None:
        plugin = plugin() if inspect.isclass(plugin) else plugin
        self.manager.register(plugin, name)
        vars(self).pop("services", None)
        for impl in self.manager.hook.hookspecs.get_hookimpls():
            if impl.plugin is plugin:
                self.manager.add_hookspecs(impl.function())  # type: ignore[arg-type]

    def _settle(self) -> None:
        """Leave out plugins with a misspelt hook or a missing requirement, and then those that need them."""
        known = [name for name, caller in vars(self.manager.hook).items() if caller.has_spec()]
        problems = {}
        for name, caller in vars(self.manager.hook).items():
            if caller.has_spec():
                continue
            for impl in caller.get_hookimpls():
                if not impl.optionalhook:
                    problems[impl.plugin_name] = f"it implements {name}, which is no hook.{did_you_mean(name, known)}"
        quiet = set()
        loaded = self.manager.list_name_plugin()
        present = {each for name, plugin in loaded for each in (name, *getattr(plugin, "replaces", ()))}
        for name, plugin in loaded:
            if missing := [other for other in getattr(plugin, "requires", ()) if other not in present]:
                problems[name] = f"it needs the plugin {', '.join(missing)}, which is off or not installed."
                quiet |= {name} if self.is_builtin(name) else set()  # the user turned its base off
        for name, problem in problems.items():
            infos = [info for info in self.found.values() if info.name == name.split(" (")[0] and info.loaded]
            if not infos:
                raise HermesError(f"The plugin {name} cannot be used: {problem}")
            self.manager.unregister(name=name)
            vars(self).pop("services", None)
            self._leave_out(infos[-1], problem, quiet=name in quiet)
        if problems:
            self._settle()

    def _leave_out(self, info: PluginInfo, reason: str, quiet: bool = False) -> None:
        info.plugin, info.error = None, reason
        if not quiet and info.group == AT_START:
            self._profile.notify(f"The plugin {info.name} is left out: {reason}")
